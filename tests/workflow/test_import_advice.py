"""A file with no options is read correctly or refused, and the options in each refusal lead to the right votes."""

import json
import random
from collections import Counter, defaultdict

import pytest

from annotation.formats.detection import sample
from annotation.models import Item, Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import Message, OptionName, UserError
from tests.formats.files import encode_csv, encode_json_lines, encode_workbook

pytestmark = pytest.mark.usefixtures("db")

NAMES = ["Ana", "Bo", "Cy"]
WORDS = ["neg", "neu", "pos"]
NUMBERS = ["1", "2", "3", "4", "5"]
REPEATABLE_OPTIONS = {"text", "label", "wide", "counts", "one_hot", "column", "match"}


def simulate_study(labels, item_count, seed):
    """Return (id, text, a vote for each of `NAMES`) for each item."""
    generator = random.Random(seed)
    study = []
    for number in range(1, item_count + 1):
        true_label = labels[number % len(labels)]
        votes = [true_label if generator.random() < 0.6 else generator.choice(labels) for _ in NAMES]
        study.append((number, f"This is sentence number {number}", votes))
    return study


def find_advised_options(message):
    """Return the first list of options in `message`, or else its first option."""
    if isinstance(message, OptionName):
        return [message]
    if not isinstance(message, Message):
        return []
    if message.code == "option_list":
        return [value for value in message.parameters.values() if isinstance(value, OptionName)]
    return next(filter(None, map(find_advised_options, message.parameters.values())), [])


def import_following_advice(files, max_refusal_count=3):
    arguments = {}
    for _ in range(max_refusal_count):
        try:
            return import_files(project_name="p", files=files, options=ImportOptions.from_arguments(arguments))
        except UserError as error:
            for option in find_advised_options(error.message):
                value = True if option.value is None else option.value
                is_repeatable = option.name in REPEATABLE_OPTIONS
                arguments[option.name] = [*arguments.get(option.name, []), value] if is_repeatable else value
    return import_files(project_name="p", files=files, options=ImportOptions.from_arguments(arguments))


def count_vote_patterns(vote_lists):
    return Counter(tuple(sorted(votes)) for votes in vote_lists)


def count_stored_vote_patterns():
    votes_by_item = defaultdict(list)
    for item_id, answer in Judgment.objects.filter(repeat=0).values_list("item_id", "answer"):
        votes_by_item[item_id].append(answer)
    assert len(votes_by_item) == Item.objects.count()
    return count_vote_patterns(votes_by_item.values())


def build_csv(header, rows):
    return [("f.csv", encode_csv([header, *rows]))]


def build_jsonl(records):
    return [("f.jsonl", encode_json_lines(records))]


def list_judgments(study):
    return [
        (number, text, name, vote) for number, text, votes in study for name, vote in zip(NAMES, votes, strict=True)
    ]


def list_wide_rows(study):
    return [[number, text, *votes] for number, text, votes in study]


def count_votes(votes, labels):
    return [votes.count(label) for label in labels]


