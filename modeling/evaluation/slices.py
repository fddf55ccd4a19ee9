"""Items grouped by reason, agreement level and class, and a setting's scores on each group."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from statistics import mean, stdev
from typing import TypeVar

import numpy as np

from modeling.arrays import FloatArray, IndexArray
from modeling.data.targets import compute_vote_shares, encode_final_labels
from modeling.evaluation.intervals import Z, compute_wilson_interval
from modeling.evaluation.metrics import (
    SCALE_METRICS,
    SET_THRESHOLD,
    compute_all_metrics,
    compute_reliability_bins,
    get_scale_order,
    predict_labels,
    to_distributions,
)
from modeling.evaluation.schema import (
    CategoryScores,
    F1Scores,
    LevelScores,
    MetricValues,
    ScaleScores,
    ScoreSummary,
    SliceScores,
    SubtypeScores,
    TestSplitScores,
)
from modeling.predictions import Predictions
from modeling.snapshot import Example, Snapshot
from taxonomy.guideline import Guideline, Shape, pack_answer, unpack_answer
from taxonomy.levels import AGREEMENT_LEVELS, DISPUTED_LEVELS

REASON_COUNT_TITLES = {"1": "One reason", "2": "Two reasons", "3": "Three or more reasons"}
_ScoresType = TypeVar("_ScoresType", bound=SliceScores)


class ItemSlices:
    """A row is an index into `items`, and into the first axis of `gold` and `vote_shares`."""

    def __init__(self, snapshot: Snapshot, items: list[Example]) -> None:
        self.snapshot = snapshot
        self.items = items
        self.has_sets = snapshot.task.shape == Shape.SET
        self.scale_order = get_scale_order(snapshot.task)
        self.gold = encode_final_labels(items, snapshot.labels)
        self.vote_shares = compute_vote_shares(items, snapshot.labels)
        # Rows by dimension and key.
        self.groups = {
            "subtypes": self._group_rows(lambda item: pack_answer(snapshot.get_reasons(item))),
            "categories": self._group_rows(lambda item: pack_answer(snapshot.get_categories(item))),
            "levels": self._group_rows(lambda item: item.level),
            "reason_counts": self._group_rows(self._get_reason_count_key),
            "labels": self._group_rows(lambda item: item.label),
        }

    def select_rows(self, **filters: str) -> IndexArray:
        """Return the rows that match all `filters`, such as subtypes="Sarcasm" and labels="1"."""
        rows: IndexArray = np.arange(len(self.items))
        for dimension, key in filters.items():
            rows = np.intersect1d(rows, self.groups[dimension].get(key, rows[:0]), assume_unique=True)
        return rows

    def select_labelled_rows(self, **filters: str) -> IndexArray:
        """Return the rows that match `filters` and have a final label, which hard metrics need."""
        rows = self.select_rows(**filters)
        return rows[self.gold[rows].any(axis=1)]

    @property
    def rows_with_reasons(self) -> IndexArray:
        """The rows of the items that have at least one reason, without duplicates."""
        rows = dict.fromkeys(row for subtype_rows in self.groups["subtypes"].values() for row in subtype_rows)
        return np.array(list(rows), dtype=np.intp)

    @property
    def threshold(self) -> float | None:
        return SET_THRESHOLD if self.has_sets else None

    def stack_probabilities(self, runs: Sequence[Predictions]) -> FloatArray:
        """Return the test probabilities, indexed by seed, item and label."""
        keys = [item.key for item in self.items]
        return np.stack([run.get_test_probabilities(keys, self.snapshot.labels) for run in runs])

    def binarize_probabilities(self, probabilities: FloatArray) -> FloatArray:
        return predict_labels(probabilities, self.has_sets, self.scale_order)

    def decode_answers(self, probabilities: FloatArray) -> list[str]:
        return decode_answers(probabilities, self.snapshot.task)

    def compute_metrics(self, probabilities: FloatArray, rows: IndexArray | slice = slice(None)) -> MetricValues:
        return compute_all_metrics(
            self.gold[rows], self.vote_shares[rows], probabilities[rows], self.has_sets, self.scale_order
        )

    def score_runs(self, runs: Sequence[Predictions]) -> TestSplitScores:
        return _SliceScorer(self, self.stack_probabilities(runs)).score_all_slices()

    def _get_reason_count_key(self, item: Example) -> str | None:
        return str(min(len(item.reasons), 3)) if self.snapshot.get_reasons(item) else None

    def _group_rows(self, get_packed_keys: Callable[[Example], str | None]) -> dict[str, IndexArray]:
        rows_by_key: defaultdict[str, list[int]] = defaultdict(list)
        for row, item in enumerate(self.items):
            for key in unpack_answer(get_packed_keys(item) or ""):
                rows_by_key[key].append(row)
        return {key: np.array(rows) for key, rows in rows_by_key.items()}


class _SliceScorer:
    """Scores one setting's `probabilities`, which are indexed by seed, item and label."""

    def __init__(self, slices: ItemSlices, probabilities: FloatArray) -> None:
        self.slices = slices
        self.probabilities = probabilities
        predicted = slices.binarize_probabilities(probabilities)
        # The terms of micro-F1, indexed by seed and item.
        self.f1_numerators = 2 * (predicted * slices.gold).sum(axis=-1)
        self.f1_denominators = (predicted + slices.gold).sum(axis=-1)

    def score_all_slices(self) -> TestSplitScores:
        groups = self.slices.groups
        return {
            "overall": {**self._score_slice(), "reliability": self._compute_reliability()},
            "seeds_averaged": self.slices.compute_metrics(self.probabilities.mean(axis=0)),
            "subtypes": _sort_best_first(self._score_subtypes()),
            "categories": _sort_best_first(self._score_categories()),
            "levels": {key: self._score_slice(levels=key) for key in AGREEMENT_LEVELS if key in groups["levels"]},
            "reason_counts": {key: self._score_slice(reason_counts=key) for key in sorted(groups["reason_counts"])},
        }

    def _score_subtypes(self) -> dict[str, SubtypeScores]:
        reasons = self.slices.snapshot.reasons
        if not reasons:
            return {}
        category_names = self.slices.snapshot.category_names
        return {
            key: {
                **self._score_slice(subtypes=key),
                "levels": self._score_disputed_levels(subtypes=key),
                "name": reasons.labels_by_key[key].name,
                "category": reasons.get_category(key),
                "category_name": category_names.get(reasons.get_category(key), ""),
            }
            for key in self.slices.groups["subtypes"]
        }

    def _score_categories(self) -> dict[str, CategoryScores]:
        category_names = self.slices.snapshot.category_names
        return {
            key: {
                **self._score_slice(categories=key),
                "levels": self._score_disputed_levels(categories=key),
                "name": category_names.get(key, key),
            }
            for key in self.slices.groups["categories"]
        }

    def _score_slice(self, **filters: str) -> SliceScores:
        rows = self.slices.select_rows(**filters)
        by_seed = [self.slices.compute_metrics(probabilities, rows) for probabilities in self.probabilities]
        summaries = {name: summarize_seed_scores([metrics[name] for metrics in by_seed]) for name in by_seed[0]}
        f1_scores = self._score_micro_f1(self.slices.select_labelled_rows(**filters))
        return {
            **self._score_distances(rows),
            "micro_f1": f1_scores["micro_f1"],
            "macro_f1": summaries.get("macro_f1"),
            "cross_entropy": summaries["cross_entropy"],
            "js_divergence": summaries["js_divergence"],
            "manhattan": summaries["manhattan"],
            "calibration_error": summaries["calibration_error"],
            "items": f1_scores["items"],
            "soft_items": len(rows),
            "by_class": {
                label: self._score_micro_f1(self.slices.select_rows(labels=label, **filters))
                for label in self.slices.snapshot.labels
            },
        }

    def _score_disputed_levels(self, **filters: str) -> dict[str, LevelScores]:
        scores_by_level: dict[str, LevelScores] = {}
        for level in DISPUTED_LEVELS:
            rows = self.slices.select_rows(levels=level, **filters)
            f1_scores = self._score_micro_f1(self.slices.select_labelled_rows(levels=level, **filters))
            scores_by_level[level] = {**self._score_distances(rows), **f1_scores, "soft_items": len(rows)}
        return scores_by_level

    def _score_distances(self, rows: IndexArray) -> ScaleScores:
        if self.slices.scale_order is None or not len(rows):
            return {}
        arguments = (self.slices.vote_shares[rows], self.probabilities[:, rows], self.slices.scale_order)
        return {
            "wasserstein": _summarize_item_scores(SCALE_METRICS["wasserstein"].compute_score(*arguments)),
            "absolute_error": _summarize_item_scores(SCALE_METRICS["absolute_error"].compute_score(*arguments)),
        }

    def _score_micro_f1(self, rows: IndexArray) -> F1Scores:
        if not len(rows):
            return {"items": 0, "micro_f1": None}
        by_seed = self.f1_numerators[:, rows].sum(axis=-1) / self.f1_denominators[:, rows].sum(axis=-1)
        summary = summarize_seed_scores(by_seed.tolist())
        # An item's mean over seeds varies no more than one seed's 0 or 1, so the interval is conservative.
        summary["ci95"] = compute_wilson_interval(summary["mean"], len(rows))
        return {"items": len(rows), "micro_f1": summary}

    def _compute_reliability(self) -> list[list[float]]:
        """Pool the predictions of all seeds."""
        vote_shares = np.tile(self.slices.vote_shares, (len(self.probabilities), 1))
        distributions = to_distributions(self.slices.has_sets, vote_shares, np.concatenate(self.probabilities))
        bins: list[list[float]] = np.column_stack(compute_reliability_bins(*distributions)).tolist()
        return bins


