"""Adding a layer, and changing how its answers count: the decision rule and the label map."""

from enum import StrEnum

from django.db import transaction

from annotation.models import Layer, Project
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes
from annotation.workflow.guidelines.publishing import publish_guideline
from annotation.workflow.projects.project_setup import build_slug, create_layer
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from taxonomy.label_maps import LabelMap, describe_label_map, validate_label_map


class DecisionRule(StrEnum):
    """How an item without a resolution gets its final label."""

    MAJORITY = "majority"
    UNANIMOUS = "unanimous"


def get_decision_rule(layer: Layer) -> DecisionRule:
    return DecisionRule.MAJORITY if layer.by_majority else DecisionRule.UNANIMOUS


@transaction.atomic
def add_layer(
    *, project: Project, name: str, guideline: Guideline, rule: str | None = None, label_map: LabelMap | None = None
) -> Layer:
    """`rule` defaults to the majority in the layer `votes`, and to unanimity in any other."""
    slug = build_slug(name, "layer")
    project.lock()
    if layer := project.layers.filter(name=slug).first():
        # A repeated request or a second click.
        has_same_rule = rule is None or DecisionRule(rule) == get_decision_rule(layer)
        has_same_map = validate_label_map(guideline, label_map or {}) == layer.label_map
        if has_same_rule and has_same_map and layer.guideline.model_dump() == guideline.model_dump():
            return layer
        raise UserError(f"There is already a layer named “{slug}”. Choose another name.")
    layer = create_layer(project=project, name=slug, guideline=guideline)
    update_layer(layer=layer, rule=rule, label_map=label_map)
    return layer


@transaction.atomic
def update_layer(
    *, layer: Layer, guideline: Guideline | None = None, rule: str | None = None, label_map: LabelMap | None = None
) -> None:
    """Apply the arguments that are not None, and recompute the outcomes. An empty `label_map` removes the map.

    No judgment or resolution changes, so restoring the rule and the map restores every outcome.
    """
    layer.lock()
    if guideline:
        publish_guideline(layer=layer, guideline=guideline, note="Replaced from a file.")
    layer.reload_rules()
    details = []
    if rule is not None and DecisionRule(rule) != get_decision_rule(layer):
        layer.by_majority = rule == DecisionRule.MAJORITY
        details.append(f"Set the rule of {layer.name} to {rule}")
    if label_map is not None and (stored_map := validate_label_map(layer.guideline, label_map)) != layer.label_map:
        layer.label_map = stored_map
        if stored_map:
            details.append(f"Mapped the labels of {layer.name}: {describe_label_map(layer.guideline, stored_map)}")
        else:
            details.append(f"Removed the label map of {layer.name}")
    if not details:
        return
    layer.save(update_fields=["by_majority", "label_map"])
    # A slip that expects a removed group cannot be decided. The experiment can queue it again.
    layer.slips.exclude(expected__in=list(layer.counted_guideline.labels_by_key)).delete()
    outcomes.refresh_layer_outcomes(layer)
    for detail in details:
        audit.record_action(layer.project_id, audit.Action.GUIDELINE, detail)
