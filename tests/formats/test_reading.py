import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.formats import json_values, text_encoding
from annotation.formats.text_encoding import open_text
from taxonomy.errors import UserError
from tests.formats.files import (
    ENCODERS_BY_FORMAT,
    compress_gzip,
    compress_zip,
    encode_workbook,
    read_judgment_rows,
    read_test_corpus,
)

CANONICAL_CSV = "id,text,annotator,label\n1,Un café – déjà vu,ana,yes\n1,Un café – déjà vu,raj,no\n2,NA,ana,N/A\n"


def test_na_is_read_as_text():
    assert read_judgment_rows(CANONICAL_CSV)[2] == ("2", [["text", "NA"]], "ana", ("N/A",))


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_CSV.encode("utf-8-sig"),
        CANONICAL_CSV.encode("utf-16"),
        CANONICAL_CSV.encode("cp1252"),
        CANONICAL_CSV.replace(",", ";"),
        CANONICAL_CSV.replace(",", "\t"),
        CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace("\n", "\r"),
        "Our votes, March\n\n" + CANONICAL_CSV + ",,,\n\n",
        CANONICAL_CSV.replace(",ana,", ", ana ,"),
        CANONICAL_CSV.replace(",", ", ").replace(", NA", ', "NA"'),
        "sep=;\n" + CANONICAL_CSV.replace(",", ";"),
        CANONICAL_CSV.replace("\n1,", "\n1.0,"),
        CANONICAL_CSV.replace("id,text,annotator,label", " ID ,text,Annotator ID,LABEL,,"),
    ],
)
def test_csv_variants_read_like_the_canonical_file(content):
    assert read_judgment_rows(content) == read_judgment_rows(CANONICAL_CSV)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_utf_8_is_never_misdetected(text):
    with open_text(io.BytesIO(f"id,text\n{text}".encode())) as stream:
        assert stream.read() == f"id,text\n{text}"


ROWS = [line.split(",") for line in CANONICAL_CSV.splitlines()]


@pytest.mark.parametrize("suffix", ENCODERS_BY_FORMAT)
def test_every_format_reads_like_csv_with_and_without_compression(suffix):
    name = f"f.{suffix}"
    data = ENCODERS_BY_FORMAT[suffix](ROWS)
    assert read_judgment_rows(data, name) == read_judgment_rows(CANONICAL_CSV)
    assert read_judgment_rows(compress_gzip(data), f"{name}.GZ") == read_judgment_rows(CANONICAL_CSV)
    members = {f"__MACOSX/._{name}": b"\0", "README.txt": b"Ours.", "guide.pdf": b"%PDF", f"votes/{name}": data}
    assert read_judgment_rows(compress_zip(members), "all.zip") == read_judgment_rows(CANONICAL_CSV)


def test_workbook_may_have_a_title_typed_cells_and_non_data_sheets():
    votes = [[], [None, "Our votes"], [], [None, "ID", "Text", "Rater 1", "Rater 2"], [None, 17, "=1+1", 1.0, True]]
    workbook = encode_workbook({"Notes": [["Label", "Meaning"], [1, "Rude"]], "Votes": votes})
    texts = [["Text", "=1+1"]]
    assert read_judgment_rows(workbook, "f.xlsx") == [
        ("17", texts, "Rater 1", ("1",)),
        ("17", texts, "Rater 2", ("TRUE",)),
    ]
    assert read_test_corpus(workbook, "f.xlsx").unread_sheets == ["Notes"]
    assert read_test_corpus(workbook, "f.xlsx").items[0].location == "row 5"
    assert read_judgment_rows(workbook, "f.xlsx", sheet="notes", text=("Meaning",)) == [
        ("f/1", [["Meaning", "Rude"]], "imported", ("1",))
    ]


def test_merged_cell_applies_to_each_row_and_error_cell_is_not_blank():
    rows = [[], *([None, *row] for row in ROWS)]
    workbook = encode_workbook({"a": rows}, merged=["B3:B4", "C3:C4"])
    assert read_judgment_rows(workbook, "f.xlsx") == read_judgment_rows(CANONICAL_CSV)
    assert read_judgment_rows(encode_workbook({"a": [["id", "label"], [1, "#DIV/0!"]]}), "f.xlsx")[0][3] == ("#DIV/0!",)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json"])
