"""Import other tools' exports and LeWiDi's files."""

import json

import pytest

from annotation.models import Annotator, Item, Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.statistics import breakdown, select_judgments
from taxonomy.errors import UserError
from tests.factories import export_bytes, get_layer, import_content
from tests.formats.files import compress_zip
from tests.formats.tool_exports import (
    DOCCANO_EXPORT,
    ITEM_KEY,
    LABEL_STUDIO_EXPORT,
    LEWIDI_FILE,
    MECHANICAL_TURK_EXPORTS,
    POTATO_EXPORT,
    build_label_studio_annotation,
    build_label_studio_export,
    build_label_studio_result,
    build_lewidi_file,
    build_turk_batch,
)

pytestmark = pytest.mark.usefixtures("db")


def get_judgment_rows(*fields):
    return list(Judgment.objects.order_by("pk").values_list("item__key", "annotator__name", "answer", *fields))


def get_item_texts():
    return dict(Item.objects.values_list("key", "texts"))


def test_label_studio_imports_answers_and_skips_drafts():
    notes = import_content(LABEL_STUDIO_EXPORT, "project-1.json").format_notes()
    assert get_judgment_rows("seconds", "extra") == [
        (ITEM_KEY, "3", "Rude", 2.5, {"why": "The name"}),
        (ITEM_KEY, "raj@example.org", "Fine", None, None),
        (ITEM_KEY, "5", "", 2.5, None),
    ]
    assert Item.objects.get().metadata == {"task": 7, "label": "gold"}
    assert {"Drafts, left out: 1.", "Predictions, left out: 1."} < set(notes)


def test_label_studio_questions_are_ranked_by_name_not_by_order():
    paths = [["Ambiguity"], ["Ambiguity", "Sarcasm"]]
    annotation = build_label_studio_annotation(
        3,
        build_label_studio_result("secondary", choices=["Noise"]),
        build_label_studio_result("primary", taxonomy=paths),
    )
    import_content(build_label_studio_export(annotation, data={"review": "Hi"}), "f.json", layer_name="reasons")
    assert (get_judgment_rows(), get_item_texts()) == ([("7", "3", "Sarcasm|Noise")], {"7": [["review", "Hi"]]})
    with pytest.raises(UserError, match="without saying which is the primary"):
        import_content(
            build_label_studio_export(
                build_label_studio_annotation(4, build_label_studio_result("why", choices=["Noise", "Sarcasm"]))
            ),
            "f.json",
            layer_name="reasons",
        )


def test_label_option_is_required_with_several_questions():
    content = build_label_studio_export(
        build_label_studio_annotation(
            3, build_label_studio_result("tone", choices=["Rude"]), build_label_studio_result("stars", rating=4)
        )
    )
    with pytest.raises(UserError, match=r"--label.*tone, stars"):
        import_content(content, "f.json")
    import_content(content, "f.json", read_options={"label": ("stars",)})
    assert get_judgment_rows("extra") == [(ITEM_KEY, "3", "4", {"tone": ["Rude"]})]


def test_doccano_imports_one_annotator_per_file():
    import_content(DOCCANO_EXPORT, "3f2a.zip")
    assert get_judgment_rows("note") == [("1", "ana.b", "A|B", "Hard"), ("1", "raj", "B", ""), ("2", "raj", "A", "")]
    assert (get_layer().guideline.shape, Item.objects.get(key="2").metadata) == ("set", {"topic": "parting"})


def test_potato_answers_join_texts_from_another_file():
    files = [("annotations.jsonl", POTATO_EXPORT), ("items.jsonl", b'{"id": "t1", "text": "Hi"}')]
    import_files(project_name="p", files=files, options=ImportOptions(layer_name="reasons"))
    assert get_judgment_rows("annotator__is_model") == [
        ("t1", "ana", "Sarcasm|Noise", False),
        ("t1", "gpt", "Noise", True),
    ]
    assert get_item_texts() == {"t1": [["text", "Hi"]]}


