"""The three experiments of Sandri et al. (2023)."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

from modeling.config import RecipeOptions
from modeling.data.splits import filter_labelled
from modeling.evaluation.context import Evaluation
from modeling.evaluation.schema import Report
from modeling.recipes.base import Recipe
from modeling.setting import HeadConfig, Setting
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from taxonomy.levels import AGREEMENT_LEVELS

AGREED_SETTING = "A++/A+"
ALL_LEVELS_SETTING = "A++/A+/A0"
FINAL_LABELS_SETTING = "All final labels"
_NO_LEVELS_NOTE = (
    "No training item has an agreement level, so the model was trained on all the training split’s final labels, "
    "and not on agreed items alone as in Sandri et al. (2023)."
)
# A category with at most this share of the A0 training items that have a reason would nearly duplicate A++/A+.
_MIN_CATEGORY_SHARE = 0.01
_COMPARISON_RESULT_NAMES = ("comparison", "seeds", "metrics", "averaged", "calibration")


def _build_setting(name: str, train: Snapshot, examples: list[Example], *auxiliary_heads: HeadConfig) -> Setting:
    heads = (HeadConfig.from_task(train.task), *auxiliary_heads)
    # Agreed items are skewed toward the easy class, so TF-IDF uses the class prior of the entire training split.
    return Setting(name, examples, heads, is_rebalanced=True)


def _has_levels(train: Snapshot) -> bool:
    return any(example.level for example in filter_labelled(train.examples))


def _require_levels(train: Snapshot) -> None:
    if not _has_levels(train):
        raise UserError(
            "No training item has an agreement level, which takes two or more votes on an item. "
            f"With one label for each, choose “{PER_SUBTYPE.title}” (per-subtype)."
        )


def _plan_per_subtype(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    if not _has_levels(train):
        return [_build_setting(FINAL_LABELS_SETTING, train, filter_labelled(train.examples))]
    agreed_examples = [example for example in filter_labelled(train.examples) if example.is_agreed]
    if not agreed_examples:
        raise UserError(
            "No training item is at level A++ or A+. That takes two or more votes on an item, "
            "at least three quarters of them for one label."
        )
    return [_build_setting(AGREED_SETTING, train, agreed_examples)]


def _plan_training_mix(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    _require_levels(train)
    examples = filter_labelled(train.examples)
    a0_keys_by_category = defaultdict(set)
    for example in examples:
        if example.level == "A0":
            for category in train.get_categories(example):
                a0_keys_by_category[category].add(example.key)
    size_threshold = _MIN_CATEGORY_SHARE * len(set().union(*a0_keys_by_category.values()))
    mixes = {ALL_LEVELS_SETTING: examples}
    for category, category_name in train.category_names.items():
        a0_keys = a0_keys_by_category[category]
        if len(a0_keys) > size_threshold:
            name = f"{AGREED_SETTING} and A0 of {category_name}"
            if name in mixes:
                name += f" ({category})"
            mixes[name] = [example for example in examples if example.is_agreed or example.key in a0_keys]
    settings = _plan_per_subtype(train, options)
    settings += [_build_setting(name, train, mix) for name, mix in mixes.items()]
    if options.size_matched:
        settings += _build_size_matched_controls(settings)
    return settings


def _build_size_matched_controls(settings: list[Setting]) -> list[Setting]:
    min_size = min(setting.train_items for setting in settings)
    return [
        replace(setting, name=f"{setting.name}, size-matched", sample_size=min_size)
        for setting in settings
        if setting.train_items > min_size
    ]


def _plan_multi_task(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    _require_levels(train)
    examples = filter_labelled(train.examples)
    classes = list(product(train.labels, AGREEMENT_LEVELS))
    auxiliary_heads = {
        "Agreement level": HeadConfig.from_classes(AGREEMENT_LEVELS, lambda example: example.level),
        "Level and label": HeadConfig.from_classes(classes, lambda example: (example.label, example.level)),
    }
    reason_keys = sorted({key for example in examples for key in train.get_reasons(example)})
    if reason_keys and train.has_reason_sets:
        auxiliary_heads["Reason"] = HeadConfig.from_sets(reason_keys, train.get_reasons)
    elif reason_keys:
        auxiliary_heads["Reason"] = HeadConfig.from_classes([(key,) for key in reason_keys], train.get_reasons)
    settings = [_build_setting("No auxiliary task", train, examples)]
    settings += [_build_setting(name, train, examples, head) for name, head in auxiliary_heads.items()]
    return settings


def _add_no_levels_note(evaluation: Evaluation, report: Report) -> None:
    if FINAL_LABELS_SETTING in evaluation.settings:
        report["conclusions"].append(_NO_LEVELS_NOTE)


PER_SUBTYPE = Recipe(
    title="Scores by reason",
    summary="Which kinds of dispute does a model get wrong? Trains on the agreed items, or all if each has one vote.",
    plan_settings=_plan_per_subtype,
    add_findings=_add_no_levels_note,
    result_names=("subtypes", "a0-against-a-plus", "disputes", "levels", "metrics", "averaged", "calibration"),
)
TRAINING_MIX = Recipe(
    title="Training mix",
    summary="Do disputed items help or harm? Trains without them, with all, and with one category’s.",
    plan_settings=_plan_training_mix,
    result_names=_COMPARISON_RESULT_NAMES,
    option_names=("size_matched",),
)
MULTI_TASK = Recipe(
    title="Auxiliary tasks",
    summary="Does it help to learn the agreement level or the reason beside the label?",
    plan_settings=_plan_multi_task,
    result_names=_COMPARISON_RESULT_NAMES,
)
