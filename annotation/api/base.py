"""Base viewsets, pagination and schema helpers that all endpoints share."""

from collections.abc import Callable, Collection, Iterator
from typing import IO, Any, TypeVar, cast

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_field
from rest_framework.exceptions import ValidationError
from rest_framework.mixins import ListModelMixin
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.serializers import FileField, ListField, Serializer
from rest_framework.viewsets import GenericViewSet, ViewSet

from annotation.api.authentication import get_request_token
from annotation.api.errors import ErrorReply
from annotation.api.list_downloads import build_list_download, get_download_format
from annotation.db.transactions import open_read_transaction
from annotation.models import Layer, Member, Project, Role
from annotation.models.project import ImportInProgressError
from annotation.workflow.importing.pending import check_no_import_since
from annotation.workflow.importing.recovery import revert_in_background
from annotation.workflow.projects.project_setup import find_layer

ViewMethod = TypeVar("ViewMethod", bound=Callable[..., Any])

BINARY_CONTENT_TYPE = "application/octet-stream"
ERROR_RESPONSES = {
    400: OpenApiResponse(ErrorReply, "A parameter or a file is invalid. Nothing was changed."),
    401: OpenApiResponse(ErrorReply, "The token is missing, unknown or revoked."),
    403: OpenApiResponse(ErrorReply, "The token is read-only, or a lead made it and the endpoint is for admins."),
    404: OpenApiResponse(ErrorReply, "The resource does not exist in the token's project."),
    409: OpenApiResponse(ErrorReply, "An import is being stored or undone. Retry-After gives the seconds to wait."),
    414: OpenApiResponse(None, "The URL is over 4,094 bytes. The web server sends this response itself, as HTML."),
    415: OpenApiResponse(ErrorReply, "The endpoint does not accept the body's content type."),
    429: OpenApiResponse(ErrorReply, "The token has made too many requests. Retry-After gives the seconds to wait."),
}
DOWNLOAD_CHUNK_SIZE = 2000
_MAX_QUOTED_NAME_LENGTH = 100


@extend_schema_field(OpenApiTypes.BINARY)
class BinaryFileField(FileField):
    """An uploaded file. The schema would otherwise describe a FileField as a URL."""


class IdCursorPagination(CursorPagination):
    """Unlike an offset, a cursor skips or repeats no row while rows are inserted, and costs the same on any page."""

    ordering = "pk"
    page_size = 500
    max_page_size = 5000
    page_size_query_param = "page_size"
    offset_cutoff = 1


# Viewsets and actions have comments, because a docstring would be published as the operation's description.
class BaseViewSet(ViewSet):
    # The role that the token's creator must have. A token from the command line has every role.
    minimum_role = Role.LEAD
    # The actions that accept the `format` parameter.
    list_actions: Collection[str] = ("list",)
    # The actions that stay open during a pending import, because they read no imported rows or wait for it.
    actions_during_import: Collection[str] = ()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if get_download_format(request) and self.action not in self.list_actions:
            raise ValidationError({"format": "Only a list can be fetched as CSV or Parquet. This response is JSON."})
        if self.project.has_pending_import and self.action not in self.actions_during_import:
            revert_in_background(self.project)
            raise ImportInProgressError

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        # A write has checked for a pending import under its lock.
        if request.method == "GET" and response.status_code == 200 and self.action not in self.actions_during_import:
            try:
                check_no_import_since(self.project)
            except ImportInProgressError as error:
                response = self.handle_exception(error)
        return super().finalize_response(request, response, *args, **kwargs)

    @property
    def project(self) -> Project:
        return get_request_token(self.request).project

    @property
    def viewer(self) -> Member | None:
        """The member who created the token. The token sees only the answers that this member may see."""
        return get_request_token(self.request).made_by

    def get_layer(self, name: str) -> Layer:
        return find_layer(self.project, name)

    def parse_query(self, serializer_class: type[Serializer[Any]]) -> dict[str, Any]:
        """Return the validated query parameters. An empty parameter counts as omitted."""
        parameters = {name: value for name, value in self.request.query_params.items() if value}
        return _validate_serializer(serializer_class(data=parameters))

    def parse_body(self, serializer_class: type[Serializer[Any]]) -> dict[str, Any]:
        """Return the validated body. Reject unknown fields, so that a misspelt `dry_run` does not count as omitted."""
        serializer = serializer_class(data=self.request.data)
        body = _validate_serializer(serializer)
        _reject_unknown_fields(serializer, self.request.data)
        return body


class BaseListViewSet(ListModelMixin, BaseViewSet, GenericViewSet[Any]):
    pagination_class = IdCursorPagination
    lookup_value_converter = "int"

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        file_format = get_download_format(request)
        if file_format is None:
            return super().list(request, *args, **kwargs)
        fields = cast("Serializer[Any]", self.get_serializer()).fields
        with open_read_transaction():
            return build_list_download(request, self.iter_download_rows(), file_format, empty_columns=fields)

    def iter_download_rows(self) -> Iterator[dict[str, Any]]:
        instances = self.get_queryset().order_by(self.pagination_class.ordering).iterator(DOWNLOAD_CHUNK_SIZE)
        return map(self.get_serializer().to_representation, instances)


def document_endpoint(
    summary: str, response: Any, query: type[Serializer[Any]] | None = None, status: int = 200, **schema_options: Any
) -> Callable[[ViewMethod], ViewMethod]:
    """Return `extend_schema` for an endpoint whose success `status` has the body `response`."""
    return extend_schema(
        summary=summary,
        parameters=[query] if query else None,
        responses={status: response, **ERROR_RESPONSES},
        **schema_options,
    )


def document_download(summary: str, **schema_options: Any) -> Callable[[ViewMethod], ViewMethod]:
    responses: dict[Any, Any] = {(200, BINARY_CONTENT_TYPE): OpenApiTypes.BINARY, **ERROR_RESPONSES}
    return extend_schema(summary=summary, responses=responses, **schema_options)


def build_file_response(file: IO[bytes], file_name: str) -> FileResponse:
    return FileResponse(file, as_attachment=True, filename=file_name, content_type=BINARY_CONTENT_TYPE)


def _reject_unknown_fields(field: Any, value: Any) -> None:
    """`value` has passed the validation of `field`."""
    if isinstance(field, ListField) and isinstance(value, list):
        for element in value:
            _reject_unknown_fields(field.child, element)
    elif isinstance(field, Serializer):
        for name in value:
            if name not in field.fields:
                field_names = ", ".join(field.fields)
                raise ValidationError(
                    f"There is no field “{name[:_MAX_QUOTED_NAME_LENGTH]}”. The fields are: {field_names}."
                )
            _reject_unknown_fields(field.fields[name], value[name])


def _validate_serializer(serializer: Serializer[Any]) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
