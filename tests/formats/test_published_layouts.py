"""Layouts of published corpora, for which the advice of a refusal must lead to the right judgments."""

import random
import re
import shlex
from collections import Counter

import pytest

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR
from annotation.formats.options import ColumnRole
from annotation.workflow.importing.ambiguous_labels import find_ambiguous_labels
from taxonomy.errors import UserError
from tests.formats.files import encode_csv, encode_json_lines, read_judgment_rows

NAMES = ["ana", "bo", "cy", "di"]


def generate_votes(item_count, labels, seed=0, annotator_count=3):
    generator = random.Random(seed)
    return [
        [label if generator.random() < 0.8 else generator.choice(labels) for _ in range(annotator_count)]
        for label in generator.choices(labels, k=item_count)
    ]


def encode_items(columns, rows):
    return encode_csv(
        [["id", "text", *columns], *([index, f"ferry {index} left", *row] for index, row in enumerate(rows))]
    )


def get_refusal(content, name="f.csv", **options):
    with pytest.raises(UserError) as error:
        read_judgment_rows(content, name, **options)
    return str(error.value)


def get_advice(content, name="f.csv", **options):
    return shlex.split(re.search(r"Import with (.*?)\.(?: |$)", get_refusal(content, name, **options))[1])


def read_votes(content, **options):
    return [(key, annotator, label) for key, _, annotator, (label,) in read_judgment_rows(content, **options)]


def test_counts_beside_the_votes_that_they_summarize_are_metadata():
    rows = [[*votes, votes.count("yes"), votes.count("no")] for votes in generate_votes(20, ["yes", "no"])]
    content = encode_items(["label_1", "label_2", "label_3", "n_yes", "n_no"], rows)
    assert {annotator for _, annotator, _ in read_votes(content)} == {"label_1", "label_2", "label_3"}
    content = encode_items(["Ana", "Bo", "Cy", "n_yes", "n_no"], rows)
    assert get_advice(content) == ["--wide", "Ana", "--wide", "Bo", "--wide", "Cy"]


@pytest.mark.parametrize(
    ("template", "expected_pattern"),
    [("{question}_{number}", "rude_*"), ("{name}_{question}", "*_rude"), ("label_{question}{number}", "label_rude*")],
)
def test_questions_are_not_annotators(template, expected_pattern):
    columns = [
        template.format(question=question, number=number, name=name)
        for question in ("rude", "ironic")
        for number, name in enumerate(NAMES[:3], 1)
    ]
    rows = map(list.__add__, generate_votes(40, ["yes", "no"], seed=1), generate_votes(40, ["yes", "no"], seed=2))
    assert get_advice(encode_items(columns, rows)) == ["--wide", expected_pattern]


def test_totals_for_separate_questions_are_not_recommended_as_annotators():
    generator = random.Random(0)
    rows = [generator.choices(range(4), [20, 2, 1, 1], k=3) for _ in range(200)]
    assert "agree only by chance" in get_refusal(encode_items(["rude", "ironic", "vague"], rows))


def test_paired_columns_name_the_annotators():
    rows = [[NAMES[index % 4], "yes", NAMES[(index + 1) % 4], "no"] for index in range(8)]
    rows[7][2] = ""
    expected_votes = [
        (str(index), row[offset] or ANONYMOUS_ANNOTATOR, row[offset + 1])
        for index, row in enumerate(rows)
        for offset in (0, 2)
    ]
    assert read_votes(encode_items(["worker1", "tone1", "worker2", "tone2"], rows), wide=("tone*",)) == expected_votes
    roles = dict.fromkeys(["second", "first"], ColumnRole.ANNOTATOR)
    content = encode_items(["first", "tone1", "second", "tone2"], rows)
    assert read_votes(content, wide=("tone*",), columns=roles) == expected_votes


def test_another_question_in_rater_columns_does_not_name_the_annotators():
    rows = [[*votes, "a", "b"] for votes in generate_votes(20, ["yes", "no"], annotator_count=2)]
    content = encode_items(["rater1", "rater2", "topic1", "topic2"], rows)
    assert {annotator for _, annotator, _ in read_votes(content, wide=("topic*",))} == {"topic1", "topic2"}


@pytest.mark.parametrize("is_annotator_first", [True, False])
@pytest.mark.parametrize("has_skewed_workloads", [True, False])
def test_headerless_triples_are_not_transposed(is_annotator_first, has_skewed_workloads):
    rows = []
    for index, votes in enumerate(generate_votes(30, ["yes", "no"])):
        names = ["ana", "bo", f"x{index}" if has_skewed_workloads else "cy"]
        for name, vote in zip(names, votes, strict=True):
            rows.append([name, 100 + index, vote] if is_annotator_first else [100 + index, name, vote])
    id_column, annotator_column = ("column 2", "column 1") if is_annotator_first else ("column 1", "column 2")
    expected_advice = ["--id", id_column, "--annotator", annotator_column, "--label", "column 3"]
    assert get_advice(encode_csv(rows), header_row=0) == expected_advice


def test_sparse_matrix_is_not_counts_and_keeps_a_column_that_is_blank_in_the_sample():
    generator = random.Random(0)
    rows = [[*generator.sample([*generator.choices(range(4), k=4), "", "", "", ""], 8), ""] for _ in range(1100)]
    rows[-1][-1] = 2
    assert get_advice(encode_csv(rows), header_row=0) == ["--wide", "column *"]


def test_tokens_are_not_votes_and_entries_with_unknown_field_names_are():
    records = [
        {
            "id": index,
            "satz": ["der", "Zug", "und", "der", "Bus", "sind", "weg", str(index)],
            "urteile": [{"wer": name, "wahl": vote} for name, vote in zip(NAMES, votes, strict=False)],
        }
        for index, votes in enumerate(generate_votes(12, ["ja", "nein"]))
    ]
    assert get_advice(encode_json_lines(records), "f.jsonl") == ["--text", "satz", "--votes", "urteile"]


def test_continuous_ratings_are_not_label_sets():
    records = [{"id": index, "text": "late", "labels": [index + 0.25, index + 0.5]} for index in range(40)]
    assert "continuous ratings" in get_refusal(encode_json_lines(records), "f.jsonl")


def test_task_with_several_items_is_refused():
    header = [
        "HITId",
        "WorkerId",
        *(f"{name}{number}" for name in ("Input.text_", "Answer.tone") for number in range(3)),
    ]
    assert "holds 3 items" in get_refusal(encode_csv([header, ["h", "w", "a", "b", "c", "x", "y", "x"]]))


def test_dash_is_ambiguous_among_words_and_a_label_among_symbols():
    [message] = find_ambiguous_labels(Counter({"yes": 9, "no": 9, "-": 4}), None).values()
    assert "--match=-= " in message
    assert not find_ambiguous_labels(Counter({"+": 9, "-": 4}), None)
