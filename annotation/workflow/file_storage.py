"""Reading the stored files that rows reference, and detecting missing ones."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import FileField, QuerySet
from django.db.models.fields.files import FieldFile

from taxonomy.errors import UserError

MISSING_FILE_HINT = (
    "Every machine needs the same data directory or DISSENSUS_BUCKET_URL, and it must hold the earlier files."
)


def open_stored_file(file: FieldFile) -> IO[bytes]:
    try:
        return default_storage.open(file.name or "")
    except FileNotFoundError:
        raise UserError(f"The stored file {file.name} is missing. {MISSING_FILE_HINT}") from None


def read_stored_file(file: FieldFile) -> bytes:
    with open_stored_file(file) as stream:
        return stream.read()


def copy_stored_file(file: FieldFile, path: Path) -> Path:
    with open_stored_file(file) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path


def iter_file_columns() -> Iterator[tuple[QuerySet[Any], str]]:
    """Yield `(rows, column)` for each `FileField`, where `rows` are the rows in which it is not empty."""
    for model in apps.get_app_config("annotation").get_models():
        for field in model._meta.fields:
            if isinstance(field, FileField):
                yield model._base_manager.exclude(**{field.name: ""}), field.name


def check_files_exist(limit: int | None = None) -> None:
    """Raise `UserError` if a referenced file is missing. With `limit`, check that many latest rows per column."""
    for rows, column in iter_file_columns():
        for name in set(rows.order_by("-pk").values_list(column, flat=True)[:limit]):
            # Query again, because the row may have been deleted together with its file.
            if not default_storage.exists(name) and rows.filter(**{column: name}).exists():
                raise UserError(f"Stored files are missing, such as {name}. {MISSING_FILE_HINT}")
