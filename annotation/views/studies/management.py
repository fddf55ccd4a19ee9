"""A lead's page for a round's study link: the link, its attention checks, and the people who joined."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header

from annotation.models import Member, Role, StudyLink
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors, parse_integer
from annotation.views.studies.access import build_personal_url
from annotation.views.studies.forms import AttentionCheckForm, StudyLinkForm
from annotation.views.studies.joining import PLATFORM_PARAMETERS
from annotation.workflow.studies import attention_checks, enrollment, links, roster

ROSTER_PAGE_SIZE = 100
LINK_ACTIONS = {"open": links.activate_study_link, "pause": links.pause_study_link, "revoke": links.revoke_study_link}


@require_project_role(Role.LEAD)
def show_study(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    link = _get_link_or_404(member, pk)
    action = request.POST.get("action", "")
    link_form = StudyLinkForm(request.POST if action == "settings" else None, link)
    check_form = AttentionCheckForm(request.POST if action == "add-check" else None, link)
    personal_url = ""
    if action == "personal-link":
        person = get_object_or_404(link.enrollments, pk=parse_integer(request.POST.get("enrollment", "")))
        personal_url = build_personal_url(request, enrollment.reset_enrollment_secret(enrollment=person))
    elif action and not link_form.errors and not check_form.errors:
        with flash_errors(request):
            _apply_action(request, link, link_form, check_form)
        return redirect("study", member.project.slug, pk)

    rows = roster.build_roster(link)
    working_count = sum(row.status == "working" for row in rows)
    remaining_capacity = max(link.max_participants - enrollment.get_counted_enrollments(link).count(), 0)
    required_person_count = links.estimate_participant_count(link.round)
    context = {
        "link": link,
        "round": link.round,
        "link_form": link_form,
        "check_form": check_form,
        "checks": link.attention_checks.filter(is_retired=False),
        "consent_version": member.project.consent_versions.last(),
        "personal_url": personal_url,
        "page": Paginator(rows, ROSTER_PAGE_SIZE).get_page(request.GET.get("page")),
        "joined_count": len(rows),
        "completed_count": sum(row.status == "completed" for row in rows),
        "working_count": working_count,
        "remaining_capacity": remaining_capacity,
        "missing_count": link.round.slots.count_missing_by_round().total(),
        "required_person_count": required_person_count,
        # The estimate does not know how many items the people at work will still answer.
        "lacks_capacity": not working_count and required_person_count > remaining_capacity,
    }
    if link.key:
        url = request.build_absolute_uri(reverse("study-join", args=[link.key]))
        placeholders = "&".join(f"{name}={{{{%{name}%}}}}" for name in PLATFORM_PARAMETERS)
        context |= {"url": url, "prolific_url": f"{url}?{placeholders}"}
    return render(request, "studies/study.html", context)


@require_project_role(Role.LEAD)
def download_roster(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    content = roster.export_roster(link=_get_link_or_404(member, pk))
    disposition = content_disposition_header(True, f"{member.project.slug}-round-{pk}-participants.csv")
    return HttpResponse(content, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})


def _get_link_or_404(member: Member, round_id: int) -> StudyLink:
    study_links = StudyLink.objects.select_related("round__layer", "round__version")
    return get_object_or_404(study_links, round=round_id, round__layer__project=member.project)


def _apply_action(
    request: HttpRequest, link: StudyLink, link_form: StudyLinkForm, check_form: AttentionCheckForm
) -> None:
    action = request.POST["action"]
    if action in LINK_ACTIONS:
        LINK_ACTIONS[action](link=link)
    elif link_form.is_valid():
        links.update_study_link(link=link, **link_form.cleaned_data)
        messages.success(request, "Saved.")
    elif check_form.is_valid():
        attention_checks.add_attention_check(link=link, **check_form.cleaned_data)
    elif action == "retire-check":
        check = get_object_or_404(link.attention_checks, pk=parse_integer(request.POST.get("check", "")))
        attention_checks.retire_attention_check(attention_check=check)
