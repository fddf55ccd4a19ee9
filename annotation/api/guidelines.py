"""Listing and publishing guidelines."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.api.resources import LayerQuery
from annotation.api.serializers import GuidelineSerializer
from annotation.models import GuidelineVersion
from annotation.workflow.formatting import MAX_NOTE_LENGTH
from annotation.workflow.guidelines.publishing import publish_guideline
from taxonomy.validation import build_guideline


class GuidelineBody(LayerQuery):
    guideline = serializers.DictField(help_text="A guideline, as GET guidelines/ returns it.")
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH, help_text="What changed.")


@extend_schema_view(list=document_endpoint("Every published version of every guideline", GuidelineSerializer))
class GuidelineViewSet(BaseListViewSet):
    serializer_class = GuidelineSerializer

    def get_queryset(self) -> QuerySet[Any]:
        return GuidelineVersion.objects.filter(layer__project=self.project).select_related("layer")

    @document_endpoint(
        "Publish a guideline, unless it equals the latest version",
        GuidelineSerializer,
        status=201,
        request=GuidelineBody,
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(GuidelineBody)
        guideline = build_guideline(body["guideline"])
        version = publish_guideline(layer=self.get_layer(body["layer"]), guideline=guideline, note=body["note"])
        return Response(self.get_serializer(version).data, status=201)
