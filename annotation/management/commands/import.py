from collections.abc import Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

from django.core.management import CommandParser

from annotation.formats.options import ColumnRole
from annotation.management.arguments import reject_repeated_options
from annotation.management.base import DissensusCommand
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.result import FileReport
from annotation.workflow.importing.undo import find_latest_import, undo_import
from annotation.workflow.projects.project_setup import find_project
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Shape


class Command(DissensusCommand):
    help = "Import texts and judgments from CSV, TSV, JSON, JSON Lines, Excel or Parquet: all files, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        reject_repeated_options(parser)
        add_argument = parser.add_argument
        add_argument("project", metavar="PROJECT", help="created if it is missing")
        add_argument("files", metavar="FILE", nargs="*", type=Path, help="may be gzipped or zipped")
        add_argument("--layer", default="", help="the question that the labels answer (default: votes)")
        add_argument(
            "--scheme",
            metavar="NAME|FILE",
            help=f"a guideline: {', '.join(loaders.BUILTIN_GUIDELINE_PATHS)}, or a YAML file",
        )
        add_argument("--round", metavar="NAME", default="", help="the round that the judgments join (default: import)")
        add_argument("--by-model", action="store_true", help="the annotators are models, not people")
        add_argument("--id", metavar="COL", default="", help="the column of item ids")
        add_argument("--text", metavar="COL", action="append", default=[], help="a column of text; may be repeated")
        add_argument("--annotator", metavar="COL", default="", help="the column of annotators")
        add_argument(
            "--label", metavar="COL", action="append", default=[], help="the labels; twice for primary, secondary"
        )
        add_argument("--wide", metavar="GLOB", action="append", help="columns of one annotator each; may be repeated")
        add_argument("--votes", metavar="COL", default="", help="a list with an entry for each vote")
        add_argument(
            "--counts", metavar="COL|GLOB", action="append", help="columns of one label's vote count; may be repeated"
        )
        add_argument(
            "--one-hot", metavar="COL|GLOB", action="append", help="columns of 0 or 1 for one label; may be repeated"
        )
        add_argument("--transpose", action="store_true", help="a row for each annotator, a column for each item")
        add_argument("--header-row", metavar="N", type=int, help="the header's row, from 1; 0 for no header")
        add_argument("--label-separator", metavar="TEXT", default="", help="separates several labels in one cell")
        add_argument("--final", metavar="COL", default="", help="the reconciled labels, which become decisions")
        add_argument(
            "--column", metavar="COL=MEANING", action="append", help=f"any column's meaning: {', '.join(ColumnRole)}"
        )
        add_argument(
            "--match", metavar="SPELLING=LABEL", action="append", help="what a stray spelling means; NA= for nothing"
        )
        add_argument("--model", metavar="NAME", action="append", help="an annotator that is a model; may be repeated")
        add_argument(
            "--annotator-per-file", action="store_true", help="each file, sheet or directory is one annotator's"
        )
        add_argument("--sheet", metavar="NAME", default="", help="the one sheet of a workbook to read")
        add_argument(
            "--shape", choices=[shape.value for shape in Shape], help="the shape of an answer, for a new layer"
        )
        add_argument("--encoding", metavar="NAME", default="", help="if not UTF-8, UTF-16 or Windows-1252")
        add_argument(
            "--update", action="store_true", help="store changed answers as revisions; replace imported decisions"
        )
        add_argument("--dry-run", action="store_true", help="say what would happen, and store nothing")
        add_argument("--undo", action="store_true", help="with no files: undo the project's latest import")

    def handle(self, **options: Any) -> None:
        if options["undo"] == bool(options["files"]) or (options["undo"] and options["dry_run"]):
            raise UserError("Name the files to import, or give --undo alone.")
        if options["undo"]:
            self._undo_latest_import(options["project"])
            return
        with self.show_spinner() as progress:
            report = import_files(
                project_name=options["project"],
                files=_open_files(options["files"]),
                dry_run=options["dry_run"],
                progress=progress,
                options=ImportOptions.from_arguments(options),
            )
        file_descriptions = [_describe_file(file) for file in report.files] if report.dry_run else []
        self.stdout.write("\n".join([report.format_summary(), *report.format_notes(), *file_descriptions]))

    def _undo_latest_import(self, project_name: str) -> None:
        if (transfer := find_latest_import(find_project(project_name))) is None:
            raise UserError("The project has no import to undo.")
        undo_import(transfer=transfer)
        self.stdout.write(f"Undid the import of {', '.join(file['name'] for file in transfer.result['files'])}.")


def _describe_file(file: FileReport) -> str:
    column_lines = "".join(f"\n  {column} = {role}" for column, role in file["columns"].items())
    return f"{file['name']}: {file['layout']}.{column_lines}"


def _open_files(paths: list[Path]) -> Iterator[tuple[str, IO[bytes]]]:
    # Files with the same name are distinguished by their directories, which may name their annotators.
    has_duplicate_names = len({path.name for path in paths}) < len(set(paths))
    for path in paths:
        name = str(Path(path.absolute().parent.name, path.name)) if has_duplicate_names else path.name
        try:
            with path.open("rb") as file, TemporaryFile() as seekable_copy:
                # Readers seek to the start, which a pipe does not support.
                if not file.seekable():
                    copyfileobj(file, seekable_copy)
                yield name, file if file.seekable() else seekable_copy
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
