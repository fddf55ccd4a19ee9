"""Error rates of the group statistics in simulated studies: `python -m benchmarks.groups`.

A rating is an item's severity plus the annotator's own leaning plus noise, rounded to 1–5. Every annotator has a
leaning, whatever their group, so judgments are not independent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotation.agreement.groups.answer_values import AnswerValues
from annotation.agreement.groups.estimates import AnswerDistances, GroupEstimator
from annotation.agreement.groups.permutation import ALPHA, run_permutation_tests
from annotation.agreement.groups.splits import ItemSplits
from annotation.agreement.intervals import Estimate
from annotation.agreement.ratings import IntArray, Ratings

STUDY_COUNT = 1000
LEANING_DEVIATION = 0.5
# The planted differences, in standard deviations of the leanings.
EFFECT_SIZES = (0.5, 1.0)
SCALE_ANSWERS = tuple((str(point),) for point in range(1, 6))


class Design(NamedTuple):
    group_sizes: Sequence[int]
    item_count: int
    votes_per_item: int
    is_binary: bool = False
    # How many items a member of the first group labels, relative to the other annotators.
    first_group_workload: float = 1


class Study(NamedTuple):
    values: AnswerValues
    groups: IntArray


DESIGNS = {
    "34, 197, 19, 6 and 5 annotators, 1,500 items × 9 ratings": Design((34, 197, 19, 6, 5), 1500, 9),
    "30 and 30 annotators, 600 items × 5 binary votes": Design((30, 30), 600, 5, is_binary=True),
    "10 and 50 annotators, the 10 with a tenth of the workload": Design((10, 50), 600, 5, first_group_workload=0.1),
    "6 and 6 annotators, 200 items × 12 ratings": Design((6, 6), 200, 12),
}


def simulate_study(design: Design, seed: int, effect_size: float = 0, affected_item_count: int | None = None) -> Study:
    """The first group leans higher by `effect_size`, on the first `affected_item_count` items or else on all."""
    generator = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(design.group_sizes)), design.group_sizes)
    # Sample each item's annotators without replacement, in proportion to their workload.
    waiting_times = generator.exponential(size=(design.item_count, len(groups)))
    waiting_times /= np.where(groups == 0, design.first_group_workload, 1)
    annotators = np.argpartition(waiting_times, design.votes_per_item - 1)[:, : design.votes_per_item].ravel()
    items = np.repeat(np.arange(design.item_count), design.votes_per_item)
    is_affected = (groups[annotators] == 0) & (items < (affected_item_count or design.item_count))
    scores = generator.normal(0, 0.7, design.item_count)[items] + generator.normal(0, 0.8, len(items))
    scores += LEANING_DEVIATION * (generator.normal(size=len(groups))[annotators] + effect_size * is_affected)
    if design.is_binary:
        ratings = Ratings.from_codes(items, annotators, (scores > 0.5).astype(np.int64), (("0",), ("1",)))
        return Study(AnswerValues.from_labels(ratings, len(groups), ["0", "1"]), groups)
    ratings = Ratings.from_codes(items, annotators, (scores + 1.5).round().clip(0, 4).astype(np.int64), SCALE_ANSWERS)
    return Study(AnswerValues.from_scale(ratings, len(groups), scale_range=4), groups)


def estimate_rejection_rate(design: Design, effect_size: float, study_count: int = STUDY_COUNT) -> float:
    studies = (simulate_study(design, seed, effect_size) for seed in range(study_count))
    p_values = [run_permutation_tests(study.values, [study.groups])[0].p_value for study in studies]
    return sum(p_value is not None and p_value <= ALPHA for p_value in p_values) / study_count


def estimate_coverage(design: Design, study_count: int = STUDY_COUNT) -> dict[str, float]:
    """Return how often each of the first group's intervals contains the statistic's mean over the studies."""
    estimates: dict[str, list[Estimate]] = {"mean": [], "offset": [], "within": [], "between": []}
    for seed in range(study_count):
        values, groups = simulate_study(design, seed, effect_size=1)
        estimator = GroupEstimator(values, groups == 0)
        distances = AnswerDistances(values.ratings, is_ordinal=not design.is_binary)
        estimates["mean"].append(estimator.estimate_means(None if design.is_binary else (1, 5))[-1])
        estimates["offset"].append(estimator.estimate_offsets(4)[-1])
        estimates["within"].append(estimator.estimate_agreement_within(distances))
        estimates["between"].append(estimator.estimate_agreement_between(distances))
    return {name: _compute_coverage(study_estimates) for name, study_estimates in estimates.items()}


def estimate_reason_rejection_rate(design: Design, study_count: int = STUDY_COUNT) -> float:
    """The groups differ equally on all items, so the first quarter, which stands for a reason, is not special."""
    rejection_count = 0
    for seed in range(study_count):
        splits = ItemSplits(*simulate_study(design, seed, effect_size=1))
        has_reason = splits.ratings.item_ids < design.item_count // 4
        p_value = splits.compare_items(has_reason, ~has_reason).p_value
        rejection_count += p_value is not None and p_value <= ALPHA
    return rejection_count / study_count


def _compute_coverage(estimates: list[Estimate]) -> float:
    """Return NaN if most of `estimates` have no interval."""
    mean = np.mean([estimate["value"] for estimate in estimates if estimate["value"] is not None])
    intervals = [estimate["ci95"] for estimate in estimates if estimate["ci95"]]
    if len(intervals) < len(estimates) / 2:
        return math.nan
    return sum(bool(low <= mean <= high) for low, high in intervals) / len(intervals)


def main() -> None:
    print("| Design | No difference | 0.5 SD | 1 SD | No special reason | Mean | Offset | Within | Between |")
    print("|---" * 9 + "|")
    for name, design in DESIGNS.items():
        rates = [estimate_rejection_rate(design, effect_size) for effect_size in (0, *EFFECT_SIZES)]
        rates += [estimate_reason_rejection_rate(design), *estimate_coverage(design).values()]
        cells = ["–" if math.isnan(rate) else f"{100 * rate:.1f}" for rate in rates]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
