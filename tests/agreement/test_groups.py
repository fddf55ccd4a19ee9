import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from annotation.agreement.breakdowns import compute_agreement_between
from annotation.agreement.coefficients import compute_krippendorff_alpha
from annotation.agreement.distances import compute_ordinal_distances
from annotation.agreement.groups import permutation
from annotation.agreement.groups.answer_values import NO_GROUP, AnswerValues
from annotation.agreement.groups.assignment import assign_groups, sort_group_names
from annotation.agreement.groups.estimates import AnswerDistances, GroupEstimator
from annotation.agreement.groups.splits import ItemSplits
from annotation.agreement.quantiles import compute_t_p_value
from annotation.agreement.ratings import Ratings
from benchmarks import groups as benchmark
from benchmarks.groups import Design, simulate_study

SMALL_CROWD = Design((10, 20), 150, 5)


def build_values(rows):
    """`rows` has a string per item, with a rating from 1 to 5 or "." per annotator."""
    votes = [(item, index, int(c) - 1) for item, row in enumerate(rows) for index, c in enumerate(row) if c != "."]
    return AnswerValues.from_scale(Ratings.from_codes(*np.array(votes).T, benchmark.SCALE_ANSWERS), len(rows[0]), 4)


def run_test(values, groups):
    return permutation.run_permutation_tests(values, [np.array(groups)])[0]


def compute_annotator_means(values):
    return values.sum_by_annotator(next(values.iter_columns())) / values.compared_counts


def test_missing_values_are_omitted_and_spellings_are_merged():
    values = ["Man", " man ", "Man", None, "", "N/A", "DATA_EXPIRED", "NA", ["b", "a"], 2.0, False]
    assert assign_groups(dict(enumerate(values))) == {
        0: "Man",
        1: "Man",
        2: "Man",
        7: "NA",
        8: "a, b",
        9: "2",
        10: "False",
    }


def test_measurements_are_binned_and_codes_are_not():
    groups = assign_groups({**{age: age for age in range(20, 40)}, 0: "secret"})
    assert sorted(set(groups.values())) == ["20 to 24", "25 to 29", "30 to 34", "35 to 39", "secret"]
    assert set(assign_groups(dict(enumerate(["21", "22", "30", "41", "45", "60"]))).values()) == {
        "21 to 30",
        "41 to 60",
    }
    assert set(assign_groups({index: index % 5 for index in range(20)}).values()) == set("01234")
    assert len(set(assign_groups({index: index for index in range(12)}, bins_numbers=False).values())) == 12


def test_rare_values_are_pooled_above_twenty_groups():
    groups = assign_groups({index: f"town {index}" if index >= 10 else "capital" for index in range(310)})
    assert set(groups.values()) == {"capital", "Other (300 values)"}


def test_ranges_sort_by_number_and_other_names_by_size():
    sizes = {"Other": 2, ">65": 9, "18-24": 1, "<18": 1, "Unstated": 7, "9-12": 3}
    assert sort_group_names(sizes) == ["9-12", "<18", "18-24", ">65", "Unstated", "Other"]


def test_three_against_three_cannot_reach_significance():
    result = run_test(build_values(["111555", "112455"]), [0, 0, 0, 1, 1, 1])
    assert (result.p_value, result.min_p_value, result.permutation_count) == (0.1, 0.1, 20)


def test_exact_p_value_equals_scipy():
    values, groups = simulate_study(Design((4, 5), 30, 9), seed=1, effect_size=1)
    means = compute_annotator_means(values)
    expected = stats.permutation_test(
        (means[:4], means[4:]), lambda *samples: stats.f_oneway(*samples).statistic, alternative="greater"
    )
    assert run_test(values, groups).p_value == pytest.approx(expected.pvalue)


def test_sampled_p_value_is_near_anova_and_independent_of_other_groupings():
    values, groups = simulate_study(Design((12, 12, 12), 30, 36), seed=2, effect_size=0.5)
    groups[-2:] = [NO_GROUP, 7]
    means = compute_annotator_means(values)
    result = run_test(values, groups)
    assert result.annotator_count == 34
    expected = stats.f_oneway(*(means[groups == group] for group in range(3)))
    assert result.p_value == pytest.approx(expected.pvalue, abs=0.02)
    assert permutation.run_permutation_tests(values, [np.arange(36) % 2, groups])[1] == result


