import io
import json
import re

import openpyxl
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotation.formats.writers import WRITERS, TableWriter
from annotation.models import Item, Judgment
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting import judgments as long_table
from annotation.workflow.exporting import wide
from annotation.workflow.exporting.layer_export import get_export_formats
from annotation.workflow.guidelines import drafts
from taxonomy.errors import UserError
from tests.factories import build_votes_csv, export_bytes, get_agreement, import_content, parse_csv_rows
from tests.studies import export_records, populate_study_history, read_export_bytes, run_export

pytestmark = pytest.mark.usefixtures("db")

TEXTS = st.text(
    st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("='\"@,;\r\n\u2028"), min_size=1
)
VOTES = st.dictionaries(
    st.sampled_from(["@w0", "007", "a,b", "Zoë", "x.y"]), st.sampled_from(["-1", "=A", "'b", "N/A", "c,d"]), min_size=1
)
EDGE_CASE_TEXTS = ["=1+1", " \r\n", "_x0041_x0042_", "_x0041\x01", "NA", "1.0", "2020-01-01", "<r>&amp;\uffff"]
JUDGMENT_EXPORTS = [(content, name) for content in ("judgments", "wide") for name in get_export_formats(content)]
SINGLE_TABLE_EXPORTS = [(content, name) for content in ("judgments", "wide") for name in WRITERS]


def dump_project(project):
    items = Item.objects.filter(project__slug=project).values_list("key", "split", "texts")
    judgments = Judgment.objects.filter(item__project__slug=project)
    return sorted(items), sorted(judgments.values_list("item__key", "annotator__name", "annotator__is_model", "answer"))


@settings(max_examples=3)
@given(st.lists(st.tuples(TEXTS, st.sampled_from(["", "train", "dev"]), VOTES), min_size=3, max_size=30))
@example([(text, "dev", {"@w0": "=A", "007": "c,d", "a,b": "-1"}) for text in EDGE_CASE_TEXTS])
@pytest.mark.parametrize(("content", "file_format"), JUDGMENT_EXPORTS)
def test_export_round_trip_preserves_items_and_judgments(rolled_back, content, file_format, items):
    rows = [
        {"id": f"{split}/{10**18 + number}", "split": split, "text": text, "annotator": name, "label": label}
        for number, (text, split, votes) in enumerate(items)
        for name, label in votes.items()
    ]
    with rolled_back():
        import_content("\n".join(map(json.dumps, rows)), "f.jsonl")
        export = run_export(content=content, file_format=file_format)
        import_content(read_export_bytes(export), export.file_name, project="q")
        assert dump_project("q") == dump_project("p")
        assert get_agreement("q") == get_agreement() | {"project": "q"}
        assert sorted(texts[0][1] for _, _, texts in dump_project("q")[0]) == sorted(text for text, _, _ in items)


@pytest.mark.parametrize(("content", "file_format"), SINGLE_TABLE_EXPORTS)
def test_round_trip_preserves_rounds_skips_blind_answers_and_exclusions(study, content, file_format):
    round = study.start_round(study.ana, study.lea)
    study.label_items(study.ana, round, "Sarcasm|Noise", "Noise", "Swearing", None)
    first_item_id, *_ = study.label_items(study.lea, round, "Analogy", "Noise", "Swearing", "Noise")
    study.save_answer(study.lea, round, first_item_id, ["Sarcasm"], revision=1)
    import_content("id,annotator,label\nt1,x,Noise\nt1,x,Analogy\nt2,x,Noise", layer_name="reasons", round_name="old")
    import_content("id,annotator,label\nt1,gpt,Noise", layer_name="reasons", round_name="old", by_model=True)
    study.project.annotators.filter(name="x").update(exclusion="Careless")
    export = run_export("reasons", content, file_format)
    data = read_export_bytes(export)
    import_content(data, export.file_name, project="q")
    assert get_agreement("q", "reasons", round.name) == get_agreement("p", "reasons", round.name) | {"project": "q"}

    def dump_records(project):
        # `agreement_level` comes from the votes layer, which was not imported.
        return sorted(json.dumps(row | {"agreement_level": ""}) for row in export_records("reasons", project=project))

    assert dump_records("q") == dump_records("p")
    assert import_content(data, export.file_name).known_judgments == 12


def test_spreadsheet_formulas_are_escaped_and_numbers_are_not():
    import_content("id,text,label\n1669700100971536389,=1+1,-2\n2,'quoted,-2\n3,@you,-2")
    assert [(row["text"], row["label"]) for row in parse_csv_rows(export_bytes())] == [
        ("'=1+1", "-2"),
        ("''quoted", "-2"),
        ("'@you", "-2"),
    ]
    assert export_records()[0]["text"] == "=1+1"
    cells = openpyxl.load_workbook(io.BytesIO(export_bytes(file_format="xlsx"))).active[2]
    assert [(cell.data_type, cell.value) for cell in (cells[0], cells[3])] == [
        ("s", "1669700100971536389"),
        ("s", "=1+1"),
    ]


