from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.workflow import file_storage
from annotation.workflow.backups.saving import create_backup
from annotation.workflow.operations import upgrading


class Command(DissensusCommand):
    help = "Write the whole installation to one file. People can go on labelling."
    runs_migrations = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="the zip file to write")

    def handle(self, **options: Any) -> None:
        path = options["file"]
        with self.show_spinner() as progress:
            progress("Backing up")
            create_backup(path)
        self.stdout.write(f"Wrote {path}, {path.stat().st_size / 2**20:,.1f} MiB. It holds every text and account.")
        # Check after the backup, so that the database is saved even if stored files are missing.
        if not upgrading.has_pending_migrations():
            file_storage.check_files_exist()
