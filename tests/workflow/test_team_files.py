"""Importing hand-made spreadsheets: one per annotator, without ids, or with typed labels."""

import json

import pytest
from django.core.management import CommandError, call_command

from annotation.models import Annotator, Item, Judgment
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES, PrivacyOptions
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from tests.factories import export_bytes, get_layer, import_content, parse_csv_rows
from tests.formats.files import compress_zip, encode_workbook
from tests.studies import read_export_bytes

pytestmark = pytest.mark.usefixtures("db")

PER_FILE = {"annotator_per_file": True}
HEADER = ["ID", "Text", "Label", "Comment", "Hard", "Domain"]
TEAM_SHEETS = {
    "Notes": [["Read this first"]],
    "Ana": [
        HEADER,
        [1, "a", "x", "hers", "", "news"],
        [2, "b", "y", "", "yes", "web"],
        [3, "c", "", "no idea", "", ""],
    ],
    "Raj": [HEADER, [1, "a", "y", "his", "", "news"], [2, "b", "x", "", "no", "web"]],
}


def export_columns(*names):
    return [tuple(row[name] for name in names) for row in parse_csv_rows(export_bytes())]


def test_columns_are_assigned_to_judgments_or_items():
    report = import_content(encode_workbook(TEAM_SHEETS), "team.xlsx", read_options=PER_FILE)
    assert export_columns("annotator", "text", "status", "extra.Comment", "extra.Hard", "meta.Domain") == [
        ("Ana", "a", "labelled", "hers", "", "news"),
        ("Raj", "a", "labelled", "his", "", "news"),
        ("Ana", "b", "labelled", "", "yes", "web"),
        ("Raj", "b", "labelled", "", "no", "web"),
        ("Ana", "c", "skipped", "no idea", "", ""),
    ]
    assert "Sheets of team.xlsx that were not read: Notes. Choose one with --sheet." in report.format_notes()
    assert import_content(encode_workbook(TEAM_SHEETS), "team.xlsx", read_options=PER_FILE).completed_items == 0


def test_judgment_columns_of_later_annotator_are_preserved():
    for sheet in ("Ana", "Raj"):
        import_content(encode_workbook(TEAM_SHEETS), "team.xlsx", read_options=PER_FILE | {"sheet": sheet})
    assert export_columns("annotator", "extra.Comment")[:2] == [("Ana", "hers"), ("Raj", "his")]
    assert export_columns("annotator", "extra.Hard")[3] == ("Raj", "no")


@pytest.mark.parametrize("update", [False, True])
def test_conflicting_sheets_without_annotator_are_rejected_with_all_rows(update):
    with pytest.raises(UserError, match=r" --annotator-per-file\. At row 2, row 3\.$"):
        import_content(encode_workbook(TEAM_SHEETS), "team.xlsx", update=update)


@pytest.mark.parametrize(
    "paths",
    [
        ["ana/labels.csv", "raj/labels.csv"],
        ["all/ana/first.csv", "all/raj/first.csv", "all/ana/second.csv", "all/raj/second.csv"],
        ["first/ana.csv", "first/raj.csv", "second/ana.csv", "second/raj.csv"],
    ],
)
def test_distinguishing_path_component_names_annotator(paths):
    files = {path: f"id,label\n{'second' in path},{'ana' in path}" for path in paths}
    assert import_content(compress_zip(files), "team.zip", read_options=PER_FILE).new_judgments == len(paths)
    assert set(export_columns("annotator", "label")) == {("ana", "True"), ("raj", "False")}


