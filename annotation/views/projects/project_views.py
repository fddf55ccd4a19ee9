from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import Member, Role, User
from annotation.views.access import get_request_user, require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.views.projects.forms import STARTING_GUIDELINES, ProjectForm
from annotation.workflow.archives.accounts import get_unlinked_annotators
from annotation.workflow.projects.project_setup import create_project, update_project


class ProjectSettingsForm(forms.Form):
    name = forms.CharField(max_length=100)
    content_warning = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Annotators read this before their first item of each round.",
    )


def show_project_list(request: HttpRequest) -> HttpResponse:
    memberships = list(get_request_user(request).memberships.select_related("project").order_by(Lower("project__name")))
    if len(memberships) == 1 and "all" not in request.GET:
        return redirect("overview", memberships[0].project.slug)
    if not memberships and get_request_user(request).can_create_projects:
        return redirect("new-project")
    return render(request, "projects/index.html", {"memberships": memberships})


def require_project_creator(request: HttpRequest) -> User:
    if not get_request_user(request).can_create_projects:
        raise PermissionDenied("Only admins can create projects.")
    return get_request_user(request)


def show_new_project_form(request: HttpRequest) -> HttpResponse:
    user = require_project_creator(request)
    form = ProjectForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with add_errors_to_form(form):
            project = create_project(name=form.cleaned_data["name"], admin=user, **form.build_layer_guidelines())
            return redirect("import", project.slug)
    return render(request, "projects/new.html", {"form": form, "starting_guidelines": STARTING_GUIDELINES})


@require_project_role(Role.ADMIN)
def show_project_settings(request: HttpRequest, member: Member) -> HttpResponse:
    initial = {"name": member.project.name, "content_warning": member.project.content_warning}
    form = ProjectSettingsForm(get_post_data(request), initial=initial)
    if form.is_valid():
        update_project(project=member.project, **form.cleaned_data)
        messages.success(request, "The settings are saved.")
        return redirect("settings", member.project.slug)
    context = {
        "form": form,
        "former_members": get_unlinked_annotators(member.project),
        "members": member.project.members.select_related("user").order_by("user__username"),
    }
    return render(request, "projects/settings.html", context)
