"""A row for each judgment, with the answer in a label column and optionally a secondary one."""

from collections.abc import Iterator

from annotation.formats.columns import NOTE_COLUMN_NAMES, ColumnAssignment
from annotation.formats.corpus import Corpus
from annotation.formats.layouts.base import Answer, Layout
from annotation.formats.options import ColumnRole
from annotation.formats.rows import SKIPPED_KEY, RowDict
from annotation.formats.values import OBJECT_PATTERN, parse_table_labels
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from taxonomy.normalization import normalize_name


class LabelColumnLayout(Layout):
    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        super().__init__(corpus, assignment, default_annotator)
        self.label_columns = assignment.label_columns
        self.is_tool_export = assignment.tool_columns is not None
        self.note_columns: list[str] = []
        if self.label_columns and (self.annotator_column or corpus.file_annotator) and not self.is_tool_export:
            other_columns = assignment.by_role[ColumnRole.OTHER]
            self.note_columns = [column for column in other_columns if normalize_name(column) in NOTE_COLUMN_NAMES]
        self.judgment_columns = self.note_columns

    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        cells = [parse_table_labels(row.get(column), self.label_separator) for column in self.label_columns]
        has_labels = any(cells)
        if not (has_labels or SKIPPED_KEY in row or self._is_skip_with_note(row)):
            return
        if has_labels and not cells[0] and self.corpus.shape == Shape.RANKED:
            raise UserError("There is a secondary label but no primary.")
        if any(len(cell) > 1 for cell in cells) and (self.is_tool_export or self._has_json_choices(row)):
            self.mark_as_label_sets()
        yield self.get_annotator(row), sum(cells, ()), row

    def _is_skip_with_note(self, row: RowDict) -> bool:
        if not self.note_columns:
            return False
        has_note = any(row.get(column) not in (None, "") for column in self.note_columns)
        return has_note and bool(self.corpus.file_annotator or row.get(self.annotator_column or ""))

    def _has_json_choices(self, row: RowDict) -> bool:
        return any(OBJECT_PATTERN.match(str(row.get(column))) for column in self.label_columns)
