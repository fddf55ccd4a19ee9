"""Data written by a540cc1 keeps opening. README.md describes the fixtures.

These tests use only commands, HTTP and documented Python names, so a refactoring must not need to change them.
"""

import csv
import io
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from modeling.predictions import Predictions
from modeling.report import build_report
from modeling.snapshot import Snapshot
from tests.installation import Installation

FIXTURES = Path(__file__).with_name("a540cc1")
EXPECTED = json.loads(ZipFile(FIXTURES / "expected.zip").read("expected.json"))
BACKUP = FIXTURES / ("backup-postgresql.zip" if os.environ.get("DATABASE_URL") else "backup-sqlite.zip")
SOURCES = [
    "data-directory",
    pytest.param("backup", marks=pytest.mark.database),
    pytest.param("archive", marks=pytest.mark.database),
]
PASSWORD = "a long password"
CREATE_OWNER = f"""
from django.contrib.auth import get_user_model
get_user_model().objects.create_user("owner", password="{PASSWORD}", is_owner=True)
"""
UNLABELLED_TEXTS = {"new-1": "today the tea was lovely", "new-2": "honestly the fish was awful"}
# By table, the name of an archive column in a540cc1 and its later name.
RENAMED_COLUMNS = {
    "slot": {"wanted": "required_count"},
    "participant": {"right": "correct_count"},
    "auditentry": {"who": "actor"},
}
# By table, the columns that an upgrade recomputes.
DERIVED_COLUMNS = {
    "slot": {"wanted", "missing", "free", "was_complete"},
    "participant": {"share"},
    "round": {"size"},
    "layer": {"draft"},
    "referral": {"withdrawn_at"},
}


class OpenedStudy:
    """An installation that holds the released study, with a server and HTTP clients for it."""

    def __init__(self, installation, source, directory, api, browser):
        self.installation = installation
        self.source = source
        self.directory = directory
        self.api = api
        self.browser = browser

    def get_json(self, path):
        return self.api.get(path).raise_for_status().json()

    def get_results(self, path):
        return self.get_json(path)["results"]

    def get_page(self, path):
        return self.browser.get(f"/p/p/{path}").raise_for_status().text

    def read_tables(self):
        self.installation.run_command("archive", "p", "--out", self.directory / "current.zip")
        return read_archive_tables(self.directory / "current.zip")


def get_csrf_field(page):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken"\s+value="(\w+)"', page)[1]}


@contextmanager
def install_source(source, directory):
    installation = Installation(directory)
    if source == "data-directory":
        installation.env.pop("DATABASE_URL", None)
    with installation:
        if source == "data-directory":
            ZipFile(FIXTURES / "data-directory.zip").extractall(directory / "home")
        elif source == "backup":
            installation.run_command("restore", BACKUP)
        else:
            installation.run_command("upgrade")
            installation.run_command("shell", "-c", CREATE_OWNER)
            installation.run_command("unarchive", FIXTURES / "archive.zip")
        yield installation


@contextmanager
def open_study(source, directory):
    with install_source(source, directory) as installation:
        # An archive has no accounts or tokens.
        username = "owner" if source == "archive" else "adam"
        token = (
            installation.run_command("token", "p", "--write").stdout.strip() if source == "archive" else "example-token"
        )
        installation.start_server("--no-worker")
        headers = {"Authorization": f"Bearer {token}"}
        with (
            httpx.Client(base_url=f"{installation.url}/api/v1/projects/p/", headers=headers, timeout=120) as api,
            httpx.Client(base_url=installation.url, follow_redirects=True, timeout=120) as browser,
        ):
            credentials = {"username": username, "password": PASSWORD} | get_csrf_field(browser.get("/sign-in/").text)
            assert browser.post("/sign-in/", data=credentials).url.path != "/sign-in/"
            yield OpenedStudy(installation, source, directory, api, browser)


@pytest.fixture(scope="module", params=SOURCES)
def opened_study(request, tmp_path_factory):
    """Shared between tests, which must not change the study."""
    with open_study(request.param, tmp_path_factory.mktemp(request.param)) as study:
        yield study


def read_archive_tables(path):
    with ZipFile(path) as archive:
        tables = json.loads(archive.read("dissensus-archive.json"))["tables"]
        return {
            name: [
                dict(zip(table["columns"], json.loads(line), strict=True))
                for line in archive.read(f"tables/{name}.jsonl").splitlines()
            ]
            for name, table in tables.items()
        }


