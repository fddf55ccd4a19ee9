from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, UserCreationForm
from django.forms import BaseForm, Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import User
from annotation.views.access import get_request_user
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.projects import credentials


class AccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Your team sees this name. No spaces."}

    def __init__(self, data: object) -> None:
        super().__init__(data)
        relabel_password_fields(self, "password")

    def clean_username(self) -> str:
        """Django's own check uses the database, and SQLite ignores the case of ASCII letters only."""
        username: str = self.cleaned_data["username"]
        if User.objects.filter(username=credentials.normalize_username(username)).exists():
            raise self.instance.unique_error_message(User, ["username"])
        return username


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """Every spelling of a username becomes one, so that all share one count of failed attempts."""
        return credentials.normalize_username(self.cleaned_data["username"])


def relabel_password_fields(form: BaseForm, prefix: str) -> BaseForm:
    password_field = form.fields[f"{prefix}1"]
    password_field.help_text = "At least 8 characters."
    confirmation_field = form.fields[f"{prefix}2"]
    confirmation_field.help_text = ""
    confirmation_field.label = f"{password_field.label} again"
    return form


def sign_in_user(request: HttpRequest, user: User) -> None:
    login(request, user, settings.AUTHENTICATION_BACKENDS[-1])


@login_not_required
def handle_invitation(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = credentials.find_invitation(secret)
    if invitation is None:
        return _respond_to_used_link(request)
    form_class = Form if request.user.is_authenticated else AccountForm
    form = form_class(get_post_data(request))
    if form.is_valid():
        with add_errors_to_form(form):
            user = form.save(commit=False) if isinstance(form, AccountForm) else get_request_user(request)
            credentials.accept_invitation(invitation=invitation, user=user)
            sign_in_user(request, user)
            return redirect("overview", invitation.project.slug) if invitation.project else redirect("home")
    if form.is_bound and credentials.find_invitation(secret) is None:
        return _respond_to_used_link(request)
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation})


def _respond_to_used_link(request: HttpRequest) -> HttpResponse:
    """If this request repeats the one that created the account, its username and password sign the user in."""
    sign_in_form = SignInForm(
        request, {"username": request.POST.get("username"), "password": request.POST.get("password1")}
    )
    if not sign_in_form.is_valid():
        return render(request, "accounts/link_gone.html", status=404)
    sign_in_user(request, sign_in_form.get_user())
    return redirect("home")
