"""Endpoints for the jobs that label a new file with an experiment's best model."""

from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.authentication import get_request_token
from annotation.api.base import (
    BaseListViewSet,
    BinaryFileField,
    build_file_response,
    document_download,
    document_endpoint,
)
from annotation.formats.options import ReadOptions
from annotation.models import Experiment, Prediction
from annotation.workflow.experiments import predicting
from annotation.workflow.experiments.status import get_job_message
from annotation.workflow.file_storage import open_stored_file


class PredictionRequest(serializers.Serializer[Any]):
    """The fields mean what the options of `dissensus predict` mean."""

    file = BinaryFileField()
    id = serializers.CharField(default="")
    text = serializers.ListField(child=serializers.CharField(), default=list)
    encoding = serializers.CharField(default="")


class PredictionSerializer(serializers.ModelSerializer[Prediction]):
    state = serializers.CharField(source="job.state")
    progress = serializers.FloatField(source="job.progress")
    message = serializers.SerializerMethodField()
    download = serializers.SerializerMethodField(help_text="The URL of the labels, once the job has finished.")

    class Meta:
        model = Prediction
        fields = ["id", "items", "state", "progress", "message", "download", "created_at"]

    def get_message(self, prediction: Prediction) -> str:
        return get_job_message(prediction.job)

    def get_download(self, prediction: Prediction) -> str | None:
        if not prediction.labels:
            return None
        request = self.context["request"]
        slug = get_request_token(request).project.slug
        path = reverse("api-prediction-labels", args=[slug, prediction.experiment_id, prediction.pk])
        return str(request.build_absolute_uri(path))


@extend_schema_view(
    list=document_endpoint("The experiment's prediction jobs", PredictionSerializer),
    retrieve=document_endpoint("A prediction job's progress", PredictionSerializer),
)
class PredictionViewSet(RetrieveModelMixin, BaseListViewSet):
    serializer_class = PredictionSerializer
    parser_classes = [MultiPartParser]
    # In the URL, `pk` identifies the experiment.
    lookup_url_kwarg = "number"

    def get_experiment(self) -> Experiment:
        return get_object_or_404(self.project.experiments, pk=self.kwargs["pk"])

    def get_queryset(self) -> QuerySet[Any]:
        return self.get_experiment().predictions.select_related("job")

    @document_endpoint(
        "Queue a file for the best model to label", PredictionSerializer, status=202, request=PredictionRequest
    )
    def create(self, request: Request, slug: str, pk: int) -> Response:
        experiment = self.get_experiment()
        body = self.parse_body(PredictionRequest)
        prediction = predicting.start_prediction(
            experiment=experiment,
            name=body["file"].name,
            file=body["file"],
            read_options=ReadOptions(id=body["id"], text=tuple(body["text"]), encoding=body["encoding"]),
        )
        return Response(self.get_serializer(prediction).data, 202)

    @document_endpoint("Stop the job, and delete the file and its labels", None, status=204)
    def destroy(self, request: Request, slug: str, pk: int, number: int) -> Response:
        predicting.delete_predictions(Prediction.objects.filter(pk=self.get_object().pk))
        return Response(status=204)

    @document_download("The model's labels, as CSV")
    def download_labels(self, request: Request, slug: str, pk: int, number: int) -> FileResponse:
        prediction = self.get_object()
        if not prediction.labels:
            raise Http404
        return build_file_response(open_stored_file(prediction.labels), "labels.csv")
