"""Tables and figures, from predictions in which one setting is better by construction."""

import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from modeling.recipes import build_evaluation
from modeling.report import build_report
from modeling.results.files import build_predictions_csv, get_report_file_builders
from modeling.results.tables import TABLES
from modeling.results.terminal import format_report_text
from taxonomy.guideline import Guideline
from tests.latex import compile_latex_tables
from tests.modeling.corpora import REASONS, build_example, build_test_snapshot
from tests.modeling.predictions import build_predictions

UNSAFE_TEXT = "=1+1 \\input{x} <b>$_$ [red]"
GUIDELINE = Guideline.model_validate_json(
    REASONS.model_dump_json().replace('"name":"Ambiguity"', '"name":"=1+1 \\\\input{x} <b>$_$ [red]"')
)
TEST_EXAMPLES = [build_example(f"s{index}", "test", 2, 3, reasons=("Sarcasm",)) for index in range(40)]
TEST_EXAMPLES += [build_example(f"c{index}", "test", 1, 4, reasons=("No_context",)) for index in range(10)]
SNAPSHOT = replace(
    build_test_snapshot(
        build_example("a", "train", 5), build_example("b", "train", 0, 5), *TEST_EXAMPLES, reasons=GUIDELINE
    ),
    reasons_by_model=50,
)


def build_runs(*correct_counts):
    """Return one run for each count. It classifies that many leading test items correctly."""
    return [
        build_predictions(**{example.key: 0.8 if index < count else 0.3 for index, example in enumerate(TEST_EXAMPLES)})
        for count in correct_counts
    ]


RUNS = {"A++/A+": build_runs(10, 11, 12, 13, 14), "A++/A+/A0": build_runs(30, 31, 32, 33, 34)}
MIX_REPORT = build_report(SNAPSHOT, "training-mix", RUNS)
SUBTYPES_REPORT = build_report(SNAPSHOT, "per-subtype", RUNS)


def parse_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def test_comparison_table_marks_winner_only_on_large_slices():
    table = TABLES["comparison"](MIX_REPORT)
    assert table.to_text_rows()[:2] == [
        ["a. A++/A+", "2", "30.00 ± 3.95 [18.1 to 45.4]", "0.00 ± 0.00* [0.0 to 27.8]", "24.00 ± 3.16 [14.3 to 37.4]"],
        [
            "b. A++/A+/A0",
            "2",
            "80.00 ± 3.95 (a) [65.2 to 89.5]",
            "0.00 ± 0.00* [0.0 to 27.8]",
            "64.00 ± 3.16 (a) [50.1 to 75.9]",
        ],
    ]
    notes = " ".join(table.footnotes)
    for phrase in ("corrected for 2 comparisons", "not tested on Missing information: fewer than 30", "Model-labelled"):
        assert phrase in notes
    assert r"$80.00_{\pm 3.95}^{\mathrm{a}}$" in table.to_latex().decode()
    row = parse_csv(table.to_csv())[1]
    assert (float(row["All test items"]), row["All test items n"], row["All test items beats"]) == (0.64, "50", "a")


def test_comparison_with_too_few_seeds_has_note_and_no_marks():
    report = build_report(SNAPSHOT, "training-mix", {name: runs[:4] for name, runs in RUNS.items()})
    assert "(a)" not in format_report_text(report)
    assert "the test needs 5 or more seeds" in format_report_text(report)


@pytest.mark.parametrize("report", [MIX_REPORT, SUBTYPES_REPORT], ids=["mix", "subtypes"])
def test_user_text_is_escaped_in_every_file(report):
    files = {name: build_file() for name, build_file in get_report_file_builders(report).items()}
    assert UNSAFE_TEXT in format_report_text(report)
    assert {name.split(".")[1] for name in files} == {"json", "csv", "tex", "svg", "pdf"}
    for name, data in files.items():
        if name.endswith(".csv"):
            assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(data.decode())) for cell in row)
        elif name.endswith(".tex"):
            assert rb"\input" not in data
        elif name.endswith(".svg"):
            assert ElementTree.fromstring(data).find(".//{*}b") is None
        elif name.endswith(".pdf"):
            assert data.startswith(b"%PDF")
    compile_latex_tables([data for name, data in files.items() if name.endswith(".tex")])


@pytest.mark.parametrize("recipe", ["per-subtype", "training-mix"])
def test_files_render_without_reasons(recipe):
    report = build_report(replace(SNAPSHOT, reasons=None), recipe, RUNS)
    assert all(
        build_file() for name, build_file in get_report_file_builders(report).items() if not name.endswith(".pdf")
    )
    assert "a0-against-a-plus.svg" not in get_report_file_builders(report)


def test_predictions_csv_reproduces_table_scores():
    content = build_predictions_csv(build_evaluation(SNAPSHOT, "training-mix", RUNS))
    rows = [row for row in parse_csv(content) if row["setting"] == "A++/A+/A0"]
    assert sum(row["final"] == row["predicted"] for row in rows) / len(rows) == 0.64
    assert [rows[-1][column] for column in ("seed", "item", "primary", "p(yes)")] == ["5", "c9", "No_context", "0.3"]
