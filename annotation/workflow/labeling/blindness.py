"""The visibility rule of every page: peers' answers on an item are hidden from a member who may still label it."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotation.db.prepared import prepare_query
from annotation.models import Claim, Judgment, Layer, Member, Participant, Referral, Round, Slot


def get_hidden_item_ids(viewer: Member | None, layer: Layer | int) -> QuerySet[Any]:
    """Return the ids of the items whose answers in `layer` are hidden from `viewer`."""
    return _get_pending_slots(viewer, layer).values_list("item_id", flat=True).distinct()


def build_hidden_filter(viewer: Member | None, layer: Layer | int, item_field: str = "item") -> Q:
    """Return a filter for rows whose `item_field` is hidden from `viewer`.

    It is a correlated subquery, so the cost of one page of a list does not depend on the number of hidden items.
    """
    return Q(Exists(_get_pending_slots(viewer, layer).filter(item=OuterRef(item_field))))


def _get_pending_slots(viewer: Member | None, layer: Layer | int) -> QuerySet[Slot]:
    """Return the slots that `viewer` may still answer. None means a caller with access to the data directory."""
    if viewer is None:
        return Slot.objects.none()
    layer_id = layer if isinstance(layer, int) else layer.pk
    round_ids = fetch_open_round_ids(viewer.annotator_id, layer_id)
    if not round_ids:
        return Slot.objects.none()
    own_judgments = Judgment.objects.filter(
        round=OuterRef("round"), item=OuterRef("item"), annotator=viewer.annotator_id
    )
    # An expired claim still accepts a late answer, even if other annotators have filled its slot.
    claimed_slot_ids = _fetch_claimed_slot_ids(viewer.annotator_id, round_ids)
    claimed_slot_ids += _fetch_claimed_subround_slot_ids(viewer.annotator_id, round_ids)
    # In a retest, a participant may answer only the slots of their own claims.
    shared_round_ids = sorted(set(round_ids) - set(_fetch_open_retest_ids(viewer.annotator_id)))
    is_answerable = Q(round__in=shared_round_ids, missing__gt=0) | Q(pk__in=claimed_slot_ids)
    return Slot.objects.filter(is_answerable, ~Exists(own_judgments))


def build_retested_filter(annotator_id: int) -> Q:
    """Return a filter for the annotator's own judgments that are hidden from them, because of an open retest.

    They stay hidden after the new answer is given, so that it can still be revised blind.
    """
    retest_ids = _fetch_open_retest_ids(annotator_id)
    if not retest_ids:
        return Q(pk__in=[])
    own_answers = Judgment.objects.filter(round=OuterRef("round"), item=OuterRef("item"), annotator=annotator_id)
    own_claims = Claim.objects.filter(slot=OuterRef("pk"), participant__annotator=annotator_id)
    slots = Slot.objects.filter(round__in=retest_ids, round__layer=OuterRef("round__layer"), item=OuterRef("item"))
    return Q(Exists(slots.filter(Exists(own_claims) | Exists(own_answers)).exclude(round=OuterRef("round"))))


def build_assisted_filter() -> Q:
    """Return a filter for the judgments whose author was shown a lead's reply, a solution or a suggestion."""
    return Q(replied_by__isnull=False) | Q(round__kind=Round.Kind.PRACTICE) | ~Q(suggestion="")


@prepare_query
def _fetch_open_retest_ids(annotator_id: int) -> QuerySet[Participant, int]:
    participants = Participant.objects.filter(annotator=annotator_id, is_active=True)
    return participants.filter(round__kind=Round.Kind.RETEST, round__is_open=True).values_list("round_id", flat=True)


@prepare_query
def _fetch_claimed_slot_ids(annotator_id: int, round_ids: list[int]) -> QuerySet[Claim, int]:
    claims = Claim.objects.filter(participant__annotator=annotator_id, participant__round__in=round_ids)
    return claims.values_list("slot_id", flat=True)


@prepare_query
def _fetch_claimed_subround_slot_ids(annotator_id: int, round_ids: list[int]) -> QuerySet[Claim, int]:
    """A claim in a round also covers the item's slot in each of its subrounds."""
    claims = Claim.objects.filter(
        participant__annotator=annotator_id,
        slot__item__slots__round__in=round_ids,
        slot__item__slots__round__parent=F("slot__round"),
    )
    return claims.values_list("slot__item__slots__pk", flat=True)


@prepare_query
def fetch_open_round_ids(annotator_id: int, layer_id: int) -> QuerySet[Participant, int]:
    participants = Participant.objects.filter(annotator=annotator_id, is_active=True)
    return participants.filter(round__layer=layer_id, round__is_open=True).values_list("round_id", flat=True)


