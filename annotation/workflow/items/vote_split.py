"""How the votes on one item are displayed: as dots, a histogram or a sentence."""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

from taxonomy.guideline import Guideline, unpack_answer
from taxonomy.plurals import format_count
from taxonomy.scales import Scale, compute_rating_moments

MAX_DOTS = 20
# On a longer scale, a bar counts several adjacent points.
MAX_BARS = 11


class HistogramBar(NamedTuple):
    first_point: str
    rating_count: int
    # In percent of the highest bar.
    height: int


class VoteSplit(NamedTuple):
    # One value for each vote, True if it is for the positive label. Empty unless the scheme is binary.
    dots: list[bool]
    sentence: str
    level: str
    # Both are empty unless the scheme is a scale. They replace `sentence` on the screen.
    bars: tuple[HistogramBar, ...] = ()
    caption: str = ""


def build_vote_split(vote_counts: Mapping[str, int], level: str, guideline: Guideline) -> VoteSplit:
    """`vote_counts` is keyed by packed answers of `guideline`."""
    total_count = sum(vote_counts.values())
    if guideline.scale:
        sentence = _format_counts(vote_counts, sorted(vote_counts, key=float), guideline)
        mean = f"{compute_rating_moments(vote_counts).mean:z.1f}".replace("-", "−")
        caption = f"{format_count(total_count, 'rating')}, mean {mean}"
        return VoteSplit([], sentence, level, _build_histogram(vote_counts, guideline.scale), caption)

    if guideline.positive and len(guideline.unmerged_labels) == 2:
        positive_count = vote_counts.get(guideline.positive, 0)
        positive_name = guideline.labels_by_key[guideline.positive].name
        dots = []
        if total_count <= MAX_DOTS:
            dots = [index < positive_count for index in range(total_count)]
        return VoteSplit(dots, f"{positive_count} of {total_count} voted “{positive_name}”", level)

    answers = sorted(vote_counts, key=lambda answer: (-vote_counts[answer], answer))
    return VoteSplit([], _format_counts(vote_counts, answers, guideline), level)


def _format_counts(vote_counts: Mapping[str, int], answers: list[str], guideline: Guideline) -> str:
    phrases = [f"{vote_counts[answer]} for “{guideline.format_answer(unpack_answer(answer))}”" for answer in answers]
    return "Votes: " + ", ".join(phrases)


def _build_histogram(vote_counts: Mapping[str, int], scale: Scale) -> tuple[HistogramBar, ...]:
    points_per_bar = ceil(len(scale.points) / MAX_BARS)
    counts_by_first_point = dict.fromkeys(scale.points[::points_per_bar], 0)
    for point, count in vote_counts.items():
        index = scale.index_by_point[point]
        counts_by_first_point[scale.points[index - index % points_per_bar]] += count
    max_count = max(counts_by_first_point.values())
    return tuple(
        HistogramBar(point, count, round(100 * count / max_count)) for point, count in counts_by_first_point.items()
    )