def test_long_id_stored_as_a_float_is_rejected(suffix):
    with pytest.raises(UserError, match="lost digits"):
        read_judgment_rows(ENCODERS_BY_FORMAT[suffix]([["id", "text"], [1669700100971536389.0, "a"]]), f"f.{suffix}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("padding", range(3))
def test_encoding_is_detected_after_a_long_ascii_prefix(monkeypatch, encoding, padding):
    monkeypatch.setattr(text_encoding, "SAMPLE_BYTES", 64)
    content = "text,label\n" + "a" * padding + "plain,x\n" * 30 + "déjà €€€€€,x\n" * 30
    assert read_judgment_rows(content.encode(encoding)) == read_judgment_rows(content)
    assert read_judgment_rows(content)[-1][1] == [["text", "déjà €€€€€"]]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**13), 10**13) | st.floats(-1e9, 1e9) | st.text(max_size=20),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=3), children, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text(max_size=5), JSON_VALUES, max_size=4), st.integers(1, 40), st.sampled_from([None, 2]))
def test_json_parsing_is_independent_of_chunk_size(document, chunk_size, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "CHUNK_SIZE", chunk_size)
        parser = json_values.JsonStreamParser(io.StringIO(json.dumps(document, indent=indent)))
        assert dict(parser.iterate_members()) == document


@pytest.mark.parametrize(
    "content",
    [
        '{"id": 1, "text": "a", "label": "x"}\n{"id": 2, "text": "b", "label": NaN}\n',
        '{"version": 2, "data": [{"id": 1, "text": "a", "label": "x"}]}',
        '{"1": {"text": "a", "label": "x"}}',
    ],
)
def test_json_layout_variants_read_identically(content):
    assert (
        read_judgment_rows(content, "f.json")
        == read_judgment_rows('[{"id": 1, "text": "a", "label": "x"}]', "f.jsonl")
        == [("1", [["text", "a"]], "imported", ("x",))]
    )


@pytest.mark.parametrize("cell", ["a|b, c", "['a', 'b, c']", '["a","b, c"]'])
def test_cell_may_contain_several_labels(cell):
    assert read_judgment_rows(ENCODERS_BY_FORMAT["csv"]([["text", "label"], ["Hi", cell]]))[0][3] == ("a", "b, c")


def test_encoding_option_selects_another_encoding():
    assert read_judgment_rows("text,label\nпривет,да".encode("koi8-r"), encoding="koi8-r")[0][1] == [["text", "привет"]]


def test_split_of_an_items_first_row_applies_to_later_rows():
    assert read_test_corpus("id,text,split,annotator,label\n1,a,dev,x,A\n1,a,,y,A").items.splits == ["dev"]


def test_long_json_id_keeps_its_digits():
    assert (
        read_judgment_rows('{"id": 1669700100971536389, "text": "a", "label": 1}', "f.jsonl")[0][0]
        == "1669700100971536389"
    )


def test_unicode_line_separator_does_not_split_a_record():
    assert read_judgment_rows('{"text": "a\u2028b", "label": 1}', "f.jsonl") == [
        ("f/1", [["text", "a\u2028b"]], "imported", ("1",))
    ]


def test_options_assign_column_roles():
    rows = read_judgment_rows("n,post,who,a,b\n7,Hi,ana,x,y", id="n", text=("post",), annotator="who", label=("a", "b"))
    assert rows == [("7", [["post", "Hi"]], "ana", ("x", "y"))]


def test_blank_cell_in_a_wide_file_is_no_judgment():
    assert read_judgment_rows("item,rater1,rater2\n1,a,\n") == [("1", [], "rater1", ("a",))]


