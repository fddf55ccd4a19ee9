"""The long table, with one row per judgment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from annotation.db.bulk import iter_raw_batches, parse_json
from annotation.formats import native
from annotation.formats.cells import CellGroup, ExportRow
from annotation.models import Round
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.exporting.tables import BATCH_SIZE, ColumnGroup, ExportTable, get_source_name, rebatch_by_item

JUDGMENT_FIELDS = (
    "answer",
    "blind_answer",
    "question",
    "unsure",
    "note",
    "seconds",
    "repeat",
    "surplus",
    "highlights",
    "extra",
    "suggestion",
)


class JudgmentTable(ExportTable):
    title = "Every judgment"
    description = "A row for each answer, skips included. It imports again as it is."
    row_noun = "judgment"

    def __init__(self, scope: ExportScope) -> None:
        super().__init__(scope)
        self.annotators = self.project.annotators.in_bulk()
        self.annotator_names = {
            annotator_id: scope.privacy.get_exported_name(self.project, annotator.name, annotator.is_model)
            for annotator_id, annotator in self.annotators.items()
        }
        # A placeholder's name would present unrelated anonymous votes as one annotator's.
        self.annotator_names |= {pk: "" for pk, annotator in self.annotators.items() if annotator.is_anonymous}
        self.attribute_names = sorted({name for annotator in self.annotators.values() for name in annotator.attributes})
        attribute_columns = [native.ATTRIBUTE_PREFIX + name for name in self.attribute_names]
        self.annotator_group = ColumnGroup(scope, *native.ANNOTATOR_COLUMNS, *attribute_columns)
        self.round_group = ColumnGroup(scope, *native.ROUND_COLUMNS, *native.LAYER_COLUMNS)

        self.has_suggestions = self.layer.rounds.filter(shows_suggestions=True).exists()
        optional_columns = [native.EXTRA_PREFIX + name for name in self.layer.extra_fields]
        if self.has_suggestions:
            optional_columns.append("suggestion")
        self.state_group = ColumnGroup(scope, *native.STATE_COLUMNS, *optional_columns)
        self.judgment_columns = [*native.ANSWER_COLUMNS, *self.round_group.columns, *self.state_group.columns]

    def get_middle_columns(self) -> list[str]:
        return [*self.annotator_group.columns, *self.judgment_columns]

    def has_rows(self) -> bool:
        return self.scope.get_judgments().exists()

    def get_min_row_count(self, counts: dict[str, int]) -> int:
        return counts["judgments"]

    def iter_row_batches(self) -> Iterator[list[ExportRow]]:
        get_annotator_cells = cache(self._build_annotator_cells)
        for round in self.scope.get_rounds():
            # The rows are indexed rather than unpacked, for speed: item id, annotator id, then JUDGMENT_FIELDS.
            for batch in self.iter_judgment_batches(round, JUDGMENT_FIELDS, BATCH_SIZE):
                if "names" in self.scope.privacy.omitted_categories:
                    # Annotator ids follow the order of joining, so sorting by id would reveal who has which pseudonym.
                    batch.sort(key=lambda row: (row[0], self.annotator_names[row[1]]))
                leading, trailing = self.build_item_cells({row[0] for row in batch})
                get_judgment_cells = cache(partial(self._build_judgment_cells, round))
                yield [
                    (leading[row[0]], get_annotator_cells(row[1]), get_judgment_cells(row[2:]), *trailing[row[0]])
                    for row in batch
                ]

    def iter_judgment_batches(
        self, round: Round, fields: Sequence[str], batch_size: int
    ) -> Iterator[list[tuple[Any, ...]]]:
        """Yield batches of `(item_id, annotator_id, *fields)`. All rows of an item are in the same batch."""
        judgments = replace(self.scope, round=round).get_judgments().order_by("item_id", "annotator_id", "repeat")
        return rebatch_by_item(iter_raw_batches(judgments.values_list("item_id", "annotator_id", *fields), batch_size))

    def build_round_cells(self, round: Round) -> CellGroup:
        return self.round_group.build_cells(round.name, round.kind, *self.get_layer_values(round.version_id))

    def _build_annotator_cells(self, annotator_id: int) -> CellGroup:
        annotator = self.annotators[annotator_id]
        return self.annotator_group.build_cells(
            self.annotator_names[annotator_id] or None,
            get_source_name(annotator.is_model),
            annotator.group or None,
            self.scope.privacy.redact_exclusion_reason(annotator.exclusion) or None,
            *map(annotator.attributes.get, self.attribute_names),
        )

    def _build_judgment_cells(self, round: Round, field_values: tuple[Any, ...]) -> CellGroup:
        """Merge the answer, round and state cells into one group, because every group adds time to every row."""
        groups = (
            self.get_answer_cells(field_values[0], round.version_id),
            self.build_round_cells(round),
            self._build_state_cells(field_values),
        )
        return CellGroup(self.judgment_columns, [value for group in groups for value in group.values])

    def _build_state_cells(self, field_values: tuple[Any, ...]) -> CellGroup:
        answer, blind, question, unsure, note, seconds, repeat, surplus, highlights, extra, suggestion = field_values
        # SQLite and PostgreSQL order the keys of a JSON object differently.
        spans = highlights and [dict(sorted(span.items())) for span in parse_json(highlights)]
        values = [
            get_judgment_status(answer, question),
            format_blind_label(answer, blind),
            bool(unsure),
            note or None,
            question or None,
            seconds and round(seconds, 1),
            repeat,
            bool(surplus),
            spans,
        ]
        values.extend(map((parse_json(extra) or {}).get, self.layer.extra_fields))
        if self.has_suggestions:
            values.append(suggestion or None)
        return self.state_group.build_cells(*values)


def get_judgment_status(answer: str, question: str) -> str:
    if answer:
        return "labelled"
    return "flagged" if question else "skipped"


def format_blind_label(answer: str, blind_answer: str) -> str | None:
    """Return the `blind_label` cell, which is empty unless `blind_answer` differs from `answer`."""
    if blind_answer == answer:
        return None
    return blind_answer or native.NO_BLIND_LABEL
