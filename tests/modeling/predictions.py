"""A snapshot and two runs that are small enough to score by hand."""

import json

import numpy as np

from modeling.predictions import Predictions
from modeling.report import build_report
from tests.modeling.corpora import REASONS, build_example, build_test_config, build_test_snapshot

SNAPSHOT = build_test_snapshot(
    build_example("t1", "train", no=5),
    build_example("t2", "train", no=1, yes=4),
    build_example("t3", "train", no=3, yes=2),
    build_example("d", "dev", no=5),
    build_example("a", "test", no=2, yes=3, reasons=("Sarcasm", "No_context")),
    build_example("b", "test", no=3, yes=2, reasons=("Word_Play",)),
    build_example("c", "test", no=4, yes=1, reasons=("No_context",)),
    build_example("e", "test", no=5),
    build_example("tie", "test", no=2, yes=2, reasons=("Ungrammatical",)),
    reasons=REASONS,
)


def build_predictions(**yes_probabilities):
    """Each keyword is the key of a test item, and its value is the probability of "yes"."""
    return Predictions(
        config=build_test_config(),
        labels=["no", "yes"],
        dev_keys=[],
        test_keys=list(yes_probabilities),
        dev=np.empty((0, 2)),
        test=np.array([[1 - probability, probability] for probability in yes_probabilities.values()]),
        temperature=1.5,
        dev_scores=[0.5],
        best_epoch=1,
        device="CPU",
        precision="fp32",
        versions={"numpy": "2"},
        seconds=1.0,
    )


# The first run misclassifies "a". The second misclassifies "a" and "b", and lists the items in another order.
FIRST_RUN = build_predictions(a=0.2, b=0.4, c=0.1, e=0.3, tie=0.9)
SECOND_RUN = build_predictions(tie=0.9, e=0.3, c=0.1, b=0.6, a=0.2)


def build_json_report(snapshot=SNAPSHOT, runs=(FIRST_RUN, SECOND_RUN)):
    """Return the per-subtype report after a round trip through strict JSON."""
    report = build_report(snapshot, "per-subtype", {"A++/A+": list(runs)})
    return json.loads(json.dumps(report, allow_nan=False))
