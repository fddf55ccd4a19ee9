from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.workflow.projects.credentials import create_token
from annotation.workflow.projects.project_setup import find_project


class Command(DissensusCommand):
    help = "Print a new API token for a project, read-only without --write."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--write", action="store_true", help="also let it start imports, exports and experiments")

    def handle(self, **options: Any) -> None:
        project = find_project(options["project"])
        secret = create_token(project=project, name="Made on the command line", can_write=options["write"])
        self.stdout.write(secret)
