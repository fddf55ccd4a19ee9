"""The data from before a pending import, for the labelling screen, which stays open while the import is stored."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from annotation.db.transactions import open_read_transaction
from annotation.models import Judgment, Layer, Round, UndoRecord
from annotation.workflow.adjudication import outcomes
from annotation.workflow.adjudication.outcome_rules import RoundAnswers
from annotation.workflow.importing.undo_log import UndoLog, build_id_range_filter, get_imported_revisions


@contextmanager
def read_pending_changes(project_id: int) -> Iterator[UndoLog]:
    """Open a read transaction, and yield the header of the pending import. It is empty if there is none."""
    with open_read_transaction():
        header = UndoRecord.objects.filter(project=project_id).first()
        yield header.changes if header else UndoLog()


def load_published_answers(layer: Layer, item_ids: list[int], changes: UndoLog) -> dict[int, list[RoundAnswers]]:
    """Return `load_round_answers` as it was before the import that `changes` describes."""
    answers_by_item = outcomes.load_round_answers(layer, item_ids)
    if changes.get("layer") != layer.pk or "rounds" not in changes:
        return answers_by_item
    published_answers = _load_imported_rounds(item_ids, changes)
    for item_id, answers_by_round in answers_by_item.items():
        published_answers[item_id] += [entry for entry in answers_by_round if entry.round.pk not in changes["rounds"]]
    return {
        item_id: sorted(answers_by_round, key=lambda entry: entry.round.pk)
        for item_id, answers_by_round in published_answers.items()
        if answers_by_round
    }


def _load_imported_rounds(item_ids: list[int], changes: UndoLog) -> defaultdict[int, list[RoundAnswers]]:
    """Return the earlier counted answers in the rounds that the import changes, by item id."""
    rounds = Round.objects.filter(pk__in=changes["rounds"]).exclude(kind__in=Round.UNCOUNTED_KINDS).in_bulk()
    for round in rounds.values():
        round.has_people = round.pk in changes["rounds_with_people"]
    judgments = Judgment.objects.filter(round__in=rounds, item__in=item_ids, repeat=0, annotator__exclusion="")
    columns = ("pk", "item_id", "round_id", "annotator_id", "annotator__is_model", "answer")
    rows = list(judgments.exclude(build_id_range_filter(changes["judgments"])).values_list(*columns))
    revisions = get_imported_revisions(changes).filter(judgment__in=[row[0] for row in rows])
    # The oldest revision comes last, and so takes precedence.
    earlier_answers = dict(revisions.order_by("-pk").values_list("judgment_id", "answer"))

    answers_by_key: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for judgment_id, item_id, round_id, annotator_id, is_model, stored_answer in rows:
        answer = earlier_answers.get(judgment_id, stored_answer)
        if answer and not (is_model and rounds[round_id].has_people):
            answers_by_key[item_id, round_id][annotator_id] = answer
    answers_by_item = defaultdict(list)
    for (item_id, round_id), answers in answers_by_key.items():
        answers_by_item[item_id].append(RoundAnswers(rounds[round_id], answers, is_complete=True))
    return answers_by_item
