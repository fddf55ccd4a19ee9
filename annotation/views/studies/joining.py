"""The page behind a study link, and the page behind a participant's personal link."""

import re

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import StudyLink
from annotation.views.forms import get_post_data
from annotation.views.studies import access
from annotation.views.studies.forms import ConsentForm
from annotation.workflow.studies import enrollment as enrollments
from annotation.workflow.studies.enrollment import PlatformIds
from taxonomy.errors import UserError

# Prolific's names, in the order of `PlatformIds`. Its SESSION_ID is the submission's id.
PLATFORM_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
PLATFORM_ID_PATTERN = re.compile(r"[\w.@+-]{0,100}")
SECRET_PATTERN = re.compile(f"[0-9a-f]{{{2 * enrollments.SECRET_BYTE_COUNT}}}")
UNKNOWN_LINK_MESSAGE = "This link does not open a study. It may be incomplete, or the researchers have revoked it."


@login_not_required
def show_join_page(request: HttpRequest, secret: str) -> HttpResponse:
    link = StudyLink.objects.filter(key=secret).select_related("round__layer__project").first()
    version = link.round.layer.project.consent_versions.last() if link else None
    if link is None or version is None:
        return access.render_study_message(request, UNKNOWN_LINK_MESSAGE, status=404)
    if "declined" in request.GET:
        return access.render_study_message(request, "You have declined, and nothing about you was stored.")
    platform_ids = PlatformIds(*(request.GET.get(name, "").strip() for name in PLATFORM_PARAMETERS))
    if not all(map(PLATFORM_ID_PATTERN.fullmatch, platform_ids)):
        message = "The ids in this link were not filled in. Open it from the platform on which you found the study."
        return access.render_study_message(request, message, status=400)
    enrollment = access.find_request_enrollment(request, link.pk)
    # Another id means another person at a shared computer.
    if enrollment and platform_ids.participant_id in ("", enrollment.platform_participant_id):
        return redirect("study-label", link.pk)

    form = ConsentForm(get_post_data(request), version, attributes={})
    # The page carries the new participant's secret, so that a second submission finds the first one's enrollment.
    enrollment_secret = request.POST.get("secret", "")
    if not SECRET_PATTERN.fullmatch(enrollment_secret):
        enrollment_secret = enrollments.generate_secret()
    status = 200
    if form.is_valid():
        try:
            enrollments.enroll_participant(
                link=link,
                secret=enrollment_secret,
                platform_ids=platform_ids,
                consent_version_number=form.cleaned_data["version"],
                answers=form.answers,
            )
            return access.redirect_with_cookie(link.pk, enrollment_secret)
        except UserError as error:
            form.add_error(None, str(error))
            status = 429 if isinstance(error, enrollments.JoinRateError) else 409
    if blocker := enrollments.get_join_blocker(link, platform_ids):
        return access.render_study_message(request, blocker, status=409)
    context = {"form": form, "secret": enrollment_secret, "content_warning": version.project.content_warning}
    return render(request, "studies/join.html", context, status=status)


@login_not_required
def resume_enrollment(request: HttpRequest, secret: str) -> HttpResponse:
    enrollment = enrollments.find_enrollment(secret)
    if enrollment is None:
        return access.render_study_message(request, UNKNOWN_LINK_MESSAGE, status=404)
    # Only a POST sets the cookie, so that another site cannot replace it.
    if request.method == "POST":
        return access.redirect_with_cookie(enrollment.link_id, secret)
    return render(request, "studies/resume.html")
