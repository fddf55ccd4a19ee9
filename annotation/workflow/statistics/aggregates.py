"""Majority vote, Dawid–Skene and MACE over a selection."""

from typing import TypedDict

import numpy as np

from annotation.agreement.distances import parse_scale_values
from annotation.agreement.ratings import FloatArray, IntArray, Ratings
from annotation.workflow.statistics.selection import JudgmentSelection
from modeling.data.aggregation import AGGREGATION_METHODS, AggregationResult
from taxonomy.guideline import pack_answer
from taxonomy.scales import Scale


class AnnotatorCompetence(TypedDict):
    annotator: str
    judgments: int
    # Keyed by aggregation method.
    competence: dict[str, float]


class AggregatedLabel(TypedDict):
    item: str
    # Keyed by aggregation method. None for a tie, and for an item with an anonymous vote unless by majority.
    labels: dict[str, str | None]


def compute_competences(selection: JudgmentSelection) -> list[AnnotatorCompetence]:
    """Return a row per annotator, in descending order of judgment count."""
    ratings = selection.summary.identified_ratings
    # An annotator whose peers are all anonymous would be compared with no one, and score 1.
    if selection.anonymous_vote_count and len(ratings.item_ids) == len(ratings.item):
        return []
    results = _run_aggregation_methods(ratings)
    judgment_counts = np.bincount(ratings.annotator).tolist()
    competences = {method: result.competence for method, result in results.items()}
    if competences and ratings.scale:
        competences["majority"] = _compute_median_shares(ratings, ratings.scale)
    rows = []
    for index, name in enumerate(selection.annotator_names):
        competence = {method: float(values[index]) for method, values in competences.items()}
        rows.append(AnnotatorCompetence(annotator=name, judgments=judgment_counts[index], competence=competence))
    return sorted(rows, key=lambda row: -row["judgments"])


def compute_aggregated_labels(selection: JudgmentSelection) -> list[AggregatedLabel]:
    ratings = selection.summary.primary_ratings
    key_by_item_id = dict(selection.layer.project.items.values_list("pk", "key"))
    # A tie has the code −1, which indexes the trailing None.
    answers = [*map(pack_answer, ratings.answers), None]
    codes_by_method = {method: codes.tolist() for method, codes in _aggregate_label_codes(selection).items()}
    medians = _list_medians(ratings, ratings.scale) if ratings.scale else []
    rows = []
    for index, item_id in enumerate(ratings.item_ids.tolist()):
        labels = {method: answers[codes[index]] for method, codes in codes_by_method.items()}
        if medians:
            labels["majority"] = medians[index]
        rows.append(AggregatedLabel(item=key_by_item_id[item_id], labels=labels))
    return rows


def _list_medians(ratings: Ratings, scale: Scale) -> list[str | None]:
    """Return each item's majority label on `scale`. It need not be among `ratings.answers`."""
    medians = list(map(scale.find_median, ratings.list_pattern_counts()))
    return [medians[pattern] for pattern in ratings.pattern_index.tolist()]


def _compute_median_shares(ratings: Ratings, scale: Scale) -> FloatArray:
    """Return the fraction of each annotator's ratings that equal the majority label. A tie counts one half."""
    medians = np.array([median or "nan" for median in _list_medians(ratings, scale)], dtype=float)[ratings.item_index]
    matches = np.where(np.isnan(medians), 0.5, parse_scale_values(ratings)[ratings.answer] == medians)
    return np.asarray(np.bincount(ratings.annotator, matches) / np.bincount(ratings.annotator).clip(min=1))


def _aggregate_label_codes(selection: JudgmentSelection) -> dict[str, IntArray]:
    """Return each item's answer code by method. An item with an anonymous vote has one by majority only."""
    ratings = selection.summary.primary_ratings
    if not selection.anonymous_vote_count:
        return {method: result.labels for method, result in _run_aggregation_methods(ratings).items()}
    identified_ratings = selection.summary.identified_ratings
    codes_by_method = {method: np.full(len(ratings.item_ids), -1) for method in AGGREGATION_METHODS}
    has_anonymous_vote = np.isin(ratings.item_ids, ratings.item[ratings.annotator >= len(selection.annotator_names)])
    for method, result in _run_aggregation_methods(identified_ratings).items():
        codes_by_method[method][np.isin(ratings.item_ids, identified_ratings.item_ids)] = result.labels
        codes_by_method[method][has_anonymous_vote] = -1
    codes_by_method["majority"] = AGGREGATION_METHODS["majority"](ratings).labels
    return codes_by_method


def _run_aggregation_methods(ratings: Ratings) -> dict[str, AggregationResult]:
    if not len(ratings.item):
        return {}
    return {method: aggregate(ratings) for method, aggregate in AGGREGATION_METHODS.items()}
