"""Vote counts: a column for each label, or one object from label to count. The votes are anonymous."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.layouts.base import Answer, Layout
from annotation.formats.layouts.label_names import iterate_label_values, map_columns_to_labels
from annotation.formats.limits import MAX_ITEM_VOTES
from annotation.formats.options import ColumnRole
from annotation.formats.rows import RowDict
from taxonomy.errors import UserError
from taxonomy.normalization import clean_spelling

# What data frames write where a pivot table has no votes.
NO_VOTES_PATTERN = re.compile(r"|na|nan|<na>|-", re.IGNORECASE)


class CountLayout(Layout):
    has_row_per_item = True

    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        super().__init__(corpus, assignment, default_annotator)
        self.label_by_column = map_columns_to_labels(assignment.by_role[ColumnRole.COUNTS])

    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        cells = iterate_label_values(row, self.label_by_column)
        counts = [(label, _parse_count(value, column)) for column, label, value in cells]
        vote_count = sum(count for _, count in counts)
        if vote_count > MAX_ITEM_VOTES:
            raise UserError(f"The counts add up to {vote_count:,} votes, and the limit is {MAX_ITEM_VOTES:,} an item.")
        for label, count in counts:
            yield from repeat((ANONYMOUS_ANNOTATOR, (label,), row), count)


def _parse_count(value: Any, column: str) -> int:
    text = "" if value is None else clean_spelling(str(value))
    if re.fullmatch("[0-9]{1,30}", text):
        return int(text)
    if NO_VOTES_PATTERN.fullmatch(text):
        return 0
    raise UserError(f"The column “{column}” must hold vote counts, which are whole numbers from 0, got “{text[:50]}”.")
