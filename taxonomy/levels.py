"""Agreement levels: the degree to which the votes on one item agree."""

from collections import Counter
from collections.abc import Hashable
from typing import TypeVar

AGREEMENT_LEVELS = ("A++", "A+", "A0")
DISPUTED_LEVELS = ("A0", "A+")

VoteT = TypeVar("VoteT", bound=Hashable)


def compute_agreement_level(top_count: int, vote_count: int) -> str | None:
    """Return the level of an item whose most frequent label has `top_count` of `vote_count` votes, or None below 2."""
    if vote_count < 2:
        return None
    if top_count == vote_count:
        return "A++"
    return "A+" if 4 * top_count >= 3 * vote_count else "A0"


def find_majority_label(votes: Counter[VoteT]) -> VoteT | None:
    """Return the most frequent label, or None if `votes` is empty or tied."""
    ranking = votes.most_common(2)
    if not ranking or (len(ranking) == 2 and ranking[0][1] == ranking[1][1]):
        return None
    return ranking[0][0]
