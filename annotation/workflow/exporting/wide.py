"""The wide table, with one row per item and round, and columns for each annotator."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, compress
from typing import Any

from annotation.formats import native
from annotation.formats.cells import CellGroup, ExportRow
from annotation.models import Annotator, Round
from annotation.workflow.exporting.judgments import JudgmentTable, format_blind_label, get_judgment_status
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.exporting.tables import BATCH_SIZE, get_source_name
from taxonomy.errors import UserError
from taxonomy.guideline import Shape

MAX_ANNOTATORS = 2000
MAX_CELLS_PER_BATCH = 8_000_000
# With many annotators, rows are sparse. Their columns are divided into groups, and rows share each empty `CellGroup`.
ANNOTATORS_PER_GROUP = 16
ROW_INFO_COLUMNS = ("source", "repeat", native.REMARKS_COLUMN)
WIDE_JUDGMENT_FIELDS = ("repeat", "answer", "blind_answer", "question")

# Plain tuples, because one of each is built per judgment.
# (the annotator's index within the group, the packed answer)
IndexedAnswer = tuple[int, str]
# (item_id, is_model, repeat): models' answers and repeats get separate rows.
RowKey = tuple[int, bool, int]


class WideTable(JudgmentTable):
    title = "A column for each annotator"
    description = "The same answers, with a row for each item in each round."
    row_noun = "row"

    def __init__(self, scope: ExportScope) -> None:
        super().__init__(scope)
        unsorted_ids = scope.get_judgments().values_list("annotator_id", flat=True).distinct()
        annotator_ids = sorted(unsorted_ids, key=self.annotator_names.__getitem__)
        if any(self.annotators[annotator_id].is_anonymous for annotator_id in annotator_ids):
            raise UserError(
                "The layer has anonymous votes, which belong in no annotator's column."
                " Export a row for each judgment, or soft labels, instead."
            )
        if len(annotator_ids) > MAX_ANNOTATORS:
            raise UserError(
                f"A column for each annotator is for up to {MAX_ANNOTATORS:,} of them, not {len(annotator_ids):,}."
                " Export a row for each judgment instead."
            )
        # (group index, index within the group) by annotator id.
        self.annotator_positions = {
            annotator_id: divmod(index, ANNOTATORS_PER_GROUP) for index, annotator_id in enumerate(annotator_ids)
        }
        is_ranked = self.layer.guideline.shape == Shape.RANKED
        has_categories = any(version.guideline.categories for version in self.versions.values())
        # The prefixes are for the label, the secondary label, the category and the secondary category.
        prefixes = list(compress(native.WIDE_PREFIXES, (True, is_ranked, has_categories, is_ranked and has_categories)))
        self.answer_fields = [prefix.removesuffix(".") for prefix in prefixes]
        self.column_groups: list[list[str]] = []
        for start in range(0, len(annotator_ids), ANNOTATORS_PER_GROUP):
            names = [self.annotator_names[pk] for pk in annotator_ids[start : start + ANNOTATORS_PER_GROUP]]
            self.column_groups.append([prefix + name for name in names for prefix in prefixes])

    def get_middle_columns(self) -> list[str]:
        return [*chain.from_iterable(self.column_groups), *self.round_group.columns, *ROW_INFO_COLUMNS]

    def get_min_row_count(self, counts: dict[str, int]) -> int:
        return counts["final"] + counts["unresolved"]

    def iter_row_batches(self) -> Iterator[list[ExportRow]]:
        batch_size = min(BATCH_SIZE, MAX_CELLS_PER_BATCH // len(self.get_middle_columns()))
        for round in self.scope.get_rounds():
            for batch in self.iter_judgment_batches(round, WIDE_JUDGMENT_FIELDS, batch_size):
                yield list(self._pivot_batch(round, batch))

    def _pivot_batch(self, round: Round, batch: list[tuple[Any, ...]]) -> Iterator[ExportRow]:
        answers: dict[RowKey, dict[int, list[IndexedAnswer]]] = defaultdict(lambda: defaultdict(list))
        remarks: dict[RowKey, dict[str, dict[str, str]]] = defaultdict(dict)
        for item_id, annotator_id, repeat, answer, blind_answer, question in batch:
            annotator = self.annotators[annotator_id]
            group_index, index = self.annotator_positions[annotator_id]
            row_key = (item_id, annotator.is_model, repeat)
            answers[row_key][group_index].append((index, answer))
            if not answer or blind_answer != answer or annotator.exclusion:
                remark = self._build_remark(annotator, answer, blind_answer, question)
                remarks[row_key][self.annotator_names[annotator_id]] = remark

        leading, trailing = self.build_item_cells({item_id for item_id, _, _ in answers})
        round_cells = self.build_round_cells(round)
        get_group_cells = cache(self._build_group_cells)
        empty_groups = [get_group_cells(index, round.version_id) for index in range(len(self.column_groups))]
        for row_key, answers_by_group in sorted(answers.items()):
            item_id, is_model, repeat = row_key
            groups = empty_groups.copy()
            for group_index, group_answers in answers_by_group.items():
                groups[group_index] = get_group_cells(group_index, round.version_id, *group_answers)
            row_remarks = dict(sorted(remarks[row_key].items()))
            info_cells = CellGroup(ROW_INFO_COLUMNS, (get_source_name(is_model), repeat, row_remarks or None))
            yield (leading[item_id], *groups, round_cells, info_cells, *trailing[item_id])

    def _build_remark(self, annotator: Annotator, answer: str, blind_answer: str, question: str) -> dict[str, str]:
        """Return the values for which the wide table has no per-annotator column."""
        remark = {
            "status": get_judgment_status(answer, question),
            "blind_label": format_blind_label(answer, blind_answer),
            "excluded": self.scope.privacy.redact_exclusion_reason(annotator.exclusion),
        }
        return {name: value for name, value in remark.items() if value}

    def _build_group_cells(self, group_index: int, version_id: int, *answers: IndexedAnswer) -> CellGroup:
        columns = self.column_groups[group_index]
        field_count = len(self.answer_fields)
        values: list[Any] = [None] * len(columns)
        for index, answer in answers:
            answer_values = self.get_answer_cells(answer, version_id).values
            values_by_field = dict(zip(native.ANSWER_COLUMNS, answer_values, strict=True))
            start = index * field_count
            values[start : start + field_count] = map(values_by_field.get, self.answer_fields)
        return CellGroup(columns, values)
