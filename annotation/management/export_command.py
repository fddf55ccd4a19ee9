"""The base class of the commands that write an export."""

import shutil
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.temporary_directories import create_temporary_directory
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES
from annotation.workflow.exporting.result import ExportResult
from taxonomy.errors import UserError


class BaseExportCommand(DissensusCommand):
    def add_privacy_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--ids-only", action="store_true", help="leave out the texts, and all that may quote them")
        parser.add_argument(
            "--keep",
            choices=list(PERSONAL_DATA_TITLES),
            action="append",
            default=[],
            help="put this part back; may be repeated",
        )

    def write_export(
        self, output_path: Path, build_export: Callable[[], ExportResult], *, is_directory: bool = False
    ) -> None:
        """Write atomically, so that a failure leaves `output_path` unchanged.

        With `is_directory`, the export is extracted unless `output_path` ends in .zip.
        """
        should_extract = is_directory and output_path.suffix.lower() != ".zip"
        try:
            _check_output_path(output_path, should_extract)
            target_path = output_path.resolve()
            with create_temporary_directory(target_path.parent) as directory, self.show_spinner() as progress:
                progress(f"Writing {output_path}")
                export = build_export()
                with export.file:
                    _write_temporary_export(export, directory, should_extract).replace(target_path)
        except OSError as error:
            raise UserError(f"Cannot write {output_path}: {error.strerror}.") from None
        self.stdout.write("\n".join([f"Wrote {export.content_summary} to {output_path}.", *export.notes]))


def _check_output_path(output_path: Path, is_directory: bool) -> None:
    if not output_path.exists():
        return
    if is_directory:
        if not output_path.is_dir() or any(output_path.iterdir()):
            raise UserError(f"Cannot write {output_path}: it exists already. --out must be a new or empty directory.")
    elif not output_path.is_file():
        raise UserError(f"Cannot write {output_path}: it is not a regular file.")


def _write_temporary_export(export: ExportResult, directory: Path, should_extract: bool) -> Path:
    if should_extract:
        ZipFile(export.file).extractall(directory)
    else:
        with (directory / "export").open("wb") as file:
            shutil.copyfileobj(export.file, file)
    return next(directory.iterdir())
