"""Admitting people through a study link, and identifying them afterwards."""

import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotation.models import Annotator, Enrollment, Participant, StudyLink
from annotation.models.access import hash_secret
from annotation.models.project import allow_pending_import
from annotation.workflow import audit
from annotation.workflow.labeling.claims import LEASE_DURATION, release_expired_claims
from annotation.workflow.rounds.subrounds import copy_participants
from annotation.workflow.studies.consent import give_consent
from taxonomy.errors import UserError

# For each link. It is not counted by IP address, because a class shares one.
MAX_JOINS_PER_MINUTE = 600
SECRET_BYTE_COUNT = 20


class PlatformIds(NamedTuple):
    participant_id: str = ""
    study_id: str = ""
    submission_id: str = ""


class JoinRateError(UserError):
    def __init__(self) -> None:
        super().__init__("Many people are joining at this moment. Wait a minute, then try again.")


def generate_secret() -> str:
    return secrets.token_hex(SECRET_BYTE_COUNT)


def find_enrollment(secret: str) -> Enrollment | None:
    related_fields = ("link", "participant__annotator", "participant__round__version", "participant__round__layer")
    return Enrollment.objects.filter(digest=hash_secret(secret)).select_related(*related_fields).first()


def get_counted_enrollments(link: StudyLink) -> QuerySet[Enrollment]:
    """Return the enrollments that count toward `max_participants`.

    An enrollment that is inactive for `LEASE_DURATION` does not count, so that another person can finish the items.
    """
    is_current = Q(completed_at__isnull=False) | Q(last_seen_at__gt=timezone.now() - LEASE_DURATION)
    return link.enrollments.filter(is_current, participant__annotator__exclusion="")


def get_join_blocker(link: StudyLink, platform_ids: PlatformIds) -> str:
    """Return why a new person cannot join now, or ""."""
    round = link.round
    if platform_ids.participant_id and link.enrollments.filter(platform_participant_id=platform_ids.participant_id):
        return (
            "This participant id has already joined. Continue in the browser that you used, open your personal link,"
            " or ask the researchers for a new personal link."
        )
    if link.key is None or not round.is_open:
        return "This study has ended."
    if link.is_paused or round.is_paused:
        return "This study is paused. Try again later."
    if get_counted_enrollments(link).count() >= link.max_participants:
        return "This study is full."
    is_claimable = Q(free__gt=0) | Q(claims__expires_at__lt=timezone.now())
    if not round.slots.filter(is_claimable, missing__gt=0).exists():
        return "This study has no items to label at the moment."
    return ""


@allow_pending_import()
@transaction.atomic
def enroll_participant(
    *, link: StudyLink, secret: str, platform_ids: PlatformIds, consent_version_number: int, answers: Mapping[str, str]
) -> Enrollment:
    """Store the person's consent, and admit them. Repeating the call with the same `secret` changes nothing."""
    round = link.round
    round.lock_layers()
    if enrollment := link.enrollments.filter(digest=hash_secret(secret)).first():
        return enrollment
    if find_enrollment(secret):
        raise UserError("This form was sent before. Open the study link again.")
    link.refresh_from_db(fields=["key", "is_paused", "max_participants"])
    round.refresh_from_db(fields=["is_open", "is_paused", "size"])
    now = timezone.now()
    if link.enrollments.filter(joined_at__gt=now - timedelta(minutes=1)).count() >= MAX_JOINS_PER_MINUTE:
        raise JoinRateError
    if blocker := get_join_blocker(link, platform_ids):
        raise UserError(blocker)
    release_expired_claims(round)

    annotator = Annotator.objects.create(project_id=round.layer.project_id, name=f"participant-{secrets.token_hex(5)}")
    give_consent(annotator=annotator, version_number=consent_version_number, answers=answers, is_locked=True)
    assert round.item_limit
    # The consent page has shown the content warning.
    participant = Participant.objects.create(
        round=round, annotator=annotator, share=min(round.item_limit, round.size), is_briefed=True
    )
    copy_participants(round, [participant])
    return link.enrollments.create(
        participant=participant,
        digest=hash_secret(secret),
        platform_participant_id=platform_ids.participant_id,
        platform_study_id=platform_ids.study_id,
        platform_submission_id=platform_ids.submission_id,
        joined_at=now,
        last_seen_at=now,
    )


@transaction.atomic
def reset_enrollment_secret(*, enrollment: Enrollment) -> str:
    """Return a new secret for the person's link. Their earlier link and cookie stop working."""
    secret = generate_secret()
    Enrollment.objects.filter(pk=enrollment.pk).update(digest=hash_secret(secret))
    annotator = enrollment.participant.annotator
    audit.record_action(annotator.project_id, audit.Action.MEMBERS, f"Made a personal link for {annotator.name}")
    return secret
