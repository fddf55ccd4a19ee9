"""Read Potato's CSV and TSV, which have a row per user and item, and a column per question and label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from annotation.formats.rows import RowDict
from annotation.formats.spool import Spool
from annotation.formats.tools import potato
from annotation.formats.tools.base import FieldName

# `annotated_instances.tsv` of Potato 1 has the first separator, and the export of Potato 2 has the second.
OLD_SEPARATOR = ":::"
NEW_SEPARATOR = "."
SPAN_SCHEMA = "span_annotation"


def is_potato_table(header: Sequence[str], first_row: RowDict) -> bool:
    if "instance_id" not in header:
        return False
    if any(OLD_SEPARATOR in column for column in header):
        return "user" in header or "user_id" in header
    answer_columns = [column for column in header if column not in ("instance_id", "user_id") and column[:1] != "_"]
    return "user_id" in header and bool(answer_columns) and all(NEW_SEPARATOR in column for column in answer_columns)


def convert_rows(header: Sequence[str], rows: Iterable[tuple[str, RowDict]]) -> Iterator[tuple[str, RowDict]]:
    """Yield each row as a record of Potato's JSON Lines."""
    fields = {column: field for column in header if (field := _split_column(column))}
    spooled_rows: Spool[tuple[str, RowDict]] = Spool(batch_size=100)
    first_values: dict[str, str] = {}
    # A checkbox's column has one value. Several values are ratings or texts, so each column is a question of its own.
    varying_schemas = set()
    for location, row in rows:
        spooled_rows.append((location, row))
        for column, (schema, name) in fields.items():
            text = str(row.get(column) or "").strip().removesuffix(".0")
            is_checkbox = name not in potato.VALUE_FIELD_NAMES + potato.FREE_TEXT_FIELD_NAMES
            if is_checkbox and text.lower() not in ("", "false") and first_values.setdefault(column, text) != text:
                varying_schemas.add(schema)

    for location, row in spooled_rows:
        labels: RowDict = defaultdict(dict)
        spans = {}
        for column, (schema, name) in fields.items():
            value = row.get(column)
            if value in (None, "", "[]"):
                continue
            if schema == SPAN_SCHEMA:
                spans[name] = value
            elif schema in varying_schemas:
                labels[f"{schema}.{name}"] = value
            else:
                labels[schema][name] = value
        record = {"instance_id": row.get("instance_id"), "user_id": row.get("user_id") or row.get("user")}
        yield location, record | {"labels": labels, "spans": spans, "displayed_text": row.get("displayed_text")}


def parse_column_name(column: str) -> FieldName:
    if field := _split_column(column):
        schema, name = field
        return FieldName(answers=(f"{schema}.{name}", schema))
    return FieldName(is_annotator=column == "user")


def _split_column(column: str) -> tuple[str, str] | None:
    schema, separator, name = column.partition(OLD_SEPARATOR if OLD_SEPARATOR in column else NEW_SEPARATOR)
    return (schema, name) if separator else None


TOOL_FORMAT = replace(
    potato.TOOL_FORMAT, is_match=is_potato_table, convert_records=convert_rows, parse_column_name=parse_column_name
)
