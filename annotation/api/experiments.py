"""Endpoints that start and control experiments, and return their progress and results."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, Http404
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, build_file_response, document_download, document_endpoint
from annotation.models import Experiment
from annotation.workflow.experiments import downloads, lifecycle, model_suggestions, scoring
from annotation.workflow.experiments.status import ExperimentStatus, get_experiment_status, refresh_progress
from modeling.config import MAX_ENCODER_NAME_LENGTH, TFIDF
from modeling.options import BUDGET_OPTION_NAMES, NUMERIC_OPTIONS
from modeling.plan import ExperimentConfig
from modeling.presets import PRESETS
from modeling.recipes import RECIPES


class ExperimentRequest(serializers.Serializer[Any]):
    """Omitted options come from the preset. With neither a preset nor an encoder, the encoder is tfidf."""

    recipe = serializers.ChoiceField(list(RECIPES))
    preset = serializers.ChoiceField(list(PRESETS), required=False)
    size_matched = serializers.BooleanField(required=False)
    settings = serializers.ListField(child=serializers.CharField(), required=False, help_text="Train only these.")
    auxiliary = serializers.DictField(
        child=serializers.FloatField(), required=False, help_text="For multi-view: each auxiliary task's weight."
    )
    class_weights = serializers.BooleanField(required=False, allow_null=True, default=None)
    average_seeds = serializers.BooleanField(
        required=False, allow_null=True, default=None, help_text="Predict with the mean of the best setting's seeds."
    )
    layer = serializers.CharField(max_length=60, required=False, help_text="The answers to learn. Default: votes.")
    start_from = serializers.IntegerField(required=False, help_text="An experiment whose best encoder to train on.")
    encoder = serializers.CharField(max_length=MAX_ENCODER_NAME_LENGTH, required=False)

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, option in NUMERIC_OPTIONS.items():
            field_class = serializers.IntegerField if option.value_type is int else serializers.FloatField
            if name in BUDGET_OPTION_NAMES:
                fields[name] = field_class(required=False, min_value=option.min_value, max_value=option.max_value)
            else:
                # `ExperimentConfig` checks the range, with the error code `refused`.
                fields[name] = field_class(required=False)
        return fields


class ExperimentSerializer(serializers.ModelSerializer[Experiment]):
    status = serializers.SerializerMethodField()
    report = serializers.SerializerMethodField()

    class Meta:
        model = Experiment
        fields = ["id", "recipe", "encoder", "seeds", "epochs", "data_hash", "status", "report", "created_at"]

    def get_status(self, experiment: Experiment) -> ExperimentStatus:
        return get_experiment_status(experiment)

    def get_report(self, experiment: Experiment) -> dict[str, Any] | None:
        report = scoring.load_report(experiment)
        return dict(report) if report else None


class ChangesSerializer(serializers.Serializer[Any]):
    votes = serializers.BooleanField(help_text="The training data or the predicted items have changed.")
    reasons = serializers.BooleanField(help_text="The final reasons or annotator groups have changed since scoring.")


class FilesSerializer(serializers.Serializer[Any]):
    files = serializers.DictField(child=serializers.CharField(), help_text="Each file's name and URL.")


@extend_schema_view(list=document_endpoint("Experiments", ExperimentSerializer))
class ExperimentViewSet(BaseListViewSet):
    serializer_class = ExperimentSerializer

    def get_queryset(self) -> QuerySet[Any]:
        if self.action == "list":
            return self.project.experiments.prefetch_related("runs__job")
        return self.project.experiments.all()

    @document_endpoint(
        "Queue an experiment for the workers", ExperimentSerializer, status=201, request=ExperimentRequest
    )
    def create(self, request: Request, slug: str) -> Response:
        options = self.parse_body(ExperimentRequest)
        start_from = options.pop("start_from", None)
        options |= lifecycle.get_warm_start_options(self.project, start_from, options.get("encoder"))
        config = ExperimentConfig.from_options(**options, default_encoder=TFIDF)
        return _build_experiment_response(
            lifecycle.start_experiment(project=self.project, config=config, reuse_active=True), 201
        )

    @document_endpoint("An experiment's progress and, once it has finished, its report", ExperimentSerializer)
    def retrieve(self, request: Request, slug: str, pk: int) -> Response:
        return _build_experiment_response(self.get_object())

    @document_endpoint("Whether the project's data has changed since the experiment", ChangesSerializer)
    @action(detail=True, url_path="changes")
    def detect_changes(self, request: Request, slug: str, pk: int) -> Response:
        return Response(scoring.detect_data_changes(self.get_object()))

    @document_endpoint("The experiment's tables, figures, predictions, best model and snapshot", FilesSerializer)
    @action(detail=True, url_path="files")
    def list_files(self, request: Request, slug: str, pk: int) -> Response:
        openers = downloads.build_download_openers(self.get_object(), self.viewer)
        return Response({"files": {name: request.build_absolute_uri(name) for name in openers}})

    @document_download("One of the experiment's files", operation_id="experiments_file")
    def download_file(self, request: Request, slug: str, pk: int, name: str) -> FileResponse:
        openers = downloads.build_download_openers(self.get_object(), self.viewer)
        if name not in openers:
            raise Http404
        return build_file_response(openers[name](), name)

    @document_endpoint("Cancel an experiment", ExperimentSerializer, request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, slug: str, pk: int) -> Response:
        return self._apply_operation(lifecycle.cancel_experiment)

    @document_endpoint("Retry the failed and cancelled runs", ExperimentSerializer, request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, slug: str, pk: int) -> Response:
        return self._apply_operation(lifecycle.retry_experiment)

    @document_endpoint("Score the predictions by the current reasons", ExperimentSerializer, request=None)
    @action(detail=True, methods=["post"])
    def rescore(self, request: Request, slug: str, pk: int) -> Response:
        return self._apply_operation(scoring.rescore_experiment)

    @document_endpoint("Send the likely slips to adjudication", ExperimentSerializer, request=None)
    @action(detail=True, methods=["post"], url_path="queue-slips")
    def queue_slips(self, request: Request, slug: str, pk: int) -> Response:
        return self._apply_operation(model_suggestions.queue_slips)

    @document_endpoint("Train the best run again, to store its weights", ExperimentSerializer, request=None)
    @action(detail=True, methods=["post"])
    def retrain(self, request: Request, slug: str, pk: int) -> Response:
        return self._apply_operation(lifecycle.retrain_best_run)

    def _apply_operation(self, operation: Callable[[Experiment], object]) -> Response:
        operation(self.get_object())
        # Fetch the experiment again, because `operation` updates rows without updating the instance.
        return _build_experiment_response(self.get_object())


def _build_experiment_response(experiment: Experiment, status: int = 200) -> Response:
    return Response(ExperimentSerializer(refresh_progress(experiment)).data, status)
