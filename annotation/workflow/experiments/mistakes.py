"""The misclassified test items of one cell in a results table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotation.models import Experiment, Item, Member
from annotation.workflow.experiments import scoring
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from modeling.evaluation.metrics import binarize_scores
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from taxonomy.guideline import pack_answer


class Misclassification(NamedTuple):
    item: Example
    predicted: str
    # The mean probability of `predicted` over the seeds.
    confidence: float
    wrong_seed_count: int

    @property
    def vote_count(self) -> int:
        return sum(self.item.votes.values())

    @property
    def final_label_vote_count(self) -> int:
        return self.item.votes.get(self.item.label or "", 0)

    @property
    def reasons(self) -> str:
        return pack_answer(self.item.reasons)


@dataclass(frozen=True)
class MisclassificationList:
    snapshot: Snapshot
    item_count: int
    misclassifications: list[Misclassification]
    # The cell's items, misclassified or not, that are hidden because the viewer has yet to label them.
    hidden_count: int


def find_misclassifications(
    *, experiment: Experiment, setting: str, slice_filters: Mapping[str, str], viewer: Member | None
) -> MisclassificationList:
    """Sort by the number of seeds that misclassified the item, then by confidence, both descending.

    On a scale, the distance from the final label comes first.
    """
    scoring.check_snapshot_exists(experiment)
    report = scoring.load_report(experiment)
    if report is None or setting not in [scores["name"] for scores in report["settings"]]:
        raise UserError("The experiment has no finished run of that setting.")
    evaluation = scoring.load_evaluation(experiment, setting)
    slices = evaluation.slices
    filters = {group: slice_filters[group] for group in slices.groups if group in slice_filters}
    rows = slices.select_labelled_rows(**filters)
    # The axes are seed, item and label.
    probabilities = slices.stack_probabilities(evaluation.runs[setting])
    predicted = slices.binarize_probabilities(probabilities)
    is_wrong = (predicted != slices.gold).any(axis=-1)
    wrong_seed_counts = is_wrong.sum(axis=0)
    mean_probabilities = probabilities.mean(axis=0)
    scale = slices.snapshot.task.scale
    if scale:
        # A median need not be the most probable label, so show the wrong one that most seeds predicted.
        is_shown = binarize_scores(np.where(slices.gold, -1, predicted.sum(axis=0)))
        predicted_answers = slices.decode_answers(is_shown)
        mean_probabilities = mean_probabilities * is_shown
    else:
        if not slices.has_sets:
            # Mask the gold label, so that the prediction shown is the most probable wrong label.
            mean_probabilities = np.where(slices.gold, -1, mean_probabilities)
        predicted_answers = slices.decode_answers(mean_probabilities)

    hidden_keys = get_hidden_item_keys(experiment, viewer)
    visible_rows = [row for row in rows if slices.items[row].key not in hidden_keys]
    misclassifications = [
        Misclassification(
            item=slices.items[row],
            predicted=predicted_answers[row],
            confidence=mean_probabilities[row].max(),
            wrong_seed_count=int(wrong_seed_counts[row]),
        )
        for row in visible_rows
        if wrong_seed_counts[row]
    ]
    misclassifications.sort(key=lambda mistake: (-mistake.wrong_seed_count, -mistake.confidence))
    if scale:
        misclassifications.sort(key=lambda mistake: -scale.count_steps(mistake.predicted, mistake.item.label or ""))
    return MisclassificationList(
        snapshot=slices.snapshot,
        item_count=len(rows),
        misclassifications=misclassifications,
        hidden_count=len(rows) - len(visible_rows),
    )


def get_hidden_item_keys(experiment: Experiment, viewer: Member | None) -> set[str]:
    """Return the keys of the items that `viewer` has yet to label, in any layer."""
    keys: set[str] = set()
    for layer in experiment.project.layers.all():
        keys.update(Item.objects.filter(pk__in=get_hidden_item_ids(viewer, layer)).values_list("key", flat=True))
    return keys
