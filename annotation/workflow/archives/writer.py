"""Writing a project archive."""

import shutil
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import orjson
from django.core.files.storage import default_storage
from django.db.models import FileField, JSONField, Model, TextField
from django.db.models.functions import Cast

from annotation.db.bulk import iter_batches
from annotation.models import Member, Project
from annotation.workflow.archives import schema
from annotation.workflow.exporting.result import ZIP_CONTENT_TYPE, ExportResult, open_export
from annotation.workflow.exporting.scope import check_visibility
from annotation.workflow.formatting import format_count
from annotation.workflow.progress import report_progress
from annotation.workflow.projects.project_data import get_project_directory

BATCH_SIZE = 2000


def write_archive(*, project: Project, viewer: Member | None = None) -> ExportResult:
    with (
        open_export(project.pk, f"{project.slug}-archive.zip", ZIP_CONTENT_TYPE) as export,
        ZipFile(export.file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        layers = list(project.layers.all())
        for layer in layers:
            check_visibility(layer, viewer)
        file_names: set[str] = set()
        tables = {}
        for model in schema.list_archived_models():
            with archive.open(schema.get_table_path(model), "w", force_zip64=True) as file:
                tables[schema.get_table_name(model)] = _write_table(file, model, project, file_names)
        for index, name in enumerate(sorted(file_names)):
            report_progress("Copying files", index / len(file_names))
            with (
                default_storage.open(f"{get_project_directory(project.pk)}/{name}") as source,
                archive.open(schema.get_file_path(name), "w", force_zip64=True) as target,
            ):
                shutil.copyfileobj(source, target)
        manifest = schema.ArchiveManifest(format="dissensus-archive", version=schema.FORMAT_VERSION, tables=tables)
        archive.writestr(schema.MANIFEST_FILE_NAME, manifest.model_dump_json(indent=2))

        export.layers = [layer.name for layer in layers]
        item_count = tables["item"].rows
        judgment_count = tables["judgment"].rows
        export.counts = {"items": item_count, "judgments": judgment_count, "files": len(file_names)}
        export.content_summary = f"{format_count(item_count, 'item')} and {format_count(judgment_count, 'judgment')}"
    return export


def _write_table(
    file: IO[bytes], model: type[Model], project: Project, file_names: set[str]
) -> schema.ArchiveTableInfo:
    """Write each row as a JSON array, and add the stored files that it references to `file_names`."""
    fields = schema.list_archived_fields(model)
    columns = [field.attname for field in fields]
    file_indexes = [index for index, field in enumerate(fields) if isinstance(field, FileField)]
    # JSON columns are copied as text. Parsing turns PostgreSQL's large numbers into integers too long for orjson.
    json_indexes = [index for index, field in enumerate(fields) if isinstance(field, JSONField)]
    expressions = [Cast(name, TextField()) if index in json_indexes else name for index, name in enumerate(columns)]
    rows = schema.get_archived_rows(model, project).values_list(*expressions).iterator(BATCH_SIZE)
    row_count = 0
    for batch in iter_batches(map(list, rows), BATCH_SIZE):
        for index in json_indexes:
            for row in batch:
                if row[index]:
                    row[index] = orjson.Fragment(row[index])
        for index in file_indexes:
            for row in batch:
                # A missing file is omitted, so that it does not prevent archiving the rest of the project.
                if row[index] and default_storage.exists(row[index]):
                    row[index] = row[index].removeprefix(f"{get_project_directory(project.pk)}/")
                    file_names.add(row[index])
                else:
                    row[index] = ""
        file.write(b"".join([orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in batch]))
        row_count += len(batch)
        report_progress(f"Writing {model._meta.verbose_name} {row_count:,}")
    return schema.ArchiveTableInfo(columns=columns, rows=row_count)
