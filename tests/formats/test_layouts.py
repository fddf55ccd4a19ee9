import json

import pytest

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR
from annotation.formats.layouts.label_names import map_columns_to_labels
from annotation.formats.options import ColumnRole
from taxonomy.errors import UserError
from tests.formats.files import encode_csv, encode_json_lines, read_judgment_rows, read_test_corpus

TEXT = "the ferry left early"


def read_answers(content, name="f.csv", **options):
    """Return (item key, annotator, labels joined with “+”) for each judgment."""
    return [
        (key, "?" if annotator == ANONYMOUS_ANNOTATOR else annotator, "+".join(labels))
        for key, _, annotator, labels in read_judgment_rows(content, name, **options)
    ]


def read_record(record, **options):
    return read_test_corpus(encode_json_lines([{"id": 1, "text": TEXT} | record]), "f.jsonl", **options)


def test_paths_replace_their_column_so_that_no_copy_becomes_metadata():
    records = [{"id": 1, "data": {"body": TEXT, "source": {"site": "a"}}, "answer": {"by": "ana", "tone": "x"}}]
    corpus = read_test_corpus(
        encode_json_lines(records), "f.jsonl", text=("data.body",), annotator="answer.by", label=("answer.tone",)
    )
    assert (corpus.items[0].texts, corpus.items[0].metadata) == ([["data.body", TEXT]], {"data.source.site": "a"})
    assert [judgment[1:3] for judgment in corpus.judgments] == [("ana", ("x",))]


def test_path_enters_a_literal_in_a_cell_and_a_dotted_column_name_is_no_path():
    content = encode_csv([["id", "meta", "A.B."], [1, "{'body': \"it's late\"}", "x"]])
    rows = read_judgment_rows(content, text=("meta.body",), wide=("A.B.",))
    assert rows == [("1", [["meta.body", "it's late"]], "A.B.", ("x",))]


def test_nested_fields_are_listed_as_columns_and_stored_unchanged():
    corpus = read_record({"meta": {"site": "a"}})
    assert (corpus.sample_values["meta.site"], corpus.items[0].metadata) == (["a"], {"meta": {"site": "a"}})


@pytest.mark.parametrize(
    ("column", "cell", "expected_texts"),
    [
        ("words", ["New York", "sleeps"], ["New York sleeps"]),
        ("tokens", "['it', \"'s\", 'late']", ["it 's late"]),
        ("body", ["too", "late"], ["too late"]),
        ("body", ["Too late", "Is it?"], ["Too late", "Is it?"]),
        ("dialogue", ["Hi", "Hello"], ["Hi", "Hello"]),
    ],
)
def test_tokens_are_joined_and_turns_are_not(column, cell, expected_texts):
    corpus = read_test_corpus(encode_json_lines([{"id": 1, column: cell}]), "f.jsonl", text=(column,))
    assert [text for _, text in corpus.items[0].texts] == expected_texts


@pytest.mark.parametrize(
    ("cell", "expected_labels"),
    [
        ('["a", "", "b", null]', ["a", "b"]),
        ("['a' 'b' 'a']", ["a", "b", "a"]),
        ("[1. 0. nan]", ["1", "0"]),
        ("[not sure, yes]", ["not sure", "yes"]),
        ('c("a", "b")', ["a", "b"]),
        ("[['a', 'b'], ['a']]", ["a+b", "a"]),
        ("1 2 2", ["1", "2", "2"]),
        ("not sure", ["not sure"]),
        ("a, b|c", ["a, b", "c"]),
    ],
)
def test_vote_list_spellings(cell, expected_labels):
    answers = read_answers(encode_csv([["id", "votes", "label"], [1, cell, "gold"]]), votes="votes")
    assert answers == [("1", "?", label) for label in expected_labels]


