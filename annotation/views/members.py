from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from annotation.models import Member, Role
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors, get_post_data, get_secret_page_status
from annotation.workflow.projects import credentials, members


class InvitationForm(forms.Form):
    name = forms.CharField(label="Who is it for? (optional)", max_length=100, required=False)
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int)


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(label="They are", choices=Role.choices, coerce=int)


@require_project_role(Role.ADMIN)
def show_member_list(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    form = InvitationForm(get_post_data(request))
    link = ""
    if form.is_valid():
        secret = credentials.create_invitation(project=project, **form.cleaned_data)
        link = request.build_absolute_uri(reverse("join", args=[secret]))
        form = InvitationForm()
    context = {
        "form": form,
        "link": link,
        "members": project.members.select_related("annotator").order_by("-role", "annotator__name"),
        "invitations": project.invitations.filter(expires_at__gt=timezone.now()).order_by("pk"),
    }
    return render(request, "team/members.html", context, status=get_secret_page_status(link))


@require_project_role(Role.ADMIN)
def show_member(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    target_member = get_object_or_404(member.project.members, pk=pk)
    username = target_member.user.username
    link = ""
    form = RoleForm(request.POST)
    action = request.POST.get("action")
    with flash_errors(request):
        if action == "reset":
            link = request.build_absolute_uri(
                reverse("reset-password", args=members.create_reset_link(member=target_member))
            )
        elif action == "remove":
            members.remove_member(actor=member, member=target_member)
            messages.success(request, f"{username} is no longer a member. Their work stays.")
        elif action == "role" and form.is_valid():
            members.change_role(actor=member, member=target_member, **form.cleaned_data)
            messages.success(request, f"{username} now has the role {target_member.get_role_display().lower()}.")
        if action and not link:
            return redirect("home") if pk == member.pk else redirect("members", member.project.slug)
    context = {
        "target_member": target_member,
        "link": link,
        "reset_blocker": members.get_reset_blocker(target_member),
        "form": RoleForm(initial={"role": target_member.role}),
    }
    return render(request, "team/member.html", context, status=get_secret_page_status(link))


@require_POST
@require_project_role(Role.ADMIN)
def handle_revoke_invitation(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    credentials.revoke_invitation(get_object_or_404(member.project.invitations, pk=pk))
    return redirect("members", member.project.slug)
