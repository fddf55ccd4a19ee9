"""Converts logits to probabilities. Each output gets its own temperature, fitted on the dev split."""

from typing import NamedTuple

import numpy as np

from modeling.arrays import FloatArray
from modeling.data.annotators import NO_ANNOTATOR
from modeling.data.splits import select_scorable
from modeling.data.targets import compute_vote_shares
from modeling.evaluation.metrics import compute_softmax, fit_temperature, to_distributions
from modeling.predictions import DYNAMICS_KEY, SCORE_KEY, VOTERS_KEY
from modeling.setting import Trial
from modeling.snapshot import Example
from modeling.training.inputs import FitResult, TrainingData


class CalibratedProbabilities(NamedTuple):
    dev: FloatArray
    test: FloatArray
    temperature: float
    extras: dict[str, FloatArray]


def calibrate_probabilities(trial: Trial, data: TrainingData, fit: FitResult) -> CalibratedProbabilities:
    dev_examples = select_scorable(trial.splits.dev)
    dev_logits = fit.dev_logits.by_head[0]
    test_logits = fit.test_logits.by_head[0]
    if trial.has_sets:
        dev_logits = _to_binary_logits(dev_logits)
        test_logits = _to_binary_logits(test_logits)
    [dev_shares] = to_distributions(trial.has_sets, compute_vote_shares(dev_examples, trial.labels))
    temperature = _fit_temperature_on_labelled(dev_shares, dev_logits.reshape(dev_shares.shape))
    dev_probabilities = compute_softmax(dev_logits / temperature)
    test_probabilities = compute_softmax(test_logits / temperature)
    if trial.has_sets:
        dev_probabilities = dev_probabilities[..., 1]
        test_probabilities = test_probabilities[..., 1]

    extras = {}
    if fit.dynamics is not None:
        extras[DYNAMICS_KEY] = fit.dynamics
    # TF-IDF returns logits for only a prefix of the objectives.
    for index, head_test_logits in enumerate(fit.test_logits.by_head):
        objective = data.objectives[index]
        score_weights = objective.head_config.score_weights
        if score_weights is not None:
            head_temperature = _fit_temperature_on_labelled(objective.dev_targets, fit.dev_logits.by_head[index])
            extras[SCORE_KEY] = compute_softmax(head_test_logits / head_temperature) @ score_weights
    if data.voters is not None and fit.test_logits.by_voter is not None:
        voter_temperature = _fit_voter_temperature(data, dev_examples, fit.dev_logits.by_voter)
        voter_probabilities = compute_softmax(fit.test_logits.by_voter / voter_temperature)
        # An annotator with no training votes gets the item's overall probabilities.
        is_unknown = (data.voters[data.test_indices] == NO_ANNOTATOR)[..., None]
        extras[VOTERS_KEY] = np.where(is_unknown, test_probabilities[:, None], voter_probabilities)
    return CalibratedProbabilities(dev_probabilities, test_probabilities, temperature, extras)


def _to_binary_logits(log_odds: FloatArray) -> FloatArray:
    """Append an axis with the logits of "no" and "yes"."""
    return np.stack([np.zeros_like(log_odds), log_odds], axis=-1)


def _fit_voter_temperature(data: TrainingData, dev_examples: list[Example], dev_logits: FloatArray | None) -> float:
    if data.voters is None or dev_logits is None:
        return 1.0
    answers = data.objectives[0].head_config.build_targets(dev_examples)
    voter_count = answers.shape[1]
    has_annotator = data.voters[data.dev_indices, :voter_count] != NO_ANNOTATOR
    return _fit_temperature_on_labelled(answers[has_annotator], dev_logits[:, :voter_count][has_annotator])


def _fit_temperature_on_labelled(targets: FloatArray, logits: FloatArray) -> float:
    has_target = targets.any(axis=1)
    if not has_target.any():
        return 1.0
    return fit_temperature(targets[has_target], logits[has_target])