def test_vote_objects_keep_their_own_fields():
    votes = [
        {"user": {"id": 7}, "tone": "x", "explanation": "Rude. ", "target": ["a"], "born": "Peru"},
        {"tone": "y"},
        {"user": {"id": 8}, "tone": None, "explanation": "Unreadable"},
    ]
    corpus = read_record(
        {"votes": votes, "tone": "gold"}, votes="votes", label=("tone",), columns={"born": "attribute"}
    )
    assert [(name, labels, details.note, details.extra) for _, name, labels, _, details in corpus.judgments] == [
        ("7", ("x",), "Rude.", {"votes.target": ["a"]}),
        (ANONYMOUS_ANNOTATOR, ("y",), "", None),
        ("8", (), "Unreadable", None),
    ]
    assert (corpus.items[0].metadata, corpus.attributes) == ({"tone": "gold"}, {"7": {"votes.born": "Peru"}})


@pytest.mark.parametrize(
    ("record", "options", "expected_error"),
    [
        ({"v": [{"tone": "x", "mood": "y"}]}, {"votes": "v"}, "Name one of v.tone, v.mood with --label"),
        ({"v": ["x", "y"], "who": ["ana"]}, {"votes": "v", "annotator": "who"}, "one entry for each of the 2"),
        ({"v": ["x"], "gold": "x"}, {"votes": "v", "label": ("gold",)}, "“gold” is not one"),
        ({"v": {"label": ["x"], "rater": []}}, {"votes": "v"}, "must be lists of one length"),
        ({"v": ["x"] * 10_001}, {"votes": "v"}, "10,001 votes, and the limit is 10,000"),
        ({"v": ["x"]}, {"votes": "w"}, "There is no column “w”"),
        ({"a": 10**9, "b": 1}, {"counts": ("a", "b")}, "1,000,000,001 votes, and the limit is 10,000"),
        ({"a": 0.4, "b": 0.6}, {"counts": ("a", "b")}, "“a” must hold vote counts.* got “0.4”"),
        ({"c": {"a": -1}}, {"counts": ("c",)}, "got “-1”"),
        ({"a": 1}, {"counts": ("n_*",)}, "No column matches “n_\\*”"),
        ({"a": 1, "b": 2}, {"counts": ("a",), "label": ("b",)}, "With --counts, no column can have the meaning label"),
        ({"a": 2, "b": 0}, {"one_hot": ("a", "b")}, "must hold 0 or 1, got “2”. If it counts votes, use --counts"),
        ({"a": 0, "b": 0}, {"one_hot": ("a", "b")}, "is 0 in 1 of 1 rows"),
    ],
)
def test_invalid_layout_is_refused(record, options, expected_error):
    with pytest.raises(UserError, match=expected_error):
        read_record(record, **options)


def test_unrecognized_annotator_field_is_not_read_as_anonymous():
    records = [{"id": key, "v": [{"who": "ana", "label": "x"}, {"who": "bo", "label": "x"}]} for key in range(3)]
    with pytest.raises(UserError, match=r"use --annotator v\.who"):
        read_test_corpus(encode_json_lines(records), "f.jsonl", votes="v")
    assert read_answers(encode_json_lines(records), "f.jsonl", votes="v", annotator="v.who")[1] == ("0", "bo", "x")


@pytest.mark.parametrize(
    ("columns", "expected_labels"),
    [
        (["neg", "neu"], ["neg", "neu"]),
        (["is_neg", "is_neu"], ["neg", "neu"]),
        (["hate_count", "other_count"], ["hate", "other"]),
        (["star10", "star11"], ["10", "11"]),
        (["n_-1", "n_-2"], ["-1", "-2"]),
        (["label-1", "label-2"], ["1", "2"]),
        (["is_toxic"], ["is_toxic"]),
    ],
)
def test_labels_are_column_names_less_a_shared_prefix(columns, expected_labels):
    assert list(map_columns_to_labels(columns).values()) == expected_labels


def test_count_list_is_indexed_by_label():
    assert [labels for _, _, labels, _, _ in read_record({"n": [1, 0, 2]}, counts=("n",)).judgments] == [
        ("0",),
        ("2",),
        ("2",),
    ]


