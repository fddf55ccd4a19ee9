"""Refuse the files of other tools that hold no importable answers, and name the export that does."""

from collections.abc import Sequence
from pathlib import PurePath

from annotation.formats.rows import RowDict
from taxonomy.errors import UserError

POTATO_ADVICE = (
    "Export the answers with “python -m potato.export --config config.yaml --format jsonl --output DIRECTORY”,"
    " or take annotated_instances.tsv from an older Potato, and import that."
)
# Keys that occur together only in the files in which Potato keeps its state.
POTATO_STATE_KEYS = (
    {"user_id", "instance_id_to_label_to_value"},
    {"user_id", "instance_id_ordering"},
    {"assigned", "unassigned", "testing"},
)
MESSAGE_BY_FILE_NAME = {
    "label_studio.sqlite3": "This is Label Studio's database. Export the project as JSON, and import that.",
    "doccano.db": "This is doccano's database. Export the dataset as JSONL, and import the zip file.",
    "annotation_order.txt": f"This is an internal file of Potato. {POTATO_ADVICE}",
}


def check_file_name(name: str) -> None:
    if message := MESSAGE_BY_FILE_NAME.get(PurePath(name).name.lower()):
        raise UserError(message)


def check_first_record(header: Sequence[str], record: RowDict) -> None:
    if any(keys.issubset(header) for keys in POTATO_STATE_KEYS):
        raise UserError(f"This is an internal file of Potato. {POTATO_ADVICE}")
    match record:
        case {"text": str(), "annotations": [{"start_offset": _, "user": _}, *_]}:
            raise UserError(
                "This is doccano's export of spans, and Dissensus imports labels of whole items."
                " Export a text classification project as JSONL."
            )
