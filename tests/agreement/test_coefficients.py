import json
import random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from annotation.agreement.summary import AgreementSummary
from taxonomy import loaders
from taxonomy.guideline import Shape
from tests.agreement.ratings import build_ratings_from_judgments


def compute_document(rows, labels="ABC", shape=Shape.SINGLE):
    """Each row is an item, with one element per annotator: a string of labels, or a dash for no judgment."""
    judgments = [
        (item, annotator, tuple(answer))
        for item, row in enumerate(rows)
        for annotator, answer in enumerate(row)
        if answer != "-"
    ]
    names = [f"r{number}" for number in range(max(map(len, rows), default=0))]
    ratings = build_ratings_from_judgments(judgments)
    guideline = loaders.build_guideline_from_labels("T", labels, shape)
    return AgreementSummary(ratings, names, guideline, by_category=False).compute_statistics()


def compute_coefficient(rows, name, **options):
    return compute_document(rows, **options)["coefficients"][name]["value"]


def list_estimates(document):
    return [*document["coefficients"].values(), *(pair["cohen_kappa"] for pair in document["pairs"])]


def generate_tables(alphabet, rater_count_range=(2, 5)):
    return st.integers(*rater_count_range).flatmap(
        lambda width: st.lists(st.text(alphabet, min_size=width, max_size=width), min_size=1, max_size=25)
    )


@pytest.mark.parametrize(
    ("rows", "name", "expected"),
    [
        (["AAA", "AB-", "BBB"], "krippendorff_alpha", 0.5625),
        (["AA-", "AAA", "B-B"], "krippendorff_alpha", 1.0),
        (["AAB", "ABB", "AAA", "BBB", "ABB", "AAC"], "fleiss_kappa", 0.191011),
        # Observed agreement 0.8 against a chance term of 0.9² + 0.1², whatever the single judgments are.
        (["AA"] * 8 + ["AB", "BA"] + ["B-"] * 30, "fleiss_kappa", -1 / 9),
        (["AA", "BC", "CC", "AB", "CA"], "krippendorff_alpha", 0.15625),
    ],
)
def test_coefficients_match_hand_computed_edge_cases(rows, name, expected):
    assert compute_coefficient(rows, name) == pytest.approx(expected, abs=1e-6)


def test_coefficients_are_undefined_if_only_one_label_is_used():
    document = compute_document(["AA", "AA"])
    assert document["observed_agreement"] == 1
    coefficients = document["coefficients"]
    cohen_kappa = document["pairs"][-1]["cohen_kappa"]
    for estimate in (coefficients["fleiss_kappa"], coefficients["krippendorff_alpha"], cohen_kappa):
        assert (estimate["value"], estimate["ci95"]) == (None, None)
        assert "same label" in estimate["reason"]


def test_coefficients_are_undefined_without_shared_items():
    assert [(estimate["value"], estimate["n"]) for estimate in list_estimates(compute_document(["A-", "-B"]))] == [
        (None, 0)
    ] * 4


def test_summary_accepts_no_judgments():
    document = compute_document([], shape=Shape.RANKED)
    assert (document["items"], document["observed_agreement"], document["pairs"]) == (0, None, [])


def test_skewed_labels_give_negative_kappa_and_high_ac1():
    rows = ["AA"] * 18 + ["AB", "BA"]
    assert compute_coefficient(rows, "fleiss_kappa", labels="AB") == pytest.approx(-0.053, abs=5e-4)
    assert compute_coefficient(rows, "gwet_ac1", labels="AB") == pytest.approx((0.9 - 0.095) / (1 - 0.095))
    assert compute_coefficient(rows, "gwet_ac1", labels="ABC") == pytest.approx((0.9 - 0.0475) / (1 - 0.0475))


def test_masi_weights_a_subset_two_thirds():
    # d({A}, {A, B}) = 1 − 2/3 × 1/2; both are at distance 1 from {C}.
    observed = 2 * (2 / 3) / 4
    expected = (2 * (2 / 3) + 8) / 12
    assert compute_coefficient([["A", "AB"], ["C", "C"]], "alpha_masi", shape=Shape.SET) == pytest.approx(
        1 - observed / expected
    )


def test_interval_of_perfect_agreement_narrows_with_sample_size():
    wide_interval = compute_document(["AA", "BB"] * 5)["coefficients"]["fleiss_kappa"]["ci95"]
    narrow_interval = compute_document(["AA", "BB"] * 500)["coefficients"]["fleiss_kappa"]["ci95"]
    assert wide_interval[0] < 0.5
    assert 0.99 < narrow_interval[0] < narrow_interval[1] == 1


def test_confusion_matrix_counts_pairs_of_judgments():
    assert compute_document(["AAB", "CCC"])["confusion"] == {
        "labels": ["A", "B", "C"],
        "judgments": [2, 1, 3],
        "pairs": [[1, 2, 0], [2, 0, 0], [0, 0, 3]],
    }


@given(generate_tables("ABC"))
def test_kappas_match_statsmodels_and_scikit_learn(rows):
    first = [row[0] for row in rows]
    second = [row[1] for row in rows]
    assume(len({*first, *second}) > 1)
    document = compute_document(rows)
    counts = [[row.count(label) for label in "ABC"] for row in rows]
    assert document["coefficients"]["fleiss_kappa"]["value"] == pytest.approx(inter_rater.fleiss_kappa(counts))
    assert document["pairs"][0]["cohen_kappa"]["value"] == pytest.approx(cohen_kappa_score(first, second))


@given(generate_tables("ABC-"))
def test_coefficients_are_invariant_under_permutation(rows):
    permuted_rows = [row[::-1].translate(str.maketrans("ABC", "CAB")) for row in reversed(rows)]
    permuted_coefficients = compute_document(permuted_rows)["coefficients"]
    for name, estimate in compute_document(rows)["coefficients"].items():
        assert estimate["value"] == pytest.approx(permuted_coefficients[name]["value"], abs=1e-9)
        assert estimate["ci95"] == pytest.approx(permuted_coefficients[name]["ci95"], abs=1e-6)


@given(generate_tables("123-"), st.sampled_from(list(Shape)))
def test_estimate_lies_within_its_interval_or_has_a_reason(rows, shape):
    document = compute_document(rows, labels="123", shape=shape)
    json.dumps(document, allow_nan=False)
    for estimate in list_estimates(document):
        if estimate["value"] is None:
            assert estimate["reason"]
        else:
            assert -1 <= estimate["ci95"][0] <= estimate["value"] <= estimate["ci95"][1] <= 1


def test_interval_matches_a_bootstrap_over_items():
    generator = random.Random(3)
    rows = [
        "".join(true_label if generator.random() < 0.7 else generator.choice("ABC") for _ in range(3))
        for true_label in "ABC" * 100
    ]
    resampled = [compute_coefficient(generator.choices(rows, k=len(rows)), "fleiss_kappa") for _ in range(400)]
    interval = compute_document(rows)["coefficients"]["fleiss_kappa"]["ci95"]
    assert interval == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.012)
