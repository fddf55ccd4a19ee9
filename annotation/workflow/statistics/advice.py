"""Diagnostics for a lead: confused labels, annotator warnings and annotator clusters."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from annotation.agreement import annotators, diagnostics, distances
from annotation.agreement.annotators import PeerComparison
from annotation.agreement.breakdowns import SubsetAgreement
from annotation.agreement.confusions import ConfusedLabelPair, rank_confused_pairs
from annotation.agreement.ratings import FloatArray, IntArray
from annotation.models import Judgment
from annotation.workflow.formatting import format_count
from annotation.workflow.statistics.selection import JudgmentSelection


class AnnotatorWarning(diagnostics.AnnotatorDiagnostic):
    annotator: str
    evidence: str


class AnnotatorClusters(TypedDict):
    # Sorted by similarity, which is also the order of `kappas`. Both are empty above `MAX_ANNOTATORS_TO_CLUSTER`.
    annotators: list[str]
    kappas: list[list[float | None]]
    # Only for scales, where the order and the clusters follow from it.
    quadratic_kappas: NotRequired[list[list[float | None]]]
    # Both are empty unless there are two clearly separated clusters.
    camps: list[list[str]]
    agreement: list[SubsetAgreement]


class _WorkHistory(NamedTuple):
    # By annotator id and then item id: a sort key for the order in which the annotator answered.
    ranks: dict[int, dict[int, int]]
    # By item id and then annotator id.
    seconds: dict[int, dict[int, float]]


def find_label_confusions(selection: JudgmentSelection) -> list[ConfusedLabelPair]:
    return rank_confused_pairs(selection.summary.primary_patterns)


def find_annotator_warnings(selection: JudgmentSelection) -> list[AnnotatorWarning]:
    ratings = selection.summary.identified_ratings
    comparisons = list(annotators.iterate_peer_comparisons(ratings))
    distance_matrix = distances.compute_interval_distances(ratings) if ratings.scale else None
    outliers = diagnostics.detect_outliers(comparisons, distance_matrix)
    history = _load_work_history(selection)
    warnings: list[AnnotatorWarning] = []
    for comparison in comparisons:
        annotator_id = selection.annotator_ids[comparison.annotator]
        name = selection.annotator_names[comparison.annotator]
        own_seconds, peer_seconds = _collect_timings(history, annotator_id, comparison.item_ids.tolist())
        results = (
            diagnostics.detect_rushing(own_seconds, peer_seconds),
            diagnostics.detect_drift(comparison, history.ranks.get(annotator_id, {})),
            outliers.get(comparison.annotator),
        )
        for diagnostic in results:
            if diagnostic:
                evidence = _format_evidence(selection, comparison, diagnostic)
                warnings.append({**diagnostic, "annotator": name, "evidence": evidence})
    return sorted(warnings, key=lambda warning: (warning["kind"], warning["own"]))


def find_annotator_clusters(selection: JudgmentSelection) -> AnnotatorClusters:
    names = selection.annotator_names
    no_clusters: AnnotatorClusters = {"annotators": [], "kappas": [], "camps": [], "agreement": []}
    if len(names) > annotators.MAX_ANNOTATORS_TO_CLUSTER:
        return no_clusters
    ratings = selection.summary.identified_ratings
    compared_indexes = annotators.get_compared_annotators(ratings)
    if len(compared_indexes) < 3:
        return no_clusters
    kappas = selection.summary.pairs.compute_kappa_matrix(is_weighted=True)
    permutation, split_index = annotators.order_by_similarity(kappas[np.ix_(compared_indexes, compared_indexes)])
    order = compared_indexes[permutation]
    clusters = (np.sort(order[:split_index]), np.sort(order[split_index:]))
    agreement = annotators.compare_clusters(ratings, *clusters)
    cluster_names = []
    if agreement:
        order = np.concatenate(clusters)
        cluster_names = [[names[index] for index in cluster] for cluster in clusters]
    result: AnnotatorClusters = {
        "annotators": [names[index] for index in order],
        "kappas": _reorder_matrix(selection.summary.pairs.compute_kappa_matrix(), order),
        "camps": cluster_names,
        "agreement": agreement,
    }
    if ratings.scale:
        result["quadratic_kappas"] = _reorder_matrix(kappas, order)
    return result


def _reorder_matrix(matrix: FloatArray, order: IntArray) -> list[list[float | None]]:
    return [[None if np.isnan(value) else value for value in row] for row in matrix[order][:, order].tolist()]


def _load_work_history(selection: JudgmentSelection) -> _WorkHistory:
    """Imported judgments may have times, but no ranks: their ids reflect only the order of the file."""
    history = _WorkHistory(ranks=defaultdict(dict), seconds=defaultdict(dict))
    live_round_ids = {round.pk for round in selection.rounds if not round.is_imported}
    judgments = Judgment.objects.counted().filter(round__in=selection.rounds)
    judgments = judgments.filter(round__in=live_round_ids) | judgments.filter(seconds__gt=0)
    rows = judgments.values_list("pk", "round_id", "item_id", "annotator_id", "seconds")
    for judgment_id, round_id, item_id, annotator_id, seconds in rows:
        if round_id in live_round_ids:
            history.ranks[annotator_id][item_id] = judgment_id
        if seconds:
            history.seconds[item_id][annotator_id] = seconds
    return history


def _collect_timings(history: _WorkHistory, annotator_id: int, item_ids: list[int]) -> tuple[list[float], list[float]]:
    """Return the annotator's seconds and the peers' median seconds, for each of `item_ids` that has both."""
    own_seconds = []
    peer_seconds = []
    for item_id in item_ids:
        timings = history.seconds.get(item_id)
        if timings and annotator_id in timings and len(timings) > 1:
            own_seconds.append(timings[annotator_id])
            peer_seconds.append(median(seconds for peer_id, seconds in timings.items() if peer_id != annotator_id))
    return own_seconds, peer_seconds


def _format_evidence(
    selection: JudgmentSelection, comparison: PeerComparison, diagnostic: diagnostics.AnnotatorDiagnostic
) -> str:
    items = format_count(diagnostic["items"], "item")
    own = diagnostic["own"]
    reference = diagnostic["reference"]
    if diagnostic["kind"] == "rushes":
        return f"Takes {own:.1f} s on an item where the others take {reference:.1f} s (medians over {items})."
    if diagnostic["kind"] == "drifts":
        return f"Agreement with the others fell from {reference:.0%} in the first half of {items} to {own:.0%} after."
    own_shares = comparison.own_answers.compute_column_means()
    peer_shares = comparison.peer_shares.compute_column_means()
    overused_code = int((own_shares - peer_shares).argmax())
    answer_name = selection.layer.counted_guideline.format_answer(
        selection.summary.primary_ratings.answers[overused_code]
    )
    statistic_name = "Quadratic kappa" if selection.summary.scale else "Kappa"
    return (
        f"{statistic_name} with the others is {own:z.2f} over {items}, where {reference:.2f} is typical."
        f" Chooses “{answer_name}” for {own_shares[overused_code]:.0%} of them,"
        f" and the others for {peer_shares[overused_code]:.0%}."
    )
