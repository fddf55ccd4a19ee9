"""A layer's number of outcomes by level and final label. A large layer's come from a tally file."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

import numpy as np
from django.db.models import Count, QuerySet

from annotation.db.bulk import build_id_list_sql, iter_raw_batches
from annotation.db.transactions import open_read_transaction
from annotation.models import Layer, Outcome
from annotation.workflow import tally_files
from annotation.workflow.change_log import get_log_position

FILE_NAME = "outcomes"
BATCH_SIZE = 10_000


class OutcomeGroup(NamedTuple):
    level: str
    final: str
    basis: str
    by_model: bool


@open_read_transaction()
def count_outcomes(layer: Layer, omitted_item_ids: Collection[int] = ()) -> Counter[OutcomeGroup]:
    outcomes = Outcome.objects.filter(layer=layer)
    if not tally_files.has_many_judgments(list(layer.rounds.all())):
        if omitted_item_ids:
            outcomes = outcomes.exclude(item__in=build_id_list_sql(omitted_item_ids))
        return count_outcome_groups(outcomes)

    file = tally_files.read_tally_file(layer, FILE_NAME)
    if file is None or max(len(file.changed_item_ids), file.entry_count) > tally_files.MAX_PATCH_SIZE:
        file = _store_tally(layer)
    item_ids = file.arrays["item"]
    replaced_ids = np.array(list(file.changed_item_ids.union(omitted_item_ids)), dtype=np.int64)
    rows = np.searchsorted(item_ids, replaced_ids)
    replaced_codes = file.arrays["group"][rows[np.searchsorted(item_ids, replaced_ids, side="right") > rows]]
    totals = file.arrays["totals"] - np.bincount(replaced_codes, minlength=len(file.arrays["totals"]))
    counts = Counter(dict(zip(map(OutcomeGroup._make, file.metadata["groups"]), totals.tolist(), strict=True)))
    if reloaded_ids := file.changed_item_ids.difference(omitted_item_ids):
        # With GROUP BY, SQLite would scan the layer's index by level instead of looking up the items.
        reloaded_rows = outcomes.filter(item__in=build_id_list_sql(reloaded_ids)).values_list(*OutcomeGroup._fields)
        counts.update(map(OutcomeGroup._make, reloaded_rows))
    # Unary plus drops the groups whose count is 0.
    return +counts


def count_outcome_groups(outcomes: QuerySet[Outcome]) -> Counter[OutcomeGroup]:
    rows = outcomes.values_list(*OutcomeGroup._fields).annotate(count=Count("*"))
    return Counter({OutcomeGroup._make(row[:-1]): row[-1] for row in rows})


def _store_tally(layer: Layer) -> tally_files.TallyFile:
    code_by_group: defaultdict[tuple[str, str, str, int], int] = defaultdict(count().__next__)
    batches = [np.empty((0, 2), dtype=np.int64)]
    for rows in iter_raw_batches(
        layer.outcomes.order_by("item").values_list("item", *OutcomeGroup._fields), BATCH_SIZE
    ):
        batches.append(np.array([(row[0], code_by_group[row[1:]]) for row in rows], dtype=np.int64))
    item_ids, codes = np.concatenate(batches).T
    arrays = {"item": item_ids, "group": codes, "totals": np.bincount(codes)}
    metadata = {"groups": [(*group[:-1], bool(group[-1])) for group in code_by_group]}
    if position := get_log_position(layer):
        tally_files.write_tally_file(layer, FILE_NAME, position, metadata, arrays)
    return tally_files.TallyFile(metadata, arrays, changed_item_ids=set(), entry_count=0)
