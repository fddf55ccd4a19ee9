"""Endpoints that create and download exports, releases and archives."""

from functools import partial
from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseViewSet, build_file_response, document_download, document_endpoint
from annotation.api.transfers import BaseTransferViewSet, TransferSerializer, build_transfer_response
from annotation.models import Role, Transfer
from annotation.models.layer import VOTES_LAYER
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting import storage
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import EXPORT_FORMATS, export_layer
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES, PrivacyOptions
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.exporting.scope import STATE_TITLES, ExportFilters
from annotation.workflow.file_storage import open_stored_file


class PrivacyRequest(serializers.Serializer[Any]):
    ids_only = serializers.BooleanField(default=False, help_text="Leave out the texts, and all that may quote them.")
    keep = serializers.ListField(
        child=serializers.ChoiceField(list(PERSONAL_DATA_TITLES)), default=list, help_text="Parts to put back."
    )


class ExportRequest(PrivacyRequest):
    layer = serializers.CharField(default=VOTES_LAYER)
    content = serializers.ChoiceField(list(TABLE_CLASSES), default="judgments")
    format = serializers.ChoiceField(list(EXPORT_FORMATS), default="csv")
    round = serializers.CharField(default="", allow_blank=True, help_text="A round's name.")
    split = serializers.CharField(default="", allow_blank=True)
    state = serializers.ChoiceField(list(STATE_TITLES), default="", allow_blank=True)
    anonymous = serializers.BooleanField(default=False, help_text="Use pseudonyms, and leave out personal data.")


class ReleaseRequest(PrivacyRequest):
    layers = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=100, help_text="Default: all."
    )
    licence = serializers.CharField(default="", allow_blank=True, max_length=200, help_text="Such as cc-by-4.0.")
    authors = serializers.ListField(child=serializers.CharField(max_length=200), default=list, max_length=200)


@extend_schema_view(
    list=document_endpoint(
        "Exports, releases and archives created through the API. Each is stored for at least a day", TransferSerializer
    )
)
class ExportViewSet(BaseTransferViewSet):
    kind = Transfer.Kind.EXPORT

    @document_endpoint("Create an export", TransferSerializer, status=201, request=ExportRequest)
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(ExportRequest)
        build_export = partial(
            export_layer,
            layer=self.get_layer(body["layer"]),
            content=body["content"],
            file_format=body["format"],
            viewer=self.viewer,
            filters=ExportFilters(body["round"], body["split"], body["state"]),
            privacy=PrivacyOptions(body["anonymous"], body["ids_only"], body["keep"]),
        )
        transfer = storage.store_export(project=self.project, build_export=build_export)
        return build_transfer_response(transfer, request, 201)

    @document_download("An export's file")
    @action(detail=True, url_path="file")
    def download_file(self, request: Request, slug: str, pk: int) -> FileResponse:
        transfer = self.get_object()
        storage.check_export_visibility(transfer, self.viewer)
        return build_file_response(open_stored_file(transfer.file), transfer.result["file_name"])


class ReleaseViewSet(BaseViewSet):
    minimum_role = Role.ADMIN

    @document_endpoint("Create a release, to publish", TransferSerializer, status=201, request=ReleaseRequest)
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(ReleaseRequest)
        build_export = partial(build_release, project=self.project, viewer=self.viewer, **body)
        transfer = storage.store_export(project=self.project, build_export=build_export)
        return build_transfer_response(transfer, request, 201)


class ArchiveViewSet(BaseViewSet):
    minimum_role = Role.ADMIN

    @document_endpoint("Create an archive of the whole project", TransferSerializer, status=201, request=None)
    def create(self, request: Request, slug: str) -> Response:
        build_export = partial(write_archive, project=self.project, viewer=self.viewer)
        transfer = storage.store_export(project=self.project, build_export=build_export)
        return build_transfer_response(transfer, request, 201)
