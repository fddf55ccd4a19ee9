"""Agreement endpoints."""

import hashlib
from collections.abc import Callable
from typing import Any, TypedDict

from django.http import HttpResponseBase
from django.utils.decorators import method_decorator
from django.utils.http import parse_etags
from django.views.decorators.cache import cache_control
from drf_spectacular.plumbing import resolve_type_hint
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.agreement.alternative_annotator import DEFAULT_EPSILON
from annotation.agreement.breakdowns import SubsetAgreement
from annotation.agreement.confusions import ConfusedLabelPair
from annotation.agreement.pairs import PairAgreement
from annotation.api.authentication import get_request_token
from annotation.api.base import BaseViewSet, ViewMethod, document_endpoint
from annotation.api.list_downloads import build_list_download, get_download_format
from annotation.api.resources import LayerQuery
from annotation.workflow import statistics
from annotation.workflow.change_log import compute_project_version
from annotation.workflow.statistics import (
    JudgmentSelection,
    advice,
    aggregates,
    breakdown,
    distribution,
    methods_text,
    retest,
    trends,
)
from annotation.workflow.statistics.group_document import GroupComparison, build_group_comparison
from annotation.workflow.statistics.groups import GroupAnalysis
from annotation.workflow.statistics.model_comparison import ModelsDocument, compare_models
from annotation.workflow.statistics.model_selection import select_models
from annotation.workflow.statistics.selection import StatisticScope


class SelectionQuery(LayerQuery):
    round = serializers.CharField(default="", help_text="A round's name. By default, the layer's usual rounds.")
    level = serializers.CharField(default="subtype", help_text="subtype or category.")


class PagedQuery(SelectionQuery):
    page = serializers.IntegerField(min_value=1, required=False)


class BreakdownQuery(PagedQuery):
    by = serializers.CharField(
        default="label", help_text="label, category, annotator, group, level, split, meta.FIELD or annotator.FIELD."
    )


class GroupsQuery(SelectionQuery):
    by = serializers.CharField(default="", help_text="group or annotator.FIELD. By default, the one with the lowest p.")


class ComparisonQuery(SelectionQuery):
    a = serializers.CharField(help_text="round:NAME or group:NAME.")
    b = serializers.CharField(help_text="round:NAME or group:NAME.")


class RetestQuery(SelectionQuery):
    round = serializers.HiddenField(default="")  # type: ignore[assignment]
    a = serializers.CharField(help_text="The first round's name.")
    b = serializers.CharField(help_text="The name of the round that repeats its items.")


class ModelsQuery(SelectionQuery):
    epsilon = serializers.FloatField(
        default=DEFAULT_EPSILON, help_text="The alternative annotator test's margin in a model's favour, from 0 to 0.3."
    )
    assume_random = serializers.BooleanField(
        default=False, help_text="Estimate label shares from imported rounds, as if they were a random sample."
    )


class MethodsResponse(TypedDict):
    paragraph: str


class PagedStatisticResponse(StatisticScope):
    count: int
    next: str | None
    previous: str | None


class StatisticPagination(PageNumberPagination):
    page_size = 200


def document_statistic(
    summary: str, result_type: Any, query: type[SelectionQuery] = SelectionQuery
) -> Callable[[ViewMethod], ViewMethod]:
    """Document a response that has the keys of `StatisticScope` and of `result_type`."""
    schema = _merge_object_schemas(resolve_type_hint(StatisticScope), resolve_type_hint(result_type))
    return document_endpoint(summary, schema, query)


def document_paged_statistic(
    summary: str, result_type: Any, query: type[PagedQuery] = PagedQuery
) -> Callable[[ViewMethod], ViewMethod]:
    """Document a page whose `results` is a list of `result_type`."""
    results_schema = {
        "properties": {"results": {"type": "array", "items": resolve_type_hint(result_type)}},
        "required": ["results"],
    }
    schema = _merge_object_schemas(resolve_type_hint(PagedStatisticResponse), results_schema)
    return document_endpoint(summary, schema, query)


