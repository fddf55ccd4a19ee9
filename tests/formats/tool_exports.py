"""Samples of other tools' exports and of LeWiDi's files, in the layouts that those tools write."""

import json

from tests.formats.files import compress_zip, encode_csv, encode_json_lines


def build_label_studio_result(name, **value):
    return {"from_name": name, "to_name": "text", "type": next(iter(value)), "value": value}


def build_label_studio_annotation(annotator, *results, **fields):
    return {
        "id": 900,
        "completed_by": annotator,
        "result": list(results),
        "was_cancelled": False,
        "lead_time": 2.5,
    } | fields


def build_label_studio_export(*annotations, data=None, **fields):
    data = data or {"id": 1669700100971536389, "text": "Hi", "label": "gold"}
    return json.dumps(
        [{"id": 7, "annotations": list(annotations), "drafts": [], "predictions": [], "data": data} | fields]
    )


ITEM_KEY = "1669700100971536389"


LABEL_STUDIO_EXPORT = build_label_studio_export(
    build_label_studio_annotation(
        3, build_label_studio_result("tone", choices=["Rude"]), build_label_studio_result("why", text=["The name"])
    ),
    build_label_studio_annotation(
        {"id": 4, "email": "raj@example.org"}, build_label_studio_result("tone", choices=["Fine"]), lead_time=None
    ),
    build_label_studio_annotation(5, build_label_studio_result("tone", choices=["Fine"]), was_cancelled=True),
    build_label_studio_annotation(6, build_label_studio_result("words", start=0, end=2, text="Hi", labels=["Slur"])),
    drafts=[11],
    predictions=[{"result": [build_label_studio_result("tone", choices=["Spam"])]}],
)


def build_doccano_file(first, second, comments=()):
    return encode_json_lines(
        [
            {"id": 1, "text": "Hi", "topic": "greeting", "label": first, "Comments": list(comments)},
            {"id": 2, "text": "Bye", "topic": "parting", "label": second, "Comments": []},
        ]
    )


DOCCANO_EXPORT = compress_zip(
    {
        "ana.b.jsonl": build_doccano_file(["A", "B"], [], ["Hard"]),
        "raj.jsonl": build_doccano_file(["B"], ["A"]),
        "x.jsonl": "\n",
    }
)


def build_potato_record(user, labels, **fields):
    return {"instance_id": "t1", "user_id": user, "labels": labels, "spans": {}, "links": {}} | fields


POTATO_EXPORT = encode_json_lines(
    [
        build_potato_record("ana", {"secondary": {"Noise": "Noise"}, "primary": {"Sarcasm": "on", "Analogy": False}}),
        build_potato_record(
            "gpt", {"primary": {"select-one": "Noise", "free_response": "Hm"}}, annotator_origin={"kind": "llm"}
        ),
        build_potato_record("raj", {}),
    ]
)


def build_turk_batch(columns, *answers):
    header = ["HITId", "Title", "AssignmentId", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds", "Input.tweet"]
    states = ("Approved", "Submitted", "Rejected")
    rows = [
        ["H1", "Rate it", f"3ASSIGNED{index}", f"A2WORKER{index}", states[index], 12, "Hi", *answer_cells]
        for index, answer_cells in enumerate(answers)
    ]
    # As in real batch files, the rows omit the last two columns.
    return encode_csv([[*header, *columns, "Approve", "Reject"], *rows])


def build_turk_form_batch(*forms):
    return build_turk_batch(["Answer.taskAnswers"], *([json.dumps([form])] for form in forms))


MECHANICAL_TURK_EXPORTS = [
    build_turk_form_batch(
        *({"tone": {"yes": vote, "no": not vote}, "comments": "None"} for vote in (True, False, True))
    ),
    build_turk_form_batch(*({"category": {"label": vote}} for vote in ("yes", "no", "yes"))),
    build_turk_batch(["Answer.Q1", "Answer.feedback"], ["yes", ""], ["no", "Fun"], ["yes", ""]),
    build_turk_batch(["Answer.tone.label"], ["yes"], ["no"], ["yes"]),
    build_turk_batch(["answer.tone"], ["yes"], ["no"], ["yes"]).replace(b"WorkerId", b"workerid"),
    build_turk_batch(["Answer.tone.no", "Answer.tone.yes"], ["false", "true"], ["TRUE", "FALSE"], ["false", "true"]),
    build_turk_batch(["Answer.no.on", "Answer.yes.on"], ["false", "true"], ["true", "false"], ["false", "true"]),
]


def build_lewidi_file(text, annotators, annotations, **fields):
    entry = {"text": text, "annotation task": "a task", "annotators": annotators, "annotations": annotations}
    return json.dumps({"1": entry | {"lang": "en", "split": "dev"} | fields}, indent=4)


LEWIDI_FILE = build_lewidi_file(
    {"context": "كان الجو باردا", "statement": "ठंड थी"},
    "Ann1,Ann2,Ann2",
    {"Ann1": "neutral", "Ann2": "neutral,entailment"},
    soft_label={"neutral": {"0": 0.0, "1": 1.0}, "entailment": {"0": 0.5, "1": 0.5}},
    other_info={"explanations": ["Unsaid.", "Perhaps.", " It follows."], "source": "reddit"},
)
