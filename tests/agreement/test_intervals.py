import numpy as np
import pytest
from scipy.special import stdtrit
from statsmodels.stats.proportion import proportion_confint

from annotation.agreement.breakdowns import compute_kappa_difference
from annotation.agreement.coefficients import compute_fleiss_kappa
from annotation.agreement.intervals import estimate_mean_share, estimate_proportion
from annotation.agreement.quantiles import get_t_quantile
from annotation.agreement.sample_size import simulate_kappa_margin
from benchmarks.coverage import estimate_coverage
from benchmarks.simulation import build_ratings, simulate_labels


@pytest.mark.parametrize(("rater_count", "label_count"), [(2, 2), (3, 13)])
@pytest.mark.parametrize("kappa", [0.4, 0.6, 0.8])
def test_intervals_have_nominal_coverage(kappa, rater_count, label_count):
    coverage = estimate_coverage(
        item_count=200, kappa=kappa, rater_count=rater_count, label_shares=[1 / label_count] * label_count
    )
    assert all(0.93 <= share <= 0.97 for share in coverage.values()), coverage


def test_t_quantile_matches_scipy():
    degrees = [*range(1, 300), 1000, 10**6]
    assert list(map(get_t_quantile, degrees)) == pytest.approx(stdtrit(degrees, 0.975), abs=1e-9, rel=0)


def test_proportion_has_wilson_interval():
    expected = pytest.approx(proportion_confint(7, 40, method="wilson"))
    assert estimate_proportion(7, 40)["ci95"] == expected
    assert estimate_mean_share(np.array([1.0] * 7 + [0.0] * 33))["ci95"] == expected


def test_difference_interval_has_nominal_coverage_and_narrows_with_shared_items():
    generator = np.random.default_rng(0)

    def simulate_table():
        """Each item has high or low agreement for all six raters, so any two groups have the same true kappa."""
        easy, hard = (simulate_labels(generator, 200, kappa, rater_count=6)[0] for kappa in (0.99, 0.05))
        return np.where(generator.random((200, 1)) < 0.5, easy, hard)

    paired_intervals = []
    independent_intervals = []
    for _ in range(1000):
        table = simulate_table()
        first_group = build_ratings(table[:, :3])
        same_items_group = build_ratings(table[:, 3:])
        other_items_group = build_ratings(simulate_table()[:, 3:], first_item_id=200)
        paired_intervals.append(compute_kappa_difference(first_group, same_items_group)["ci95"])
        independent_intervals.append(compute_kappa_difference(first_group, other_items_group)["ci95"])
    for intervals in (paired_intervals, independent_intervals):
        assert 0.93 <= np.mean([low <= 0 <= high for low, high in intervals]) <= 0.97
    assert np.diff(paired_intervals).mean() < 0.9 * np.diff(independent_intervals).mean()


def test_simulated_margin_matches_actual_intervals():
    generator = np.random.default_rng(0)
    intervals = []
    for _ in range(200):
        table, _ = simulate_labels(generator, 150, 0.7, 3, (0.6, 0.3, 0.1))
        intervals.append(compute_fleiss_kappa(build_ratings(table).count_matrix)["ci95"])
    assert simulate_kappa_margin(150, 3, [6, 3, 1], 0.7) == pytest.approx(np.diff(intervals).mean() / 2, rel=0.06)
