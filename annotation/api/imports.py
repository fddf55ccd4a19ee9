"""Endpoints that create, list and undo imports."""

from typing import Any

from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BinaryFileField, document_endpoint
from annotation.api.transfers import BaseTransferViewSet, TransferSerializer, build_transfer_response
from annotation.models import Transfer
from annotation.workflow.importing.importer import create_import_transfer
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.undo import undo_import
from taxonomy import loaders
from taxonomy.guideline import Shape


class ImportRequest(serializers.Serializer[Any]):
    """The fields mean what the options of `dissensus import` mean."""

    files = serializers.ListField(child=BinaryFileField(), allow_empty=False)
    layer = serializers.CharField(default="")
    round = serializers.CharField(default="")
    scheme = serializers.ChoiceField(list(loaders.BUILTIN_GUIDELINE_PATHS), required=False)
    shape = serializers.ChoiceField([shape.value for shape in Shape], required=False)
    id = serializers.CharField(default="")
    text = serializers.ListField(child=serializers.CharField(), default=list)
    annotator = serializers.CharField(default="")
    label = serializers.ListField(child=serializers.CharField(), default=list)  # type: ignore[assignment]
    wide = serializers.ListField(child=serializers.CharField(allow_blank=True), default=list)
    votes = serializers.CharField(default="")
    counts = serializers.ListField(child=serializers.CharField(allow_blank=True), default=list)
    one_hot = serializers.ListField(child=serializers.CharField(allow_blank=True), default=list)
    transpose = serializers.BooleanField(default=False)
    header_row = serializers.IntegerField(min_value=0, required=False, help_text="From 1, or 0 for no header.")
    label_separator = serializers.CharField(default="", trim_whitespace=False)
    final = serializers.CharField(default="")
    encoding = serializers.CharField(default="")
    sheet = serializers.CharField(default="")
    column = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each COLUMN=MEANING.")
    match = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each SPELLING=LABEL.")
    model = serializers.ListField(child=serializers.CharField(), default=list)
    annotator_per_file = serializers.BooleanField(default=False)
    by_model = serializers.BooleanField(default=False)
    update = serializers.BooleanField(default=False)  # type: ignore[assignment]
    dry_run = serializers.BooleanField(default=False)


@extend_schema_view(list=document_endpoint("Imports, from any interface", TransferSerializer))
class ImportViewSet(BaseTransferViewSet):
    kind = Transfer.Kind.IMPORT
    actions_during_import = ("list", "retrieve", "create")
    parser_classes = [MultiPartParser]

    @document_endpoint("Import files in one transaction", TransferSerializer, status=201, request=ImportRequest)
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(ImportRequest)
        files = [(file.name, file) for file in body["files"]]
        options = ImportOptions.from_arguments(body)
        transfer = create_import_transfer(project=self.project, files=files, options=options, dry_run=body["dry_run"])
        return build_transfer_response(transfer, request, 201)

    @document_endpoint("Undo an import on which no later data depends", TransferSerializer, request=None)
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, slug: str, pk: int) -> Response:
        transfer = self.get_object()
        undo_import(transfer=transfer)
        return build_transfer_response(transfer, request)
