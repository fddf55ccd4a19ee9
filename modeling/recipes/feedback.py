"""Recipes whose predictions guide annotation: likely disputes, suggested reasons and likely slips."""

from dataclasses import replace

import numpy as np

from modeling.config import RecipeOptions
from modeling.data.splits import build_splits
from modeling.evaluation.findings import disputes, reasons, slips
from modeling.recipes.base import CrossValidatedRecipe, Recipe
from modeling.recipes.soft_labels import build_majority_vote_setting, build_soft_labels_setting, require_overlap
from modeling.setting import HeadConfig, Setting
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from taxonomy.guideline import Answer, Guideline, Label, Shape, pack_answer
from taxonomy.levels import DISPUTED_LEVELS


def _plan_disputes(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    require_overlap(train)
    # Disputed items lie between the unanimous items of each label, so a binary linear head cannot separate them.
    # Predict the (label, level) class, and sum the probabilities of the disputed classes.
    classes = list(dict.fromkeys((item.label, item.level) for item in train.examples if item.level))
    is_disputed = np.array([level in DISPUTED_LEVELS for _, level in classes], dtype=np.float64)
    if len(set(is_disputed)) < 2:
        raise UserError(
            "To learn what splits annotators, the training items must hold both disputed and unanimous ones."
        )
    class_head = HeadConfig.from_classes(classes, lambda item: (item.label, item.level))
    soft_labels = build_soft_labels_setting(train)
    heads = (*soft_labels.heads, replace(class_head, score_weights=is_disputed))
    return [build_majority_vote_setting(train), replace(soft_labels, name=disputes.PREDICTOR_SETTING, heads=heads)]


def _build_reasons_snapshot(snapshot: Snapshot) -> Snapshot:
    """Make the final reasons the labels to learn. Disputed items without a reason become the unvoted items."""
    examples = []
    unexplained = []
    used_keys: set[str] = set()
    shape = Shape.SINGLE
    for item in snapshot.examples:
        if reason_keys := snapshot.get_reasons(item):
            examples.append(_build_reason_example(item, reason_keys))
            used_keys.update(reason_keys)
            if len(reason_keys) > 1:
                shape = Shape.SET
        elif item.level in DISPUTED_LEVELS:
            unexplained.append(Example.from_texts(item.key, item.texts))
    if not snapshot.reasons or len(used_keys) < 2:
        raise UserError("Suggestions are learnt from final reasons of two or more subtypes. Label some disputed items.")
    labels = tuple(Label(key=label.key, name=label.name) for label in snapshot.reasons.labels if label.key in used_keys)
    task = Guideline(title=snapshot.reasons.title, shape=shape, labels=labels)
    return replace(snapshot, task=task, examples=tuple(examples), unvoted=(*unexplained, *snapshot.unvoted))


def _build_reason_example(item: Example, reason_keys: Answer) -> Example:
    return Example(
        key=item.key,
        texts=item.texts,
        split="",
        label=pack_answer(reason_keys),
        votes={},
        level=item.level,
        reasons=item.reasons,
        document=item.document,
    )


def _plan_reasons(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    setting = build_majority_vote_setting(train)
    if train.task.shape == Shape.SET:
        return [replace(setting, heads=(HeadConfig.from_final_sets(train.labels),))]
    return [setting]


def _drop_test_split(snapshot: Snapshot) -> Snapshot:
    test_keys = {example.key for example in build_splits(snapshot).test}
    examples = tuple(example for example in snapshot.examples if example.key not in test_keys)
    return replace(snapshot, examples=examples, unvoted=())


PREDICT_DISPUTES = Recipe(
    title="Predict disputes",
    summary="Which items with no votes will split the annotators? A round can then take those first.",
    plan_settings=_plan_disputes,
    result_names=("dispute-scores", "metrics"),
    add_findings=disputes.add_findings,
    build_listing=disputes.build_listing,
    transform_snapshot=lambda snapshot: snapshot,
    reads_unvoted=True,
    allows_setting_subset=False,
)
SUGGEST_REASONS = CrossValidatedRecipe(
    title="Suggest reasons",
    summary="Learns the final reasons, estimates those of the other disputed items, and finds rare subtypes.",
    plan_settings=_plan_reasons,
    result_names=("estimate", "metrics"),
    add_findings=reasons.add_findings,
    build_listing=reasons.build_listing,
    transform_snapshot=_build_reasons_snapshot,
    supports_sets=True,
)
FIND_SLIPS = CrossValidatedRecipe(
    title="Find likely slips",
    summary="Which agreed labels does a model contradict with confidence? They can go to adjudication.",
    plan_settings=lambda train, options: [build_soft_labels_setting(train)],
    result_names=("slips", "metrics"),
    add_findings=slips.add_findings,
    build_listing=slips.build_listing,
    transform_snapshot=_drop_test_split,
)