LAYOUTS = {
    "unknown annotator column": lambda study, labels: build_csv(["id", "text", "who", "label"], list_judgments(study)),
    "unknown long columns": lambda study, labels: build_csv(["Nr", "Satz", "Person", "Urteil"], list_judgments(study)),
    "no texts": lambda study, labels: build_csv(
        ["task", "worker", "response"], [(number, name, vote) for number, _, name, vote in list_judgments(study)]
    ),
    "repeated texts": lambda study, labels: build_csv(
        ["text", "who", "label"], [row[1:] for row in list_judgments(study)]
    ),
    "judgment ids": lambda study, labels: build_csv(
        ["id", "text", "annotator", "label"], [(index, *row[1:]) for index, row in enumerate(list_judgments(study))]
    ),
    "no annotator column": lambda study, labels: build_csv(
        ["id", "text", "label"], [(number, text, vote) for number, text, _, vote in list_judgments(study)]
    ),
    "no annotator or id column": lambda study, labels: build_csv(
        ["text", "label"], [(text, vote) for _, text, _, vote in list_judgments(study)]
    ),
    "gold label": lambda study, labels: build_csv(
        ["id", "text", "worker", "response", "label"],
        [(*row, labels[row[0] % len(labels)]) for row in list_judgments(study)],
    ),
    "named columns": lambda study, labels: build_csv(["id", "text", *NAMES], list_wide_rows(study)),
    "named columns and a summary": lambda study, labels: build_csv(
        ["id", "text", *NAMES, "majority", "class"], [[*row, row[2], row[3]] for row in list_wide_rows(study)]
    ),
    "partly numbered columns": lambda study, labels: build_csv(
        ["id", "text", "rater1", "rater2", "third_rater"], list_wide_rows(study)
    ),
    "label and label2": lambda study, labels: build_csv(
        ["id", "text", "label", "label2", "label3"], list_wide_rows(study)
    ),
    "paired columns": lambda study, labels: build_csv(
        ["id", "text", "tone1", "tone2", "tone3", "annotator1", "annotator2", "annotator3"],
        [[*row, *(NAMES[(row[0] + offset) % 3] for offset in range(3))] for row in list_wide_rows(study)],
    ),
    "counts with a total": lambda study, labels: build_csv(
        ["text", "n", *labels, "class"], [[text, 3, *count_votes(votes, labels), votes[0]] for _, text, votes in study]
    ),
    "counts named like annotators": lambda study, labels: build_csv(
        ["id", "text", *(f"label_{label}" for label in labels)],
        [[number, text, *count_votes(votes, labels)] for number, text, votes in study],
    ),
    "count objects": lambda study, labels: build_jsonl(
        {"uid": number, "text": text, "tally": Counter(votes), "label": votes[0]} for number, text, votes in study
    ),
    "vote lists": lambda study, labels: build_jsonl({"text": text, "labels": votes} for _, text, votes in study),
    "vote lists in cells": lambda study, labels: build_csv(
        ["text", "label", "all"], [[text, votes[0], str(votes)] for _, text, votes in study]
    ),
    "comma-separated votes": lambda study, labels: build_csv(
        ["text", "labels"], [[text, ",".join(votes)] for _, text, votes in study]
    ),
    "parallel lists": lambda study, labels: build_jsonl(
        {"text": text, "annotators": NAMES, "labels": votes} for _, text, votes in study
    ),
    "nested vote lists": lambda study, labels: build_jsonl(
        {"text": text, "crowd": {"answers": votes, "batch": 1}} for _, text, votes in study
    ),
    "vote objects": lambda study, labels: build_jsonl(
        {"text": text, "raw": [{"worker": name, "label": vote} for name, vote in zip(NAMES, votes, strict=True)]}
        for _, text, votes in study
    ),
    "votes keyed by annotator": lambda study, labels: build_jsonl(
        {"id": number, "text": text, "by": dict(zip(NAMES, votes, strict=True))} for number, text, votes in study
    ),
    "nested judgments": lambda study, labels: build_jsonl(
        {"id": number, "data": {"sentence": text}, "meta": {"who": name}, "label": vote}
        for number, text, name, vote in list_judgments(study)
    ),
    "one-hot": lambda study, labels: build_csv(
        ["id", "text", "user", *(f"tone_{label}" for label in labels)],
        [[*row[:3], *count_votes([row[3]], labels)] for row in list_judgments(study)],
    ),
    "marks": lambda study, labels: build_csv(
        ["id", "text", "coder", *labels],
        [[*row[:3], *("x" * (row[3] == label) for label in labels)] for row in list_judgments(study)],
    ),
    "survey": lambda study, labels: build_csv(
        ["Respondent", *(f"Q{number}" for number, _, _ in study)],
        [[name, *(votes[index] for _, _, votes in study)] for index, name in enumerate(NAMES)],
    ),
    "annotator keys": lambda study, labels: [
        (
            "f.json",
            json.dumps({name: {f"s{n}": votes[i] for n, _, votes in study} for i, name in enumerate(NAMES)}).encode(),
        )
    ],
    "item keys": lambda study, labels: [
        ("f.json", json.dumps({f"s{n}": dict(zip(NAMES, votes, strict=True)) for n, _, votes in study}).encode())
    ],
    "row names": lambda study, labels: build_csv(["", *NAMES], [[number, *votes] for number, _, votes in study]),
    "entries keyed by annotator": lambda study, labels: build_jsonl(
        {"text": text, "raw": {name: {"label": vote} for name, vote in zip(NAMES, votes, strict=True)}}
        for _, text, votes in study
    ),
    "no header above judgments": lambda study, labels: [
        ("f.csv", encode_csv([(number, name, vote) for number, _, name, vote in list_judgments(study)]))
    ],
    "no header": lambda study, labels: [("f.csv", encode_csv([votes for _, _, votes in study]))],
    "no header above texts": lambda study, labels: [("f.csv", encode_csv(list_wide_rows(study)))],
    "two header rows": lambda study, labels: build_csv(
        ["Item", "", "Rater", "", ""], [["No.", "Utterance", *NAMES], *list_wide_rows(study)]
    ),
    "file per annotator": lambda study, labels: [
        (f"{name}.csv", encode_csv([["text", "label"], *([text, votes[index]] for _, text, votes in study)]))
        for index, name in enumerate(NAMES)
    ],
    "installation per annotator": lambda study, labels: [
        (f"{name}.csv", encode_csv([["id", "annotator", "label"], *([n, 1, votes[index]] for n, _, votes in study)]))
        for index, name in enumerate(NAMES)
    ],
}


