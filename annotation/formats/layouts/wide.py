"""A column for each annotator, or pairs of a label column and a column that names its annotator."""

from collections.abc import Iterator

from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.layouts.base import Answer, Layout
from annotation.formats.options import ColumnRole
from annotation.formats.rows import RowDict
from annotation.formats.values import parse_id, parse_table_labels


class WideLayout(Layout):
    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        super().__init__(corpus, assignment, default_annotator)
        self.annotator_column_by_column: dict[str, str] = {}
        if assignment.has_paired_annotators:
            wide_columns = sorted(assignment.by_role[ColumnRole.WIDE], key=assignment.header.index)
            annotator_columns = sorted(assignment.by_role[ColumnRole.ANNOTATOR], key=assignment.header.index)
            self.annotator_column_by_column = dict(zip(wide_columns, annotator_columns, strict=True))

    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        for column in self.assignment.by_role[ColumnRole.WIDE]:
            if labels := parse_table_labels(row.get(column), self.label_separator):
                yield self._get_column_annotator(row, column), labels, row

    def _get_column_annotator(self, row: RowDict, column: str) -> str:
        annotator_column = self.annotator_column_by_column.get(column)
        if annotator_column is None:
            return parse_id(column, "annotator")
        if row.get(annotator_column) in (None, "", "NA"):
            return ANONYMOUS_ANNOTATOR
        return parse_id(row[annotator_column], "annotator", annotator_column)
