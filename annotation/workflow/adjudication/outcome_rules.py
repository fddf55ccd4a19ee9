"""Pure functions from an item's answers to its agreement level, final label and adjudication queue.

Every `answers_by_round` parameter is ordered by round id, oldest first.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from annotation.models import Outcome, Resolution, Round
from taxonomy.guideline import Answer, Guideline, pack_answer, unpack_answer
from taxonomy.levels import compute_agreement_level, find_majority_label


class RoundAnswers(NamedTuple):
    """The counted answers on one item in one round."""

    round: Round
    # Annotator id to packed answer.
    answers: dict[int, str]
    is_complete: bool


@dataclass(frozen=True)
class OutcomeValues:
    """The derived columns of an `Outcome`."""

    votes: dict[str, int]
    level: str
    final: str
    basis: str
    by_model: bool
    version_id: int
    queue: str = ""
    conflict: str = ""


def compute_outcome(answers_by_round: Sequence[RoundAnswers], guideline: Guideline, by_majority: bool) -> OutcomeValues:
    """Return the outcome of an item without a resolution. `guideline` is the layer's `counted_guideline`."""
    answers_by_round = _drop_overruled_model_rounds(answers_by_round)
    answers_by_round = _resolve_merged_labels(answers_by_round, guideline)
    pooled_rounds = _select_pooled_rounds(answers_by_round, by_majority)
    if _is_decided_by_majority(pooled_rounds):
        outcome = _compute_majority_outcome(_select_effective_rounds(pooled_rounds), guideline)
    else:
        outcome = _compute_agreement_outcome(answers_by_round, guideline)
    # Queue a conflict within any unpooled round, and a unanimous label that fewer answers have overruled.
    for round_answers in reversed(answers_by_round):
        if round_answers in pooled_rounds:
            continue
        if not round_answers.round.has_people and not outcome.by_model:
            continue
        answers = _unpack_answers(round_answers.answers)
        conflict = _classify_conflict(answers, guideline)
        if not conflict and _outnumbers_outcome(round_answers, outcome, answers_by_round):
            answers.append(unpack_answer(outcome.final))
            conflict = _classify_conflict(answers, guideline)
        if conflict:
            return replace(outcome, queue=Outcome.Queue.CONFLICT, conflict=conflict)
    return outcome


def select_counted_answers(answers_by_round: Sequence[RoundAnswers], by_majority: bool) -> dict[int, str]:
    """Return, by annotator id, the packed answers that `Outcome.votes` counts."""
    if len(answers_by_round) == 1:
        return answers_by_round[0].answers
    answers_by_round = _drop_overruled_model_rounds(answers_by_round)
    pooled_rounds = _select_pooled_rounds(answers_by_round, by_majority)
    if _is_decided_by_majority(pooled_rounds):
        return _merge_latest_answers(_select_effective_rounds(pooled_rounds))
    return _select_deciding_round(answers_by_round).answers


def is_resolution_current(
    resolution: Resolution, answers_by_round: Sequence[RoundAnswers], guideline: Guideline
) -> bool:
    """Return whether the answers match `resolution.answers_seen`, ignoring models and later rounds that agree."""
    people_answers = [entry for entry in answers_by_round if entry.round.has_people]
    if resolution.answers_seen in map(compute_answers_digest, (answers_by_round, people_answers)):
        return True
    if not answers_by_round:
        return False
    if not answers_by_round[-1].round.has_people:
        return is_resolution_current(resolution, answers_by_round[:-1], guideline)
    last_answers = map(guideline.resolve_merged_labels, _unpack_answers(answers_by_round[-1].answers))
    decided_primary = guideline.get_primary_labels(resolution.convert_answer(guideline) or ())
    if set(map(guideline.get_primary_labels, last_answers)) != {decided_primary}:
        return False
    return is_resolution_current(resolution, answers_by_round[:-1], guideline)


