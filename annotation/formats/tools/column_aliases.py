"""Let options name a column as the tool's file does, such as `Answer.tone`, although the reader calls it `tone`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatch

from annotation.formats.options import ColumnRole, ReadOptions


class ColumnAliases:
    def __init__(self, file_header: Sequence[str], find_column: Callable[[str], str | None]) -> None:
        """`find_column` maps a name in the style of `file_header` to the reader's column, or to None."""
        self.file_header = file_header
        self.find_column = find_column
        # The names and patterns in the options that were translated.
        self.used_aliases: set[str] = set()

    def translate_options(self, options: ReadOptions) -> ReadOptions:
        label = tuple(dict.fromkeys(map(self._translate_name, options.label)))
        columns: dict[str, ColumnRole] = {self._translate_name(name): role for name, role in options.columns.items()}
        one_hot = self._translate_patterns(options.one_hot)
        # The reader has already merged the one-hot columns of one question.
        if len(one_hot) == 1 and one_hot != options.one_hot:
            label, one_hot = one_hot, ()
        return replace(
            options,
            id=self._translate_name(options.id),
            annotator=self._translate_name(options.annotator),
            final=self._translate_name(options.final),
            text=tuple(map(self._translate_name, options.text)),
            label=label,
            one_hot=one_hot,
            columns=columns,
        )

    def _translate_name(self, name: str) -> str:
        column = self.find_column(name) if name else None
        if column is None:
            return name
        self.used_aliases.add(name)
        return column

    def _translate_patterns(self, patterns: tuple[str, ...]) -> tuple[str, ...]:
        columns: list[str] = []
        for pattern in patterns:
            names = [name for name in self.file_header if name == pattern or fnmatch(name.lower(), pattern.lower())]
            matched_columns = list(filter(None, map(self.find_column, names)))
            if matched_columns:
                self.used_aliases.add(pattern)
            columns += matched_columns or [pattern]
        return tuple(dict.fromkeys(columns))
