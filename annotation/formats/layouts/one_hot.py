"""A row for each judgment, and a column for each label that holds whether it was chosen."""

from collections.abc import Iterator
from functools import lru_cache

from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import Corpus
from annotation.formats.layouts.base import Answer, Layout
from annotation.formats.layouts.label_names import iterate_label_values, map_columns_to_labels
from annotation.formats.options import ColumnRole
from annotation.formats.rows import RowDict
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.normalization import normalize_name

# As `normalize_name` returns them.
TRUE_VALUES = {"1", "true", "yes", "y", "x", "on", "checked", "✓"}
FALSE_VALUES = {"0", "false", "no", "n", "off", "unchecked"}
BLANK_VALUES = {"", "na", "nan", "<na>"}
# The spelling of an answer in which every column is 0. `ReadOptions.matches` can map it to a label.
NO_LABEL_SPELLING = "(none)"
# If a larger share of the rows has only zeros, they are probably an answer, such as “not toxic”, rather than skips.
MAX_ZERO_ROW_SHARE = 0.25


class OneHotLayout(Layout):
    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        super().__init__(corpus, assignment, default_annotator)
        self.label_by_column = map_columns_to_labels(assignment.by_role[ColumnRole.ONE_HOT])
        self.has_no_label_match = NO_LABEL_SPELLING in map(normalize_name, assignment.options.matches)
        self.answer_count = 0
        self.zero_row_count = 0

    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        flags = {
            label: _parse_flag("" if value is None else str(value)[:200], column, label)
            for column, label, value in iterate_label_values(row, self.label_by_column)
        }
        labels = tuple(label for label, flag in flags.items() if flag)
        if not labels and False in flags.values():
            if self.has_no_label_match:
                labels = (NO_LABEL_SPELLING,)
            else:
                self.zero_row_count += 1
                self.corpus.skipped_counts["Rows with 0 for every label"] += 1
        if len(labels) > 1:
            self.mark_as_label_sets()
        if labels:
            self.answer_count += 1
            yield self.get_annotator(row), labels, row

    def check_table(self) -> None:
        row_count = self.answer_count + self.zero_row_count
        if self.zero_row_count > MAX_ZERO_ROW_SHARE * row_count:
            raise UserError(
                Message(
                    "rows_without_labels",
                    "Every label's column is 0 in $zero_row_count of $row_count rows."
                    " If that is an answer, name its label, as in $as_label. If it is no answer, use $as_blank.",
                    zero_row_count=f"{self.zero_row_count:,}",
                    row_count=f"{row_count:,}",
                    as_label=OptionName("match", f"{NO_LABEL_SPELLING}=none"),
                    as_blank=OptionName("match", f"{NO_LABEL_SPELLING}="),
                )
            )


@lru_cache(maxsize=4096)
def _parse_flag(cell: str, column: str, label: str) -> bool | None:
    """Return None for a blank. Survey tools mark a chosen option by repeating its name."""
    value = normalize_name(cell)
    if value in TRUE_VALUES or value in FALSE_VALUES:
        return value in TRUE_VALUES
    if value in BLANK_VALUES:
        return None
    if value == normalize_name(label):
        return True
    raise UserError(
        Message(
            "invalid_one_hot_value",
            "The column “$column” must hold 0 or 1, got “$value”. If it counts votes, use $counts.",
            column=column,
            value=cell[:50],
            counts=OptionName("counts"),
        )
    )
