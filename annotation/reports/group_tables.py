"""The tables of the Groups page. Each takes the analysis and a dimension, which is "" if there are no groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.agreement.groups.splits import MIN_ANNOTATOR_COUNT, MIN_ITEM_COUNT
from annotation.reports.cells import DecimalCell, IntervalCell, PercentCell, build_labels_column
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.statistics import group_splits, group_text
from annotation.workflow.statistics.groups import GroupAnalysis, GroupTest
from modeling.results.table import Cell, Column, Row, Table, ValueCell
from taxonomy.guideline import unpack_answer

_GROUP_COLUMN = Column("Group", is_text=True)


@dataclass(frozen=True)
class PValueCell(Cell):
    p_value: float | None

    def to_text(self) -> str:
        return "–" if self.p_value is None else group_text.format_p_value(self.p_value)

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.p_value}

    def to_latex(self) -> str:
        return "--" if self.p_value is None else f"${self.to_text()}$"


def build_groups_table(analysis: GroupAnalysis, dimension: str, max_label_count: int | None = None) -> Table:
    """A row per group or, if several labels are compared, per label and group."""
    keys = analysis.rank_value_keys(dimension)
    is_share = analysis.scale is None
    guideline = analysis.selection.guideline
    columns = [_GROUP_COLUMN, Column("Annotators"), Column("Judgments")]
    mean_title = "Share" if is_share else "Mean rating"
    if len(keys) > 1:
        columns.insert(0, build_labels_column("Label", guideline))
    elif is_share and keys:
        mean_title = f"Share of “{guideline.format_answer((keys[0],))}”"
    columns += [
        _build_interval_column(mean_title, is_share=is_share),
        _build_interval_column("Offset from the others", is_share=is_share, is_signed=True),
    ]
    groups = analysis.get_statistics(dimension)
    rows = []
    for key in keys[:max_label_count]:
        for group in groups:
            cells = [group["name"], group["annotators"], group["judgments"]]
            cells += [group["estimates"][key], group["offsets"][key]]
            rows.append(Row([key, *cells] if len(keys) > 1 else cells))
    notes = []
    if any(group["annotators"] < MIN_GROUP_SIZE for group in groups):
        notes.append(f"Groups of fewer than {MIN_GROUP_SIZE} have no interval, and are left out of the test.")
    if missing_count := len(analysis.selection.annotator_ids) - sum(group["annotators"] for group in groups):
        notes.append(f"With no value, and counted among the others: {format_count(missing_count, 'annotator')}.")
    if len(keys[:max_label_count]) < len(keys):
        notes.append("These labels differ most between the groups. The downloads have the rest.")
    description = (
        "The offset compares a group with the other annotators on the same items"
        f"{', in percentage points' if is_share else ''}. Intervals are over annotators."
    )
    return Table(f"Answers by {_get_name(dimension)}", columns, rows, description, notes)


def build_group_agreement_table(analysis: GroupAnalysis, dimension: str) -> Table:
    columns = [_GROUP_COLUMN, *map(_build_interval_column, ("Within the group", "With the others"))]
    rows = [
        Row([group["name"], group["agreement_within"], group["agreement_between"]])
        for group in analysis.get_statistics(dimension)
    ]
    description = (
        f"Krippendorff’s alpha within a group, and Cohen’s kappa with the others"
        f"{', both with ordinal weights' if analysis.scale else ''}. "
        "A group with its own reading of the task agrees more within. Intervals are over annotators."
    )
    return Table("Agreement within and between groups", columns, rows, description)


def build_group_tests_table(analysis: GroupAnalysis, dimension: str) -> Table:
    columns = [
        Column("Attribute", is_text=True),
        Column("Result", is_text=True),
        Column("Groups"),
        Column("Annotators"),
        Column("Variance explained", build_cell=lambda share: ValueCell(None) if share is None else PercentCell(share)),
        Column("p", build_cell=PValueCell),
        Column("Adjusted p", build_cell=PValueCell),
    ]
    rows = []
    for by, test in analysis.tests.items():
        counts = [len(analysis.groupings[by].large_group_names), test["tested_annotators"]]
        scores = [test["variance_share"], test["p_value"], test["adjusted_p_value"]]
        rows.append(Row([get_dimension_name(by), _summarize_test(test), *counts, *scores]))
    description = (
        f"Each attribute is permuted over the annotators in groups of {MIN_GROUP_SIZE} or more. "
        "Holm’s correction adjusts p for the number of attributes tried."
    )
    return Table("Tests of every attribute", columns, rows, description)


def build_group_reasons_table(analysis: GroupAnalysis, dimension: str) -> Table:
    reasons = group_splits.load_reasons_guideline(analysis)
    splits = group_splits.compare_reasons(analysis, dimension)
    columns = [
        build_labels_column("Reason", reasons),
        Column("Items"),
        _build_interval_column("Between groups", is_share=True),
        _build_interval_column("Against the other reasons", is_share=True, is_signed=True),
        Column("Adjusted p", build_cell=PValueCell),
    ]
    rows = [
        Row([row["reason"], row["items"], row["share"], row["difference"], row["adjusted_p_value"]]) for row in splits
    ]
    notes = [
        "“Between groups” is the share of the disagreement on a reason’s items that follows the groups: "
        "0% is chance, and at 100% each group is unanimous. Holm’s correction adjusts p for the number of reasons."
    ]
    if any(row["share"]["ci95"] is None for row in splits):
        notes.append(f"An interval needs {MIN_ITEM_COUNT} items and {MIN_ANNOTATOR_COUNT} annotators.")
    if any(row["by_model"] for row in splits):
        notes.append("Some or all of these reasons are model-labelled.")
    if primed_count := group_splits.count_primed_items(analysis, dimension):
        items = format_count(primed_count, "item")
        notes.append(f"Left out, because the reason was chosen with these groups’ votes on screen: {items}.")
    description = group_text.describe_reason_splits(splits, reasons, dimension)
    return Table(f"Which reasons follow {_get_name(dimension)}", columns, rows, description, notes)


def build_divided_items_table(analysis: GroupAnalysis, dimension: str) -> Table:
    guideline = analysis.selection.guideline
    names = analysis.groupings[dimension].large_group_names if dimension else []
    key_by_item_id = dict(analysis.selection.layer.project.items.values_list("pk", "key"))

    def format_votes(counts: dict[str, int]) -> str:
        return "; ".join(f"{guideline.format_answer(unpack_answer(key))} ×{count}" for key, count in counts.items())

    rows = []
    for item in group_splits.list_divided_items(analysis, dimension, slice(None)):
        votes = [format_votes(item.votes_by_group.get(name, {})) for name in names]
        rows.append(Row([key_by_item_id[item.item_id], item.score, *votes]))
    columns = [Column("Item", is_text=True), Column("Split", build_cell=DecimalCell), *map(Column, names)]
    return Table(f"Items that split most by {_get_name(dimension)}", columns, rows)


GROUP_TABLES: dict[str, Callable[[GroupAnalysis, str], Table]] = {
    "groups": build_groups_table,
    "group-agreement": build_group_agreement_table,
    "group-tests": build_group_tests_table,
    "group-reasons": build_group_reasons_table,
    "divided-items": build_divided_items_table,
}


def _get_name(dimension: str) -> str:
    return get_dimension_name(dimension) or "group"


def _summarize_test(test: GroupTest) -> str:
    if test["p_value"] is None:
        return "Cannot be tested"
    if not test["can_be_significant"]:
        return "Groups too small"
    return "Differs" if test["is_significant"] else "No clear difference"


def _build_interval_column(title: str, *, is_share: bool = False, is_signed: bool = False) -> Column:
    return Column(title, build_cell=partial(IntervalCell, is_share=is_share, is_signed=is_signed), is_estimate=True)
