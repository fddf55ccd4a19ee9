"""Publishing a layer's guideline."""

from django.db import transaction

from annotation.models import GuidelineVersion, Layer
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes
from annotation.workflow.guidelines.decided_cases import filter_stale_cases
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import Guideline
from taxonomy.label_maps import apply_label_map
from taxonomy.validation import build_guideline, check_distinct_names


@transaction.atomic
def publish_guideline(*, layer: Layer, guideline: Guideline, note: str = "") -> GuidelineVersion:
    """Store `guideline` as the next version of `layer`. If it equals the latest version, return that one."""
    layer.lock()
    guideline = filter_stale_cases(layer, guideline)
    latest_version = layer.versions.order_by("number").last()
    if latest_version and latest_version.guideline.model_dump() == guideline.model_dump():
        return latest_version
    check_distinct_names(guideline, latest_version.guideline if latest_version else None)
    if latest_version and layer.rounds.exists():
        _check_backward_compatibility(layer, latest_version.guideline, guideline)
    number = latest_version.number + 1 if latest_version else 1
    layer.version = layer.versions.create(number=number, document=guideline.model_dump_json(), note=note)
    # A merge changes what stored answers count as. Under a label map, so can a new or renamed label.
    # A new point on a scale can change levels and medians.
    layer.reload_rules()
    if latest_version and _get_counted_keys(layer, latest_version.guideline) != _get_counted_keys(layer, guideline):
        outcomes.refresh_layer_outcomes(layer)
    audit.record_action(layer.project_id, audit.Action.GUIDELINE, f"Published version {number} of {layer.name}")
    return layer.version


@transaction.atomic
def rename_labels(*, layer: Layer, names: dict[str, str], positive: str | None) -> GuidelineVersion:
    """Publish new display names. `names` maps label keys to names; keys, answers and statistics do not change."""
    layer.lock()
    layer.refresh_from_db(fields=["draft"])
    if layer.draft:
        raise UserError("The guideline has a draft, which would undo these names. Name the labels there instead.")
    document = layer.guideline.model_dump()
    document["positive"] = positive
    for label in document["labels"]:
        label["name"] = names.get(label["key"], label["name"])
    return publish_guideline(layer=layer, guideline=build_guideline(document), note="Named the labels.")


def _get_counted_keys(layer: Layer, guideline: Guideline) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the successor of each merged or mapped label, and the points of a scale."""
    counted_guideline = apply_label_map(guideline, layer.label_map)
    return counted_guideline.successors, counted_guideline.scale.points if counted_guideline.scale else ()


def _check_backward_compatibility(layer: Layer, old: Guideline, new: Guideline) -> None:
    if new.shape != old.shape:
        raise UserError(
            Message(
                "shape_mismatch",
                "The layer “$layer_name” holds $expected answers, not $actual ones. Use a new $layer.",
                layer_name=layer.name,
                expected=old.shape,
                actual=new.shape,
                layer=OptionName("layer"),
            )
        )
    missing_keys = [key for key in old.labels_by_key if key not in new.labels_by_key]
    if missing_keys:
        problem = f"The layer “{layer.name}” has labels that this scheme lacks: {', '.join(missing_keys)}."
        raise UserError(
            Message(
                "missing_labels",
                "$problem Add them to it, or use a new $layer.",
                problem=problem,
                layer=OptionName("layer"),
            )
        )
