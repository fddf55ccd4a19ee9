from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.arguments import reject_repeated_options
from annotation.management.export_command import BaseExportCommand
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.projects.project_setup import find_project


class Command(BaseExportCommand):
    help = "Write a dataset to publish: the data by split, the guidelines, a dataset card and checksums."

    def add_arguments(self, parser: CommandParser) -> None:
        reject_repeated_options(parser)
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--out", metavar="DIRECTORY", type=Path, required=True, help="a new directory, or a .zip")
        repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}
        parser.add_argument("--layer", dest="layers", help="may be repeated (default: all)", **repeatable)
        parser.add_argument("--author", dest="authors", help="for the citation; may be repeated", **repeatable)
        parser.add_argument("--licence", "--license", default="", metavar="ID", help="such as cc-by-4.0")
        self.add_privacy_arguments(parser)

    def handle(self, **options: Any) -> None:
        release_options = {name: options[name] for name in ("layers", "authors", "licence", "ids_only", "keep")}
        self.write_export(
            options["out"],
            partial(build_release, project=find_project(options["project"]), **release_options),
            is_directory=True,
        )
