from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.models import Member, Role
from annotation.views.access import require_project_role
from annotation.views.forms import get_post_data, get_secret_page_status
from annotation.workflow.projects import credentials


class TokenForm(forms.Form):
    name = forms.CharField(label="What is it for?", max_length=100)
    scope = forms.ChoiceField(label="It may", choices=[("read", "Read"), ("write", "Read and write")], required=False)

    def __init__(self, data: QueryDict | None, member: Member) -> None:
        super().__init__(data)
        if not member.is_admin:
            del self.fields["scope"]


@require_project_role(Role.LEAD)
def show_token_list(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    form = TokenForm(get_post_data(request), member)
    secret = ""
    if form.is_valid():
        secret = credentials.create_token(
            project=project,
            name=form.cleaned_data["name"],
            made_by=member,
            can_write=form.cleaned_data.get("scope") == "write",
        )
        form = TokenForm(None, member)
    context = {
        "form": form,
        "secret": secret,
        "tokens": credentials.get_manageable_tokens(member),
        "endpoint": request.build_absolute_uri(reverse("api-project-detail", args=[project.slug])),
    }
    return render(request, "team/tokens.html", context, status=get_secret_page_status(secret))


@require_POST
@require_project_role(Role.LEAD)
def handle_revoke_token(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    credentials.revoke_token(get_object_or_404(credentials.get_manageable_tokens(member), pk=pk))
    return redirect("tokens", member.project.slug)
