"""Assigning anonymous votes to placeholder annotators.

An item's anonymous votes in a round are a multiset, and each is stored under a different placeholder. A placeholder
belongs to one round, so pooling, which keeps one vote per annotator, adds up the anonymous votes of all rounds.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from annotation.formats.corpus import EMPTY_DETAILS, JudgmentTuple
from annotation.formats.spool import Spool
from annotation.models import Round
from annotation.workflow.importing.annotators import AnnotatorPlan, PlannedAnnotator


class PlaceholderPool:
    """The placeholder annotators of one round, for either people's or models' votes."""

    def __init__(self, annotator_plan: AnnotatorPlan, round: Round, is_model: bool) -> None:
        self.annotator_plan = annotator_plan
        self.is_model = is_model
        self.placeholders = annotator_plan.list_anonymous_annotators(round, is_model)
        # The indexes of the items that have anonymous votes in the files that are already planned.
        self.planned_item_indexes: set[int] = set()

    def get_or_add_placeholder(self, index: int) -> PlannedAnnotator:
        while index >= len(self.placeholders):
            self.placeholders.append(self.annotator_plan.add_anonymous_annotator(self.is_model))
        return self.placeholders[index]


@dataclass
class Reassignment:
    """The votes of a file on an item that already has anonymous votes, paired with the placeholders that hold those."""

    location: str
    is_changed: bool
    # The earlier votes are from another file of this import, rather than from the database.
    is_from_file: bool
    judgments: list[tuple[PlannedAnnotator, JudgmentTuple]]


class AnonymousVoteAssigner:
    """Assigns the anonymous votes of one corpus to the placeholders of `pool`."""

    def __init__(
        self,
        pool: PlaceholderPool,
        get_answer: Callable[[int, PlannedAnnotator], str | None],
        pack_labels: Callable[[tuple[str, ...]], str],
    ) -> None:
        """`get_answer(item_index, placeholder)` returns the stored or planned packed answer, or None."""
        self.pool = pool
        self.earlier_placeholders = list(pool.placeholders)
        self.get_answer = get_answer
        self.pack_labels = pack_labels
        # The next two are keyed by the item's index in the import.
        self.vote_counts: dict[int, int] = {}
        self.known_item_indexes: set[int] = set()
        self.deferred_votes: Spool[tuple[int, JudgmentTuple]] = Spool()

    def assign_vote(self, item_index: int, judgment: JudgmentTuple) -> PlannedAnnotator | None:
        """Return the vote's placeholder, or None if the item has earlier votes and `reassign_votes` will return it."""
        vote_index = self.vote_counts.get(item_index, 0)
        if not vote_index and (item_index in self.known_item_indexes or self._list_earlier_answers(item_index)):
            self.known_item_indexes.add(item_index)
            self.deferred_votes.append((item_index, judgment))
            return None
        self.vote_counts[item_index] = vote_index + 1
        return self.pool.get_or_add_placeholder(vote_index)

    def reassign_votes(self) -> Iterator[Reassignment]:
        votes_by_item: defaultdict[int, list[JudgmentTuple]] = defaultdict(list)
        for item_index, judgment in self.deferred_votes:
            votes_by_item[item_index].append(judgment)
        for item_index, votes in votes_by_item.items():
            yield self._reassign_item_votes(item_index, votes)
        self.pool.planned_item_indexes.update(self.vote_counts, votes_by_item)

    def _list_earlier_answers(self, item_index: int) -> dict[int, str]:
        """Return the item's packed answers by index in `pool.placeholders`."""
        answers = (self.get_answer(item_index, placeholder) for placeholder in self.earlier_placeholders)
        return {index: answer for index, answer in enumerate(answers) if answer is not None}

    def _reassign_item_votes(self, item_index: int, votes: list[JudgmentTuple]) -> Reassignment:
        """Pair equal answers first, so that the order of the votes is irrelevant and few are revised."""
        earlier_answers = self._list_earlier_answers(item_index)
        answers = [self.pack_labels(labels) for _, _, labels, _, _ in votes]
        record_index, name, _, location, _ = votes[0]
        is_changed = Counter(filter(None, answers)) != Counter(filter(None, earlier_answers.values()))

        indexes_by_answer: defaultdict[str, list[int]] = defaultdict(list)
        for index, answer in earlier_answers.items():
            indexes_by_answer[answer].append(index)
        votes_by_index: dict[int, JudgmentTuple] = {}
        unmatched_votes = []
        for vote, answer in zip(votes, answers, strict=True):
            if indexes_by_answer[answer]:
                votes_by_index[indexes_by_answer[answer].pop()] = vote
            else:
                unmatched_votes.append(vote)

        free_indexes = [index for index in earlier_answers if index not in votes_by_index]
        unused_indexes = [index for index in range(len(earlier_answers) + len(votes)) if index not in earlier_answers]
        votes_by_index.update(zip(free_indexes + unused_indexes, unmatched_votes, strict=False))
        # A stored vote that the file lacks is revised to a skip, which keeps its history and can be undone.
        for index in free_indexes[len(unmatched_votes) :]:
            if earlier_answers[index]:
                votes_by_index[index] = (record_index, name, (), location, EMPTY_DETAILS)
        judgments = [(self.pool.get_or_add_placeholder(index), vote) for index, vote in sorted(votes_by_index.items())]
        return Reassignment(location, is_changed, item_index in self.pool.planned_item_indexes, judgments)
