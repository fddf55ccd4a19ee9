"""Sentences on group statistics, for the page, the command and the methods paragraph."""

from typing import NamedTuple

from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.agreement.groups.permutation import ALPHA
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.statistics.group_splits import ReasonSplit
from annotation.workflow.statistics.groups import GroupAnalysis, GroupTest
from taxonomy.guideline import Guideline

MIN_PRINTED_P_VALUE = 0.001


class Verdict(NamedTuple):
    title: str
    explanation: str


def format_p_value(p_value: float) -> str:
    if p_value < MIN_PRINTED_P_VALUE:
        return f"< {MIN_PRINTED_P_VALUE}"
    return f"{p_value:.3f}" if p_value < 0.095 else f"{p_value:.2f}"


def describe_test(test: GroupTest) -> Verdict:
    name = get_dimension_name(test["by"])
    if test["p_value"] is None:
        return Verdict(f"A difference by {name} cannot be tested", test["reason"])
    annotators = format_count(test["tested_annotators"], "annotator")
    if not test["can_be_significant"]:
        return Verdict(
            "The groups are too small for any result to be significant",
            f"With these {annotators}, even a perfect split by {name} would give {_format_p(test['min_p_value'])}; "
            f"this one gives {_format_p(test['adjusted_p_value'])}. The figures describe these annotators only.",
        )
    explanation = f"Permuting {name} over {annotators} gives {_format_p(test['p_value'])}"
    if test["tested_dimensions"] > 1:
        correction = f"Holm’s correction for {test['tested_dimensions']} attributes"
        explanation += f", and {_format_p(test['adjusted_p_value'])} after {correction}"
    if test["is_significant"]:
        share = f"The groups account for {test['variance_share']:.0%} of the variance between annotators."
        return Verdict(f"Answers differ by {name}", f"{explanation}. {share}")
    return Verdict(f"No clear difference by {name}", f"{explanation}. That does not show that the groups are alike.")


def describe_reason_splits(rows: list[ReasonSplit], reasons: Guideline, dimension: str) -> str:
    name = get_dimension_name(dimension)
    if all(row["p_value"] is None for row in rows):
        return "There are too few items or annotators to test whether any reason splits the groups more than the rest."
    names = [
        f"“{reasons.format_answer((row['reason'],))}”"
        for row in rows
        if row["is_significant"] and (row["difference"]["value"] or 0) > 0
    ]
    if not names:
        return f"No reason’s items split by {name} clearly more than the other items do."
    return f"The items labelled {' or '.join(names)} split by {name} more than the other items do."


def describe_group_tests(analysis: GroupAnalysis) -> list[str]:
    """Return the sentences of the methods paragraph. They name every tested dimension, and no group."""
    tests = [test for test in analysis.tests.values() if test["p_value"] is not None]
    if not tests:
        return []
    results = []
    for test in tests:
        result = _format_p(test["p_value"])
        if not test["can_be_significant"]:
            result += f"; groups too small for any result to reach {ALPHA}"
        elif test["tested_dimensions"] > 1:
            result += f", Holm-adjusted {_format_p(test['adjusted_p_value'])}"
        results.append(f"{get_dimension_name(test['by'])} ({result})")
    return [
        f"We compared groups of {MIN_GROUP_SIZE} or more annotators on each annotator’s mean offset from the others on"
        f" the same items, with a permutation test over annotators, by {', '.join(results)}."
    ]


def _format_p(p_value: float | None) -> str:
    text = "undefined" if p_value is None else format_p_value(p_value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
