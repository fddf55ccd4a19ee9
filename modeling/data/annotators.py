"""Individual votes as arrays. A voter index is an annotator's position among one item's voters, sorted by name."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from modeling.arrays import FloatArray, IndexArray, IntArray
from modeling.snapshot import Example

# Annotators with fewer training votes share one index.
MIN_VOTES_PER_ANNOTATOR = 20
NO_ANNOTATOR = -1


class VoteArrays(NamedTuple):
    """Parallel arrays with an entry for each vote. `annotator` indexes `annotator_names`, and `answer` `answers`."""

    item_index: IntArray
    annotator: IntArray
    answer: IntArray
    answers: Sequence[str]
    annotator_names: list[str]
    voter_index: IntArray

    @classmethod
    def from_examples(cls, examples: Sequence[Example], labels: Sequence[str]) -> Self:
        names = sorted({name for example in examples for name in example.voters})
        index_by_name = {name: index for index, name in enumerate(names)}
        index_by_label = {label: index for index, label in enumerate(labels)}
        rows = [
            (item_index, index_by_name[name], index_by_label[answer], voter_index)
            for item_index, example in enumerate(examples)
            for voter_index, (name, answer) in enumerate(sorted(example.voters.items()))
        ]
        item_indices, annotators, answers, voter_indices = np.array(rows, dtype=np.int64).reshape(-1, 4).T
        return cls(
            item_index=item_indices,
            annotator=annotators,
            answer=answers,
            answers=labels,
            annotator_names=names,
            voter_index=voter_indices,
        )

    @property
    def max_voter_count(self) -> int:
        """The largest number of voters on one item, and at least 1."""
        return int(self.voter_index.max(initial=0)) + 1


class AnnotatorIndex:
    """Maps the annotators of `train_examples` to the indices that an annotator-aware head uses."""

    def __init__(self, train_examples: Sequence[Example], labels: Sequence[str]) -> None:
        self.labels = labels
        vote_counts = Counter(name for example in train_examples for name in example.voters)
        self.frequent_annotators = sorted(name for name in vote_counts if vote_counts[name] >= MIN_VOTES_PER_ANNOTATOR)
        shared_index = len(self.frequent_annotators)
        self._index_by_name = dict.fromkeys(vote_counts, shared_index)
        for index, name in enumerate(self.frequent_annotators):
            self._index_by_name[name] = index
        index_count = max(self._index_by_name.values(), default=0) + 1
        # Training votes, by annotator index and label.
        self.label_counts: FloatArray = np.zeros((index_count, len(labels)))
        votes = VoteArrays.from_examples(train_examples, labels)
        np.add.at(self.label_counts, (self._get_annotator_indices(votes), votes.answer), 1)

    def encode_voters(self, examples: Sequence[Example]) -> IndexArray:
        """Return annotator indices by item and voter index. Padding and unknown annotators are `NO_ANNOTATOR`."""
        votes = VoteArrays.from_examples(examples, self.labels)
        voters = np.full((len(examples), votes.max_voter_count), NO_ANNOTATOR, dtype=np.intp)
        voters[votes.item_index, votes.voter_index] = self._get_annotator_indices(votes)
        return voters

    def encode_answers(self, examples: Sequence[Example]) -> FloatArray:
        """Return one-hot answers by item, voter index and label. Padding is all zeros."""
        votes = VoteArrays.from_examples(examples, self.labels)
        answers = np.zeros((len(examples), votes.max_voter_count, len(self.labels)))
        answers[votes.item_index, votes.voter_index, votes.answer] = 1
        return answers

    def _get_annotator_indices(self, votes: VoteArrays) -> IndexArray:
        indices = [self._index_by_name.get(name, NO_ANNOTATOR) for name in votes.annotator_names]
        return np.array(indices, dtype=np.intp)[votes.annotator]
