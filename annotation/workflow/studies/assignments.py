"""Handing items and attention checks to a study's participant, and saving their answers."""

import random
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.models import Assignment, AttentionCheck, Enrollment
from annotation.workflow.labeling import claims
from annotation.workflow.labeling.answer_submission import UnclaimedItemError, save_answer
from annotation.workflow.labeling.claims import LEASE_DURATION, ClaimStatus
from annotation.workflow.studies.attention_checks import save_check_response, schedule_checks
from annotation.workflow.studies.enrollment import get_counted_enrollments
from taxonomy.errors import UserError

# Items and checks together, so that the length of the browser's queue does not reveal a check.
PENDING_ASSIGNMENT_COUNT = 4
LAST_SEEN_RESOLUTION = timedelta(minutes=1)


class AssignmentResult(NamedTuple):
    # The unanswered ones, in display order.
    assignments: list[Assignment]
    status: ClaimStatus
    # Both counts include the checks.
    done_count: int
    total_count: int


@transaction.atomic
def save_assignment_answer(*, enrollment: Enrollment, assignment_id: int, **answer_values: Any) -> int:
    """Store an answer, given as the keyword arguments of `save_answer`, and return its revision."""
    participant = enrollment.participant
    claims.lock_and_reload(participant)
    if participant.annotator.exclusion and _has_withdrawn(enrollment):
        raise UserError("You have withdrawn from this study.")
    assignment = enrollment.assignments.filter(pk=assignment_id).first()
    if assignment is None:
        raise UnclaimedItemError
    if assignment.attention_check_id:
        return save_check_response(participant=participant, assignment=assignment, **answer_values)
    viewer = enrollment.build_viewer()
    return save_answer(member=viewer, participant=participant, item_id=assignment.item_id, **answer_values).revision


@transaction.atomic(savepoint=False)
def claim_assignments(*, enrollment: Enrollment, is_locked: bool = False) -> AssignmentResult:
    """Refill the participant's pending assignments. When none can follow, mark the enrollment as completed."""
    participant = enrollment.participant
    if not is_locked:
        claims.lock_and_reload(participant)
    enrollment.completed_at, enrollment.last_seen_at = Enrollment.objects.values_list(
        "completed_at", "last_seen_at"
    ).get(pk=enrollment.pk)
    checks = list(enrollment.link.attention_checks.filter(is_retired=False))
    claimed_item_ids = claims.list_claimed_item_ids(participant)
    is_relevant = Q(attention_check__isnull=False) | Q(item__in=claimed_item_ids)
    known_assignments = list(enrollment.assignments.filter(is_relevant))
    check_assignments = [assignment for assignment in known_assignments if assignment.attention_check_id]
    assigned_check_ids = {assignment.attention_check_id for assignment in check_assignments}
    done_count = participant.done + sum(assignment.response is not None for assignment in check_assignments)
    total_count = participant.share + len(assigned_check_ids | {check.pk for check in checks})
    if enrollment.completed_at:
        return AssignmentResult([], ClaimStatus.DONE, done_count, done_count)
    if participant.can_label and not _renew_enrollment(enrollment):
        return AssignmentResult([], ClaimStatus.FULL, done_count, total_count)

    pending = [assignment for assignment in known_assignments if assignment.response is None]
    planned_checks = _plan_next_assignments(enrollment, checks, assigned_check_ids, done_count, len(pending))
    claim_count = len(claimed_item_ids) + planned_checks.count(None)
    item_ids, status = claims.claim_items(participant=participant, claim_count=claim_count, is_locked=True)
    if status in (ClaimStatus.CLOSED, ClaimStatus.PAUSED, ClaimStatus.NOT_READY):
        return AssignmentResult([], status, done_count, total_count)
    pending = [assignment for assignment in pending if assignment.attention_check_id or assignment.item_id in item_ids]
    new_item_ids = [item_id for item_id in item_ids if item_id not in claimed_item_ids]
    pending += _create_assignments(enrollment, planned_checks, new_item_ids)
    if pending:
        pending.sort(key=lambda assignment: assignment.pk)
        return AssignmentResult(pending, ClaimStatus.MORE, done_count, total_count)
    # Someone who has worked does not wait for other people's leases to expire.
    if status == ClaimStatus.RESERVED and not participant.done:
        return AssignmentResult([], status, done_count, total_count)
    enrollment.completed_at = timezone.now()
    enrollment.save(update_fields=["completed_at"])
    return AssignmentResult([], ClaimStatus.DONE, done_count, done_count)


def _has_withdrawn(enrollment: Enrollment) -> bool:
    return Enrollment.objects.filter(pk=enrollment.pk, participant__annotator__withdrawn_at__isnull=False).exists()


def _renew_enrollment(enrollment: Enrollment) -> bool:
    """Record the participant's activity. Return False if `max_participants` was reached while they were inactive."""
    now = timezone.now()
    link = enrollment.link
    if (
        enrollment.last_seen_at <= now - LEASE_DURATION
        and get_counted_enrollments(link).count() >= link.max_participants
    ):
        return False
    if enrollment.last_seen_at < now - LAST_SEEN_RESOLUTION:
        enrollment.last_seen_at = now
        enrollment.save(update_fields=["last_seen_at"])
    return True


def _plan_next_assignments(
    enrollment: Enrollment,
    checks: list[AttentionCheck],
    assigned_check_ids: set[int | None],
    done_count: int,
    pending_count: int,
) -> list[AttentionCheck | None]:
    """Return, for each free position of the queue, the check that is due, or None for an item."""
    upcoming = [
        entry for entry in schedule_checks(enrollment, checks) if entry.attention_check.pk not in assigned_check_ids
    ]
    planned_checks: list[AttentionCheck | None] = []
    for position in range(done_count + pending_count, done_count + PENDING_ASSIGNMENT_COUNT):
        if upcoming and upcoming[0].position <= position:
            planned_checks.append(upcoming.pop(0).attention_check)
        else:
            planned_checks.append(None)
    return planned_checks


def _create_assignments(
    enrollment: Enrollment, planned_checks: list[AttentionCheck | None], new_item_ids: list[int]
) -> list[Assignment]:
    """Follow `planned_checks` until `new_item_ids` runs out."""
    unassigned_item_ids = iter(new_item_ids)
    assignments = []
    for attention_check in planned_checks:
        if attention_check:
            item_id = _choose_imitated_item_id(enrollment)
            assignments.append(enrollment.assignments.create(item_id=item_id, attention_check=attention_check))
        elif next_item_id := next(unassigned_item_ids, None):
            # The assignment exists if an earlier claim on the item expired.
            assignment, _ = enrollment.assignments.get_or_create(item_id=next_item_id, attention_check=None)
            assignments.append(assignment)
        else:
            break
    return assignments


def _choose_imitated_item_id(enrollment: Enrollment) -> int:
    round = enrollment.participant.round
    return round.slots.order_by("pk").values_list("item_id", flat=True)[random.randrange(round.size)]
