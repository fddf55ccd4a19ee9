"""The columns of Dissensus's own export format, and its reader."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus, ItemRecord, JudgmentDetails, JudgmentRecord
from annotation.formats.limits import check_nesting
from annotation.formats.values import get_nonempty_values, parse_context_fields, parse_labels, parse_name, parse_split
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from taxonomy.highlights import Highlight, validate_highlights

ITEM_COLUMNS = ("item", "split", "agreement_level")
ANSWER_COLUMNS = ("label", "secondary", "label_name", "category", "secondary_category")
LAYER_COLUMNS = ("layer", "shape", "guideline_version")
ROUND_COLUMNS = ("round", "round_kind")
ANNOTATOR_COLUMNS = ("annotator", "source", "group", "excluded")
STATE_COLUMNS = ("status", "blind_label", "unsure", "note", "question", "seconds", "repeat", "surplus", "highlights")
# Exported only if at least one item has a value.
CONTEXT_COLUMNS = ("context", "document", "position")
FINAL_LABEL_COLUMNS = ("basis", "source", "reason")
VOTE_COLUMNS = ("votes", "votes_source")
# Only for scales: the mean and the sample standard deviation of an item's ratings.
RATING_COLUMNS = ("rating_mean", "rating_std")
# Prefixes prevent collisions between an imported file's column names and the names above.
TEXT_PREFIX = "text."
METADATA_PREFIX = "meta."
EXTRA_PREFIX = "extra."
ATTRIBUTE_PREFIX = "annotator."
SHARE_PREFIX = "share."
CATEGORY_SHARE_PREFIX = "category_share."
# In the wide layout, an annotator's name follows each of these prefixes.
WIDE_LABEL_PREFIX = "label."
WIDE_SECONDARY_PREFIX = "secondary."
WIDE_PREFIXES = (WIDE_LABEL_PREFIX, WIDE_SECONDARY_PREFIX, "category.", "secondary_category.")
# In the wide layout, a JSON object with each annotator's non-default status, blind label and exclusion.
REMARKS_COLUMN = "remarks"
# The column names and prefixes that an export can have in either layout.
EXPORTED_COLUMNS = {
    *ITEM_COLUMNS,
    *ANSWER_COLUMNS,
    *LAYER_COLUMNS,
    *ROUND_COLUMNS,
    *ANNOTATOR_COLUMNS,
    *STATE_COLUMNS,
    *FINAL_LABEL_COLUMNS,
    *VOTE_COLUMNS,
    *RATING_COLUMNS,
    *CONTEXT_COLUMNS,
    "text",
    TEXT_PREFIX,
    METADATA_PREFIX,
    EXTRA_PREFIX,
    ATTRIBUTE_PREFIX,
    SHARE_PREFIX,
    CATEGORY_SHARE_PREFIX,
}
# Keyed by column name or prefix. All other columns are `str`.
COLUMN_TYPES: dict[str, type] = {
    "unsure": bool,
    "surplus": bool,
    "seconds": float,
    **dict.fromkeys(RATING_COLUMNS, float),
    SHARE_PREFIX: float,
    CATEGORY_SHARE_PREFIX: float,
    "guideline_version": int,
    "repeat": int,
    "position": int,
    "votes": int,
}
# The `blind_label` of an annotator who skipped the item and answered only after their peers' answers were visible.
NO_BLIND_LABEL = "|"
ROUND_KINDS = ("", "practice", "pilot", "main", "retest", "import", "extra", "model")
SECONDS_ADAPTER: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=0, allow_inf_nan=False)])
HIGHLIGHTS_ADAPTER = TypeAdapter(list[Highlight])
REMARKS_ADAPTER = TypeAdapter(dict[str, dict[Literal["status", "blind_label", "excluded"], str]])
T = TypeVar("T")


def is_native_header(header: Sequence[str]) -> bool:
    names = set(header)
    has_answer_columns = names >= {"label", "secondary"} or REMARKS_COLUMN in names
    return has_answer_columns and names >= {*ITEM_COLUMNS, *LAYER_COLUMNS, "source"}


def get_text_column_name(field: str) -> str:
    return field if field == "text" else TEXT_PREFIX + field


def get_column_prefix(column: str) -> str:
    """Return `column` up to and including its first dot, or all of it if it has none."""
    return "".join(column.partition(".")[:2])


def get_column_type(column: str) -> type:
    return COLUMN_TYPES.get(get_column_prefix(column), str)


class NativeExportReader:
    def __init__(self, corpus: Corpus, header: Sequence[str]) -> None:
        self.corpus = corpus
        self.item_index_by_key: dict[str, int] = {}
        self.is_wide = "label" not in header
        # Each of these maps a column to its field name.
        self.text_columns = {
            column: column.removeprefix(TEXT_PREFIX)
            for column in header
            if column == "text" or column.startswith(TEXT_PREFIX)
        }
        self.metadata_columns = _map_prefixed_columns(header, METADATA_PREFIX)
        self.extra_columns = _map_prefixed_columns(header, EXTRA_PREFIX)
        self.attribute_columns = _map_prefixed_columns(header, ATTRIBUTE_PREFIX)
        self.wide_columns = _map_prefixed_columns(header, WIDE_LABEL_PREFIX)
        exported_columns = set(EXPORTED_COLUMNS)
        if self.is_wide:
            exported_columns.update(WIDE_PREFIXES, [REMARKS_COLUMN])
        # Columns that a user added to the exported file become extra fields of the judgments.
        self.extra_columns |= {column: column for column in header if get_column_prefix(column) not in exported_columns}

    def add_row(self, location: str, row: dict[str, Any]) -> None:
        corpus = self.corpus
        if (row.get("layer"), row.get("shape")) != (corpus.layer, corpus.shape) or not corpus.layer:
            self._set_layer_and_shape(row)
        if (row.get("round_kind") or "") not in ROUND_KINDS:
            raise UserError(f"The round_kind “{str(row['round_kind'])[:50]}” is not one that an export writes.")
        key = parse_name(row.get("item"), "id")
        if key not in self.item_index_by_key:
            self.item_index_by_key[key] = corpus.add_item(self._parse_item(key, location, row))
        judgment_rows = self._expand_wide_row(row) if self.is_wide else [row]
        for judgment_row in judgment_rows:
            self._add_judgment(self.item_index_by_key[key], location, judgment_row)

    def _parse_item(self, key: str, location: str, row: dict[str, Any]) -> ItemRecord:
        texts = [[field, str(text)] for field, text in get_nonempty_values(row, self.text_columns).items()]
        metadata = get_nonempty_values(row, self.metadata_columns)
        context_fields = parse_context_fields(*map(row.get, CONTEXT_COLUMNS))
        return ItemRecord(key, parse_split(row.get("split")), texts, metadata, location, context_fields)

    def _set_layer_and_shape(self, row: dict[str, Any]) -> None:
        corpus = self.corpus
        layer = parse_name(row.get("layer"), "layer")
        if corpus.layer not in ("", layer):
            raise UserError(f"The file mixes the layers “{corpus.layer}” and “{layer}”. Import one at a time.")
        if row.get("shape") not in list(Shape):
            raise UserError(f"The shape “{str(row.get('shape', ''))[:50]}” is not one that an export writes.")
        corpus.layer = layer
        corpus.shape = Shape(row["shape"])

    def _expand_wide_row(self, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield one long-layout row for each annotator in the wide `row`."""
        try:
            remarks = _parse_with_adapter(REMARKS_ADAPTER, row.get(REMARKS_COLUMN) or {})
        except ValidationError:
            raise UserError("The remarks are not as an export writes them.") from None
        shared_values = {column: row.get(column) for column in (*ROUND_COLUMNS, "source", *self.extra_columns)}
        labels = get_nonempty_values(row, self.wide_columns)
        for annotator in sorted({*labels, *remarks}):
            answer = {
                "annotator": annotator,
                "label": labels.get(annotator),
                "secondary": row.get(WIDE_SECONDARY_PREFIX + annotator),
            }
            yield shared_values | answer | remarks.get(annotator, {})

    def _add_judgment(self, item_index: int, location: str, row: dict[str, Any]) -> None:
        corpus = self.corpus
        by_model = row.get("source") == "model"
        labels = parse_labels(row.get("label")) + parse_labels(row.get("secondary"))
        # In a soft-label export, an unresolved item has no label.
        if not labels and "annotator" not in row:
            return
        extra = get_nonempty_values(row, self.extra_columns)
        check_nesting(extra)
        seconds, highlights = _parse_seconds_and_highlights(row)
        details = JudgmentDetails(
            round=str(row.get("round") or ""),
            round_kind=row.get("round_kind") or "",
            by_model=by_model,
            blind_labels=parse_labels(row["blind_label"]) if row.get("blind_label") else None,
            unsure=str(row.get("unsure")).lower() == "true",
            note=str(row.get("note") or ""),
            question=str(row.get("question") or ""),
            seconds=seconds,
            highlights=validate_highlights(highlights, corpus.items[item_index].texts, labels) if highlights else None,
            extra=extra or None,
        )
        name = row.get("annotator", "final (model)" if by_model else "final")
        if name in (None, ""):
            corpus.judgments.append(JudgmentRecord(item_index, ANONYMOUS_ANNOTATOR, labels, location, details))
            return
        annotator = parse_name(name, "annotator")
        if row.get("group"):
            corpus.groups[annotator] = parse_name(row["group"], "group")
        if self.attribute_columns and annotator not in corpus.attributes:
            attributes = get_nonempty_values(row, self.attribute_columns)
            check_nesting(attributes)
            if attributes:
                corpus.attributes[annotator] = attributes
        if row.get("excluded"):
            corpus.exclusions[annotator] = str(row["excluded"])
        corpus.judgments.append(JudgmentRecord(item_index, annotator, labels, location, details))


def _map_prefixed_columns(header: Sequence[str], prefix: str) -> dict[str, str]:
    return {column: column.removeprefix(prefix) for column in header if column.startswith(prefix)}


def _parse_with_adapter(adapter: TypeAdapter[T], value: Any) -> T:
    """`value` is a list or a dict in JSON Lines, and a JSON string in every other format."""
    return adapter.validate_json(value) if isinstance(value, str) else adapter.validate_python(value)


def _parse_seconds_and_highlights(row: dict[str, Any]) -> tuple[float | None, list[Highlight]]:
    seconds = None
    highlights = []
    try:
        if row.get("seconds") not in (None, ""):
            seconds = SECONDS_ADAPTER.validate_python(str(row["seconds"]).replace(",", "."))
        if row.get("highlights"):
            highlights = _parse_with_adapter(HIGHLIGHTS_ADAPTER, row["highlights"])
    except ValidationError:
        raise UserError("The seconds or the highlights are not as an export writes them.") from None
    return seconds, highlights
