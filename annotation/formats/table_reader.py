"""Dispatch a table, by its header and first row, to the reader for our exports, another tool's or a generic table."""

from collections.abc import Iterable, Sequence
from itertools import chain

from annotation.formats import native, row_reader, tools
from annotation.formats.corpus import Corpus
from annotation.formats.layouts import transposed
from annotation.formats.layouts.vote_entries import flatten_vote_table
from annotation.formats.options import ReadOptions
from annotation.formats.rows import RowDict, Table, check_header
from annotation.formats.tools import label_studio_table


def read_table(
    corpus: Corpus, header: Sequence[str], records: Iterable[tuple[str, RowDict]], options: ReadOptions
) -> None:
    """`records` yields each row with its location in the file, such as “line 7”, for error messages."""
    check_header(header)
    if native.is_native_header(header):
        corpus.layout = "Dissensus export"
        corpus.has_fixed_layout = True
        corpus.add_rows(records, native.NativeExportReader(corpus, header).add_row)
        return
    if label_studio_table.is_flat_export(header) and not options.replaces_known_layout:
        label_studio_table.read_flat_export(corpus, header, records, options)
        return
    records = iter(records)
    tool_format = None
    if first_record := next(records, None):
        _, first_row = first_record
        tool_format = tools.detect_tool_format(header, first_row)
        records = chain([first_record], records)
    # Read as a generic table, an export that needs pseudonyms would store its worker ids.
    if tool_format and (tool_format.needs_pseudonyms or not options.replaces_known_layout):
        tools.read_tool_export(tool_format, corpus, header, records, options)
        return
    table = flatten_vote_table(corpus, Table(header, records, options))
    if options.transpose and not transposed.has_item_columns(table.header, options):
        transposed.read_transposed_table(corpus, table)
    else:
        row_reader.read_rows(corpus, table.header, iter(table.records), table.options)
