"""Types and validators shared by the readers of other tools' exports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from annotation.formats.corpus import Corpus
from annotation.formats.rows import RowDict
from taxonomy.errors import UserError


class ToolEntry(NamedTuple):
    """An item from the tool's export, with the answers of at most one annotator."""

    id: Any
    inputs: RowDict
    annotator: Any = None
    # Answers to closed and to open questions, keyed by question name.
    choices: RowDict | None = None
    free_text: RowDict | None = None
    seconds: Any = None
    note: str = ""
    by_model: bool = False
    is_skip: bool = False


class FieldName(NamedTuple):
    """What a column name in the style of the tool's file refers to."""

    input: str = ""
    # The candidate question names, in order of precedence.
    answers: tuple[str, ...] = ()
    is_annotator: bool = False


LocatedRecords = Iterable[tuple[str, RowDict]]


@dataclass(frozen=True)
class ToolFormat:
    title: str
    # The tool's own names for these columns.
    id_column: str
    annotator_column: str
    # Called with the header and the first row.
    is_match: Callable[[Sequence[str], RowDict], bool]
    parse_entries: Callable[[RowDict, Corpus], Iterator[ToolEntry]]
    needs_pseudonyms: bool = False
    # Each installation numbers its users from 1.
    has_local_user_ids: bool = False
    # Called with the header and all records, before `parse_entries`.
    convert_records: Callable[[Sequence[str], LocatedRecords], LocatedRecords] = lambda header, records: records
    parse_column_name: Callable[[str], FieldName] = lambda column: FieldName()


def require_object(value: Any, name: str) -> RowDict:
    if not isinstance(value, dict):
        raise UserError(f"“{name}” is not an object, as it is in the tool's own exports.")
    return value


def require_list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise UserError(f"“{name}” is not a list, as it is in the tool's own exports.")
    return value or []


def is_checked(value: Any) -> bool:
    return bool(value) and str(value).lower() != "false"
