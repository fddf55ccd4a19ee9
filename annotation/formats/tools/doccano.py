"""Read doccano's JSON Lines: a zip with a file named after each annotator or, from old versions, one file for all."""

from collections.abc import Iterator, Sequence

from annotation.formats.corpus import Corpus
from annotation.formats.rows import RowDict
from annotation.formats.tools.base import ToolEntry, ToolFormat, require_list


def is_doccano_export(header: Sequence[str], first_row: RowDict) -> bool:
    match first_row:
        # Versions 1.3 to 1.6 name the text `data`.
        case {"id": int(), "data": str(), "label": list()} if len(header) == 3:
            return True
    return "id" in header and all(isinstance(first_row.get(name), list) for name in ("label", "Comments"))


def parse_entries(record: RowDict, corpus: Corpus) -> Iterator[ToolEntry]:
    inputs = {name: value for name, value in record.items() if name not in ("id", "label", "Comments")}
    comments = require_list(record.get("Comments"), "Comments")
    note = "\n".join(str(comment.get("comment", "") if isinstance(comment, dict) else comment) for comment in comments)
    yield ToolEntry(record.get("id"), inputs, annotator=corpus.stem, choices={"label": record.get("label")}, note=note)


def is_single_file_export(header: Sequence[str], first_row: RowDict) -> bool:
    return {"doc_id", "text", "username"} <= set(header) and isinstance(first_row.get("labels"), list)


def parse_single_file_entries(record: RowDict, corpus: Corpus) -> Iterator[ToolEntry]:
    inputs = {name: value for name, value in record.items() if name not in ("doc_id", "labels", "username")}
    yield ToolEntry(record.get("doc_id"), inputs, record.get("username"), choices={"labels": record.get("labels")})


SINGLE_FILE_FORMAT = ToolFormat(
    title="doccano",
    id_column="doc_id",
    annotator_column="username",
    is_match=is_single_file_export,
    parse_entries=parse_single_file_entries,
)
TOOL_FORMAT = ToolFormat(
    title="doccano",
    id_column="id",
    annotator_column="file name",
    is_match=is_doccano_export,
    parse_entries=parse_entries,
)
