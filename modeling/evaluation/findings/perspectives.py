"""Scores on each annotator's own votes, and item-level scores conditioned on the item's voters."""

from collections.abc import Sequence

import numpy as np

from modeling.arrays import FloatArray, IndexArray
from modeling.data.annotators import VoteArrays
from modeling.data.targets import compute_vote_shares
from modeling.evaluation.context import Evaluation
from modeling.evaluation.metrics import MIN_PROBABILITY, compute_absolute_error_by_item
from modeling.evaluation.schema import Report, VoteScores
from modeling.evaluation.slices import ItemSlices, summarize_scores
from modeling.predictions import VOTERS_KEY, Predictions


def add_findings(evaluation: Evaluation, report: Report) -> None:
    slices = evaluation.slices
    labels = evaluation.snapshot.labels
    # A vote needs no final label, so tied items are included.
    votes = VoteArrays.from_examples(slices.items, labels)
    vote_count = len(votes.answer)
    top_shares = slices.vote_shares.max(axis=1)[votes.item_index]
    minority_indices = np.flatnonzero(slices.vote_shares[votes.item_index, votes.answer] < top_shares)

    settings = {}
    baseline = None
    if vote_count:
        for name in evaluation.settings:
            settings[name] = _score_setting(slices, votes, minority_indices, evaluation.runs[name])
        prior = compute_vote_shares(evaluation.splits.train, labels).mean(axis=0)
        baseline = _score_votes(slices, votes, minority_indices, np.tile(prior, (1, vote_count, 1)))

    training_annotators = {name for example in evaluation.splits.train for name in example.voters}
    is_unseen = [name not in training_annotators for name in votes.annotator_names]
    annotator_vote_counts = np.bincount(votes.annotator, minlength=len(votes.annotator_names))
    report["perspectives"] = {
        "votes": vote_count,
        "minority_votes": len(minority_indices),
        "votes_of_unseen_annotators": int(annotator_vote_counts[is_unseen].sum()),
        "annotators": dict(zip(votes.annotator_names, annotator_vote_counts.tolist(), strict=True)),
        "settings": settings,
        "baseline": baseline,
    }


def _score_setting(
    slices: ItemSlices, votes: VoteArrays, minority_indices: IndexArray, runs: Sequence[Predictions]
) -> VoteScores:
    vote_probabilities = np.stack([_get_vote_probabilities(slices, votes, run) for run in runs])
    scores = _score_votes(slices, votes, minority_indices, vote_probabilities)
    if VOTERS_KEY in runs[0].extras:
        item_probabilities = [
            _average_voter_probabilities(slices, votes, probabilities, run)
            for probabilities, run in zip(vote_probabilities, runs, strict=True)
        ]
        by_seed = [slices.compute_metrics(probabilities) for probabilities in item_probabilities]
        scores["told_who_voted"] = {
            name: summarize_scores([metrics[name] for metrics in by_seed]) for name in by_seed[0]
        }
        scores["told_and_averaged"] = slices.compute_metrics(np.mean(item_probabilities, axis=0))
    return scores


def _score_votes(
    slices: ItemSlices, votes: VoteArrays, minority_indices: IndexArray, probabilities: FloatArray
) -> VoteScores:
    """`probabilities` is indexed by seed, vote and label."""
    is_correct = probabilities.argmax(axis=-1) == votes.answer
    correct_counts = np.stack([np.bincount(votes.annotator, weights) for weights in is_correct])
    annotator_accuracy = correct_counts / np.bincount(votes.annotator)
    losses = -np.log(probabilities[:, np.arange(len(votes.answer)), votes.answer].clip(min=MIN_PROBABILITY))
    minority_accuracy = None
    if len(minority_indices):
        minority_accuracy = summarize_scores(is_correct[:, minority_indices].mean(axis=1).tolist())
    scores: VoteScores = {
        "accuracy": summarize_scores(is_correct.mean(axis=1).tolist()),
        "mean_over_annotators": summarize_scores(annotator_accuracy.mean(axis=1).tolist()),
        "minority_accuracy": minority_accuracy,
        "cross_entropy": summarize_scores(losses.mean(axis=1).tolist()),
        "by_annotator": dict(zip(votes.annotator_names, annotator_accuracy.mean(axis=0).tolist(), strict=True)),
    }
    if slices.scale_order is not None:
        one_hot_votes = np.eye(len(slices.scale_order))[votes.answer]
        errors = compute_absolute_error_by_item(one_hot_votes, probabilities, slices.scale_order)
        # Each item has the same weight, whatever its number of votes.
        weights = 1 / np.bincount(votes.item_index)[votes.item_index]
        scores["absolute_error"] = summarize_scores(np.average(errors, axis=1, weights=weights).tolist())
    return scores


def _get_vote_probabilities(slices: ItemSlices, votes: VoteArrays, run: Predictions) -> FloatArray:
    """Return a row for each vote. A text-only model predicts the same for all of an item's voters."""
    rows: IndexArray = np.array(run.get_test_indices([item.key for item in slices.items]))[votes.item_index]
    if VOTERS_KEY not in run.extras:
        return run.test[rows]
    probabilities: FloatArray = run.extras[VOTERS_KEY][rows, votes.voter_index]
    return probabilities


def _average_voter_probabilities(
    slices: ItemSlices, votes: VoteArrays, vote_probabilities: FloatArray, run: Predictions
) -> FloatArray:
    """Return each item's mean over its voters. An item without named voters keeps its text-only prediction."""
    sums = np.zeros_like(slices.vote_shares)
    np.add.at(sums, votes.item_index, vote_probabilities)
    counts = sums.sum(axis=1, keepdims=True)
    means: FloatArray = np.where(counts > 0, sums / counts.clip(min=1e-9), slices.stack_probabilities([run])[0])
    return means
