import signal
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.formats.options import ReadOptions
from annotation.management.base import DissensusCommand
from annotation.workflow.experiments import predicting
from annotation.workflow.file_storage import read_stored_file
from annotation.workflow.formatting import format_count
from annotation.workflow.jobs.prediction_job import run_prediction_locally
from annotation.workflow.projects.project_setup import find_project
from taxonomy.errors import UserError


class Command(DissensusCommand):
    help = "Label a new file with an experiment's best model. The file's items do not join the project."

    def add_arguments(self, parser: CommandParser) -> None:
        add_argument = parser.add_argument
        add_argument("project", metavar="PROJECT")
        add_argument("experiment", metavar="EXPERIMENT", type=int, help="its number, as in the URL of its page")
        add_argument("file", metavar="FILE", type=Path, help="in any format that import takes")
        add_argument("--out", required=True, metavar="FILE", type=Path, help="where to write the labels, as CSV")
        add_argument("--id", metavar="COL", default="", help="the column of item ids")
        add_argument("--text", metavar="COL", action="append", default=[], help="a column of text; may be repeated")
        add_argument("--encoding", metavar="NAME", default="", help="if not UTF-8, UTF-16 or Windows-1252")

    def handle(self, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        path = options["file"]
        output_path = options["out"]
        experiment = find_project(options["project"]).experiments.filter(pk=options["experiment"]).first()
        if experiment is None:
            raise UserError(f"The project has no experiment {options['experiment']}.")
        if (
            output_path.suffix.lower() != ".csv"
            or not output_path.parent.is_dir()
            or output_path.resolve() == path.resolve()
        ):
            raise UserError(
                f"Cannot write {output_path}. --out must be a .csv file other than the input, in an existing directory."
            )
        read_options = ReadOptions(id=options["id"], text=tuple(options["text"]), encoding=options["encoding"])
        try:
            with path.open("rb") as file:
                prediction = predicting.start_prediction(
                    experiment=experiment, name=path.name, file=file, read_options=read_options, use_workers=False
                )
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        try:
            with self.show_spinner() as progress:
                progress(f"Labelling {format_count(prediction.items, 'item')}")
                run_prediction_locally(prediction)
            output_path.write_bytes(read_stored_file(prediction.labels))
        except OSError as error:
            raise UserError(f"Cannot write {output_path}: {error.strerror}.") from None
        finally:
            predicting.delete_predictions(experiment.predictions.filter(pk=prediction.pk))
        self.stdout.write(f"Wrote {format_count(prediction.items, 'model-labelled item')} to {output_path}.")
