"""Coverage and width of the intervals of label shares, with a biased model: `python -m benchmarks.prevalence`."""

from typing import NamedTuple

import numpy as np

from modeling.arrays import FloatArray
from modeling.evaluation.prevalence import Stratum, estimate_prevalence

STUDY_COUNT = 2000
LABEL_SHARES = np.array([0.42, 0.25, 0.15, 0.10, 0.05, 0.02, 0.01])
# The labels before this index have a share of 5% or more.
COMMON_LABEL_COUNT = 5
# The distribution of the model's answers when it does not know the label. It favours two rare labels.
GUESS_SHARES = np.array([0.05, 0.05, 0.10, 0.10, 0.40, 0.25, 0.05])
# In a design with two strata, the label shares of the first and the second differ by twice this.
STRATUM_OFFSETS = np.array([0.15, -0.10, -0.05, 0, 0, 0, 0])


class Design(NamedTuple):
    # The (size, sample size) of each stratum.
    strata: list[tuple[int, int]]
    # The probability that the model knows an item's label.
    model_skill: float
    # The fraction of the items on which two annotators give different labels.
    unresolved_share: float = 0


class SimulationResult(NamedTuple):
    """Each array has an entry per label."""

    coverage: FloatArray
    people_coverage: FloatArray
    # Of the model's own label shares, with no correction.
    model_bias: FloatArray
    width_ratio: FloatArray
    labels_saved: FloatArray


DESIGNS = {
    "200 of 2,500; skill 0.9": Design([(2500, 200)], 0.9),
    "200 of 2,500; skill 0.7": Design([(2500, 200)], 0.7),
    "200 of 2,500; skill 0.3": Design([(2500, 200)], 0.3),
    "200 of 2,500; skill 0": Design([(2500, 200)], 0),
    "100 of 2,500; skill 0.7": Design([(2500, 100)], 0.7),
    "1,000 of 2,500; skill 0.7": Design([(2500, 1000)], 0.7),
    "300 of 20,000; skill 0.8": Design([(20000, 300)], 0.8),
    "150 of 500 and 150 of 2,000; skill 0.7": Design([(500, 150), (2000, 150)], 0.7),
    "200 of 2,500, 30% unresolved; skill 0.7": Design([(2500, 200)], 0.7, unresolved_share=0.3),
}


def simulate_studies(design: Design, study_count: int = STUDY_COUNT) -> SimulationResult:
    """Draw a new corpus, model and sample for each study. The true value is the label's share of that corpus."""
    generator = np.random.default_rng(0)
    rows = []
    for _ in range(study_count):
        strata, true_shares, model_shares = _simulate_study(generator, design)
        estimates = estimate_prevalence(strata, known_labels=np.zeros((0, len(LABEL_SHARES))))
        low, high = np.array([estimate["with_model"]["ci95"] for estimate in estimates]).T
        people_low, people_high = np.array([estimate["people_only"]["ci95"] for estimate in estimates]).T
        rows.append(
            [
                (low <= true_shares) & (true_shares <= high),
                (people_low <= true_shares) & (true_shares <= people_high),
                model_shares - true_shares,
                (high - low) / (people_high - people_low),
                [estimate["labels_saved"] for estimate in estimates],
            ]
        )
    return SimulationResult(*np.array(rows, dtype=float).mean(axis=0))


def _simulate_study(generator: np.random.Generator, design: Design) -> tuple[list[Stratum], FloatArray, FloatArray]:
    """Return the strata, the true shares and the shares of the model's answers."""
    label_count = len(LABEL_SHARES)
    one_hot = np.eye(label_count)
    strata = []
    label_totals = np.zeros(label_count)
    prediction_totals = np.zeros(label_count)
    for index, (size, sample_size) in enumerate(design.strata):
        shares = LABEL_SHARES + STRATUM_OFFSETS * (-1) ** index * (len(design.strata) - 1)
        first, second = generator.choice(label_count, (2, size), p=shares)
        second = np.where(generator.random(size) < design.unresolved_share, second, first)
        labels = (one_hot[first] + one_hot[second]) / 2
        guesses = generator.choice(label_count, size, p=GUESS_SHARES)
        predictions = one_hot[np.where(generator.random(size) < design.model_skill, first, guesses)]
        # The items are independent and identically distributed, so the first ones are a random sample.
        strata.append(Stratum(labels[:sample_size], predictions[:sample_size], predictions[sample_size:]))
        label_totals += labels.sum(axis=0)
        prediction_totals += predictions.sum(axis=0)
    corpus_size = sum(size for size, _ in design.strata)
    return strata, label_totals / corpus_size, prediction_totals / corpus_size


def _format_range(values: FloatArray, digits: int = 1) -> str:
    return f"{values.min():.{digits}f}–{values.max():.{digits}f}"


def main() -> None:
    print("| Sample and model | Bias | Coverage | People only | Shares of 1–2% | Width |")
    print("|---|---|---|---|---|---|")
    for row_name, design in DESIGNS.items():
        result = simulate_studies(design)
        cells = [
            f"{100 * np.abs(result.model_bias).max():.0f}",
            _format_range(100 * result.coverage[:COMMON_LABEL_COUNT]),
            _format_range(100 * result.people_coverage[:COMMON_LABEL_COUNT]),
            _format_range(100 * result.coverage[COMMON_LABEL_COUNT:]),
            _format_range(result.width_ratio[:COMMON_LABEL_COUNT], digits=2),
        ]
        print(f"| {row_name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
