"""A model's agreement with people, beside the people's agreement with each other on the same items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired, Self, TypedDict

import numpy as np

from annotation.agreement import distances
from annotation.agreement.coefficients import (
    compute_cohen_kappa,
    compute_fleiss_kappa,
    compute_krippendorff_alpha,
    compute_observed_agreement,
)
from annotation.agreement.confusions import select_confusion_codes
from annotation.agreement.intervals import Estimate, build_undefined_estimate, estimate_mean_share
from annotation.agreement.ratings import FloatArray, IntArray, Ratings
from annotation.agreement.sparse import SparseMatrix
from modeling.evaluation.intervals import compute_wilson_interval
from taxonomy.guideline import Answer, Shape, pack_answer

NO_SHARED_ITEMS_REASON = "No item has answers from both."
# These shapes give partial credit. For the others, an answer is either the same or different.
DISTANCES_BY_SHAPE: dict[Shape, Callable[[Ratings], distances.Distances]] = {
    Shape.SCALE: distances.compute_interval_distances,
    Shape.SET: distances.compute_masi_distances,
}


class Agreement(TypedDict):
    observed_agreement: Estimate
    kappa: Estimate


class LabelScores(TypedDict):
    key: str
    # The number of items on which at least one person gave the label.
    items: int
    recall: Estimate
    precision: Estimate
    # The recall of another person in place of the model. Between people, it equals the precision.
    people_recall: Estimate


class ModelConfusion(TypedDict):
    labels: list[str]
    # The number of people's judgments with the row's answer on items where the model gave the column's.
    judgments: list[list[int]]
    # The number of distinct answers. Only if `labels` is limited to the most used ones.
    labels_total: NotRequired[int]


@dataclass(frozen=True)
class PairedAnswers:
    """People's ratings of the items that a model answered, and the model's answer code for each of those items."""

    people: Ratings
    model_answers: IntArray

    @classmethod
    def from_ratings(cls, people: Ratings, model: Ratings) -> Self:
        """`model` has one judgment per item. The result indexes the union of both sides' answers."""
        people = people.filter_judgments(np.isin(people.item, model.item))
        model = model.filter_judgments(np.isin(model.item, people.item))
        used_answers = {ratings.answers[code] for ratings in (people, model) for code in np.unique(ratings.answer)}
        answers = tuple(sorted(used_answers))
        code_by_answer = {answer: code for code, answer in enumerate(answers)}

        def convert_codes(ratings: Ratings) -> IntArray:
            codes = np.array([code_by_answer.get(answer, -1) for answer in ratings.answers], dtype=np.int64)
            return codes[ratings.answer]

        return cls(Ratings(people.item, people.annotator, convert_codes(people), answers), convert_codes(model))

    @cached_property
    def _item_votes(self) -> SparseMatrix:
        """The number of people by item and answer."""
        return self.people.count_matrix.counts.select_rows(self.people.pattern_index)

    def compute_model_agreement(self, shape: Shape) -> Agreement:
        """Compare the model with a random one of each item's people."""
        if not self.model_answers.size:
            return _build_undefined_agreement()
        shares = self._item_votes.divide_rows(self._item_votes.sum_rows())
        one_hot = SparseMatrix.from_codes(self.model_answers, len(self.people.answers))
        answer_distances = DISTANCES_BY_SHAPE[shape](self.people) if shape in DISTANCES_BY_SHAPE else None
        return {
            "observed_agreement": estimate_mean_share(one_hot.multiply_rows(shares)),
            "kappa": compute_cohen_kappa(one_hot, shares, answer_distances),
        }

    def compute_people_agreement(self, shape: Shape) -> Agreement:
        if not self.model_answers.size:
            return _build_undefined_agreement()
        matrix = self.people.count_matrix
        if shape in DISTANCES_BY_SHAPE:
            kappa = compute_krippendorff_alpha(matrix, DISTANCES_BY_SHAPE[shape](self.people))
        else:
            kappa = compute_fleiss_kappa(matrix)
        return {"observed_agreement": compute_observed_agreement(matrix), "kappa": kappa}

    def compute_label_scores(self, labels: list[str]) -> list[LabelScores]:
        """Score the `labels` that occur. An item counts once, divided among its people, so no tie is left out."""
        scores = []
        for key in labels:
            has_label = np.array([key in answer for answer in self.people.answers], dtype=float)
            if not has_label.any():
                continue
            vote_counts = self._item_votes.sum_rows()
            label_counts = self._item_votes @ has_label
            shares = label_counts / vote_counts
            is_predicted = has_label[self.model_answers]
            peer_shares = (label_counts - 1) / np.maximum(vote_counts - 1, 1)
            scores.append(
                LabelScores(
                    key=key,
                    items=int(np.count_nonzero(label_counts)),
                    recall=_estimate_weighted_share(is_predicted, shares, "No person gave it."),
                    precision=_estimate_weighted_share(shares, is_predicted, "The model never gave it."),
                    people_recall=_estimate_weighted_share(
                        peer_shares, shares * (vote_counts > 1), "No second answer."
                    ),
                )
            )
        return scores

    def build_confusion(self, labels: list[str]) -> ModelConfusion:
        """Order the answers that occur by `labels`."""
        answers = self.people.answers
        model_codes = self.model_answers[self.people.item_index]
        counts = SparseMatrix.from_occurrences(self.people.answer, model_codes, len(answers), len(answers))
        codes = select_confusion_codes(answers, counts.sum_rows() + counts.sum_columns(), labels)
        index_by_code = np.full(len(answers), -1)
        index_by_code[codes] = np.arange(len(codes))
        # The index −1 of an unlisted answer selects the extra row or column.
        matrix = np.zeros((len(codes) + 1, len(codes) + 1), dtype=np.int64)
        matrix[index_by_code[counts.rows], index_by_code[counts.columns]] = counts.values
        confusion: ModelConfusion = {
            "labels": [pack_answer(answers[code]) for code in codes],
            "judgments": matrix[:-1, :-1].tolist(),
        }
        if len(codes) < len(answers):
            confusion["labels_total"] = len(answers)
        return confusion

    def find_items(self, person_answer: Answer, model_answer: Answer) -> IntArray:
        """Return the ids of the items on which a person gave `person_answer` and the model `model_answer`."""
        answers = self.people.answers
        if person_answer not in answers or model_answer not in answers:
            return self.people.item[:0]
        has_person_answer = self._item_votes.get_column(answers.index(person_answer)) > 0
        return np.asarray(self.people.item_ids[has_person_answer & (self.model_answers == answers.index(model_answer))])


def _build_undefined_agreement() -> Agreement:
    estimate = build_undefined_estimate(0, NO_SHARED_ITEMS_REASON)
    return {"observed_agreement": estimate, "kappa": estimate}


def _estimate_weighted_share(shares: FloatArray, weights: FloatArray, undefined_reason: str) -> Estimate:
    """Return the weighted mean of the items' `shares`, with Wilson's interval at the effective sample size."""
    total_weight = float(weights.sum())
    if not total_weight:
        return build_undefined_estimate(0, undefined_reason)
    mean = min(max(float(weights @ shares) / total_weight, 0.0), 1.0)
    effective_size = total_weight**2 / float(weights @ weights)
    if 0 < mean < 1:
        # Shares between 0 and 1 vary less than indicators. A few items can understate that variance, so it is averaged
        # with that of two indicators.
        variance_ratio = float(weights**2 @ (shares - mean) ** 2) / float(weights @ weights) / (mean * (1 - mean))
        effective_size /= (variance_ratio * effective_size + 2) / (effective_size + 2)
    return {"value": mean, "ci95": compute_wilson_interval(mean, effective_size), "n": int(np.count_nonzero(weights))}
