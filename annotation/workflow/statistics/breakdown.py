"""Agreement broken down by label, annotator, annotator group or item attribute."""

from collections import Counter
from itertools import combinations

from annotation.agreement import annotators, breakdowns
from annotation.agreement.breakdowns import SubsetAgreement
from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.models import Outcome
from annotation.models.item import MetadataText
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.projects.annotator_groups import ATTRIBUTE_PREFIX, get_dimension_name, load_annotator_groups
from annotation.workflow.projects.project_setup import get_level_layer_id, has_explained_levels
from annotation.workflow.statistics.selection import JudgmentSelection
from taxonomy.errors import UserError

METADATA_PREFIX = "meta."
MAX_GROUPS_COMPARED = 10


def get_breakdown_dimensions(selection: JudgmentSelection) -> dict[str, str]:
    """Return the valid values of `compute_breakdown`'s `dimension`, each with its title."""
    dimensions = {"label": "Label"}
    if selection.guideline.categories:
        dimensions = {"label": "Subtype", "category": "Category"}
    dimensions["annotator"] = "Annotator"
    if any(selection.annotator_groups):
        dimensions["group"] = "Group"
    for dimension in load_annotator_groups(selection.layer.project):
        if dimension.startswith(ATTRIBUTE_PREFIX):
            dimensions[dimension] = f"Annotators’ {get_dimension_name(dimension)}"
    # Only another layer's levels: a layer's own levels are computed from the answers being measured.
    if has_explained_levels(selection.layer):
        dimensions["level"] = "Agreement level of the votes"
    dimensions["split"] = "Split"
    for field in filter(None, selection.layer.project.metadata_fields):
        dimensions[METADATA_PREFIX + field] = field
    return dimensions


def compute_breakdown(
    selection: JudgmentSelection, dimension: str, includes_small_groups: bool = True
) -> list[SubsetAgreement]:
    """`includes_small_groups` applies to annotator attributes, whose small groups can identify their members."""
    if dimension == "subtype":
        dimension = "label"
    dimensions = get_breakdown_dimensions(selection)
    if dimension not in dimensions:
        raise UserError(f"This layer cannot be broken down by “{dimension}”. Choose from: {', '.join(dimensions)}.")
    if dimension in ("label", "category"):
        summary = selection.with_level("subtype" if dimension == "label" else "category").summary
        return breakdowns.compute_agreement_by_label(summary.primary_ratings, summary.labels)
    if dimension == "annotator":
        return _compute_annotator_breakdown(selection)
    if dimension == "group":
        return _compute_group_breakdown(selection, selection.annotator_groups)
    if dimension.startswith(ATTRIBUTE_PREFIX):
        return _compute_group_breakdown(selection, _list_group_names(selection, dimension, includes_small_groups))
    value_by_item = _load_item_values(selection, dimension)
    return breakdowns.compute_agreement_by_item_value(selection.summary.primary_ratings, value_by_item)


def load_vote_levels(selection: JudgmentSelection) -> dict[int, str]:
    """Return the agreement level of the votes by item id, except for items that are hidden from the viewer."""
    layer_id = get_level_layer_id(selection.layer)
    if layer_id is None:
        return {}
    outcomes = Outcome.objects.filter(layer=layer_id).exclude(build_hidden_filter(selection.viewer, layer_id))
    return dict(outcomes.values_list("item_id", "level"))


def _compute_annotator_breakdown(selection: JudgmentSelection) -> list[SubsetAgreement]:
    agreements = [
        comparison.to_subset_agreement(selection.annotator_names[comparison.annotator])
        for comparison in annotators.iterate_peer_comparisons(selection.summary.identified_ratings)
    ]
    return sorted(agreements, key=lambda agreement: -agreement["judgments"])


def _compute_group_breakdown(selection: JudgmentSelection, annotator_groups: list[str]) -> list[SubsetAgreement]:
    """Return agreement within each group and between pairs. `annotator_groups` has one entry per annotator."""
    names = sorted(set(annotator_groups) - {""})
    ratings = {name: selection.get_group_ratings(name, annotator_groups) for name in names}
    agreements = [breakdowns.compute_subset_agreement(name, ratings[name].count_matrix) for name in names]
    if len(names) <= MAX_GROUPS_COMPARED:
        for first, second in combinations(names, 2):
            title = f"{first} with {second}"
            agreements.append(breakdowns.compute_agreement_between(title, ratings[first], ratings[second]))
    return agreements


def _load_item_values(selection: JudgmentSelection, dimension: str) -> dict[int, str]:
    if dimension == "level":
        return load_vote_levels(selection)
    items = selection.layer.project.items
    if dimension == "split":
        return dict(items.values_list("pk", "split"))
    return dict(items.values_list("pk", MetadataText(dimension.removeprefix(METADATA_PREFIX))))


def _list_group_names(selection: JudgmentSelection, dimension: str, includes_small_groups: bool) -> list[str]:
    name_by_annotator = load_annotator_groups(selection.layer.project)[dimension]
    names = [name_by_annotator.get(pk, "") for pk in selection.annotator_ids]
    sizes = Counter(names)
    return [name if includes_small_groups or sizes[name] >= MIN_GROUP_SIZE else "" for name in names]
