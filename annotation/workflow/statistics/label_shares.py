"""Estimate each label's share of the corpus from a model annotator's answers and people's random sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from annotation.agreement.intervals import Estimate
from annotation.agreement.ratings import BoolArray, FloatArray, IntArray
from annotation.models import Judgment
from annotation.workflow.formatting import format_count
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.statistics.model_selection import ModelAnswers, ModelSelection
from annotation.workflow.statistics.random_sample import NonRandomSampleError, RandomSample, find_random_sample
from modeling.evaluation import prevalence
from taxonomy.errors import UserError

# The largest fraction of the sample, or of the other items, that the model may not have been asked about.
MAX_UNASKED_SHARE = 0.02


class LabelShare(TypedDict):
    key: str
    with_model: Estimate
    people_only: Estimate
    # The share of the model's own answers. It has the model's bias, and is no estimate of the people's share.
    model_only: float
    labels_saved: int


class LabelShares(TypedDict):
    # Empty if there is no estimate.
    labels: list[LabelShare]
    labels_saved: int
    # The sample and its population, or why there is no estimate.
    description: str
    # Whether only `assume_random` is missing for the sample to be accepted.
    can_assume_random: bool


@dataclass(frozen=True)
class LabelShareEstimator:
    selection: ModelSelection
    assume_random: bool

    def estimate_shares(self, model: ModelAnswers) -> LabelShares | None:
        """Return None if there is nothing to estimate: no sample, and no item that only the model has labelled."""
        sample = self._sample_or_error
        try:
            if isinstance(sample, UserError):
                if np.isin(model.ratings.item, self._human_item_ids).all():
                    return None
                raise sample
            if all(pk in sample.labels_by_item for stratum in sample.strata.values() for pk in stratum.other_ids):
                return None
            return self._estimate_from_sample(model, sample)
        except UserError as error:
            has_imports = self.selection.people.layer.rounds.filter(has_people=True, judgments_wanted=None).exists()
            can_assume_random = isinstance(error, NonRandomSampleError) and has_imports
            return {"labels": [], "labels_saved": 0, "description": str(error), "can_assume_random": can_assume_random}

    @cached_property
    def _sample_or_error(self) -> RandomSample | UserError:
        layer = self.selection.people.layer
        for layer_id in filter(None, (layer.pk, layer.explains_id)):
            # Without the hidden items the estimate would be biased, and with them it would reveal their answers.
            if get_hidden_item_ids(self.selection.people.viewer, layer_id).exists():
                return UserError("The estimate is withheld while you have items to label, so that you label blind.")
        try:
            return find_random_sample(layer, assume_random=self.assume_random)
        except UserError as error:
            return error

    @cached_property
    def _human_item_ids(self) -> IntArray:
        rounds = self.selection.people.layer.rounds.filter(has_people=True)
        judgments = Judgment.objects.filter(round__in=list(rounds), annotator__is_model=False)
        return np.array(judgments.values_list("item_id", flat=True).distinct(), dtype=np.int64)

    def _estimate_from_sample(self, model: ModelAnswers, sample: RandomSample) -> LabelShares:
        # A declined item is a prediction of no label.
        asked_ids = np.union1d(model.ratings.item, model.declined_item_ids)
        _check_model_coverage(sample, np.union1d(asked_ids, model.case_item_ids))
        strata = []
        for sample_ids, other_ids in sample.strata.values():
            labels = self._encode_people_labels(sample, sample_ids)
            predictions = self._encode_model_answers(model, [*sample_ids, *other_ids])
            _impute_predictions(predictions, np.isin([*sample_ids, *other_ids], asked_ids), labels)
            strata.append(prevalence.Stratum(labels, predictions[: len(labels)], predictions[len(labels) :]))
        if sample.is_assumed_random and prevalence.detect_sample_shift(strata):
            raise UserError(prevalence.SAMPLE_SHIFT_MESSAGE)

        estimates = prevalence.estimate_prevalence(strata, self._encode_people_labels(sample, sample.known_ids))
        population_ids = [
            *sample.known_ids,
            *(pk for stratum in sample.strata.values() for ids in stratum for pk in ids),
        ]
        answered_ids = np.intersect1d(population_ids, model.ratings.item).tolist()
        model_shares = self._encode_model_answers(model, answered_ids).sum(axis=0) / max(len(answered_ids), 1)
        rows = [
            LabelShare(
                key=key,
                with_model=_convert_interval(estimate["with_model"], sample.sample_size),
                people_only=_convert_interval(estimate["people_only"], sample.sample_size),
                model_only=model_share,
                labels_saved=estimate["labels_saved"],
            )
            for key, estimate, model_share in zip(self.selection.labels, estimates, model_shares.tolist(), strict=True)
        ]
        return {
            "labels": sorted(rows, key=lambda row: -(row["with_model"]["value"] or 0)),
            "labels_saved": prevalence.count_saved_labels(strata, estimates),
            "description": sample.describe(),
            "can_assume_random": False,
        }

    def _encode_people_labels(self, sample: RandomSample, item_ids: list[int]) -> FloatArray:
        guideline = self.selection.people.layer.counted_guideline
        is_by_category = self.selection.people.level == "category"
        column_by_key = {key: column for column, key in enumerate(self.selection.labels)}
        matrix = np.zeros((len(item_ids), len(column_by_key)))
        for row, item_id in enumerate(item_ids):
            for key, weight in sample.labels_by_item[item_id].items():
                column = column_by_key.get(guideline.get_category(key) if is_by_category else key)
                if column is not None:
                    matrix[row, column] += weight
        # A set can have several labels of one category.
        return matrix.clip(max=1)

    def _encode_model_answers(self, model: ModelAnswers, item_ids: list[int]) -> FloatArray:
        """Return a row of label indicators per item. It is zero if the model has no answer."""
        ratings = model.ratings
        indicators = np.array([[key in answer for key in self.selection.labels] for answer in (*ratings.answers, ())])
        code_by_item = dict(zip(ratings.item.tolist(), ratings.answer.tolist(), strict=True))
        return indicators[[code_by_item.get(item_id, -1) for item_id in item_ids]].astype(float)


def _convert_interval(interval: prevalence.ShareInterval, sample_size: int) -> Estimate:
    return {"value": interval["value"], "ci95": interval["ci95"], "n": sample_size}


def _check_model_coverage(sample: RandomSample, asked_ids: IntArray) -> None:
    sample_ids = [item_id for stratum in sample.strata.values() for item_id in stratum.sample_ids]
    other_ids = [item_id for stratum in sample.strata.values() for item_id in stratum.other_ids]
    missing_parts = []
    for item_ids, title in ((sample_ids, "in the people’s random sample"), (other_ids, "outside the sample")):
        missing_count = len(np.setdiff1d(item_ids, asked_ids))
        if missing_count > MAX_UNASKED_SHARE * len(item_ids):
            missing_parts.append(f"{format_count(missing_count, 'item')} {title}")
    if missing_parts:
        raise UserError(
            f"An estimate needs the model’s labels on all the items, and it lacks {' and '.join(missing_parts)}."
        )


def _impute_predictions(predictions: FloatArray, is_asked: BoolArray, labels: FloatArray) -> None:
    """Fill the rows of decided cases and other unasked items. The first `len(labels)` rows are the sample's.

    A sampled item gets the model's usual answer to its human label, so that it hardly changes the measured bias. Any
    other item gets the mean.
    """
    if is_asked.all() or not is_asked.any():
        return
    predictions[~is_asked] = predictions[is_asked].mean(axis=0)
    sample_predictions = predictions[: len(labels)]
    is_sample_asked = is_asked[: len(labels)]
    coefficients, *_ = np.linalg.lstsq(labels[is_sample_asked], sample_predictions[is_sample_asked])
    sample_predictions[~is_sample_asked] = (labels[~is_sample_asked] @ coefficients).clip(0, 1)