@pytest.mark.parametrize(
    ("rows", "groups", "reason"),
    [
        (["123...", "...345"], [0, 0, 0, 1, 1, 1], permutation.NO_SHARED_ITEMS_REASON),
        (["12345"], [0, 0, 0, 1, 1], permutation.TOO_FEW_GROUPS_REASON),
        (["12345.", ".....1"], [0, 0, 0, 1, 1, 1], permutation.TOO_FEW_GROUPS_REASON),
    ],
)
def test_untestable_groups_have_a_reason_and_no_p_value(rows, groups, reason):
    result = run_test(build_values(rows), groups)
    assert (result.p_value, result.reason) == (None, reason)


def test_identical_answers_give_a_p_value_of_one():
    assert run_test(build_values(["11111111"] * 3), [0] * 4 + [1] * 4).p_value == 1


def test_holm_steps_down_and_stays_monotone():
    assert permutation.adjust_by_holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_null_studies_are_rarely_rejected_and_a_planted_difference_is_found(monkeypatch):
    monkeypatch.setattr(permutation, "PERMUTATION_COUNT", 199)
    assert benchmark.estimate_rejection_rate(SMALL_CROWD, effect_size=0) <= 0.065
    assert benchmark.estimate_rejection_rate(SMALL_CROWD, effect_size=1.5, study_count=100) >= 0.85


def test_a_group_with_a_light_workload_is_not_rejected_more_often(monkeypatch):
    monkeypatch.setattr(permutation, "PERMUTATION_COUNT", 199)
    design = Design((8, 32), 200, 5, first_group_workload=0.05)
    assert benchmark.estimate_rejection_rate(design, effect_size=0, study_count=500) <= 0.075


def test_intervals_over_annotators_cover_the_population_value():
    assert min(benchmark.estimate_coverage(SMALL_CROWD, study_count=300).values()) >= 0.9


def test_offset_compares_the_same_items():
    # The members rated only the item that everyone rates high, so their mean is higher and their offset is lower.
    estimator = GroupEstimator(build_values(["444555", "...111", "...111"]), np.arange(6) < 3)
    assert estimator.estimate_means((1, 5))[0]["value"] == 4
    assert estimator.estimate_offsets(4)[0]["value"] == pytest.approx(-1)


def test_offset_interval_is_welchs_in_a_complete_design():
    values, groups = simulate_study(Design((8, 12), 40, 20), seed=3)
    means = compute_annotator_means(values)
    expected = stats.ttest_ind(means[:8], means[8:], equal_var=False).confidence_interval()
    assert GroupEstimator(values, groups == 0).estimate_offsets(4)[0]["ci95"] == pytest.approx(expected, abs=0.003)


def test_a_group_of_two_has_values_without_intervals():
    estimator = GroupEstimator(build_values(["12345", "22455"]), np.arange(5) < 2)
    [mean] = estimator.estimate_means((1, 5))
    assert (mean["value"], mean["ci95"], mean["n"]) == (1.75, None, 2)
    assert estimator.estimate_offsets(4)[0]["ci95"] is None


def test_agreement_within_has_no_interval_on_a_few_shared_items():
    values = build_values(["12345", "22455", "51123"])
    estimate = GroupEstimator(values, np.arange(5) < 4).estimate_agreement_within(
        AnswerDistances(values.ratings, is_ordinal=True)
    )
    assert (estimate["value"] is None, estimate["ci95"]) == (False, None)


def test_agreement_equals_the_existing_coefficients():
    values, groups = simulate_study(SMALL_CROWD, seed=4, effect_size=1)
    ratings = values.ratings
    members, others = (ratings.filter_judgments(groups[ratings.annotator] == group) for group in (0, 1))
    estimator = GroupEstimator(values, groups == 0)
    within = estimator.estimate_agreement_within(AnswerDistances(ratings, is_ordinal=True))
    alpha = compute_krippendorff_alpha(members.count_matrix, compute_ordinal_distances(ratings))
    assert within["value"] == pytest.approx(alpha["value"])
    between = estimator.estimate_agreement_between(AnswerDistances(ratings, is_ordinal=False))
    assert between["value"] == pytest.approx(compute_agreement_between("", members, others)["kappa"]["value"])


