"""Serializers of the read-only resources."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotation.models import Annotator, GuidelineVersion, Item, Judgment, Layer, Outcome, Project, Resolution, Round
from annotation.workflow.projects.layers import get_decision_rule
from taxonomy.guideline import unpack_answer
from taxonomy.scales import compute_rating_moments


@extend_schema_field({"type": "array", "items": {"type": "string"}})
class LabelListField(serializers.ReadOnlyField):
    def to_representation(self, value: str) -> Any:
        return unpack_answer(value)


class LayerSerializer(serializers.ModelSerializer[Layer]):
    shape = serializers.CharField(source="guideline.shape")
    guideline_version = serializers.IntegerField(source="version.number")
    rule = serializers.SerializerMethodField()
    label_map = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))

    class Meta:
        model = Layer
        fields = ["name", "shape", "rule", "by_majority", "label_map", "guideline_version", "target_kappa"]

    def get_rule(self, layer: Layer) -> str:
        return get_decision_rule(layer)


class ProjectSerializer(serializers.ModelSerializer[Project]):
    items = serializers.IntegerField(source="items.count")
    layers = LayerSerializer(many=True)

    class Meta:
        model = Project
        fields = ["slug", "name", "items", "layers", "created_at"]


class ItemSerializer(serializers.ModelSerializer[Item]):
    texts = serializers.SerializerMethodField()
    metadata = serializers.DictField()

    class Meta:
        model = Item
        fields = ["key", "split", "texts", "context", "document", "position", "metadata"]

    def get_texts(self, item: Item) -> dict[str, str]:
        return dict(item.texts)


class AnnotatorSerializer(serializers.ModelSerializer[Annotator]):
    class Meta:
        model = Annotator
        fields = ["name", "is_model", "group", "exclusion"]


class GuidelineSerializer(serializers.ModelSerializer[GuidelineVersion]):
    layer = serializers.CharField(source="layer.name")
    guideline = serializers.SerializerMethodField()

    class Meta:
        model = GuidelineVersion
        fields = ["layer", "number", "note", "published_at", "guideline"]

    def get_guideline(self, version: GuidelineVersion) -> dict[str, Any]:
        return version.guideline.model_dump(mode="json")


class RoundSerializer(serializers.ModelSerializer[Round]):
    layer = serializers.CharField(source="layer.name")
    guideline_version = serializers.IntegerField(source="version.number")
    sample = serializers.DictField()

    class Meta:
        model = Round
        fields = [
            "id",
            "parent",
            "layer",
            "name",
            "kind",
            "guideline_version",
            "size",
            "judgments_wanted",
            "item_limit",
            "sample",
            "has_people",
            "is_open",
            "is_paused",
            "shows_votes",
            "shows_explanations",
            "split_by",
            "shows_context",
            "shows_suggestions",
            "created_at",
        ]


class JudgmentSerializer(serializers.ModelSerializer[Judgment]):
    item = serializers.CharField(source="item.key")
    annotator = serializers.CharField(source="annotator.public_name", allow_null=True, help_text="Null if anonymous.")
    by_model = serializers.BooleanField(source="annotator.is_model")
    excluded = serializers.CharField(source="annotator.exclusion", allow_blank=True)
    round = serializers.CharField(source="round.name")
    labels = LabelListField(source="answer")
    blind_labels = LabelListField(source="blind_answer")

    class Meta:
        model = Judgment
        fields = [
            "item",
            "annotator",
            "by_model",
            "excluded",
            "round",
            "labels",
            "blind_labels",
            "unsure",
            "note",
            "question",
            "suggestion",
            "highlights",
            "seconds",
            "repeat",
            "surplus",
            "revision",
            "saved_at",
        ]


class ResolutionSerializer(serializers.ModelSerializer[Resolution]):
    item = serializers.CharField(source="item.key")
    labels = LabelListField(source="answer")
    decided_by = serializers.CharField(source="decided_by.name")
    guideline_version = serializers.IntegerField(source="version_number")

    class Meta:
        model = Resolution
        fields = ["item", "labels", "reason", "guideline_version", "decided_by", "decided_at", "undone_at"]


class FinalLabelSerializer(serializers.ModelSerializer[Outcome]):
    item = serializers.CharField(source="item.key")
    labels = LabelListField(source="final")
    votes = serializers.DictField(child=serializers.IntegerField())
    basis = serializers.CharField(allow_blank=True)
    rating_mean = serializers.SerializerMethodField(help_text="Null unless the answers are ratings.")
    rating_std = serializers.SerializerMethodField(help_text="The sample standard deviation of two or more ratings.")

    class Meta:
        model = Outcome
        fields = ["item", "labels", "basis", "by_model", "level", "votes", "rating_mean", "rating_std"]

    def get_rating_mean(self, outcome: Outcome) -> float | None:
        return compute_rating_moments(outcome.votes).mean if outcome.has_ratings else None

    def get_rating_std(self, outcome: Outcome) -> float | None:
        return compute_rating_moments(outcome.votes).standard_deviation if outcome.has_ratings else None
