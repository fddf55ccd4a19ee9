"""Read JSON: an array of objects, an object that maps ids to objects, or JSON Lines."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from annotation.formats import json_values, lewidi, object_records, tools
from annotation.formats.corpus import Corpus
from annotation.formats.layouts.annotator_keys import convert_annotator_members
from annotation.formats.layouts.transposed import has_item_columns
from annotation.formats.limits import MAX_ROW_LENGTH
from annotation.formats.options import ReadOptions
from annotation.formats.source import SourceFile
from taxonomy.errors import UserError

MAX_RECORD_FIELD_COUNT = 50


def read_file(source: SourceFile) -> None:
    with source.open_corpus() as corpus, source.open_text(corpus) as stream:
        if _is_json_lines(stream, source.name):
            object_records.read_json_lines(corpus, stream, source.options)
            return
        parser = json_values.JsonStreamParser(stream)
        if not parser.opening_character:
            raise UserError("The file is empty.")
        if parser.opening_character == "[":
            _read_array(corpus, _filter_storable_members(parser.iterate_members(), "record", corpus), source.options)
        else:
            _read_object(corpus, _filter_storable_members(parser.iterate_members(), "item", corpus), source.options)


def _read_array(corpus: Corpus, elements: Iterable[tuple[str | int, Any]], options: ReadOptions) -> None:
    """`elements` yields each value with its 1-based position."""
    object_records.read_objects(corpus, ((f"record {number}", value) for number, value in elements), options)


def _read_object(corpus: Corpus, members: Iterator[tuple[str, Any]], options: ReadOptions) -> None:
    first_members = list(islice(members, MAX_RECORD_FIELD_COUNT + 1))
    if not first_members:
        return
    _, first_value = first_members[0]
    members = chain(first_members, members)
    record = dict(first_members)
    if len(first_members) <= MAX_RECORD_FIELD_COUNT and tools.detect_tool_format(list(record), record):
        # The tool wrote a file for each record.
        _read_array(corpus, [(1, record)], options)
    elif options.transpose and not (isinstance(first_value, dict) and has_item_columns(first_value, options)):
        object_records.read_objects(corpus, *convert_annotator_members(corpus, members, options))
    elif lewidi.is_lewidi_entry(first_value) and not options.replaces_known_layout:
        lewidi.read_entries(corpus, members)
    elif isinstance(first_value, dict):
        # The keys of LeWiDi's `…_annotators_meta.json` are annotators.
        key_column = "annotator" if "annotator" in corpus.stem.lower() and not options.replaces_known_layout else "key"
        object_records.read_objects(corpus, _iterate_keyed_records(members, key_column), options)
    else:
        arrays = [value for _, value in members if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(arrays) != 1:
            raise UserError("This JSON is neither a list of objects nor an object that maps ids to them.")
        _read_array(corpus, enumerate(arrays[0], 1), options)


def _iterate_keyed_records(members: Iterable[tuple[str, Any]], key_column: str) -> Iterator[tuple[str, Any]]:
    for key, value in members:
        record = {key_column: key} | value if isinstance(value, dict) else value
        yield f"“{key}”", record


def _is_json_lines(stream: TextIO, file_name: str) -> bool:
    """The suffix alone is unreliable: pandas and Hugging Face write JSON Lines to `.json` files."""
    first_line = stream.readline(MAX_ROW_LENGTH).strip()
    second_line = stream.readline(MAX_ROW_LENGTH).strip()
    stream.seek(0)
    if not file_name.lower().endswith(".json"):
        return not first_line.startswith("[") and first_line != "{"
    return first_line.startswith("{") and first_line.endswith("}") and second_line.startswith("{")


def _filter_storable_members(
    members: Iterable[tuple[Any, Any]], location_prefix: str, corpus: Corpus
) -> Iterator[tuple[str, Any]]:
    for key, value in members:
        try:
            json_values.validate_storable([key, value])
            yield str(key), value
        except UserError as error:
            escaped_key = ascii(str(key)[:200])[1:-1]
            corpus.add_problem(f"{location_prefix} {escaped_key}", error.message)
