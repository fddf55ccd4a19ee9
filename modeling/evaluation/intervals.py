"""Wilson's score interval. The agreement command imports this module, so it has no slow imports."""

import math

# The 97.5% quantile of the standard normal distribution.
Z = 1.959963984540054


def compute_wilson_interval(proportion: float, sample_size: float) -> list[float]:
    """Return the 95% bounds of `proportion`. They enclose it and lie in [0, 1], despite rounding error."""
    denominator = 1 + Z**2 / sample_size
    centre = (proportion + Z**2 / (2 * sample_size)) / denominator
    margin = Z * math.sqrt(proportion * (1 - proportion) / sample_size + Z**2 / (4 * sample_size**2)) / denominator
    return [min(max(centre - margin, 0.0), proportion), max(min(centre + margin, 1.0), proportion)]
