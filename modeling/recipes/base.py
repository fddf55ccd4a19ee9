"""A recipe defines which models an experiment trains, on which items, and which findings its report has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modeling.config import RecipeOptions
from modeling.data.splits import Splits, build_folds, build_splits, filter_labelled
from modeling.evaluation.context import Evaluation, RunsBySetting
from modeling.evaluation.findings.listing import ItemListing
from modeling.evaluation.schema import Report
from modeling.predictions import Predictions
from modeling.setting import Setting, Trial
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError
from taxonomy.guideline import Shape


@dataclass(frozen=True)
class Recipe:
    title: str
    summary: str
    # Its snapshot contains only the training items, so that no recipe can read the dev or test split.
    plan_settings: Callable[[Snapshot, RecipeOptions], list[Setting]]
    # Keys of `results.tables.TABLES` and `results.figures.FIGURES`, in page order.
    result_names: tuple[str, ...]
    # Adds the recipe's own keys, notes and conclusions to the report, in place.
    add_findings: Callable[[Evaluation, Report], None] = lambda evaluation, report: None
    # Ranks the items behind those findings, given a page's query parameters.
    build_listing: Callable[[Evaluation, Mapping[str, str]], ItemListing] | None = None
    # Runs before the data are split. It can replace the task and the examples.
    transform_snapshot: Callable[[Snapshot], Snapshot] = lambda snapshot: replace(snapshot, unvoted=())
    # The fields of `RecipeOptions` that `plan_settings` reads.
    option_names: tuple[str, ...] = ()
    reads_unvoted: bool = False
    supports_sets: bool = False
    needs_transformer: bool = False
    min_epochs: int = 1
    # Whether `add_findings` is valid for any subset of the settings.
    allows_setting_subset: bool = True
    fold_count: int = 0

    def build_trials(self, snapshot: Snapshot, options: RecipeOptions | None = None) -> list[Trial]:
        transformed = self.transform_snapshot(snapshot)
        if transformed.task.shape == Shape.SET and not self.supports_sets:
            raise UserError(
                f"“{self.title}” predicts one label for each item, and the labels to learn are sets of labels. Choose "
                "“Several views” (multi-view), or import each item’s task label as votes and learn those."
            )
        if not filter_labelled(transformed.examples):
            raise UserError("No item has a final label yet, so there is nothing to train on. Import votes first.")
        return self._split_into_trials(transformed, options or RecipeOptions())

    def build_all_trials(self, snapshot: Snapshot, options: RecipeOptions) -> list[Trial]:
        """Include the size-matched controls, whatever `options.size_matched` is."""
        return self.build_trials(snapshot, options.model_copy(update={"size_matched": True}))

    def build_trial(self, snapshot: Snapshot, options: RecipeOptions, name: str) -> Trial:
        return select_trials(self.build_all_trials(snapshot, options), [name])[0]

    def prepare_evaluation(self, trials: list[Trial], runs: RunsBySetting) -> tuple[list[Trial], RunsBySetting]:
        """Return the trials and the runs that the report compares."""
        return trials, runs

    def _split_into_trials(self, snapshot: Snapshot, options: RecipeOptions) -> list[Trial]:
        splits = build_splits(snapshot)
        for split_name, examples in (("train", splits.train), ("test", splits.test)):
            if not filter_labelled(examples):
                if splits.is_generated:
                    hint = "The corpus has too few texts or documents to split"
                else:
                    hint = f"Import votes on “{split_name}” items"
                raise UserError(f"The {split_name} split has no item with a final label. {hint}.")
        return self._plan_trials(snapshot, splits, options)

    def _plan_trials(self, snapshot: Snapshot, splits: Splits, options: RecipeOptions) -> list[Trial]:
        settings = self.plan_settings(replace(snapshot, examples=tuple(splits.train), unvoted=()), options)
        for setting in settings:
            if len({example.label for example in filter_labelled(setting.examples)}) < 2:
                raise UserError(
                    f"A classifier needs two or more classes, and the {setting.name} training items "
                    f"({setting.train_items:,} in all) have fewer. Add votes on items of another class."
                )
        return [Trial(setting, snapshot.task, splits) for setting in settings]


@dataclass(frozen=True)
class CrossValidatedRecipe(Recipe):
    """Trains its one setting once for each fold, so that every item has an out-of-fold prediction."""

    allows_setting_subset: bool = False
    fold_count: int = 5

    def prepare_evaluation(self, trials: list[Trial], runs: RunsBySetting) -> tuple[list[Trial], RunsBySetting]:
        """Pool the folds into one trial, whose test split has all items."""
        items = sorted((item for trial in trials for item in trial.splits.test), key=lambda item: item.key)
        splits = replace(trials[0].splits, train=items, dev=[], test=items)
        setting = replace(trials[0].setting, name="Cross-validated")
        runs_by_seed = zip(*(runs[trial.setting.name] for trial in trials), strict=True)
        pooled_runs = [_pool_fold_predictions(trials, fold_runs) for fold_runs in runs_by_seed]
        return [Trial(setting, trials[0].task, splits)], {setting.name: pooled_runs}

    def _split_into_trials(self, snapshot: Snapshot, options: RecipeOptions) -> list[Trial]:
        folds = build_folds(snapshot, self.fold_count)
        if not all(filter_labelled(fold.test) and filter_labelled(fold.dev) for fold in folds):
            raise UserError(
                f"There are too few labelled items, or too few documents, to cut into {self.fold_count} folds."
            )
        trials = []
        for fold_number, fold in enumerate(folds, start=1):
            [trial] = self._plan_trials(snapshot, fold, options)
            trials.append(replace(trial, setting=replace(trial.setting, name=f"Fold {fold_number}")))
        return trials


def select_trials(trials: list[Trial], names: Sequence[str]) -> list[Trial]:
    valid_names = [trial.setting.name for trial in trials]
    for name in names:
        if name not in valid_names:
            raise UserError(f"“{name}” is not a setting of this recipe. Its settings are: {'; '.join(valid_names)}.")
    return [trial for trial in trials if trial.setting.name in names]


def _pool_fold_predictions(trials: list[Trial], fold_runs: Sequence[Predictions]) -> Predictions:
    """A labelled item gets the prediction of the fold that tests it. An unvoted item gets the mean of all folds."""
    labels = trials[0].labels
    keys = []
    matrices = []
    for trial, run in zip(trials, fold_runs, strict=True):
        fold_keys = [item.key for item in trial.splits.test]
        keys += fold_keys
        matrices.append(run.get_test_probabilities(fold_keys, labels))
    unvoted_keys = [item.key for item in trials[0].splits.unvoted]
    keys += unvoted_keys
    matrices.append(np.mean([run.get_test_probabilities(unvoted_keys, labels) for run in fold_runs], axis=0))
    return replace(fold_runs[0], labels=list(labels), dev_keys=[], test_keys=keys, test=np.concatenate(matrices))
