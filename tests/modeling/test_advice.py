from dataclasses import replace

import numpy as np
import pytest

from modeling.report import build_report
from modeling.results.tables import TABLES
from modeling.run import execute_run
from tests.modeling.corpora import (
    build_test_config,
    build_voted_snapshot,
    ignore_progress,
    vote_correctly,
    vote_randomly,
)

SNAPSHOT = build_voted_snapshot(vote_correctly, vote_correctly, vote_correctly, vote_randomly, vote_randomly)
TRAINED_RUN = execute_run(SNAPSHOT, build_test_config(recipe="soft-labels", setting="Majority vote"), ignore_progress)


def build_smoothed_runs(dev_smoothing, test_smoothing):
    """Return five runs, whose probabilities are interpolated toward 0.5 by these weights plus up to 0.04."""

    def smooth_probabilities(probabilities, weight):
        return (1 - weight) * probabilities + weight / 2

    return [
        replace(
            TRAINED_RUN,
            dev=smooth_probabilities(TRAINED_RUN.dev, dev_smoothing + noise),
            test=smooth_probabilities(TRAINED_RUN.test, test_smoothing + noise),
        )
        for noise in np.linspace(0, 0.04, 5)
    ]


@pytest.mark.parametrize(
    ("soft_label_runs", "expected_advice"),
    [
        (build_smoothed_runs(0.1, 0.1), "For probabilities, train with “Soft labels”."),
        (build_smoothed_runs(0.1, 0.495), "For probabilities, the differences are noise."),
        (build_smoothed_runs(0.1, 0.9), "which is significantly worse."),
        # The dev score selects the setting, regardless of its test score.
        (build_smoothed_runs(0.9, 0.1), "keep to the majority vote: no other way has a better cross-entropy on dev."),
    ],
)
def test_advice_selects_on_dev_and_confirms_on_test(soft_label_runs, expected_advice):
    runs = {"Majority vote": build_smoothed_runs(0.5, 0.5), "Soft labels": soft_label_runs}
    report = build_report(SNAPSHOT, "soft-labels", runs)
    assert expected_advice in report["conclusions"][0]
    assert "For labels, keep to the majority vote" in report["conclusions"][1]


def test_seed_average_is_scored_from_mean_probabilities_and_cross_entropy_wins_are_marked():
    runs = {"Majority vote": build_smoothed_runs(0.5, 0.5), "Soft labels": build_smoothed_runs(0.1, 0.1)}
    report = build_report(SNAPSHOT, "soft-labels", runs)
    # The smoothing is linear, so the mean of the five runs equals the middle one.
    [expected] = build_report(SNAPSHOT, "soft-labels", {"Soft labels": runs["Soft labels"][2:3]})["settings"]
    assert report["settings"][1]["seeds_averaged"]["cross_entropy"] == pytest.approx(
        expected["overall"]["cross_entropy"]["mean"]
    )
    assert [row.cells[3].outperformed_letters for row in TABLES["metrics"](report).rows[:2]] == ["", "a"]
