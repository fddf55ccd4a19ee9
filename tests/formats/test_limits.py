"""A file that exceeds a limit is rejected with an error that states the limit."""

import io
import zipfile

import pytest

from annotation import formats
from annotation.formats import compression, corpus, sandbox
from annotation.formats.options import ReadOptions
from taxonomy.errors import UserError
from tests.factories import import_content
from tests.formats.files import ENCODERS_BY_FORMAT, compress_gzip, compress_zip, encode_workbook, read_judgment_rows

ROWS = [["id", "text"], *([str(number), "a" * 100] for number in range(300))]
CSV = ENCODERS_BY_FORMAT["csv"](ROWS)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "f.csv").open("w+b") as file:
        file.truncate(2**30 + 1)
        [rejected_corpus] = formats.read_corpora([("f.csv", file)], ReadOptions())
    assert str(*rejected_corpus.problems) == "f.csv: The file is over the limit of 1 GB. Split it into several."


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "xlsx", "parquet"])
def test_size_limit_applies_to_decompressed_content(monkeypatch, suffix):
    compressors = {
        "csv.gz": lambda _: compress_gzip(CSV),
        "zip": lambda _: compress_zip({"a.csv": CSV[:15_000], "b.csv": CSV[:15_000]}),
    }
    data = (ENCODERS_BY_FORMAT | compressors)[suffix](ROWS)
    for module in (compression, sandbox):
        monkeypatch.setattr(module, "MAX_BYTES", 20_000)
    assert len(data) < 20_000
    with pytest.raises(UserError, match="Unpacked, it is"):
        read_judgment_rows(data, f"f.{suffix}")


def test_distant_cell_in_a_sheet_does_not_exhaust_memory():
    with zipfile.ZipFile(io.BytesIO(encode_workbook({"a": [["id", "text"], [1, "a"], [2]]}))) as workbook:
        members = {name: workbook.read(name) for name in workbook.namelist()}
    sheet_path = "xl/worksheets/sheet1.xml"
    members[sheet_path] = members[sheet_path].replace(b'r="3"', b'r="1048576"').replace(b'r="A3"', b'r="XFD1048576"')
    with pytest.raises(UserError, match="stray cell"):
        read_judgment_rows(compress_zip(members), "f.xlsx")


def test_row_count_is_limited(monkeypatch):
    monkeypatch.setattr(corpus, "MAX_ROWS", 150)
    with pytest.raises(UserError, match="more than 150 rows"):
        read_judgment_rows(CSV)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("f.csv", lambda: 'id,text\n1,"' + "a\n" * 5_000_001, "line 2: The row is longer than the limit of 10,000,000"),
        ("f.jsonl", lambda: '{"text": "' + "a" * 10**7 + '"}', "line 1: The record is longer"),
        ("f.json", lambda: '[\n{"text": "' + "a" * 2 * 10**7, "line 2: The record is longer"),
        ("f.json", lambda: "[" * 100_000, "nested more than 20"),
        ("f.jsonl", lambda: '{"a":' * 500 + "1" + "}" * 500, "nested more than 20"),
        ("f.csv", lambda: ",".join(map(str, range(10_001))), "10,001 columns"),
        ("f.csv", lambda: "id,text\n" + "1" * 201 + ",a", "201 characters"),
        (
            "f.csv",
            lambda: "id,label\n" + "".join(f"{index},L{index}\n" for index in range(501)),
            "501 different labels",
        ),
        ("f.csv", lambda: "id,label\n" + "".join(f"{index},L{index}\n" for index in range(6000)), "the limit is 500"),
        ("f.csv", lambda: "id,text\n" + ",a\n" * 5000, "stopped after 1,000 problems"),
        ("f.zip", lambda: compress_zip({f"{index}.csv": "text\na" for index in range(501)}), "501 files"),
        ("f.zip", lambda: compress_zip({"a.zip": compress_zip({"a.csv": CSV})}), "another packed file"),
        ("f.zip", lambda: compress_zip({"a.csv": CSV}, zipfile.ZIP_BZIP2), "unusual compression"),
        ("f.zip", lambda: compress_zip({"a.pdf": "%PDF"}), "no file of a kind"),
        ("f.csv.gz", lambda: compress_gzip(CSV)[:-20], "cannot be unpacked"),
        ("f.xlsx", lambda: CSV, "cannot be read as Excel"),
        ("f.parquet", lambda: CSV, "cannot be read as Parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_error_names_the_limit_or_the_corruption(db, name, content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        import_content(content(), name)
