"""Request parsing and error handling that the views share."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict

from annotation.views.message_rendering import render_for_page
from taxonomy.errors import UserError


def get_post_data(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def get_secret_page_status(secret: str) -> HTTPStatus:
    """A page that shows a new secret cannot redirect. Status 201 keeps a reload from creating another."""
    return HTTPStatus.CREATED if secret else HTTPStatus.OK


@contextmanager
def add_errors_to_form(form: BaseForm) -> Iterator[None]:
    """Catch a `UserError` and add it to `form`, which the view then renders again."""
    try:
        yield
    except UserError as error:
        form.add_error(None, render_for_page(error.message))


def get_query_integer(request: HttpRequest, name: str) -> int | None:
    return parse_integer(request.GET.get(name, ""))


def parse_integer(value: str) -> int | None:
    """Return `value` as a non-negative integer that fits a 64-bit column, or None."""
    return int(value) if value.isdecimal() and len(value) < 18 else None


@contextmanager
def flash_errors(request: HttpRequest) -> Iterator[None]:
    """Catch a `UserError` and show it as a flash message on the next page."""
    try:
        yield
    except UserError as error:
        messages.error(request, render_for_page(error.message))
