from django.urls import include, path, re_path
from rest_framework.routers import SimpleRouter

from annotation.api import errors, resources, schema
from annotation.api.experiments import ExperimentViewSet
from annotation.api.exports import ArchiveViewSet, ExportViewSet, ReleaseViewSet
from annotation.api.guidelines import GuidelineViewSet
from annotation.api.imports import ImportViewSet
from annotation.api.judgments import JudgmentViewSet
from annotation.api.layers import LayerViewSet
from annotation.api.llm_jobs import LlmJobViewSet
from annotation.api.members import InvitationViewSet, MemberViewSet
from annotation.api.predictions import PredictionViewSet
from annotation.api.resolutions import ResolutionViewSet
from annotation.api.rounds import RoundViewSet
from annotation.api.statistics import AgreementViewSet

root_router = SimpleRouter(use_regex_path=False)
root_router.register("projects", resources.ProjectViewSet, "api-project")

project_router = SimpleRouter(use_regex_path=False)
project_router.register("items", resources.ItemViewSet, "api-item")
project_router.register("annotators", resources.AnnotatorViewSet, "api-annotator")
project_router.register("layers", LayerViewSet, "api-layer")
project_router.register("members", MemberViewSet, "api-member")
project_router.register("invitations", InvitationViewSet, "api-invitation")
project_router.register("guidelines", GuidelineViewSet, "api-guideline")
project_router.register("rounds", RoundViewSet, "api-round")
project_router.register("judgments", JudgmentViewSet, "api-judgment")
project_router.register("resolutions", ResolutionViewSet, "api-resolution")
project_router.register("final-labels", resources.FinalLabelViewSet, "api-final-label")
project_router.register("agreement", AgreementViewSet, "api-agreement")
project_router.register("imports", ImportViewSet, "api-import")
project_router.register("exports", ExportViewSet, "api-export")
project_router.register("releases", ReleaseViewSet, "api-release")
project_router.register("archives", ArchiveViewSet, "api-archive")
project_router.register("llm-jobs", LlmJobViewSet, "api-llm-job")
project_router.register("experiments", ExperimentViewSet, "api-experiment")
project_router.register("experiments/<int:pk>/predictions", PredictionViewSet, "api-prediction")

project_urlpatterns = [
    # The router would bind this path to a `list` action, but the response is a single document.
    path("agreement/", AgreementViewSet.as_view({"get": "get_document"})),
    *project_router.urls,
    # The router would append a slash to these file names.
    path("experiments/<int:pk>/files/<str:name>", ExperimentViewSet.as_view({"get": "download_file"})),
    path(
        "experiments/<int:pk>/predictions/<int:number>/labels.csv",
        PredictionViewSet.as_view({"get": "download_labels"}),
        name="api-prediction-labels",
    ),
]
urlpatterns = [
    path("docs/", schema.show_api_docs, name="api-docs"),
    path("v1/schema/", schema.serve_schema, name="api-schema"),
    path("v1/", include(root_router.urls)),
    path("v1/projects/<slug:slug>/", include(project_urlpatterns)),
    re_path(r"", errors.handle_unknown_endpoint, name="api-unknown"),
]
