"""An item as annotators and leads see it: its texts, and optionally its context and its vote split."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotation.db.prepared import prepare_query
from annotation.models import Item, Layer, Member, Outcome
from annotation.workflow.adjudication.outcome_rules import compute_outcome
from annotation.workflow.importing.published import load_published_answers, read_pending_changes
from annotation.workflow.items.item_context import ItemContext, load_item_contexts
from annotation.workflow.items.vote_split import VoteSplit, build_vote_split
from annotation.workflow.labeling.blindness import fetch_open_round_ids, get_hidden_item_ids
from taxonomy.turns import has_only_turn_fields, parse_speaker


class TextSection(NamedTuple):
    field: str
    heading: str
    text: str


class ItemCard(NamedTuple):
    item_id: int
    texts: list[list[str]]
    votes: VoteSplit | None = None
    context: ItemContext | None = None

    @property
    def layout(self) -> str:
        if len(self.texts) < 2:
            return ""
        return "dialogue" if has_only_turn_fields(field for field, _ in self.texts) else "named"

    @property
    def text_sections(self) -> list[TextSection]:
        if self.layout == "dialogue":
            return [TextSection(field, parse_speaker(field), text) for field, text in self.texts]
        return [TextSection(field, field, text) for field, text in self.texts]


def build_item_cards(
    item_ids: Sequence[int], layer: Layer, viewer: Member | None, *, show_votes: bool, show_context: bool
) -> list[ItemCard]:
    if not item_ids:
        return []
    items = {item.pk: item for item in _query_items(list(item_ids))}
    contexts = load_item_contexts(list(items.values())) if show_context else {}
    vote_splits = {}
    if show_votes and layer.explains:
        vote_splits = _load_vote_splits(item_ids, layer.explains, viewer)
    return [
        ItemCard(item_id, items[item_id].texts, vote_splits.get(item_id), contexts.get(item_id)) for item_id in item_ids
    ]


def _load_vote_splits(item_ids: Sequence[int], votes_layer: Layer, viewer: Member | None) -> dict[int, VoteSplit]:
    """Omit the items that `viewer` may still label in an open round of `votes_layer`."""
    hidden_item_ids = set()
    if viewer and fetch_open_round_ids(viewer.annotator_id, votes_layer.pk):
        hidden_item_ids = set(get_hidden_item_ids(viewer, votes_layer).filter(item__in=item_ids))
    visible_item_ids = [item_id for item_id in item_ids if item_id not in hidden_item_ids]
    rows = _query_votes(votes_layer.pk, visible_item_ids)
    votes = [(item_id, vote_counts, level) for item_id, vote_counts, level, _ in rows]
    if any(has_pending_import for *_, has_pending_import in rows):
        votes = _compute_published_votes(votes_layer, visible_item_ids)
    return {
        item_id: build_vote_split(vote_counts, level, votes_layer.counted_guideline)
        for item_id, vote_counts, level in votes
        if vote_counts
    }


def _compute_published_votes(votes_layer: Layer, item_ids: list[int]) -> list[tuple[int, Any, str]]:
    """Count the votes again, because a pending import may have changed the stored outcomes."""
    with read_pending_changes(votes_layer.project_id) as changes:
        answers_by_item = load_published_answers(votes_layer, item_ids, changes)
    votes = []
    for item_id, answers_by_round in answers_by_item.items():
        outcome = compute_outcome(answers_by_round, votes_layer.counted_guideline, votes_layer.by_majority)
        votes.append((item_id, outcome.votes, outcome.level))
    return votes


@prepare_query
def _query_items(item_ids: list[int]) -> QuerySet[Item]:
    return Item.objects.filter(pk__in=item_ids).defer("metadata")


@prepare_query
def _query_votes(layer_id: int, item_ids: list[int]) -> QuerySet[Outcome, tuple[int, Any, str, bool]]:
    outcomes = Outcome.objects.filter(layer=layer_id, item__in=item_ids)
    return outcomes.values_list("item_id", "votes", "level", "layer__project__has_pending_import")
