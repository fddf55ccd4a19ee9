"""Listing resolutions, and adjudicating."""

from typing import Any

from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.api.resources import LayerQuery
from annotation.api.serializers import ResolutionSerializer
from annotation.workflow.adjudication import resolving
from annotation.workflow.labeling.blindness import build_hidden_filter


class ResolutionBody(LayerQuery):
    item = serializers.CharField(help_text="An item's key.")
    labels = serializers.ListField(child=serializers.CharField(), help_text="Empty if the disagreement stands.")
    reason = serializers.CharField()


@extend_schema_view(
    list=document_endpoint(
        "A layer's resolutions. No labels means that the disagreement stands", ResolutionSerializer, LayerQuery
    )
)
class ResolutionViewSet(BaseListViewSet):
    serializer_class = ResolutionSerializer

    def get_queryset(self) -> QuerySet[Any]:
        layer = self.get_layer(self.parse_query(LayerQuery)["layer"])
        resolutions = layer.resolutions.exclude(build_hidden_filter(self.viewer, layer))
        return resolutions.select_related("item", "decided_by").annotate(version_number=F("version__number"))

    @document_endpoint(
        "Adjudicate an item, unless it already has this resolution",
        ResolutionSerializer,
        status=201,
        request=ResolutionBody,
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(ResolutionBody)
        resolution = resolving.adjudicate_item_by_key(
            lead=self.viewer,
            layer=self.get_layer(body["layer"]),
            item_key=body["item"],
            labels=body["labels"] or None,
            reason=body["reason"],
        )
        resolution.version_number = resolution.version.number  # type: ignore[attr-defined]
        return Response(self.get_serializer(resolution).data, status=201)
