"""The OpenAPI schema, and the Swagger UI page that displays it."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularSwaggerSplitView
from rest_framework.response import Response

from annotation.api.authentication import BearerTokenAuthentication


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = BearerTokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


@cache
def generate_openapi_schema() -> dict[str, Any]:
    return dict(SchemaGenerator().get_schema(request=None, public=True))


# Both views are public: they describe the API and contain no project data.
@login_not_required
def serve_schema(request: HttpRequest) -> HttpResponse:
    return JsonResponse(generate_openapi_schema())


@login_not_required
@require_safe
def show_api_docs(request: HttpRequest) -> HttpResponse:
    """Serve Swagger UI. Its script is a separate response, because the Content-Security-Policy forbids inline ones."""
    view = SpectacularSwaggerSplitView.as_view(
        url_name="api-schema",
        template_name="team/api_docs.html",
        # The default script embeds the CSRF token, which the API does not use.
        template_name_js="team/api_docs.js",
        authentication_classes=[],
        throttle_classes=[],
    )
    response: Response = view(request)
    response.data["projects_url"] = request.build_absolute_uri(reverse("api-project-list"))
    return response
