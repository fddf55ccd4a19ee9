"""The methods paragraph's sentences on merged labels, the label map and the decision rule."""

from annotation.models.layer import VOTES_LAYER
from annotation.workflow.statistics.selection import JudgmentSelection
from taxonomy.label_maps import describe_label_map


def describe_counting(selection: JudgmentSelection) -> list[str]:
    layer = selection.layer
    guideline = layer.guideline
    sentences = []
    offered_keys = {label.key for round in selection.rounds for label in round.version.guideline.active_labels}
    merges = [
        f"“{guideline.format_answer((key,))}” into “{guideline.format_answer((successor,))}”"
        for key, successor in guideline.successors.items()
        if key in offered_keys
    ]
    if merges:
        sentences.append(f"A later version of the guideline merged {' and '.join(merges)}, as do all figures.")
    if groups := describe_label_map(guideline, layer.label_map):
        sentences.append(f"All figures and final labels count {groups}, and treat these groups as nominal.")
    if layer.by_majority and layer.name != VOTES_LAYER:
        statistic = "median rating" if layer.counted_guideline.scale else "majority label"
        sentences.append(f"An item’s final label is its {statistic}, unless it was adjudicated.")
    elif not layer.by_majority and layer.name == VOTES_LAYER:
        sentences.append("An item has a final label only if its annotators agreed or it was adjudicated.")
    return sentences
