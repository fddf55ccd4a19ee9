from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management.arguments import reject_repeated_options
from annotation.management.export_command import BaseExportCommand
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import EXPORT_FORMATS, HUGGING_FACE, export_layer
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.scope import STATE_TITLES, ExportFilters
from annotation.workflow.projects.project_setup import find_layer, find_project
from taxonomy.errors import UserError


class Command(BaseExportCommand):
    help = "Write a layer's judgments, its final labels or its soft labels."

    def add_arguments(self, parser: CommandParser) -> None:
        reject_repeated_options(parser)
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--format", choices=list(EXPORT_FORMATS), help="default: by the suffix of FILE")
        parser.add_argument(
            "--out", metavar="FILE", type=Path, required=True, help="for huggingface, a directory or zip"
        )
        self.add_layer_argument(parser)
        content_group = parser.add_mutually_exclusive_group()
        for name, table in list(TABLE_CLASSES.items())[1:]:
            help_text = f"{table.title}. {table.description}"
            content_group.add_argument(f"--{name}", dest="content", action="store_const", const=name, help=help_text)
        parser.add_argument("--round", default="", metavar="NAME", help="only this round")
        parser.add_argument("--split", default="", metavar="NAME", help="only the items of this split")
        parser.add_argument("--state", choices=list(STATE_TITLES), help="only the items in this state")
        parser.add_argument("--anonymous", action="store_true", help="use pseudonyms, and leave out personal data")
        self.add_privacy_arguments(parser)

    def handle(self, **options: Any) -> None:
        output_path: Path = options["out"]
        formats_by_suffix = {f".{export_format.extension}": name for name, export_format in EXPORT_FORMATS.items()}
        if not (file_format := options["format"] or formats_by_suffix.get(output_path.suffix.lower())):
            raise UserError(f"Name the format with --format: {', '.join(EXPORT_FORMATS)}.")
        build_export = partial(
            export_layer,
            layer=find_layer(find_project(options["project"]), options["layer"]),
            content=options["content"] or "judgments",
            file_format=file_format,
            filters=ExportFilters(options["round"], options["split"], options["state"] or ""),
            privacy=PrivacyOptions(options["anonymous"], options["ids_only"], options["keep"]),
        )
        self.write_export(output_path, build_export, is_directory=file_format == HUGGING_FACE)