def test_one_hot_row_of_zeros_is_left_out_unless_it_is_matched():
    content = "id,rater,q [a],q [b]\n1,ana,1,TRUE\n1,bo,0,0\n2,ana,x,\n2,bo,0,1.0\n3,bo,,\n"
    options = {"one_hot": ("q [a]", "q [b]")}
    assert read_answers(content, **options) == [("1", "ana", "a+b"), ("2", "ana", "a"), ("2", "bo", "b")]
    corpus = read_test_corpus(content, **options)
    assert (corpus.shape, corpus.skipped_counts) == ("set", {"Rows with 0 for every label": 1})
    assert read_answers(content, matches={"(none)": "neutral"}, **options)[1] == ("1", "bo", "(none)")


def test_transposed_survey_separates_respondents_items_and_attributes():
    rows = [
        ["StartDate", "IPAddress", "ResponseId", "Q1", "Q2", "Age"],
        ["Start Date", "IP Address", "Response ID", "Is it rude?", "Is it kind?", "Your age"],
        [json.dumps({"ImportId": name}) for name in "abcdef"],
        ["2024-01-01", "192.0.2.1", "R_a", "yes", "no", "31"],
        ["2024-01-02", "192.0.2.2", "R_b", "", "no", "45"],
    ]
    options = {"transpose": True, "header_row": 1}
    assert read_answers(encode_csv(rows), **options) == [("Q1", "R_a", "yes"), ("Q2", "R_a", "no"), ("Q2", "R_b", "no")]
    assert read_test_corpus(encode_csv(rows), **options).attributes == {"R_a": {"Age": "31"}, "R_b": {"Age": "45"}}


def test_transposed_sentence_headers_are_texts_and_never_keys():
    corpus = read_test_corpus(f"Timestamp,{TEXT},our kettle is broken\n1/2/24,x,y\n1/3/24,x,x", transpose=True)
    assert (corpus.has_text_keys, corpus.items[0].texts) == (True, [["text", TEXT]])
    assert [annotator for _, annotator, _, _, _ in corpus.judgments] == ["row 1", "row 1", "row 2", "row 2"]


@pytest.mark.parametrize(
    "options", [{"wide": ("u*",)}, {"columns": {"experience": ColumnRole.ATTRIBUTE}}], ids=["wide", "column"]
)
def test_transposed_column_that_may_not_be_an_item_needs_an_option(options):
    content = "subj,u1,u2,u3,experience\n1,1,2,2,3\n2,1,2,3,1\nMean,1,2,2.5,2"
    with pytest.raises(UserError, match="“experience” is unlike the other items' columns"):
        read_test_corpus(content, transpose=True)
    corpus = read_test_corpus(content, transpose=True, **options)
    assert (corpus.items.keys, len(corpus.judgments)) == (["u1", "u2", "u3"], 6)
    assert corpus.attributes == {"1": {"experience": "3"}, "2": {"experience": "1"}}


def test_transpose_leaves_a_file_of_texts_as_it_is():
    assert read_test_corpus(f"id,text\nu1,{TEXT}", transpose=True).items[0].texts == [["text", TEXT]]


@pytest.mark.parametrize(
    ("content", "header_row", "expected_columns"),
    [
        ("Title; of the study\n\nid,text,label\n1,a,x", 3, ["id", "text", "label"]),
        ("note;\n" * 30 + "id,text,label\n1,a,x", 31, ["id", "text", "label"]),
        (
            "id,text,Ana,,Raj,\n,,tone,sure,tone,sure\n1,a,x,1,y,0",
            2,
            ["id", "text", "Ana tone", "Ana sure", "Raj tone", "Raj sure"],
        ),
    ],
    ids=["after a blank line", "after a long preamble", "two rows"],
)
def test_header_row_counts_the_lines_of_the_file(content, header_row, expected_columns):
    corpus = read_test_corpus(content, header_row=header_row)
    assert (list(corpus.column_roles), corpus.items.keys) == (expected_columns, ["1"])


