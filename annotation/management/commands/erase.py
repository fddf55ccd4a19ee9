from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.arguments import reject_repeated_options
from annotation.management.base import DissensusCommand
from annotation.management.purge_output import wait_for_purge
from annotation.workflow.formatting import format_count
from annotation.workflow.items import text_erasure
from annotation.workflow.projects.project_setup import find_project
from taxonomy.errors import UserError


class Command(DissensusCommand):
    help = "Erase the texts of the given items permanently, and keep their labels."

    def add_arguments(self, parser: CommandParser) -> None:
        reject_repeated_options(parser)
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("ids", metavar="ID", nargs="*")
        parser.add_argument("--from", dest="file", metavar="FILE", type=Path, help="a text file with one id a line")
        parser.add_argument("--dry-run", action="store_true", help="only say what would be erased")

    def handle(self, **options: Any) -> None:
        keys = list(options["ids"])
        path = options["file"]
        if path:
            try:
                keys += path.read_text("utf-8-sig").splitlines()
            except (OSError, UnicodeError):
                raise UserError(f"Cannot read {path} as a text file in UTF-8.") from None
        project = find_project(options["project"])
        if options["dry_run"]:
            verb = "Would erase"
            plan = text_erasure.plan_erasure(project=project, keys=keys)
        else:
            verb = "Erased"
            plan = text_erasure.erase_items(project=project, keys=keys)
        summary = f"{verb} the texts of {format_count(len(plan.items), 'item')}. The labels stay."
        self.stdout.write("\n".join([summary, *plan.format_notes()]))
        if not options["dry_run"]:
            wait_for_purge(self.stdout)