def test_command_distinguishes_equal_file_names_and_rejects_repeated_option(tmp_path):
    paths = [tmp_path / name / "labels.csv" for name in ("ana", "raj")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("id,label\n1,x")
    call_command("import", "p", *paths, "--annotator-per-file")
    assert export_columns("annotator") == [("ana",), ("raj",)]
    with pytest.raises(CommandError, match="given twice"):
        call_command("import", "p", *paths, "--round", "a", "--round", "b")


def test_wide_option_accepts_several_patterns():
    options = ImportOptions.from_arguments({"wide": ["Ana", "Raj"]})
    import_files(project_name="p", files=[("f.csv", b"id,text,Ana,Raj\n1,a,x,y")], options=options)
    assert export_columns("annotator", "label") == [("Ana", "x"), ("Raj", "y")]


@pytest.mark.parametrize("mapping", [{"id": "text"}, {"id": "text", "text": ("text",)}])
def test_text_as_id_merges_equal_texts_under_hashed_key(mapping):
    for project in "pq":
        import_content(
            "text,annotator,label\nalpha,ana,x\nbeta,ana,x\nalpha,raj,y", project=project, read_options=mapping
        )
    assert import_content("text,annotator,label\nbeta,raj,x", "later.csv", read_options=mapping).known_items == 1
    assert sorted(export_columns("text", "annotator")) == [
        (text, annotator) for text in ("alpha", "beta") for annotator in ("ana", "raj")
    ]
    keys = set(Item.objects.values_list("key", flat=True))
    assert len(keys) == 4
    assert not any("alpha" in key for key in keys)


def test_numeric_id_column_with_text_like_name_is_not_a_text():
    import_content("post,annotator,label\n17,ana,x", read_options={"id": "post"})
    assert list(Item.objects.values_list("key", "texts")) == [("17", [])]


def test_column_name_variants_map_to_one_field():
    import_content("ID,Text,Label,Source site\n1,a,x,web")
    import_content("id,text,label,source_site\n2,b,x,news")
    assert export_columns("text", "meta.Source site") == [("a", "web"), ("b", "news")]


def test_guessed_encoding_is_reported():
    content = "text,label\nUn café,x"
    assert "Read as Windows-1252: file.csv." in " ".join(
        import_content(content.encode("cp1252"), dry_run=True).format_notes()
    )
    assert "1252" not in " ".join(import_content(content).format_notes())


def test_inferred_scale_includes_unused_intermediate_points():
    import_content("id,label\n1,1\n2,2\n3,5", read_options={"shape": Shape.SCALE})
    assert import_content("id,label\n4,3").new_judgments == 1
    with pytest.raises(UserError, match=r"no point 6, only 1, 2, 3, 4, 5\. Add it to the guideline"):
        import_content("id,label\n5,6")


def test_spreadsheet_error_is_not_a_label():
    content = "id,label\n1,yes\n2,N/A\n3,#N/A"
    with pytest.raises(UserError, match=r"“#N/A” is a spreadsheet's error.* line 4"):
        import_content(content)
    assert import_content(content, read_options={"matches": {"#N/A": ""}}).new_labels == ["N/A", "yes"]


def test_commas_and_semicolons_split_sets_unless_part_of_label():
    import_content('id,label\n1,"a, b"\n2,"b, a"\n3,a;b\n4,a', read_options={"shape": Shape.SET})
    import_content('id,label\n5,"b,a"')
    assert export_columns("label") == [("a|b",), ("a|b",), ("a|b",), ("a",), ("a|b",)]
    for content in ('id,label\n1,"a|yes, mild"\n2,"yes, mild"', 'id,label\n3,"yes, mild"'):
        import_content(content, project="q", read_options={"shape": Shape.SET})
    assert list(get_layer("q").guideline.labels_by_key) == ["a", "yes, mild"]


def test_lewidi_annotator_fields_are_not_item_metadata():
    other_info = {"annotators group": "g1,g2", "explanations": ["one", "two", "three"], "source": "web"}
    entry = {"text": "a", "annotators": "A,B", "annotations": {"A": "x,y", "B": "x"}, "other_info": other_info}
    import_content(json.dumps({"1": entry}), "f.json")
    assert Item.objects.get().metadata == {"source": "web"}
    assert list(Judgment.objects.order_by("pk").values_list("note", flat=True)) == ["one\ntwo", "three"]
    assert sorted(Annotator.objects.values_list("group", flat=True)) == ["g1", "g2"]


@pytest.mark.parametrize("file_format", ["csv", "lewidi"])
def test_keep_metadata_exports_no_other_personal_data(file_format):
    content = b"id,text,Ana Lee,Raj,raj_sure,explanations,lead_time,domain\n1,a,x,y,sure,because,24.6,news"
    import_content(content)
    import_files(project_name="p", files=[("f.csv", content)], options=ImportOptions(wide=("Ana Lee", "Raj")))

    def find_exported_markers(*keep):
        privacy = PrivacyOptions(anonymous=True, keep=keep)
        export = export_layer(layer=get_layer(), content="judgments", file_format=file_format, privacy=privacy)
        exported_text = read_export_bytes(export).decode()
        return [marker for marker in ("Ana", "raj_sure", "because", "24.6", "news") if marker in exported_text]

    assert (find_exported_markers("metadata"), find_exported_markers("metadata", "notes")) == (
        ["news"],
        ["because", "news"],
    )
    assert len(find_exported_markers(*PERSONAL_DATA_TITLES)) == 5
