"""The methods of learning from disagreement that Plank (2021) surveys."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from modeling.arrays import FloatArray
from modeling.config import RecipeOptions
from modeling.data.aggregation import AggregationResult, IndexedVotes, aggregate_by_dawid_skene, aggregate_by_mace
from modeling.data.annotators import VoteArrays
from modeling.data.splits import filter_labelled
from modeling.data.targets import compute_vote_shares
from modeling.evaluation.findings import advice
from modeling.recipes.base import Recipe
from modeling.setting import HeadConfig, Setting
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError


def build_majority_vote_setting(train: Snapshot) -> Setting:
    head = HeadConfig.from_final_labels(train.labels)
    return Setting(advice.MAJORITY_VOTE_SETTING, filter_labelled(train.examples), (head,))


def build_soft_labels_setting(train: Snapshot) -> Setting:
    """Include tied items: they have no final label, but their vote shares are valid targets."""
    return Setting("Soft labels", list(train.examples), (HeadConfig.from_vote_shares(train.labels),))


def require_overlap(train: Snapshot) -> None:
    if not any(example.level for example in train.examples):
        raise UserError("No training item has two or more votes, so there is no disagreement to learn from.")


def compute_cost_matrix(train: Snapshot) -> FloatArray:
    """Plank et al. (2014): predicting b for a costs 1 minus the share of annotator pairs that voted a and b."""
    vote_counts = np.array([sum(example.votes.values()) for example in train.examples])
    label_counts = compute_vote_shares(train.examples, train.labels) * vote_counts[:, None]
    pair_count = (vote_counts * (vote_counts - 1) / 2).sum()
    costs: FloatArray = 1 - label_counts.T @ label_counts / pair_count
    np.fill_diagonal(costs, 1)
    return costs


def _build_aggregated_setting(
    name: str, train: Snapshot, aggregate_votes: Callable[[IndexedVotes], AggregationResult]
) -> Setting:
    """An item with an anonymous vote keeps its final label, because its voters' competence is unknown."""
    examples = [example for example in train.examples if example.voters and not example.has_anonymous_votes]
    anonymous_examples = [example for example in train.examples if example.has_anonymous_votes and example.label]

    # Aggregate lazily: MACE takes half a second, and `build_report` plans the settings without using their targets.
    @cache
    def get_label_indices() -> dict[str, int]:
        indices = aggregate_votes(VoteArrays.from_examples(examples, train.labels)).labels.tolist()
        final_indices = {example.key: train.labels.index(example.label) for example in anonymous_examples}
        return final_indices | dict(zip((example.key for example in examples), indices, strict=True))

    head = HeadConfig.from_classes(range(len(train.labels)), lambda example: get_label_indices().get(example.key))
    return Setting(name, examples + anonymous_examples, (head,))


def _plan_soft_labels(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    require_overlap(train)
    baseline = build_majority_vote_setting(train)
    [hard_head] = baseline.heads
    soft_head = HeadConfig.from_vote_shares(train.labels)
    cost_head = replace(hard_head, method="costs", loss_constants=compute_cost_matrix(train))
    settings = [baseline]
    if not all(example.has_anonymous_votes for example in train.examples):
        settings.append(_build_aggregated_setting("Dawid–Skene", train, aggregate_by_dawid_skene))
        settings.append(_build_aggregated_setting("MACE", train, aggregate_by_mace))
    agreed_examples = [example for example in baseline.examples if example.is_agreed]
    # Filter only if every class keeps an example.
    if {example.label for example in agreed_examples} == {example.label for example in baseline.examples}:
        settings.append(replace(baseline, name="Filtered to A++/A+", examples=agreed_examples))
    settings += [
        replace(baseline, name="Cost-sensitive", heads=(cost_head,)),
        build_soft_labels_setting(train),
        # KL divergence and cross-entropy differ by the targets' entropy, a constant, so their gradients are equal.
        replace(baseline, name="Soft head, KL", heads=(hard_head, soft_head)),
        replace(baseline, name="Soft head, inverse KL", heads=(hard_head, replace(soft_head, method="inverse_kl"))),
    ]
    return settings


SOFT_LABELS = Recipe(
    title="Soft labels",
    summary="What is the best way to train on votes? Compares eight, from majority vote to soft labels, and advises.",
    plan_settings=_plan_soft_labels,
    result_names=("metrics", "averaged", "comparison", "seeds", "calibration"),
    add_findings=advice.add_findings,
)
