"""Changing one's own password, and setting one through an admin's link."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import PasswordChangeView, PasswordResetConfirmView
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse_lazy

from annotation.views.accounts import relabel_password_fields
from annotation.workflow.projects.members import MemberResetTokenGenerator


class ChangePasswordView(PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("home")

    def get_form(self, form_class: Any = None) -> Any:
        return relabel_password_fields(super().get_form(form_class), "new_password")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "Your password is changed. Your other browsers are signed out.")
        return super().form_valid(form)


class ResetPasswordView(PasswordResetConfirmView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("home")
    token_generator = MemberResetTokenGenerator()
    post_reset_login = True
    post_reset_login_backend = settings.AUTHENTICATION_BACKENDS[-1]

    def get_form(self, form_class: Any = None) -> Any:
        return relabel_password_fields(super().get_form(form_class), "new_password")

    def render_to_response(self, context: dict[str, Any], **options: Any) -> HttpResponse:
        if not self.validlink:
            return render(self.request, "accounts/link_gone.html", status=404)
        return super().render_to_response(context, **options)
