import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.db.bulk import MIN_ROWS_TO_ANALYZE
from annotation.formats import spool
from annotation.formats.options import ColumnRole
from annotation.models import Annotator, Item, Judgment, Project, Revision
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.projects.project_setup import find_project
from taxonomy.errors import UserError
from tests.factories import build_votes_csv, get_agreement, get_final_labels, get_layer, import_content
from tests.formats.files import encode_workbook

pytestmark = pytest.mark.usefixtures("db")

VOTES_CSV = "id,text,annotator,label\n1,a,x,A\n1,a,y,A\n2,b,x,A\n2,b,y,B\n3,c,x,B\n3,c,y,B\n4,d,x,B\n4,d,y,B\n"


def test_reimport_creates_no_duplicates():
    import_content(VOTES_CSV)
    report = import_content(VOTES_CSV)
    assert (report.new_items, report.new_judgments, report.known_items, report.known_judgments) == (0, 0, 4, 8)
    assert get_agreement()["pairs"][0]["cohen_kappa"]["value"] == 0.5


def test_repeated_judgment_is_stored_and_reported_and_first_answer_counts():
    assert import_content(VOTES_CSV + "1,a,x,B\n").repeats == ["x on 1"]
    assert (Judgment.objects.count(), get_agreement()["judgments"], get_final_labels()["1"]) == (9, 8, "A")


def test_changed_answer_requires_update_and_creates_revision():
    import_content(VOTES_CSV)
    changed_csv = VOTES_CSV.replace("2,b,y,B", "2,b,y,A")
    with pytest.raises(UserError, match=r"The file would change 1 stored answer.* At line 5"):
        import_content(changed_csv)
    assert get_final_labels()["2"] == ""
    assert import_content(changed_csv, update=True).revised_judgments == 1
    assert (get_final_labels()["2"], Revision.objects.get().answer, get_agreement()["observed_agreement"]) == (
        "A",
        "B",
        1,
    )


def test_error_in_last_file_stores_nothing():
    files = [("a.csv", b"id,text,primary\n1,a,Sarcasm"), ("b.csv", b"id,text,primary\n2,b,Sarcasam")]
    with pytest.raises(UserError, match=r"b\.csv: “Sarcasam” is an unknown label\. Did you mean “Sarcasm”.* At line 2"):
        import_files(project_name="p", files=files, options=ImportOptions(layer_name="reasons"))
    assert not Project.objects.exists()


def test_dry_run_stores_nothing():
    assert (
        import_content(VOTES_CSV, dry_run=True)
        .format_summary()
        .startswith("Would import 4 new items and 8 new judgments")
    )
    assert not Project.objects.exists()


@pytest.mark.parametrize(
    ("content", "options", "expected_error"),
    [
        ("item,primary\n9,Noise", {"layer_name": "reasons"}, "no item “9”"),
        ("id,text\n1,another", {}, "already has another text"),
        ("item,annotator,label\n1,z,C", {}, "unknown label"),
        ("item,annotator,label\n1,z,C\n2,z,D", {}, "^None of these labels .* another --layer"),
        ("item,annotator,label\n1,x,A", {"by_model": True}, "is a person"),
        ("item,primary,secondary\n1,Noise,Noise", {"layer_name": "reasons"}, "must differ"),
        ("item,label\n1,A|B", {"layer_name": "topics"}, "--shape"),
    ],
)
def test_file_conflicting_with_project_is_rejected(content, options, expected_error):
    import_content(VOTES_CSV)
    with pytest.raises(UserError, match=expected_error):
        import_content(content, **options)
    assert (Item.objects.count(), Judgment.objects.count(), Annotator.objects.count()) == (4, 8, 2)


@pytest.mark.parametrize("is_combined_first", [True, False])
def test_ids_restarting_per_split_are_distinct_items_in_any_import_order(is_combined_first):
    files = [("train.csv", b"id,text\n1,a"), ("val.csv", b"id,text\n1,b")]
    batches = [files, files[:1], files[1:]]
    for batch in batches if is_combined_first else batches[::-1]:
        import_files(project_name="p", files=batch)
    assert sorted(Item.objects.values_list("split", "texts")) == [("dev", [["text", "b"]]), ("train", [["text", "a"]])]


