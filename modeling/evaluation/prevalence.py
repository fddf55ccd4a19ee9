"""Each label's share of a corpus, from human labels on a random sample and a model's predictions on every item.

The point estimate is that of power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023), weighted
by strata. The estimand is the share in the finite corpus, so the variance has the finite population correction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from modeling.arrays import FloatArray
from modeling.evaluation.intervals import Z, compute_wilson_interval

# With fewer sampled items on either side of a label, in the stratum that matters most, the model gets weight 0.
MIN_LABEL_COUNT = 2
# One missed and one spurious prediction are added to the variance of the residuals. Without them, a
# sample in which the model happens to make no error would give an interval of width 0.
PSEUDO_ERROR_COUNT = 2
# A random sample exceeds this z-score with a probability of 0.00006 for each label.
MAX_SHIFT_Z_SCORE = 4
MIN_SHIFT_SAMPLE_SIZE = 30
SAMPLE_SHIFT_MESSAGE = (
    "The labelled items are not a random sample: the model’s answers on them differ from its answers on the rest. "
    "Start a round that draws its items at random."
)


class ShareInterval(TypedDict):
    value: float
    ci95: list[float]


class PrevalenceEstimate(TypedDict):
    people_only: ShareInterval
    with_model: ShareInterval
    # The number of additional human labels with which `people_only` would be as narrow as `with_model`.
    labels_saved: int


@dataclass(frozen=True)
class Stratum:
    """Each matrix has a row per item and a column per label. The sample has two or more items, or is the stratum."""

    sample_labels: FloatArray
    sample_predictions: FloatArray
    # The predictions for the items outside the sample.
    other_predictions: FloatArray

    @property
    def sample_size(self) -> int:
        return len(self.sample_labels)

    @property
    def size(self) -> int:
        return self.sample_size + len(self.other_predictions)

    @property
    def variance_factor(self) -> float:
        """The variance of the sample's mean, divided by the variance of one item."""
        return 1 / self.sample_size - 1 / self.size


class _Moments(NamedTuple):
    """Of an estimate's sampling distribution."""

    mean: float
    variance: float
    third_cumulant: float


def estimate_prevalence(strata: Sequence[Stratum], known_labels: FloatArray) -> list[PrevalenceEstimate]:
    """Return an estimate per label. `known_labels` has a row for each labelled corpus item outside `strata`."""
    known_labels = np.concatenate([known_labels, *(s.sample_labels for s in strata if not s.variance_factor)])
    strata = [stratum for stratum in strata if stratum.variance_factor]
    strata_size = sum(stratum.size for stratum in strata)

    def convert_to_corpus_share(bounds: list[float], column: int) -> ShareInterval:
        known_total = float(known_labels[:, column].sum())
        # The sampled labels are certain, which limits the share on both sides.
        sample_total = sum(float(stratum.sample_labels[:, column].sum()) for stratum in strata)
        max_total = sample_total + sum(len(stratum.other_predictions) for stratum in strata)
        totals = [known_total + min(max(bound * strata_size, sample_total), max_total) for bound in bounds]
        low, value, high = (total / (strata_size + len(known_labels)) for total in totals)
        return {"value": value, "ci95": [low, high]}

    estimates: list[PrevalenceEstimate] = []
    for column in range(known_labels.shape[1]):
        people_bounds = model_bounds = [0.0, 0.0, 0.0]
        if strata:
            people_bounds = model_bounds = _compute_people_bounds(strata, column)
            if model_weight := _fit_model_weight(strata, column):
                model_bounds = _compute_model_bounds(strata, column, model_weight)
        estimate: PrevalenceEstimate = {
            "people_only": convert_to_corpus_share(people_bounds, column),
            "with_model": convert_to_corpus_share(model_bounds, column),
            "labels_saved": 0,
        }
        estimate["labels_saved"] = count_saved_labels(strata, [estimate])
        estimates.append(estimate)
    return estimates


def count_saved_labels(strata: Sequence[Stratum], estimates: Sequence[PrevalenceEstimate]) -> int:
    """Return how many more sampled items the people-only intervals need to match the total squared width."""
    people_width = sum(float(np.ptp(estimate["people_only"]["ci95"])) ** 2 for estimate in estimates)
    model_width = sum(float(np.ptp(estimate["with_model"]["ci95"])) ** 2 for estimate in estimates)
    if model_width >= people_width:
        return 0
    sample_size = sum(stratum.sample_size for stratum in strata)
    size = sum(stratum.size for stratum in strata)
    # The variance of a sample of n out of `size` items is proportional to 1 / n − 1 / size.
    required_size = 1 / (1 / size + model_width / people_width * (1 / sample_size - 1 / size))
    return round(required_size - sample_size)


