"""The page on which a lead writes the consent text and the questionnaire, and the one on which a member answers."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import Member, Role
from annotation.views.access import require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data, get_query_integer
from annotation.views.studies.forms import ConsentForm, ConsentSettingsForm, build_questionnaire_formset
from annotation.workflow.studies import consent


@require_project_role(Role.LEAD)
def show_consent_settings(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    version = project.consent_versions.last()
    initial = {"text": version.text if version else "", "requires_member_consent": project.requires_member_consent}
    form = ConsentSettingsForm(get_post_data(request), initial=initial)
    formset = build_questionnaire_formset(get_post_data(request), project.questionnaire)
    if form.is_valid() and formset.is_valid():
        with add_errors_to_form(form):
            consent.update_consent_settings(project=project, questionnaire=formset.entries, **form.cleaned_data)
            messages.success(request, "The consent text and the questionnaire are saved.")
            if round_id := get_query_integer(request, "round"):
                return redirect("study", project.slug, round_id)
            return redirect("consent-settings", project.slug)
    return render(request, "studies/consent_settings.html", {"form": form, "formset": formset, "version": version})


@require_project_role(Role.ANNOTATOR)
def show_own_consent(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    annotator = member.annotator
    version = project.consent_versions.last()
    own_consent = annotator.consents.select_related("version").last()
    if version is None or not (project.requires_member_consent or own_consent):
        return redirect("overview", project.slug)
    if request.POST.get("action") == "withdraw":
        consent.withdraw_consent(annotator=annotator)
        return redirect("own-consent", project.slug)
    form = ConsentForm(get_post_data(request), version, annotator.attributes)
    if form.is_valid():
        with add_errors_to_form(form):
            consent.give_consent(annotator=annotator, version_number=form.cleaned_data["version"], answers=form.answers)
            if round_id := get_query_integer(request, "round"):
                return redirect("label", project.slug, round_id)
            messages.success(request, "Your consent and your answers are saved.")
            return redirect("own-consent", project.slug)
    context = {
        "form": form,
        "annotator": annotator,
        "consent": own_consent,
        "is_current": bool(own_consent and own_consent.version == version),
    }
    return render(request, "studies/own_consent.html", context)
