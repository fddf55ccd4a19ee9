"""Predicted reasons for the disputed items that have no final reason."""

from collections.abc import Callable, Mapping

import numpy as np

from modeling.arrays import FloatArray, IndexArray
from modeling.data.targets import encode_one_hot
from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.listing import ItemListing, ItemListingRow
from modeling.evaluation.findings.reason_counts import add_count_estimates
from modeling.evaluation.intervals import compute_wilson_interval
from modeling.evaluation.metrics import compute_macro_f1, compute_micro_f1
from modeling.evaluation.schema import Report, SubtypeEstimate, get_summary
from modeling.evaluation.significance import bootstrap_gain_interval
from modeling.evaluation.slices import ItemSlices, summarize_scores


def add_findings(evaluation: Evaluation, report: Report) -> None:
    [runs] = evaluation.runs.values()
    slices = evaluation.slices
    labels = evaluation.snapshot.labels
    by_seed = slices.stack_probabilities(runs)
    out_of_fold = by_seed.mean(axis=0)
    unlabelled = _get_unlabelled_probabilities(evaluation)
    predicted = slices.binarize_probabilities(by_seed)
    subtypes = {
        key: _score_subtype(slices.gold[:, index], predicted[..., index], slices.has_sets)
        for index, key in enumerate(labels)
    }
    baseline = encode_one_hot([report["baselines"]["majority"]["label"]] * len(slices.items), labels)
    gain_intervals = {
        "micro_f1": _bootstrap_metric_gain(compute_micro_f1, slices, out_of_fold, baseline),
        "macro_f1": _bootstrap_metric_gain(compute_macro_f1, slices, out_of_fold, baseline),
    }
    report["suggestions"] = {"unlabelled": len(unlabelled), "subtypes": subtypes, "gain_ci95": gain_intervals}
    add_count_estimates(evaluation, out_of_fold, unlabelled, report["suggestions"])
    report["conclusions"].append(_format_conclusion(evaluation, report))


def _score_subtype(gold: FloatArray, predicted: FloatArray, are_sets: bool) -> SubtypeEstimate:
    """Both arrays hold one label's indicators: `gold` by item, and `predicted` by seed and item."""
    labelled_count = int(gold.sum())
    predicted_counts = predicted.sum(axis=1)
    true_positives = (predicted * gold).sum(axis=1)
    predicted_total = predicted_counts.sum()
    scores: SubtypeEstimate = {
        "labelled": labelled_count,
        "precision": float(true_positives.sum() / predicted_total) if predicted_total else None,
        "suggested": round(predicted_total / len(predicted)),
        "estimated": None,
    }
    if are_sets:
        # The micro-F1 of the label's slice also counts its items' other labels, so score the label separately.
        recall = summarize_scores((true_positives / labelled_count).tolist())
        recall["ci95"] = compute_wilson_interval(recall["mean"], labelled_count)
        scores["recall"] = recall
        scores["f1"] = summarize_scores((2 * true_positives / (predicted_counts + labelled_count)).tolist())
    return scores


def _bootstrap_metric_gain(
    compute_metric: Callable[..., float], slices: ItemSlices, probabilities: FloatArray, baseline: FloatArray
) -> list[float]:
    def compute_gain(rows: IndexArray) -> float:
        model_score = compute_metric(slices.gold[rows], probabilities[rows], slices.threshold)
        return model_score - compute_metric(slices.gold[rows], baseline[rows], slices.threshold)

    return bootstrap_gain_interval(compute_gain, [slices.select_rows()])


def _format_conclusion(evaluation: Evaluation, report: Report) -> str:
    [setting] = report["settings"]
    micro_f1 = get_summary(setting["overall"], "micro_f1")["mean"]
    macro_f1 = get_summary(setting["overall"], "macro_f1")["mean"]
    baseline = report["baselines"]["majority"]
    baseline_name = evaluation.snapshot.task.labels_by_key[baseline["label"]].name
    if report["has_sets"]:
        performance = f"have a micro-F1 of {micro_f1:.1%} over all labels"
    else:
        performance = f"are right for {micro_f1:.1%} of the items"
    is_significant = all(low > 0 for low, _ in report["suggestions"]["gain_ci95"].values())
    verb = "beat" if is_significant else "are not clearly better than"
    return (
        f"In cross-validation the suggestions {performance}, with a macro-F1 of {macro_f1:.1%}. "
        f"They {verb} always answering {baseline_name}, at {baseline['micro_f1']:.1%} and {baseline['macro_f1']:.1%}."
    )


def build_listing(evaluation: Evaluation, query: Mapping[str, str]) -> ItemListing:
    """Rank by the probability of the label `query["labels"]` or, without one, of each item's top label."""
    keys = [item.key for item in evaluation.splits.unvoted]
    probabilities = _get_unlabelled_probabilities(evaluation)
    answers = evaluation.slices.decode_answers(probabilities)
    requested_label = evaluation.snapshot.task.labels_by_key.get(query.get("labels", ""))
    if requested_label:
        scores = probabilities[:, evaluation.snapshot.labels.index(requested_label.key)]
        title = f"Items with no final reason, the likeliest of {requested_label.name} first"
        score_title = f"Chance of {requested_label.name}"
    else:
        scores = probabilities.max(axis=1)
        title = "Items with no final reason"
        score_title = "Its likeliest label’s chance" if evaluation.slices.has_sets else "Its chance"
    ranked_rows = np.argsort(-scores, kind="stable")
    return ItemListing(
        title=title,
        label_titles=["Suggestion"],
        score_titles=[score_title],
        rows={keys[row]: ItemListingRow((answers[row],), (float(scores[row]),)) for row in ranked_rows},
    )


def _get_unlabelled_probabilities(evaluation: Evaluation) -> FloatArray:
    """Return the mean over the seeds, for the items that have no final reason."""
    [runs] = evaluation.runs.values()
    keys = [example.key for example in evaluation.splits.unvoted]
    mean: FloatArray = np.mean([run.get_test_probabilities(keys, evaluation.snapshot.labels) for run in runs], axis=0)
    return mean
