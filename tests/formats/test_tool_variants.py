"""Import the less common exports of other tools: flat, split into files, or from older versions."""

import json

import pytest

from annotation.models import Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from taxonomy.errors import UserError
from tests.factories import get_agreement, get_layer, import_content
from tests.formats.files import encode_csv, encode_json_lines
from tests.formats.tool_exports import build_label_studio_annotation, build_label_studio_result

pytestmark = pytest.mark.usefixtures("db")

TEXTS = ["Rain again", "A fine loaf", "The bus is late"]
ANSWERS = {"ana": ["sad", "glad", "sad"], "raj": ["sad", "glad", "glad"]}
EXPECTED_ROWS = {(TEXTS[index], name, label) for name, labels in ANSWERS.items() for index, label in enumerate(labels)}


def get_rows():
    rows = Judgment.objects.values_list("item__texts", "annotator__name", "answer")
    return {(texts[0][1], name, answer) for texts, name, answer in rows}


def import_documents(documents, **options):
    files = [(name, json.dumps(document).encode()) for name, document in documents.items()]
    return import_files(project_name="p", files=files, options=ImportOptions(**options))


def build_annotation(user, question="mood", **value):
    return build_label_studio_annotation(user, build_label_studio_result(question, **value))


def build_task(index, *annotations, field_name="annotations"):
    return {"data": {"text": TEXTS[index]}, "id": index + 1, field_name: list(annotations)}


def build_tasks(**options):
    return [
        build_task(
            index, *(build_annotation(name, choices=[labels[index]]) for name, labels in ANSWERS.items()), **options
        )
        for index in range(len(TEXTS))
    ]


def build_flat_row(index, user, **fields):
    return {"text": TEXTS[index], "id": index + 1, **fields, "annotator": user, "annotation_id": 9, "lead_time": 2.0}


def build_installation_exports(raj_first_id=1):
    return {
        f"{name}.json": [
            build_task(index, build_annotation(1, choices=[label])) | {"id": first_id + index}
            for index, label in enumerate(ANSWERS[name])
        ]
        for name, first_id in (("ana", 1), ("raj", raj_first_id))
    }


def test_label_studio_completions_are_annotations():
    import_documents({"result.json": build_tasks(field_name="completions")})
    assert get_rows() == EXPECTED_ROWS


def test_label_studio_file_per_task():
    import_documents({f"{task['id']}.json": task for task in build_tasks()})
    assert get_rows() == EXPECTED_ROWS


def test_label_studio_file_per_annotation():
    documents = {
        f"{task['id']}-{number}.json": annotation | {"task": {"id": task["id"], "data": task["data"]}}
        for task in build_tasks()
        for number, annotation in enumerate(task["annotations"])
    }
    import_documents(documents)
    assert get_rows() == EXPECTED_ROWS


def test_task_files_that_answer_different_questions_are_not_merged():
    documents = {
        "1.json": build_task(0, build_annotation("ana", choices=["sad"])),
        "2.json": build_task(1, build_annotation("ana", "topic", choices=["food"])),
    }
    with pytest.raises(UserError, match=r"It answers “topic”, and 1\.json answers “mood”.*--label"):
        import_documents(documents)
    import_documents(documents, label=("mood",))
    assert get_rows() == {(TEXTS[0], "ana", "sad")}


def test_label_studio_annotations_without_a_user_are_anonymous():
    import_documents({"f.json": [build_task(0, *[build_annotation(None, choices=["sad"])] * 3)]})
    assert [get_agreement()[key] for key in ("annotators", "judgments", "anonymous_judgments")] == [0, 3, 3]


def test_one_installation_per_person_needs_file_annotators():
    with pytest.raises(UserError, match=r"same Label Studio user.*--annotator-per-file"):
        import_documents(build_installation_exports(), update=True)
    import_documents(build_installation_exports(), annotator_per_file=True)
    assert get_rows() == EXPECTED_ROWS


def test_installations_with_other_task_ids_are_matched_by_text():
    with pytest.raises(UserError, match=r"under other task ids.*--id text"):
        import_documents(build_installation_exports(raj_first_id=40), annotator_per_file=True)
    import_documents(build_installation_exports(raj_first_id=40), annotator_per_file=True, id="text")
    assert (get_rows(), get_agreement()["items"]) == (EXPECTED_ROWS, 3)


def test_taxonomy_paths_with_one_leaf_stay_distinct():
    annotations = [
        build_annotation(user, taxonomy=[[parent, "Hurt"]]) for user, parent in ((1, "Victim"), (2, "Thief"))
    ]
    import_documents({"f.json": [build_task(0, *annotations)]})
    assert {answer for _, _, answer in get_rows()} == {"Victim > Hurt", "Thief > Hurt"}


