"""Small files in each format, written with libraries that are independent of the readers."""

import csv
import gzip
import io
import json
import zipfile
from itertools import chain

import openpyxl
import pyarrow
from pyarrow import parquet

from annotation import formats
from annotation.formats.options import ReadOptions
from taxonomy.errors import UserError


def encode_csv(rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue().encode()


def build_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def encode_json_lines(objects):
    return "\n".join(map(json.dumps, objects)).encode()


def encode_workbook(sheets, merged=()):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        # Store a string that starts with “=” as text, not as a formula.
        for cell in chain.from_iterable(sheet):
            if cell.data_type == "f":
                cell.data_type = "s"
        for cell_range in merged:
            sheet.merge_cells(cell_range)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def encode_parquet(rows):
    file = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(build_records(rows)), file)
    return file.getvalue()


def compress_gzip(data):
    return gzip.compress(data, mtime=0)


def compress_zip(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


ENCODERS_BY_FORMAT = {
    "csv": encode_csv,
    "tsv": lambda rows: encode_csv(rows, "\t"),
    "json": lambda rows: json.dumps(build_records(rows), indent=1).encode(),
    "jsonl": lambda rows: encode_json_lines(build_records(rows)),
    "xlsx": lambda rows: encode_workbook({"Sheet1": rows}),
    "parquet": encode_parquet,
}


def read_test_corpus(content, name="f.csv", **options):
    data = content if isinstance(content, bytes) else content.encode()
    [corpus] = formats.read_corpora([(name, data)], ReadOptions(**options))
    if corpus.problems:
        raise UserError(str(corpus.problems[0]))
    return corpus


def read_judgment_rows(content, name="f.csv", **options):
    """Return (item key, texts, annotator, labels) for each judgment."""
    corpus = read_test_corpus(content, name, **options)
    rows = []
    for item_index, annotator, labels, _, _ in corpus.judgments:
        item = corpus.items[item_index]
        rows.append((item.key, item.texts, annotator, labels))
    return rows
