"""Intra-annotator agreement: two answers of one person on one item, beside their agreement with the others."""

from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np

from annotation.agreement.coefficients import compute_cohen_kappa
from annotation.agreement.distances import NOMINAL_DISTANCES, Distances, compute_squared_differences
from annotation.agreement.intervals import Disagreement, Estimate, build_undefined_estimate
from annotation.agreement.ratings import BoolArray, FloatArray, IntArray, Ratings
from annotation.agreement.sparse import SparseMatrix
from modeling.evaluation.intervals import compute_wilson_interval

NO_PAIRS_REASON = "Nobody answered the same item in both rounds."
NO_PEERS_REASON = "Nobody else labelled these items in the first round."


class PairedAgreement(TypedDict):
    observed_agreement: Estimate
    kappa: Estimate


@dataclass(frozen=True)
class RetestPairs:
    """Each array has a row for each annotator and item with an answer in both rounds, and a column per answer."""

    item: IntArray
    annotator: IntArray
    # One-hot rows.
    first_answers: SparseMatrix
    second_answers: SparseMatrix
    # The fraction of the others who gave each answer in the first round. All zero if there were none.
    peer_shares: SparseMatrix
    # Between answers: nominal, or the squared difference on a scale.
    distances: Distances

    @classmethod
    def from_ratings(cls, first: Ratings, second: Ratings, is_scale: bool) -> Self:
        """`annotator` must identify the same people in both. The result keeps those values."""
        answers = sorted({*first.answers, *second.answers})
        code_by_answer = {answer: code for code, answer in enumerate(answers)}
        first_codes, second_codes = (
            np.array([code_by_answer[answer] for answer in ratings.answers], dtype=np.int64)[ratings.answer]
            for ratings in (first, second)
        )
        stride = max(first.annotator.max(initial=0), second.annotator.max(initial=0)) + 1
        _, first_indexes, second_indexes = np.intersect1d(
            first.item * stride + first.annotator, second.item * stride + second.annotator, return_indices=True
        )
        vote_counts = SparseMatrix.from_occurrences(first.item_index, first_codes, len(first.item_ids), len(answers))
        own_codes = first_codes[first_indexes]
        peer_counts = vote_counts.select_rows(first.item_index[first_indexes]).subtract_codes(own_codes)
        distances: Distances = NOMINAL_DISTANCES
        if is_scale:
            distances = compute_squared_differences(np.array([float(answer[0]) for answer in answers]))
        return cls(
            item=first.item[first_indexes],
            annotator=first.annotator[first_indexes],
            first_answers=SparseMatrix.from_codes(own_codes, len(answers)),
            second_answers=SparseMatrix.from_codes(second_codes[second_indexes], len(answers)),
            peer_shares=peer_counts.divide_rows(np.maximum(peer_counts.sum_rows(), 1)),
            distances=distances,
        )

    def select_rows(self, rows: BoolArray | IntArray) -> Self:
        return replace(
            self,
            item=self.item[rows],
            annotator=self.annotator[rows],
            first_answers=self.first_answers.select_rows(rows),
            second_answers=self.second_answers.select_rows(rows),
            peer_shares=self.peer_shares.select_rows(rows),
        )

    def split_by_annotator(self) -> dict[int, Self]:
        order = np.argsort(self.annotator, kind="stable")
        annotators, offsets = np.unique(self.annotator[order], return_index=True)
        return dict(zip(annotators.tolist(), map(self.select_rows, np.split(order, offsets[1:])), strict=False))

    def compare_with_self(self) -> PairedAgreement:
        return self._compare_first_answers(self.second_answers, NO_PAIRS_REASON)

    def compare_with_others(self) -> PairedAgreement:
        pairs = self._select_rows_with_peers()
        return pairs._compare_first_answers(pairs.peer_shares, NO_PEERS_REASON)

    def estimate_stable_share(self) -> Estimate:
        """Return 1 − (disagreement with oneself) / (disagreement with others), over the rows that have both.

        It is the fraction of the disagreement between people that a second answer of the same person does not show.
        """
        pairs = self._select_rows_with_peers()
        item_ids, item_index = np.unique(pairs.item, return_inverse=True)
        if not len(item_ids):
            return build_undefined_estimate(0, NO_PEERS_REASON)
        own_distances = pairs.distances.compare_rows(pairs.first_answers, pairs.second_answers)
        peer_distances = pairs.distances.compare_rows(pairs.first_answers, pairs.peer_shares)
        own_mean, peer_mean = float(own_distances.mean()), float(peer_distances.mean())
        if peer_mean < 1e-12:
            return build_undefined_estimate(len(item_ids), "People did not disagree with each other on these items.")
        if own_mean > 2 * peer_mean:
            return build_undefined_estimate(len(item_ids), "People differ far more from themselves than from others.")
        return Disagreement(
            observed=own_mean,
            expected=peer_mean,
            observed_influence=np.bincount(item_index, own_distances - own_mean) / len(item_index),
            expected_influence=np.bincount(item_index, peer_distances - peer_mean) / len(item_index),
            item_counts=np.ones(len(item_ids), dtype=np.int64),
            sample_size=len(item_ids),
        ).estimate_coefficient()

    def _select_rows_with_peers(self) -> Self:
        return self.select_rows(np.flatnonzero(self.peer_shares.sum_rows()))

    def _compare_first_answers(self, other_answers: SparseMatrix, empty_reason: str) -> PairedAgreement:
        if not len(self.item):
            undefined = build_undefined_estimate(0, empty_reason)
            return {"observed_agreement": undefined, "kappa": undefined}
        _, item_index = np.unique(self.item, return_inverse=True)
        return {
            "observed_agreement": _estimate_pooled_share(self.first_answers.multiply_rows(other_answers), item_index),
            "kappa": compute_cohen_kappa(self.first_answers, other_answers, self.distances, item_index),
        }


def _estimate_pooled_share(shares: FloatArray, item_index: IntArray) -> Estimate:
    """Return the mean of `shares`. The interval is Wilson's, at the effective size of a sample of items."""
    mean = min(float(shares.mean()), 1.0)
    item_influences = np.bincount(item_index, shares - mean) / len(shares)
    variance = float(item_influences @ item_influences)
    effective_size = mean * (1 - mean) / variance if variance > 1e-12 else len(item_influences)
    return {"value": mean, "ci95": compute_wilson_interval(mean, effective_size), "n": len(item_influences)}
