from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.export_command import BaseExportCommand
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.projects.project_setup import find_project


class Command(BaseExportCommand):
    help = "Write a whole project, with its history, into one file for another installation."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="such as project.zip")

    def handle(self, **options: Any) -> None:
        self.write_export(options["out"], partial(write_archive, project=find_project(options["project"])))
