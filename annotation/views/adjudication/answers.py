"""An item's card, judgments and comments, for the decision page and the discussion page."""

from collections import Counter
from typing import Any, NamedTuple

from annotation.models import Judgment, Layer, Member, Round
from annotation.views.adjudication.names import build_display_names
from annotation.workflow.items.cards import build_item_cards
from taxonomy.guideline import Guideline, unpack_answer

HOTKEYS = "123456789"


class Badge(NamedTuple):
    text: str
    css_class: str


class JudgmentOption(NamedTuple):
    judgment: Judgment
    annotator_name: str
    # False for a skip, and for an answer with a label that has been retired since.
    is_selectable: bool
    # Empty if it is not selectable, and after the ninth answer.
    hotkey: str

    @property
    def badges(self) -> list[Badge]:
        badges = []
        if self.judgment.annotator.is_model:
            badges.append(Badge("Model", "model"))
        if self.judgment.annotator.exclusion:
            badges.append(Badge("Excluded", "warn"))
        if self.judgment.unsure:
            badges.append(Badge("Unsure", "warn"))
        if self.judgment.answer and not self.is_selectable:
            badges.append(Badge("Retired label", "warn"))
        return badges


class RoundOptions(NamedTuple):
    round: Round
    options: list[JudgmentOption]


class NamedComment(NamedTuple):
    author_name: str
    text: str


def build_answers_context(layer: Layer, item_id: int, viewer: Member) -> dict[str, Any]:
    judgments = _list_visible_judgments(layer, item_id, viewer)
    names = build_display_names([judgment.annotator for judgment in judgments], item_id, viewer)
    comments = [
        NamedComment(names.get(comment.author_id, comment.author.name), comment.text)
        for comment in layer.comments.filter(item=item_id).select_related("author")
    ]
    # An annotator sees the votes and the context only if one of their own rounds showed them.
    own_rounds = [judgment.round for judgment in judgments if judgment.annotator_id == viewer.annotator_id]
    [card] = build_item_cards(
        [item_id],
        layer,
        viewer,
        show_votes=viewer.is_lead or any(round.shows_votes for round in own_rounds),
        show_context=viewer.is_lead or any(round.shows_context for round in own_rounds),
    )
    return {
        "layer": layer,
        "guideline": layer.counted_guideline,
        "card": card,
        "option_groups": _group_by_round(judgments, names, layer.counted_guideline),
        "comments": comments,
    }


def _list_visible_judgments(layer: Layer, item_id: int, viewer: Member) -> list[Judgment]:
    judgments = Judgment.objects.filter(round__layer=layer, item=item_id, repeat=0).without_withdrawn()
    judgments = judgments.exclude(round__kind__in=Round.UNCOUNTED_KINDS)
    if not viewer.is_lead:
        judgments = judgments.counted()
    return list(judgments.select_related("annotator", "round"))


def _group_by_round(judgments: list[Judgment], names: dict[int, str], guideline: Guideline) -> list[RoundOptions]:
    """The round with the most judgments, which usually has the conflict, comes first."""
    counts_by_round = Counter(judgment.round_id for judgment in judgments)

    def get_sort_key(judgment: Judgment) -> tuple[int, int, str]:
        return -counts_by_round[judgment.round_id], -judgment.round_id, names[judgment.annotator_id]

    unused_hotkeys = iter(HOTKEYS)
    groups: list[RoundOptions] = []
    for judgment in sorted(judgments, key=get_sort_key):
        if not groups or groups[-1].round != judgment.round:
            groups.append(RoundOptions(judgment.round, []))
        keys = guideline.resolve_merged_labels(unpack_answer(judgment.answer))
        is_selectable = bool(keys) and not any(guideline.labels_by_key[key].retired for key in keys)
        hotkey = next(unused_hotkeys, "") if is_selectable else ""
        groups[-1].options.append(JudgmentOption(judgment, names[judgment.annotator_id], is_selectable, hotkey))
    return groups