def test_lewidi_keys_include_their_split():
    entry = {"text": "Hi", "annotators": "A,B", "annotations": "0,1", "split": "val"}
    assert [row[::2] for row in read_judgment_rows(json.dumps({"1": entry}), "f.json")] == [
        ("dev/1", "A"),
        ("dev/1", "B"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("f.pdf", "%PDF", "cannot be imported"),
        ("f.csv", "", "empty"),
        ("f.csv", ",,\n,,\n", "empty"),
        ("f.csv", "id,text\n", "no items"),
        ("f.csv", b"\x89PNG\r\n\x1a\n\x00\x00\x81\x8d", "not text"),
        ("f.csv", "a,b\n1,2", "--text"),
        ("f.csv", "id,text,annotator\n1,a,b", "--label"),
        ("f.csv", "id,text,text\n1,a,b", "Two columns"),
        ("f.csv", "id,text\n1,a\n2,b,c", "line 3: There are 3 cells"),
        ("f.csv", 'id,text\n1,"a\n2,b', "line 2: It cannot be read"),
        ("f.csv", "id,text\n1,a\n1,b", "another text at line 2"),
        ("f.csv", "id,text,split\n1,a,test\n1,a,tset", "line 3: The item “1” is in the split “tset” here"),
        ("f.csv", "id,text,label\n1,a,b\nSource: our survey\n2,c,b", "line 3: There is one cell"),
        ("f.csv", "id,text\n,a", "line 2: The id is missing"),
        ("f.csv", "id,text\n1,a\0", "line 2: It holds a NUL"),
        ("f.csv", "id,text\n1.8230347238677133e+18,a", "lost digits"),
        ("f.csv", "id,text\n1.82303E+18,a", "lost digits"),
        ("f.csv", "id,text\n1," + "a" * 100_001, "limit is 100,000"),
        ("f.csv", "id,primary,secondary\n1,,a", "no primary"),
        ("f.csv", "text,annotator,label\na,x,1\na,y,0", "--id"),
        ("f.jsonl", '{"text": "a"}\n{"text": "\\ud83d"}', "line 2: It holds half of an emoji"),
        ("f.jsonl", '{"text": "a"}\n{"text": "\\u0000"}', "line 2: It holds a NUL"),
        ("f.jsonl", "[1]", "Expected an object"),
        ("f.jsonl", '{"text": "a", "x": ' + "[" * 50 + "]" * 50 + "}", "nested"),
        ("f.json", '{"a": 1}', "neither"),
        ("f.json", '{"1": {"text": "a", "annotators": "A", "annotations": "0,1"}}', "2 annotations from 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_file_is_rejected_with_a_specific_message(name, content, expected_message):
    with pytest.raises(UserError, match=f"^{name}: .*{expected_message}"):
        read_judgment_rows(content, name)


@pytest.mark.parametrize(
    "texts", [['"He said', "fine", 'bye"', "last"], ['"He said', 'bye"'], ['"quoted" start', '"all"'], ['"open', "b"]]
)
def test_quotation_mark_in_an_unquoted_tsv_is_text(texts):
    content = "Our votes\nid\ttext\tlabel\n" + "".join(f"{index}\t{text}\tx\n" for index, text in enumerate(texts))
    assert [row[1][0][1] for row in read_judgment_rows(content, "f.tsv")] == texts


def test_quoted_tsv_keeps_line_breaks_and_ambiguous_tsv_is_rejected():
    texts = ['"Hi" there', "one\ntwo", "a\tb"]
    content = ENCODERS_BY_FORMAT["tsv"](
        [["id", "text", "label"], *([index, text, "x"] for index, text in enumerate(texts))]
    )
    assert [row[1][0][1] for row in read_judgment_rows(content, "f.tsv")] == texts
    with pytest.raises(UserError, match="line 2: A quotation mark opens a text that takes in the rows below"):
        read_judgment_rows('id\ttext\tlabel\n1\t"a\tx\n2\tb\n3\tc"\tx\n', "f.tsv")


@pytest.mark.parametrize(
    ("words", "encoding"), [("صباح الخير يا أصدقائي", "cp1256"), ("доброе утро, друзья мои", "cp1251")]
)
def test_non_latin_encoding_is_not_detected_as_windows_1252(words, encoding):
    content = f'text,label\n"{words}",x\n'.encode(encoding)
    with pytest.raises(UserError, match="--encoding"):
        read_judgment_rows(content)
    assert read_judgment_rows(content, encoding=encoding)[0][1] == [["text", words]]


def test_label_studio_csv_cell_may_contain_json_choices():
    rows = [["id", "label"], [1, '{"choices":["Neg","Pos"]}'], [2, '[{"rating":3}]']]
    assert [row[3] for row in read_judgment_rows(ENCODERS_BY_FORMAT["csv"](rows))] == [("Neg", "Pos"), ("3",)]
    assert read_test_corpus(ENCODERS_BY_FORMAT["csv"](rows)).shape == "set"
    with pytest.raises(UserError, match="A label is an object"):
        read_judgment_rows(ENCODERS_BY_FORMAT["csv"]([*rows, [3, '[{"start":1,"end":4}]']]))
