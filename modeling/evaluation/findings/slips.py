"""Likely slips: agreed labels that an out-of-fold prediction contradicts with high confidence."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.listing import ItemListing, ItemListingRow
from modeling.evaluation.schema import Report
from modeling.snapshot import Example

# The predicted vote share of another label must reach the threshold of level A+.
MIN_SLIP_CONFIDENCE = 0.75


class SlipCandidate(NamedTuple):
    item: Example
    predicted_label: str
    confidence: float
    # Whether the prediction is the final label or, on a scale, near it.
    is_confirmed: bool


def find_slips(evaluation: Evaluation) -> list[SlipCandidate]:
    """Return the likely slips, by descending confidence."""
    candidates = _list_slip_candidates(evaluation)
    reliable_labels = _find_reliable_labels(candidates)
    slips = [
        candidate
        for candidate in candidates
        if candidate.item.label in reliable_labels
        and not candidate.is_confirmed
        and candidate.confidence >= MIN_SLIP_CONFIDENCE
    ]
    return sorted(slips, key=lambda slip: -slip.confidence)


def add_findings(evaluation: Evaluation, report: Report) -> None:
    candidates = _list_slip_candidates(evaluation)
    reliable_labels = _find_reliable_labels(candidates)
    agreed_counts = Counter(candidate.item.label for candidate in candidates)
    slip_counts = Counter(slip.item.label for slip in find_slips(evaluation))
    report["slips"] = {
        "found": slip_counts.total(),
        "labels": {
            key: {"agreed": agreed_counts[key], "slips": slip_counts[key] if key in reliable_labels else None}
            for key in evaluation.snapshot.labels
        },
    }
    checked_count = sum(agreed_counts[key] for key in reliable_labels)
    conclusion = (
        f"The model contradicts {slip_counts.total():,} of the {checked_count:,} agreed labels that it checked, "
        f"with a confidence of {MIN_SLIP_CONFIDENCE:.0%} or more."
    )
    if slip_counts:
        conclusion += " Some are its own mistakes, so a lead should read them."
    report["conclusions"].append(conclusion)
    unchecked_names = [
        label.name
        for label in evaluation.snapshot.task.labels
        if agreed_counts[label.key] and label.key not in reliable_labels
    ]
    if unchecked_names:
        report["conclusions"].append(
            f"Not checked, since the model gets most of their items wrong: “{'”, “'.join(unchecked_names)}”. "
            "A larger encoder or more items may help."
        )


def build_listing(evaluation: Evaluation, query: Mapping[str, str]) -> ItemListing:
    slips = find_slips(evaluation)
    if "labels" in query:
        slips = [slip for slip in slips if slip.item.label == query["labels"]]
    return ItemListing(
        title="Likely slips, the surest first",
        label_titles=["Final label", "The model expects"],
        score_titles=["Its confidence"],
        rows={
            slip.item.key: ItemListingRow((slip.item.label or "", slip.predicted_label), (slip.confidence,))
            for slip in slips
        },
    )


def _list_slip_candidates(evaluation: Evaluation) -> list[SlipCandidate]:
    """Return the prediction for each item that has a final label and is not at A0. This includes single-vote items."""
    [runs] = evaluation.runs.values()
    slices = evaluation.slices
    probabilities = slices.stack_probabilities(runs).mean(axis=0)
    predicted_labels = slices.decode_answers(probabilities)
    scale = evaluation.snapshot.task.scale
    candidates = []
    for item, predicted_label, row in zip(slices.items, predicted_labels, probabilities, strict=True):
        if item.label is None or item.level == "A0":
            continue
        if scale:
            # The confidence is the predicted share of the ratings that would disagree with the final label.
            is_far = [not scale.are_near(point, item.label) for point in evaluation.snapshot.labels]
            is_confirmed = scale.are_near(predicted_label, item.label)
            candidates.append(SlipCandidate(item, predicted_label, float(row[is_far].sum()), is_confirmed))
        else:
            candidates.append(SlipCandidate(item, predicted_label, float(row.max()), predicted_label == item.label))
    return candidates


def _find_reliable_labels(candidates: list[SlipCandidate]) -> set[str | None]:
    """Return the labels whose recall exceeds one half. On the others, a contradiction is likelier a model error."""
    margins = Counter[str | None]()
    for candidate in candidates:
        margins[candidate.item.label] += 1 if candidate.is_confirmed else -1
    return {label for label, margin in margins.items() if margin > 0}
