import hashlib
import io
import json
import re
from zipfile import ZipFile

import pandas
import pytest
import yaml

from annotation.formats.writers import card_markup
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.projects.project_setup import create_project, find_project, update_project
from taxonomy import yaml_file
from taxonomy.errors import UserError
from tests.factories import Study, get_agreement, import_content
from tests.studies import export_records, populate_study_history, read_export_bytes, read_zip_entries, run_export

pytestmark = pytest.mark.usefixtures("db")

MARKERS_BY_CATEGORY = {
    "names": ['"ana"', '"w0"'],
    "notes": ["a note on", "a question on", "a lead’s verdict", "a grudge"],
    "timings": [":24.6"],
    "attributes": ["a group", "an age"],
    "metadata": ["an author"],
}
EDGE_CASE_CSV = "id,text,split,annotator,label\n" + "".join(
    f"{key},{text},{split},{name},{label}\n"
    for key, text, split in [("007", "NA", "train"), ("1669700100971536389", "2020-01-01", "all"), ("3", "x", "Été/1")]
    for name, label in [("a", "0"), ("b", "1" if key == "007" else "0")]
)


def read_release_files(project="p", **options):
    files = read_zip_entries(read_export_bytes(build_release(project=find_project(project), **options)))
    return {name.removeprefix(f"{project}-release/"): data for name, data in files.items()}


def join_text_files(files):
    """Skip the Parquet files, which are compressed and have the same rows as the JSON Lines files."""
    return "\n".join(data.decode() for name, data in files.items() if not name.endswith(".parquet"))


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def extract_and_load(export, *config):
        ZipFile(io.BytesIO(read_export_bytes(export))).extractall(tmp_path)
        directory = tmp_path / export.file_name.removesuffix(".zip")
        return datasets.load_dataset(str(directory), *config, cache_dir=str(tmp_path / "cache"))

    return extract_and_load


@pytest.mark.parametrize("content", TABLE_CLASSES)
def test_pandas_reads_the_same_table_from_every_format(content):
    import_content(EDGE_CASE_CSV)
    string_columns = {"dtype": {"item": str, "text": str}}
    readers = {
        "csv": lambda file: pandas.read_csv(file, keep_default_na=False, **string_columns),
        "jsonl": lambda file: pandas.read_json(file, lines=True, **string_columns),
        "xlsx": lambda file: pandas.read_excel(file, engine="openpyxl", keep_default_na=False, **string_columns),
        "parquet": pandas.read_parquet,
    }
    rows = export_records(content=content)
    for file_format, read in readers.items():
        frame = read(io.BytesIO(read_export_bytes(run_export(content=content, file_format=file_format))))
        assert list(frame.columns) == list(rows[0])
        columns = ["item", "text", "guideline_version"]
        assert frame[columns].to_numpy().tolist() == [[row[name] for name in columns] for row in rows]


def test_datasets_loads_huggingface_export_and_release(load_dataset):
    import_content(EDGE_CASE_CSV)
    soft = load_dataset(run_export(content="soft", file_format="huggingface"))
    first_keys = {split: rows["item"][0] for split, rows in soft.items()}
    assert first_keys == {"train": "007", "all_2": "1669700100971536389", "ete_1": "3"}
    assert [soft["train"][0][name] for name in ("text", "label", "share.1")] == ["NA", None, 0.5]
    assert soft["all_2"][0]["text"] == "2020-01-01"
    # The one item of `train` is a tie, so the final labels have no such split.
    assert list(load_dataset(build_release(project=find_project("p")))) == ["all_2", "ete_1"]
    assert sum(load_dataset(build_release(project=find_project("p")), "votes-judgments").num_rows.values()) == 6


def test_release_has_checksums_guidelines_and_statistics(study):
    populate_study_history(study)
    files = read_release_files(keep=["notes"], licence="cc-by-4.0", authors=["Ana A.", "Raj & Co"])
    checksums = dict(reversed(line.split("  ")) for line in files.pop("SHA256SUMS").decode().splitlines())
    assert checksums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert yaml_file.parse_guideline(files["guidelines/reasons-v2.yaml"], "v2") == study.reasons.guideline
    assert "guidelines/reasons-v1.yaml" in files

    readme = files["README.md"].decode()
    assert yaml.safe_load(readme.split("---\n")[1])["license"] == "cc-by-4.0"
    for expected in (
        "| Every judgment | votes-judgments | 92 | 30 | 60 | 182 |",
        "**Model-labelled:** 2 of 182 judgments, and 0 final labels.",
        f"Fleiss’ κ was {get_agreement()['coefficients']['fleiss_kappa']['value']:.2f}",
        "not among the final labels: 3 items. On 1 of them a lead has let the disagreement stand.",
        "author = {Ana A. and Raj \\& Co}",
    ):
        assert expected in readme
    assert len(files["data/votes/judgments/dev.jsonl"].splitlines()) == 30


