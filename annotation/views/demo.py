"""Signing in to the demo by its printed link, and switching between its accounts."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_POST

from annotation.demo import accounts
from annotation.models import User
from annotation.views.accounts import sign_in_user


@login_not_required
def enter_demo(request: HttpRequest, secret: str) -> HttpResponse:
    if not (settings.DEMO and constant_time_compare(secret, accounts.get_entry_secret())):
        raise Http404
    return _sign_in_demo_user(request, "lead")


@require_POST
def switch_demo_account(request: HttpRequest) -> HttpResponse:
    username = request.POST.get("username", "")
    if not (settings.DEMO and {username, request.user.get_username()} <= set(accounts.ROLES_BY_USERNAME)):
        raise Http404
    return _sign_in_demo_user(request, username)


def _sign_in_demo_user(request: HttpRequest, username: str) -> HttpResponse:
    sign_in_user(request, User.objects.get(username=username))
    return redirect("overview", "demo")
