"""Read Potato's JSON Lines, which has a record per user and item: `annotations.jsonl` or `annotated_instances`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.rows import RowDict
from annotation.formats.tools.base import ToolEntry, ToolFormat, is_checked, require_object

# These fields contain the answer. Any other field's name is a label, and its value is true if that label was selected.
VALUE_FIELD_NAMES = ("select-one", "slider", "number")
FREE_TEXT_FIELD_NAMES = ("free_response", "text_box")
# The field of one point of a Likert scale.
SCALE_POINT_PATTERN = re.compile(r"scale_([0-9]+)")


def is_potato_export(header: Sequence[str], first_row: RowDict) -> bool:
    if isinstance(first_row.get("label_annotations"), dict):
        return "displayed_text" in header or "span_annotations" in header
    return {"instance_id", "user_id"} <= set(header) and isinstance(first_row.get("labels"), dict)


def parse_entries(record: RowDict, corpus: Corpus) -> Iterator[ToolEntry]:
    choices: RowDict = {}
    free_text: RowDict = {}
    for schema, fields in require_object(record.get("label_annotations", record.get("labels")), "labels").items():
        if not isinstance(fields, dict):
            choices[schema] = fields
            continue
        for name, value in fields.items():
            if name in FREE_TEXT_FIELD_NAMES:
                free_text[f"{schema}.{name}"] = value
            elif name in VALUE_FIELD_NAMES and value is not True:
                choices.setdefault(schema, []).append(value)
            elif is_checked(value):
                scale_point = SCALE_POINT_PATTERN.fullmatch(name)
                choices.setdefault(schema, []).append(scale_point[1] if scale_point else name)
    spans = record.get("spans")
    if record.get("span_annotations") or (isinstance(spans, dict) and any(spans.values())):
        corpus.skipped_counts["Answers' spans"] += 1
    origin = record.get("annotator_origin")
    by_model = isinstance(origin, dict) and origin.get("kind") in ("llm", "tool")
    inputs = {"displayed_text": record["displayed_text"]} if record.get("displayed_text") else {}
    # The file in a user's own directory does not name the user.
    user = record.get("user_id", PurePath(corpus.name).parent.name or ANONYMOUS_ANNOTATOR)
    yield ToolEntry(record.get("instance_id", record.get("id")), inputs, user, choices, free_text, by_model=by_model)


TOOL_FORMAT = ToolFormat(
    title="Potato",
    id_column="instance_id",
    annotator_column="user_id",
    is_match=is_potato_export,
    parse_entries=parse_entries,
)
