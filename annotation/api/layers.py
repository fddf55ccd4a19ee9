"""Listing and adding layers, and changing their rule and label map."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.generics import get_object_or_404
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.api.serializers import LayerSerializer
from annotation.workflow.projects import layers
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Shape
from taxonomy.validation import build_guideline


class LayerChangeBody(serializers.Serializer[Any]):
    rule = serializers.ChoiceField(
        list(map(str, layers.DecisionRule)), required=False, help_text="What gives an item its final label."
    )
    label_map = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="Each group's name and its labels. It replaces the layer's map, and {} removes it.",
    )


class NewLayerBody(LayerChangeBody):
    name = serializers.CharField()
    scheme = serializers.ChoiceField(
        list(loaders.BUILTIN_GUIDELINE_PATHS), required=False, help_text="A built-in guideline."
    )
    guideline = serializers.DictField(required=False, help_text="A guideline, as GET guidelines/ returns it.")
    labels = serializers.ListField(child=serializers.CharField(), required=False, help_text="The labels' names.")
    shape = serializers.ChoiceField(list(map(str, Shape)), required=False, help_text="With labels. Default: single.")


@extend_schema_view(list=document_endpoint("Layers", LayerSerializer))
class LayerViewSet(BaseListViewSet):
    serializer_class = LayerSerializer
    parser_classes = [JSONParser]
    lookup_field = "name"
    lookup_url_kwarg = "layer"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Any]:
        return self.project.layers.all()

    @document_endpoint(
        "Add a layer, from a scheme, a guideline or labels", LayerSerializer, status=201, request=NewLayerBody
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(NewLayerBody)
        layer = layers.add_layer(
            project=self.project,
            name=body["name"],
            guideline=_build_body_guideline(body),
            rule=body.get("rule"),
            label_map=body.get("label_map"),
        )
        return Response(self.get_serializer(layer).data, status=201)

    @document_endpoint("Change a layer's rule or label map", LayerSerializer, request=LayerChangeBody)
    def partial_update(self, request: Request, slug: str, layer: str) -> Response:
        stored_layer = get_object_or_404(self.get_queryset(), name=layer)
        layers.update_layer(layer=stored_layer, **self.parse_body(LayerChangeBody))
        return Response(self.get_serializer(stored_layer).data)


def _build_body_guideline(body: dict[str, Any]) -> Guideline:
    if len(body.keys() & {"scheme", "guideline", "labels"}) != 1:
        raise UserError("Send exactly one of the fields scheme, guideline and labels.")
    if "labels" in body:
        return loaders.parse_label_list(body["name"], "\n".join(body["labels"]), Shape(body.get("shape", Shape.SINGLE)))
    if "shape" in body:
        raise UserError("The field shape goes with labels. A scheme or a guideline has its own.")
    return loaders.load_guideline(body["scheme"]) if "scheme" in body else build_guideline(body["guideline"])
