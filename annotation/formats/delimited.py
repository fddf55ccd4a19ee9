"""Read CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple, TextIO

from annotation.formats import header_detection
from annotation.formats.explicit_header import get_row_number
from annotation.formats.header_detection import MAX_HEADER_SEARCH_ROWS, HeaderScore
from annotation.formats.limits import MAX_ROW_LENGTH, TOO_LONG_MESSAGE
from annotation.formats.options import ReadOptions
from annotation.formats.rows import LocatedRow
from annotation.formats.source import SourceFile
from annotation.formats.text_encoding import NUL_CHARACTER_MESSAGE
from taxonomy.errors import UserError, join_messages

DELIMITERS = ",;\t|"
# The number of leading characters from which the delimiter is detected.
SAMPLE_LENGTH = 200_000
csv.field_size_limit(MAX_ROW_LENGTH)


class _DelimiterCandidate(NamedTuple):
    delimiter: str
    header: list[str]
    score: HeaderScore


def read_file(source: SourceFile) -> None:
    with source.open_corpus() as corpus, source.open_text(corpus) as stream:
        sample = stream.read(SAMPLE_LENGTH)
        if not sample.strip(f"{DELIMITERS} \r\n") and not stream.read(1):
            raise UserError("The file is empty.")
        candidates = [_score_delimiter(sample, delimiter, source.options) for delimiter in DELIMITERS]
        delimiter, header, _ = max(candidates, key=lambda candidate: candidate.score)
        # A cell's leading space is data, unless the header has a space after every delimiter.
        is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        quoting = csv.QUOTE_NONE if delimiter == "\t" and _is_unquoted(stream, header) else csv.QUOTE_MINIMAL
        stream.seek(0)
        rows = _parse_rows(stream, delimiter=delimiter, strict=True, skipinitialspace=is_spaced, quoting=quoting)
        header_detection.read_cell_rows(corpus, rows, source.options, is_csv=True)


def _score_delimiter(sample: str, delimiter: str, options: ReadOptions) -> _DelimiterCandidate:
    rows = _parse_rows(StringIO(sample, newline=""), delimiter=delimiter)
    first_rows: list[LocatedRow] = []
    # After a parse error, `first_rows` keeps the rows that preceded it.
    with suppress(UserError):
        rows = (row for row in rows if get_row_number(row) >= (options.header_row or 0))
        first_rows.extend(islice(rows, MAX_HEADER_SEARCH_ROWS))
    score, header_index = header_detection.find_header(first_rows, options)
    header = first_rows[header_index][1] if first_rows else []
    return _DelimiterCandidate(delimiter, header, score)


def _is_unquoted(stream: TextIO, header: list[str]) -> bool:
    """Detect TSV written without quoting, in which a cell's leading quotation mark is data."""
    stream.seek(0)
    try:
        rows = _parse_rows(stream, delimiter="\t", strict=True)
        ambiguous_location = next((location for location, cells in rows if any(map(_has_embedded_rows, cells))), None)
        if ambiguous_location is None:
            return False
    except UserError:
        ambiguous_location = None
    stream.seek(0)
    unquoted_rows = (cells for _, cells in _parse_rows(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    # The `in` test advances the iterator past the header, so `all` checks only the data rows.
    if header in unquoted_rows and all(len(cells) == len(header) for cells in unquoted_rows):
        return True
    if ambiguous_location:
        raise UserError(
            f"At {ambiguous_location}: A quotation mark opens a text that takes in the rows below it."
            " If they are rows, give each all its cells. If it is one text, save the file as CSV."
        )
    return False


def _has_embedded_rows(cell: str) -> bool:
    """Return whether `cell` has several lines and a tab, with a tab in every line between the first and the last."""
    if "\t" not in cell:
        return False
    lines = re.split("[\r\n]+", cell)
    return len(lines) > 1 and all("\t" in line for line in lines[1:-1])


def _parse_rows(stream: TextIO, **dialect: Any) -> Iterator[LocatedRow]:
    start_line = 1
    row_length = 0

    def iterate_checked_lines() -> Iterator[str]:
        nonlocal row_length
        while line := stream.readline(MAX_ROW_LENGTH + 1):
            row_length += len(line)
            if row_length > MAX_ROW_LENGTH:
                raise UserError(f"At line {start_line}: The row {TOO_LONG_MESSAGE} Is a quotation mark left open?")
            if "\0" in line:
                raise UserError(join_messages(" ", f"At line {start_line}:", NUL_CHARACTER_MESSAGE))
            yield line

    reader = csv.reader(iterate_checked_lines(), **dialect)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield f"line {start_line}", cells
            start_line = reader.line_num + 1
            row_length = 0
    except csv.Error as error:
        raise UserError(
            f"At line {start_line}: It cannot be read ({error})."
            " Is a quotation mark left open, or not doubled inside a quoted text?"
        ) from None