def list_rounds_after_resolution(resolution: Resolution, answers_by_round: Sequence[RoundAnswers]) -> list[Round]:
    """Return the rounds added since `resolution`, or an empty list if the answers that it saw have changed."""
    for seen_count in range(len(answers_by_round)):
        if compute_answers_digest(answers_by_round[:seen_count]) == resolution.answers_seen:
            return [round_answers.round for round_answers in answers_by_round[seen_count:]]
    return []


def compute_answers_digest(answers_by_round: Sequence[RoundAnswers]) -> str:
    """Return the digest that `Resolution.answers_seen` stores."""
    answers = [(entry.round.pk, sorted(entry.answers.items())) for entry in answers_by_round]
    return hashlib.blake2b(repr(answers).encode(), digest_size=8).hexdigest()


def _resolve_merged_labels(answers_by_round: Sequence[RoundAnswers], guideline: Guideline) -> Sequence[RoundAnswers]:
    """Replace each merged or mapped label by the label that it counts as."""
    if not guideline.successors:
        return answers_by_round

    def resolve_answer(answer: str) -> str:
        return pack_answer(guideline.resolve_merged_labels(unpack_answer(answer)))

    return [
        entry._replace(answers={annotator_id: resolve_answer(answer) for annotator_id, answer in entry.answers.items()})
        for entry in answers_by_round
    ]


def _unpack_answers(answers_by_annotator: dict[int, str]) -> list[Answer]:
    return [unpack_answer(answer) for answer in answers_by_annotator.values()]


def _outnumbers_outcome(
    round_answers: RoundAnswers, outcome: OutcomeValues, answers_by_round: Sequence[RoundAnswers]
) -> bool:
    """Return whether `round_answers` is complete, is not superseded, and has more answers than `outcome.votes`."""
    if not outcome.final or not round_answers.is_complete:
        return False
    if len(round_answers.answers) <= sum(outcome.votes.values()):
        return False
    return not any(other.round.is_superseding and other.round.pk > round_answers.round.pk for other in answers_by_round)


def _drop_overruled_model_rounds(answers_by_round: Sequence[RoundAnswers]) -> Sequence[RoundAnswers]:
    """Drop every model round once a human round has all of the item's judgments, and otherwise those that follow one.

    An earlier model round stays, so that starting a round never removes a final label.
    """
    if len(answers_by_round) == 1:
        return answers_by_round
    people_answers = [entry for entry in answers_by_round if entry.round.has_people]
    regular_answers = [entry for entry in people_answers if entry.round.kind != Round.Kind.EXTRA]
    if not regular_answers:
        return answers_by_round
    if any(entry.is_complete for entry in regular_answers):
        return people_answers
    first_round_id = regular_answers[0].round.pk
    return [entry for entry in answers_by_round if entry.round.has_people or entry.round.pk < first_round_id]


def _select_pooled_rounds(answers_by_round: Sequence[RoundAnswers], by_majority: bool) -> list[RoundAnswers]:
    if not by_majority:
        return []
    return [entry for entry in answers_by_round if entry.round.kind in (*Round.POOLED_KINDS, Round.Kind.EXTRA)]


def _is_decided_by_majority(pooled_rounds: Sequence[RoundAnswers]) -> bool:
    """Extra rounds join a majority vote, but do not form one by themselves."""
    return any(entry.round.kind in Round.POOLED_KINDS for entry in pooled_rounds)


def _select_effective_rounds(pooled_rounds: Sequence[RoundAnswers]) -> Sequence[RoundAnswers]:
    """Drop model rounds if there is a human one, then the rounds before the last complete superseding round."""
    candidates = [entry for entry in pooled_rounds if entry.round.has_people] or pooled_rounds
    start_index = 0
    for index, entry in enumerate(candidates):
        if entry.round.is_superseding and entry.is_complete:
            start_index = index
    return candidates[start_index:]


def _merge_latest_answers(answers_by_round: Sequence[RoundAnswers]) -> dict[int, str]:
    latest_answers: dict[int, str] = {}
    for round_answers in answers_by_round:
        latest_answers.update(round_answers.answers)
    return latest_answers


