"""Adding and removing a round's participants, and recomputing its derived counters."""

import math

from django.db import transaction
from django.db.models import Count, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Least

from annotation.models import Annotator, Claim, Judgment, Member, Participant, Round
from annotation.workflow.adjudication import outcomes
from annotation.workflow.rounds.slots import get_required_count, recount_slots
from annotation.workflow.rounds.subrounds import sync_subrounds
from taxonomy.errors import UserError

# The `may_have_seen` of a removed participant, from whom no answer is hidden. It exceeds every judgment id.
MAX_JUDGMENT_ID = 2**62


@transaction.atomic
def add_participant(*, round: Round, member: Member) -> None:
    _lock_editable_round(round)
    if not Member.objects.filter(pk=member.pk, project=round.layer.project_id).exists():
        raise UserError("Only the project's members can label.")
    if round.is_retest and not round.participants.filter(annotator=member.annotator_id).exists():
        raise UserError("A retest’s items are drawn for each person when it starts. Start another for this person.")
    participant, is_new = round.participants.get_or_create(annotator=member.annotator, defaults={"share": 0})
    if is_new or not participant.is_active:
        round.participants.filter(pk=participant.pk).update(is_active=True, may_have_seen=get_last_judgment_id())
        recompute_round(round)


@transaction.atomic
def remove_participant(*, round: Round, member: Member) -> None:
    _lock_editable_round(round)
    other_participants = _get_active_participants(round).exclude(annotator=member.annotator_id)
    if not round.item_limit and not other_participants.exists():
        raise UserError("A round needs someone to label it. Add another person first, or close the round.")
    for participant in round.participants.filter(annotator=member.annotator_id):
        deactivate_participant(participant)


def deactivate_participant(participant: Participant) -> None:
    """Release the claims of `participant` and redistribute their work. The caller holds the layer's lock."""
    Participant.objects.filter(pk=participant.pk).update(is_active=False, may_have_seen=MAX_JUDGMENT_ID)
    recompute_round(participant.round)


def rebalance_annotator_rounds(annotator: Annotator) -> None:
    """Recompute open and closed rounds after `annotator.exclusion` changes. The caller holds the layers' locks."""
    for participant in annotator.participations.select_related("round"):
        recompute_round(participant.round)


def recompute_round(round: Round) -> None:
    """Recompute the slots, done counts and shares of `round` from its judgments and claims.

    Outcomes are refreshed for the items whose completeness changes. The caller holds the layer's lock.
    """
    if round.is_imported:
        return
    if round.parent_id:
        _recount_done(round)
        return
    round.refresh_from_db(fields=["has_people", "size"])
    previously_unfinished_ids = _load_unfinished_item_ids(round)
    inactive_participants = round.participants.exclude(pk__in=_get_active_participants(round))
    Claim.objects.filter(participant__in=inactive_participants).update(expires_at=None)
    recount_slots(round, list(round.slots.values_list("item_id", flat=True)))
    _recount_participants(round)
    sync_subrounds(round)
    if round.kind not in Round.UNCOUNTED_KINDS:
        changed_item_ids = previously_unfinished_ids ^ _load_unfinished_item_ids(round)
        outcomes.refresh_outcomes_in_layers(round.question_layers, changed_item_ids)


def count_understaffed_items(round: Round) -> int:
    """Return how many items require more judgments than the round's active participants can still give."""
    if round.is_imported or round.kind in (*Round.UNCOUNTED_KINDS, Round.Kind.EXTRA):
        return 0
    # A subround's people are its parent's, and a study link can admit more.
    if round.parent_id or round.item_limit:
        return 0
    participants = _get_active_participants(round)
    if round.has_people:
        participants = participants.filter(annotator__is_model=False)
    annotator_ids = list(participants.values_list("annotator_id", flat=True))
    responses = round.judgments.filter(item=OuterRef("item"), annotator__in=annotator_ids)
    response_count = _build_count_subquery(responses, group_by="item")
    return round.slots.unfinished().filter(missing__gt=len(annotator_ids) - response_count).count()


def get_last_judgment_id() -> int:
    return Judgment.objects.order_by("-pk").values_list("pk", flat=True).first() or 0


def _get_active_participants(round: Round) -> QuerySet[Participant]:
    return round.participants.filter(is_active=True, annotator__exclusion="")


def _load_unfinished_item_ids(round: Round) -> set[int]:
    return set(round.slots.unfinished().values_list("item_id", flat=True))


def _build_count_subquery(judgments: QuerySet[Judgment], group_by: str) -> Coalesce:
    """Return an expression for the row count of `judgments`, which all have the same value of `group_by`."""
    return Coalesce(Subquery(judgments.values(group_by).annotate(count=Count("*")).values("count")), 0)


def _lock_editable_round(round: Round) -> None:
    if round.is_imported or round.kind == Round.Kind.EXTRA or round.parent_id:
        raise UserError("This round's people cannot be changed.")
    round.lock_layers()


def _recount_done(round: Round) -> None:
    judgments = round.judgments.filter(annotator=OuterRef("annotator"), repeat=OuterRef("attempt"))
    round.participants.update(done=_build_count_subquery(judgments, group_by="annotator"))


def _recount_participants(round: Round) -> None:
    _recount_done(round)
    active_participants = _get_active_participants(round)
    active_count = active_participants.count()
    if round.is_fully_overlapping:
        active_participants.update(share=round.size)
        round.judgments_wanted = get_required_count(round, active_count)
        round.save(update_fields=["judgments_wanted"])
    elif round.is_retest:
        for participant_id, claim_count in active_participants.values_list("pk").annotate(count=Count("claims")):
            round.participants.filter(pk=participant_id).update(share=F("done") + claim_count)
    elif round.item_limit:
        active_participants.update(share=min(round.item_limit, round.size))
    elif active_count:
        remaining_share = math.ceil(round.slots.count_missing_by_round().total() / active_count)
        active_participants.update(share=Least(F("done") + remaining_share, round.size))
