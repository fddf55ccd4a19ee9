"""The recipe registry. To add a recipe, write its module and list it in RECIPE_GROUPS."""

from collections.abc import Mapping

from modeling.config import RecipeOptions
from modeling.evaluation.context import Evaluation, RunsBySetting
from modeling.evaluation.findings.listing import ItemListing
from modeling.recipes import annotator_aware, feedback, multi_view, paper, soft_labels
from modeling.recipes.base import Recipe
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError

DISPUTES_RECIPE_NAME = "predict-disputes"
REASONS_RECIPE_NAME = "suggest-reasons"
SLIPS_RECIPE_NAME = "find-slips"
RECIPE_GROUPS: dict[str, dict[str, Recipe]] = {
    "Study the reasons": {
        "per-subtype": paper.PER_SUBTYPE,
        "training-mix": paper.TRAINING_MIX,
        "multi-task": paper.MULTI_TASK,
    },
    "Learn from the votes": {
        "soft-labels": soft_labels.SOFT_LABELS,
        "annotator-aware": annotator_aware.ANNOTATOR_AWARE,
        "multi-view": multi_view.MULTI_VIEW,
        "data-map": annotator_aware.DATA_MAP,
    },
    "Help the team": {
        DISPUTES_RECIPE_NAME: feedback.PREDICT_DISPUTES,
        REASONS_RECIPE_NAME: feedback.SUGGEST_REASONS,
        SLIPS_RECIPE_NAME: feedback.FIND_SLIPS,
    },
}
RECIPES = {name: recipe for group in RECIPE_GROUPS.values() for name, recipe in group.items()}


def get_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise UserError(f"“{name}” is not a recipe. The recipes are: {', '.join(RECIPES)}.")
    return RECIPES[name]


def build_evaluation(
    snapshot: Snapshot,
    recipe_name: str,
    runs: RunsBySetting,
    later_snapshot: Snapshot | None = None,
    options: RecipeOptions | None = None,
) -> Evaluation:
    """Pair `runs` with their settings and splits. `later_snapshot`, if given, supplies the reasons."""
    recipe = get_recipe(recipe_name)
    planned_trials = recipe.build_all_trials(snapshot, options or RecipeOptions())
    trials, compared_runs = recipe.prepare_evaluation(planned_trials, runs)
    transformed = recipe.transform_snapshot(snapshot)
    return Evaluation(
        recipe_name=recipe_name,
        snapshot=transformed.replace_reasons(later_snapshot) if later_snapshot else transformed,
        splits=trials[0].splits,
        settings={trial.setting.name: trial.setting for trial in trials if compared_runs.get(trial.setting.name)},
        runs=compared_runs,
        all_runs=[run for setting_runs in runs.values() for run in setting_runs],
        planned_setting_names=[trial.setting.name for trial in planned_trials],
    )


def build_listing(evaluation: Evaluation, query: Mapping[str, str]) -> ItemListing:
    recipe = get_recipe(evaluation.recipe_name)
    if not recipe.build_listing:
        raise UserError(f"The recipe “{evaluation.recipe_name}” lists no items.")
    return recipe.build_listing(evaluation, query)
