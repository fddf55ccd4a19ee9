"""Claiming items. Every write holds the layer's lock, so an item never has more claims than missing judgments."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from annotation.db.bulk import build_id_list_sql, insert_rows
from annotation.db.prepared import prepare_query, prepare_update
from annotation.models import Claim, Judgment, Participant, Round, Slot
from annotation.models.layer import lock_layers
from annotation.models.project import allow_pending_import
from annotation.workflow.rounds.practice import find_pending_practice
from annotation.workflow.rounds.slots import recount_slots
from taxonomy.errors import UserError

LEASE_DURATION = timedelta(minutes=30)
MAX_CLAIM_COUNT = 30


class ClaimStatus(StrEnum):
    """Why `claim_items` returned no further items."""

    # The requested count was reached.
    MORE = "more"
    # The remaining items are claimed by other participants.
    RESERVED = "reserved"
    DONE = "done"
    PAUSED = "paused"
    CLOSED = "closed"
    # The participant must first read the briefing, or pass a practice round.
    NOT_READY = "not-ready"
    # The study link reached `max_participants` while the participant was inactive.
    FULL = "full"


class ClaimResult(NamedTuple):
    item_ids: list[int]
    status: ClaimStatus


@transaction.atomic(savepoint=False)
def claim_items(*, participant: Participant, claim_count: int, is_locked: bool = False) -> ClaimResult:
    """Claim free slots until `participant` has `claim_count` active claims, and return the items of all of them.

    `is_locked` means that this transaction has already called `lock_and_reload(participant)`, as `save_answer` does.
    """
    if not is_locked:
        lock_and_reload(participant)
    round = participant.round
    if not round.is_open or not participant.can_label:
        return ClaimResult([], ClaimStatus.CLOSED)
    if round.is_paused:
        return ClaimResult([], ClaimStatus.PAUSED)
    if not participant.is_briefed or find_pending_practice(participant):
        return ClaimResult([], ClaimStatus.NOT_READY)

    now = timezone.now()
    expiry_by_item = dict(_fetch_active_leases(participant.pk))
    if any(expires_at < now + LEASE_DURATION / 2 for expires_at in expiry_by_item.values()):
        participant.claims.exclude(expires_at=None).update(expires_at=now + LEASE_DURATION)
    item_ids = list(expiry_by_item)
    if round.item_limit:
        allowed_count = max(round.item_limit - participant.done, 0)
        if len(item_ids) >= allowed_count:
            # A late answer to an expired claim counts toward the limit, so some active claims may now exceed it.
            _release_claims(round, participant.claims.filter(slot__item__in=item_ids[allowed_count:]))
            return ClaimResult(item_ids[:allowed_count], ClaimStatus.DONE)
        claim_count = min(claim_count, allowed_count)
    new_claim_count = min(claim_count, MAX_CLAIM_COUNT) - len(item_ids)
    if new_claim_count <= 0:
        return ClaimResult(item_ids, ClaimStatus.MORE)

    item_ids_by_slot = _find_free_slots(participant, new_claim_count, claimed_item_ids=item_ids)
    if item_ids_by_slot:
        _create_claims(participant, list(item_ids_by_slot), expires_at=now + LEASE_DURATION)
        item_ids.extend(item_ids_by_slot.values())
    if len(item_ids_by_slot) == new_claim_count:
        return ClaimResult(item_ids, ClaimStatus.MORE)
    if round.is_retest:
        return ClaimResult(item_ids, ClaimStatus.DONE)
    unanswered_slots = _get_unanswered_slots(round.pk, participant.annotator_id, participant.attempt)
    is_reserved = unanswered_slots.filter(missing__gt=0).exclude(item__in=item_ids).exists()
    return ClaimResult(item_ids, ClaimStatus.RESERVED if is_reserved else ClaimStatus.DONE)


def lock_and_reload(participant: Participant) -> None:
    """Take the layer's lock, then reload the fields that a concurrent request may have changed."""
    round = participant.round
    annotator = participant.annotator
    with allow_pending_import():
        # A claim changes no statistic, and a save logs its own item.
        lock_layers(round.question_layers, logs_change=False)
    rows = _fetch_participant_state(participant.pk)
    if not rows:
        raise UserError("The round has been deleted.")
    state = rows[0]
    participant.is_active = state["is_active"]
    participant.attempt = state["attempt"]
    participant.done = state["done"]
    participant.may_have_seen = state["may_have_seen"]
    annotator.exclusion = state["annotator__exclusion"]
    annotator.is_model = state["annotator__is_model"]
    round.is_open = state["round__is_open"]
    round.is_paused = state["round__is_paused"]
    round.has_people = state["round__has_people"]


