"""The document of `agreement --by` and of the groups endpoint."""

from typing import TypedDict

from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.workflow.statistics import group_splits
from annotation.workflow.statistics.group_splits import ReasonSplit
from annotation.workflow.statistics.group_text import describe_test
from annotation.workflow.statistics.groups import GroupAnalysis, GroupStatistics, GroupTest

MAX_LISTED_ITEMS = 50


class ItemSplitScore(TypedDict):
    item: str
    split: float


class GroupComparison(TypedDict):
    # These three are None if no annotator has a group or an attribute.
    by: str | None
    p_value: float | None
    adjusted_p_value: float | None
    verdict: str
    groups: list[GroupStatistics]
    # The annotators with no value, and those whose group is withheld.
    unlisted_annotators: int
    tests: list[GroupTest]
    reasons: list[ReasonSplit]
    divided_items: list[ItemSplitScore]


def build_group_comparison(analysis: GroupAnalysis, by: str, *, includes_small_groups: bool = True) -> GroupComparison:
    """A small group's counts can identify its members. No item has votes by group, for the same reason."""
    dimension = analysis.resolve_dimension(by)
    test = analysis.tests.get(dimension)
    groups = analysis.get_statistics(dimension)
    if not includes_small_groups:
        groups = [group for group in groups if group["annotators"] >= MIN_GROUP_SIZE]
    scores = dict(list(group_splits.compute_split_scores(analysis, dimension).items())[:MAX_LISTED_ITEMS])
    key_by_item_id = dict(analysis.selection.layer.project.items.filter(pk__in=scores).values_list("pk", "key"))
    return {
        "by": dimension or None,
        "p_value": test["p_value"] if test else None,
        "adjusted_p_value": test["adjusted_p_value"] if test else None,
        "verdict": ". ".join(describe_test(test)) if test else "No annotator has a group or an attribute.",
        "groups": groups,
        "unlisted_annotators": len(analysis.selection.annotator_ids) - sum(group["annotators"] for group in groups),
        "tests": list(analysis.tests.values()),
        "reasons": group_splits.compare_reasons(analysis, dimension),
        "divided_items": [{"item": key_by_item_id[item_id], "split": score} for item_id, score in scores.items()],
    }
