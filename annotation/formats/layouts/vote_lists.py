"""A row for each item, with a list that has an entry for each vote. `vote_entries` normalizes the entries first."""

from collections.abc import Iterator

from annotation.formats.columns import NOTE_COLUMN_NAMES, ColumnAssignment
from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus, JudgmentDetails
from annotation.formats.layouts.base import Answer
from annotation.formats.layouts.label_columns import LabelColumnLayout
from annotation.formats.layouts.vote_entries import ENTRIES_KEY
from annotation.formats.options import ColumnRole
from annotation.formats.rows import DETAILS_KEY, SKIPPED_KEY, RowDict
from taxonomy.normalization import normalize_name

EXPLANATION_FIELD_NAMES = NOTE_COLUMN_NAMES | {"reason", "justification"}


class VoteListLayout(LabelColumnLayout):
    """Each entry is read like a row of a table with a row for each judgment."""

    has_row_per_item = True

    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        super().__init__(corpus, assignment, default_annotator)
        self.votes_column = assignment.by_role[ColumnRole.VOTES][0]
        self.label_columns = assignment.label_columns or [self.votes_column]
        self.note_columns = []
        prefix = f"{self.votes_column}."
        self.judgment_columns = [column for column in assignment.by_role[ColumnRole.OTHER] if column.startswith(prefix)]
        self.explanation_columns = [
            column
            for column in self.judgment_columns
            if normalize_name(column.removeprefix(prefix)) in EXPLANATION_FIELD_NAMES
        ]

    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        for entry in row[ENTRIES_KEY]:
            judgment_row = row | {self.votes_column: None} | entry
            if self.votes_column in entry:
                judgment_row[self.label_columns[0]] = entry[self.votes_column]
            note_columns = [column for column in self.explanation_columns if isinstance(entry.get(column), str)]
            if note := "\n".join([judgment_row.pop(column).strip() for column in note_columns]).strip():
                judgment_row[DETAILS_KEY] = JudgmentDetails(note=note)
                # An explanation with no label is a skip.
                judgment_row[SKIPPED_KEY] = True
            yield from super().iterate_answers(judgment_row)

    def get_annotator(self, row: RowDict) -> str:
        if self.annotator_column and row.get(self.annotator_column) not in (None, ""):
            return super().get_annotator(row)
        return ANONYMOUS_ANNOTATOR
