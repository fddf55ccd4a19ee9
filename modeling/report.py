"""Builds the report: one JSON document with an experiment's scores, from which every table and figure is rendered."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from modeling.config import TFIDF, RecipeOptions
from modeling.data.splits import SPLIT_SHARES, filter_labelled, find_leaked_examples, select_scorable
from modeling.data.targets import compute_vote_shares, encode_final_labels
from modeling.evaluation.context import Evaluation, RunsBySetting
from modeling.evaluation.findings.groups import AnnotatorGroups, count_group_members, score_groups
from modeling.evaluation.schema import (
    REPORT_FORMAT,
    Baselines,
    DevSplitScores,
    Report,
    SettingScores,
    Significance,
    SliceScores,
    get_summary,
)
from modeling.evaluation.significance import SliceSamples, compare_settings
from modeling.evaluation.slices import ItemSlices, summarize_scores
from modeling.predictions import Predictions
from modeling.recipes import build_evaluation, get_recipe
from modeling.snapshot import Snapshot
from taxonomy.plurals import format_count

OVERALL_SLICE = "overall"


def build_report(
    snapshot: Snapshot,
    recipe: str,
    runs: RunsBySetting,
    later_snapshot: Snapshot | None = None,
    options: RecipeOptions | None = None,
    annotator_groups: AnnotatorGroups | None = None,
) -> Report:
    """Score `runs`, which has one run for each seed of each setting. `later_snapshot` overrides the reasons."""
    evaluation = build_evaluation(snapshot, recipe, runs, later_snapshot, options)
    scored_snapshot = evaluation.snapshot
    settings = _score_settings(evaluation)
    is_cross_validated = bool(get_recipe(recipe).fold_count)
    leaked_keys = []
    data_notes = []
    if not is_cross_validated:
        leaked_keys = [example.key for example in find_leaked_examples(evaluation.splits)]
        data_notes = _build_data_notes(evaluation, len(leaked_keys))
    report: Report = {
        "format": REPORT_FORMAT,
        "recipe": recipe,
        "settings": settings,
        "is_cross_validated": is_cross_validated,
        "labels": [{"key": label.key, "name": label.name} for label in scored_snapshot.task.labels],
        "has_sets": evaluation.slices.has_sets,
        "has_reason_sets": scored_snapshot.has_reason_sets,
        "categories": [{"key": key, "name": name} for key, name in scored_snapshot.category_names.items()],
        "baselines": _score_baselines(evaluation),
        "significance": _compute_significance(settings),
        "soft_significance": _compute_soft_significance(settings, len(evaluation.slices.items)),
        "device": "; ".join(sorted({f"{run.device}, {run.precision}" for run in evaluation.all_runs})),
        "versions": _collect_library_versions(evaluation.all_runs),
        "reasons_by_model": scored_snapshot.reasons_by_model,
        "test_items_in_training": leaked_keys,
        "notes": data_notes + _build_setting_notes(evaluation),
        "conclusions": [],
    }
    if evaluation.slices.scale_order is not None:
        report["scale_points"] = len(evaluation.slices.scale_order)
        report["wasserstein_significance"] = _compute_wasserstein_significance(settings)
    if annotator_groups and (group_sizes := count_group_members(snapshot, annotator_groups)):
        report["group_sizes"] = group_sizes
        report["groups"] = score_groups(evaluation, annotator_groups)
    get_recipe(recipe).add_findings(evaluation, report)
    return report


def get_compared_slices(setting: SettingScores) -> dict[str, SliceScores]:
    """Return the slices on which settings are compared, by their names in the report's `significance`."""
    slices: dict[str, SliceScores] = {
        f"categories/{key}": scores for key, scores in setting["categories"].items() if scores["items"]
    }
    slices[OVERALL_SLICE] = setting["overall"]
    return slices


def _score_settings(evaluation: Evaluation) -> list[SettingScores]:
    dev_slices = _build_dev_slices(evaluation)
    return [
        {
            "name": name,
            "train_items": setting.train_items,
            "seeds": len(evaluation.runs[name]),
            **_score_dev_split(dev_slices, evaluation.runs[name]),
            **evaluation.slices.score_runs(evaluation.runs[name]),
        }
        for name, setting in evaluation.settings.items()
    ]


def _build_dev_slices(evaluation: Evaluation) -> ItemSlices:
    """Use the dev items that every run predicted. Stored runs may have no dev probabilities for tied items."""
    examples = evaluation.splits.dev
    predicted_keys = {example.key for example in examples}.intersection(*(run.dev_keys for run in evaluation.all_runs))
    return ItemSlices(evaluation.snapshot, [example for example in examples if example.key in predicted_keys])


def _score_dev_split(slices: ItemSlices, runs: Sequence[Predictions]) -> DevSplitScores:
    """Return the scores for model selection."""
    if not slices.items:
        return {"dev_micro_f1": None, "dev_cross_entropy": None, "dev_seeds_averaged": None}
    keys = [item.key for item in slices.items]
    probabilities = [run.get_dev_probabilities(keys, slices.snapshot.labels) for run in runs]
    by_seed = [slices.compute_metrics(seed_probabilities) for seed_probabilities in probabilities]
    summaries = {name: summarize_scores([metrics[name] for metrics in by_seed]) for name in by_seed[0]}
    scores: DevSplitScores = {
        "dev_micro_f1": summaries.get("micro_f1"),
        "dev_cross_entropy": summaries["cross_entropy"],
        "dev_seeds_averaged": slices.compute_metrics(np.mean(probabilities, axis=0)),
    }
    if slices.scale_order is not None:
        scores["dev_wasserstein"] = summaries["wasserstein"]
        scores["dev_absolute_error"] = summaries["absolute_error"]
    return scores


