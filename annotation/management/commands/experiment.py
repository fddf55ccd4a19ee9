import json
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from annotation.management.base import DissensusCommand
from annotation.workflow.experiments.downloads import build_download_openers
from annotation.workflow.experiments.lifecycle import get_warm_start_options, start_experiment
from annotation.workflow.experiments.status import ExperimentStatus
from annotation.workflow.formatting import format_time_left
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects.project_setup import find_project
from modeling.arguments import add_experiment_arguments, parse_experiment_config
from modeling.errors import describe_error
from modeling.results.terminal import format_report_text
from taxonomy.errors import UserError


class Command(DissensusCommand):
    help = "Train classifiers on a project's votes, and score them per reason. Needs no server or worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        add_experiment_arguments(parser)
        self.add_layer_argument(parser)
        parser.add_argument("--start-from", type=int, metavar="EXPERIMENT", help="train its best encoder further")
        parser.add_argument(
            "--out", type=Path, metavar="DIRECTORY", help="write the tables, figures and best model here"
        )

    def handle(self, **options: Any) -> None:
        # SIGTERM cancels the experiment, as Ctrl+C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        project = find_project(options["project"])
        output_directory = options["out"]
        config = parse_experiment_config(
            options | get_warm_start_options(project, options["start_from"], options["encoder"])
        )
        try:
            if output_directory:
                output_directory.mkdir(parents=True, exist_ok=True)
            experiment = start_experiment(
                project=project,
                config=config,
                use_workers=False,
                on_suggestion=partial(self.stderr.write, style_func=str),
            )
            with _show_progress_bar() as show_status:
                report = run_experiment_locally(experiment, show_status)
            if output_directory:
                for name, open_file in build_download_openers(experiment, viewer=None).items():
                    with open_file() as source, (output_directory / name).open("wb") as destination:
                        shutil.copyfileobj(source, destination)
        except OSError as error:
            raise UserError(describe_error(error)) from None
        self.stderr.write(f"This is experiment {experiment.pk}.", style_func=str)
        self.stdout.write(json.dumps(report, indent=2) if options["json"] else format_report_text(report))
        if report["excluded_annotators"] and not options["json"]:
            self.stdout.write(f"Excluded annotators: {', '.join(report['excluded_annotators'])}.")


@contextmanager
def _show_progress_bar() -> Iterator[Callable[[ExperimentStatus], None]]:
    """Yield a callback that updates a progress bar on a terminal, and otherwise logs a line every 5%."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    logged_steps = set()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)

        def show_status(status: ExperimentStatus) -> None:
            run_text = ""
            if status["runs"] > 1:
                run_text = f"Run {status['finished_runs'] + 1} of {status['runs']}"
            text = " · ".join(filter(None, [run_text, status["message"], format_time_left(status["seconds_left"])]))
            bar.update(task, completed=status["progress"], description=text)
            step = int(20 * status["progress"])
            if not console.is_terminal and step not in logged_steps:
                logged_steps.add(step)
                console.print(f"{status['progress']:4.0%} {text}")

        yield show_status
