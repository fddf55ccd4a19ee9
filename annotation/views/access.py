"""Fetching is the access check: outsiders get 404, and members with too low a role 403."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from annotation.db.prepared import prepare_query
from annotation.models import Layer, Member, Role, User
from annotation.views.pending_import import call_outside_import

ViewFunction = Callable[..., HttpResponseBase]


def require_project_role(role: Role) -> Callable[[ViewFunction], ViewFunction]:
    """Replace the view's `slug` argument with the user's `Member` row, which must have at least `role`."""

    def decorate_view(view: ViewFunction) -> ViewFunction:
        @wraps(view)
        def call_with_member(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            memberships = _query_memberships(get_request_user(request).pk)
            member = next((membership for membership in memberships if membership.project.slug == slug), None)
            if member is None:
                raise Http404
            # Read by `build_navigation_context`.
            request.member = member  # type: ignore[attr-defined]
            if member.role < role:
                raise PermissionDenied(f"This page is for the project's {role.label.lower()}s.")
            return call_outside_import(request, member, partial(view, request, member, **kwargs))

        return call_with_member

    return decorate_view


def get_request_user(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def get_layer_or_404(member: Member, name: str) -> Layer:
    return get_object_or_404(member.project.layers, name=name)


@prepare_query
def _query_memberships(user_id: int) -> QuerySet[Member]:
    return Member.objects.filter(user=user_id).select_related("project")
