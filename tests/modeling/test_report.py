from dataclasses import replace
from math import log, sqrt

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from modeling.evaluation.metrics import METRICS
from modeling.predictions import Predictions
from modeling.report import build_report
from taxonomy.errors import UserError
from tests.modeling.corpora import build_example, build_test_snapshot, map_split_examples
from tests.modeling.predictions import FIRST_RUN, SECOND_RUN, SNAPSHOT, build_json_report, build_predictions


def test_report_has_overall_scores_and_baselines():
    report = build_json_report()
    [setting] = report["settings"]
    assert (setting["name"], setting["train_items"], setting["seeds"]) == ("A++/A+", 2, 2)
    assert setting["overall"]["items"] == 4
    score = setting["overall"]["micro_f1"]
    assert (score["mean"], score["std"], score["by_seed"]) == (0.625, pytest.approx(0.25 / sqrt(2)), [0.75, 0.5])
    assert score["ci95"] == pytest.approx(proportion_confint(2.5, 4, method="wilson"))
    majority, prior = report["baselines"].values()
    assert (majority["label"], majority["micro_f1"], majority["macro_f1"]) == ("no", 0.75, pytest.approx(3 / 7))
    assert prior["cross_entropy"] == pytest.approx(-0.66 * log(0.6) - 0.34 * log(0.4))
    assert METRICS.keys() <= setting["overall"].keys() & majority.keys() & prior.keys()
    assert report["labels"] == [{"key": "no", "name": "Polite"}, {"key": "yes", "name": "Rude"}]
    assert report["format"] == 2
    assert report["device"] == "CPU, fp32"
    assert report["notes"] == [
        "With no final label, and so in the soft scores but not in F1: 1 test item.",
        "Subtypes and categories cover the test items with a final reason: 4 of 5.",
    ]


def test_slices_use_primary_reason_and_sort_by_micro_f1():
    [setting] = build_json_report()["settings"]
    assert list(setting["subtypes"]) == ["No_context", "Word_Play", "Sarcasm", "Ungrammatical"]
    subtype = setting["subtypes"]["No_context"]
    assert (subtype["name"], subtype["category"], subtype["category_name"]) == (
        "No context",
        "Missing_Info",
        "Missing information",
    )
    assert subtype["cross_entropy"]["by_seed"] == pytest.approx([-0.8 * log(0.9) - 0.2 * log(0.1)] * 2)
    assert subtype["by_class"] == {
        "no": {"items": 1, "micro_f1": subtype["micro_f1"]},
        "yes": {"items": 0, "micro_f1": None},
    }
    assert {level: scores["items"] for level, scores in subtype["levels"].items()} == {"A0": 0, "A+": 1}
    counts = {
        count: (scores["items"], scores["micro_f1"]["mean"]) for count, scores in setting["reason_counts"].items()
    }
    assert counts == {"1": (2, 0.75), "2": (1, 0)}
    categories = [(key, scores["name"], scores["micro_f1"]["mean"]) for key, scores in setting["categories"].items()]
    assert categories == [("Missing_Info", "Missing information", 1), ("Ambiguity", "Ambiguity", 0.25)]
    assert [(key, scores["items"]) for key, scores in setting["levels"].items()] == [("A++", 1), ("A+", 1), ("A0", 2)]


def test_report_handles_one_seed_without_reasons_or_dev_items():
    snapshot = map_split_examples(
        replace(SNAPSHOT, reasons=None), "dev", lambda example: replace(example, split="extra")
    )
    report = build_json_report(snapshot, [FIRST_RUN])
    [setting] = report["settings"]
    assert setting["overall"]["micro_f1"].items() >= {"mean": 0.75, "std": 0}.items()
    assert setting["subtypes"] == setting["categories"] == {}
    for note in ["none of the train, dev and test splits: 1 item.", "last epoch was kept", "no scores by subtype"]:
        assert note in " ".join(report["notes"])


def test_later_snapshot_supplies_reasons_but_not_labels():
    earlier_snapshot = replace(
        SNAPSHOT, reasons=None, examples=tuple(replace(item, reasons=()) for item in SNAPSHOT.examples)
    )
    later_snapshot = map_split_examples(SNAPSHOT, "test", lambda example: replace(example, label="yes"))
    assert (
        build_report(earlier_snapshot, "per-subtype", {"A++/A+": [FIRST_RUN, SECOND_RUN]}, later_snapshot)
        == build_json_report()
    )


def test_generated_split_is_noted():
    votes = [{"yes": 5}, {"no": 5}] * 10
    snapshot = build_test_snapshot(*(build_example(str(index), "", **counts) for index, counts in enumerate(votes)))
    assert "was generated (70% train, 10% dev, 20% test)" in build_json_report(snapshot, [])["notes"][0]


def test_probability_columns_are_matched_by_label():
    swapped = replace(FIRST_RUN, labels=["yes", "no"], test=FIRST_RUN.test[:, ::-1])
    assert build_json_report(runs=[swapped]) == build_json_report(runs=[FIRST_RUN])


def test_predictions_for_other_items_raise_user_error():
    with pytest.raises(UserError, match="other items"):
        build_json_report(runs=[build_predictions(a=0.5)])


def test_predictions_round_trip_through_bytes():
    np.testing.assert_equal(vars(Predictions.from_bytes(FIRST_RUN.to_bytes())), vars(FIRST_RUN))


@pytest.mark.parametrize("data", [b"", b"text", FIRST_RUN.to_bytes()[:-30]], ids=range(3))
def test_corrupt_predictions_raise_user_error(data):
    with pytest.raises(UserError, match="damaged"):
        Predictions.from_bytes(data)
