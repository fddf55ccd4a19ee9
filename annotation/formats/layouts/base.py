"""The base class of the layouts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import Corpus
from annotation.formats.options import ColumnRole
from annotation.formats.rows import RowDict
from annotation.formats.values import parse_id
from taxonomy.guideline import Shape

# (annotator, labels, the judgment's row). A skip has no labels. The row is the item's, plus any fields of the vote.
Answer = tuple[str, tuple[str, ...], RowDict]


class Layout(ABC):
    # True if a row holds all of an item's votes, so that its other columns describe the item.
    has_row_per_item = False

    def __init__(self, corpus: Corpus, assignment: ColumnAssignment, default_annotator: str) -> None:
        self.corpus = corpus
        self.assignment = assignment
        self.default_annotator = default_annotator
        self.annotator_column = assignment.get_first_column(ColumnRole.ANNOTATOR)
        self.label_separator = assignment.options.label_separator
        # The columns with the role `OTHER` that are known to belong to the judgment.
        self.judgment_columns: list[str] = []

    @abstractmethod
    def iterate_answers(self, row: RowDict) -> Iterator[Answer]:
        """Yield the judgments in `row`. Raise `UserError` for an invalid cell."""

    def check_table(self) -> None:  # noqa: B027
        """Raise `UserError` for a problem that only the complete table shows. It is called after the last row."""

    def get_annotator(self, row: RowDict) -> str:
        if self.annotator_column:
            return parse_id(row.get(self.annotator_column), "annotator", self.annotator_column)
        return self.default_annotator

    def mark_as_label_sets(self) -> None:
        self.corpus.shape = Shape.SET
        self.corpus.is_unordered = True