def test_release_bytes_do_not_depend_on_the_date(study, monkeypatch):
    expected = read_export_bytes(build_release(project=study.project))
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert read_export_bytes(build_release(project=study.project)) == expected


def test_release_includes_only_requested_personal_data(study):
    populate_study_history(study)
    all_markers = [marker for markers in MARKERS_BY_CATEGORY.values() for marker in markers]
    for category in (None, *MARKERS_BY_CATEGORY):
        text = join_text_files(read_release_files(keep=[category] if category else []))
        assert [marker for marker in all_markers if marker in text] == MARKERS_BY_CATEGORY.get(category, [])
        assert '"gpt"' in text


def test_no_format_leaks_omitted_data(study):
    populate_study_history(study)
    for layer in ("votes", "reasons"):
        for content, file_format in [*((name, "jsonl") for name in TABLE_CLASSES), ("judgments", "lewidi")]:
            export = run_export(layer, content, file_format, privacy={"anonymous": True, "ids_only": True})
            text = read_export_bytes(export).decode() + " ".join(export.notes)
            assert not re.search(r"\b(ana|raj|w[0-9]|thing number|a grudge|a phone|an age|an author)\b", text)
    assert "thing number" in join_text_files(read_release_files())
    assert "thing number" not in join_text_files(read_release_files(ids_only=True))


def test_pseudonyms_are_stable_within_a_project_and_differ_between_projects(study):
    def read_pseudonyms(project, path="data/votes/judgments/dev.jsonl"):
        return [json.loads(line)["annotator"] for line in read_release_files(project)[path].splitlines()[:5]]

    pseudonyms = read_pseudonyms("p")
    assert len(set(pseudonyms)) == 5
    assert pseudonyms == sorted(pseudonyms)
    import_content("id,annotator,label\nt0,a newcomer,1", round_name="late")
    assert read_pseudonyms("p") == pseudonyms
    Study("q")
    assert set(read_pseudonyms("q")).isdisjoint(pseudonyms)


def test_ids_only_release_imports_with_the_same_agreement(study):
    for name, data in read_release_files(ids_only=True).items():
        if re.match(r"data/votes/judgments/.*\.jsonl", name):
            import_content(data, name, project="q")
    assert get_agreement("q")["coefficients"] == get_agreement()["coefficients"]


def test_dataset_card_escapes_user_text(study):
    markup = "x\n---\nlicense: mit\n# [a](http://b) <img src=x> `c` *d* |"
    update_project(project=study.project, name=markup, content_warning=markup)
    readme = read_release_files(licence=markup, authors=["}\n```"])["README.md"].decode()
    _, front_matter, body = re.split(r"(?m)^---$", readme)
    assert yaml.safe_load(front_matter)["license"] == "other"
    assert yaml.safe_load(front_matter)["pretty_name"] == " ".join(markup.split())
    assert r"# x --- license: mit \# \[a\](http://b) \<img src=x\> \`c\` \*d\* \|" in body
    assert body.count("\n```") == 2
    assert [card_markup.escape_markdown(text) for text in ("- a", "1. a", "-1", "a_b", "_a_")] == [
        r"\- a",
        r"1\. a",
        "-1",
        "a_b",
        r"\_a\_",
    ]


def test_empty_or_unsupported_exports_are_rejected(study):
    with pytest.raises(UserError, match="needs judgments"):
        build_release(project=create_project(name="empty"))
    with pytest.raises(UserError, match=r"needs judgments.*“reasons” has none"):
        build_release(project=study.project, layers=["votes", "reasons"])
    with pytest.raises(UserError, match="empty directory"):
        run_export(file_format="huggingface", state="adjudicated")
    with pytest.raises(UserError, match="Export the judgments"):
        export_layer(layer=study.votes, content="final", file_format="lewidi")


def test_dataset_card_uses_category_read_pseudonyms(study):
    study.label_items(study.ana, study.start_round(), "Noise")
    readme = read_release_files()["README.md"].decode()
    assert re.search(r"\| Noise \| Sloppy annotation \|", readme)
