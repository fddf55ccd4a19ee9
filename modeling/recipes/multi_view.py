"""Ramponi and Leonardelli (2022): auxiliary tasks on other views of the items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modeling.arrays import FloatArray
from modeling.config import RecipeOptions
from modeling.data.splits import filter_labelled
from modeling.data.targets import compute_vote_shares, encode_one_hot, to_binary_distributions
from modeling.recipes.base import Recipe
from modeling.setting import HeadConfig, Setting
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from taxonomy.levels import AGREEMENT_LEVELS

UNCERTAINTY_TASK = "uncertainty"
AGREEMENT_TASK = "agreement"
SPANS_TASK = "spans"
DEFAULT_TASK_WEIGHT = 0.25
_DEFAULT_TASKS = (UNCERTAINTY_TASK, AGREEMENT_TASK, SPANS_TASK)
_UNCERTAINTY_BIN_COUNT = 5


class AuxiliaryTask(NamedTuple):
    title: str
    heads: tuple[HeadConfig, ...]
    auxiliary_examples: tuple[Example, ...] = ()


def _build_uncertainty_task(train: Snapshot) -> AuxiliaryTask:
    """Bin the mean vote if the labels are ordered, as in the paper, and otherwise the dispersion of the votes."""

    def build_targets(examples: Sequence[Example]) -> FloatArray:
        shares = compute_vote_shares(examples, train.labels)
        if train.task.shape == Shape.SET:
            uncertainty = 2 * to_binary_distributions(shares).min(axis=-1).max(axis=-1)
        elif len(train.labels) == 2 or train.task.shape == Shape.SCALE:
            uncertainty = shares @ np.linspace(0, 1, len(train.labels))
        else:
            uncertainty = -(shares * np.log(shares.clip(min=1e-12))).sum(axis=1) / np.log(len(train.labels))
        # A row without votes gets bin -1, which encodes as all zeros.
        bins = np.where(shares.any(axis=1), np.rint((_UNCERTAINTY_BIN_COUNT - 1) * uncertainty), -1)
        return encode_one_hot(bins.tolist(), range(_UNCERTAINTY_BIN_COUNT))

    return AuxiliaryTask(UNCERTAINTY_TASK, (HeadConfig(build_targets),))


def _build_spans_task(train: Snapshot) -> AuxiliaryTask:
    """Add one example for each highlight of a training item. Its text is the highlighted span alone."""
    span_examples = []
    for example in train.examples:
        for index, span in enumerate(example.spans):
            text, label, _ = span
            span_example = Example.from_texts(f"{example.key}\0{index}", (text,))
            span_examples.append(replace(span_example, fields={SPANS_TASK: (label,)}, spans=(span,)))
    heads = [_build_field_head(span_examples, SPANS_TASK)]
    if len({_is_shared_span(example) for example in span_examples}) > 1:
        heads.append(replace(HeadConfig.from_classes([False, True], _is_shared_span), weight=0.5))
    return AuxiliaryTask("highlights", tuple(heads), tuple(span_examples))


def _is_shared_span(example: Example) -> bool | None:
    """Return whether several annotators highlighted the span, or None if `example` is not a span example."""
    if SPANS_TASK not in example.fields:
        return None
    _, _, annotator_count = example.spans[0]
    return annotator_count > 1


def _build_field_head(examples: Sequence[Example], field_name: str) -> HeadConfig:
    answers = {example.fields[field_name] for example in examples if field_name in example.fields}
    classes = sorted({value for answer in answers for value in answer})
    if any(len(answer) > 1 for answer in answers):
        return HeadConfig.from_sets(classes, lambda example: example.fields.get(field_name, ()))
    return HeadConfig.from_classes([(value,) for value in classes], lambda example: example.fields.get(field_name))


def _build_auxiliary_tasks(train: Snapshot) -> dict[str, AuxiliaryTask]:
    """Return the tasks that have two or more classes in `train`, by name."""
    tasks = {}
    if len({example.level for example in train.examples} - {None}) > 1:
        tasks[UNCERTAINTY_TASK] = _build_uncertainty_task(train)
        level_head = HeadConfig.from_classes(AGREEMENT_LEVELS, lambda example: example.level)
        tasks[AGREEMENT_TASK] = AuxiliaryTask(AGREEMENT_TASK, (level_head,))
    if len({label for example in train.examples for _, label, _ in example.spans}) > 1:
        tasks[SPANS_TASK] = _build_spans_task(train)
    for name in sorted({name for example in train.examples for name in example.fields}):
        if len({example.fields.get(name) for example in train.examples} - {None}) > 1:
            kind, _, source_name = name.partition(":")
            tasks[name] = AuxiliaryTask(f"{kind} “{source_name}”", (_build_field_head(train.examples, name),))
    return tasks


def _plan_multi_view(train: Snapshot, options: RecipeOptions) -> list[Setting]:
    examples = filter_labelled(train.examples)
    tasks = _build_auxiliary_tasks(replace(train, examples=tuple(examples)))
    default_weights = {name: DEFAULT_TASK_WEIGHT for name in _DEFAULT_TASKS if name in tasks}
    weights = default_weights if options.auxiliary is None else options.auxiliary
    if unknown_names := sorted(weights.keys() - tasks.keys()):
        raise UserError(
            f"“{unknown_names[0]}” cannot be learnt: the training items that have a final label lack it, or all have "
            f"the same. The auxiliary tasks that they allow are: {', '.join(tasks) or 'none'}."
        )
    if train.task.shape == Shape.SET:
        main_head = HeadConfig.from_final_sets(train.labels)
    else:
        main_head = HeadConfig.from_task(train.task)

    def build_setting(title: str, task_names: Sequence[str]) -> Setting:
        heads = [main_head]
        auxiliary_examples: list[Example] = []
        for name in task_names:
            heads += [replace(head, weight=head.weight * weights[name]) for head in tasks[name].heads]
            auxiliary_examples += tasks[name].auxiliary_examples
        if options.class_weights:
            heads = [head.apply_class_weights([*examples, *auxiliary_examples]) for head in heads]
        return Setting(title, examples, tuple(heads), auxiliary_examples=tuple(auxiliary_examples))

    selected_names = [name for name in tasks if name in weights]
    settings = [Setting("Main task alone", examples, (main_head,))]
    if options.class_weights:
        settings.append(build_setting("Class weights", []))
    settings += [build_setting(f"With {tasks[name].title}", [name]) for name in selected_names]
    if len(selected_names) > 1:
        settings.append(build_setting("With all of them", selected_names))
    return settings


MULTI_VIEW = Recipe(
    title="Several views",
    summary="Does it help to learn other layers, fields or highlights too? Takes sets of labels as well.",
    plan_settings=_plan_multi_view,
    result_names=("metrics", "averaged", "comparison", "seeds", "calibration"),
    option_names=("auxiliary", "class_weights"),
    supports_sets=True,
)
