"""Listing, starting, pausing and closing rounds."""

import hashlib
from dataclasses import replace
from typing import Any

import orjson
from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, document_endpoint
from annotation.api.resources import LayerQuery
from annotation.api.serializers import RoundSerializer
from annotation.models import Layer, Member, Round
from annotation.models.layer import lock_layers
from annotation.workflow.rounds import lifecycle, sampling
from annotation.workflow.rounds.subrounds import MAX_QUESTION_COUNT, Subquestion
from annotation.workflow.studies.links import MAX_ITEM_LIMIT
from taxonomy.conditions import Condition, FreeTextQuestion
from taxonomy.errors import UserError
from taxonomy.levels import DISPUTED_LEVELS


class ConditionBody(serializers.Serializer[Any]):
    layer = serializers.CharField(help_text="The layer of an earlier question.")
    labels = serializers.ListField(
        child=serializers.CharField(), help_text="The answer must contain one of these keys."
    )


class QuestionBody(serializers.Serializer[Any]):
    layer = serializers.CharField()
    condition = ConditionBody(required=False)


class FreeTextQuestionBody(serializers.Serializer[Any]):
    prompt = serializers.CharField(max_length=200)
    condition = ConditionBody(required=False)


class RoundBody(LayerQuery):
    name = serializers.CharField(max_length=100)
    kind = serializers.ChoiceField([Round.Kind.PILOT.value, Round.Kind.MAIN.value])
    people = serializers.ListField(child=serializers.CharField(), default=list, help_text="Names from GET members/.")
    items = serializers.IntegerField(min_value=1, required=False, help_text="How many to draw. Default: all.")
    levels = serializers.DictField(
        child=serializers.IntegerField(min_value=0),
        required=False,
        help_text="For a layer that explains votes: how many items of each level. Default: all of A0 and A+.",
    )
    seed = serializers.IntegerField(min_value=0, max_value=2**31, default=0)
    split = serializers.CharField(default="")
    draw = serializers.CharField(default="", help_text="Draw the most divided items instead of random ones.")
    judgments_wanted = serializers.IntegerField(
        min_value=1,
        max_value=1000,
        required=False,
        help_text="For each item of a main round. Default: one by each person.",
    )
    shows_votes = serializers.BooleanField(default=True)
    shows_context = serializers.BooleanField(default=False)
    shows_explanations = serializers.BooleanField(default=False, help_text="Show the voters' notes and highlights.")
    split_by = serializers.CharField(default="", help_text="Show the vote split by `group` or `annotator.FIELD`.")
    questions = serializers.ListField(
        child=QuestionBody(), default=list, max_length=MAX_QUESTION_COUNT, help_text="Asked after the layer's question."
    )
    free_text_question = FreeTextQuestionBody(required=False)
    item_limit = serializers.IntegerField(
        min_value=1, max_value=MAX_ITEM_LIMIT, required=False, help_text="Items for each person. It adds a study link."
    )


@extend_schema_view(list=document_endpoint("Rounds", RoundSerializer))
class RoundViewSet(BaseListViewSet):
    serializer_class = RoundSerializer

    def get_queryset(self) -> QuerySet[Any]:
        return Round.objects.filter(layer__project=self.project).select_related("layer", "version")

    @document_endpoint(
        "Start a round. Repeating the request returns the same round", RoundSerializer, status=201, request=RoundBody
    )
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(RoundBody)
        if body["kind"] == Round.Kind.PILOT and "judgments_wanted" in body:
            raise UserError("In a pilot, each person labels every item. Leave out `judgments_wanted`.")
        if "item_limit" in body and "judgments_wanted" not in body:
            raise UserError('`item_limit` adds a study link, which needs `judgments_wanted` and the kind "main".')
        layers = [self.get_layer(question["layer"]) for question in (body, *body["questions"])]
        with transaction.atomic():
            lock_layers(layers)
            digest = hashlib.blake2b(orjson.dumps(body, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()
            round = layers[0].rounds.filter(request_digest=digest).first()
            if round is None:
                round = self._start_round(body, layers)
                round.request_digest = digest
                round.save(update_fields=["request_digest"])
        return Response(self.get_serializer(round).data, status=201)

    @document_endpoint("Resume or reopen a round", RoundSerializer, request=None)
    @action(detail=True, methods=["post"], url_path="open")
    def open_round(self, request: Request, slug: str, pk: int) -> Response:
        return self._set_state(is_open=True)

    @document_endpoint("Pause a round", RoundSerializer, request=None)
    @action(detail=True, methods=["post"], url_path="pause")
    def pause_round(self, request: Request, slug: str, pk: int) -> Response:
        return self._set_state(is_open=True, is_paused=True)

    @document_endpoint("Close a round", RoundSerializer, request=None)
    @action(detail=True, methods=["post"], url_path="close")
    def close_round(self, request: Request, slug: str, pk: int) -> Response:
        return self._set_state(is_open=False)

    def _set_state(self, is_open: bool, is_paused: bool = False) -> Response:
        round = self.get_object()
        lifecycle.set_round_state(round=round, is_open=is_open, is_paused=is_paused)
        return Response(self.get_serializer(round).data)

    def _start_round(self, body: dict[str, Any], layers: list[Layer]) -> Round:
        subquestions = [
            Subquestion(layer, _build_condition(question, layers))
            for layer, question in zip(layers[1:], body["questions"], strict=True)
        ]
        free_text_question = None
        if question := body.get("free_text_question"):
            free_text_question = FreeTextQuestion(
                prompt=question["prompt"], condition=_build_condition(question, layers)
            )
        return lifecycle.start_round(
            layer=layers[0],
            sample=_build_sample(body, layers[0]),
            members=self._find_members(body["people"]),
            judgments_wanted=body.get("judgments_wanted"),
            subquestions=subquestions,
            free_text_question=free_text_question,
            item_limit=body.get("item_limit"),
            **{
                name: body[name]
                for name in ("name", "kind", "shows_votes", "shows_context", "shows_explanations", "split_by")
            },
        )

    def _find_members(self, names: list[str]) -> list[Member]:
        members = {member.annotator.name: member for member in self.project.members.select_related("annotator")}
        for name in names:
            if name not in members:
                raise UserError(f"“{name}” is not a member. GET members/ lists them.")
        return [members[name] for name in dict.fromkeys(names)]


def _build_sample(body: dict[str, Any], layer: Layer) -> sampling.Sample:
    sample = sampling.Sample(seed=body["seed"], split=body["split"], draw=body["draw"])
    available_counts = sampling.count_available_items(layer, body["kind"], sample)
    if sampling.ANY_STRATUM in available_counts:
        if "levels" in body:
            raise UserError(f"The layer “{layer.name}” is not sampled by level. Send `items` instead of `levels`.")
        return replace(sample, counts={sampling.ANY_STRATUM: body.get("items", available_counts[sampling.ANY_STRATUM])})
    counts = body.get("levels", {level: available_counts[level] for level in DISPUTED_LEVELS})
    if "items" in body or not counts.keys() <= available_counts.keys():
        raise UserError(f'The layer “{layer.name}” is sampled by level. Send `levels`, such as {{"A0": 50, "A+": 50}}.')
    return replace(sample, counts=counts)


def _build_condition(question: dict[str, Any], layers: list[Layer]) -> Condition | None:
    if "condition" not in question:
        return None
    layer_names = [layer.name for layer in layers]
    name = question["condition"]["layer"]
    if name not in layer_names:
        raise UserError(f"A condition names the layer “{name}”, which the round does not ask.")
    return Condition(question=layer_names.index(name), labels=question["condition"]["labels"])
