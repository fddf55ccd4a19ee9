"""Coverage of the 95% confidence intervals in simulations: `python -m benchmarks.coverage`."""

from collections.abc import Sequence

import numpy as np

from annotation.agreement import distances
from annotation.agreement.coefficients import (
    compute_cohen_kappa,
    compute_fleiss_kappa,
    compute_gwet_ac1,
    compute_krippendorff_alpha,
)
from annotation.agreement.sparse import SparseMatrix
from benchmarks.simulation import build_ratings, simulate_labels

SAMPLE_COUNT = 2000
KAPPAS = (0.4, 0.6, 0.8)
# Item count, rater count and label shares, by row name.
CASES = {
    "200 items, 2 balanced labels, 2 raters": (200, 2, [0.5, 0.5]),
    "200 items, 2 balanced labels, 5 raters": (200, 5, [0.5, 0.5]),
    "200 items, 13 balanced labels, 3 raters": (200, 3, [1 / 13] * 13),
    "200 items, labels at 90:10, 2 raters": (200, 2, [0.9, 0.1]),
    "200 items, labels at 90:10, 5 raters": (200, 5, [0.9, 0.1]),
    "30 items, 2 balanced labels, 2 raters": (30, 2, [0.5, 0.5]),
    "30 items, 13 balanced labels, 3 raters": (30, 3, [1 / 13] * 13),
    "30 items, labels at 90:10, 2 raters": (30, 2, [0.9, 0.1]),
}


def estimate_coverage(
    item_count: int, kappa: float, rater_count: int, label_shares: Sequence[float]
) -> dict[str, float]:
    """Return, per coefficient, the fraction of defined intervals that contain the population value."""
    generator = np.random.default_rng(0)
    label_count = len(label_shares)
    chance_disagreement = 1 - sum(share**2 for share in label_shares)
    ac1 = 1 - (1 - kappa) * chance_disagreement / (1 - chance_disagreement / (label_count - 1))
    is_covered: dict[str, list[bool]] = {}
    for _ in range(SAMPLE_COUNT):
        label_matrix, _ = simulate_labels(generator, item_count, kappa, rater_count, label_shares)
        ratings = build_ratings(label_matrix)
        for name, estimate, population_value in (
            (
                "Cohen",
                compute_cohen_kappa(
                    SparseMatrix.from_codes(label_matrix[:, 0], label_count),
                    SparseMatrix.from_codes(label_matrix[:, 1], label_count),
                ),
                kappa,
            ),
            ("Fleiss", compute_fleiss_kappa(ratings.count_matrix), kappa),
            (
                "Alpha",
                compute_krippendorff_alpha(ratings.count_matrix, distances.NOMINAL_DISTANCES),
                kappa,
            ),
            ("AC1", compute_gwet_ac1(ratings.count_matrix, label_count), ac1),
        ):
            interval = estimate["ci95"]
            if interval:
                is_covered.setdefault(name, []).append(interval[0] <= population_value <= interval[1])
    return {name: float(np.mean(flags)) for name, flags in is_covered.items()}


def main() -> None:
    print("| Sample | Cohen | Fleiss | Alpha | AC1 |\n|---|---|---|---|---|")
    for row_name, (item_count, rater_count, label_shares) in CASES.items():
        coverages = [estimate_coverage(item_count, kappa, rater_count, label_shares) for kappa in KAPPAS]
        cells = []
        for coefficient in coverages[0]:
            percentages = [100 * coverage[coefficient] for coverage in coverages]
            cells.append(f"{min(percentages):.1f}–{max(percentages):.1f}")
        print(f"| {row_name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
