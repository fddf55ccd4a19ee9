"""The serializer and base viewset that import and export endpoints share."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.api.errors import render_for_api
from annotation.models import Role, Transfer
from annotation.workflow.importing.result import load_notes


class TransferSerializer(serializers.ModelSerializer[Transfer]):
    state = serializers.ChoiceField(["finished", "undone"])
    result = serializers.DictField()
    download = serializers.SerializerMethodField()

    class Meta:
        model = Transfer
        fields = ["id", "kind", "state", "result", "download", "created_at"]

    def to_representation(self, instance: Transfer) -> dict[str, Any]:
        representation = super().to_representation(instance)
        result = representation["result"]
        if result.get("notes"):
            result["notes"] = [render_for_api(note) for note in load_notes(result["notes"])]
        return representation

    def get_download(self, transfer: Transfer) -> str | None:
        if not transfer.file:
            return None
        path = reverse("api-export-download-file", args=[transfer.project.slug, transfer.pk])
        return str(self.context["request"].build_absolute_uri(path))


@extend_schema_view(retrieve=document_endpoint("One import or export", TransferSerializer))
class BaseTransferViewSet(RetrieveModelMixin, BaseListViewSet):
    serializer_class = TransferSerializer
    minimum_role = Role.ADMIN
    actions_during_import: Collection[str] = ("list", "retrieve", "download_file")
    kind: Transfer.Kind

    def get_queryset(self) -> QuerySet[Any]:
        transfers = self.project.transfers.filter(kind=self.kind)
        if self.action == "list":
            return transfers.defer("changes")
        return transfers


def build_transfer_response(transfer: Transfer, request: Request, status: int = 200) -> Response:
    return Response(TransferSerializer(transfer, context={"request": request}).data, status)
