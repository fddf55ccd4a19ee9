from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.workflow.archives.accounts import get_unlinked_annotators
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.formatting import format_count
from taxonomy.errors import UserError


class Command(DissensusCommand):
    help = "Make a new project from a project archive."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--name", default="", metavar="PROJECT", help="default: the name that it had")

    def handle(self, **options: Any) -> None:
        try:
            with options["file"].open("rb") as file, self.show_spinner() as progress:
                progress(f"Reading {options['file']}")
                project = load_archive(file=file, name=options["name"])
        except OSError as error:
            raise UserError(f"Cannot read {options['file']}: {error.strerror or error}.") from None
        self.stdout.write(f"Made the project “{project.slug}”, with {format_count(project.items.count(), 'item')}.")
        if get_unlinked_annotators(project).exists():
            self.stdout.write("Accounts do not move. Invite the team again, and give each their work back in Settings.")
