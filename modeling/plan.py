"""The configuration of an experiment, and its expansion into runs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
import orjson
from pydantic import Field, ValidationError

from modeling.config import (
    TFIDF,
    RecipeOptions,
    RunConfig,
    TrainingConfig,
    format_first_error,
    hash_local_encoder,
    validate_encoder_name,
)
from modeling.cost import estimate_token_cost
from modeling.data.splits import select_scorable
from modeling.data.targets import compute_vote_shares
from modeling.presets import DEFAULT_PRESET, PRESETS
from modeling.recipes import get_recipe
from modeling.recipes.base import Recipe, select_trials
from modeling.setting import Trial
from modeling.snapshot import Snapshot
from modeling.training.inputs import TrainingData
from taxonomy.errors import UserError

# Part of every run key. Increment it when a change to training changes the scores, so that old runs are not reused.
_TRAINING_VERSION = 3


class ExperimentConfig(TrainingConfig, RecipeOptions):
    """The single declaration of an experiment's options. `modeling.options` exposes it to the interfaces."""

    recipe: str
    preset: str = ""
    seeds: int = Field(ge=1, le=100)
    epochs: int = Field(ge=1, le=100)
    # The names of the settings to train. Empty for all.
    settings: tuple[str, ...] = ()
    # The layer whose answers the snapshot holds.
    layer: str = "votes"
    # `hash_local_encoder(encoder)` on the server, when the experiment started.
    encoder_digest: str = ""
    # For a warm start, the run key or file hash of the initial model.
    earlier_model: str = ""
    # Whether the experiment's model is the average of one setting's seeds, instead of the best run.
    average_seeds: bool = False

    @classmethod
    def from_options(
        cls, *, recipe: str, preset: str | None = None, default_encoder: str | None = None, **options: Any
    ) -> Self:
        """Validate `options`, and take each one that is missing or None from `preset`.

        `default_encoder` replaces the default preset's encoder when neither `preset` nor `encoder` is set.
        """
        recipe_definition = get_recipe(recipe)
        options = {name: value for name, value in options.items() if value is not None}
        if preset is None and default_encoder:
            options.setdefault("encoder", default_encoder)
        preset = preset or DEFAULT_PRESET
        if preset not in PRESETS:
            raise UserError(f"“{preset}” is not a preset. The presets are: {', '.join(PRESETS)}.")
        for name, field in RecipeOptions.model_fields.items():
            if options.get(name, field.default) != field.default and name not in recipe_definition.option_names:
                raise UserError(f"“{recipe_definition.title}” has no {field.title}.")

        defaults = PRESETS[preset].training.model_dump()
        defaults["epochs"] = max(defaults["epochs"], recipe_definition.min_epochs)
        # TF-IDF gives the same scores for every seed.
        defaults["seeds"] = 1 if options.get("encoder") == TFIDF else PRESETS[preset].seeds
        defaults["average_seeds"] = PRESETS[preset].average_seeds and "averaged" in recipe_definition.result_names
        try:
            config = cls(recipe=recipe, preset=preset, **(defaults | options))
        except ValidationError as error:
            raise UserError(f"{format_first_error(error)}.") from None
        config._validate_for_recipe(recipe_definition)
        return config

    def _validate_for_recipe(self, recipe: Recipe) -> None:
        validate_encoder_name(self.encoder)
        if self.encoder == TFIDF and recipe.needs_transformer:
            raise UserError(f"“{recipe.title}” needs a transformer. Choose a preset: {', '.join(PRESETS)}.")
        if self.average_seeds and "averaged" not in recipe.result_names:
            raise UserError(f"“{recipe.title}” does not score an average of seeds, so it cannot keep one.")
        min_epochs = recipe.min_epochs
        if self.optimiser == "machamp" and self.encoder != TFIDF:
            min_epochs += 1  # MaChAmp's first epoch does not update the encoder.
        if recipe.min_epochs > 1 and self.epochs < min_epochs:
            raise UserError(f"“{recipe.title}” follows items across epochs, and needs {min_epochs} or more.")
        if self.settings and not recipe.allows_setting_subset:
            raise UserError(f"“{recipe.title}” needs all of its settings.")

    @property
    def keeps_seed_weights(self) -> bool:
        return self.average_seeds and self.seeds > 1 and self.encoder != TFIDF

    def build_report_header(self, data_hash: str) -> dict[str, Any]:
        return {"recipe": self.recipe, "encoder": self.encoder, "data_hash": data_hash, "choices": self.model_dump()}

    def build_run_config(self, setting: str, seed: int) -> RunConfig:
        return RunConfig(setting=setting, seed=seed, **self.model_dump(include=set(RunConfig.model_fields)))