def has_peer_exposure(
    member: Member, participant: Participant, item_id: int, previous_judgment: Judgment | None
) -> bool:
    """Return whether `member` could have seen a peer's answer, or in a retest their own, before saving this one.

    `previous_judgment` is the judgment that is being revised, or None for a first answer.
    """
    # The earlier answer is visible to a lead once the retest's is saved, and to anyone while the round was closed.
    if previous_judgment and participant.round.is_retest:
        was_reopened = previous_judgment.pk <= participant.may_have_seen
        if member.is_lead or was_reopened or not participant.is_active:
            return True
    if _has_indirect_exposure(participant, item_id, previous_judgment):
        return True
    return member.is_lead and _has_lead_exposure(participant, item_id, previous_judgment)


def find_exposed_subround_ids(
    member: Member, participant: Participant, item_id: int, previous_judgment: Judgment | None
) -> set[int]:
    """Apply `has_peer_exposure` to each later question of the participant's round."""
    subrounds = participant.round.ordered_subrounds
    # An annotator has no exposure to an item that they have never answered, which is the usual case.
    if not subrounds or not (member.is_lead or _list_own_judgment_ids(participant, item_id)):
        return set()
    exposed_round_ids = set()
    for subround in subrounds:
        subround.is_open = participant.round.is_open
        copy = Participant(
            round=subround, annotator_id=participant.annotator_id, may_have_seen=participant.may_have_seen
        )
        if has_peer_exposure(member, copy, item_id, previous_judgment):
            exposed_round_ids.add(subround.pk)
    return exposed_round_ids


def _list_own_judgment_ids(participant: Participant, item_id: int) -> list[int]:
    return [pk for pk, author_id in _fetch_item_judgment_ids(item_id) if author_id == participant.annotator_id]


def _has_indirect_exposure(participant: Participant, item_id: int, previous_judgment: Judgment | None) -> bool:
    """Check a lead's reply, practice, a suggestion, a discussion, the guideline, and another layer's vote counts."""
    round = participant.round
    annotator_id = participant.annotator_id
    # Only for a revision: the vote counts are hidden from the start of this round until the first answer.
    if previous_judgment:
        shows_votes = _build_shows_votes_filter(round.layer_id)
        if Slot.objects.filter(shows_votes, item=item_id, claims__participant__annotator=annotator_id).exists():
            return True
        if previous_judgment.item.key in round.layer.get_published_case_keys():
            return True
    own_judgment_ids = _list_own_judgment_ids(participant, item_id)
    if not own_judgment_ids:
        return False

    for saved_at, is_same_layer in _fetch_exposing_judgments(round.layer_id, item_id, own_judgment_ids):
        # Another layer's vote counts were hidden once this round had started, until its first answer.
        if is_same_layer or previous_judgment or saved_at < round.created_at:
            return True
    return False


@prepare_query
def _fetch_exposing_judgments(
    layer_id: int, item_id: int, judgment_ids: list[int]
) -> QuerySet[Judgment, tuple[datetime, bool]]:
    """Return `(saved_at, is_same_layer)` for the judgments that were assisted or discussed, or that saw the votes."""
    is_same_layer = Q(round__layer=layer_id)
    saw_votes = _build_shows_votes_filter(layer_id) & Q(round__judgments_wanted__isnull=False)
    was_discussed = Q(Exists(Referral.objects.filter(layer=layer_id, item=item_id, asked=None)))
    is_exposed = (is_same_layer & (build_assisted_filter() | was_discussed)) | saw_votes
    return (
        Judgment.objects.filter(is_exposed, pk__in=judgment_ids)
        .annotate(is_same_layer=is_same_layer)
        .values_list("saved_at", "is_same_layer")
    )


def _build_shows_votes_filter(votes_layer_id: int) -> Q:
    return Q(round__layer__explains=votes_layer_id, round__shows_votes=True)


def _has_lead_exposure(participant: Participant, item_id: int, previous_judgment: Judgment | None) -> bool:
    """A lead can open any item that is not hidden from them. Imported answers do not affect a first answer."""
    round = participant.round
    item_judgments = Judgment.objects.filter(item=item_id, round__layer=round.layer_id)
    peer_judgments = item_judgments.exclude(annotator=participant.annotator_id)
    if round.is_open and not previous_judgment:
        peer_judgments = peer_judgments.filter(pk__lte=participant.may_have_seen, round__judgments_wanted__isnull=False)
    return peer_judgments.exclude(answer="").exists()


@prepare_query
def _fetch_item_judgment_ids(item_id: int) -> QuerySet[Judgment, tuple[int, int]]:
    # With an annotator filter, the query planner may scan all of the annotator's judgments instead of the item's.
    return Judgment.objects.filter(item=item_id).values_list("pk", "annotator_id")