def test_rows_without_ids_are_separate_items():
    assert import_content("Sentence,Label\nSame,A\nSame,B\n", "train.csv").duplicate_texts == 1
    assert get_final_labels() == {"train/1": "A", "train/2": "B"}


def test_spelling_variants_map_to_one_label():
    import_content("item,rater1,rater2,rater3\n1,Yes, yes ,YES\n2,1,1.0,1\n3,-1,−1,-1.0")
    assert (list(get_layer().guideline.labels_by_key), get_agreement()["observed_agreement"]) == (["-1", "1", "Yes"], 1)


def test_texts_can_be_imported_after_judgments():
    import_content("item,rater1\n1,A")
    import_content("id,text\n1,Hello")
    assert Item.objects.get().texts == [["text", "Hello"]]


def test_annotator_names_ignore_case_and_unicode_composition():
    import_content("item,annotator,label\n1,Zoë,A\n2,ZOE\u0308,A")
    import_content("item,annotator,label\n3,zoë,A")
    assert list(Annotator.objects.values_list("name", flat=True)) == ["Zoë"]


@pytest.mark.parametrize(
    ("row", "expected_error"), [("3,NaN,1", "--match NaN= "), ("3,-,1", "--match=-= "), ("3,#DIV/0!,1", "error")]
)
def test_missing_value_markers_are_rejected(row, expected_error):
    with pytest.raises(UserError, match=expected_error):
        import_content(f"item,rater1,rater2\n1,1,1E+00\n2,2,1\n{row}")
    assert import_content("item,rater1,rater2\n1,1,1E+00\n2,2,1").format_notes()[0] == "Labels found: 1, 2."


def test_project_name_accepts_non_latin_script():
    for _ in range(2):
        import_content(VOTES_CSV, project="مشروع")
    assert find_project("مشروع").items.count() == Item.objects.count() == 4


def test_errors_are_listed_with_line_numbers():
    rows = "".join(f"{number},a,Sarcasam\n" for number in range(7)) + "8,a,b,c\n,a,Noise\n"
    with pytest.raises(UserError) as exception_info:
        import_content(f"id,text,primary\n{rows}", layer_name="reasons")
    assert [line.split(". At ")[1] for line in str(exception_info.value).splitlines()] == [
        "line 9.",
        "line 10.",
        "line 2 (column “primary”), line 3, line 4 and 4 more.",
    ]
    with pytest.raises(UserError, match=r"--match.*line 6, line 7, line 8"):
        import_content(f"id,text,primary\n{rows}", layer_name="reasons", dry_run=True)


def test_matches_map_spellings_to_label_or_no_answer():
    matches = {"y": "Yes", "n/a": ""}
    assert (
        import_content(
            "item,rater1,rater2,rater3\n1,Y,Yes,N/A\n2,No,No,", read_options={"matches": matches}
        ).blank_answers
        == 1
    )
    assert (get_final_labels(), Judgment.objects.count()) == ({"1": "Yes", "2": "No"}, 4)
    assert list(get_layer().guideline.labels_by_key) == ["No", "Yes"]


def test_models_option_marks_only_named_annotator():
    with pytest.raises(UserError, match="no annotator “z”"):
        import_content(VOTES_CSV, read_options={"models": ("z",)})
    import_content(VOTES_CSV, read_options={"models": ("Y",)})
    assert (dict(Annotator.objects.values_list("name", "is_model")), get_final_labels()["2"]) == (
        {"x": False, "y": True},
        "A",
    )


@pytest.mark.parametrize("with_ids", [True, False])
def test_annotator_per_file_names_annotators_after_sheets(with_ids):
    sheets = {name: [["text", "label", "id" if with_ids else "n"], ["a", label, 1]] for name, label in ("xA", "yB")}
    if with_ids:
        with pytest.raises(UserError, match="--annotator-per-file"):
            import_content(encode_workbook(sheets), "f.xlsx")
    import_content(encode_workbook(sheets), "f.xlsx", read_options={"annotator_per_file": True})
    assert sorted(Item.objects.get().judgments.values_list("annotator__name", "answer")) == [("x", "A"), ("y", "B")]


