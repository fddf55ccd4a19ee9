"""Each study participant's completion, time and attention checks, from which a lead decides on payment."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Sum
from django.utils import timezone

from annotation.models import Assignment, Consent, Enrollment, StudyLink
from annotation.models.judgment import SKIPPED_FILTER
from annotation.workflow import audit
from annotation.workflow.labeling.claims import LEASE_DURATION
from annotation.workflow.studies.attention_checks import is_check_passed
from modeling.results.spreadsheet import format_csv_cell


class RosterRow(NamedTuple):
    enrollment: Enrollment
    # "completed", "working", "inactive" or "withdrew".
    status: str
    skip_count: int
    passed_check_count: int
    answered_check_count: int
    active_seconds: int
    consent: Consent | None

    @property
    def active_minutes(self) -> float:
        return self.active_seconds / 60

    @property
    def failed_check_count(self) -> int:
        return self.answered_check_count - self.passed_check_count


def build_roster(link: StudyLink) -> list[RosterRow]:
    round = link.round
    totals = round.judgments.values_list("annotator").annotate(
        total_seconds=Sum("seconds"), skip_count=Count("pk", filter=SKIPPED_FILTER)
    )
    totals_by_annotator = {annotator_id: (seconds or 0, skip_count) for annotator_id, seconds, skip_count in totals}
    answered_checks = Assignment.objects.filter(attention_check__link=link, responded_at__isnull=False)
    checks_by_enrollment = defaultdict(list)
    for assignment in answered_checks.filter(attention_check__is_retired=False).select_related("attention_check"):
        checks_by_enrollment[assignment.enrollment_id].append(assignment)
    consents = Consent.objects.filter(annotator__participations__round=round).select_related("version")
    consents_by_annotator = {consent.annotator_id: consent for consent in consents.defer("version__text")}

    rows = []
    for enrollment in link.enrollments.select_related("participant__annotator"):
        annotator_id = enrollment.participant.annotator_id
        seconds, skip_count = totals_by_annotator.get(annotator_id, (0, 0))
        checks = checks_by_enrollment[enrollment.pk]
        seconds += sum(assignment.response["seconds"] for assignment in checks if assignment.response)
        row = RosterRow(
            enrollment=enrollment,
            status=_get_status(enrollment),
            skip_count=skip_count,
            passed_check_count=sum(is_check_passed(assignment, round.version.guideline) for assignment in checks),
            answered_check_count=len(checks),
            active_seconds=int(seconds),
            consent=consents_by_annotator.get(annotator_id),
        )
        rows.append(row)
    return rows


def export_roster(*, link: StudyLink) -> bytes:
    """Return the roster as CSV. It is the only download, apart from archives and backups, that has platform ids."""
    rows = build_roster(link)
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(ROSTER_COLUMNS)
    for row in rows:
        writer.writerow(format_csv_cell(get_value(row)) for get_value in ROSTER_COLUMNS.values())
    detail = f"Downloaded the participants of “{link.round.name}”"
    audit.record_action(link.round.layer.project_id, audit.Action.EXPORT, detail)
    return file.getvalue().encode()


def _get_status(enrollment: Enrollment) -> str:
    if enrollment.participant.annotator.withdrawn_at:
        return "withdrew"
    if enrollment.completed_at:
        return "completed"
    return "working" if enrollment.last_seen_at > timezone.now() - LEASE_DURATION else "inactive"


def _format_time(time: datetime | None) -> str:
    return time.isoformat(timespec="seconds") if time else ""


ROSTER_COLUMNS: dict[str, Callable[[RosterRow], object]] = {
    "annotator": lambda row: row.enrollment.participant.annotator.name,
    "participant_id": lambda row: row.enrollment.platform_participant_id,
    "study_id": lambda row: row.enrollment.platform_study_id,
    "submission_id": lambda row: row.enrollment.platform_submission_id,
    "status": lambda row: row.status,
    "items": lambda row: row.enrollment.participant.done,
    "skips": lambda row: row.skip_count,
    "checks_passed": lambda row: row.passed_check_count,
    "checks_answered": lambda row: row.answered_check_count,
    "active_seconds": lambda row: row.active_seconds,
    "joined_at": lambda row: _format_time(row.enrollment.joined_at),
    "completed_at": lambda row: _format_time(row.enrollment.completed_at),
    "consent_version": lambda row: row.consent and row.consent.version.number,
    "consented_at": lambda row: _format_time(row.consent.given_at if row.consent else None),
    "excluded": lambda row: row.enrollment.participant.annotator.exclusion,
}