@pytest.mark.parametrize(
    ("content", "options", "expected_count"),
    [
        ("a,b,a\na,,b\na,,b\n,,b\n,a,", {"header_row": 0, "wide": ("*",)}, 9),
        ("coder,u1,u2,u3,u4\nana,5,1,1,2\nbo,4,2,1,2\ncy,3,5,5,4", {"transpose": True}, 12),
    ],
)
def test_last_row_of_a_matrix_is_not_a_footer(content, options, expected_count):
    assert len(read_test_corpus(content, **options).judgments) == expected_count


def test_header_row_beyond_the_table_is_refused():
    with pytest.raises(UserError, match="The table ends before row 9"):
        read_test_corpus("id,text\n1,a", header_row=9)


def test_label_separator_applies_to_every_label_column():
    corpus = read_test_corpus("id,rater1,gold\n1,a # b,b#c", label_separator="#", final="gold")
    assert [labels for _, _, labels, _, _ in corpus.judgments] == [("a", "b")]
    assert [labels for _, labels, _ in corpus.final_labels] == [("b", "c")]


@pytest.mark.parametrize(
    "cell",
    [
        [[4, 9], [15, 20]],
        [{"start": 4, "end": 9}, {"start": 15, "end": 20, "label": "x"}],
        "4-9; 15-20",
        "['ferry', 'early']",
        "ferry|early",
        "the  *ferry* left **early**",
        [0, 1, 0, 1],
    ],
)
def test_highlight_spellings(cell):
    [judgment] = read_record({"label": "x", "why": cell}, columns={"why": ColumnRole.HIGHLIGHTS}).judgments
    assert judgment[-1].highlights == [
        {"field": "text", "start": 4, "end": 9, "label": "x", "text": "ferry"},
        {"field": "text", "start": 15, "end": 20, "label": "x", "text": "early"},
    ]


@pytest.mark.parametrize(
    ("cell", "expected_error"),
    [([[4, 90]], "outside the text"), ("train", "not in the text"), ([0, 1], "mark 2 tokens"), ([2, 3], "must be a")],
)
def test_invalid_highlight_is_refused(cell, expected_error):
    with pytest.raises(UserError, match=expected_error):
        read_record({"label": "x", "why": cell}, columns={"why": ColumnRole.HIGHLIGHTS})


def test_transposed_last_row_with_one_new_label_is_kept():
    corpus = read_test_corpus("coder,u1,u2,u3\nana,pos,neu,neu\nbo,neu,pos,pos\ncy,neg,,", transpose=True)
    assert len(corpus.judgments) == 7


@pytest.mark.parametrize(("is_maximum", "expected"), [(False, "“eva”, “max”, “tom”"), (True, "“eva”, “tom”")])
def test_column_named_max_is_an_annotator_unless_it_is_the_maximum(is_maximum, expected):
    rows = ["id,text,eva,max,tom"]
    for index in range(30):
        eva, tom = index % 4 + 1, index // 4 % 4 + 1
        rows.append(f"i{index},{TEXT} {index},{eva},{max(eva, tom) if is_maximum else index % 3 + 1},{tom}")
    with pytest.raises(UserError, match=f"The columns {expected} share"):
        read_test_corpus("\n".join(rows))


@pytest.mark.parametrize(("column", "extra_count"), [("spread", 0), ("label_count", 1)])
def test_list_of_counts_is_refused_with_advice_that_reads_it(column, extra_count):
    rows = [
        f'i{index},{TEXT} {index},"[{index % 4}, {3 - index % 4}, {index % 2 * extra_count}]"' for index in range(8)
    ]
    content = "\n".join([f"id,text,{column}", *rows])
    with pytest.raises(UserError, match="the number of votes for each label"):
        read_test_corpus(content)
    assert len(read_test_corpus(content, counts=(column,)).judgments) == 24 + 4 * extra_count