def _select_deciding_round(answers_by_round: Sequence[RoundAnswers]) -> RoundAnswers:
    candidates = [entry for entry in answers_by_round if entry.round.kind != Round.Kind.EXTRA] or answers_by_round
    return max(candidates, key=_get_precedence)


def _get_precedence(round_answers: RoundAnswers) -> tuple[bool, bool, bool, int]:
    # Completeness comes first, so that starting a round never removes a final label.
    round = round_answers.round
    return round_answers.is_complete, round.has_people, round.kind != Round.Kind.PILOT, round.pk


def _classify_conflict(answers: list[Answer], guideline: Guideline) -> str:
    """Return an `Outcome.Conflict` value, or "" if `answers` have the same primary labels."""
    primaries = set(map(guideline.get_primary_labels, answers))
    if len(primaries) == 1:
        return ""
    if len(set(map(frozenset, answers))) == 1:
        return Outcome.Conflict.ORDER
    if not guideline.categories:
        return Outcome.Conflict.LABEL
    categories = {frozenset(map(guideline.get_category, primary)) for primary in primaries}
    return Outcome.Conflict.CATEGORY if len(categories) > 1 else Outcome.Conflict.SUBTYPE


def _compute_majority_outcome(answers_by_round: Sequence[RoundAnswers], guideline: Guideline) -> OutcomeValues:
    answers = _unpack_answers(_merge_latest_answers(answers_by_round))
    rounds = [entry.round for entry in answers_by_round]
    newest_round = max(rounds, key=lambda round: round.version_id)
    outcome = _count_votes(answers, newest_round, guideline)
    majority_primary = _find_majority_primary(answers, guideline)
    if majority_primary is None:
        return replace(outcome, queue=Outcome.Queue.CONFLICT, conflict=Outcome.Conflict.TIE)
    majority_answers = {answer for answer in answers if guideline.get_primary_labels(answer) == majority_primary}
    final_answer = majority_answers.pop() if len(majority_answers) == 1 else majority_primary
    return replace(outcome, final=pack_answer(final_answer), basis=Outcome.Basis.MAJORITY)


def _find_majority_primary(answers: list[Answer], guideline: Guideline) -> Answer | None:
    """Return the most frequent primary labels, or the median of a scale's ratings. Return None for a tie."""
    if not guideline.scale:
        return find_majority_label(Counter(map(guideline.get_primary_labels, answers)))
    median = guideline.scale.find_median(Counter(map(pack_answer, answers)))
    return None if median is None else (median,)


def _compute_agreement_outcome(answers_by_round: Sequence[RoundAnswers], guideline: Guideline) -> OutcomeValues:
    deciding_round = _select_deciding_round(answers_by_round)
    answers = _unpack_answers(deciding_round.answers)
    outcome = _count_votes(answers, deciding_round.round, guideline)
    if not deciding_round.is_complete:
        return replace(outcome, queue=Outcome.Queue.INCOMPLETE)
    if len(set(answers)) == 1:
        return replace(outcome, final=pack_answer(answers[0]), basis=Outcome.Basis.AGREED)
    if len(outcome.votes) == 1:
        final = pack_answer(guideline.get_primary_labels(answers[0]))
        return replace(outcome, final=final, basis=Outcome.Basis.AGREED, queue=Outcome.Queue.SECONDARY)
    return outcome


def _count_votes(answers: list[Answer], round: Round, guideline: Guideline) -> OutcomeValues:
    """Return an outcome with the vote counts and the agreement level, and no final label."""
    primary_counts = Counter(map(guideline.get_primary_labels, answers))
    votes = {pack_answer(primary): count for primary, count in sorted(primary_counts.items())}
    if guideline.scale:
        level = guideline.scale.compute_level(votes) or ""
    else:
        level = compute_agreement_level(max(votes.values()), len(answers)) or ""
    return OutcomeValues(votes, level, final="", basis="", by_model=not round.has_people, version_id=round.version_id)
