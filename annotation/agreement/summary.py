"""The statistics of the agreement document, for any answer shape."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np

from annotation.agreement import distances
from annotation.agreement.coefficients import (
    compute_fleiss_kappa,
    compute_gwet_ac1,
    compute_krippendorff_alpha,
    compute_near_agreement,
    compute_observed_agreement,
)
from annotation.agreement.confusions import select_confusion_codes
from annotation.agreement.intervals import Estimate, estimate_mean_share
from annotation.agreement.pairs import AnnotatorPairs, PairAgreement
from annotation.agreement.ratings import Ratings
from annotation.agreement.tally import PatchedTally, TalliedPairs
from taxonomy.guideline import Answer, Guideline, Shape, pack_answer
from taxonomy.levels import AGREEMENT_LEVELS, compute_agreement_level
from taxonomy.scales import Scale

MAX_LISTED_PAIRS = 50
# These alphas give partial credit and use the complete answer. All other coefficients use the primary labels.
ALPHA_DISTANCES_BY_SHAPE: dict[Shape, dict[str, Callable[[Ratings], distances.Distances]]] = {
    Shape.RANKED: {"alpha_masi": distances.compute_masi_distances},
    Shape.SET: {"alpha_masi": distances.compute_masi_distances},
    Shape.SCALE: {
        "alpha_ordinal": distances.compute_ordinal_distances,
        "alpha_interval": distances.compute_interval_distances,
    },
}


class ConfusionMatrix(TypedDict):
    labels: list[str]
    judgments: list[int]
    pairs: list[list[int]]
    # The number of distinct answers. Only if `labels` is limited to the most used ones.
    labels_total: NotRequired[int]


class AgreementStatistics(TypedDict):
    items: int
    annotators: int
    judgments: int
    # How many of `judgments` are anonymous votes. They are absent from `annotators` and `pairs`.
    anonymous_judgments: int
    observed_agreement: float | None
    shares: dict[str, Estimate]
    # The key of the coefficient that is compared with the target.
    headline: str
    coefficients: dict[str, Estimate]
    pairs: list[PairAgreement]
    pairs_total: int
    levels: dict[str, int]
    ties: int
    items_in_conflict: int
    confusion: ConfusionMatrix


def get_headline_key(scale: Scale | None) -> str:
    """Return the key of the coefficient that pages lead with, and that the target applies to."""
    return "alpha_ordinal" if scale else "fleiss_kappa"


def get_patterns(source: Ratings | PatchedTally) -> Ratings:
    """Return the cheapest `Ratings` that has the answers and the count matrix of `source`."""
    return source.patterns if isinstance(source, PatchedTally) else source


class AgreementSummary:
    """The agreement statistics of `ratings`, on labels or, with `by_category`, on their categories."""

    def __init__(
        self, ratings: Ratings | PatchedTally, annotator_names: list[str], guideline: Guideline, by_category: bool
    ) -> None:
        self._source = ratings
        self._guideline = guideline
        self._by_category = by_category
        self.annotator_names = annotator_names
        self.shape = guideline.shape
        # A scale's categories are nominal.
        if self.shape == Shape.SCALE and by_category and guideline.categories:
            self.shape = Shape.SINGLE
        self.scale = guideline.scale if self.shape == Shape.SCALE else None
        patterns = get_patterns(ratings).recode_answers(guideline.resolve_merged_labels)
        used_keys = {key for answer in patterns.answers for key in answer}
        keys = [label.key for label in guideline.labels if label.key in used_keys or not label.retired]
        self.labels = list(self._convert_labels(keys))
        self._active_labels = set(self._convert_labels(label.key for label in guideline.active_labels))
        # Of these three, use only the answers and the count matrix: they may be collapsed.
        self.primary_patterns = self._convert_to_primary(get_patterns(ratings))
        self._ordered_patterns = patterns.recode_answers(self._convert_labels) if by_category else patterns
        self._set_patterns = self.primary_patterns if self.scale else patterns.recode_answers(self._convert_to_set)

    def _convert_labels(self, keys: Iterable[str]) -> Answer:
        """Map `keys` to the requested level and remove duplicates, preserving their order."""
        return tuple(dict.fromkeys(map(self._guideline.get_category, keys) if self._by_category else keys))

    def _convert_to_set(self, keys: Iterable[str]) -> Answer:
        return tuple(sorted(self._convert_labels(keys)))

    def _convert_to_primary(self, ratings: Ratings) -> Ratings:
        guideline = self._guideline
        ratings = ratings.recode_answers(
            lambda answer: self._convert_to_set(guideline.get_primary_labels(guideline.resolve_merged_labels(answer)))
        )
        return replace(ratings, scale=self.scale) if self.scale else ratings

    @cached_property
    def primary_ratings(self) -> Ratings:
        if isinstance(self._source, PatchedTally):
            return self._convert_to_primary(self._source.ratings)
        return self.primary_patterns

    @property
    def headline(self) -> str:
        return get_headline_key(self.scale)

    @cached_property
    def identified_ratings(self) -> Ratings:
        """`primary_ratings` without the anonymous votes, whose annotator index is beyond `annotator_names`."""
        return self.primary_ratings.remove_anonymous_votes(len(self.annotator_names))

    @cached_property
    def pairs(self) -> AnnotatorPairs:
        is_scale = self.shape == Shape.SCALE
        if isinstance(self._source, PatchedTally):
            return TalliedPairs(self._source, self._convert_to_primary, self.annotator_names, is_scale)
        return AnnotatorPairs(self.identified_ratings, self.annotator_names, is_scale)

    def compute_statistics(self) -> AgreementStatistics:
        matrix = self.primary_patterns.count_matrix
        observed = compute_observed_agreement(matrix)
        shares = {"observed_agreement": observed}
        if self.shape == Shape.RANKED:
            shares["swapped_order"] = self._compute_swapped_order_share()
        if self.scale and self.scale.tolerance:
            is_near = distances.find_near_answers(self.primary_patterns)
            shares["near_agreement"] = compute_near_agreement(matrix, is_near)
        level_counts = self._count_levels()
        judgment_counts = self._source.judgment_counts
        return {
            "items": int(matrix.item_counts.sum()),
            "annotators": len(self.annotator_names),
            "judgments": int(judgment_counts.sum()),
            "anonymous_judgments": int(judgment_counts[len(self.annotator_names) :].sum()),
            "observed_agreement": observed["value"],
            "shares": shares,
            "headline": self.headline,
            "coefficients": self._compute_coefficients(),
            "pairs": self.pairs[:MAX_LISTED_PAIRS],
            "pairs_total": len(self.pairs),
            "levels": level_counts,
            "ties": self._count_ties(),
            "items_in_conflict": level_counts["A+"] + level_counts["A0"],
            "confusion": self._build_confusion_matrix(),
        }

    def _count_levels(self) -> dict[str, int]:
        matrix = self.primary_patterns.count_matrix
        if self.scale:
            levels = list(map(self.scale.compute_level, self.primary_patterns.list_pattern_counts()))
        else:
            levels = list(
                map(compute_agreement_level, matrix.counts.compute_row_maxima().tolist(), matrix.vote_counts.tolist())
            )
        level_counts = dict.fromkeys(AGREEMENT_LEVELS, 0)
        for level, item_count in zip(levels, matrix.item_counts.tolist(), strict=True):
            if level:
                level_counts[level] += item_count
        return level_counts

    def _count_ties(self) -> int:
        matrix = self.primary_patterns.count_matrix
        if self.scale:
            medians = map(self.scale.find_median, self.primary_patterns.list_pattern_counts())
            is_tie = np.array([median is None for median in medians], dtype=bool)
        else:
            counts = matrix.counts
            is_tie = counts.sum_rows(counts.values == counts.compute_row_maxima()[counts.rows]) > 1
        return int(matrix.item_counts @ is_tie)

    def _compute_coefficients(self) -> dict[str, Estimate]:
        matrix = self.primary_patterns.count_matrix
        label_count = self._count_allowed_labels()
        # A set-shaped answer can be any non-empty subset of the labels.
        answer_count = 2.0**label_count - 1 if self.shape == Shape.SET else label_count
        coefficients = {
            "fleiss_kappa": compute_fleiss_kappa(matrix),
            "krippendorff_alpha": compute_krippendorff_alpha(matrix, distances.NOMINAL_DISTANCES),
            "gwet_ac1": compute_gwet_ac1(matrix, answer_count),
        }
        set_ratings = self._set_patterns
        for name, compute_distances in ALPHA_DISTANCES_BY_SHAPE.get(self.shape, {}).items():
            coefficients[name] = compute_krippendorff_alpha(set_ratings.count_matrix, compute_distances(set_ratings))
        leading_names = ALPHA_DISTANCES_BY_SHAPE[Shape.SCALE] if self.scale else ()
        return {name: coefficients[name] for name in (*leading_names, *coefficients)}

    def _count_allowed_labels(self) -> int:
        """Count the scheme's active labels, and the retired labels that occur on items with two or more judgments."""
        if len(self._active_labels) == len(self.labels):
            return len(self.labels)
        answer_counts = self._set_patterns.count_matrix.with_overlap.counts.sum_columns()
        used_answers = [
            answer for answer, count in zip(self._set_patterns.answers, answer_counts, strict=True) if count
        ]
        return len(self._active_labels.union(*used_answers))

    def _compute_swapped_order_share(self) -> Estimate:
        """Return the fraction of pairs of judgments that have the same two labels in opposite order."""
        matrix = self._ordered_patterns.count_matrix.with_overlap
        code_by_answer = {answer: code for code, answer in enumerate(self._ordered_patterns.answers)}
        reversed_codes = np.array(
            [code_by_answer.get(answer[::-1], -1) if len(answer) == 2 else -1 for answer in code_by_answer],
            dtype=np.int64,
        )
        swapped_pair_counts = matrix.counts.sum_row_pairs(
            matrix.counts, lambda first, second: (reversed_codes[first] == second).astype(float)
        )
        pair_counts = matrix.vote_counts * (matrix.vote_counts - 1)
        return estimate_mean_share(swapped_pair_counts / pair_counts, matrix.item_counts)

    def _build_confusion_matrix(self) -> ConfusionMatrix:
        """Return the frequencies and pair counts of the answers that occur, in the scheme's label order."""
        answers = self.primary_patterns.answers
        matrix = self.primary_patterns.count_matrix
        judgment_counts = matrix.item_counts @ matrix.counts
        codes = select_confusion_codes(answers, judgment_counts, self.labels)
        confusion: ConfusionMatrix = {
            "labels": [pack_answer(answers[code]) for code in codes],
            "judgments": judgment_counts[codes].astype(int).tolist(),
            "pairs": matrix.count_answer_pairs(codes).tolist(),
        }
        if len(codes) < len(answers):
            confusion["labels_total"] = len(answers)
        return confusion
