"""Items ranked by a model, for a page, a file or a round's sample."""

from typing import NamedTuple


class ItemListingRow(NamedTuple):
    labels: tuple[str, ...]
    scores: tuple[float, ...]


class ItemListing(NamedTuple):
    title: str
    # The column titles of each row's `labels` and `scores`.
    label_titles: list[str]
    score_titles: list[str]
    # By item key, in rank order.
    rows: dict[str, ItemListingRow]
