"""Heuristics that flag annotators who drift, rush or are outliers. A flag prompts a review and excludes nobody."""

import math
from collections.abc import Mapping
from statistics import median
from typing import Literal, TypedDict

import numpy as np

from annotation.agreement.annotators import PeerComparison
from annotation.agreement.coefficients import compute_cohen_kappa
from annotation.agreement.distances import Distances
from annotation.agreement.intervals import Bounds, get_bounds

MIN_ITEM_COUNT = 30
# Much stricter than the 95% level, because every annotator is tested.
DRIFT_Z_THRESHOLD = 3.3
RUSHING_TIME_RATIO = 1 / 3
OUTLIER_KAPPA_MARGIN = 0.1


class AnnotatorDiagnostic(TypedDict):
    kind: Literal["drifts", "rushes", "stands apart"]
    items: int
    # By `kind`: late and early agreement; own and peers' median seconds; own and median kappa.
    own: float
    reference: float


def detect_drift(comparison: PeerComparison, rank_by_item: Mapping[int, int]) -> AnnotatorDiagnostic | None:
    """Test for lower agreement in the second half of the items. `rank_by_item` is the annotator's answering order."""
    item_ids = comparison.item_ids.tolist()
    indexes = [index for index, item_id in enumerate(item_ids) if item_id in rank_by_item]
    if len(indexes) < 2 * MIN_ITEM_COUNT:
        return None
    indexes.sort(key=lambda index: rank_by_item[item_ids[index]])
    agreement = comparison.agreement_by_item[indexes]
    early, late = np.array_split(agreement, 2)
    standard_error = math.sqrt(agreement.var() * (1 / len(early) + 1 / len(late)))
    if early.mean() - late.mean() <= DRIFT_Z_THRESHOLD * standard_error + 1e-9:
        return None
    return AnnotatorDiagnostic(kind="drifts", items=len(indexes), own=float(late.mean()), reference=float(early.mean()))


def detect_rushing(own_seconds: list[float], peer_seconds: list[float]) -> AnnotatorDiagnostic | None:
    """Compare the medians of `own_seconds` and `peer_seconds`, which are times on the same items."""
    if len(own_seconds) < MIN_ITEM_COUNT:
        return None
    own_median = median(own_seconds)
    peer_median = median(peer_seconds)
    if own_median >= RUSHING_TIME_RATIO * peer_median:
        return None
    return AnnotatorDiagnostic(kind="rushes", items=len(own_seconds), own=own_median, reference=peer_median)


def detect_outliers(
    comparisons: list[PeerComparison], distances: Distances | None = None
) -> dict[int, AnnotatorDiagnostic]:
    """Return, by annotator index, those whose upper bound of kappa is below the median kappa by more than a margin."""
    kappas: list[tuple[PeerComparison, Bounds]] = []
    for comparison in comparisons:
        if len(comparison.item_ids) >= MIN_ITEM_COUNT:
            kappa = get_bounds(compute_cohen_kappa(comparison.own_answers, comparison.peer_shares, distances))
            if kappa:
                kappas.append((comparison, kappa))
    # With two annotators, neither can be identified as the outlier.
    if len(kappas) < 3:
        return {}
    median_kappa = median(kappa.value for _, kappa in kappas)
    outliers = {}
    for comparison, kappa in kappas:
        if kappa.high < median_kappa - OUTLIER_KAPPA_MARGIN:
            outliers[comparison.annotator] = AnnotatorDiagnostic(
                kind="stands apart", items=len(comparison.item_ids), own=kappa.value, reference=median_kappa
            )
    return outliers
