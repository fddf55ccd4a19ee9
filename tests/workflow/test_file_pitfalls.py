"""Common data corruption bugs of annotation tools, each tested from import to export."""

import json

import pytest

from annotation.models import Annotator, Item, Judgment
from annotation.workflow.guidelines import drafts, publishing
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import UserError
from tests.factories import (
    Study,
    build_votes_csv,
    export_bytes,
    get_agreement,
    get_final_labels,
    get_layer,
    import_content,
    parse_csv_rows,
)
from tests.formats.files import ENCODERS_BY_FORMAT

pytestmark = pytest.mark.usefixtures("db")


def export_jsonl_records(**options):
    return [json.loads(record) for record in export_bytes(file_format="jsonl", **options).splitlines()]


@pytest.mark.parametrize("file_format", ["csv", "json", "jsonl", "parquet"])
def test_large_integer_id_is_exported_as_exact_string(file_format):
    rows = [["id", "text", "label", "reply_to"], [1669700100971536389, "a", "x", 1669700100971536377]]
    import_content(ENCODERS_BY_FORMAT[file_format](rows), f"f.{file_format}")
    [record] = export_jsonl_records()
    assert (record["item"], record["meta.reply_to"]) == ("1669700100971536389", "1669700100971536377")


@pytest.mark.parametrize("file_format", ENCODERS_BY_FORMAT)
def test_texts_are_stored_and_exported_verbatim(file_format):
    texts = ["NA", "null", "<user> &amp; <url>", "a\u2028b", "=1+1", "+1", "-", "@ana", "'tis", " spaced\n"]
    import_content(
        ENCODERS_BY_FORMAT[file_format](
            [["id", "text", "label"], *([index, text, "N/A"] for index, text in enumerate(texts))]
        ),
        f"f.{file_format}",
    )
    assert [(record["text"], record["label"]) for record in export_jsonl_records()] == [(text, "N/A") for text in texts]
    import_content(export_bytes(), project="again")
    assert export_jsonl_records(project="again") == export_jsonl_records()


def test_conflicting_wide_files_require_separate_rounds():
    files = [("g2.csv", b"item,rater1,rater2\n1,B,A"), ("g3.csv", b"item,rater1,rater2\n1,A,B")]
    with pytest.raises(UserError, match="its own --round"):
        import_files(project_name="p", files=files)
    for name, content in files * 2:
        import_content(content, round_name=name[:2])
    assert sorted(Annotator.objects.values_list("name", flat=True)) == ["g3/rater1", "g3/rater2", "rater1", "rater2"]
    assert Judgment.objects.count() == 4


def test_hard_label_is_metadata_and_does_not_break_tie():
    import_content(
        json.dumps({"1": {"text": "a", "annotators": "A,B", "annotations": "0,1", "hard_label": "1"}}), "dev.json"
    )
    assert (get_final_labels(), Item.objects.get().metadata) == ({"dev/1": ""}, {"hard_label": "1"})


def test_reserved_column_names_do_not_overwrite_export_columns():
    import_content("id,text,annotator,label,round,source,note\n1,a,x,A,3,web,hm\n1,a,y,A,3,web,ok")
    row = parse_csv_rows(export_bytes())[0]
    assert [row[name] for name in ("round", "source", "note")] == ["import", "person", ""]
    assert [row[name] for name in ("meta.round", "meta.source", "extra.note")] == ["3", "web", "hm"]


def test_round_trip_preserves_agreement_and_overview_totals():
    import_content(build_votes_csv(), project="first")
    import_content(export_bytes("first"))
    assert get_agreement() == get_agreement("first") | {"project": "p"}
    study = Study(items=0)
    overview = study.create_client(study.adam).get("/p/p/").context["overview"]
    assert (overview.item_count, overview.vote_count, overview.voter_counts[False]) == (36, 180, 5)


def test_file_matches_after_labels_are_renamed_or_merged():
    content = "item,rater1,rater2\n1,A,A\n2,B,C\n3,B,B"
    import_content(content)
    original_coefficients = get_agreement()["coefficients"]
    publishing.rename_labels(layer=get_layer(), names={"A": "Apple"}, positive=None)
    assert import_content(content.replace("A", "apple")).known_judgments == 6
    assert get_agreement()["coefficients"] == original_coefficients
    drafts.retire_draft_label(layer=get_layer(), key="C", into="B")
    publishing.publish_guideline(layer=get_layer(), guideline=get_layer().draft_guideline)
    # The merge removes the only disagreement.
    assert (import_content(content).known_judgments, get_agreement()["observed_agreement"]) == (6, 1)
    with pytest.raises(UserError, match="“C” is retired"):
        import_content(content, round_name="later")


@pytest.mark.parametrize(
    ("pattern", "options", "expected_counts"),
    [
        ("newssd/*.csv", {}, (1049, 1049)),
        ("hs-brexit/*dev.json", {}, (168, 1008)),
        ("paraphrase/*.json", {}, (500, 2000)),
        ("textbook/krippendorff*.csv", {}, (12, 41)),
        ("annotation-paradigms/*g1.csv", {}, (200, 4000)),
        ("nli-taxonomy/*round1*", {"wide": ("a[12]",), "shape": "set"}, (400, 400)),
    ],
)
def test_real_corpus_imports_completely_and_idempotently(corpora, pattern, options, expected_counts):
    files = [(path.name, path.read_bytes()) for path in sorted(corpora.glob(pattern))]
    first_report, second_report = (
        import_files(project_name="p", files=files, options=ImportOptions(**options)) for _ in range(2)
    )
    assert (
        (first_report.new_items, first_report.new_judgments)
        == (second_report.known_items, second_report.known_judgments)
        == expected_counts
    )
    assert (Item.objects.count(), Judgment.objects.count()) == expected_counts


def test_duplicate_texts_without_ids_are_separate_items_and_reported():
    report = import_content("Sentence,Label\n" + "Read more,OBJ\n" * 6)
    assert (Item.objects.count(), report.duplicate_texts) == (6, 5)
