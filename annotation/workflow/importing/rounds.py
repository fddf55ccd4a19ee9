"""Storing an import's judgments in their rounds."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.utils import timezone

from annotation.db.bulk import build_id_list_sql, dump_json, insert_rows, iter_batches
from annotation.formats.corpus import EMPTY_DETAILS, JudgmentDetails
from annotation.formats.spool import Spool
from annotation.models import Judgment, Layer, Revision, Round
from annotation.models.judgment import NOT_BLIND_FILTER
from annotation.workflow.adjudication import outcomes
from annotation.workflow.importing.pending import PendingImport, ProjectChangedError, WriteSteps
from annotation.workflow.importing.undo_log import MAX_ID, UndoLog, get_last_id

JUDGMENT_COLUMNS = ("round_id", "item_id", "annotator_id", "repeat", "answer", "blind_answer", "saved_at")
DETAIL_COLUMNS = ("unsure", "note", "question", "seconds", "highlights", "extra")
OUTCOME_BATCH_JUDGMENT_COUNT = 10_000
REVISION_BATCH_SIZE = 400

# These are plain tuples for speed: one is created and spooled for each judgment.
# (item_index, annotator_index, repeat, answer, blind_answer, details)
NewJudgmentRow = tuple[int, int, int, str, str, JudgmentDetails]
# (item_index, annotator_index, repeat, answer)
RevisedJudgmentRow = tuple[int, int, int, str]


@dataclass
class RoundPlan:
    # Unsaved if the import creates it.
    round: Round
    new_rows: Spool[NewJudgmentRow] = field(default_factory=Spool)
    revised_rows: Spool[RevisedJudgmentRow] = field(default_factory=Spool)


class RoundWriter:
    def __init__(self, layer: Layer, plans: list[RoundPlan]) -> None:
        self.layer = layer
        self.plans = plans
        self.rounds = [plan.round for plan in plans]
        self.changed_item_ids: set[int] = set()
        # An ordered set.
        self.extra_fields = dict.fromkeys(layer.extra_fields)

    def create_rounds(self, undo_log: UndoLog) -> None:
        """Create the new rounds, and log all that reverting the judgments needs."""
        if not self.plans:
            return
        new_rounds = [round for round in self.rounds if not round.pk]
        if self.layer.rounds.filter(name__in=[round.name for round in new_rounds]).exists():
            raise ProjectChangedError
        for round in new_rounds:
            round.layer = self.layer
            round.version = self.layer.version
            round.save()
        undo_log["layer"] = self.layer.pk
        undo_log["rounds"] = [round.pk for round in self.rounds]
        undo_log["new_rounds"] = [round.pk for round in new_rounds]
        undo_log["rounds_with_people"] = [round.pk for round in self.rounds if round.has_people]
        undo_log["extra_fields"] = self.layer.extra_fields
        undo_log["judgments"] = (get_last_id(Judgment), MAX_ID)
        undo_log["revisions"] = (get_last_id(Revision), MAX_ID)
        revised_rounds = [plan.round for plan in self.plans if plan.revised_rows]
        blind_answers = Judgment.objects.filter(NOT_BLIND_FILTER, round__in=revised_rounds)
        undo_log["blind_answers"] = {str(pk): answer for pk, answer in blind_answers.values_list("pk", "blind_answer")}

    def store_judgments(self, item_ids: Sequence[int], annotator_ids: list[int]) -> WriteSteps:
        """Call `count_rounds` and `refresh_items` afterwards."""
        processed_count = 0
        total_count = sum(len(plan.new_rows) + len(plan.revised_rows) for plan in self.plans)
        for plan in self.plans:
            for new_rows in plan.new_rows.iterate_batches():
                self.extra_fields |= _insert_judgments(plan.round, new_rows, item_ids, annotator_ids)
                self.changed_item_ids.update([item_ids[item_index] for item_index, _, _, _, _, _ in new_rows])
                processed_count += len(new_rows)
                yield "Storing judgments", processed_count / total_count
            for revised_rows in iter_batches(plan.revised_rows, REVISION_BATCH_SIZE):
                answers = {
                    (item_ids[item_index], annotator_ids[annotator_index], repeat): answer
                    for item_index, annotator_index, repeat, answer in revised_rows
                }
                _revise_judgments(plan.round, answers)
                self.changed_item_ids.update(item_id for item_id, _, _ in answers)
                processed_count += len(revised_rows)
                yield "Storing judgments", processed_count / total_count

    def store_extra_fields(self) -> None:
        Layer.objects.filter(pk=self.layer.pk).update(extra_fields=list(self.extra_fields))


def count_rounds(pending: PendingImport, layer: Layer, rounds: list[Round]) -> set[int]:
    """Recompute the stored counts of `rounds`. Return the ids of the items whose outcomes this makes stale."""
    stale_item_ids: set[int] = set()
    # These queries are slow, so they precede the transaction. Only imports change the judgments that they read.
    for round in rounds:
        round_item_ids = round.judgments.values_list("item_id", flat=True).distinct()
        has_people = round.judgments.filter(annotator__is_model=False).exists()
        # Models count only in a round without human annotators, so this change affects every item of the round.
        if round.size and has_people != round.has_people:
            stale_item_ids.update(round_item_ids)
        round.size = round_item_ids.count()
        round.has_people = has_people
        round.imported_judgments = round.judgments.count()
    with pending.open_transaction():
        layer.lock()
        Round.objects.bulk_update(rounds, ["size", "has_people", "imported_judgments"], batch_size=200)
    return stale_item_ids


def count_judgments_per_item(layer: Layer) -> int:
    """Estimate how many judgments the outcome of one item reads."""
    rounds = layer.rounds.filter(size__gt=0).values_list("imported_judgments", "size", "judgments_wanted")
    return max(1, sum(required_count or total_count // size for total_count, size, required_count in rounds))


def get_item_batch_size(layer: Layer) -> int:
    return max(1, OUTCOME_BATCH_JUDGMENT_COUNT // (count_judgments_per_item(layer) + 3))


def refresh_items(
    pending: PendingImport,
    layer: Layer,
    item_ids: Collection[int],
    track_changes: Callable[[list[int]], AbstractContextManager[Any]] = nullcontext,
) -> None:
    """Recompute the outcomes of `item_ids`. `track_changes` wraps each batch."""
    batch_size = get_item_batch_size(layer)
    batches = iter_batches(sorted(item_ids), batch_size)

    def refresh_batches() -> WriteSteps:
        for batch_index, batch in enumerate(batches):
            layer.lock()
            with track_changes(batch):
                outcomes.refresh_outcomes(layer, batch)
            yield "Counting votes", batch_index * batch_size / len(item_ids)

    pending.write_batches(refresh_batches())


def bulk_update_answers(judgments: list[Judgment]) -> None:
    fields = ["answer", "blind_answer", "revision", "saved_at"]
    Judgment.objects.bulk_create(judgments, update_conflicts=True, unique_fields=["id"], update_fields=fields)


def _insert_judgments(
    round: Round, rows: list[NewJudgmentRow], item_ids: Sequence[int], annotator_ids: list[int]
) -> dict[str, None]:
    """Insert `rows`, and return the names of their extra fields as an ordered set."""
    round_id = round.pk
    saved_at = connection.ops.adapt_datetimefield_value(timezone.now())
    values: list[tuple[Any, ...]] = [
        (round_id, item_ids[item_index], annotator_ids[annotator_index], repeat, answer, blind_answer, saved_at)
        for item_index, annotator_index, repeat, answer, blind_answer, _ in rows
    ]
    all_details = [row[-1] for row in rows]
    nonempty_details = [details for details in all_details if details != EMPTY_DETAILS]
    # Each column slows the insert, so omit those in which every row has the default value.
    detail_columns = [
        column
        for column in DETAIL_COLUMNS
        if any(getattr(details, column) != getattr(EMPTY_DETAILS, column) for details in nonempty_details)
    ]
    if detail_columns:
        values = [
            (*row_values, *_serialize_details(details, detail_columns))
            for row_values, details in zip(values, all_details, strict=True)
        ]
    insert_rows(Judgment, (*JUDGMENT_COLUMNS, *detail_columns), values)
    return {name: None for details in nonempty_details for name in details.extra or ()}


def _serialize_details(details: JudgmentDetails, columns: list[str]) -> list[Any]:
    values = []
    for column in columns:
        value = getattr(details, column)
        values.append(dump_json(value) if isinstance(value, (dict, list)) else value)
    return values


def _revise_judgments(round: Round, answers: dict[tuple[int, int, int], str]) -> None:
    """`answers` maps (item_id, annotator_id, repeat) to the new answer."""
    item_ids = build_id_list_sql({item_id for item_id, _, _ in answers})
    annotator_ids = build_id_list_sql({annotator_id for _, annotator_id, _ in answers})
    saved_at = timezone.now()
    judgments = []
    revisions = []
    for judgment in round.judgments.filter(item__in=item_ids, annotator__in=annotator_ids).iterator():
        answer = answers.get((judgment.item_id, judgment.annotator_id, judgment.repeat))
        if answer is None:
            continue
        revisions.append(Revision.from_judgment(judgment))
        judgment.answer = answer
        judgment.blind_answer = answer
        judgment.revision += 1
        judgment.saved_at = saved_at
        judgments.append(judgment)
    Revision.objects.bulk_create(revisions)
    bulk_update_answers(judgments)
