"""The tables with one row per item: final labels, and soft labels, which add the vote distribution."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db.models import QuerySet

from annotation.db.bulk import dump_json, iter_raw_batches, parse_json
from annotation.formats import native
from annotation.formats.cells import CellGroup, ExportRow
from annotation.models import Outcome
from annotation.workflow.adjudication.outcome_rules import compute_outcome
from annotation.workflow.adjudication.outcomes import load_round_answers
from annotation.workflow.exporting.scope import RESOLVED_FILTER, ExportScope
from annotation.workflow.exporting.tables import BATCH_SIZE, ColumnGroup, ExportTable, get_source_name
from taxonomy.guideline import Guideline, unpack_answer
from taxonomy.scales import compute_rating_moments

OUTCOME_FIELDS = ("item_id", "basis", "by_model", "votes", "final", "version_id")


class FinalLabelTable(ExportTable):
    title = "Final labels"
    description = "A row for each resolved item: by majority, by agreement or by a lead."
    row_noun = "final label"

    def __init__(self, scope: ExportScope) -> None:
        super().__init__(scope)
        self.decision_group = ColumnGroup(scope, *native.FINAL_LABEL_COLUMNS, *native.LAYER_COLUMNS)
        self.distribution_columns = list(native.RATING_COLUMNS) if self.guideline.scale else []

    @property
    def guideline(self) -> Guideline:
        return self.layer.counted_guideline

    def get_version_guideline(self, version_id: int) -> Guideline:
        # A group or a merged label's successor may be missing from that version.
        return self.guideline if self.guideline.successors else super().get_version_guideline(version_id)

    def get_middle_columns(self) -> list[str]:
        return [*native.ANSWER_COLUMNS, *self.decision_group.columns, *self.distribution_columns]

    def has_rows(self) -> bool:
        return self.get_outcomes().exists()

    def get_min_row_count(self, counts: dict[str, int]) -> int:
        return counts["unresolved" if self.scope.state == "unresolved" else "final"]

    def get_outcomes(self) -> QuerySet[Outcome]:
        """Return the resolved outcomes, unless the `state` filter asks for the unresolved ones."""
        outcomes = self.scope.get_outcomes()
        if self.scope.state == "unresolved":
            return outcomes
        return outcomes.filter(RESOLVED_FILTER)

    def build_vote_cells(self, batch: list[tuple[Any, ...]]) -> dict[int, ExportRow]:
        """Return the vote distribution's cells by item id. The rows of `batch` have `OUTCOME_FIELDS`."""
        if not self.distribution_columns:
            return {}
        votes_by_item = {item_id: (votes_json, by_model) for item_id, _, by_model, votes_json, *_ in batch}
        # An outcome stores no per-round votes, and its `by_model` no longer describes the votes after adjudication.
        recount_ids = [
            item_id for item_id, basis, *_ in batch if self.scope.round or basis == Outcome.Basis.ADJUDICATED
        ]
        if recount_ids:
            votes_by_item.update(self._recount_votes(recount_ids))
        get_cells = cache(self.build_distribution_cells)
        return {item_id: get_cells(*votes) for item_id, votes in votes_by_item.items()}

    def build_distribution_cells(self, votes_json: str, by_model: bool) -> ExportRow:
        if not self.guideline.scale:
            return ()
        votes = parse_json(votes_json)
        return (CellGroup(native.RATING_COLUMNS, compute_rating_moments(votes) if votes else (None, None)),)

    def _recount_votes(self, item_ids: list[int]) -> dict[int, tuple[str, bool]]:
        """Return `(votes_json, by_model)` by item id, computed from the judgments in the scope's rounds."""
        answers_by_item = load_round_answers(self.layer, item_ids)
        votes_by_item = dict.fromkeys(item_ids, ("{}", False))
        for item_id in item_ids:
            round_answers = answers_by_item.get(item_id, [])
            if self.scope.round:
                round_answers = [answers for answers in round_answers if answers.round == self.scope.round]
            if not round_answers:
                continue
            outcome = compute_outcome(round_answers, self.layer.counted_guideline, self.layer.by_majority)
            if outcome:
                votes_by_item[item_id] = (dump_json(outcome.votes), outcome.by_model)
        return votes_by_item

    def iter_row_batches(self) -> Iterator[list[ExportRow]]:
        reasons_by_item = dict(self.layer.resolutions.not_undone().values_list("item_id", "reason"))
        get_decision_cells = cache(self._build_decision_cells)
        outcomes = self.get_outcomes().order_by("item_id").values_list(*OUTCOME_FIELDS)
        for batch in iter_raw_batches(outcomes, BATCH_SIZE):
            leading, trailing = self.build_item_cells(row[0] for row in batch)
            vote_cells = self.build_vote_cells(batch)
            yield [
                (
                    leading[item_id],
                    self.get_answer_cells(final, version_id),
                    get_decision_cells(basis, by_model, version_id, reasons_by_item.get(item_id)),
                    *vote_cells.get(item_id, ()),
                    *trailing[item_id],
                )
                for item_id, basis, by_model, _, final, version_id in batch
            ]

    def _build_decision_cells(self, basis: str, by_model: bool, version_id: int, reason: str | None) -> CellGroup:
        source = "adjudication" if basis == Outcome.Basis.ADJUDICATED else get_source_name(by_model)
        return self.decision_group.build_cells(basis or None, source, reason, *self.get_layer_values(version_id))


class SoftLabelTable(FinalLabelTable):
    title = "Soft labels"
    description = "Each label’s share of an item’s votes. Unresolved items stay in."
    row_noun = "soft label"

    def __init__(self, scope: ExportScope) -> None:
        super().__init__(scope)
        guideline = self.layer.counted_guideline
        self.label_keys = list_unmerged_label_keys(guideline)
        self.category_keys: list[str] = []
        if guideline.categories:
            self.category_keys = list(dict.fromkeys(map(guideline.get_category, self.label_keys)))
        self.share_columns = list(native.VOTE_COLUMNS)
        self.share_columns += [native.SHARE_PREFIX + key for key in self.label_keys]
        self.share_columns += [native.CATEGORY_SHARE_PREFIX + key for key in self.category_keys]
        self.distribution_columns += self.share_columns

    def get_min_row_count(self, counts: dict[str, int]) -> int:
        return counts["final"] + counts["unresolved"]

    def get_outcomes(self) -> QuerySet[Outcome]:
        return self.scope.get_outcomes()

    def build_distribution_cells(self, votes_json: str, by_model: bool) -> ExportRow:
        return (*super().build_distribution_cells(votes_json, by_model), self._build_share_cells(votes_json, by_model))

    def _build_share_cells(self, votes_json: str, by_model: bool) -> CellGroup:
        guideline = self.layer.counted_guideline
        votes = parse_json(votes_json)
        label_counts = Counter[str]()
        category_counts = Counter[str]()
        for packed_answer, count in votes.items():
            answer = guideline.resolve_merged_labels(unpack_answer(packed_answer))
            label_counts.update(dict.fromkeys(answer, count))
            category_counts.update(dict.fromkeys(map(guideline.get_category, answer), count))
        counts = [label_counts[key] for key in self.label_keys] + [category_counts[key] for key in self.category_keys]
        total = sum(votes.values())
        shares = [count / total if total else None for count in counts]
        source = get_source_name(by_model) if total else None
        return CellGroup(self.share_columns, (total, source, *shares))


def list_unmerged_label_keys(guideline: Guideline) -> list[str]:
    """Return the keys that votes are counted under. A vote for a merged label counts for its `merged_into` label."""
    return [label.key for label in guideline.unmerged_labels]