def _compute_significance(settings: list[SettingScores]) -> Significance:
    samples_by_slice: dict[str, SliceSamples] = {}
    for setting in settings:
        for name, scores in get_compared_slices(setting).items():
            samples = samples_by_slice.setdefault(name, SliceSamples(scores["items"], {}))
            samples.scores_by_setting[setting["name"]] = get_summary(scores, "micro_f1")["by_seed"]
    return compare_settings(samples_by_slice)


def _compute_wasserstein_significance(settings: list[SettingScores]) -> Significance:
    samples_by_slice: dict[str, SliceSamples] = {}
    for setting in settings:
        for name, scores in get_compared_slices(setting).items():
            samples = samples_by_slice.setdefault(name, SliceSamples(scores["soft_items"], {}))
            samples.scores_by_setting[setting["name"]] = [-distance for distance in scores["wasserstein"]["by_seed"]]
    return compare_settings(samples_by_slice)


def _compute_soft_significance(settings: list[SettingScores], item_count: int) -> Significance:
    negated_losses = {
        setting["name"]: [-loss for loss in setting["overall"]["cross_entropy"]["by_seed"]] for setting in settings
    }
    return compare_settings({OVERALL_SLICE: SliceSamples(item_count, negated_losses)})


def _score_baselines(evaluation: Evaluation) -> Baselines:
    """Score two constant predictors. They are fitted on the entire training split, so all settings share them."""
    train = select_scorable(evaluation.splits.train)
    labels = evaluation.snapshot.labels
    slices = evaluation.slices
    majority_index = int(encode_final_labels(train, labels).sum(axis=0).argmax())
    repetitions = (len(slices.items), 1)
    majority = np.tile(np.eye(len(labels))[majority_index], repetitions)
    prior = np.tile(compute_vote_shares(train, labels).mean(axis=0), repetitions)
    return {
        "majority": {"label": labels[majority_index], **slices.compute_metrics(majority)},
        "training_prior": slices.compute_metrics(prior),
    }


def _collect_library_versions(runs: list[Predictions]) -> dict[str, str]:
    versions_by_library = defaultdict(set)
    for run in runs:
        for library, version in run.versions.items():
            versions_by_library[library].add(version)
    return {library: ", ".join(sorted(filter(None, versions))) for library, versions in versions_by_library.items()}


def _build_data_notes(evaluation: Evaluation, leaked_count: int) -> list[str]:
    splits = evaluation.splits
    test_items = evaluation.slices.items
    notes = []
    if splits.is_generated:
        shares = ", ".join(f"{share:.0%} {name}" for name, share in SPLIT_SHARES.items())
        notes.append(
            f"The corpus has no splits, so a seeded one was generated ({shares}). "
            "It is stratified by label, and keeps duplicate texts and documents together."
        )
    if count := len(evaluation.snapshot.examples) - len(splits.train) - len(splits.dev) - len(splits.test):
        notes.append(f"Left out for being in none of the train, dev and test splits: {format_count(count, 'item')}.")
    if count := len(test_items) - len(filter_labelled(test_items)):
        count_text = format_count(count, "test item")
        notes.append(f"With no final label, and so in the soft scores but not in F1: {count_text}.")
    if count := len(splits.train) - len(filter_labelled(splits.train)):
        count_text = format_count(count, "training item")
        notes.append(f"With no final label, and so of use only where votes are learnt: {count_text}.")
    if leaked_count:
        notes.append(f"Also in the training split, with the same text: {format_count(leaked_count, 'test item')}.")
    if not select_scorable(splits.dev):
        notes.append("There are no dev items, so the last epoch was kept and probabilities are not scaled.")
    elif not filter_labelled(splits.dev):
        notes.append("No dev item has a final label, so the last epoch was kept.")
    explained_count = len(evaluation.slices.rows_with_reasons)
    if not explained_count:
        notes.append("No test item has a final reason, so there are no scores by subtype or category.")
    elif explained_count < len(test_items):
        coverage = f"{explained_count:,} of {len(test_items):,}"
        notes.append(f"Subtypes and categories cover the test items with a final reason: {coverage}.")
    return notes


def _build_setting_notes(evaluation: Evaluation) -> list[str]:
    settings = evaluation.settings.values()
    notes = []
    if any(run.config.encoder == TFIDF for run in evaluation.all_runs):
        if any(head.score_weights is None for setting in settings for head in setting.heads[1:]):
            notes.append(f"{TFIDF} has no encoder for tasks to share, so an auxiliary task changes nothing.")
        if any(setting.heads[0].method == "costs" for setting in settings):
            notes.append(f"{TFIDF} is fitted in one go, so costs that follow its mistakes change nothing.")
    elif any(run.config.optimiser == "machamp" and run.best_epoch == 1 for run in evaluation.all_runs):
        notes.append("A run kept its first epoch, in which the paper’s recipe trains the heads alone.")
    return notes
