"""Normalize the cells of the votes column to lists of flat entries, and add the entries' fields to the header.

The field `label` of an entry in the column `votes` becomes the column `votes.label`, so it can be given any role.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from annotation.formats.columns import ANNOTATOR_COLUMN_NAMES, LABEL_COLUMN_NAMES, SECONDARY_COLUMN_NAMES
from annotation.formats.corpus import Corpus
from annotation.formats.field_paths import FieldFlattener, flatten_named_paths
from annotation.formats.limits import MAX_COLUMNS, MAX_ITEM_VOTES, check_nesting
from annotation.formats.literals import parse_literal
from annotation.formats.options import ColumnRole, ReadOptions
from annotation.formats.rows import RowDict, Table, check_header, collect_sample_values
from annotation.formats.spool import Spool
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.normalization import is_number, normalize_name

# The row key of the normalized entries.
ENTRIES_KEY = "\0entries"
# The roles that a field of an entry can have.
ENTRY_ROLES = (
    ColumnRole.ANNOTATOR,
    ColumnRole.LABEL,
    ColumnRole.SECONDARY,
    ColumnRole.GROUP,
    ColumnRole.ATTRIBUTE,
    ColumnRole.HIGHLIGHTS,
)
ANNOTATOR_FIELD_NAMES = (*ANNOTATOR_COLUMN_NAMES, "userid", "user", "username", "annotatorname", "annotators")
LABEL_FIELD_NAMES = (*LABEL_COLUMN_NAMES, "score", "value", "choice", "response")
# The number of leading items from which the roles of the fields are inferred.
SAMPLE_ITEM_COUNT = 200


def flatten_vote_table(corpus: Corpus, table: Table) -> Table:
    """Return `table` with its paths flattened, and with `ENTRIES_KEY` in each row if it has a votes column."""
    table = flatten_named_paths(corpus, _lift_votes_path(table))
    votes_names = [name for name, role in table.options.named_columns if role == ColumnRole.VOTES]
    votes_column = _find_column(votes_names[0], table.header) if votes_names else None
    if votes_column is None:
        return table
    return _EntryTableBuilder(corpus, table, votes_column).build_table()


def _lift_votes_path(table: Table) -> Table:
    """If `votes` names one field of the entries, as `annotators.label` does, read the whole entries with that label."""
    parent_path, _, _ = table.options.votes.rpartition(".")
    if not parent_path or _find_column(table.options.votes, table.header):
        return table
    records = iter(table.records)
    first_records = list(islice(records, SAMPLE_ITEM_COUNT))
    table = table._replace(records=chain(first_records, records))
    flattener = FieldFlattener([parent_path], whole_paths=[parent_path])
    for _, row in first_records:
        check_nesting(row)
        fields = dict(chain.from_iterable(flattener.iterate_fields(column, cell) for column, cell in row.items()))
        parent = parse_literal(fields.get(parent_path))
        if parent and (isinstance(parent, list) or _has_parallel_lists(parent)):
            labels = table.options.label or (table.options.votes,)
            return table._replace(options=replace(table.options, votes=parent_path, label=labels))
    return table


class _EntryTableBuilder:
    def __init__(self, corpus: Corpus, table: Table, votes_column: str) -> None:
        self.corpus = corpus
        self.table = table
        self.votes_column = votes_column
        self.prefix = f"{votes_column}."
        named_columns = [(name, role) for name, role in table.options.named_columns if role in ENTRY_ROLES]
        names = [name for name, _ in named_columns]
        paths = [*names, *(self.prefix + name for name in names)]
        self.flattener = FieldFlattener([], whole_paths=paths)
        # Item-level columns that hold a list parallel to the votes, unless the entries have a field of that name.
        self.parallel_columns = {
            column: role for name, role in named_columns if (column := _find_column(name, table.header))
        }
        self.records: Spool[tuple[str, RowDict]] = Spool(batch_size=50)
        # An ordered set.
        self.entry_columns: dict[str, None] = {}
        self.sample_items: list[list[RowDict]] = []

    def build_table(self) -> Table:
        self.corpus.add_rows(self.table.records, self._add_row)
        header = list(dict.fromkeys([*self.table.header, *self.entry_columns]))
        check_header(header)
        sample_entries = list(islice(chain.from_iterable(self.sample_items), 100))
        for column in self.entry_columns:
            self.corpus.sample_values[column] = collect_sample_values(entry.get(column) for entry in sample_entries)
        named_columns = self.table.options.named_columns
        self.corpus.column_aliases = {name for name, _ in named_columns if self._find_entry_column(name)}
        self.corpus.column_roles = dict.fromkeys(header, ColumnRole.OTHER) | {self.votes_column: ColumnRole.VOTES}
        return Table(header, self.records, self._infer_entry_roles(self._qualify_names(self.table.options)))

    def _add_row(self, location: str, row: RowDict) -> None:
        check_nesting(row)
        entries = self._parse_entries(row.get(self.votes_column))
        if len(entries) > MAX_ITEM_VOTES:
            raise UserError(f"There are {len(entries):,} votes, and the limit is {MAX_ITEM_VOTES:,} an item.")
        if len(self.entry_columns) <= MAX_COLUMNS:
            self.entry_columns.update((column, None) for entry in entries for column in entry)
            self.entry_columns.pop(self.votes_column, None)
        if entries and not self.sample_items:
            self._detect_annotator_list(row, entries)
        for column, role in self.parallel_columns.items():
            if entries and self.prefix + column not in self.entry_columns:
                self._add_parallel_values(entries, column, role, row.get(column))
        if entries and len(self.sample_items) < SAMPLE_ITEM_COUNT:
            self.sample_items.append(entries)
        self.records.append((location, row | {ENTRIES_KEY: entries}))

    def _detect_annotator_list(self, row: RowDict, entries: list[RowDict]) -> None:
        """Beside plain votes, take a list of the same length with a name such as `annotators` for their authors."""
        options = self.table.options
        if self.entry_columns or any(role == ColumnRole.ANNOTATOR for _, role in options.named_columns):
            return
        named_columns = {normalize_name(name) for name, _ in options.named_columns}
        for column in self.table.header:
            name = normalize_name(column)
            if name.removesuffix("s") in ANNOTATOR_FIELD_NAMES and name not in named_columns:
                names = parse_literal(row.get(column))
                if isinstance(names, list) and len(names) == len(entries):
                    self.parallel_columns[column] = ColumnRole.ANNOTATOR
                    self.table = self.table._replace(options=replace(options, annotator=column))
                    return

    def _parse_entries(self, cell: Any) -> list[RowDict]:
        value = parse_literal(cell)
        if not isinstance(value, dict):
            return [self._flatten_entry(entry) for entry in self._parse_list(value, self.votes_column)]
        if _has_parallel_lists(value):
            entries = [dict(zip(value, values, strict=True)) for values in zip(*value.values(), strict=True)]
            return [self._flatten_entry(entry) for entry in entries]
        if _has_field_names(value):
            raise UserError(f"The fields of “{self.votes_column}” must be lists of one length, with an entry a vote.")
        # An object from annotator to answer.
        entries = [answer if isinstance(answer, dict) else {"label": answer} for answer in value.values()]
        return [self._flatten_entry({"annotator": name} | entry) for name, entry in zip(value, entries, strict=True)]

    def _flatten_entry(self, entry: Any) -> RowDict:
        if isinstance(entry, dict):
            return dict(self.flattener.iterate_fields(self.votes_column, entry))
        return {self.votes_column: entry}

    def _parse_list(self, value: Any, column: str) -> list[Any]:
        """`value` is the result of `parse_literal`, so a string is a delimited list."""
        if isinstance(value, list):
            return value
        text = "" if value is None else str(value).strip()
        if isinstance(value, dict) or re.match(r"\[?\s*\{", text):
            raise UserError(f"The column “{column}” must hold a list, got “{text[:50]}”.")
        text = re.sub(r"^(?:\[(.*)\]|c?\((.*)\))$", r"\1\2", text, flags=re.DOTALL)
        separators = (self.table.options.label_separator, "\n", "|", ";", ",")
        separator = next((separator for separator in separators if separator and separator in text), None)
        if separator is None:
            return text.split() if all(map(is_number, text.split())) else [text]
        return [part.strip().strip("'\"") for part in text.split(separator)]

    def _add_parallel_values(self, entries: list[RowDict], column: str, role: ColumnRole, cell: Any) -> None:
        if role == ColumnRole.LABEL:
            raise UserError(
                Message(
                    "label_outside_votes",
                    "With $votes, $label names a field of the entries, and “$column” is not one.",
                    votes=OptionName("votes"),
                    label=OptionName("label"),
                    column=column,
                )
            )
        values = self._parse_list(parse_literal(cell), column) or [None] * len(entries)
        if len(values) != len(entries):
            raise UserError(
                f"“{column}” needs one entry for each of the {len(entries):,} in “{self.votes_column}”,"
                f" and has {len(values):,}."
            )
        for entry, value in zip(entries, values, strict=True):
            entry[column] = value

    def _find_entry_column(self, field_name: str) -> str | None:
        return _find_column(self.prefix + field_name, list(self.entry_columns))

    def _qualify_names(self, options: ReadOptions) -> ReadOptions:
        """Return `options` with each short name of an entry's field, such as `label`, replaced by its path."""

        def qualify_name(name: str, role: ColumnRole) -> str:
            if role not in ENTRY_ROLES and _find_column(name, self.table.header):
                return name
            return self._find_entry_column(name) or name

        return replace(
            options,
            annotator=qualify_name(options.annotator, ColumnRole.ANNOTATOR),
            label=tuple(qualify_name(name, ColumnRole.LABEL) for name in options.label),
            columns={qualify_name(name, role): role for name, role in options.columns.items()},
        )

    def _infer_entry_roles(self, options: ReadOptions) -> ReadOptions:
        named_roles = {role for _, role in options.named_columns}
        named_columns = {normalize_name(name) for name, _ in options.named_columns}
        # Maps each unassigned column to the normalized name of its field.
        unassigned = {
            column: normalize_name(column.removeprefix(self.prefix).replace(".", "_"))
            for column in self.entry_columns
            if normalize_name(column) not in named_columns
        }
        inferred_roles = {}
        for role, names in (
            (ColumnRole.ANNOTATOR, ANNOTATOR_FIELD_NAMES),
            (ColumnRole.LABEL, LABEL_FIELD_NAMES),
            (ColumnRole.SECONDARY, SECONDARY_COLUMN_NAMES if ColumnRole.LABEL not in named_roles else ()),
        ):
            columns = [column for name in names for column in unassigned if unassigned[column] == name]
            if not columns and role == ColumnRole.LABEL and len(unassigned) == 1:
                columns = list(unassigned)
            if columns and role not in named_roles:
                inferred_roles[columns[0]] = role
                named_roles.add(role)
                del unassigned[columns[0]]
        if self.entry_columns and ColumnRole.LABEL not in named_roles:
            raise UserError(
                Message(
                    "missing_label_field",
                    "No field of the entries in “$column” is known to hold the label. Name one of $names with $label.",
                    column=self.votes_column,
                    names=", ".join(list(unassigned)[:30])[:500],
                    label=OptionName("label"),
                )
            )
        if ColumnRole.ANNOTATOR not in named_roles:
            self._check_unnamed_annotators(list(unassigned))
        return replace(options, columns=options.columns | inferred_roles)

    def _check_unnamed_annotators(self, columns: list[str]) -> None:
        """Raise if a field's values recur across items but never within one, as the names of annotators do."""
        items = [entries for entries in self.sample_items if len(entries) > 1]
        for column in columns[:100] if len(items) > 2 else ():
            value_sets = [{str(entry.get(column)) for entry in entries} for entries in items]
            value_counts = Counter(chain.from_iterable(value_sets))
            if value_counts.total() == sum(map(len, items)) and len(value_counts) <= 0.8 * value_counts.total():
                raise UserError(
                    Message(
                        "possible_annotator_field",
                        "“$column” looks like the annotator of each vote. If it is, use $annotator. If not, $other.",
                        column=column,
                        annotator=OptionName("annotator", column),
                        other=OptionName("column", f"{column}={ColumnRole.OTHER}"),
                    )
                )


def _has_field_names(value: RowDict) -> bool:
    """Return whether the keys of `value` are the fields of an entry rather than annotators."""
    return any(normalize_name(key) in (*LABEL_FIELD_NAMES, *ANNOTATOR_FIELD_NAMES) for key in value)


def _has_parallel_lists(value: Any) -> bool:
    """Hugging Face stores a list of objects as an object of lists."""
    if not (isinstance(value, dict) and all(isinstance(child, list) for child in value.values())):
        return False
    return _has_field_names(value) and len(set(map(len, value.values()))) == 1


def _find_column(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    return next((column for column in columns if normalize_name(column) == normalize_name(name)), None)
