"""Health checks: a page for admins, and an endpoint for monitors."""

import time
from functools import lru_cache

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from annotation.models import Worker
from annotation.views.access import get_request_user
from annotation.workflow.operations import health

_CACHE_SECONDS = 5


def show_status_page(request: HttpRequest) -> HttpResponse:
    if not get_request_user(request).can_create_projects:
        raise PermissionDenied("This page is for admins.")
    context = {
        "results": health.run_health_checks(health.DEFAULT_COMPONENTS),
        "workers": Worker.objects.alive().order_by("name"),
    }
    return render(request, "team/status.html", context)


@require_safe
@login_not_required
def report_health(request: HttpRequest) -> JsonResponse:
    """This endpoint is public, so it omits details. It returns 503 only if answers cannot be saved."""
    component_states = _check_components(int(time.monotonic() / _CACHE_SECONDS))
    if all(component_states.values()):
        state = "ok"
    elif component_states["database"] and component_states["writes"]:
        state = "degraded"
    else:
        state = "down"
    return JsonResponse({"status": state, "parts": component_states}, status=503 if state == "down" else 200)


@lru_cache(maxsize=1)
def _check_components(time_bucket: int) -> dict[str, bool]:
    """`time_bucket` is only the cache key: it changes every `_CACHE_SECONDS`."""
    return {result.component: result.is_ok for result in health.run_health_checks(health.DEFAULT_COMPONENTS)}
