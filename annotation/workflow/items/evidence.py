"""What a round can show about an item's voters, without names: their explanations, and each group's votes."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from annotation.models import Judgment, Layer, Member, Round, Slot
from annotation.models.judgment import NOTE_OR_UNSURE_FILTER
from annotation.workflow.adjudication.outcome_rules import select_counted_answers
from annotation.workflow.importing.published import load_published_answers, read_pending_changes
from annotation.workflow.importing.undo_log import UndoLog, build_id_range_filter
from annotation.workflow.items.cards import ItemCard
from annotation.workflow.items.vote_split import VoteSplit, build_vote_split
from annotation.workflow.projects.annotator_groups import get_dimension_name, load_annotator_groups
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, pack_answer, unpack_answer

MIN_GROUP_SIZE = 3


class VoteExplanations(NamedTuple):
    """What the voters who gave one answer wrote and highlighted. Both are sorted by text, not by voter."""

    answer_name: str
    notes: list[str]
    # Each highlighted text, with the number of voters who highlighted it.
    highlights: list[tuple[str, int]]


class GroupVotes(NamedTuple):
    # Empty for the rest: the voters who are in no group that is shown.
    name: str
    votes: VoteSplit


class ItemEvidence(NamedTuple):
    explanations: list[VoteExplanations]
    groups: list[GroupVotes]


class RoundEvidence(NamedTuple):
    shows_explanations: bool
    # The name of the attribute that groups the voters. Empty for none.
    attribute_name: str
    by_item: dict[int, ItemEvidence]


def has_explanations(votes_layer: Layer) -> bool:
    judgments = Judgment.objects.filter(round__layer=votes_layer)
    if judgments.filter(NOTE_OR_UNSURE_FILTER).exclude(note="").exists():
        return True
    return judgments.filter(highlights__isnull=False).exists()


def get_split_titles(layer: Layer) -> dict[str, str]:
    """Return the title of each valid value of `Round.split_by`: the dimensions with a group that is large enough."""
    return {
        dimension: get_dimension_name(dimension)
        for dimension, groups in load_annotator_groups(layer.project).items()
        if max(Counter(groups.values()).values()) >= MIN_GROUP_SIZE
    }


def validate_evidence_options(layer: Layer, shows_votes: bool, shows_explanations: bool, split_by: str) -> None:
    if not shows_explanations and not split_by:
        return
    if not layer.explains_id:
        raise UserError(f"The layer “{layer.name}” explains no votes, so its rounds cannot show voters’ evidence.")
    if not shows_votes:
        raise UserError("Explanations and groups reveal the votes, so the round must also show the vote split.")
    if split_by and split_by not in (valid_values := get_split_titles(layer)):
        choices = ", ".join(valid_values) or "none"
        raise UserError(f"The votes cannot be split by “{split_by}”. Valid values: {choices}.")


def load_round_evidence(round: Round, cards: list[ItemCard], viewer: Member | None) -> RoundEvidence | None:
    """Return None, without a query, if `round` shows no evidence. A card without a vote split gets none."""
    votes_layer = round.layer.explains if round.shows_explanations or round.split_by else None
    if votes_layer is None or not cards:
        return None
    item_ids = [card.item_id for card in cards if card.votes]
    with read_pending_changes(votes_layer.project_id) as changes:
        answers_by_item = {
            item_id: select_counted_answers(answers_by_round, votes_layer.by_majority)
            for item_id, answers_by_round in load_published_answers(votes_layer, item_ids, changes).items()
        }
        explanations = _load_explanations(votes_layer, answers_by_item, changes) if round.shows_explanations else {}
    groups = _load_group_votes(votes_layer, answers_by_item, round.split_by, viewer) if round.split_by else {}
    by_item = {item_id: ItemEvidence(explanations.get(item_id, []), groups.get(item_id, [])) for item_id in item_ids}
    return RoundEvidence(round.shows_explanations, get_dimension_name(round.split_by), by_item)


def select_visible_groups(group_sizes: Mapping[str, int], voter_count: int) -> list[str]:
    """Return the groups that may be shown, largest first. `voter_count` includes the voters who have no group.

    The total is on the screen too, so the votes of the rest follow by subtraction. The rest must therefore be empty,
    or as large as a visible group.
    """
    names = sorted(group_sizes, key=lambda name: (-group_sizes[name], name))
    visible_names = [name for name in names if group_sizes[name] >= MIN_GROUP_SIZE]
    rest_count = voter_count - sum(group_sizes[name] for name in visible_names)
    return visible_names[:-1] if 0 < rest_count < MIN_GROUP_SIZE else visible_names


def _load_explanations(
    votes_layer: Layer, answers_by_item: dict[int, dict[int, str]], pending_changes: UndoLog
) -> dict[int, list[VoteExplanations]]:
    """`answers_by_item` maps an item id and then an annotator id to the counted answer."""
    guideline = votes_layer.counted_guideline
    judgments = Judgment.objects.counted().filter(round__layer=votes_layer, item__in=list(answers_by_item))
    if "rounds" in pending_changes:
        imported_ids = build_id_range_filter(pending_changes["judgments"])
        judgments = judgments.exclude(imported_ids, round__in=pending_changes["rounds"])
    # By item id, then by counted answer, then by annotator id. A later round replaces an earlier one.
    remarks: dict[int, dict[str, dict[int, Judgment]]] = defaultdict(lambda: defaultdict(dict))
    for judgment in judgments.only("item", "annotator", "answer", "note", "highlights").order_by("round_id"):
        is_counted = answers_by_item[judgment.item_id].get(judgment.annotator_id) == judgment.answer
        if is_counted and (judgment.note or judgment.highlights):
            remarks[judgment.item_id][_convert_answer(judgment.answer, guideline)][judgment.annotator_id] = judgment
    return {
        item_id: [
            _merge_explanations(guideline.format_answer(unpack_answer(answer)), list(by_answer[answer].values()))
            for answer in sorted(by_answer, key=float if guideline.scale else str)
        ]
        for item_id, by_answer in remarks.items()
    }


def _merge_explanations(answer_name: str, judgments: list[Judgment]) -> VoteExplanations:
    voter_counts = Counter[str]()
    for judgment in judgments:
        voter_counts.update({highlight["text"] for highlight in judgment.highlights or ()})
    notes = sorted(judgment.note for judgment in judgments if judgment.note)
    return VoteExplanations(answer_name, notes, sorted(voter_counts.items(), key=lambda pair: (-pair[1], pair[0])))


def _load_group_votes(
    votes_layer: Layer, answers_by_item: dict[int, dict[int, str]], dimension: str, viewer: Member | None
) -> dict[int, list[GroupVotes]]:
    guideline = votes_layer.counted_guideline
    group_by_annotator = load_annotator_groups(votes_layer.project).get(dimension, {})
    # While votes arrive, the difference between two page loads would reveal one voter's group.
    open_slots = Slot.objects.filter(round__layer=votes_layer, round__is_open=True, missing__gt=0)
    pending_item_ids = set(open_slots.filter(item__in=list(answers_by_item)).values_list("item_id", flat=True))
    groups_by_item = {}
    for item_id, answers in answers_by_item.items():
        # The viewer can subtract their own vote, so it does not count toward a group's size.
        other_voter_ids = answers.keys() - {viewer.annotator_id if viewer else None}
        group_sizes = Counter(group_by_annotator[pk] for pk in other_voter_ids if pk in group_by_annotator)
        visible_names = select_visible_groups(group_sizes, len(other_voter_ids))
        if not visible_names or item_id in pending_item_ids:
            continue
        counts_by_name: dict[str, Counter[str]] = {name: Counter() for name in [*sorted(visible_names), ""]}
        for annotator_id, answer in answers.items():
            name = group_by_annotator.get(annotator_id, "")
            counts_by_name[name if name in counts_by_name else ""][_convert_answer(answer, guideline)] += 1
        groups_by_item[item_id] = [
            GroupVotes(name, build_vote_split(counts, "", guideline))
            for name, counts in counts_by_name.items()
            # A smaller rest is empty, or is the viewer alone.
            if counts.total() >= MIN_GROUP_SIZE
        ]
    return groups_by_item


def _convert_answer(answer: str, guideline: Guideline) -> str:
    """Return the key under which `Outcome.votes` counts the packed `answer`."""
    return pack_answer(guideline.get_primary_labels(guideline.resolve_merged_labels(unpack_answer(answer))))
