"""The options that the readers accept."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from taxonomy.guideline import Shape


class ColumnRole(StrEnum):
    ID = "id"
    TEXT = "text"
    ANNOTATOR = "annotator"
    LABEL = "label"
    SECONDARY = "secondary"
    WIDE = "wide"
    VOTES = "votes"
    COUNTS = "counts"
    ONE_HOT = "one-hot"
    FINAL = "final"
    SPLIT = "split"
    CONTEXT = "context"
    DOCUMENT = "document"
    POSITION = "position"
    GROUP = "group"
    ATTRIBUTE = "attribute"
    HIGHLIGHTS = "highlights"
    OTHER = "other"
    IGNORE = "ignore"


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides for what a reader would otherwise infer. An empty value means “infer”."""

    # If False, only the items are used, so a table is not refused for the layout of its answers.
    reads_answers: ClassVar[bool] = True

    id: str = ""
    text: tuple[str, ...] = ()
    annotator: str = ""
    label: tuple[str, ...] = ()
    # Glob patterns, such as “rater*”.
    wide: tuple[str, ...] = ()
    # The column that holds a list with one entry per vote.
    votes: str = ""
    # Column names or glob patterns. Each column holds the vote count of one label, or an object from label to count.
    counts: tuple[str, ...] = ()
    # Column names or glob patterns. Each column holds whether one label was chosen.
    one_hot: tuple[str, ...] = ()
    # Each row, or each top-level JSON key, is an annotator, and each column is an item.
    transpose: bool = False
    # The 1-based line or row number of the header, or 0 if there is no header.
    header_row: int | None = None
    # Separates the labels in one cell, in addition to “|”.
    label_separator: str = ""
    final: str = ""
    shape: Shape | None = None
    encoding: str = ""
    sheet: str = ""
    columns: dict[str, ColumnRole] = field(default_factory=dict)
    # Maps a spelling in the file to a label, or to "" for a missing answer.
    matches: dict[str, str] = field(default_factory=dict)
    # The names of the annotators that are models.
    models: tuple[str, ...] = ()
    annotator_per_file: bool = False

    @property
    def named_columns(self) -> list[tuple[str, ColumnRole]]:
        """The (column name, role) pairs that these options set."""
        pairs = [(self.id, ColumnRole.ID), (self.annotator, ColumnRole.ANNOTATOR), (self.final, ColumnRole.FINAL)]
        pairs.append((self.votes, ColumnRole.VOTES))
        pairs += [(name, ColumnRole.TEXT) for name in self.text]
        pairs += [(name, ColumnRole.LABEL) for name in self.label]
        pairs += self.columns.items()
        return [(name, role) for name, role in pairs if name]

    @property
    def replaces_known_layout(self) -> bool:
        """True if these options define a layout that no other tool's export has, so that none is detected."""
        roles = {role for _, role in (*self.named_columns, *self.column_patterns)}
        return self.transpose or not roles.isdisjoint((ColumnRole.VOTES, ColumnRole.COUNTS))

    @property
    def column_patterns(self) -> list[tuple[str, ColumnRole]]:
        """The (column name or glob pattern, role) pairs that these options set."""
        pairs = [(pattern, ColumnRole.WIDE) for pattern in self.wide]
        pairs += [(pattern, ColumnRole.COUNTS) for pattern in self.counts]
        pairs += [(pattern, ColumnRole.ONE_HOT) for pattern in self.one_hot]
        return pairs


class ItemReadOptions(ReadOptions):
    reads_answers = False
