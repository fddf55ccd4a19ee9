"""Referring a conflict to an extra annotator, or to a discussion among the item's annotators."""

from collections import defaultdict
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.models import Claim, Comment, Judgment, Layer, Member, Referral, Role, Round
from annotation.workflow.formatting import validate_text
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.rounds.lifecycle import create_round, generate_round_name
from taxonomy.errors import UserError


def get_eligible_members(layer: Layer, item_id: int) -> QuerySet[Member]:
    """Return the annotators with no judgment or open request on the item. Leads may have seen its answers."""
    answered_ids = Judgment.objects.filter(item=item_id, round__layer=layer).values("annotator")
    requested_ids = layer.referrals.filter(item=item_id, withdrawn_at=None).exclude(asked=None).values("asked")
    members = layer.project.members.filter(role=Role.ANNOTATOR, annotator__exclusion="").select_related("annotator")
    return members.exclude(annotator__in=answered_ids).exclude(annotator__in=requested_ids).order_by("annotator__name")


@transaction.atomic
def request_extra_judgment(*, lead: Member, layer: Layer, item_id: int, member: Member) -> None:
    """Add the item to an extra round whose only participant is `member`, who labels it blind."""
    layer.lock()
    if member not in get_eligible_members(layer, item_id):
        raise UserError(f"{member.annotator.name} has met this item already, or been asked.")
    # The extra annotator sees the item with the display options of its latest round.
    previous_round = layer.rounds.filter(slots__item=item_id).exclude(kind__in=Round.UNCOUNTED_KINDS).last()
    display_options = {}
    if previous_round:
        display_options = {
            name: getattr(previous_round, name)
            for name in ("shows_votes", "shows_context", "shows_explanations", "split_by")
        }
    extra_rounds = _get_extra_rounds(layer, member.annotator_id)
    round = extra_rounds.filter(version=layer.version, is_open=True, **display_options).first()
    if round:
        round.slots.update_or_create(item_id=item_id, defaults={"required_count": 1, "missing": 1, "free": 1})
        _update_round_size(round)
    else:
        name = generate_round_name(layer, Round.Kind.EXTRA)
        create_round(layer, name, Round.Kind.EXTRA, [member], {item_id: 1}, **display_options)
    layer.referrals.create(item_id=item_id, asked=member.annotator, made_by=lead.annotator)


def get_open_referrals(layer: Layer, item_ids: list[int]) -> QuerySet[Any]:
    """Each referral has `is_answered`, which is true once its extra annotator has labelled or skipped the item."""
    answers = Judgment.objects.filter(
        item=OuterRef("item"), annotator=OuterRef("asked"), round__layer=layer, round__kind=Round.Kind.EXTRA
    )
    return layer.referrals.filter(item__in=item_ids, withdrawn_at=None).annotate(is_answered=Exists(answers))


def can_invite_comments(layer: Layer, item_id: int) -> bool:
    annotator_ids = Judgment.objects.counted().filter(item=item_id, round__layer=layer).values("annotator")
    return layer.project.members.filter(annotator__in=annotator_ids).exists()


@transaction.atomic
def invite_comments(*, lead: Member, layer: Layer, item_id: int) -> None:
    """Open a discussion that shows the item's annotators each other's answers. Later revisions are not blind."""
    layer.lock()
    if not can_invite_comments(layer, item_id):
        raise UserError("Nobody who labelled this item is a member here, so there is nobody to invite.")
    layer.referrals.get_or_create(item_id=item_id, asked=None, withdrawn_at=None, defaults={"made_by": lead.annotator})


@transaction.atomic
def withdraw_referral(*, referral: Referral) -> None:
    referral.layer.lock()
    close_referrals(referral.layer, Referral.objects.filter(pk=referral.pk))


def close_referrals(layer: Layer, referrals: QuerySet[Referral]) -> None:
    """Close these discussions and requests for an extra annotator. The caller holds the layer's lock."""
    open_referrals = referrals.filter(withdrawn_at=None)
    item_ids_by_annotator = defaultdict(list)
    for annotator_id, item_id in open_referrals.exclude(asked=None).values_list("asked", "item"):
        item_ids_by_annotator[annotator_id].append(item_id)
    open_referrals.update(withdrawn_at=timezone.now())
    for annotator_id, item_ids in item_ids_by_annotator.items():
        for round in _get_extra_rounds(layer, annotator_id):
            unanswered_slots = round.slots.filter(item__in=item_ids, missing__gt=0)
            # The claim row stays, so an answer that is in flight is still stored.
            Claim.objects.filter(slot__in=unanswered_slots).update(expires_at=None)
            unanswered_slots.update(required_count=0, missing=0, free=0)
            _update_round_size(round)


def close_decided_referrals(layer: Layer) -> None:
    """Close each referral whose item has been decided since it was made. The caller holds the layer's lock."""
    later_resolutions = layer.resolutions.not_undone().filter(
        item=OuterRef("item"), decided_at__gte=OuterRef("made_at")
    )
    close_referrals(layer, layer.referrals.filter(Exists(later_resolutions)))


def get_open_discussions(member: Member) -> QuerySet[Referral]:
    """Return the discussions in which `member` may comment. A resolution closes its item's discussion."""
    own_judgments = Judgment.objects.counted().filter(
        annotator=member.annotator_id, round__layer=OuterRef("layer"), item=OuterRef("item")
    )
    discussions = Referral.objects.filter(
        Exists(own_judgments), layer__project=member.project_id, asked=None, withdrawn_at=None
    )
    for layer_id in set(discussions.values_list("layer", flat=True)):
        discussions = discussions.exclude(build_hidden_filter(member, layer_id), layer=layer_id)
    return discussions


def add_comment(*, author: Member, layer: Layer, item_id: int, text: str) -> None:
    text = validate_text(text, "comment")
    if not text:
        raise UserError("Write a comment.")
    Comment.objects.create(layer=layer, item_id=item_id, author=author.annotator, text=text)


def _get_extra_rounds(layer: Layer, annotator_id: int) -> QuerySet[Round]:
    return layer.rounds.filter(kind=Round.Kind.EXTRA, participants__annotator=annotator_id)


def _update_round_size(round: Round) -> None:
    round.size = round.slots.filter(required_count__gt=0).count()
    round.save(update_fields=["size"])
    round.participants.update(share=round.size)
