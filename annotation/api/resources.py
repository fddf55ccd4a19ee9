"""Read-only endpoints for a project's stored data."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, IdCursorPagination, document_endpoint
from annotation.api.serializers import (
    AnnotatorSerializer,
    FinalLabelSerializer,
    ItemSerializer,
    ProjectSerializer,
)
from annotation.models import Project
from annotation.models.layer import VOTES_LAYER
from annotation.workflow.adjudication import resolving
from annotation.workflow.items import item_queries
from taxonomy.levels import AGREEMENT_LEVELS


class LayerQuery(serializers.Serializer[Any]):
    layer = serializers.CharField(default=VOTES_LAYER)


class ItemQuery(serializers.Serializer[Any]):
    q = serializers.CharField(required=False, help_text="Words that a text must all have, in any order, or a key.")
    split = serializers.CharField(required=False)
    level = serializers.ChoiceField(AGREEMENT_LEVELS, required=False, help_text="The agreement level of the votes.")
    metadata_field = serializers.CharField(required=False)
    metadata_value = serializers.CharField(required=False)


class ItemIdCursorPagination(IdCursorPagination):
    ordering = "item_id"


class ItemOrderCursorPagination(IdCursorPagination):
    # `find_items` annotates each item with its sort key under this name.
    ordering = "sort_key"


# The default tag is the path segment after `SCHEMA_PATH_PREFIX`, and these two paths have none.
@extend_schema(tags=["projects"])
@extend_schema_view(list=document_endpoint("The token's project", ProjectSerializer))
class ProjectViewSet(BaseListViewSet):
    serializer_class = ProjectSerializer
    lookup_field = "slug"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Any]:
        return Project.objects.filter(pk=self.project.pk)

    @document_endpoint("A project and its layers", ProjectSerializer)
    def retrieve(self, request: Request, slug: str) -> Response:
        return Response(self.get_serializer(self.project).data)


@extend_schema_view(list=document_endpoint("Items", ItemSerializer, ItemQuery))
class ItemViewSet(BaseListViewSet):
    serializer_class = ItemSerializer
    pagination_class = ItemOrderCursorPagination

    def get_queryset(self) -> QuerySet[Any]:
        return item_queries.find_items(project=self.project, viewer=self.viewer, **self.parse_query(ItemQuery))


@extend_schema_view(list=document_endpoint("Annotators, with their groups and exclusions", AnnotatorSerializer))
class AnnotatorViewSet(BaseListViewSet):
    serializer_class = AnnotatorSerializer

    def get_queryset(self) -> QuerySet[Any]:
        return self.project.annotators.filter(is_anonymous=False)


@extend_schema_view(
    list=document_endpoint(
        "Each judged item's final label. No labels means unresolved", FinalLabelSerializer, LayerQuery
    )
)
class FinalLabelViewSet(BaseListViewSet):
    serializer_class = FinalLabelSerializer
    pagination_class = ItemIdCursorPagination

    def get_queryset(self) -> QuerySet[Any]:
        layer = self.get_layer(self.parse_query(LayerQuery)["layer"])
        return resolving.get_visible_outcomes(layer=layer, viewer=self.viewer).select_related("item")
