"""Assign a role to each column of a transposed table. An item's column has the role `LABEL`."""

import re
from collections import Counter
from collections.abc import Sequence

from annotation.formats.columns import ANNOTATOR_COLUMN_NAMES, NOTE_COLUMN_NAMES, match_columns
from annotation.formats.corpus import Corpus
from annotation.formats.inline_attributes import DEMOGRAPHIC_COLUMN_NAMES
from annotation.formats.options import ColumnRole
from annotation.formats.rows import RowDict, Table
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.normalization import clean_spelling, is_number, normalize_name

# These names are as `normalize_name` returns them. The first tuple is in order of precedence.
RESPONDENT_NAMES = (
    *ANNOTATOR_COLUMN_NAMES,
    *(noun + suffix for noun in ("participant", "respondent", "response", "user", "observer") for suffix in ("id", "")),
    *("username", "name", "emailaddress", "email", "id"),
)
SUMMARY_NAMES = {"total", "totals", "sum", "mean", "average", "median", "mode", "majority", "sd"}
# Survey tools add these. Several identify the respondent, so none is stored.
SURVEY_COLUMN_PATTERN = re.compile(
    r"timestamp|(start|end|recorded|submit|completion)(date|time)|status|ipaddress|progress|duration.*|finished"
    r"|(recipient|location).+|externalreference|distributionchannel|userlanguage"
)
ROLE_BY_NAME = {
    **dict.fromkeys([*RESPONDENT_NAMES, *SUMMARY_NAMES], ColumnRole.IGNORE),
    **dict.fromkeys([*DEMOGRAPHIC_COLUMN_NAMES, *NOTE_COLUMN_NAMES], ColumnRole.ATTRIBUTE),
    "group": ColumnRole.GROUP,
}
# The role in a transposed table of each role that an option can give.
SUPPORTED_ROLES = {
    ColumnRole.ID: ColumnRole.ANNOTATOR,
    ColumnRole.WIDE: ColumnRole.LABEL,
    **{role: role for role in (ColumnRole.ANNOTATOR, ColumnRole.LABEL, ColumnRole.GROUP, ColumnRole.IGNORE)},
    **{role: role for role in (ColumnRole.ATTRIBUTE, ColumnRole.OTHER)},
}
MISSING_VALUES = {"", "na", "nan", "n/a", ".", "*", "-"}


def assign_transposed_columns(corpus: Corpus, table: Table, rows: Sequence[RowDict]) -> None:
    """Set `corpus.column_roles`. Raise `UserError` for a column that could be either an item or an attribute."""
    roles = _assign_named_roles(table)
    values_by_column = {column: _list_values(column, rows) for column in table.header if column not in roles}
    if ColumnRole.ANNOTATOR not in roles.values() and (name_column := _find_annotator_column(table, values_by_column)):
        roles[name_column] = ColumnRole.ANNOTATOR
    item_patterns = table.options.wide
    item_columns = match_columns([column for column in table.header if column not in roles], item_patterns)
    roles |= dict.fromkeys(item_columns, ColumnRole.LABEL)
    for column in table.header:
        name = normalize_name(column)
        if SURVEY_COLUMN_PATTERN.fullmatch(name):
            roles.setdefault(column, ColumnRole.IGNORE)
        elif name in ROLE_BY_NAME or item_patterns:
            roles.setdefault(column, ROLE_BY_NAME.get(name, ColumnRole.ATTRIBUTE))
    corpus.column_roles = {column: roles.get(column, ColumnRole.LABEL) for column in table.header}
    if ColumnRole.LABEL not in corpus.column_roles.values():
        raise UserError("No column holds an item's labels.")
    if outlier := _find_outlier({column: values for column, values in values_by_column.items() if column not in roles}):
        raise UserError(
            Message(
                "ambiguous_transposed_column",
                "The column “$column” is unlike the other items' columns. Say what it is with $attribute or $label,"
                " or name the items' columns with $wide.",
                column=outlier[:200],
                attribute=OptionName("column", f"{outlier}={ColumnRole.ATTRIBUTE}"),
                label=OptionName("column", f"{outlier}={ColumnRole.LABEL}"),
                wide=OptionName("wide"),
            )
        )