def test_text_vote_and_attribute_files_share_options():
    files = [
        ("v.csv", b"n,who,vote\n1,x,A"),
        ("t.csv", b"n,Satz\n1,Hallo"),
        ("a.csv", b"who,team,age,mail\nX,red,30,x@y"),
    ]
    columns = {"team": ColumnRole.GROUP, "mail": ColumnRole.IGNORE}
    import_files(
        project_name="p", files=files, options=ImportOptions(id="n", text=("Satz",), annotator="who", columns=columns)
    )
    assert list(Judgment.objects.values_list("item__texts", "annotator__group", "annotator__attributes")) == [
        ([["Satz", "Hallo"]], "red", {"age": "30"})
    ]
    with pytest.raises(UserError, match="no column “Sazt”"):
        import_files(project_name="p", files=files, options=ImportOptions(id="n", text=("Sazt",), annotator="who"))


def test_stored_attributes_change_only_with_update():
    import_content(VOTES_CSV)
    import_content("annotator,group,age\nx,red,30")
    for update, expected in (
        (False, ("red", {"age": "30", "city": "Rome"})),
        (True, ("blue", {"age": "31", "city": "Rome"})),
    ):
        assert import_content("annotator,group,age,city\nx,blue,31,Rome", update=update).kept_attributes == (not update)
        assert Annotator.objects.values_list("group", "attributes").get(name="x") == expected


def test_corpus_spooled_to_disk_is_imported_with_interleaved_items(monkeypatch):
    monkeypatch.setattr(spool, "MAX_BUFFER_BYTES", 500)
    rows = [
        f"{item},Text {item},{item % 7},w{voter},{voter * item % 2},{voter + item % 2}"
        for voter in range(3)
        for item in range(1500)
    ]
    import_content("\n".join(["id,text,topic,annotator,label,device", *rows]))
    fields = ("item__key", "item__texts", "item__metadata", "annotator__name", "answer", "extra")
    stored_rows = []
    for key, texts, metadata, annotator, answer, extra in Judgment.objects.order_by("pk").values_list(*fields):
        stored_rows.append(f"{key},{texts[0][1]},{metadata['topic']},{annotator},{answer},{extra['device']}")
    assert stored_rows == rows


def test_failure_while_storing_rolls_back():
    def interrupt_after_judgments(step, fraction):
        if step == "Counting votes":
            assert Judgment.objects.count() == 8
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_content(VOTES_CSV, progress=interrupt_after_judgments)
    assert not Project.objects.exists()


def test_later_import_does_not_restore_erased_text():
    text = "Something that its author has taken down"
    import_content(f"id,text,annotator,label\n1,{text},x,A")
    erase_items(project=find_project("p"), keys=["1"])
    later_csv = (
        f"id,text,annotator,label,why\n1,{text},y,A,{text}\n1,{text},z,A,\n2,{text.upper()},y,A,\n3,Kept,y,A,Why"
    )
    assert import_content(later_csv).erased_items == 2
    assert dict(Item.objects.values_list("key", "texts")) == {"1": [], "2": [], "3": [["text", "Kept"]]}
    assert [extra for extra in Judgment.objects.values_list("extra", flat=True) if extra] == [{"why": "Why"}]
    assert Judgment.objects.count() == 5


def test_analyze_runs_only_after_large_import_on_postgresql(db):
    was_analyzed = []
    for item_count in (6, MIN_ROWS_TO_ANALYZE // 5):
        with CaptureQueriesContext(connection) as queries:
            import_content(build_votes_csv(item_count), project=f"p{item_count}")
        was_analyzed.append(any(query["sql"].startswith("ANALYZE") for query in queries))
    assert was_analyzed == [False, connection.vendor == "postgresql"]


def test_scale_from_a_file_has_at_most_101_points(db):
    rows = ["id,text,annotator,label", *(f"{rating},x,a,{rating}" for rating in range(102))]
    with pytest.raises(UserError, match="at most 101 points"):
        import_content("\n".join(rows), shape="scale")
    import_content("\n".join(rows[:-1]), shape="scale")
    assert len(get_layer().guideline.labels) == 101
