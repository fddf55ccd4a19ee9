import sys
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.management.purge_output import wait_for_purge
from annotation.workflow.projects.project_deletion import delete_project
from annotation.workflow.projects.project_setup import find_project
from taxonomy.errors import UserError


class Command(DissensusCommand):
    help = "Delete a project permanently, with all its texts, judgments and files."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--confirm", metavar="NAME", help="the project's name again, to skip the prompt")

    def handle(self, **options: Any) -> None:
        project = find_project(options["project"])
        typed_name = options["confirm"]
        if typed_name is None:
            if not sys.stdin.isatty():
                raise UserError(f"This cannot be undone. To go ahead, add --confirm {project.slug}")
            self.stdout.write(f"This cannot be undone. Type “{project.slug}” to delete it:")
            typed_name = sys.stdin.readline()
        delete_project(project=project, typed_name=typed_name)
        self.stdout.write(f"Deleted the project “{project.slug}”.")
        wait_for_purge(self.stdout)
