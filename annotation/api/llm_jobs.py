"""Endpoints that send items to a language model."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.models import LlmJob
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.llm import lifecycle, planning, trials


def _get_range_arguments(name: str) -> dict[str, Any]:
    minimum, maximum = planning.OPTION_RANGES[name]
    return {"min_value": minimum, "max_value": maximum, "required": False}


class LlmPreviewRequest(serializers.Serializer[Any]):
    """The fields mean what the options of `dissensus annotate` mean."""

    model = serializers.CharField(max_length=planning.MAX_MODEL_NAME_LENGTH)
    layer = serializers.CharField(default=REASONS_LAYER)
    round = serializers.CharField(required=False)
    draft = serializers.BooleanField(required=False)
    limit = serializers.IntegerField(**_get_range_arguments("limit"))
    temperature = serializers.FloatField(allow_null=True, **_get_range_arguments("temperature"))
    max_tokens = serializers.IntegerField(**_get_range_arguments("max_tokens"))
    concurrency = serializers.IntegerField(**_get_range_arguments("concurrency"))


class LlmJobRequest(LlmPreviewRequest):
    confirmation = serializers.CharField(help_text="From the preview of the same fields.")


class LlmPreviewSerializer(serializers.Serializer[Any]):
    plan = serializers.SerializerMethodField()

    def get_plan(self, plan: planning.JobPlan) -> planning.PlanDocument:
        return plan.build_document(self.context["viewer"])


class LlmJobSerializer(serializers.ModelSerializer[LlmJob]):
    layer = serializers.CharField(source="layer.name")
    model = serializers.CharField(source="model_name")
    guideline_version = serializers.IntegerField(source="version.number")
    round = serializers.CharField(source="round.name", allow_null=True, help_text="The round that holds the answers.")
    is_trial = serializers.BooleanField()
    status = serializers.SerializerMethodField()

    class Meta:
        model = LlmJob
        fields = ["id", "layer", "model", "host", "guideline_version", "round", "is_trial", "status", "created_at"]

    def get_status(self, llm_job: LlmJob) -> lifecycle.LlmJobStatus:
        return lifecycle.get_job_status(llm_job)


class LlmJobDetailSerializer(LlmJobSerializer):
    trial = serializers.SerializerMethodField()

    class Meta(LlmJobSerializer.Meta):
        fields = [
            *LlmJobSerializer.Meta.fields,
            *("prompt", "draft_prompt", "display", "temperature", "max_tokens", "concurrency", "trial"),
        ]

    def get_trial(self, llm_job: LlmJob) -> trials.TrialComparison | None:
        return trials.compare_trial_answers(llm_job, self.context["viewer"]) if llm_job.is_trial else None


@extend_schema_view(list=document_endpoint("The jobs that send items to a language model", LlmJobSerializer))
class LlmJobViewSet(BaseListViewSet):
    serializer_class = LlmJobSerializer

    def get_queryset(self) -> QuerySet[Any]:
        return lifecycle.get_project_jobs(self.project)

    @document_endpoint(
        "The host, prompt and token estimate of a job. Sends nothing", LlmPreviewSerializer, request=LlmPreviewRequest
    )
    @action(detail=False, methods=["post"])
    def preview(self, request: Request, slug: str) -> Response:
        body = self.parse_body(LlmPreviewRequest)
        layer = self.get_layer(body.pop("layer"))
        plan = planning.plan_job(layer=layer, options=planning.JobOptions(**body))
        return Response(LlmPreviewSerializer(plan, context={"viewer": self.viewer}).data)

    @document_endpoint(
        "Confirm a preview, and queue its job", LlmJobDetailSerializer, status=202, request=LlmJobRequest
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(LlmJobRequest)
        layer = self.get_layer(body.pop("layer"))
        confirmation = body.pop("confirmation")
        llm_job = lifecycle.start_job(layer=layer, options=planning.JobOptions(**body), confirmation=confirmation)
        return self._build_job_response(llm_job, 202)

    @document_endpoint("A job's progress, prompt and settings, and a trial's results", LlmJobDetailSerializer)
    def retrieve(self, request: Request, slug: str, pk: int) -> Response:
        return self._build_job_response(self.get_object())

    @document_endpoint("Cancel a job. Its stored answers remain", LlmJobDetailSerializer, request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, slug: str, pk: int) -> Response:
        lifecycle.cancel_job(llm_job=self.get_object())
        return self._build_job_response(self.get_object())

    @document_endpoint("Send a job's pending and failed requests", LlmJobDetailSerializer, request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, slug: str, pk: int) -> Response:
        lifecycle.resume_job(llm_job=self.get_object())
        return self._build_job_response(self.get_object())

    def _build_job_response(self, llm_job: LlmJob, status: int = 200) -> Response:
        return Response(LlmJobDetailSerializer(llm_job, context={"viewer": self.viewer}).data, status)