def get_column(row, table, column):
    return row[column] if column in row else row[RENAMED_COLUMNS[table][column]]


def select_released_keys(actual, expected):
    """Return `actual` without the dictionary keys that `expected` lacks, since a later version may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_released_keys(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [select_released_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_unchanged(actual, expected):
    assert select_released_keys(actual, expected) == expected


def get_expected_results(path):
    return EXPECTED["api"][path]["results"]


def parse_probabilities(content):
    rows = csv.DictReader(io.StringIO(content))
    return {row["item"]: [float(row["p(0)"]), float(row["p(1)"])] for row in rows}


def assert_released_probabilities(probabilities):
    """The tolerance allows for a CPU that computes in bf16."""
    expected = parse_probabilities(EXPECTED["files"]["prediction"])
    assert probabilities == {key: pytest.approx(values, abs=0.01) for key, values in expected.items()}


def test_items_judgments_and_resolutions_are_unchanged(opened_study):
    paths = [path for path in EXPECTED["api"] if path.startswith(("items/", "judgments/", "resolutions/"))]
    assert len(paths) == 9
    for path in paths:
        assert_unchanged(opened_study.get_results(path), get_expected_results(path))
    assert_unchanged(opened_study.get_results("annotators/")[:16], get_expected_results("annotators/"))


def test_every_archived_column_that_is_not_derived_is_unchanged(opened_study):
    current_tables = opened_study.read_tables()
    released_tables = read_archive_tables(FIXTURES / "archive.zip")
    assert len(released_tables) == 21
    for table, released_rows in released_tables.items():
        columns = released_rows[0].keys() - DERIVED_COLUMNS.get(table, set())
        if opened_study.source == "archive":
            # Loading an archive assigns new ids.
            columns = {column for column in columns if column != "id" and not column.endswith("_id")}
            columns -= {"cursor", "may_have_seen", "answers_seen"}
        current_rows = current_tables[table]
        if table in ("auditentry", "guidelineversion", "annotator"):
            current_rows = current_rows[: len(released_rows)]
        actual = [{column: get_column(row, table, column) for column in columns} for row in current_rows]
        assert actual == [{column: row[column] for column in columns} for row in released_rows], table


def test_only_the_stale_final_labels_change(opened_study):
    for layer in ("votes", "topics", "rating"):
        path = f"final-labels/?layer={layer}"
        assert_unchanged(opened_study.get_results(path), get_expected_results(path))
    path = "final-labels/?layer=reasons"
    released = {row["item"]: row["labels"] for row in get_expected_results(path)}
    corrections = {
        # The annotator was included again while the round was closed.
        "t14": ["Noise"],
        "t15": ["Sarcasm"],
        # One of two required answers, after the other annotator was removed.
        "t20": [],
        "t21": [],
        # Two annotators agree and the third skipped.
        "t26": ["Noise"],
    }
    assert {row["item"]: row["labels"] for row in opened_study.get_results(path)} == released | corrections


def test_a_single_answer_against_a_unanimous_pilot_is_queued(opened_study):
    queue_page = opened_study.get_page("adjudication/reasons/")
    assert "honestly the salad was delicious" in queue_page
    assert "honestly the salad was disgusting" not in queue_page


def test_slots_are_recomputed(opened_study):
    tables = opened_study.read_tables()
    missing_counts = {
        round["name"]: sorted(slot["missing"] for slot in tables["slot"] if slot["round_id"] == round["id"])
        for round in tables["round"]
    }
    assert missing_counts["Excluded while closed"] == [1, 1]
    assert missing_counts["Included while closed"] == [0, 0]
    assert missing_counts["Skipped"] == [0, 0]
    assert missing_counts["Extra 1"] == missing_counts["Extra 2"] == [0]
    assert missing_counts["Suggested"] == [0, 1]
    assert [referral["withdrawn_at"] is not None for referral in tables["referral"]] == [True, True, True]


def test_stale_decided_cases_are_removed_by_one_new_version(opened_study):
    *released_versions, new_version = opened_study.get_results("guidelines/")
    assert_unchanged(released_versions, get_expected_results("guidelines/"))
    cases = [(label["key"], case["item"]) for label in new_version["guideline"]["labels"] for case in label["cases"]]
    assert sorted(cases) == [("Analogy", "t38"), ("Sarcasm", "t2")]
    assert "Merged into" in opened_study.get_page("guideline/reasons/draft/publish/")


def test_experiments_keep_their_reports_and_every_file_downloads(opened_study):
    for experiment_id in range(1, 9):
        path = f"experiments/{experiment_id}/"
        assert_unchanged(opened_study.get_json(path), EXPECTED["api"][path])
        links = re.findall(rf'(?:href|src)="/p/p/({path}[^"#]+)', opened_study.get_page(path))
        links_by_kind = {re.sub(r"=[^&]*", "", link): unescape(link) for link in links if ".pdf" not in link}
        assert len(links_by_kind) > 3
        for link in links_by_kind.values():
            assert opened_study.get_page(link), link
    for name in ("model.zip", "snapshot.json"):
        assert opened_study.api.get(f"experiments/1/files/{name}").content == (FIXTURES / name).read_bytes()


def test_pages_show_the_stored_content(opened_study):
    expected_content = {
        "rounds/": "Excluded while closed",
        "import/": "with 2 final labels as decided",
        "audit/": "Excluded kim",
        "items/3/": "I read it literally.",
        "guideline/reasons/": "The praise is mocking.",
        "guideline/reasons/versions/": "Added more decided cases.",
        "agreement/?layer=reasons&round=Pilot": "kappa",
        "experiments/": "tiny",
    }
    assert [path for path, content in expected_content.items() if content not in opened_study.get_page(path)] == []
    for round_id, round in enumerate(get_expected_results("rounds/"), 1):
        assert round["name"] in opened_study.get_page(f"rounds/{round_id}/")
    imports = [record["result"] for record in opened_study.get_results("imports/")]
    assert_unchanged(imports, [record["result"] for record in get_expected_results("imports/")])


@pytest.mark.parametrize("source", SOURCES[:2])
def test_stored_files_open_and_the_last_import_can_be_undone(source, tmp_path):
    with open_study(source, tmp_path) as study:
        assert study.api.get("exports/7/file/").text == EXPECTED["files"]["export"]
        assert study.api.get("experiments/1/predictions/1/labels.csv").text == EXPECTED["files"]["prediction"]
        preview = study.browser.post("/p/p/import/uploads/1/", data=get_csrf_field(study.get_page("import/uploads/1/")))
        assert "today the pie was cold" in preview.text
        study.api.post("imports/8/undo/").raise_for_status()
        for path, response in EXPECTED["before_last_import"].items():
            assert_unchanged(study.get_results(path), response["results"])


@pytest.mark.parametrize("source", SOURCES)
def test_a_stored_model_predicts_the_same_probabilities(source, tmp_path):
    pytest.importorskip("transformers", reason="needs the train extra")
    (tmp_path / "new.csv").write_text("\n".join(["id,text", *map(",".join, UNLABELLED_TEXTS.items())]))
    with install_source(source, tmp_path) as installation:
        installation.run_command("predict", "p", 1, "new.csv", "--out", "labels.csv")
    assert_released_probabilities(parse_probabilities((tmp_path / "labels.csv").read_text()))


def test_a_snapshot_and_its_predictions_give_the_same_scores():
    snapshot = Snapshot.from_bytes((FIXTURES / "snapshot.json").read_bytes())
    predictions = Predictions.from_bytes((FIXTURES / "predictions.npz").read_bytes())
    assert snapshot.to_bytes() == (FIXTURES / "snapshot.json").read_bytes()
    [setting] = build_report(snapshot, "per-subtype", {"A++/A+": [predictions]})["settings"]
    [expected] = EXPECTED["api"]["experiments/1/"]["report"]["settings"]
    for score in ("micro_f1", "macro_f1", "cross_entropy", "js_divergence", "manhattan", "calibration_error"):
        assert setting["overall"][score]["mean"] == pytest.approx(expected["overall"][score]["mean"]), score


def test_training_continues_from_a_snapshot_and_a_model_file(tmp_path):
    pytest.importorskip("transformers", reason="needs the train extra")
    ZipFile(FIXTURES / "data-directory.zip").extractall(tmp_path)
    command = [sys.executable, "-m", "modeling", "experiment", FIXTURES / "snapshot.json", "per-subtype", "--json"]
    command += ["--encoder", "tiny", "--encoders", tmp_path / "encoders", "--start-from", FIXTURES / "model.zip"]
    command += ["--epochs", "1", "--out", tmp_path / "results"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    [setting] = json.loads(process.stdout)["settings"]
    assert (setting["name"], setting["train_items"]) == ("A++/A+", 32)