def _assign_named_roles(table: Table) -> dict[str, ColumnRole]:
    column_by_name = {normalize_name(column): column for column in reversed(table.header)}
    roles = {}
    for name, role in table.options.named_columns:
        if column := name if name in table.header else column_by_name.get(normalize_name(name)):
            if role not in SUPPORTED_ROLES:
                raise UserError(f"With a row for each annotator, the column “{column}” cannot have the meaning {role}.")
            roles[column] = SUPPORTED_ROLES[role]
    if list(roles.values()).count(ColumnRole.ANNOTATOR) > 1:
        raise UserError("Two columns are given as the annotator. Choose one.")
    return roles


def _list_values(column: str, rows: Sequence[RowDict]) -> list[str]:
    """Return the column's cells, with "" for a missing value."""
    cells = ("" if row.get(column) is None else clean_spelling(str(row[column])).casefold() for row in rows)
    return ["" if cell in MISSING_VALUES else cell for cell in cells]


def _find_annotator_column(table: Table, values_by_column: dict[str, list[str]]) -> str | None:
    """Return a column with a recognized name, or else the first if its values are unique and it is not an item."""
    column_by_name = {normalize_name(column): column for column in reversed(values_by_column)}
    for name in RESPONDENT_NAMES:
        if name in column_by_name and any(values_by_column[column_by_name[name]]):
            return column_by_name[name]
    first_column = table.header[0]
    values = values_by_column.get(first_column)
    if not values or "" in values or len(set(values)) < len(values):
        return None
    if SURVEY_COLUMN_PATTERN.fullmatch(normalize_name(first_column)) or len(first_column.split()) > 3:
        return None
    other_columns = [column for column in values_by_column if column != first_column]
    other_values = {value for column in other_columns for value in values_by_column[column]}
    if _get_name_pattern(first_column) in map(_get_name_pattern, other_columns):
        # The names give no evidence, as in a file with no header.
        is_row_number = len(values) > 3 and values == [str(number) for number in range(1, len(values) + 1)]
        is_text = other_values.isdisjoint(values) and not any(map(is_number, values))
        return first_column if table.options.header_row == 0 and (is_row_number or is_text) else None
    is_unlike_items = bool(_find_modal_pattern(other_columns)) or other_values.isdisjoint(values)
    return first_column if is_unlike_items or first_column == "column 1" else None


def _get_name_pattern(column: str) -> str:
    """Return the part of `column` up to its first number, which numbered items share, or else all of it."""
    match = re.match(r"[^0-9]*(?=[0-9])", column)
    return f"{match[0]}0" if match else column


def _find_modal_pattern(columns: Sequence[str]) -> str | None:
    """Return the name pattern that several, and over half, of `columns` share."""
    pattern_counts = Counter(map(_get_name_pattern, columns)).most_common(1)
    return next((pattern for pattern, count in pattern_counts if count > max(len(columns) / 2, 1)), None)


def _find_outlier(values_by_column: dict[str, list[str]]) -> str | None:
    """Return the first column that differs from the others in its name's pattern, or in its values."""
    modal_pattern = _find_modal_pattern(list(values_by_column))
    # A name with another pattern and a number may belong to a second series of items, so its values decide.
    unnumbered_columns = [column for column in values_by_column if not re.search("[0-9]", column)]
    if modal_pattern and unnumbered_columns:
        return unnumbered_columns[0]
    value_sets = {column: set(values) - {""} for column, values in values_by_column.items()}
    column_counts = Counter(value for values in value_sets.values() for value in values)
    numeric_columns = {column for column, values in value_sets.items() if values and all(map(is_number, values))}
    is_numeric_table = 2 * len(numeric_columns) > len(value_sets)
    for column, values in value_sets.items() if len(value_sets) > 2 else ():
        is_disjoint = values and all(column_counts[value] == 1 for value in values)
        has_other_type = (column in numeric_columns) != is_numeric_table
        if is_disjoint and (has_other_type or len(values) > 2) and _get_name_pattern(column) != modal_pattern:
            return column
    return None