def test_excel_limits_raise_instead_of_truncating(monkeypatch):
    import_content(f"id,text,label\nshort,a,x\nlong,{'😀' * 17_000},x")
    with pytest.raises(UserError, match="“text” of the item “long”"):
        run_export(file_format="xlsx")
    monkeypatch.setitem(WRITERS, "xlsx", TableWriter("Excel", "", "excel", max_rows=1))
    with pytest.raises(UserError, match="Excel holds 1 rows"):
        run_export(file_format="xlsx")


def test_large_metadata_number_is_exported_unchanged():
    import_content('{"id": 1, "text": "a", "label": "x", "size": 1e30}', "f.jsonl")
    assert export_records()[0]["meta.size"] == 1e30
    assert json.loads(export_bytes(file_format="lewidi"))["1"]["other_info"]["size"] == 1e30
    copy = load_archive(file=write_archive(project=Item.objects.get().project).file, name="q")
    assert float(copy.items.get().metadata["size"]) == 1e30


def test_round_trip_preserves_annotator_attributes(study):
    study.project.annotators.filter(name="w0").update(group="linguists", attributes={"age": "31"})
    import_content(export_bytes(), project="q")
    assert {(row["group"], row["annotator.age"]) for row in export_records(project="q")} == {
        ("linguists", "31"),
        (None, None),
    }


def test_imported_columns_do_not_overwrite_export_columns():
    import_content("id,text,annotator,label,source,status\n1,a,x,A,web,early\n1,a,y,A,web,late")
    rows = [
        (row["source"], row["status"], row["meta.source"], row["extra.status"])
        for row in parse_csv_rows(export_bytes())
    ]
    assert rows == [("person", "labelled", "web", "early"), ("person", "labelled", "web", "late")]


def test_final_labels_have_sources_and_omitted_items_are_counted(study):
    round = study.start_round(items=3)
    decided_id, *_ = study.label_items(study.ana, round, "Sarcasm", "Noise|Swearing", "Analogy")
    study.label_items(study.raj, round, "Swearing", "Noise|Swearing", "Noise")
    study.adjudicate_item(decided_id, "Word_Play", reason="A pun")
    columns = ("label", "secondary", "category", "agreement_level", "source", "reason")
    export = run_export("reasons", "final", "csv")
    assert sorted(tuple(row[name] for name in columns) for row in parse_csv_rows(read_export_bytes(export))) == [
        ("Noise", "Swearing", "Sloppy_Annotation", "A0", "person", ""),
        ("Word_Play", "", "Ambiguity", "A0", "adjudication", "A pun"),
    ]
    assert export.counts == {"judgments": 6, "final": 2, "unresolved": 1, "standing": 0, "unjudged": 33, "rows": 2}
    assert export.notes == ["Unresolved items left out: 1.", "Items with no label in this layer: 33."]
    assert [row["label"] for row in export_records("reasons", "final", state="unresolved")] == [None]


def get_nonzero_shares(row):
    return {name: value for name, value in row.items() if "share." in name and value}


def test_soft_labels_keep_ties_resolve_merges_and_mark_model_votes(study):
    votes = "id,annotator,label\nt1,a,Sarcasm\nt1,b,Analogy\nt1,c,Noise\nt1,d,Swearing\nt2,a,Noise"
    import_content(votes, layer_name="reasons", round_name="first", by_model=True)
    study.adjudicate_item(Item.objects.get(key="t2").pk, "Sarcasm")
    layer = study.reasons
    drafts.retire_draft_label(layer=layer, key="Analogy", into="Sarcasm")
    drafts.publish_draft(
        layer=layer, note="Merged", expected_fingerprint=drafts.compute_draft_fingerprint(layer.draft_guideline)
    )
    tied, decided = export_records("reasons", "soft")
    assert (tied["label"], tied["votes"]) == (None, 4)
    assert "share.Analogy" not in tied
    assert get_nonzero_shares(tied) == {
        "share.Sarcasm": 0.5,
        "share.Swearing": 0.25,
        "share.Noise": 0.25,
        "category_share.Ambiguity": 0.5,
        "category_share.Subjectivity": 0.25,
        "category_share.Sloppy_Annotation": 0.25,
    }
    assert (decided["label"], decided["source"]) == ("Sarcasm", "adjudication")
    assert (decided["votes_source"], decided["share.Noise"]) == ("model", 1)
    assert import_content(export_bytes(layer="reasons", content="soft"), project="q").new_judgments == 1


def test_set_label_shares_are_fractions_of_annotators():
    import_content("id,text,annotator,label\n1,a,x,A|B\n1,a,y,A", read_options={"shape": "set"})
    assert get_nonzero_shares(export_records(content="soft")[0]) == {"share.A": 1, "share.B": 0.5}
    assert json.loads(export_bytes(file_format="lewidi"))["1"]["annotations"] == {"x": "A,B", "y": "A"}


