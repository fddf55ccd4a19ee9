"""Load blind answers into arrays, without creating model instances."""

from collections import defaultdict
from itertools import count

import numpy as np
from django.db.models import QuerySet

from annotation.agreement.ratings import IntArray, Ratings
from annotation.db.bulk import iter_raw_batches
from annotation.models import Judgment, Round, Slot
from taxonomy.guideline import unpack_answer

BATCH_SIZE = 10_000
# The rows of a judgment array, which has a column per judgment. The round row is absent if there is only one round.
ITEM_ROW, ANNOTATOR_ROW, ANSWER_ROW, ROUND_ROW = range(4)
NO_ANSWER_CODE = 0


class BlindAnswers:
    def __init__(self, judgments: QuerySet[Judgment], rounds: list[Round]) -> None:
        # Assigns the next code to each new packed answer.
        code_by_answer: defaultdict[str, int] = defaultdict(count(1).__next__, {"": NO_ANSWER_CODE})
        columns = ["item", "annotator"]
        # Each column slows the query, so select the round only if there are several.
        if len(rounds) > 1:
            columns.append("round")
        arrays = [np.empty((len(columns) + 1, 0), dtype=np.int64)]
        if rounds:
            for batch in iter_raw_batches(judgments.values_list("blind_answer", *columns), BATCH_SIZE):
                packed_answers, item_ids, annotator_ids, *optional_round_ids = zip(*batch, strict=True)
                answer_codes = list(map(code_by_answer.__getitem__, packed_answers))
                arrays.append(np.array([item_ids, annotator_ids, answer_codes, *optional_round_ids], dtype=np.int64))
        self._judgments = np.concatenate(arrays, axis=1)
        self._answers = list(map(unpack_answer, code_by_answer))
        superseding_slots = Slot.objects.filter(round__in=[round for round in rounds if round.is_superseding])
        self._unfinished_slots = list(superseding_slots.unfinished().values_list("round", "item"))

    def pool_rounds(self, rounds: list[Round], annotator_ids: IntArray) -> Ratings:
        """Pool the answers of `rounds`, which must be oldest first: an annotator's last answer counts.

        The result's annotator indexes refer to `annotator_ids`.
        """
        pooled = self._judgments[:ROUND_ROW, :0]
        for round in rounds:
            judgments = self._get_round_judgments(round)
            if round.is_superseding:
                unfinished_item_ids = [item_id for round_id, item_id in self._unfinished_slots if round_id == round.pk]
                superseded_item_ids = np.setdiff1d(judgments[ITEM_ROW], unfinished_item_ids)
                pooled = pooled[:, ~np.isin(pooled[ITEM_ROW], superseded_item_ids)]
            pooled = np.concatenate([pooled, judgments], axis=1) if pooled.size else judgments
        pooled = pooled[:, pooled[ANSWER_ROW] != NO_ANSWER_CODE]

        # Renumber the codes to index the sorted answers that occur in these rounds.
        used_codes = np.flatnonzero(np.bincount(pooled[ANSWER_ROW])).tolist()
        used_codes.sort(key=self._answers.__getitem__)
        new_codes = np.zeros(len(self._answers), dtype=np.int64)
        new_codes[used_codes] = np.arange(len(used_codes))
        id_order = np.argsort(annotator_ids)
        annotator_indexes = id_order[np.searchsorted(annotator_ids[id_order], pooled[ANNOTATOR_ROW])]
        answers = tuple(self._answers[code] for code in used_codes)
        ratings = Ratings.from_codes(pooled[ITEM_ROW], annotator_indexes, new_codes[pooled[ANSWER_ROW]], answers)
        return ratings.remove_unused_answers()

    def _get_round_judgments(self, round: Round) -> IntArray:
        if len(self._judgments) <= ROUND_ROW:
            return self._judgments
        return self._judgments[:ROUND_ROW, self._judgments[ROUND_ROW] == round.pk]