@pytest.mark.parametrize("content", MECHANICAL_TURK_EXPORTS, ids=range(len(MECHANICAL_TURK_EXPORTS)))
def test_mechanical_turk_imports_answers_without_worker_ids(content):
    assert "Rejected assignments, left out: 1." in import_content(content).format_notes()
    assert [(key, *rest) for key, _, *rest in get_judgment_rows("seconds")] == [("H1", "yes", 12), ("H1", "no", 12)]
    assert get_item_texts() == {"H1": [["tweet", "Hi"]]}
    assert not any(secret in export_bytes() for secret in (b"WORKER", b"ASSIGNED"))


def test_worker_id_is_dropped_if_another_column_is_the_annotator():
    import_content(
        build_turk_batch(["Answer.label", "Answer.name"], ["yes", "Kim"]), read_options={"annotator": "name"}
    )
    assert get_judgment_rows("extra", "item__metadata") == [(*get_judgment_rows()[0], None, {})]


def test_worker_pseudonym_is_stable_within_a_project_only():
    for project in "ppq":
        import_content(MECHANICAL_TURK_EXPORTS[0], project=project)
    assert len({name for _, name, _ in get_judgment_rows()}) == Judgment.objects.count() == 4
    import_content("WorkerId,age\nA2WORKER0,30")
    assert Judgment.objects.order_by("pk")[0].annotator.attributes == {"age": "30"}


def test_lewidi_imports_dialogues_and_graded_votes():
    turns = json.dumps({"prev_agent": "_", "prev_user": "hello", "agent": "How can I help?", "user": "go away"})
    import_content(
        build_lewidi_file(turns, "Ann1,Ann2", "-2,1", hard_label="1", soft_label={"0": 0.5, "1": 0.5}), "f.json"
    )
    assert get_item_texts() == {
        "dev/1": [["1. user", "hello"], ["2. agent", "How can I help?"], ["3. user", "go away"]]
    }
    assert get_judgment_rows() == [("dev/1", "Ann1", "-2"), ("dev/1", "Ann2", "1")]


def test_lewidi_imports_named_texts_label_sets_and_explanations():
    import_content(LEWIDI_FILE, "f.json")
    assert get_item_texts() == {"dev/1": [["context", "كان الجو باردا"], ["statement", "ठंड थी"]]}
    assert get_judgment_rows("note") == [
        ("dev/1", "Ann1", "neutral", "Unsaid."),
        ("dev/1", "Ann2", "entailment|neutral", "Perhaps.\nIt follows."),
    ]
    assert Item.objects.get().metadata == {"source": "reddit", "lang": "en"}


@pytest.mark.parametrize("withheld", ["", {"Ann1": "", "Ann2": ""}])
def test_lewidi_imports_items_with_withheld_votes(withheld):
    report = import_content(build_lewidi_file("Hi", "Ann1,Ann2", withheld), "f.json")
    assert (report.new_items, report.new_judgments) == (1, 0)


def test_lewidi_annotator_file_accepts_trailing_commas():
    annotators_json = (
        '{\n"Ann1":{\n"Gender":"Male",\n"Age":"26",\n},\n"Ann2":{"Gender":"Male",},\n"Ann9":{"Age":"3",}\n}'
    )
    report = import_content(
        compress_zip({"X/X_annotators_meta.json": annotators_json, "X/X_dev.json": LEWIDI_FILE}), "X.zip"
    )
    assert dict(Annotator.objects.values_list("name", "attributes")) == {
        "Ann1": {"Gender": "Male", "Age": "26"},
        "Ann2": {"Gender": "Male"},
    }
    assert report.unknown_annotators == 1
    [agreement] = breakdown.compute_breakdown(select_judgments(layer=get_layer()), "annotator.Gender")
    assert (agreement["name"], agreement["judgments"]) == ("Male", 2)
