"""The distribution function and the 97.5% quantile of Student's t.

Importing scipy.special takes about 0.2 s, twice as long as computing agreement on 50,000 judgments, so SciPy is only
the test oracle.
"""

import math
from functools import lru_cache

from modeling.evaluation.intervals import Z

# The Cornish–Fisher series in 1 / degrees of freedom (Abramowitz and Stegun, 26.7.5).
_SERIES_COEFFICIENTS = (
    Z,
    (Z**3 + Z) / 4,
    (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
    (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
)
# From this many degrees of freedom, the error of the series is below 1e-10.
_MIN_SERIES_DEGREES = 100
_NEWTON_ITERATIONS = 4


@lru_cache(maxsize=1024)
def get_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t, within 1e-9, for `degrees_of_freedom` >= 1."""
    quantile = sum(term / degrees_of_freedom**power for power, term in enumerate(_SERIES_COEFFICIENTS))
    if degrees_of_freedom < _MIN_SERIES_DEGREES:
        for _ in range(_NEWTON_ITERATIONS):
            error = compute_t_cdf(quantile, degrees_of_freedom) - 0.975
            quantile -= error / _compute_density(quantile, degrees_of_freedom)
    return float(quantile)


def compute_t_p_value(t: float, degrees_of_freedom: int) -> float:
    """Return the two-sided p-value of Student's `t`."""
    return max(2 - 2 * compute_t_cdf(abs(t), degrees_of_freedom), 0.0)


def compute_t_cdf(t: float, degrees_of_freedom: int) -> float:
    """Use the finite series for integer `degrees_of_freedom` (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    angle = math.atan(t / math.sqrt(degrees_of_freedom))
    parity = degrees_of_freedom % 2
    term = math.cos(angle) ** parity
    total = 0.0
    for power in range(parity, degrees_of_freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if parity:
        return 0.5 + (angle + math.sin(angle) * total) / math.pi
    return 0.5 + math.sin(angle) * total / 2


def _compute_density(t: float, degrees_of_freedom: int) -> float:
    exponent = (degrees_of_freedom + 1) / 2
    scale = math.gamma(exponent) / math.gamma(degrees_of_freedom / 2) / math.sqrt(degrees_of_freedom * math.pi)
    return scale * math.pow(1 + t**2 / degrees_of_freedom, -exponent)
