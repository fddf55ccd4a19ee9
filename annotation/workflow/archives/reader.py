"""Reading and validating an archive, which is untrusted input."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from io import SEEK_END
from types import GenericAlias
from typing import IO, Annotated, Any, Literal
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import orjson
from django.db import models
from pydantic import AfterValidator, AwareDatetime, Field, TypeAdapter, ValidationError

from annotation.formats.limits import check_nesting
from annotation.models import (
    Annotator,
    Assignment,
    Item,
    Judgment,
    Layer,
    LlmJob,
    Project,
    Resolution,
    Revision,
    Round,
    Transfer,
)
from annotation.workflow.archives import schema
from annotation.workflow.studies.attention_checks import CheckResponse
from annotation.workflow.studies.consent import QuestionnaireEntry
from taxonomy.conditions import Condition, FreeTextQuestion
from taxonomy.errors import UserError
from taxonomy.highlights import Highlight

GB = 2**30
MAX_BYTES = 20 * GB
MAX_TABLE_BYTES = 8 * GB
MAX_UNPACKED_BYTES = 50 * GB
MAX_ROWS = 20_000_000
MAX_FILES = 50_000
MAX_ROW_BYTES = 16 * 2**20
MAX_MANIFEST_BYTES = 2**20
# Real tables have a ratio of about 10.
MAX_COMPRESSION_RATIO = 200
# Allowed in addition to `MAX_COMPRESSION_RATIO`, for small archives.
UNPACKED_BYTES_ALLOWANCE = 2**26
ZIP_ENCRYPTED_FLAG = 0x1
NOT_AN_ARCHIVE_MESSAGE = (
    "This is not a project archive. Make one on a project’s Export page, or with `dissensus archive`."
)
NO_NUL_PATTERN = r"^[^\x00]*$"
# The structure that the application assumes in JSON columns.
JSON_COLUMN_TYPES: dict[tuple[type[models.Model], str], Any] = {
    (Project, "text_fields"): list[str],
    (Project, "metadata_fields"): list[str],
    (Layer, "extra_fields"): list[str],
    (Layer, "label_map"): dict[str, list[str]],
    (Resolution, "group_members"): dict[str, list[str]],
    (Item, "texts"): list[tuple[str, str]],
    (Item, "metadata"): dict[str, Any],
    (Annotator, "attributes"): dict[str, Any],
    (Project, "questionnaire"): list[QuestionnaireEntry],
    (Assignment, "response"): CheckResponse,
    (Round, "sample"): dict[str, Any],
    (LlmJob, "display"): dict[str, bool | str],
    (Round, "condition"): Condition,
    (Round, "free_text_question"): FreeTextQuestion,
    (Revision, "subround_answers"): list[str],
    (Judgment, "extra"): dict[str, Any],
    (Judgment, "highlights"): list[Highlight],
    (Revision, "highlights"): list[Highlight],
    (Transfer, "result"): dict[str, Any],
}
# By `Field.get_internal_type()`.
SCALAR_TYPES: dict[str, Any] = {
    "BooleanField": bool,
    "FloatField": Annotated[float, Field(allow_inf_nan=False)],
    "DateTimeField": Annotated[AwareDatetime, Field(gt=datetime(1900, 1, 1), lt=datetime(9000, 1, 1))],
    "UUIDField": UUID,
}


class CorruptArchiveError(UserError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The archive is damaged, so nothing was made of it: {reason}.")


class ArchiveReader:
    def __init__(self, zip_file: ZipFile, compressed_size: int) -> None:
        self.zip_file = zip_file
        _validate_zip_entries(zip_file.infolist(), compressed_size)
        self.tables = self._read_manifest().tables
        row_count = sum(table.rows for table in self.tables.values())
        if row_count > MAX_ROWS:
            raise UserError(f"An archive may hold {MAX_ROWS:,} rows. This one holds {row_count:,}.")
        columns_by_table = {
            schema.get_table_name(model): {field.attname for field in schema.list_archived_fields(model)}
            for model in schema.list_archived_models()
        }
        for name, table in self.tables.items():
            aliases = schema.COLUMN_ALIASES.get(name, {})
            table.columns = [aliases.get(column, column) for column in table.columns]
            if name not in columns_by_table or not columns_by_table[name].issuperset(table.columns):
                raise UserError(f"The archive’s table “{name[:60]}” is from a newer Dissensus. Upgrade this one first.")

    def open_entry(self, path: str) -> IO[bytes]:
        try:
            return self.zip_file.open(path)
        except KeyError:
            raise CorruptArchiveError(f"it lacks {path[:200]}") from None

    def iter_rows(self, model: type[models.Model]) -> Iterator[list[Any]]:
        """Yield validated rows in the order of `schema.list_archived_fields`. A missing column gets its default."""
        table = self.tables.get(schema.get_table_name(model))
        if not table:
            return
        fields = schema.list_archived_fields(model)
        missing_fields = [field for field in fields if field.attname not in table.columns]
        defaults = list(map(_get_field_default, missing_fields))
        columns = table.columns + [field.attname for field in missing_fields]
        column_indexes = [columns.index(field.attname) for field in fields]
        row_type: Any = GenericAlias(tuple, tuple(map(_build_field_type, fields)))
        row_adapter: TypeAdapter[Any] = TypeAdapter(row_type)
        path = schema.get_table_path(model)
        line_number = 0
        with self.open_entry(path) as file:
            for line_number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES), b""), 1):
                try:
                    values = orjson.loads(line) + defaults
                    if len(values) != len(columns) or line_number > table.rows:
                        raise ValueError
                    yield list(row_adapter.validate_python([values[index] for index in column_indexes]))
                except ValidationError as error:
                    column = fields[int(error.errors()[0]["loc"][0])].attname
                    raise CorruptArchiveError(f"“{column}” in line {line_number} of {path} is not valid") from None
                except (ValueError, TypeError):
                    raise CorruptArchiveError(f"line {line_number} of {path} is not a row of that table") from None
        if line_number < table.rows:
            raise CorruptArchiveError(f"{path} ends early")

    def _read_manifest(self) -> schema.ArchiveManifest:
        try:
            with self.zip_file.open(schema.MANIFEST_FILE_NAME) as file:
                document = file.read(MAX_MANIFEST_BYTES)
            version = schema.ArchiveManifestHeader.model_validate_json(document).version
            if version > schema.FORMAT_VERSION:
                raise UserError(
                    f"The archive has format {version}, and this Dissensus reads up to {schema.FORMAT_VERSION}."
                    " Upgrade it first."
                )
            return schema.ArchiveManifest.model_validate_json(document)
        except (KeyError, ValidationError):
            raise UserError(NOT_AN_ARCHIVE_MESSAGE) from None


@contextmanager
def open_archive(file: IO[bytes]) -> Iterator[ArchiveReader]:
    size = file.seek(0, SEEK_END)
    if size > MAX_BYTES:
        raise UserError(f"The archive is over the limit of {MAX_BYTES // GB} GB.")
    try:
        zip_file = ZipFile(file)
    except (BadZipFile, NotImplementedError, ValueError):
        raise UserError(NOT_AN_ARCHIVE_MESSAGE) from None
    try:
        if any(entry.header_offset < 0 for entry in zip_file.infolist()):
            raise BadZipFile
        yield ArchiveReader(zip_file, size)
    except (BadZipFile, NotImplementedError, UnicodeDecodeError, EOFError, zlib.error):
        raise CorruptArchiveError("it cannot be unpacked") from None


def _validate_zip_entries(entries: list[ZipInfo], compressed_size: int) -> None:
    # The declared sizes can be trusted, because `zipfile` never reads past them.
    unpacked_size = sum(entry.file_size for entry in entries)
    table_size = sum(entry.file_size for entry in entries if not entry.filename.startswith("files/"))
    max_unpacked_size = min(MAX_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * compressed_size + UNPACKED_BYTES_ALLOWANCE)
    if len(entries) > MAX_FILES or table_size > MAX_TABLE_BYTES or unpacked_size > max_unpacked_size:
        raise UserError(
            f"An archive may unpack to {MAX_FILES:,} files, {MAX_TABLE_BYTES // GB} GB of tables,"
            f" {MAX_UNPACKED_BYTES // GB} GB in all and {MAX_COMPRESSION_RATIO} times its size. This one holds more."
        )
    for entry in entries:
        if entry.flag_bits & ZIP_ENCRYPTED_FLAG or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UserError(NOT_AN_ARCHIVE_MESSAGE)


def _build_field_type(field: "models.Field[Any, Any]") -> Any:
    """Return a pydantic type for the values that PostgreSQL accepts in `field`. SQLite does not enforce types."""
    value_type: Any
    if field.choices:
        choices = [value for value, _ in field.flatchoices]
        if field.blank:
            choices.append("")
        value_type = Literal[*choices]
    elif isinstance(field, models.JSONField):
        json_type = JSON_COLUMN_TYPES.get((field.model, field.name), Any)
        value_type = Annotated[json_type, AfterValidator(_validate_json_value)]
    elif isinstance(field, models.ForeignKey | models.IntegerField):
        value_type = _build_integer_type(field.get_internal_type())
    elif isinstance(field, models.SlugField) or (field.model, field.name) == (Layer, "name"):
        value_type = Annotated[str, Field(max_length=field.max_length, pattern=r"^[-a-zA-Z0-9_]+$")]
    elif isinstance(field, models.CharField | models.TextField | models.FileField):
        value_type = Annotated[str, Field(max_length=field.max_length, pattern=NO_NUL_PATTERN)]
    else:
        value_type = SCALAR_TYPES[field.get_internal_type()]
    return value_type | None if field.null else value_type


def _build_integer_type(internal_type: str) -> Any:
    """`internal_type` is a Django field type, such as "PositiveSmallIntegerField"."""
    if "Small" in internal_type:
        limit = 2**15
    elif internal_type.endswith("IntegerField") and "Big" not in internal_type:
        limit = 2**31
    else:
        limit = 2**63
    minimum = 0 if "Positive" in internal_type else -limit
    return Annotated[int, Field(strict=True, ge=minimum, lt=limit)]


def _validate_json_value(value: Any) -> Any:
    # An imported value may already be nested to the limit, and a column wraps it in up to 5 more levels.
    check_nesting(value, depth=-5)
    if b"\\u0000" in orjson.dumps(value).replace(b"\\\\", b""):
        raise ValueError("The value contains a NUL character.")
    return value


def _get_field_default(field: "models.Field[Any, Any]") -> Any:
    return field.db_default if field.has_db_default() and not field.has_default() else field.get_default()
