"""Exporting one layer's judgments, final labels or soft labels in one file format."""

from typing import NamedTuple

from annotation.formats.writers import WRITERS
from annotation.models import Layer, Member
from annotation.workflow.exporting import huggingface, lewidi
from annotation.workflow.exporting.contents import TABLE_CLASSES, build_export_notes
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.result import ZIP_CONTENT_TYPE, ExportResult, open_export
from annotation.workflow.exporting.scope import ExportFilters, ExportScope, build_export_scope, check_visibility
from annotation.workflow.formatting import format_count
from taxonomy.errors import UserError


class ExportFormat(NamedTuple):
    title: str
    extension: str
    content_type: str


LEWIDI = "lewidi"
HUGGING_FACE = "huggingface"
EXPORT_FORMATS = {
    **{name: ExportFormat(writer.title, name, writer.content_type) for name, writer in WRITERS.items()},
    HUGGING_FACE: ExportFormat("Hugging Face", "zip", ZIP_CONTENT_TYPE),
    LEWIDI: ExportFormat("LeWiDi JSON", "json", "application/json"),
}


def get_export_formats(content: str) -> dict[str, ExportFormat]:
    """Return the formats that support `content`, by name."""
    formats = dict(EXPORT_FORMATS)
    if content != "judgments":
        del formats[LEWIDI]
    return formats


def export_layer(
    *,
    layer: Layer,
    content: str,
    file_format: str,
    viewer: Member | None = None,
    filters: ExportFilters | None = None,
    privacy: PrivacyOptions | None = None,
) -> ExportResult:
    export_format = get_export_formats(content).get(file_format)
    if export_format is None:
        raise UserError(
            f"The format “{file_format}” does not support the content “{content}”."
            " A LeWiDi file contains the judgments, with their soft and final labels. Export the judgments."
        )
    stem = f"{layer.project.slug}-{layer.name}-{content}"
    with open_export(layer.project_id, f"{stem}.{export_format.extension}", export_format.content_type) as export:
        check_visibility(layer, viewer)
        scope = build_export_scope(layer, filters or ExportFilters(), privacy or PrivacyOptions())
        export.layers = [layer.name]
        export.counts = scope.count_rows()
        export.notes = build_export_notes(scope, content, export.counts)
        if file_format == LEWIDI:
            row_count, export.notes = lewidi.write_lewidi_export(export.file, scope, export.counts)
        elif file_format == HUGGING_FACE:
            row_count = huggingface.write_dataset(export.file, stem, scope, content, export.notes)
        else:
            row_count = _write_table(export, scope, content, file_format)
        export.counts["rows"] = row_count
        export.content_summary = format_count(row_count, TABLE_CLASSES[content].row_noun)
    return export


def _write_table(export: ExportResult, scope: ExportScope, content: str, file_format: str) -> int:
    """Write a single table to `export.file`, and return its row count."""
    table = TABLE_CLASSES[content](scope)
    writer = WRITERS[file_format]
    min_row_count = table.get_min_row_count(export.counts)
    if writer.max_rows and min_row_count > writer.max_rows:
        raise UserError(
            f"{writer.title} holds {writer.max_rows:,} rows, and this export has at least {min_row_count:,}."
            " Choose another format, or a filter."
        )
    return table.write_rows(export.file, writer, min_row_count)
