"""Writers of one study in every layout. Each returns the file's name, its content and the options that read it."""

import json
from collections import Counter
from typing import NamedTuple

from tests.formats.files import encode_csv, encode_json_lines, encode_parquet, encode_workbook


class Study(NamedTuple):
    annotators: list[str]
    labels: list[str]
    # For each item, a dict from annotator to label.
    votes: list[dict[str, str]]

    @property
    def items(self):
        return [(f"u{index}", f"The text of item {index}", votes) for index, votes in enumerate(self.votes, 1)]

    @property
    def judgments(self):
        return [(key, text, annotator, label) for key, text, votes in self.items for annotator, label in votes.items()]

    def list_matrix_rows(self):
        return [[votes.get(annotator, "") for annotator in self.annotators] for votes in self.votes]

    def list_wide_rows(self):
        return [[key, text, *row] for (key, text, _), row in zip(self.items, self.list_matrix_rows(), strict=True)]

    def list_annotator_rows(self):
        return [[annotator, *(votes.get(annotator, "") for votes in self.votes)] for annotator in self.annotators]


def write_long_table(study):
    return "f.csv", encode_csv([("id", "text", "annotator", "label"), *study.judgments]), {}


def write_wide_table(study):
    return "f.csv", encode_csv([["id", "text", *study.annotators], *study.list_wide_rows()]), {"wide": study.annotators}


def write_two_row_header(study):
    rows = [["id", "text", "Annotator"], [None, None, *study.annotators], *study.list_wide_rows()]
    return "f.xlsx", encode_workbook({"Votes": rows}), {"header_row": 2, "wide": study.annotators}


def write_nested_records(study):
    records = [
        {"data": {"key": key, "tokens": text.split()}, "result": [{"by": {"name": annotator}, "tag": label}]}
        for key, text, annotator, label in study.judgments
    ]
    options = {"id": "data.key", "text": ["data.tokens"], "annotator": "result.0.by.name", "label": ["result.0.tag"]}
    return "f.jsonl", encode_json_lines(records), options


def write_vote_objects(study):
    records = {
        key: {"text": text, "annotations": [{"worker_id": name, "label": label} for name, label in votes.items()]}
        for key, text, votes in study.items
    }
    return "f.json", json.dumps(records).encode(), {"votes": "annotations"}


def write_votes_by_annotator(study):
    rows = [("id", "text", "answers"), *((key, text, repr(votes)) for key, text, votes in study.items)]
    return "f.tsv", encode_csv(rows, "\t"), {"votes": "answers"}


def write_object_of_lists(study):
    rows = [(key, text, {"rater": list(votes), "label": list(votes.values())}) for key, text, votes in study.items]
    return "f.parquet", encode_parquet([("id", "text", "votes"), *rows]), {"votes": "votes.label"}


def write_parallel_lists(study):
    records = [
        {"id": key, "text": text, "labels": list(votes.values()), "annotator_ids": list(votes)}
        for key, text, votes in study.items
    ]
    return "f.jsonl", encode_json_lines(records), {"votes": "labels"}


def write_one_hot_table(study):
    header = ["id", "text", "rater_id", *(f"is_{label}" for label in study.labels)]
    rows = [[*row, *(int(label == chosen) for label in study.labels)] for *row, chosen in study.judgments]
    return "f.csv", encode_csv([header, *rows]), {"one_hot": ["is_*"]}


def write_transposed_table(study):
    header = ["coder", *(key for key, _, _ in study.items)]
    return "f.csv", encode_csv([header, *study.list_annotator_rows()]), {"transpose": True}


def write_annotator_keys(study):
    answers = {name: {key: votes[name] for key, _, votes in study.items if name in votes} for name in study.annotators}
    return "f.json", json.dumps(answers).encode(), {"transpose": True}


def write_headerless_matrix(study):
    return "f.csv", encode_csv(study.list_matrix_rows()), {"header_row": 0, "wide": ["*"]}


def write_headerless_transposed_matrix(study):
    rows = [row[1:] for row in study.list_annotator_rows()]
    return "f.csv", encode_csv(rows), {"header_row": 0, "transpose": True}


def write_plain_votes(study):
    records = [{"id": key, "text": text, "labels": list(votes.values())} for key, text, votes in study.items]
    return "f.jsonl", encode_json_lines(records), {"votes": "labels"}


def write_joined_votes(study):
    rows = [(key, text, "; ".join(votes.values())) for key, text, votes in study.items]
    return "f.csv", encode_csv([("id", "text", "labels"), *rows]), {"votes": "labels"}


def write_count_columns(study):
    header = ["id", "text", *(f"n_{label}" for label in study.labels)]
    rows = [[key, text, *map(list(votes.values()).count, study.labels)] for key, text, votes in study.items]
    return "f.csv", encode_csv([header, *rows]), {"counts": ["n_*"]}


def write_count_objects(study):
    records = [{"id": key, "text": text, "tally": Counter(votes.values())} for key, text, votes in study.items]
    return "f.jsonl", encode_json_lines(records), {"counts": ["tally"]}


NAMED_LAYOUTS = [
    write_long_table,
    write_wide_table,
    write_two_row_header,
    write_nested_records,
    write_vote_objects,
    write_votes_by_annotator,
    write_object_of_lists,
    write_parallel_lists,
    write_one_hot_table,
    write_transposed_table,
    write_annotator_keys,
]
# These number the items and the annotators.
HEADERLESS_LAYOUTS = [write_headerless_matrix, write_headerless_transposed_matrix]
ANONYMOUS_LAYOUTS = [write_plain_votes, write_joined_votes, write_count_columns, write_count_objects]
