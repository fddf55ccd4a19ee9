"""Error responses. All have the shape {"error": {"code": …, "message": …}}."""

import sys
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.exceptions import APIException, ParseError, ValidationError
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from annotation.models.project import ImportInProgressError
from annotation.workflow.importing.pending import RETRY_SECONDS
from annotation.workflow.operations.disk_space import DISK_FULL_MESSAGE, is_disk_full_error
from taxonomy.errors import OptionName, UserError, render_message
from taxonomy.validation import InvalidGuidelineError


class Error(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class ErrorReply(serializers.Serializer[Any]):
    error = Error()


class ImportConflict(APIException):
    status_code = 409
    default_code = "import_in_progress"
    # The exception handler sends it as Retry-After.
    wait = RETRY_SECONDS


def handle_api_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, ValidationError):
        error = ParseError(_flatten_error_detail(error.detail), "invalid")
    elif isinstance(error, InvalidGuidelineError):
        error = ParseError(f"guideline, {error.field_name}: {error}", "invalid")
    elif isinstance(error, ImportInProgressError):
        error = ImportConflict(str(error))
    elif isinstance(error, UserError):
        error = ParseError(render_for_api(error.message), "refused")
    elif isinstance(error, SuspiciousOperation):
        error = ParseError(str(error), "refused")
    response = exception_handler(error, context)
    if response is not None:
        detail = response.data["detail"]
        response.data = {"error": {"code": detail.code, "message": str(detail)}}
    return response


@csrf_exempt
@login_not_required
def handle_unknown_endpoint(request: HttpRequest, **_: str) -> JsonResponse:
    message = "There is no such endpoint. Paths end with a slash, and /api/docs/ lists them."
    return JsonResponse({"error": {"code": "not_found", "message": message}}, status=404)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles an uncaught exception, of a view or of a middleware."""
    error = sys.exception()
    if is_disk_full_error(error):
        status, code, message = 507, "disk_full", DISK_FULL_MESSAGE
    elif isinstance(error, OperationalError | InterfaceError):
        status, code, message = 503, "unavailable", "The database cannot be used at the moment. Try again later."
    else:
        status, code, message = 500, "server_error", "The server’s log has the details."
    if request.path.startswith("/api/"):
        return JsonResponse({"error": {"code": code, "message": message}}, status=status)
    # Without `request`, no context processor runs, and so no query.
    return HttpResponse(render_to_string("500.html", {"message": message}), status=500)


def format_field(option: OptionName) -> str:
    if option.value is None:
        return f"`{option.name}`"
    return f"`{option.name}` set to `{option.value}`"


def render_for_api(message: str) -> str:
    """Render the option names in `message` as request fields."""
    return render_message(message, format_field)


def _flatten_error_detail(detail: Any) -> str:
    if isinstance(detail, dict):
        if list(detail) == [api_settings.NON_FIELD_ERRORS_KEY]:
            return _flatten_error_detail(detail[api_settings.NON_FIELD_ERRORS_KEY])
        return " ".join(f"{field}: {_flatten_error_detail(errors)}" for field, errors in detail.items())
    if isinstance(detail, list):
        return " ".join(_flatten_error_detail(error) for error in detail)
    return str(detail)
