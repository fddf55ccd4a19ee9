"""Read other annotation tools' exports. Each is converted to a table with a column per input and per question."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import Any

from annotation.formats import row_reader
from annotation.formats.columns import ToolColumns
from annotation.formats.corpus import Corpus, FileProblem, JudgmentDetails
from annotation.formats.limits import MAX_COLUMNS
from annotation.formats.options import ColumnRole, ReadOptions
from annotation.formats.rows import DETAILS_KEY, SKIPPED_KEY, RowDict, check_header
from annotation.formats.spool import Spool
from annotation.formats.tools import doccano, label_studio, mechanical_turk, potato, potato_table, unsupported
from annotation.formats.tools.base import ToolEntry, ToolFormat
from annotation.formats.tools.column_aliases import ColumnAliases
from annotation.formats.tools.installations import SoleUserTracker
from taxonomy.errors import Message, OptionName
from taxonomy.normalization import normalize_name

TOOL_FORMATS = (
    label_studio.TOOL_FORMAT,
    doccano.TOOL_FORMAT,
    doccano.SINGLE_FILE_FORMAT,
    potato.TOOL_FORMAT,
    potato_table.TOOL_FORMAT,
    mechanical_turk.TOOL_FORMAT,
)


def detect_tool_format(header: Sequence[str], first_row: RowDict) -> ToolFormat | None:
    """Raise `UserError` for a tool's file that holds no importable answers."""
    unsupported.check_first_record(header, first_row)
    return next((tool for tool in TOOL_FORMATS if tool.is_match(header, first_row)), None)


def read_tool_export(
    tool: ToolFormat,
    corpus: Corpus,
    file_header: Sequence[str],
    records: Iterable[tuple[str, RowDict]],
    options: ReadOptions,
) -> None:
    corpus.layout = f"{tool.title} export"
    corpus.has_fixed_layout = True
    corpus.needs_pseudonyms = tool.needs_pseudonyms
    entries: Spool[tuple[str, ToolEntry]] = Spool(batch_size=100)
    # Ordered sets of the field names in all entries.
    input_names: dict[str, None] = {}
    choice_names: dict[str, None] = {}
    free_text_names: dict[str, None] = {}
    user_tracker = SoleUserTracker()

    def add_record(location: str, record: RowDict) -> None:
        for entry in tool.parse_entries(record, corpus):
            # A file that was prepared as the tool's input may have no ids.
            if entry.id is None:
                entry = entry._replace(id=f"{corpus.stem}/{location.split()[-1]}")
            entries.append((location, entry))
            if tool.has_local_user_ids and entry.annotator is not None:
                user_tracker.add_user(entry.annotator)
            _collect_field_names(input_names, entry.inputs)
            _collect_field_names(choice_names, entry.choices)
            _collect_field_names(free_text_names, entry.free_text)

    corpus.add_rows(tool.convert_records(file_header, records), add_record)
    file_annotator = user_tracker.resolve_file_annotator(corpus, options)

    # Prefix the name of an input or a question if it collides with another column.
    reserved_names = (tool.id_column, tool.annotator_column)
    input_columns = {}
    for name in input_names:
        is_taken = name in reserved_names or name in choice_names
        input_columns[name] = f"input.{name}" if is_taken else name
    answer_columns = {}
    for name in choice_names | free_text_names:
        is_taken = name in reserved_names or input_columns.get(name) == name
        answer_columns[name] = f"answer.{name}" if is_taken else name
    columns = [tool.id_column, *input_columns.values(), tool.annotator_column, *answer_columns.values()]
    header = list(dict.fromkeys(columns))

    def iterate_rows() -> Iterator[tuple[str, RowDict]]:
        for location, entry in entries:
            answers = (entry.free_text or {}) | (entry.choices or {})
            row = {answer_columns[name]: value for name, value in answers.items()}
            row |= {input_columns[name]: value for name, value in entry.inputs.items()}
            row[tool.id_column] = entry.id
            row[tool.annotator_column] = file_annotator or entry.annotator
            row[DETAILS_KEY] = JudgmentDetails(
                by_model=entry.by_model, note=entry.note, seconds=_parse_seconds(entry.seconds)
            )
            if entry.is_skip:
                row[SKIPPED_KEY] = True
            yield location, row

    def find_column(name: str) -> str | None:
        if name in header:
            return None
        field = tool.parse_column_name(name)
        if field.is_annotator:
            return tool.annotator_column
        columns = [input_columns.get(field.input), *map(answer_columns.get, field.answers)]
        return next(filter(None, columns), None)

    check_header(header)
    aliases = ColumnAliases(file_header, find_column)
    options = aliases.translate_options(options)
    corpus.column_aliases = aliases.used_aliases
    # If nobody in this file answered the named question, another question must not be taken for it.
    if options.label and set(map(normalize_name, options.label)).isdisjoint(map(normalize_name, header)):
        choice_names.clear()
    if entries:
        tool_columns = ToolColumns(
            id=tool.id_column,
            annotator=tool.annotator_column,
            inputs=list(input_columns.values()),
            choices=[answer_columns[name] for name in choice_names],
        )
        row_reader.read_rows(corpus, header, iterate_rows(), options, tool_columns)
        corpus.file_annotator = file_annotator
        if not any(role == ColumnRole.LABEL for _, role in options.named_columns):
            label_columns = (column for column, role in corpus.column_roles.items() if role == ColumnRole.LABEL)
            corpus.inferred_question = next(label_columns, "")


def check_questions(corpora: Sequence[Corpus]) -> None:
    """Record a problem if the files of a tool that writes one file per task imply different questions."""
    first_occurrences: dict[str, tuple[Corpus, str]] = {}
    for corpus in corpora:
        if not corpus.inferred_question or len(corpus.items) > 1:
            continue
        other_corpus, question = first_occurrences.setdefault(corpus.layout, (corpus, corpus.inferred_question))
        if question != corpus.inferred_question:
            message = Message(
                "different_questions",
                "It answers “$question”, and $other_name answers “$other_question”. Name one with $label.",
                question=corpus.inferred_question,
                other_name=other_corpus.full_name,
                other_question=question,
                label=OptionName("label"),
            )
            corpus.problems.append(FileProblem(corpus.full_name, "", message))
            return


def _collect_field_names(names: dict[str, None], fields: RowDict | None) -> None:
    """Add the keys of `fields` to `names`. Past `MAX_COLUMNS`, the header will be rejected, so stop collecting."""
    if fields and len(names) <= MAX_COLUMNS:
        names.update(dict.fromkeys(fields))


def _parse_seconds(value: Any) -> float | None:
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return seconds if isfinite(seconds) and seconds >= 0 else None
