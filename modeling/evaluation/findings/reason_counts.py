"""How many of the items without a final reason have each reason, by prediction-powered inference."""

from collections.abc import Mapping, Sequence

import numpy as np

from modeling.arrays import FloatArray
from modeling.evaluation import prevalence
from modeling.evaluation.context import Evaluation
from modeling.evaluation.schema import SuggestionFindings
from modeling.snapshot import ReasonSample
from taxonomy.errors import UserError


def add_count_estimates(
    evaluation: Evaluation, out_of_fold: FloatArray, unlabelled: FloatArray, findings: SuggestionFindings
) -> None:
    """`out_of_fold` has a row for each labelled item, and `unlabelled` for each of `evaluation.splits.unvoted`."""
    unlabelled_keys = [item.key for item in evaluation.splits.unvoted]
    keys = [*(item.key for item in evaluation.slices.items), *unlabelled_keys]
    predictions = dict(zip(keys, np.concatenate([out_of_fold, unlabelled]), strict=True))
    sample = evaluation.snapshot.reason_sample or _assume_sample(evaluation)
    try:
        _estimate_counts(sample, predictions, unlabelled_keys, evaluation.snapshot.labels, findings)
    except UserError as error:
        findings["estimated_items"] = 0
        findings["sample_note"] = str(error)


def _assume_sample(evaluation: Evaluation) -> ReasonSample:
    """For a snapshot that does not say how its labelled items were drawn."""
    slices = evaluation.slices
    labels = {
        item.key: dict(zip(evaluation.snapshot.labels, row, strict=True))
        for item, row in zip(slices.items, slices.gold.tolist(), strict=True)
    }
    return {
        "strata": [{"sample": list(labels), "others": [item.key for item in evaluation.splits.unvoted]}],
        "labels": labels,
        "is_assumed_random": True,
        "refusal": "",
    }


def _estimate_counts(
    sample: ReasonSample,
    predictions: Mapping[str, FloatArray],
    unlabelled_keys: list[str],
    labels: Sequence[str],
    findings: SuggestionFindings,
) -> None:
    def encode_labels(keys: list[str]) -> FloatArray:
        rows = [[sample["labels"][key].get(label, 0) for label in labels] for key in keys]
        return np.array(rows, dtype=float).reshape(len(keys), len(labels))

    def stack_predictions(keys: list[str]) -> FloatArray:
        return np.array([predictions[key] for key in keys], dtype=float).reshape(len(keys), len(labels))

    strata = []
    population_keys = []
    for stratum in sample["strata"]:
        sample_keys = [key for key in stratum["sample"] if key in predictions]
        other_keys = [key for key in stratum["others"] if key in predictions]
        if len(sample_keys) > 1:
            strata.append(
                prevalence.Stratum(
                    encode_labels(sample_keys), stack_predictions(sample_keys), stack_predictions(other_keys)
                )
            )
            population_keys += sample_keys + other_keys
    if not strata:
        raise UserError(sample["refusal"] or "People have labelled too few items of the random sample.")
    if sample["is_assumed_random"] and prevalence.detect_sample_shift(strata):
        raise UserError(prevalence.SAMPLE_SHIFT_MESSAGE)

    # The population's total, less that of the items that people answered, leaves the total of the unanswered ones.
    answered_totals = encode_labels([key for key in population_keys if key in sample["labels"]]).sum(axis=0)
    unanswered_keys = {key for key in population_keys if key not in sample["labels"]}
    unresolved_keys = [key for key in unlabelled_keys if key in sample["labels"]]
    unresolved_totals = encode_labels(unresolved_keys).sum(axis=0)
    # An unanswered item is not unlabelled if a model annotator gave it a final reason.
    unanswered_count = len(unanswered_keys.intersection(unlabelled_keys))
    if not unanswered_count and not unresolved_keys:
        raise UserError("They lie outside the items from which the random sample was drawn.")
    findings["estimated_items"] = unanswered_count + len(unresolved_keys)
    if not unanswered_count:
        for label, total in zip(labels, unresolved_totals.tolist(), strict=True):
            findings["subtypes"][label]["estimated"] = total
        findings["sample_note"] = "People have answered each of these items, so it is divided among their answers."
        return

    def convert_to_counts(interval: prevalence.ShareInterval, column: int) -> list[float]:
        totals = np.array([interval["value"], *interval["ci95"]]) * len(population_keys) - answered_totals[column]
        shares = (totals / max(len(unanswered_keys), 1)).clip(0, 1)
        return [float(count) for count in shares * unanswered_count + unresolved_totals[column]]

    estimates = prevalence.estimate_prevalence(strata, known_labels=encode_labels([]))
    for column, (label, estimate) in enumerate(zip(labels, estimates, strict=True)):
        subtype = findings["subtypes"][label]
        subtype["estimated"], *subtype["estimated_ci95"] = convert_to_counts(estimate["with_model"], column)
        subtype["people_only"], *subtype["people_only_ci95"] = convert_to_counts(estimate["people_only"], column)
    findings["labels_saved"] = prevalence.count_saved_labels(strata, estimates)
    sample_size = sum(stratum.sample_size for stratum in strata)
    method = "that are assumed to be a random sample" if sample["is_assumed_random"] else "drawn at random"
    findings["sample_note"] = (
        f"People’s labels on {sample_size:,} items {method} correct the model’s errors. "
        f"The model saves labelling about {findings['labels_saved']:,} more."
    )
