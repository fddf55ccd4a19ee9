"""A corrupted file is either imported completely or rejected without any change to the database."""

import json
import os
import random

import pytest

from annotation.models import Annotator, Item, Judgment, Outcome, Project, Transfer
from annotation.workflow.importing.undo import undo_import
from taxonomy.errors import UserError
from tests.factories import export_bytes, import_content
from tests.formats import tool_exports
from tests.formats.files import ENCODERS_BY_FORMAT, compress_gzip

# Set FUZZ_TIMES above 1 to search for rarer bugs.
ITERATION_MULTIPLIER = int(os.environ.get("FUZZ_TIMES", 1))
ROWS = [["id", "text", "split", "annotator", "label", "secondary", "position", "document"]]
ROWS += [
    [f"t{item}", f"Café {item}", "dev", f"w{voter}", "AB"[voter], "C", str(item), "d"]
    for item in range(3)
    for voter in range(2)
]
SAMPLES = {
    **{f"long.{suffix}": lambda encode=encode: encode(ROWS) for suffix, encode in ENCODERS_BY_FORMAT.items()},
    "wide.csv": lambda: b"item,rater1,rater2\n1,1,2\n2,2,\n",
    "people.csv": lambda: b"annotator,group,age\nw0,a,30\nw1,b,40\n",
    "long.csv.gz": lambda: compress_gzip(ENCODERS_BY_FORMAT["csv"](ROWS)),
    "ours.csv": lambda: export_bytes("base"),
    "ours.jsonl": lambda: export_bytes("base", file_format="jsonl"),
    "lewidi.json": tool_exports.LEWIDI_FILE.encode,
    "studio.json": tool_exports.LABEL_STUDIO_EXPORT.encode,
    "potato.jsonl": lambda: tool_exports.POTATO_EXPORT,
    "doccano.jsonl": lambda: tool_exports.build_doccano_file(["A", "B"], [], ["Hard"]),
    "doccano.zip": lambda: tool_exports.DOCCANO_EXPORT,
    "turk.csv": lambda: tool_exports.MECHANICAL_TURK_EXPORTS[0],
}
SPECIAL_BYTES = [
    b"\0",
    b"\xff\xfe",
    b"\n",
    b"\r",
    b'"',
    b",",
    b"|",
    b"[",
    b"{",
    b"}",
    b"\\ud83d",
    b"\\u0000",
    b"9" * 30,
    b"1e999",
]
JSON_VALUES = [
    None,
    True,
    0,
    -1.5,
    10**30,
    "",
    " ",
    "a|b",
    "\x01",
    "x" * 300,
    [],
    {},
    [None],
    [[]],
    [{}],
    {"": {"": []}},
]


def mutate_bytes(data, generator):
    for _ in range(generator.choice([1, 1, 2, 5])):
        offset = generator.randrange(len(data) + 1)
        length = generator.choice([0, 1, 1, 3, 40, 10_000])
        replacement = generator.choice(
            [
                b"",
                generator.randbytes(1),
                generator.choice(SPECIAL_BYTES),
                data[generator.randrange(len(data) + 1) :][:length],
            ]
        )
        data = data[:offset] + replacement + data[offset + length :]
    return data


def mutate_json_value(value, generator):
    """Mutate the parsed JSON, because random byte changes rarely leave it valid."""
    if not (isinstance(value, dict | list) and value) or generator.random() < 0.15:
        return generator.choice(JSON_VALUES)
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutate_json_value(value[key], generator)
    return value


def mutate_file(name, data, generator):
    if ".json" not in name or generator.random() < 0.3:
        return mutate_bytes(data, generator)
    records = data.splitlines() if name.endswith(".jsonl") else [data]
    index = generator.randrange(len(records))
    records[index] = json.dumps(mutate_json_value(json.loads(records[index]), generator)).encode()
    return b"\n".join(records)


def count_rows():
    return [model.objects.count() for model in (Item, Judgment, Annotator, Outcome)]


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_file_is_imported_completely_or_rejected(rolled_back, name):
    import_content(ENCODERS_BY_FORMAT["csv"](ROWS), project="base")
    project = "base" if name == "people.csv" else "p"
    original_data = SAMPLES[name]()
    initial_counts = count_rows()
    generator = random.Random(name)
    with rolled_back():
        import_content(original_data, name, project)
    # Reading Excel or Parquet starts a subprocess, so those formats get fewer iterations.
    iteration_count = 4 if name.endswith(("xlsx", "parquet")) else 30
    for _ in range(ITERATION_MULTIPLIER * iteration_count):
        data = mutate_file(name, original_data, generator)
        with rolled_back():
            try:
                report = import_content(data, name, project)
            except UserError:
                assert (count_rows(), Project.objects.count(), Transfer.objects.count()) == (initial_counts, 1, 1), data
                continue
            assert count_rows()[:2] == [
                initial_counts[0] + report.new_items,
                initial_counts[1] + report.new_judgments,
            ], data
            assert import_content(data, name, project).transfer.changes is None, data
            if report.transfer.changes:
                undo_import(transfer=report.transfer)
            assert count_rows() == initial_counts, data
