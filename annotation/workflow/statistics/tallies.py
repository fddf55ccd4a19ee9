"""Load the blind answers of large rounds from a tally file, and from the database only for the changed items."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from annotation.agreement.ratings import IntArray, Ratings
from annotation.agreement.tally import PatchedTally, RatingsTally
from annotation.db.bulk import build_id_list_sql
from annotation.models import Judgment, Layer, Round
from annotation.workflow import tally_files
from annotation.workflow.change_log import get_log_position
from annotation.workflow.statistics.answers import BlindAnswers
from taxonomy.guideline import Answer

# With more changed items than this, all judgments are loaded again.
MAX_RELOADED_ITEM_COUNT = 100_000


def is_tallied(rounds: list[Round]) -> bool:
    """The change log does not list the items of uncounted rounds."""
    if not rounds or any(round.kind in Round.UNCOUNTED_KINDS for round in rounds):
        return False
    return tally_files.has_many_judgments(rounds)


@dataclass(frozen=True)
class _StoredTally:
    tally: RatingsTally
    rank_by_stored_index: IntArray
    changed_item_ids: set[int]
    entry_count: int = 0


@dataclass(frozen=True)
class TallyLoader:
    """Use it inside one read transaction."""

    layer: Layer
    rounds: list[Round]
    # All of the project's annotators, in rank order. The first `identified_count` are not placeholders.
    annotator_ids: IntArray
    identified_count: int

    def load_tally(self, hidden_item_ids: set[int], convert: Callable[[Answer], Answer]) -> PatchedTally:
        """A file has all the answers as they were given, so it serves every viewer, merge and label map."""
        stored = self._find_stored_tally()
        if stored is None:
            stored = self._store_tally(self._load_ratings(None))
        elif max(len(stored.changed_item_ids), stored.entry_count) > tally_files.MAX_PATCH_SIZE:
            patched = self._patch_tally(stored, set(), lambda answer: answer)
            ranks = patched.active_ranks[patched.ratings.annotator]
            stored = self._store_tally(replace(patched.ratings, annotator=ranks))
        return self._patch_tally(stored, hidden_item_ids, convert)

    def _find_stored_tally(self) -> _StoredTally | None:
        """A tally of the earlier rounds serves too: the items of the later ones count as changed."""
        rank_by_id = {annotator_id: rank for rank, annotator_id in enumerate(self.annotator_ids.tolist())}
        for round_count in range(len(self.rounds), 0, -1):
            file = tally_files.read_tally_file(self.layer, _build_file_name(self.rounds[:round_count]))
            if file is None:
                continue
            later_judgments = Judgment.objects.filter(round__in=self.rounds[round_count:])
            later_item_ids = later_judgments.values_list("item_id", flat=True).distinct()
            changed_item_ids = file.changed_item_ids.union(later_item_ids[: MAX_RELOADED_ITEM_COUNT + 1])
            ranks = np.array([rank_by_id.get(pk, -1) for pk in file.metadata["annotator_ids"]], dtype=np.int64)
            # Deleting or renaming an annotator can change the order of pairs.
            if (np.diff(ranks, prepend=-1) > 0).all() and len(changed_item_ids) <= MAX_RELOADED_ITEM_COUNT:
                tally = RatingsTally(tuple(map(tuple, file.metadata["answers"])), file.arrays)
                return _StoredTally(tally, ranks, changed_item_ids, file.entry_count)
        return None

    def _store_tally(self, ratings: Ratings) -> _StoredTally:
        tally = RatingsTally.from_ratings(ratings, len(self.annotator_ids), self.identified_count)
        if position := get_log_position(self.layer):
            metadata = {"answers": tally.answers, "annotator_ids": self.annotator_ids.tolist()}
            tally_files.write_tally_file(self.layer, _build_file_name(self.rounds), position, metadata, tally.arrays)
        return _StoredTally(tally, np.arange(len(self.annotator_ids)), set())

    def _patch_tally(
        self, stored: _StoredTally, hidden_item_ids: set[int], convert: Callable[[Answer], Answer]
    ) -> PatchedTally:
        return PatchedTally(
            replace(stored.tally, answers=tuple(map(convert, stored.tally.answers))),
            replaced_item_ids=np.array(sorted(stored.changed_item_ids | hidden_item_ids), dtype=np.int64),
            added=self._load_ratings(stored.changed_item_ids - hidden_item_ids).recode_answers(convert),
            rank_by_stored_index=stored.rank_by_stored_index,
            rank_count=len(self.annotator_ids),
            identified_rank_count=self.identified_count,
        )

    def _load_ratings(self, item_ids: set[int] | None) -> Ratings:
        """`item_ids=None` loads all items."""
        judgments = Judgment.objects.counted().filter(round__in=self.rounds)
        if item_ids is None:
            return BlindAnswers(judgments, self.rounds).pool_rounds(self.rounds, self.annotator_ids)
        rounds = self.rounds if item_ids else []
        judgments = judgments.filter(item__in=build_id_list_sql(item_ids))
        return BlindAnswers(judgments, rounds).pool_rounds(rounds, self.annotator_ids)


def _build_file_name(rounds: list[Round]) -> str:
    return "rounds-" + hashlib.blake2b(repr([round.pk for round in rounds]).encode(), digest_size=8).hexdigest()
