"""Agreement per round, the comparison of two rounds or groups, and the predicted precision of a new sample."""

from collections import Counter
from typing import NotRequired, TypedDict

from django.db import transaction

from annotation.agreement.breakdowns import compute_headline_difference, compute_kappa_difference
from annotation.agreement.coefficients import compute_fleiss_kappa, compute_ordinal_alpha
from annotation.agreement.descriptions import describe_kappa_difference
from annotation.agreement.intervals import Estimate
from annotation.agreement.ratings import Ratings
from annotation.agreement.sample_size import simulate_kappa_margin, simulate_ordinal_alpha_margin
from annotation.models import Layer
from annotation.workflow.projects.project_setup import find_round
from annotation.workflow.statistics.selection import (
    JudgmentSelection,
    get_rounds_with_overlap,
    list_countable_rounds,
    select_judgments,
    select_judgments_per_group,
)
from taxonomy.errors import UserError

# With fewer answers than this, `estimate_kappa_margin` assumes a uniform label distribution.
MIN_ANSWERS_FOR_SHARES = 50
MAX_OUTCOMES_FOR_SHARES = 2000


class HeadlineCoefficients(TypedDict):
    kappa: Estimate
    # Only for scales.
    alpha_ordinal: NotRequired[Estimate]


class TrendPoint(HeadlineCoefficients):
    round: str
    kind: str
    guideline_version: int
    by_model: bool
    # Identified annotators only.
    annotators: int
    withheld_items: int


class AgreementTrend(TypedDict):
    target: float
    points: list[TrendPoint]


class ComparisonSide(HeadlineCoefficients):
    name: str


class AgreementComparison(TypedDict):
    a: ComparisonSide
    b: ComparisonSide
    difference: Estimate
    # Only for scales, where `verdict` describes it instead of `difference`.
    alpha_ordinal_difference: NotRequired[Estimate]
    verdict: str


def get_headline_estimate(coefficients: HeadlineCoefficients) -> Estimate:
    return coefficients.get("alpha_ordinal", coefficients["kappa"])


def compute_agreement_trend(selection: JudgmentSelection) -> AgreementTrend:
    rounds = list(get_rounds_with_overlap(selection.layer))
    # `selection` is reused for its own round, if it has exactly one.
    round_groups = [[round] for round in rounds if [round] != selection.rounds]
    other_selections = select_judgments_per_group(
        layer=selection.layer, round_groups=round_groups, level=selection.level, viewer=selection.viewer
    )
    selection_by_round = {other.rounds[0]: other for other in other_selections}
    points: list[TrendPoint] = []
    for round in rounds:
        round_selection = selection_by_round.get(round, selection)
        points.append(
            {
                "round": round.name,
                "kind": round.kind,
                "guideline_version": round.version.number,
                "by_model": not round.has_people,
                "annotators": len(round_selection.annotator_names),
                "withheld_items": round_selection.withheld_items,
                **_compute_coefficients(round_selection.summary.primary_patterns),
            }
        )
    return {"target": selection.layer.target_kappa, "points": points}


def compare_agreement(selection: JudgmentSelection, a: str, b: str) -> AgreementComparison:
    """`a` and `b` are each “round:NAME”, or “group:NAME” for an annotator group within `selection`."""
    first_name, first_ratings = _resolve_comparison_side(selection, a)
    second_name, second_ratings = _resolve_comparison_side(selection, b)
    if a == b:
        raise UserError("Choose two different sides to compare.")
    difference = compute_kappa_difference(first_ratings, second_ratings)
    comparison: AgreementComparison = {
        "a": {"name": first_name, **_compute_coefficients(first_ratings)},
        "b": {"name": second_name, **_compute_coefficients(second_ratings)},
        "difference": difference,
        "verdict": describe_kappa_difference(first_name, second_name, difference),
    }
    if selection.summary.scale:
        alpha_difference = compute_headline_difference(first_ratings, second_ratings)
        comparison["alpha_ordinal_difference"] = alpha_difference
        comparison["verdict"] = describe_kappa_difference(first_name, second_name, alpha_difference)
    first_is_model, second_is_model = (_is_model_side(selection, side) for side in (a, b))
    if first_is_model != second_is_model:
        comparison["verdict"] = (
            f"“{first_name if first_is_model else second_name}” holds only models’ answers. Its agreement measures how "
            "alike the models are, not whether they are right, so it cannot be ranked against people’s. The Models tab "
            "compares them with the people."
        )
    return comparison


def estimate_kappa_margin(layer: Layer, item_count: int, rater_count: int) -> float | None:
    """Return the half-width of the headline coefficient's interval for a planned sample, if it equals the target."""
    answer_counts = Counter[str]()
    # An outcome has a level only if its item has two or more judgments.
    for votes in layer.outcomes.exclude(level="").values_list("votes", flat=True)[:MAX_OUTCOMES_FOR_SHARES]:
        answer_counts.update(votes)
    has_shares = answer_counts.total() >= MIN_ANSWERS_FOR_SHARES
    if scale := layer.counted_guideline.scale:
        point_frequencies = [float(answer_counts[point]) if has_shares else 1.0 for point in scale.points]
        return simulate_ordinal_alpha_margin(item_count, rater_count, point_frequencies, layer.target_kappa)
    if has_shares:
        label_frequencies = list(map(float, answer_counts.values()))
    else:
        label_frequencies = [1.0] * len(layer.counted_guideline.active_labels)
    return simulate_kappa_margin(item_count, rater_count, label_frequencies, layer.target_kappa)


@transaction.atomic
def set_target_kappa(*, layer: Layer, kappa: float) -> None:
    layer.lock()
    layer.target_kappa = kappa
    layer.save(update_fields=["target_kappa"])


def _compute_coefficients(ratings: Ratings) -> HeadlineCoefficients:
    matrix = ratings.count_matrix
    coefficients: HeadlineCoefficients = {"kappa": compute_fleiss_kappa(matrix)}
    if matrix.scale_values is not None:
        coefficients["alpha_ordinal"] = compute_ordinal_alpha(matrix, matrix.scale_values)
    return coefficients


def _resolve_comparison_side(selection: JudgmentSelection, side: str) -> tuple[str, Ratings]:
    kind, _, name = side.partition(":")
    if kind == "round" and name:
        return name, _select_round(selection, name).summary.primary_ratings
    if kind == "group" and name and name in selection.annotator_groups:
        return name, selection.get_group_ratings(name)
    raise UserError(f"“{side}” is neither round:NAME nor group:NAME for a group that answered in these rounds.")


def _is_model_side(selection: JudgmentSelection, side: str) -> bool:
    kind, _, name = side.partition(":")
    if kind == "round":
        return not find_round(selection.layer, name, list_countable_rounds(selection.layer)).has_people
    return selection.scope["by_model"]


def _select_round(selection: JudgmentSelection, name: str) -> JudgmentSelection:
    if selection.scope["rounds"] == [name]:
        return selection
    return select_judgments(layer=selection.layer, round_name=name, level=selection.level, viewer=selection.viewer)
