"""On a scale, an experiment predicts medians, and leads with Wasserstein distance and absolute error."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from modeling.config import RecipeOptions
from modeling.evaluation.findings.slips import find_slips
from modeling.evaluation.metrics import compute_wasserstein_by_item, get_scale_order
from modeling.evaluation.slices import ItemSlices, decode_answers
from modeling.recipes import get_recipe
from modeling.report import build_report
from modeling.results.files import get_report_file_builders
from modeling.results.tables import TABLES
from modeling.snapshot import Example, Snapshot
from taxonomy.guideline import Guideline
from tests.modeling.corpora import REASONS
from tests.modeling.predictions import FIRST_RUN

# The columns are not in the order of the scale.
LABELS = ["3", "1", "5", "2", "4"]
TASK = Guideline(title="How rude?", shape="scale", labels=[{"key": key, "name": key} for key in LABELS])
WEIGHT_LISTS = st.lists(st.integers(0, 9), min_size=5, max_size=5).filter(any)


def build_rated_example(key, split, ratings, reasons=()):
    votes = Counter(map(str, ratings))
    voters = {f"w{index}": str(rating) for index, rating in enumerate(ratings)}
    label = TASK.scale.find_median(votes)
    return Example(key, (key,), split, label, votes, TASK.scale.compute_level(votes), reasons, voters=voters)


def build_distribution(*ratings):
    return [ratings.count(int(label)) / len(ratings) for label in LABELS]


def build_scale_report(recipe="per-subtype", setting_names=("A++/A+",)):
    examples = (
        *(build_rated_example(f"low-{index}", "train", [1, 1, 2]) for index in range(20)),
        build_rated_example("high", "train", [4, 5, 5]),
        build_rated_example("d", "dev", [2, 2]),
        build_rated_example("a", "test", [1, 1, 4, 5, 5], ("Sarcasm",)),
        build_rated_example("tie", "test", [1, 2], ("Word_Play",)),
    )
    run = replace(
        FIRST_RUN,
        labels=LABELS,
        dev_keys=["d"],
        dev=np.array([build_distribution(3)]),
        test_keys=["a", "tie"],
        test=np.array([build_distribution(1, 1, 4, 5, 5), build_distribution(5)]),
    )
    return build_report(Snapshot(TASK, REASONS, examples), recipe, {name: [run] for name in setting_names})


@given(WEIGHT_LISTS, WEIGHT_LISTS)
def test_wasserstein_distance_matches_scipy(first_weights, second_weights):
    values = list(map(int, LABELS))
    first, second = (np.array([weights]) / sum(weights) for weights in (first_weights, second_weights))
    expected = wasserstein_distance(values, values, first_weights, second_weights)
    assert compute_wasserstein_by_item(first, second, get_scale_order(TASK)) == pytest.approx([expected])


def test_predicted_label_is_the_median():
    assert decode_answers(np.array([build_distribution(1, 1, 1, 2, 3, 3, 4, 4, 5, 5)]), TASK) == ["3"]


def test_report_scores_distances_on_all_items():
    report = build_scale_report()
    [setting] = report["settings"]
    assert setting["overall"]["wasserstein"]["mean"] == pytest.approx((0 + 3.5) / 2)
    # The ratings of "a" are 3, 3, 0, 1 and 1 steps from the predicted 4.
    assert setting["overall"]["absolute_error"]["mean"] == pytest.approx((8 / 5 + 3.5) / 2 / 5)
    assert setting["overall"]["micro_f1"]["mean"] == 1
    assert setting["dev_wasserstein"]["mean"] == 1
    assert list(setting["subtypes"]) == ["Sarcasm", "Word_Play"]
    assert report["scale_points"] == 5
    assert TABLES["metrics"](report).header[1:3] == ["Wasserstein", "Absolute error"]
    assert TABLES["subtypes"](report).to_text_rows()[1][2:] == ["1", "3.500*", "0.700*", "–"]


def test_advice_uses_the_distances():
    report = build_scale_report("soft-labels", ["Majority vote", "Soft labels"])
    assert "Wasserstein distance" in report["conclusions"][0]
    assert "absolute error" in report["conclusions"][1]
    assert TABLES["comparison"](report).to_text_rows()[0][-1].startswith("1.750")


def test_own_votes_have_the_absolute_error_of_their_items():
    report = build_scale_report("annotator-aware", ["Majority vote"])
    error = report["perspectives"]["settings"]["Majority vote"]["absolute_error"]["mean"]
    assert error == pytest.approx(report["settings"][0]["overall"]["absolute_error"]["mean"])
    assert TABLES["own-votes"](report).header[1] == "Absolute error"


def test_only_a_distant_prediction_is_a_slip():
    predicted_ratings = {"same": 1, "near": 2, "also near": 2, "far": 4}
    examples = [build_rated_example(key, "test", [1, 1]) for key in predicted_ratings]
    probabilities = np.array([build_distribution(rating) for rating in predicted_ratings.values()])
    run = replace(FIRST_RUN, labels=LABELS, test_keys=list(predicted_ratings), test=probabilities)
    snapshot = Snapshot(TASK, None, tuple(examples))
    evaluation = SimpleNamespace(snapshot=snapshot, slices=ItemSlices(snapshot, examples), runs={"Only": [run]})
    assert [slip.item.key for slip in find_slips(evaluation)] == ["far"]


def test_figures_plot_wasserstein_distance():
    assert b"Wasserstein" in get_report_file_builders(build_scale_report())["a0-against-a-plus.svg"]()
    assert b"Wasserstein" in get_report_file_builders(build_scale_report("training-mix"))["seeds.svg"]()


@pytest.mark.parametrize("recipe", ["per-subtype", "training-mix", "multi-task", "multi-view"])
def test_recipes_learn_the_ratings_unless_a_resolution_overrides_them(recipe):
    examples = (
        build_rated_example("rated", "train", [1, 1, 2, 5]),
        replace(build_rated_example("resolved", "train", [1, 1, 2]), label="4"),
    )
    setting = get_recipe(recipe).plan_settings(Snapshot(TASK, None, examples), RecipeOptions())[0]
    assert setting.heads[0].build_targets(examples).tolist() == [build_distribution(1, 1, 2, 5), build_distribution(4)]