@dataclass(frozen=True)
class PlannedRun:
    config: RunConfig
    train_items: int
    # A hash of the run's inputs. Runs with equal keys share one result, even across recipes.
    key: str
    token_cost: float


def select_best_setting(dev_scores: Iterable[tuple[str, float]]) -> str:
    """Return the setting with the highest mean dev score. `dev_scores` has each run's setting and score."""
    scores_by_setting: dict[str, list[float]] = {}
    for setting, dev_score in dev_scores:
        scores_by_setting.setdefault(setting, []).append(dev_score)
    return max(scores_by_setting, key=lambda setting: fmean(scores_by_setting[setting]))


def format_seed_model_name(seed: int) -> str:
    return f"model-seed-{seed}.zip"


def build_trials(snapshot: Snapshot, config: ExperimentConfig) -> list[Trial]:
    """Return a trial for each setting that `config.encoder` can train, regardless of `config.settings`."""
    trials = get_recipe(config.recipe).build_trials(snapshot, config)
    if config.encoder == TFIDF:
        return [trial for trial in trials if not trial.setting.heads[0].annotator_index]
    return trials


def exclude_settings(config: ExperimentConfig, trials: list[Trial], skipped_names: Collection[str]) -> ExperimentConfig:
    """Return `config` without the settings in `skipped_names`, if its recipe allows a subset."""
    names = [trial.setting.name for trial in trials]
    if set(names).isdisjoint(skipped_names) or not get_recipe(config.recipe).allows_setting_subset:
        return config
    selected_names = tuple(name for name in names if name not in skipped_names)
    if not selected_names:
        raise UserError("Tick at least one setting.")
    return config.model_copy(update={"settings": selected_names})


def plan_runs(
    trials: list[Trial], config: ExperimentConfig, encoders_directory: Path | None = None
) -> list[PlannedRun]:
    """Return a run for each selected setting and seed, ordered by seed so that a failing setting fails early."""
    is_tfidf = config.encoder == TFIDF
    training_options = config.model_dump(include=set(TrainingConfig.model_fields))
    encoder_id = config.earlier_model or hash_local_encoder(config.encoder, encoders_directory)
    if config.settings:
        trials = select_trials(trials, config.settings)
    runs = []
    for trial in trials:
        setting = trial.setting
        data = TrainingData.from_trial(trial, seed=1)
        trainer_inputs: list[object] = [training_options, encoder_id]
        if is_tfidf:
            # TF-IDF uses `epochs` only to record training dynamics.
            trainer_inputs = [TFIDF, data.class_counts, config.epochs if data.records_dynamics else 0]
        inputs_hash = _hash_values(_TRAINING_VERSION, trainer_inputs, *_iterate_run_key_inputs(trial, data, is_tfidf))
        token_cost = estimate_token_cost(data, config)
        depends_on_seed = not is_tfidf or bool(setting.sample_size)
        for seed in range(1, config.seeds + 1):
            key = _hash_values(inputs_hash, seed if depends_on_seed else None)
            runs.append(PlannedRun(config.build_run_config(setting.name, seed), setting.train_items, key, token_cost))
    return sorted(runs, key=lambda run: run.config.seed)


def _iterate_run_key_inputs(trial: Trial, data: TrainingData, is_tfidf: bool) -> Iterator[object]:
    """Yield the data that determines the predictions. Changing the values or their order changes every run key.

    Test labels, and reasons that no head trains on, are omitted: they affect only the scores.
    """
    setting = trial.setting
    main_head = setting.heads[0]
    train_examples = [*setting.examples, *setting.auxiliary_examples]
    dev_examples = select_scorable(trial.splits.dev)
    yield [trial.labels, data.texts, data.voters, data.records_dynamics, setting.sample_size]
    splits = (train_examples, dev_examples, trial.splits.examples_to_predict)
    yield [[example.key for example in examples] for examples in splits]
    dev_answers = main_head.build_targets(dev_examples) if main_head.annotator_index else None
    yield [compute_vote_shares(dev_examples, trial.labels), dev_answers]
    for index, objective in enumerate(data.objectives):
        head = objective.head_config
        if not is_tfidf or index == 0 or head.score_weights is not None:
            # With `sample_size`, `objective.train_targets` covers only the sample of one seed.
            train_targets = head.build_targets(train_examples) if setting.sample_size else objective.train_targets
            yield [train_targets, objective.dev_targets, head.score_weights]
            yield head.logit_offsets
        if not is_tfidf:
            yield [head.weight, head.method, head.loss_constants]


def _hash_values(*values: object) -> str:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_SORT_KEYS
    return sha256(orjson.dumps(values, default=np.ascontiguousarray, option=options)).hexdigest()
