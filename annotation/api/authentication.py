"""Token authentication, permissions, rate limits and content negotiation."""

from typing import Any

from django.conf import settings
from django.http import Http404
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle

from annotation.models import Token
from annotation.workflow import audit


class BearerTokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Token]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send a token in the header “Authorization: Bearer TOKEN”.")
        token = Token.filter_by_secret(secret.strip()).select_related("project", "made_by__user").first()
        if token is None:
            raise AuthenticationFailed("This token is unknown, or has been revoked.")
        actor = f"the token “{token.name}”"
        if token.made_by:
            actor += f" of {token.made_by.user.username}"
        audit.set_actor(actor)
        return None, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class ProjectTokenPermission(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        token = get_request_token(request)
        if view.kwargs.get("slug", token.project.slug) != token.project.slug:
            raise Http404("This token opens no project of that name.")
        if token.made_by and token.made_by.role < view.minimum_role:
            raise PermissionDenied(
                f"This endpoint needs a token that one of the project's {view.minimum_role.label.lower()}s made."
            )
        # A method that the view does not allow gets status 405, not 403.
        is_write_request = request.method not in SAFE_METHODS and request.method in view.allowed_methods
        if is_write_request and not token.can_write:
            raise PermissionDenied("This token may only read. An admin can make one that may write.")
        return True


class TokenRateThrottle(SimpleRateThrottle):
    """Counts requests in each web process's local cache, so that no request has to write to the database."""

    def get_rate(self) -> str:
        return f"{settings.API_REQUESTS_PER_MINUTE}/minute"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"rate:{get_request_token(request).digest}"


class JsonOnlyNegotiation(DefaultContentNegotiation):
    """Ignores the Accept header, because the default of many clients excludes JSON."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def get_request_token(request: Request) -> Token:
    assert isinstance(request.auth, Token)
    return request.auth
