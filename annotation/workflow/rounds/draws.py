"""The ways to draw a round's items by a score of their votes, instead of at random. Add one to `DRAW_METHODS`.

A draw is the name of a method, followed by ":" and an argument if the method takes one.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from annotation.agreement.bimodality import detect_bimodality
from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.models import Layer
from annotation.workflow.projects.annotator_groups import get_dimension_name, load_annotator_groups
from taxonomy.errors import UserError
from taxonomy.scales import compute_rating_moments


class DrawMethod(NamedTuple):
    # From the layer of the votes to the title of each valid draw. Empty where the method does not apply.
    get_titles: Callable[[Layer], dict[str, str]]
    # From the layer of the votes and the argument to a score by item id. Items without a score are never drawn.
    compute_scores: Callable[[Layer, str], dict[int, float]]
    # Completes "those …" in the methods paragraph. It may contain "{argument}".
    description: str


def get_draw_titles(layer: Layer) -> dict[str, str]:
    """Return the title of each valid draw for a round in `layer`."""
    votes_layer = layer.explains or layer
    return {draw: title for method in DRAW_METHODS.values() for draw, title in method.get_titles(votes_layer).items()}


def compute_item_scores(layer: Layer, draw: str) -> dict[int, float]:
    """Return a score by item id. The items with the highest scores are drawn first."""
    valid_draws = get_draw_titles(layer)
    if draw not in valid_draws:
        choices = ", ".join(valid_draws) or "none"
        raise UserError(f"The layer “{layer.name}” has no draw “{draw}”. Valid draws: {choices}.")
    name, _, argument = draw.partition(":")
    return DRAW_METHODS[name].compute_scores(layer.explains or layer, argument)


def describe_draw(draw: str) -> str:
    name, _, argument = draw.partition(":")
    return DRAW_METHODS[name].description.format(argument=get_dimension_name(argument))


def _has_ratings(votes_layer: Layer) -> bool:
    return votes_layer.counted_guideline.scale is not None and votes_layer.outcomes.filter(level__gt="").exists()


def _get_spread_titles(votes_layer: Layer) -> dict[str, str]:
    return {"spread": "The widest spread of ratings"} if _has_ratings(votes_layer) else {}


def _get_bimodal_titles(votes_layer: Layer) -> dict[str, str]:
    return {"bimodal": "Ratings that split in two"} if _has_ratings(votes_layer) else {}


def _compute_spread_scores(votes_layer: Layer, argument: str) -> dict[int, float]:
    return _score_ratings(votes_layer, lambda counts: compute_rating_moments(counts).standard_deviation)


def _compute_bimodal_scores(votes_layer: Layer, argument: str) -> dict[int, float]:
    scale = np.array([float(key) for key in votes_layer.counted_guideline.labels_by_key])

    def compute_mode_distance(counts: Mapping[str, int]) -> float | None:
        split = detect_bimodality(np.array(list(counts), dtype=float), np.array(list(counts.values()), float), scale)
        return split.high - split.low if split else None

    return _score_ratings(votes_layer, compute_mode_distance)


def _score_ratings(votes_layer: Layer, compute_score: Callable[[Mapping[str, int]], float | None]) -> dict[int, float]:
    """Return the positive scores of the items' rating counts, by item id."""

    @cache
    def compute_rounded_score(counts: tuple[tuple[str, int], ...]) -> float:
        # Round, so that floating-point noise does not break ties.
        return round(compute_score(dict(counts)) or 0, 9)

    rows = votes_layer.outcomes.exclude(level="").values_list("item_id", "votes")
    scores = {item_id: compute_rounded_score(tuple(votes.items())) for item_id, votes in rows}
    return {item_id: score for item_id, score in scores.items() if score}


def _get_group_titles(votes_layer: Layer) -> dict[str, str]:
    titles = {}
    for dimension, name_by_annotator in load_annotator_groups(votes_layer.project).items():
        if sum(size >= MIN_GROUP_SIZE for size in Counter(name_by_annotator.values()).values()) > 1:
            titles[f"groups:{dimension}"] = f"Votes that split most by {get_dimension_name(dimension)}"
    return titles if titles and votes_layer.outcomes.filter(level__gt="").exists() else {}


def _compute_group_scores(votes_layer: Layer, dimension: str) -> dict[int, float]:
    # Imported here because the statistics package imports this module.
    from annotation.workflow.statistics import group_splits, groups, select_judgments

    return group_splits.compute_split_scores(groups.GroupAnalysis(select_judgments(layer=votes_layer)), dimension)


DRAW_METHODS = {
    "spread": DrawMethod(
        _get_spread_titles, _compute_spread_scores, "whose ratings had the largest standard deviation"
    ),
    "bimodal": DrawMethod(
        _get_bimodal_titles, _compute_bimodal_scores, "whose ratings split into the two most distant groups"
    ),
    "groups": DrawMethod(_get_group_titles, _compute_group_scores, "whose votes split most by the voters’ {argument}"),
}
