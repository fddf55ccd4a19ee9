from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.models import Project
from annotation.workflow.backups.restoring import restore_backup
from annotation.workflow.formatting import format_count


class Command(DissensusCommand):
    help = "Restore a backup into an empty installation."
    runs_migrations = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="a file that `dissensus backup` wrote")

    def handle(self, **options: Any) -> None:
        with self.show_spinner() as progress:
            progress("Restoring")
            taken_at = restore_backup(options["file"]).taken_at[:19].replace("T", " ")
        self.stdout.write(f"Restored {format_count(Project.objects.count(), 'project')}, as of {taken_at} UTC.")