@pytest.mark.parametrize(("labels", "item_count"), [(WORDS, 9), (NUMBERS, 40)], ids=["words", "numbers"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_following_the_advice_stores_the_votes(layout, labels, item_count):
    study = simulate_study(labels, item_count, seed=item_count)
    import_following_advice(LAYOUTS[layout](study, labels))
    assert count_stored_vote_patterns() == count_vote_patterns(votes for _, _, votes in study)


@pytest.mark.parametrize(("annotator_column", "max_refusal_count"), [("user_id", 0), ("who", 1)])
def test_repeats_beyond_the_first_rows_are_found(monkeypatch, annotator_column, max_refusal_count):
    monkeypatch.setattr(sample, "MAX_SAMPLE_ROWS", 25)
    rows = sorted(list_judgments(simulate_study(WORDS, 60, seed=1)), key=lambda row: row[2])
    report = import_following_advice(build_csv(["id", "text", annotator_column, "label"], rows), max_refusal_count)
    assert (report.new_items, report.annotators, report.repeated_judgments) == (60, 3, 0)


FOOTERS = {
    "total and legend": [["Total", "", 4, 4, 4], ["Legend: pos = positive"]],
    "counts by label": [["", label, 13, 12, 11] for label in ("first", "second")] + [["", "Kappa", 0.41]],
    "unnamed numbers": [["", "", 31.5, 28.25, 30.5]],
    "other language": [["Celkem", "", 97, 98, 99]],
    "long legend": [["Key:"], *([number, f"The meaning of code {number}"] for number in range(1, 40))],
    "legend in the label columns": [["", "", "pos", "praise"], ["", "", "neg", "blame"]],
    "note": [["Coded in March by the team"]],
}


@pytest.mark.parametrize("labels", [WORDS, NUMBERS], ids=["words", "numbers"])
@pytest.mark.parametrize("footer", FOOTERS)
def test_footer_is_left_out_and_reported(footer, labels):
    study = simulate_study(labels, 10, seed=2)
    rows = [["id", "text", "rater1", "rater2", "rater3"], *list_wide_rows(study), *FOOTERS[footer]]
    report = import_following_advice([("f.csv", encode_csv(rows))], max_refusal_count=0)
    assert count_stored_vote_patterns() == count_vote_patterns(votes for _, _, votes in study)
    assert report.skipped_counts == {"Rows of totals or notes in f.csv, from line 12": len(FOOTERS[footer])}


@pytest.mark.parametrize("item_count", [8, 700])
@pytest.mark.parametrize(
    ("labels", "footer"),
    [
        (WORDS, [["pos", 3, 4, 2], ["neg", 5, 4, 6], [], ["neu = neither"]]),
        (WORDS, [["pos: praise"], ["neg = blame"]]),
        (NUMBERS, [["Mean rating", 3.1, 3, 2.75], ["1 = worst"]]),
        (NUMBERS, [["Total", 3, 4, 2]]),
    ],
)
def test_footer_of_a_workbook_without_ids_is_left_out(labels, footer, item_count):
    study = simulate_study(labels, item_count, seed=3)
    rows = [["text", "rater1", "rater2", "rater3"], *(row[1:] for row in list_wide_rows(study)), *footer]
    import_following_advice([("f.xlsx", encode_workbook({"Votes": rows}))], max_refusal_count=0)
    assert count_stored_vote_patterns() == count_vote_patterns(votes for _, _, votes in study)


def test_total_between_data_rows_is_rejected():
    rows = list_wide_rows(simulate_study(NUMBERS, 10, seed=4))
    rows.insert(5, ["Subtotal", "", 12, 14, 15])
    with pytest.raises(UserError, match=r"“Subtotal” looks like a row of totals.* At line 7"):
        import_following_advice(build_csv(["id", "text", "rater1", "rater2", "rater3"], rows), max_refusal_count=0)


@pytest.mark.parametrize(
    "last_row",
    [[31, "Total", "pos"], [31, "Note: x = 1", ""], ["31b", "A late addition to it", "neu"], [31, "", "neg"]],
)
def test_unusual_last_item_is_not_a_footer(last_row):
    rows = [[number, text, votes[0]] for number, text, votes in simulate_study(WORDS, 30, seed=5)]
    report = import_following_advice(build_csv(["id", "text", "label"], [*rows, last_row]), max_refusal_count=0)
    assert (report.new_items, report.skipped_counts) == (31, {})


@pytest.mark.parametrize("has_label", [True, False])
def test_ordinary_metadata_is_not_taken_for_votes(has_label):
    generator = random.Random(6)
    records = []
    for number, text, votes in simulate_study(WORDS, 200, seed=6):
        tokens = text.split() * generator.randint(1, 6)
        metadata = {
            "user_id": generator.randrange(8),
            "is_reply": generator.random() < 0.5,
            "has_url": generator.random() < 0.5,
            "retweet_count": generator.randrange(4),
            "likes": generator.randrange(4),
            "source": generator.choice(["web", "app"]),
            "topics": generator.sample(["sport", "art", "law"], 2),
            "ner_tags": [generator.choice("OB") for _ in tokens],
        }
        label = {"label": votes[0]} if has_label else {}
        records.append({"id": number, "text": text if number % 20 else "Read more", **metadata, **label})
    report = import_following_advice(build_jsonl(records), max_refusal_count=0)
    assert (report.new_items, report.new_judgments, report.annotators) == (200, 200 * has_label, has_label)


@pytest.mark.parametrize(("arguments", "judgment_count"), [({"label": ["class"]}, 9), ({"column": ["Ana=other"]}, 9)])
def test_explicit_role_overrides_a_check(arguments, judgment_count):
    rows = [[number, text, *votes] for number, text, votes in simulate_study(WORDS, 9, seed=7)]
    files = build_csv(["id", "text", "Ana", "Bo", "class"], rows)
    with pytest.raises(UserError, match="--wide Ana --wide Bo"):
        import_files(project_name="p", files=files)
    report = import_files(project_name="p", files=files, options=ImportOptions.from_arguments(arguments))
    assert report.new_judgments == judgment_count


def test_row_for_each_label_is_not_taken_for_a_vote():
    study = simulate_study(WORDS, 20, seed=8)
    rows = [[number, text, *pair] for number, text, votes in study for pair in Counter(votes).items()]
    with pytest.raises(UserError, match="once for each of its labels"):
        import_files(project_name="p", files=build_csv(["id", "text", "label", "count"], rows))