def test_items_rank_by_their_split_and_small_groups_are_ignored():
    splits = ItemSplits(build_values(["1515151", "2224441", "1115551", "3333335"]), np.array([0, 0, 0, 1, 1, 1, 2]))
    assert splits.rank_items().tolist() == [2, 1]
    assert splits.scores[1:].tolist() == pytest.approx([0.2, 0.8, 0])


def test_split_score_averages_zero_over_all_assignments():
    values = build_values(["".join(ratings) for ratings in permutations("112355")])
    assert ItemSplits(values, np.array([0, 0, 0, 1, 1, 1])).scores.mean() == pytest.approx(0, abs=1e-9)


def test_reason_interval_equals_a_recomputed_two_way_jackknife():
    values, groups = simulate_study(Design((5, 5), 60, 6), seed=5, effect_size=2)
    ratings = values.ratings

    def compute_share(mask):
        splits = ItemSplits(AnswerValues.from_scale(ratings.filter_judgments(mask), 10, 4), groups)
        return splits.compare_items(splits.is_informative, ~splits.is_informative).share

    def compute_variance(clusters):
        return sum((compute_share(clusters != key)["value"] - share["value"]) ** 2 for key in set(clusters))

    share = compute_share(ratings.annotator >= 0)
    annotator_variance = compute_variance(ratings.annotator) - compute_variance(np.arange(len(ratings.item)))
    assert annotator_variance > 0
    margin = stats.t.ppf(0.975, 8) * (annotator_variance + compute_variance(ratings.item)) ** 0.5
    assert share["value"] - share["ci95"][0] == pytest.approx(margin)


def test_only_a_reason_with_a_planted_split_is_significant():
    assert benchmark.estimate_reason_rejection_rate(SMALL_CROWD, study_count=200) <= 0.065
    p_values = []
    for seed in range(40):
        splits = ItemSplits(*simulate_study(Design((15, 15), 400, 6), seed, effect_size=3, affected_item_count=100))
        has_reason = splits.ratings.item_ids < 100
        p_values.append(splits.compare_items(has_reason, ~has_reason).p_value)
    assert np.mean(np.array(p_values) <= 0.05) >= 0.85


@pytest.mark.parametrize("degrees_of_freedom", [1, 4, 9, 250])
def test_t_p_value_equals_scipy(degrees_of_freedom):
    assert compute_t_p_value(-2.3, degrees_of_freedom) == pytest.approx(2 * stats.t.sf(2.3, degrees_of_freedom))


@pytest.mark.filterwarnings("error")
@given(
    rows=st.lists(st.text("15.", min_size=7, max_size=7), max_size=12),
    groups=st.lists(st.sampled_from([0, 1, NO_GROUP]), min_size=7, max_size=7),
)
def test_sparse_data_gives_finite_results(rows, groups):
    values = build_values([*rows, *("." * index + "3" + "." * (6 - index) for index in range(7))])
    estimator = GroupEstimator(values, np.array(groups) == groups[0])
    distances = AnswerDistances(values.ratings, is_ordinal=True)
    splits = ItemSplits(values, np.array(groups))
    is_even = splits.ratings.item_ids % 2 == 0
    estimates = [*estimator.estimate_means((1, 5)), *estimator.estimate_offsets(4)]
    estimates += [estimator.estimate_agreement_within(distances), estimator.estimate_agreement_between(distances)]
    estimates += splits.compare_items(is_even, ~is_even)[:3]
    json.dumps([estimates, run_test(values, groups), splits.scores.tolist()], allow_nan=False)
    for estimate in estimates:
        assert (
            estimate["ci95"][0] <= estimate["value"] <= estimate["ci95"][1] if estimate["ci95"] else estimate["reason"]
        )
