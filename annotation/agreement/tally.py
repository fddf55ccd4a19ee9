"""Precomputed counts of a large `Ratings`, and their exact correction for a few changed items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from annotation.agreement.pairs import AnnotatorPairs, count_shared_items, list_small_team_codes, sum_by_code
from annotation.agreement.ratings import IntArray, Ratings
from taxonomy.guideline import Answer


@dataclass(frozen=True)
class RatingsTally:
    """`arrays` may be memory-mapped: only `from_ratings` and `PatchedTally.ratings` read all of one."""

    # By answer code. After a merge of labels, several codes have the same answer.
    answers: tuple[Answer, ...]
    arrays: dict[str, IntArray]

    @classmethod
    def from_ratings(cls, ratings: Ratings, annotator_count: int, identified_count: int) -> Self:
        """The annotator indexes from `identified_count` up to `annotator_count` hold anonymous votes."""
        patterns = ratings.collapse_patterns()
        pair_codes, pair_counts = count_shared_items(ratings.remove_anonymous_votes(identified_count), annotator_count)
        arrays: dict[str, NDArray[Any]] = {
            "item": ratings.item,
            "annotator": ratings.annotator.astype(np.int32),
            "answer": ratings.answer.astype(np.int32),
            "order_by_annotator": np.argsort(ratings.annotator, kind="stable").astype(np.int32),
            "annotator_offsets": np.append(0, np.bincount(ratings.annotator, minlength=annotator_count).cumsum()),
            "pattern_item": patterns.item,
            "pattern_answer": patterns.answer,
            "pattern_weights": patterns.get_item_weights(),
            "pair_codes": pair_codes,
            "pair_counts": pair_counts.astype(np.int32),
            "pair_order": np.argsort(-pair_counts, kind="stable").astype(np.int32),
        }
        return cls(ratings.answers, arrays)


class _ChangedPairs(NamedTuple):
    # The rows of the tally's pair arrays that `codes` and `counts` replace.
    stored_rows: IntArray
    # First rank × number of ranks + second rank.
    codes: IntArray
    counts: IntArray


class PatchedTally:
    """The judgments of `tally`, with those on `replaced_item_ids` replaced by `added`.

    Annotators have three numberings in the same order. A *stored index* is the tally's. A *rank* is among all current
    annotators, and is what `added` has; `rank_by_stored_index` must be increasing. An *index* is among `active_ranks`,
    and is what the public members use.
    """

    def __init__(
        self,
        tally: RatingsTally,
        replaced_item_ids: IntArray,
        added: Ratings,
        rank_by_stored_index: IntArray,
        rank_count: int,
        identified_rank_count: int,
    ) -> None:
        self._arrays = tally.arrays
        starts = np.searchsorted(self._arrays["item"], replaced_item_ids)
        lengths = np.searchsorted(self._arrays["item"], replaced_item_ids, side="right") - starts
        self._removed_rows = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())

        removed_ranks = rank_by_stored_index[self._arrays["annotator"][self._removed_rows]]
        counts = np.bincount(added.annotator, minlength=rank_count) - np.bincount(removed_ranks, minlength=rank_count)
        counts[rank_by_stored_index] += np.diff(self._arrays["annotator_offsets"])
        self.active_ranks = np.flatnonzero(counts)
        self.judgment_counts = counts[self.active_ranks]
        self._rank_count = rank_count
        self._identified_rank_count = identified_rank_count
        self._identified_count = int(np.searchsorted(self.active_ranks, identified_rank_count))
        self._rank_by_stored_index = rank_by_stored_index
        self._stored_index_by_rank = np.full(rank_count, -1)
        self._stored_index_by_rank[rank_by_stored_index] = np.arange(len(rank_by_stored_index))
        self._index_by_rank = np.cumsum(counts > 0) - 1

        self._removed = Ratings(
            self._arrays["item"][self._removed_rows],
            removed_ranks,
            self._arrays["answer"][self._removed_rows].astype(np.int64),
            tally.answers,
        )
        self.patterns = self._patch_patterns(tally.answers, added)
        self._code_by_stored_code = _map_answer_codes(tally.answers, self.patterns.answers)
        added_codes = _map_answer_codes(added.answers, self.patterns.answers)[added.answer]
        self._added = replace(added, answer=added_codes, answers=self.patterns.answers)

    def _patch_patterns(self, stored_answers: tuple[Answer, ...], added: Ratings) -> Ratings:
        """Sum the stored patterns, the removed items with weight −1 and the added items with weight 1."""
        pattern_item = self._arrays["pattern_item"]
        stored = Ratings(pattern_item, np.zeros_like(pattern_item), self._arrays["pattern_answer"], stored_answers)
        answers = tuple(sorted({*stored_answers, *added.answers}))
        items, codes, weights = [], [], []
        item_count = 0
        for part, part_weights in ((stored, self._arrays["pattern_weights"]), (self._removed, -1), (added, 1)):
            items.append(part.item_index + item_count)
            codes.append(_map_answer_codes(part.answers, answers)[part.answer])
            weights.append(part.get_item_weights() * part_weights)
            item_count += len(part.item_offsets)
        item = np.concatenate(items)
        total = Ratings(item, np.zeros_like(item), np.concatenate(codes), answers, item_weights=np.concatenate(weights))
        return total.collapse_patterns().remove_unused_answers()

    @cached_property
    def ratings(self) -> Ratings:
        """All the judgments. Its cost is linear in their number."""
        item, annotator, answer = (
            np.delete(self._arrays[name], self._removed_rows) for name in ("item", "annotator", "answer")
        )
        added = self._added
        positions = np.searchsorted(item, added.item)
        index_by_stored_index = self._index_by_rank[self._rank_by_stored_index]
        return Ratings(
            np.insert(item, positions, added.item),
            np.insert(index_by_stored_index[annotator], positions, self._index_by_rank[added.annotator]),
            np.insert(self._code_by_stored_code[answer], positions, added.answer),
            added.answers,
        )

    def get_annotator_judgments(self, index: int) -> tuple[IntArray, IntArray]:
        """Return the item ids and the answer codes of one annotator."""
        rank = self.active_ranks[index]
        is_added = self._added.annotator == rank
        stored_index = self._stored_index_by_rank[rank]
        start, stop = self._arrays["annotator_offsets"][stored_index:][:2] if stored_index >= 0 else (0, 0)
        rows = self._arrays["order_by_annotator"][start:stop]
        rows = rows[~np.isin(self._arrays["item"][rows], self._removed.item[self._removed.annotator == rank])]
        return (
            np.append(self._arrays["item"][rows], self._added.item[is_added]),
            np.append(self._code_by_stored_code[self._arrays["answer"][rows]], self._added.answer[is_added]),
        )

    @property
    def pair_count(self) -> int:
        changed = self._changed_pairs
        return len(self._arrays["pair_codes"]) - len(changed.stored_rows) + len(changed.codes)

    def list_top_pair_codes(self, limit: int) -> IntArray:
        """Return the first `limit` pair codes in the order, and with the encoding, of `AnnotatorPairs`."""
        changed = self._changed_pairs
        rows = self._arrays["pair_order"][: limit + len(changed.stored_rows)]
        rows = rows[~np.isin(rows, changed.stored_rows)]
        stored_indexes = np.array(np.divmod(self._arrays["pair_codes"][rows], len(self._rank_by_stored_index)))
        first_ranks, second_ranks = self._rank_by_stored_index[stored_indexes]
        codes = np.append(first_ranks * self._rank_count + second_ranks, changed.codes)
        counts = np.append(self._arrays["pair_counts"][rows], changed.counts)
        top_codes = codes[np.lexsort((codes, -counts))[:limit]]
        first_indexes, second_indexes = self._index_by_rank[np.array(np.divmod(top_codes, self._rank_count))]
        return np.asarray(first_indexes * self._identified_count + second_indexes)

    @cached_property
    def _changed_pairs(self) -> _ChangedPairs:
        (removed_codes, removed_counts), (added_codes, added_counts) = (
            count_shared_items(part.remove_anonymous_votes(self._identified_rank_count), self._rank_count)
            for part in (self._removed, self._added)
        )
        team_indexes = np.array(np.divmod(list_small_team_codes(self._identified_count), self._identified_count))
        team_codes = self.active_ranks[team_indexes[0]] * self._rank_count + self.active_ranks[team_indexes[1]]
        codes, counts = sum_by_code(
            [removed_codes, added_codes, team_codes], [-removed_counts, added_counts, np.zeros_like(team_codes)]
        )
        first, second = self._stored_index_by_rank[np.array(np.divmod(codes, self._rank_count))]
        stored_codes = np.where((first < 0) | (second < 0), -1, first * len(self._rank_by_stored_index) + second)
        rows = np.searchsorted(self._arrays["pair_codes"], stored_codes)
        is_stored = np.searchsorted(self._arrays["pair_codes"], stored_codes, side="right") > rows
        counts[is_stored] += self._arrays["pair_counts"][rows[is_stored]]
        is_listed = (counts > 0) | np.isin(codes, team_codes)
        return _ChangedPairs(rows[is_stored], codes[is_listed], counts[is_listed])


def _map_answer_codes(answers: tuple[Answer, ...], new_answers: tuple[Answer, ...]) -> IntArray:
    """Return the index of each of `answers` in `new_answers`, or −1."""
    code_by_answer = {answer: code for code, answer in enumerate(new_answers)}
    return np.array([code_by_answer.get(answer, -1) for answer in answers], dtype=np.int64)


class TalliedPairs(AnnotatorPairs):
    def __init__(
        self, tally: PatchedTally, convert: Callable[[Ratings], Ratings], annotator_names: list[str], is_scale: bool
    ) -> None:
        """`convert` recodes the answers of `tally` to those that are compared."""
        super().__init__(convert(tally.patterns), annotator_names, is_scale)
        self._tally = tally
        codes = np.arange(len(tally.patterns.answers))
        self._converted_codes = convert(Ratings(codes, codes, codes, tally.patterns.answers)).answer

    def __len__(self) -> int:
        return self._tally.pair_count

    def _list_pair_codes(self, index: slice) -> IntArray:
        start, stop, step = index.indices(len(self))
        return self._tally.list_top_pair_codes(stop)[start:stop:step]

    def _get_judgments(self, annotator_index: int) -> tuple[IntArray, IntArray]:
        item_ids, codes = self._tally.get_annotator_judgments(annotator_index)
        return item_ids, self._converted_codes[codes]
