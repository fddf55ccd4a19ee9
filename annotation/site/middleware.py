from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.request import split_domain_port
from django.template.loader import render_to_string
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from annotation.workflow import audit

RequestHandler = Callable[[HttpRequest], HttpResponse]

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src-attr 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


def create_headers_middleware(get_response: RequestHandler) -> RequestHandler:
    def add_headers(request: HttpRequest) -> HttpResponse:
        # No valid parameter contains a NUL character, and PostgreSQL raises an error on one.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return JsonResponse(
                {"error": {"code": "invalid", "message": "The URL contains a NUL character."}}, status=400
            )
        with audit.use_actor("someone signed out"):
            response = _reject_unknown_host(request) or get_response(request)
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        # Pages contain item texts and one-time links, and every saved judgment invalidates them.
        response.setdefault("Cache-Control", "no-store")
        patch_vary_headers(response, ["HX-Request"])
        return response

    return add_headers


def _reject_unknown_host(request: HttpRequest) -> HttpResponse | None:
    """Django's own response and log entry would name ALLOWED_HOSTS, which an admin cannot set."""
    with suppress(DisallowedHost):
        request.get_host()
        return None
    host = split_domain_port(request.headers.get("Host", ""))[0] or "this host name"
    message = f"To open Dissensus at this address, add {host} to DISSENSUS_HOSTS and restart the server."
    if request.path.startswith("/api/"):
        return JsonResponse({"error": {"code": "invalid", "message": message}}, status=400)
    return HttpResponse(render_to_string("unknown_host.html", {"message": message}), status=400)


def get_client_ip(request: HttpRequest) -> str | None:
    """Behind a proxy, trust only the last X-Forwarded-For entry. The client can forge the earlier ones."""
    forwarded_ip = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    with suppress(ValueError):
        if settings.BEHIND_PROXY:
            return str(ip_address(forwarded_ip))
    return request.META.get("REMOTE_ADDR")


class LargeFormMiddleware(MiddlewareMixin):
    """Lets a signed-in user post up to a view's `max_form_bytes`. It precedes the CSRF check, which reads the form."""

    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> None:
        max_form_bytes = getattr(view_func, "max_form_bytes", 0)
        if not (max_form_bytes and request.user.is_authenticated):
            return
        if int(request.META.get("CONTENT_LENGTH") or 0) <= max_form_bytes:
            # Django has one limit for all views, and does not apply it to a URL-encoded body that is already read.
            vars(request)["_body"] = request.read()


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Deny by default. htmx requests get a client-side redirect and JSON requests 401, never the sign-in form."""

    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if getattr(view_func, "login_required", True) and request.user.is_authenticated:
            audit.set_actor(request.user.get_username())
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if page_url := HtmxDetails(request).current_url:
            return HttpResponseClientRedirect(redirect_to_login(urlsplit(page_url).path, settings.LOGIN_URL).url)
        if request.content_type == "application/json":
            return JsonResponse({"error": "Sign in again."}, status=401)
        return super().handle_no_permission(request, view_func)