def detect_sample_shift(strata: Sequence[Stratum]) -> bool:
    """Return whether the predictions differ between sampled and other items by more than a random draw explains."""
    for stratum in strata:
        if min(stratum.sample_size, len(stratum.other_predictions)) < MIN_SHIFT_SAMPLE_SIZE:
            continue
        predictions = np.concatenate([stratum.sample_predictions, stratum.other_predictions])
        shifts = np.abs(stratum.sample_predictions.mean(axis=0) - predictions.mean(axis=0))
        standard_errors = np.sqrt(predictions.var(axis=0, ddof=1) * stratum.variance_factor)
        # The allowance of one item is a continuity correction for labels that the model rarely predicts.
        if np.any(shifts > MAX_SHIFT_Z_SCORE * standard_errors + 1 / stratum.sample_size):
            return True
    return False


def _get_variance_weight(stratum: Stratum) -> float:
    """Return the variance of the stratum's estimated total, divided by the variance of one item."""
    return stratum.size**2 * stratum.variance_factor


def _count_rarer_side(stratum: Stratum, column: int) -> float:
    label_count = float(stratum.sample_labels[:, column].sum())
    return min(label_count, stratum.sample_size - label_count)


def _fit_model_weight(strata: Sequence[Stratum], column: int) -> float:
    """Return the weight of the model's correction that minimizes the variance. All strata share it."""
    sample_size = sum(stratum.sample_size for stratum in strata)
    if _count_rarer_side(max(strata, key=_get_variance_weight), column) < MIN_LABEL_COUNT:
        return 0
    covariance = variance = 0.0
    for stratum in strata:
        predictions = stratum.sample_predictions[:, column]
        centred = predictions - predictions.mean()
        weight = _get_variance_weight(stratum) / (stratum.sample_size - 1)
        covariance += weight * float(centred @ stratum.sample_labels[:, column])
        variance += weight * float(centred @ centred)
    if variance < 1e-9:
        return 0
    # The paper's λ is this weight times the unsampled fraction of the items, and is clipped to [0, 1].
    size = sum(stratum.size for stratum in strata)
    return min(max(covariance / variance, 0), size / (size - sample_size))


def _compute_moments(strata: Sequence[Stratum], column: int, model_weight: float) -> _Moments:
    size = sum(stratum.size for stratum in strata)
    total_variance_weight = sum(map(_get_variance_weight, strata))
    mean = variance = third_cumulant = 0.0
    for stratum in strata:
        predictions = stratum.sample_predictions[:, column]
        prediction_mean = float(predictions.sum() + stratum.other_predictions[:, column].sum()) / stratum.size
        residuals = stratum.sample_labels[:, column] - model_weight * predictions
        centred = residuals - residuals.mean()
        pseudo_error_count = PSEUDO_ERROR_COUNT * _get_variance_weight(stratum) / total_variance_weight
        pseudo_squares = pseudo_error_count * min(model_weight, 1) ** 2
        stratum_weight = stratum.size / size
        mean += stratum_weight * (float(residuals.mean()) + model_weight * prediction_mean)
        item_variance = (float(centred @ centred) + pseudo_squares) / (stratum.sample_size - 1)
        variance += stratum_weight**2 * stratum.variance_factor * item_variance
        third_cumulant += stratum_weight**3 * stratum.variance_factor**2 * float(np.mean(centred**3))
    return _Moments(min(max(mean, 0.0), 1.0), variance, third_cumulant)


def _compute_effective_size(strata: Sequence[Stratum]) -> float:
    """Return the size of a simple sample with replacement that has the precision of the design (Kish)."""
    return sum(stratum.size for stratum in strata) ** 2 / sum(map(_get_variance_weight, strata))


def _compute_people_bounds(strata: Sequence[Stratum], column: int) -> list[float]:
    """Return [low, value, high] by Wilson's interval at the effective sample size."""
    share, variance, _ = _compute_moments(strata, column, model_weight=0)
    effective_size = _compute_effective_size(strata)
    # A stratum whose sample misses a rare label has no measured variance, although it may hold the label.
    if variance > 1e-12 and all(_count_rarer_side(stratum, column) >= MIN_LABEL_COUNT for stratum in strata):
        effective_size = share * (1 - share) / variance
    low, high = compute_wilson_interval(share, effective_size)
    return [low, share, high]


def _compute_model_bounds(strata: Sequence[Stratum], column: int, model_weight: float) -> list[float]:
    """Return [low, value, high] by a score interval, which generalizes Wilson's to skewed residuals.

    A share at distance d from the estimate would have the variance `variance + slope × d − d² / n`. The bounds solve
    d² = Z² × that variance.
    """
    share, variance, third_cumulant = _compute_moments(strata, column, model_weight)
    slope = third_cumulant / variance
    quadratic = 1 + Z**2 / _compute_effective_size(strata)
    centre = share + Z**2 * slope / (2 * quadratic)
    margin = math.sqrt(Z**4 * slope**2 + 4 * quadratic * Z**2 * variance) / (2 * quadratic)
    return [centre - margin, share, centre + margin]
