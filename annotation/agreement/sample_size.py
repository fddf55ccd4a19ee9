"""Predict the width of a coefficient's confidence interval for a planned sample."""

import math

import numpy as np

from annotation.agreement.coefficients import compute_headline_disagreement
from annotation.agreement.ratings import CountMatrix, FloatArray
from modeling.evaluation.intervals import Z

SIMULATED_ITEM_COUNT = 4000
BISECTION_STEPS = 10


def simulate_kappa_margin(
    item_count: int, rater_count: int, label_frequencies: list[float], kappa: float
) -> float | None:
    """Return the half-width of the 95% interval of Fleiss' kappa, given its true value `kappa`."""
    shares = np.array([frequency for frequency in label_frequencies if frequency], dtype=float)
    if item_count < 2 or rater_count < 2 or len(shares) < 2:
        return None
    shares /= shares.sum()
    generator = np.random.default_rng(0)
    true_labels = np.eye(len(shares))[generator.choice(len(shares), SIMULATED_ITEM_COUNT, p=shares)]
    # Raters who give the true label with probability √κ, and otherwise sample from `shares`, have a kappa of κ.
    probabilities = math.sqrt(kappa) * true_labels + (1 - math.sqrt(kappa)) * shares
    counts = generator.multinomial(rater_count, probabilities).astype(float)
    return _compute_margin(CountMatrix.from_dense(counts, np.ones(SIMULATED_ITEM_COUNT, dtype=np.int64)), item_count)


def simulate_ordinal_alpha_margin(
    item_count: int, rater_count: int, point_frequencies: list[float], alpha: float
) -> float | None:
    """Like `simulate_kappa_margin`, for ordinal alpha. `point_frequencies` is in the order of the scale."""
    shares = np.array([frequency for frequency in point_frequencies if frequency], dtype=float)
    if item_count < 2 or rater_count < 2 or len(shares) < 2:
        return None
    shares /= shares.sum()
    # Alpha rises with the correlation of the raters, and does not depend on their number.
    low, high = 0.0, 1.0
    for _ in range(BISECTION_STEPS):
        correlation = (low + high) / 2
        disagreement = compute_headline_disagreement(_simulate_ratings(2, shares, correlation))
        if disagreement and disagreement.observed > (1 - alpha) * disagreement.expected:
            low = correlation
        else:
            high = correlation
    return _compute_margin(_simulate_ratings(rater_count, shares, (low + high) / 2), item_count)


def _simulate_ratings(rater_count: int, shares: FloatArray, correlation: float) -> CountMatrix:
    """Each rater adds Gaussian noise to an item's Gaussian value. The sums are cut into points with `shares`."""
    generator = np.random.default_rng(0)
    values = math.sqrt(correlation) * generator.standard_normal((SIMULATED_ITEM_COUNT, 1))
    values = values + math.sqrt(1 - correlation) * generator.standard_normal((SIMULATED_ITEM_COUNT, rater_count))
    points = np.searchsorted(np.quantile(values, shares.cumsum()[:-1]), values)
    counts = np.zeros((SIMULATED_ITEM_COUNT, len(shares)))
    np.add.at(counts, (np.arange(SIMULATED_ITEM_COUNT)[:, None], points), 1)
    return CountMatrix.from_dense(
        counts, np.ones(SIMULATED_ITEM_COUNT, dtype=np.int64), np.arange(len(shares), dtype=float)
    )


def _compute_margin(matrix: CountMatrix, item_count: int) -> float | None:
    disagreement = compute_headline_disagreement(matrix)
    if disagreement is None or disagreement.expected < 1e-12:
        return None
    variance = float(disagreement.influence @ disagreement.influence) * SIMULATED_ITEM_COUNT / item_count
    return min(Z * math.sqrt(variance), 1)
