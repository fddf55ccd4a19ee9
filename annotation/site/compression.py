"""gzip for static files. WhiteNoise compresses only in `collectstatic`, which Dissensus does not run."""

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.middleware.gzip import GZipMiddleware


class StaticGZipMiddleware(GZipMiddleware):
    """Leaves pages uncompressed: they contain secrets next to user input, which compression can leak (BREACH)."""

    def process_request(self, request: HttpRequest) -> None:
        # Compression makes the ETag weak, and WhiteNoise responds with 304 only to the exact strong ETag.
        if _is_static_request(request) and "HTTP_IF_NONE_MATCH" in request.META:
            request.META["HTTP_IF_NONE_MATCH"] = request.META["HTTP_IF_NONE_MATCH"].removeprefix("W/")

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if _is_static_request(request) and response.status_code == 200:
            return super().process_response(request, response)
        return response


def _is_static_request(request: HttpRequest) -> bool:
    return request.method == "GET" and request.path.startswith(settings.STATIC_URL)