def test_taxonomy_paths_are_not_merged_into_a_stored_label():
    import_content("id,text,annotator,label\n9,Hi,ana,Hurt\n9,Hi,raj,Fine")
    annotations = [
        build_annotation(user, taxonomy=[[parent, "Hurt"]]) for user, parent in ((1, "Victim"), (2, "Thief"))
    ]
    with pytest.raises(UserError, match="“Victim > Hurt” is an unknown label"):
        import_documents({"f.json": [build_task(0, *annotations)]})


def test_flat_export_takes_the_answer_and_not_an_input_named_label():
    rows = [
        build_flat_row(index, name, label="gold", mood=labels[index])
        for index in range(len(TEXTS))
        for name, labels in ANSWERS.items()
    ]
    import_documents({"min.json": rows})
    assert get_rows() == EXPECTED_ROWS


@pytest.mark.parametrize("is_csv", [False, True])
@pytest.mark.parametrize(
    ("cell", "answer", "shape"),
    [
        ({"choices": ["sad", "glad"]}, "glad|sad", "set"),
        ([{"taxonomy": [["Mood"], ["Mood", "sad"]]}], "Mood > sad", "single"),
        ([{"rating": 4}], "4", "single"),
    ],
)
def test_flat_export_reads_structured_answers(cell, answer, shape, is_csv):
    row = build_flat_row(0, 1, mood=json.dumps(cell) if is_csv else cell)
    if is_csv:
        import_content(encode_csv([list(row), list(row.values())]))
    else:
        import_documents({"min.json": [row]})
    assert (get_rows(), get_layer().guideline.shape) == ({(TEXTS[0], "1", answer)}, shape)


@pytest.mark.parametrize("options", [{}, {"one_hot": ("mood:::*",), "annotator": "user", "text": ("displayed_text",)}])
def test_potato_table_merges_the_columns_of_a_question(options):
    rows = [
        [name, index, TEXTS[index], "1.0" if label == "sad" else "", "2.0" if label == "glad" else "", "[]"]
        for name, labels in ANSWERS.items()
        for index, label in enumerate(labels)
    ]
    header = ["user", "instance_id", "displayed_text", "mood:::sad", "mood:::glad", "span_annotation:::cue"]
    import_content(encode_csv([header, *rows]), read_options=options)
    assert get_rows() == EXPECTED_ROWS


def test_potato_rating_grid_is_not_read_as_checkboxes():
    content = "user,instance_id,displayed_text,grid:::tone,grid:::fact\nana,1,Hi,1,2\nraj,1,Hi,3,2"
    with pytest.raises(UserError, match="--label"):
        import_content(content)
    import_content(content, read_options={"label": ("grid:::tone",)})
    assert get_rows() == {("Hi", "ana", "1"), ("Hi", "raj", "3")}


def test_older_potato_files_take_the_annotator_from_their_directory():
    def build_record(index, label):
        return {"id": index, "displayed_text": TEXTS[index], "label_annotations": {"mood": {label: "1"}}}

    files = [
        (f"{name}/annotated_instances.jsonl", encode_json_lines([build_record(*pair) for pair in enumerate(labels)]))
        for name, labels in ANSWERS.items()
    ]
    import_files(project_name="p", files=files)
    assert get_rows() == EXPECTED_ROWS


def test_older_doccano_export_names_its_users():
    records = [
        {"doc_id": index, "text": TEXTS[index], "labels": [label], "username": name}
        for name, labels in ANSWERS.items()
        for index, label in enumerate(labels)
    ]
    import_content(encode_json_lines(records), "file.jsonl")
    assert (get_rows(), get_agreement()["items"]) == (EXPECTED_ROWS, 3)


@pytest.mark.parametrize("options", [{"label": ("Answer.mood.sad",)}, {"one_hot": ("Answer.mood.*",)}])
def test_mechanical_turk_columns_are_named_as_in_the_file(options):
    content = (
        "HITId,WorkerId,Input.post,Input.url,Answer.mood.sad,Answer.mood.glad,Answer.sure\n"
        "H1,W1,Hi,u,true,false,1\nH1,W2,Hi,u,false,true,0"
    )
    import_content(content, read_options={"text": ("Input.post",), **options})
    assert {(text, answer) for text, _, answer in get_rows()} == {("Hi", "sad"), ("Hi", "glad")}


@pytest.mark.parametrize(
    ("name", "document", "expected"),
    [
        ("user_state.json", {"user_id": "ana", "instance_id_to_label_to_value": {}}, "Potato.*potato.export"),
        ("label_studio.sqlite3", {}, "Label Studio's database.*as JSON"),
        ("f.json", [{"text": "Hi", "annotations": [{"start_offset": 0, "user": 1}]}], "doccano.*text classification"),
    ],
)
def test_internal_file_is_refused_with_the_tool_and_its_export(name, document, expected):
    with pytest.raises(UserError, match=expected):
        import_documents({name: document})
