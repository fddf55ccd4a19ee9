"""Recipes whose models predict each annotator's vote: annotator-aware, and the data maps of Anand et al. (2024)."""

from dataclasses import replace

from modeling.config import RecipeOptions
from modeling.data.annotators import MIN_VOTES_PER_ANNOTATOR, AnnotatorIndex
from modeling.evaluation.findings import data_map, perspectives
from modeling.recipes.base import Recipe
from modeling.recipes.soft_labels import build_majority_vote_setting, build_soft_labels_setting
from modeling.setting import HeadConfig, Setting
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError

_METHOD_BY_SETTING = {"Crowd layer": "crowd_layer", "Per-annotator heads": "annotator_heads", "DisCo": "disco"}


def _build_per_vote_setting(name: str, train: Snapshot, annotators: AnnotatorIndex, method: str) -> Setting:
    examples = [example for example in train.examples if example.voters]
    return Setting(name, examples, (HeadConfig.from_individual_votes(annotators, method),))


def _plan_annotator_aware(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    annotators = AnnotatorIndex(train.examples, train.labels)
    if len(annotators.frequent_annotators) < 2:
        message = (
            f"This recipe needs two annotators who each voted on {MIN_VOTES_PER_ANNOTATOR} or more training items."
        )
        if any(example.has_anonymous_votes for example in train.examples):
            message += " Anonymous votes do not say who voted, so they do not count. “Soft labels” can use them."
        raise UserError(message)
    settings = [build_majority_vote_setting(train), build_soft_labels_setting(train)]
    for name, method in _METHOD_BY_SETTING.items():
        settings.append(_build_per_vote_setting(name, train, annotators, method))
    return settings


def _plan_data_map(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    settings = [replace(build_majority_vote_setting(train), name=data_map.SINGLE_TRUTH_SETTING)]
    annotators = AnnotatorIndex(train.examples, train.labels)
    if len(annotators.frequent_annotators) > 1:
        settings.append(_build_per_vote_setting(data_map.MULTI_TRUTH_SETTING, train, annotators, "disco"))
    return [replace(setting, records_dynamics=True) for setting in settings]


ANNOTATOR_AWARE = Recipe(
    title="Annotator-aware",
    summary="Can a model learn who votes what? Compares the crowd layer, per-annotator heads and DisCo.",
    plan_settings=_plan_annotator_aware,
    result_names=("metrics", "own-votes", "told-who-voted", "annotators", "averaged", "comparison", "calibration"),
    add_findings=perspectives.add_findings,
    needs_transformer=True,
)
DATA_MAP = Recipe(
    title="Data map",
    summary="Which training items are easy, hard or ambiguous for a model, and are they the disputed ones?",
    plan_settings=_plan_data_map,
    result_names=("map", "regions", "confidence-by-level", "confidence-by-reason", "truths", "metrics"),
    add_findings=data_map.add_findings,
    build_listing=data_map.build_listing,
    min_epochs=data_map.MIN_EPOCHS,
    allows_setting_subset=False,
)
