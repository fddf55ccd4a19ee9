"""Retest rounds, in which people label a sample of their own earlier items again.

Each person's items are stored as released claims when the round starts. The person can lease only those, and a claim
is deleted when it is answered, so the remaining claims are the remaining work.
"""

import random
from collections import Counter
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.db.bulk import insert_rows
from annotation.models import Claim, Judgment, Layer, Member, Referral, Round
from annotation.workflow.labeling.blindness import build_assisted_filter
from annotation.workflow.rounds.lifecycle import create_round
from annotation.workflow.rounds.participation import recompute_round
from taxonomy.errors import UserError

MAX_ITEMS_PER_PERSON = 1000
DISPLAY_OPTIONS = ("shows_votes", "shows_context", "shows_explanations")


def list_retestable_rounds(layer: Layer) -> list[Round]:
    """Return the rounds in which a current member has answered, oldest first."""
    member_judgments = Judgment.objects.counted().filter(
        round=OuterRef("pk"), annotator__in=layer.project.members.values("annotator")
    )
    return list(layer.rounds.filter(Exists(member_judgments)).exclude(kind=Round.Kind.EXTRA))


def get_retestable_judgments(source: Round, member: Member) -> QuerySet[Judgment]:
    """Return the blind judgments of `member` in `source` whose items they could answer blind once more."""
    layer = source.layer
    item_judgments = Judgment.objects.filter(item=OuterRef("item"))
    same_layer = Q(round__layer=layer)
    live_round = Q(round__judgments_wanted__isnull=False)
    saw_votes = Q(round__layer__explains=layer, round__shows_votes=True) & live_round
    exposing_filter = Q(annotator=member.annotator_id) & ((same_layer & build_assisted_filter()) | saw_votes)
    if member.is_lead:
        exposing_filter |= same_layer & live_round & ~Q(annotator=member.annotator_id) & ~Q(answer="")
    discussions = Referral.objects.filter(layer=layer, item=OuterRef("item"), asked=None)
    judgments = source.judgments.counted().filter(annotator=member.annotator_id).exclude(blind_answer="")
    judgments = judgments.exclude(item__texts=[]).exclude(item__key__in=layer.get_published_case_keys())
    return judgments.filter(~Exists(item_judgments.filter(exposing_filter)), ~Exists(discussions))


@transaction.atomic
def start_retest(*, source: Round, name: str, item_count: int, members: Sequence[Member], seed: int) -> Round:
    """Give each of `members` up to `item_count` of the items that they labelled in `source`, displayed as they were."""
    layer = source.layer
    if not 0 < item_count <= MAX_ITEMS_PER_PERSON:
        raise UserError(f"A retest gives each person 1 to {MAX_ITEMS_PER_PERSON:,} items, got {item_count:,}.")
    if not members:
        raise UserError("Choose the people who will label.")
    layer.lock()
    layer.reload_rules()
    ids_by_annotator = {}
    for member in members:
        ids_by_key = dict(get_retestable_judgments(source, member).values_list("item__key", "item_id"))
        if not ids_by_key:
            raise UserError(
                f"{member.annotator.name} has no item in “{source.name}” that they could label blind again."
            )
        ids_by_annotator[member.annotator_id] = ids_by_key

    # One random order for everyone, so that people who shared items are retested on the same ones.
    ordered_keys = sorted(set[str]().union(*ids_by_annotator.values()))
    random.Random(seed).shuffle(ordered_keys)
    item_ids_by_annotator = {
        annotator_id: [ids_by_key[key] for key in ordered_keys if key in ids_by_key][:item_count]
        for annotator_id, ids_by_key in ids_by_annotator.items()
    }
    required_counts = Counter(item_id for item_ids in item_ids_by_annotator.values() for item_id in item_ids)
    round = create_round(
        layer,
        name,
        Round.Kind.RETEST,
        members,
        required_counts,
        sample={"seed": seed, "same_as": source.pk},
        **{option: getattr(source, option) for option in DISPLAY_OPTIONS},
    )
    slot_ids = dict(round.slots.values_list("item_id", "pk"))
    claim_rows = (
        (participant.pk, slot_ids[item_id])
        for participant in round.participants.all()
        for item_id in item_ids_by_annotator[participant.annotator_id]
    )
    insert_rows(Claim, ("participant_id", "slot_id"), claim_rows)
    recompute_round(round)
    return round
