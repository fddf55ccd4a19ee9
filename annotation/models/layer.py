import json
from functools import cached_property, lru_cache

from django.db import connection, models

from annotation.db.prepared import prepare_query
from annotation.models.layer_change import record_layer_changes
from annotation.models.project import Project, check_no_pending_import
from taxonomy.guideline import Guideline
from taxonomy.label_maps import apply_label_map

VOTES_LAYER = "votes"
REASONS_LAYER = "reasons"
# Increment this when a release changes how slots, progress or outcomes follow from judgments and resolutions.
# Each layer with a lower `rules_version` is then recomputed once, by workflow/operations/recomputation.py.
RULES_VERSION = 2


class Layer(models.Model):
    """One labelling task over a project's items, with its own guideline, rounds and outcomes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="layers", db_index=False)
    name = models.CharField(max_length=60)
    by_majority = models.BooleanField(default=False)
    # Group name to the keys of the labels that count as that group. See taxonomy/label_maps.py.
    label_map = models.JSONField(default=dict)
    explains = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    target_kappa = models.FloatField(default=0.7)
    # The guideline that is being edited, as JSON. Empty when there is none.
    draft = models.TextField(blank=True)
    # The keys that occur in `Judgment.extra`.
    extra_fields = models.JSONField(default=list)
    # The RULES_VERSION by which its derived rows were computed. 0 in data from before this column existed.
    rules_version = models.PositiveSmallIntegerField(db_default=0)

    class Meta:
        ordering = [models.Case(models.When(name=VOTES_LAYER, then=0), default=1), "id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_layer_per_name")]

    @cached_property
    def version(self) -> "GuidelineVersion":
        return _fetch_latest_version(self.pk)[0]

    @property
    def guideline(self) -> Guideline:
        """The newest guideline. It contains every label that the layer's rounds have used."""
        return self.version.guideline

    @property
    def counted_guideline(self) -> Guideline:
        """The scheme of outcomes and statistics: the newest guideline or, under a label map, its nominal groups.

        Its `resolve_merged_labels` converts a judgment's answer. It can display both labels and groups.
        """
        if not self.label_map:
            return self.guideline
        return _apply_label_map_json(self.version.document, json.dumps(self.label_map, sort_keys=True))

    @property
    def draft_guideline(self) -> Guideline:
        """The draft, or the newest guideline if there is no draft."""
        return _parse_guideline_json(self.draft) if self.draft else self.guideline

    def get_published_case_keys(self) -> set[str]:
        """Return the keys of the items that any version has shown as decided cases, including removed cases."""
        versions = self.versions.all() if self.version.number > 1 else [self.version]
        return {key for version in versions for key in version.guideline.case_item_keys}

    def reload_rules(self) -> None:
        """Reload the guideline, the label map and `by_majority`, which a lead may have changed before `lock`."""
        reload_layer_rules([self])

    def lock(self) -> None:
        """Lock the layer's row until the transaction ends, and log a change, which invalidates ETags."""
        lock_layers([self])


def reload_layer_rules(layers: list[Layer]) -> None:
    versions = _fetch_latest_versions_with_layers([layer.pk for layer in layers])
    versions_by_layer = {version.layer_id: version for version in versions}
    for layer in layers:
        layer.version = versions_by_layer[layer.pk]
        layer.by_majority = layer.version.layer.by_majority
        layer.label_map = layer.version.layer.label_map


def lock_layers(layers: list[Layer], logs_change: bool = True) -> None:
    """Lock `layers` in their default ordering. On SQLite, a transaction already has the write lock."""
    if not layers:
        return
    layer_ids = [layer.pk for layer in layers]
    if connection.features.has_select_for_update:
        rows = Layer.objects.select_for_update(no_key=True).values("pk")
        if len(layers) == 1:
            rows.get(pk=layer_ids[0])
        else:
            list(rows.filter(pk__in=layer_ids))
    check_no_pending_import(layers[0].project_id)
    if logs_change:
        record_layer_changes(layer_ids)


class GuidelineVersion(models.Model):
    """An immutable published guideline."""

    layer = models.ForeignKey(Layer, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    document = models.TextField()
    note = models.TextField(blank=True)
    published_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["layer", "number"], name="one_version_per_number")]

    @property
    def guideline(self) -> Guideline:
        return _parse_guideline_json(self.document)


@prepare_query
def _fetch_latest_version(layer_id: int) -> models.QuerySet[GuidelineVersion]:
    return GuidelineVersion.objects.filter(layer=layer_id).order_by("-number")[:1]


@prepare_query
def _fetch_latest_versions_with_layers(layer_ids: list[int]) -> models.QuerySet[GuidelineVersion]:
    later_versions = GuidelineVersion.objects.filter(
        layer=models.OuterRef("layer"), number__gt=models.OuterRef("number")
    )
    versions = GuidelineVersion.objects.filter(~models.Exists(later_versions), layer__in=layer_ids)
    return versions.select_related("layer")


@lru_cache(maxsize=64)
def _apply_label_map_json(document: str, label_map_json: str) -> Guideline:
    return apply_label_map(_parse_guideline_json(document), json.loads(label_map_json))


@lru_cache(maxsize=64)
def _parse_guideline_json(document: str) -> Guideline:
    return Guideline.model_validate_json(document)