def _merge_object_schemas(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": first["properties"] | second["properties"],
        "required": sorted({*first["required"], *second["required"]}),
    }


class _NotModifiedError(Exception):
    """Skips the action, as any exception from `initial` does."""


# A statistic that reads the whole layer, not the selected rounds, responds with `layer_scope`.
@method_decorator(cache_control(private=True, no_cache=True), name="dispatch")
class AgreementViewSet(BaseViewSet):
    list_actions = (
        "list_pairs",
        "list_subsets",
        "list_label_confusions",
        "list_annotator_warnings",
        "list_competences",
        "list_aggregated_labels",
        "list_bimodal_items",
    )

    etag = ""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # The version is read before the data, so a response is never older than its ETag.
        state = (compute_project_version(self.project), get_request_token(request).digest, request.get_full_path())
        self.etag = f'"{hashlib.blake2b(repr(state).encode(), digest_size=16).hexdigest()}"'
        # Compression makes an ETag weak.
        known_etags = [etag.removeprefix("W/") for etag in parse_etags(request.headers.get("If-None-Match", ""))]
        if self.etag in known_etags and request.method in ("GET", "HEAD"):
            raise _NotModifiedError

    def handle_exception(self, exc: Exception) -> Response:
        return Response(status=304) if isinstance(exc, _NotModifiedError) else super().handle_exception(exc)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        if response.status_code in (200, 304):
            response["ETag"] = self.etag
        return response

    @document_statistic("The agreement document", statistics.AgreementDocument)
    def get_document(self, request: Request, slug: str) -> Response:
        selection = self._select_judgments(self.parse_query(SelectionQuery))
        return Response({**selection.scope, **selection.agreement_document})

    @document_paged_statistic("Cohen's kappa for every pair", PairAgreement)
    @action(detail=False, url_path="pairs")
    def list_pairs(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(selection, selection.summary.pairs, PairAgreement)

    @document_paged_statistic("Agreement, broken down", SubsetAgreement, BreakdownQuery)
    @action(detail=False, url_path="breakdown")
    def list_subsets(self, request: Request, slug: str) -> HttpResponseBase:
        query = self.parse_query(BreakdownQuery)
        selection = self._select_judgments(query)
        subsets = breakdown.compute_breakdown(selection, query["by"], self._can_read_small_groups())
        return self._build_paged_response(selection, subsets, SubsetAgreement)

    @document_statistic("Groups of annotators compared", GroupComparison, GroupsQuery)
    @action(detail=False, url_path="groups")
    def get_group_comparison(self, request: Request, slug: str) -> Response:
        query = self.parse_query(GroupsQuery)
        selection = self._select_judgments(query)
        comparison = build_group_comparison(
            GroupAnalysis(selection), query["by"], includes_small_groups=self._can_read_small_groups()
        )
        return Response({**selection.scope, **comparison})

    @document_paged_statistic("Pairs of labels, by the agreement to gain", ConfusedLabelPair)
    @action(detail=False, url_path="fixes")
    def list_label_confusions(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(selection, advice.find_label_confusions(selection), ConfusedLabelPair)

    @document_paged_statistic("Annotators who drift, rush or stand apart", advice.AnnotatorWarning)
    @action(detail=False, url_path="attention")
    def list_annotator_warnings(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(selection, advice.find_annotator_warnings(selection), advice.AnnotatorWarning)

    @document_statistic("Whether the annotators fall into two camps", advice.AnnotatorClusters)
    @action(detail=False, url_path="camps")
    def get_annotator_clusters(self, request: Request, slug: str) -> Response:
        selection = self._select_judgments(self.parse_query(SelectionQuery))
        return Response({**selection.scope, **advice.find_annotator_clusters(selection)})

    @document_paged_statistic("Each annotator's competence", aggregates.AnnotatorCompetence)
    @action(detail=False, url_path="competence")
    def list_competences(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(
            selection, aggregates.compute_competences(selection), aggregates.AnnotatorCompetence
        )

    @document_paged_statistic("Labels by majority, Dawid–Skene and MACE", aggregates.AggregatedLabel)
    @action(detail=False, url_path="aggregated-labels")
    def list_aggregated_labels(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(
            selection, aggregates.compute_aggregated_labels(selection), aggregates.AggregatedLabel
        )

    @document_statistic("The distribution of the final labels", distribution.LabelDistribution)
    @action(detail=False, url_path="distribution")
    def get_label_distribution(self, request: Request, slug: str) -> Response:
        selection = self._select_judgments(self.parse_query(SelectionQuery))
        return Response({**selection.layer_scope, **distribution.compute_label_distribution(selection)})

    @document_paged_statistic("Items with bimodal ratings", distribution.BimodalItem)
    @action(detail=False, url_path="split-items")
    def list_bimodal_items(self, request: Request, slug: str) -> HttpResponseBase:
        selection = self._select_judgments(self.parse_query(PagedQuery))
        return self._build_paged_response(
            selection, distribution.find_bimodal_items(selection), distribution.BimodalItem
        )

    @document_statistic("Agreement from round to round", trends.AgreementTrend)
    @action(detail=False, url_path="trend")
    def get_trend(self, request: Request, slug: str) -> Response:
        selection = self._select_judgments(self.parse_query(SelectionQuery))
        return Response({**selection.layer_scope, **trends.compute_agreement_trend(selection)})

    @document_statistic("Two rounds or groups compared", trends.AgreementComparison, ComparisonQuery)
    @action(detail=False, url_path="comparison")
    def get_comparison(self, request: Request, slug: str) -> Response:
        query = self.parse_query(ComparisonQuery)
        selection = self._select_judgments(query)
        return Response({**selection.layer_scope, **trends.compare_agreement(selection, query["a"], query["b"])})

    @document_statistic("Each person's agreement with themselves in two rounds", retest.RetestDocument, RetestQuery)
    @action(detail=False, url_path="retest")
    def get_retest(self, request: Request, slug: str) -> Response:
        query = self.parse_query(RetestQuery)
        return Response(retest.compute_retest(self._select_judgments(query), query["a"], query["b"]))

    @document_statistic("Each model annotator against the people", ModelsDocument, ModelsQuery)
    @action(detail=False, url_path="models")
    def get_model_comparison(self, request: Request, slug: str) -> Response:
        query = self.parse_query(ModelsQuery)
        selection = select_models(self._select_judgments(query), has_named_round=bool(query["round"]))
        document = compare_models(selection, epsilon=query["epsilon"], assume_random=query["assume_random"])
        return Response({**selection.people.scope, **document})

    @document_statistic("A methods paragraph", MethodsResponse)
    @action(detail=False, url_path="methods")
    def get_methods_paragraph(self, request: Request, slug: str) -> Response:
        selection = self._select_judgments(self.parse_query(SelectionQuery))
        return Response({**selection.scope, "paragraph": methods_text.build_methods_paragraph(selection)})

    def _select_judgments(self, query: dict[str, Any]) -> JudgmentSelection:
        return statistics.select_judgments(
            layer=self.get_layer(query["layer"]), round_name=query["round"], level=query["level"], viewer=self.viewer
        )

    def _can_read_small_groups(self) -> bool:
        """A token that may write can export every attribute. One made by a command returns what the command prints."""
        return get_request_token(self.request).can_write or self.viewer is None

    def _build_paged_response(self, selection: JudgmentSelection, results: Any, result_type: Any) -> HttpResponseBase:
        if file_format := get_download_format(self.request):
            empty_columns = resolve_type_hint(result_type)["properties"]
            return build_list_download(self.request, results[:], file_format, empty_columns)
        paginator = StatisticPagination()
        page: list[Any] | None = paginator.paginate_queryset(results, self.request)
        return Response({**selection.scope, **paginator.get_paginated_response(page).data})
