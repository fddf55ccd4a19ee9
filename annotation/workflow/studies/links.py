"""Creating, configuring, pausing and revoking a round's study link."""

import math
import secrets
from collections import Counter

from django.db import transaction

from annotation.models import Round, StudyLink
from annotation.workflow import audit
from taxonomy.errors import UserError

MAX_PARTICIPANT_COUNT = 10_000
MAX_ITEM_LIMIT = 5000


def create_study_link(round: Round) -> StudyLink:
    """Create the link without a key, so that it admits nobody yet."""
    max_participants = min(estimate_participant_count(round), MAX_PARTICIPANT_COUNT)
    completion_code = secrets.token_hex(4).upper()
    return StudyLink.objects.create(round=round, max_participants=max_participants, completion_code=completion_code)


def estimate_participant_count(round: Round) -> int:
    """Return how many new participants can supply the missing judgments, if each answers up to `round.item_limit`.

    The last items each need several different people, who then answer fewer items than the limit.
    """
    assert round.item_limit
    item_counts = Counter(round.slots.filter(missing__gt=0).values_list("missing", flat=True))
    if not item_counts:
        return 0
    most_missing = max(item_counts)
    if item_counts.total() <= round.item_limit:
        return most_missing
    missing_count = sum(missing * item_count for missing, item_count in item_counts.items())
    return math.ceil(missing_count / round.item_limit) + most_missing


def update_study_link(*, link: StudyLink, max_participants: int, completion_code: str, completion_url: str) -> None:
    link.max_participants = max_participants
    link.completion_code = completion_code
    link.completion_url = completion_url
    link.save(update_fields=["max_participants", "completion_code", "completion_url"])


@transaction.atomic
def activate_study_link(*, link: StudyLink) -> None:
    """Give the link a key if it has none, and resume it."""
    if not link.round.layer.project.consent_versions.exists():
        raise UserError("Write the consent text first. Participants read it before they join.")
    links = StudyLink.objects.filter(pk=link.pk)
    links.filter(key=None).update(key=secrets.token_hex(12))
    links.update(is_paused=False)
    _record_change(link, "Opened")


@transaction.atomic
def pause_study_link(*, link: StudyLink) -> None:
    StudyLink.objects.filter(pk=link.pk).update(is_paused=True)
    _record_change(link, "Paused")


@transaction.atomic
def revoke_study_link(*, link: StudyLink) -> None:
    """Invalidate the URL permanently. Those who have joined can still finish, and withdraw."""
    StudyLink.objects.filter(pk=link.pk).update(key=None)
    _record_change(link, "Revoked")


def _record_change(link: StudyLink, verb: str) -> None:
    detail = f"{verb} the study link of “{link.round.name}”"
    audit.record_action(link.round.layer.project_id, audit.Action.MEMBERS, detail)