def test_filters_apply_to_every_content(study):
    import_content("id,annotator,label\nt0,late,1\nt18,late,1\nt2,late,1", round_name="Late")

    def export_keys(content, **filters):
        return sorted({row["item"] for row in export_records(content=content, **filters)})

    for content in ("judgments", "wide", "soft"):
        assert export_keys(content, round="late") == ["t0", "t18", "t2"]
        assert export_keys(content, round="Late", split="dev") == ["t18"]
        assert export_keys(content, state="conflict") == export_keys(content, state="unresolved") == ["t2"]
        assert len(export_keys(content, state="resolved")) == 35
        assert export_keys(content, state="adjudicated") == []
    assert export_keys("final", round="Late") == ["t0", "t18"]
    assert [(row["votes"], row["share.1"]) for row in export_records(content="soft", round="Late")] == [(1, 1)] * 3
    assert run_export(round="Late", split="dev").counts["judgments"] == 1


@pytest.mark.parametrize(
    ("name", "message"), [("round", "rounds are: import"), ("split", "dev, test"), ("state", "one of")]
)
def test_unknown_filter_value_is_rejected(study, name, message):
    with pytest.raises(UserError, match=message):
        run_export(**{name: "nope"})


@pytest.mark.parametrize("content", ["judgments", "wide"])
def test_batch_size_does_not_change_output(study, monkeypatch, content):
    expected = read_export_bytes(run_export(content=content, privacy={"anonymous": True}))
    for module in (long_table, wide):
        monkeypatch.setattr(module, "BATCH_SIZE", 3)
    monkeypatch.setattr(wide, "ANNOTATORS_PER_GROUP", 2)
    assert read_export_bytes(run_export(content=content, privacy={"anonymous": True})) == expected


def test_wide_table_rejects_too_many_annotators(study, monkeypatch):
    monkeypatch.setattr(wide, "MAX_ANNOTATORS", 4)
    with pytest.raises(UserError, match="up to 4 of them, not 5"):
        run_export(content="wide")


def test_lewidi_export_nests_a_soft_label_for_each_label_of_a_set(db):
    import_content("id,text,annotator,label\n1,x,a,n|e\n1,x,b,n", shape="set")
    content = export_bytes(file_format="lewidi")
    assert json.loads(content)["1"]["soft_label"] == {"e": {"0": 0.5, "1": 0.5}, "n": {"0": 0, "1": 1}}
    import_content(content, "f.json", project="copy")
    assert get_agreement("copy")["coefficients"] == get_agreement()["coefficients"]


def test_lewidi_export_has_standard_fields_and_notes_omissions(study):
    populate_study_history(study)
    export = run_export(file_format="lewidi", split="train")
    entry = json.loads(read_export_bytes(export))["t3"]
    assert entry | {"other_info": entry["other_info"]["dissensus"]["agreement_level"]} == {
        "annotation task": "Votes",
        "text": "What a fool thing number 3",
        "split": "train",
        "lang": "",
        "number of annotators": 4,
        "annotators": "w0,w1,w2,w3",
        "number of annotations": 4,
        "annotations": {"w0": "1", "w1": "1", "w2": "1", "w3": "0"},
        "soft_label": {"0": 0.25, "1": 0.75},
        "hard_label": "1",
        "other_info": "A+",
    }
    assert export.content_summary == "72 judgments"
    assert export.notes[1].endswith(": 20.")


@pytest.mark.parametrize("corpus", ["hs-brexit", "paraphrase"])
def test_lewidi_round_trip_preserves_ids_and_votes(corpora, corpus):
    [path] = (corpora / corpus).glob("*_dev.json")
    import_content(path.read_bytes(), path.name)

    def parse_entries(data):
        entries = {}
        for key, entry in json.loads(data).items():
            soft_label = {label: round(share, 2) for label, share in entry["soft_label"].items() if share}
            entries[key] = (entry["text"], entry["lang"], soft_label)
        return entries

    assert parse_entries(read_export_bytes(run_export(file_format="lewidi", split="dev"))) == parse_entries(
        path.read_bytes()
    )


@pytest.mark.once
@pytest.mark.parametrize("content", ["judgments", "wide", "final", "soft"])
def test_sqlite_batch_queries_use_item_indexes(db, content):
    import_content(build_votes_csv(600))
    with CaptureQueriesContext(connection) as queries:
        export_bytes(content=content)
    batch_queries = [query["sql"] for query in queries if re.search(r" IN \((\d+, ){100}", query["sql"])]
    plans = [row[-1] for sql in batch_queries for row in connection.connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert plans
    assert [plan for plan in plans if not re.search(r"(item_id|rowid)=\?|TEMP B-TREE", plan)] == []