def release_expired_claims(round: Round) -> None:
    """Free the slots of expired claims. The claim rows remain, so that a late answer is still stored."""
    _release_claims(round, Claim.objects.filter(participant__round=round, expires_at__lt=timezone.now()))


def list_claimed_item_ids(participant: Participant) -> list[int]:
    return [item_id for item_id, _ in _fetch_active_leases(participant.pk)]


def _release_claims(round: Round, claims: QuerySet[Claim]) -> None:
    if item_ids_by_claim := dict(claims.values_list("pk", "slot__item_id")):
        Claim.objects.filter(pk__in=build_id_list_sql(item_ids_by_claim)).update(expires_at=None)
        recount_slots(round, set(item_ids_by_claim.values()))


def _create_claims(participant: Participant, slot_ids: list[int], expires_at: datetime) -> None:
    """Claim `slot_ids`, renewing any expired claim on them, and advance the participant's cursor."""
    _decrement_free_counts(slot_ids)
    stored_expiry = connection.ops.adapt_datetimefield_value(expires_at)
    insert_rows(
        Claim,
        ("participant_id", "slot_id", "expires_at"),
        [(participant.pk, slot_id, stored_expiry) for slot_id in slot_ids],
        conflict_columns=("participant_id", "slot_id"),
    )
    if max(slot_ids) > participant.cursor:
        participant.cursor = max(slot_ids)
        _store_cursor(participant.pk, participant.cursor)


def _find_free_slots(participant: Participant, slot_count: int, claimed_item_ids: list[int]) -> dict[int, int]:
    """Return up to `slot_count` free slots, as a map from slot id to item id."""
    if participant.round.is_retest:
        assigned_slots = participant.claims.filter(expires_at=None).order_by("slot_id")
        return dict(assigned_slots.values_list("slot_id", "slot__item_id")[:slot_count])

    def find_slots_after(slot_id: int) -> dict[int, int]:
        # After a save, one slot is enough. A prepared query's limit cannot be an argument.
        fetch_slots = _fetch_first_free_slot if slot_count == 1 else _fetch_free_slots
        rows = fetch_slots(
            participant.round_id, participant.annotator_id, participant.attempt, slot_id, claimed_item_ids
        )
        return dict(rows[:slot_count])

    item_ids_by_slot = find_slots_after(participant.cursor)
    if len(item_ids_by_slot) == slot_count:
        return item_ids_by_slot
    release_expired_claims(participant.round)
    return find_slots_after(0)


@prepare_update
def _decrement_free_counts(slot_ids: list[int]) -> tuple[QuerySet[Slot], dict[str, Any]]:
    return Slot.objects.filter(pk__in=slot_ids), {"free": F("free") - 1}


@prepare_update
def _store_cursor(participant_id: int, slot_id: int) -> tuple[QuerySet[Participant], dict[str, Any]]:
    return Participant.objects.filter(pk=participant_id), {"cursor": slot_id}


@prepare_query
def _fetch_participant_state(participant_id: int) -> QuerySet[Participant, Any]:
    return Participant.objects.filter(pk=participant_id).values(
        "is_active",
        "attempt",
        "done",
        "may_have_seen",
        "annotator__exclusion",
        "annotator__is_model",
        "round__is_open",
        "round__is_paused",
        "round__has_people",
    )


@prepare_query
def _fetch_active_leases(participant_id: int) -> QuerySet[Claim, tuple[int, Any]]:
    active_claims = Claim.objects.filter(participant=participant_id, expires_at__isnull=False)
    return active_claims.order_by("pk").values_list("slot__item_id", "expires_at")


def _get_free_slots(
    round_id: int, annotator_id: int, attempt: int, after_slot_id: int, claimed_item_ids: list[int]
) -> QuerySet[Slot, tuple[int, int]]:
    unanswered_slots = _get_unanswered_slots(round_id, annotator_id, attempt)
    free_slots = unanswered_slots.filter(free__gt=0, pk__gt=after_slot_id).exclude(item__in=claimed_item_ids)
    return free_slots.order_by("pk").values_list("pk", "item_id")


_fetch_first_free_slot = prepare_query(lambda *arguments: _get_free_slots(*arguments)[:1])
_fetch_free_slots = prepare_query(lambda *arguments: _get_free_slots(*arguments)[:MAX_CLAIM_COUNT])


def _get_unanswered_slots(round_id: int, annotator_id: int, attempt: int) -> QuerySet[Slot]:
    judgments = Judgment.objects.filter(round=round_id, item=OuterRef("item"), annotator=annotator_id, repeat=attempt)
    return Slot.objects.filter(~Exists(judgments), round=round_id)
