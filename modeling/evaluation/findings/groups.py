"""Scores against the votes of each group of annotators.

Every score is a mean over single votes. A distance to a group's vote shares would penalize a small group, whose shares
on an item are noisier.
"""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from modeling.arrays import BoolArray, FloatArray, IntArray
from modeling.data.annotators import VoteArrays
from modeling.data.targets import encode_multi_hot
from modeling.evaluation.context import Evaluation
from modeling.evaluation.intervals import Z, compute_wilson_interval
from modeling.evaluation.metrics import MIN_PROBABILITY, compute_absolute_error_by_item
from modeling.evaluation.schema import GroupScores, GroupVoteScores, ScoreSummary
from modeling.evaluation.slices import ItemSlices, summarize_scores
from modeling.snapshot import Snapshot
from taxonomy.guideline import unpack_answer

# Group names by dimension and annotator name. They are personal data, so no snapshot holds them.
AnnotatorGroups = Mapping[str, Mapping[str, str]]

# The scores of a group with fewer test voters would describe individuals.
MIN_VOTER_COUNT = 3


def count_group_members(snapshot: Snapshot, groups: AnnotatorGroups) -> dict[str, dict[str, int]]:
    """Return the size of each group among the snapshot's voters, for the dimensions that can be scored."""
    voters = {name for example in snapshot.examples for name in example.voters} if groups else set()
    sizes_by_dimension = {}
    for dimension, group_by_annotator in groups.items():
        sizes = Counter(group for name, group in group_by_annotator.items() if name in voters)
        large_sizes = {group: size for group, size in sizes.items() if size >= MIN_VOTER_COUNT}
        if len(large_sizes) > 1:
            sizes_by_dimension[dimension] = large_sizes
    return sizes_by_dimension


def score_groups(evaluation: Evaluation, groups: AnnotatorGroups) -> list[GroupScores]:
    """Return a row per dimension and group. Every setting predicts from the text alone."""
    sizes_by_dimension = count_group_members(evaluation.snapshot, groups)
    if not sizes_by_dimension:
        return []
    slices = evaluation.slices
    answers = sorted({answer for item in slices.items for answer in item.voters.values()})
    votes = VoteArrays.from_examples(slices.items, answers)
    if not answers:
        return []
    scores_by_setting = {
        name: _score_votes(slices, votes, slices.stack_probabilities(evaluation.runs[name]))
        for name in evaluation.settings
    }
    rows: list[GroupScores] = []
    for dimension, sizes in sizes_by_dimension.items():
        for group in sizes:
            is_member = np.array([groups[dimension].get(name) == group for name in votes.annotator_names])
            if is_member.sum() < MIN_VOTER_COUNT:
                continue
            mask = is_member[votes.annotator]
            settings = {
                name: _summarize_votes(scores, mask, votes.annotator) for name, scores in scores_by_setting.items()
            }
            rows.append(
                {
                    "by": dimension,
                    "name": group,
                    "annotators": int(is_member.sum()),
                    "votes": int(mask.sum()),
                    "settings": settings,
                }
            )
    return rows


def _score_votes(slices: ItemSlices, votes: VoteArrays, probabilities: FloatArray) -> dict[str, FloatArray]:
    """Return each metric by seed and vote. `probabilities` is indexed by seed, item and label."""
    labels = slices.snapshot.labels
    targets = encode_multi_hot([unpack_answer(answer) for answer in votes.answers], labels)[votes.answer]
    predicted = slices.binarize_probabilities(probabilities)[:, votes.item_index]
    vote_probabilities = probabilities[:, votes.item_index]
    if slices.has_sets:
        likelihoods = np.where(targets > 0, vote_probabilities, 1 - vote_probabilities)
    else:
        likelihoods = (vote_probabilities * targets).sum(axis=-1, keepdims=True)
    scores = {
        "accuracy": (predicted == targets).all(axis=-1).astype(float),
        "cross_entropy": -np.log(likelihoods.clip(min=MIN_PROBABILITY)).mean(axis=-1),
    }
    if slices.scale_order is not None:
        scores["absolute_error"] = compute_absolute_error_by_item(targets, vote_probabilities, slices.scale_order)
        scores["signed_error"] = (vote_probabilities - targets) @ np.array(labels, dtype=float)
    return scores


def _summarize_votes(scores: dict[str, FloatArray], mask: BoolArray, annotators: IntArray) -> GroupVoteScores:
    def summarize_metric(name: str) -> ScoreSummary:
        return summarize_scores(scores[name][:, mask].mean(axis=1).tolist())

    accuracy = summarize_metric("accuracy")
    accuracy["ci95"] = _compute_annotator_interval(scores["accuracy"][:, mask].mean(axis=0), annotators[mask])
    summary: GroupVoteScores = {"accuracy": accuracy, "cross_entropy": summarize_metric("cross_entropy")}
    if "absolute_error" in scores:
        summary["absolute_error"] = summarize_metric("absolute_error")
        summary["signed_error"] = summarize_metric("signed_error")
    return summary


def _compute_annotator_interval(accuracies: FloatArray, annotators: IntArray) -> list[float]:
    """Return Wilson's interval at the sample size of a leave-one-annotator-out jackknife, at most the vote count."""
    # SciPy is slow to import, and few requests need it.
    from scipy.special import stdtrit

    indices = np.unique(annotators, return_inverse=True)[1]
    counts = np.bincount(indices)
    means = (accuracies.sum() - np.bincount(indices, accuracies)) / (len(accuracies) - counts)
    mean = float(accuracies.mean())
    margin = float(stdtrit(len(counts) - 1, 0.975)) * math.sqrt(means.var() * (len(counts) - 1))
    sample_size = mean * (1 - mean) * (Z / margin) ** 2 if margin > 1e-9 else math.inf
    return compute_wilson_interval(mean, min(sample_size, len(accuracies)))