def decode_answers(probabilities: FloatArray, task: Guideline) -> list[str]:
    """Return the packed answer that each row of `probabilities` predicts."""
    masks = predict_labels(probabilities, task.shape == Shape.SET, get_scale_order(task)).tolist()
    return [pack_answer(tuple(sorted(compress(task.labels_by_key, mask)))) for mask in masks]


def summarize_scores(scores: list[float]) -> ScoreSummary:
    return {"mean": mean(scores), "std": stdev(scores) if len(scores) > 1 else 0.0}


def summarize_seed_scores(scores: list[float]) -> ScoreSummary:
    return {**summarize_scores(scores), "by_seed": scores}


def _summarize_item_scores(scores: FloatArray) -> ScoreSummary:
    """`scores` is indexed by seed and item, and is not negative. A single item has no interval."""
    summary = summarize_seed_scores(scores.mean(axis=1).tolist())
    item_means = scores.mean(axis=0)
    if len(item_means) > 1:
        margin = Z * float(item_means.std(ddof=1)) / len(item_means) ** 0.5
        summary["ci95"] = [max(summary["mean"] - margin, 0.0), summary["mean"] + margin]
    return summary


def _sort_best_first(slices: dict[str, _ScoresType]) -> dict[str, _ScoresType]:
    """Sort by Wasserstein distance on a scale, else by micro-F1. A slice with only tied items has none, and is last."""

    def get_sort_key(key: str) -> tuple[float, str]:
        if "wasserstein" in slices[key]:
            return (slices[key]["wasserstein"]["mean"], key)
        summary = slices[key]["micro_f1"]
        return (-summary["mean"] if summary else 1, key)

    return {key: slices[key] for key in sorted(slices, key=get_sort_key)}
