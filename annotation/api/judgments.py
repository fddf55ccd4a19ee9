"""Listing judgments, and submitting a model's."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import DOWNLOAD_CHUNK_SIZE, BaseListViewSet, document_endpoint
from annotation.api.resources import LayerQuery
from annotation.api.serializers import JudgmentSerializer
from annotation.models import Judgment
from annotation.workflow.formatting import MAX_NOTE_LENGTH
from annotation.workflow.importing.model_judgments import import_model_judgments
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.projects.project_setup import find_round
from taxonomy.guideline import unpack_answer

MAX_JUDGMENT_COUNT = 10_000


class JudgmentQuery(LayerQuery):
    round = serializers.CharField(required=False, help_text="A round's name.")
    item = serializers.CharField(required=False, help_text="An item's key.")
    annotator = serializers.CharField(required=False, help_text="An annotator's name.")


class ModelJudgmentBody(serializers.Serializer[Any]):
    item = serializers.CharField(help_text="An item's key.")
    labels = serializers.ListField(child=serializers.CharField(), help_text="Label keys, primary first.")
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH)


class ModelJudgmentsBody(LayerQuery):
    model = serializers.CharField(max_length=100, help_text="The model's name.")
    round = serializers.CharField(default="", max_length=100, help_text="Default: the model's name.")
    judgments = serializers.ListField(child=ModelJudgmentBody(), allow_empty=False, max_length=MAX_JUDGMENT_COUNT)
    update = serializers.BooleanField(default=False, help_text="Store a changed answer as a revision.")  # type: ignore[assignment]


class ModelJudgmentsReply(serializers.Serializer[Any]):
    round = serializers.CharField()
    new_judgments = serializers.IntegerField()
    revised_judgments = serializers.IntegerField()
    summary = serializers.CharField()


@extend_schema_view(
    list=document_endpoint("A layer's judgments. No labels means a skip", JudgmentSerializer, JudgmentQuery)
)
class JudgmentViewSet(BaseListViewSet):
    serializer_class = JudgmentSerializer

    def get_queryset(self) -> QuerySet[Any]:
        query = self.parse_query(JudgmentQuery)
        layer = self.get_layer(query["layer"])
        rounds = list(layer.rounds.all())
        if "round" in query:
            rounds = [find_round(layer, query["round"], rounds)]
        judgments = Judgment.objects.filter(round__in=rounds).exclude(build_hidden_filter(self.viewer, layer))
        judgments = judgments.without_withdrawn()
        if "item" in query:
            judgments = judgments.filter(item__project=self.project, item__key=query["item"])
        if "annotator" in query:
            judgments = judgments.filter(
                annotator__project=self.project, annotator__name=query["annotator"], annotator__is_anonymous=False
            )
        judgments = judgments.select_related("item", "annotator", "round")
        return judgments.defer("item__texts", "item__metadata", "round__sample")

    def iter_download_rows(self) -> Iterator[dict[str, Any]]:
        """Yield what `JudgmentSerializer` returns, without the cost of four model instances for each row."""
        fields = JudgmentSerializer().fields
        lookups = {name: str(field.source).replace(".", "__") for name, field in fields.items()}
        lookups["annotator"] = "annotator__name"
        time_field = serializers.DateTimeField(default_timezone=timezone.get_current_timezone())
        rows = self.get_queryset().order_by("pk").values_list("annotator__is_anonymous", *lookups.values())
        for is_anonymous, *values in rows.iterator(DOWNLOAD_CHUNK_SIZE):
            row = dict(zip(lookups, values, strict=True))
            if is_anonymous:
                row["annotator"] = None
            row["labels"] = unpack_answer(row["labels"])
            row["blind_labels"] = unpack_answer(row["blind_labels"])
            row["saved_at"] = time_field.to_representation(row["saved_at"])
            yield row

    @document_endpoint(
        "Store a model's judgments, all or none", ModelJudgmentsReply, status=201, request=ModelJudgmentsBody
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(ModelJudgmentsBody)
        round_name = body["round"] or body["model"]
        report = import_model_judgments(
            layer=self.get_layer(body["layer"]),
            model_name=body["model"],
            round_name=round_name,
            judgments=body["judgments"],
            update=body["update"],
        )
        reply = {
            "round": round_name,
            "new_judgments": report.new_judgments,
            "revised_judgments": report.revised_judgments,
            "summary": report.format_summary(),
        }
        return Response(reply, status=201)
