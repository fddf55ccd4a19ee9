"""Marker tests: every text and JSON field is classified, and every byte of every output is searched."""

import io
import re
from zipfile import ZipFile

import pyarrow.parquet
import pytest
from django.apps import apps
from django.db import models
from django.utils import timezone

from annotation.models import GuidelineVersion, Item, Job, Layer, Project, Round, Worker
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import get_export_formats
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES, PrivacyOptions
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.items import text_erasure
from annotation.workflow.projects import credentials
from taxonomy.guideline import Category, Guideline, GuidelineExample, Label
from tests.crowd import join_study, start_study
from tests.factories import create_llm_job, import_content
from tests.studies import export_records, populate_study_history, read_export_bytes, run_export, start_tfidf_experiment

pytestmark = pytest.mark.usefixtures("db")


def expand_fields(**fields_by_model):
    return {f"{model}.{field}" for model, fields in fields_by_model.items() for field in fields.split()}


# Enumerations, label keys, column names and containers, in which a marker would be invalid.
STRUCTURAL = expand_fields(
    Project="slug text_fields metadata_fields",
    Layer="name draft extra_fields label_map",
    LayerChange="item_ids",
    GuidelineVersion="document",
    Round="kind split_by condition",
    Revision="subround_answers",
    AttentionCheck="expected_label",
    LlmJob="draft display",
    LlmRequest="status answer",
    Judgment="answer blind_answer suggestion",
    Outcome="votes level final basis queue conflict",
    Resolution="answer group_members",
    Guideline="shape positive categories labels",
    Category="key",
    Label="key category hotkey examples cases confused_with retired merged_into",
    Example="item",
)
# By field, the data categories that must all be included for it to be exported.
REQUIRED_CATEGORIES = {
    **dict.fromkeys(expand_fields(Project="name content_warning", Round="name", Item="split"), ()),
    **dict.fromkeys(expand_fields(Guideline="title question source rules", Category="name question definition"), ()),
    **dict.fromkeys(expand_fields(Label="name question definition counts exceptions"), ()),
    **dict.fromkeys(expand_fields(Annotator="name", Item="key"), ("names",)),
    **dict.fromkeys(expand_fields(Annotator="exclusion", Judgment="note question", Resolution="reason"), ("notes",)),
    **dict.fromkeys(expand_fields(Annotator="group attributes"), ("attributes",)),
    **dict.fromkeys(expand_fields(Item="texts context", Judgment="highlights", Example="text"), ("texts",)),
    **dict.fromkeys(expand_fields(Item="metadata", Round="sample"), ("metadata",)),
    "Example.why": ("notes", "texts"),
    "Item.document": ("metadata", "texts"),
    "Judgment.extra": ("metadata", "attributes"),
}
NEVER_EXPORTED = expand_fields(
    Assignment="response",
    AttentionCheck="text",
    ConsentVersion="text",
    Enrollment="digest platform_participant_id platform_study_id platform_submission_id",
    Round="free_text_question request_digest",
    StudyLink="key completion_code completion_url",
    User="password username first_name last_name email",
    Project="salt questionnaire",
    Invitation="digest name",
    Token="digest name",
    AuditEntry="actor action detail",
    Erasure="key fingerprint erased_by",
    Experiment="recipe encoder options snapshot data_hash later_snapshot excluded_annotators report",
    Run="setting key losses predictions weights device",
    Job="state queue message",
    Worker="name device gpu_problem queues",
    Judgment="reply",
    Revision="answer note question reply highlights",
    GuidelineVersion="note",
    Prediction="texts labels",
    Comment="text",
    Resolution="answers_seen",
    Slot="suggestion right_answer explanation",
    Slip="doubted expected",
    Transfer="kind result file changes",
    TransferJob="kind title arguments result",
    UndoRecord="changes",
    Upload="names",
    LlmJob="source_round_name model_name host prompt draft_prompt",
    LlmRequest="note",
)
# Identifiers and values that the application generates, which cannot quote an item.
NOT_FREE_TEXT = STRUCTURAL | expand_fields(
    User="password username first_name last_name email",
    Project="name salt",
    Annotator="name group",
    Item="key split",
    Round="name request_digest",
    Enrollment="digest platform_participant_id platform_study_id platform_submission_id",
    StudyLink="key completion_code completion_url",
    Invitation="digest name",
    Token="digest name",
    AuditEntry="actor action",
    Erasure="key fingerprint erased_by",
    Experiment="recipe encoder options snapshot data_hash later_snapshot report",
    Run="setting key losses predictions weights device",
    Job="state queue message",
    Worker="name device gpu_problem queues",
    Revision="answer",
    Prediction="texts labels",
    Resolution="answers_seen",
    Slot="suggestion right_answer",
    Slip="doubted expected",
    Transfer="kind file",
    TransferJob="kind",
    # These rows exist only during a pending import, when an erasure is refused.
    UndoRecord="changes",
    LlmJob="source_round_name model_name host",
    Category="name",
    Label="name",
)
MODELS = list(apps.get_app_config("annotation").get_models())
TEXT_TYPES = (models.CharField, models.TextField, models.JSONField, models.FileField)
FIELDS = {
    f"{model.__name__}.{field.name}": field
    for model in MODELS
    for field in model._meta.concrete_fields
    if isinstance(field, TEXT_TYPES)
}
GUIDELINE_MODELS = {"Guideline": Guideline, "Category": Category, "Label": Label, "Example": GuidelineExample}
GUIDELINE_FIELDS = {f"{name}.{field}" for name, model in GUIDELINE_MODELS.items() for field in model.model_fields}
MARKERS = {name: f"zq{index:03}qz" for index, name in enumerate(sorted({*FIELDS, *GUIDELINE_FIELDS}))}
SECRET = "An utterance that its author retracted"


def extract_text(data):
    if data.startswith(b"PK"):
        archive = ZipFile(io.BytesIO(data))
        return "\n".join(name + extract_text(archive.read(name)) for name in archive.namelist())
    table = pyarrow.parquet.read_table(io.BytesIO(data)).to_pydict() if data.startswith(b"PAR1") else ""
    return data.decode(errors="replace") + str(table)


def read_export(result):
    return f"{result.file_name} {result.notes} {extract_text(read_export_bytes(result))}"


def find_markers(text):
    markers = set(re.findall(r"zq[0-9]{3}qz", text))
    return {name for name, marker in MARKERS.items() if marker in markers}


def build_value(name, text, row):
    if name == "Round.sample":
        return row.sample | {"metadata_field": "column", "metadata_value": text}
    special_values = {
        "Item.key": f"{text}/{row.pk}",
        "Item.split": text,
        "Item.texts": [["text", f"{text} {row.pk}"]],
        "Judgment.highlights": [{"field": text}],
        "Annotator.exclusion": text if getattr(row, "exclusion", "") else "",
    }
    if name in special_values:
        return special_values[name]
    return {"column": text} if isinstance(FIELDS[name], models.JSONField) else f"{text} {row.pk}"


def mark_guideline(guideline, texts, item):
    def mark_entry(entry, model):
        for field, value in entry.items():
            if text := texts.get(f"{model}.{field}"):
                entry[field] = [text] if isinstance(value, tuple) else f"{text} {entry.get('key', '')}"

    document = guideline.model_dump()
    mark_entry(document, "Guideline")
    for category in document["categories"]:
        mark_entry(category, "Category")
    for label in document["labels"]:
        mark_entry(label, "Label")
        label["cases"] = [{"text": texts["Example.text"], "why": texts["Example.why"], "item": item.key}]
    return Guideline.model_validate(document).model_dump_json()


def create_rows_in_every_model(study):
    """Return the item of `populate_study_history`."""
    item = populate_study_history(study)
    join_study(start_study(study, item_count=2, item_limit=1))
    experiment = start_tfidf_experiment(study.project)
    experiment.predictions.create(job=Job.objects.create(), items=1)
    create_llm_job(study.reasons, item.pk)
    credentials.create_token(project=study.project, name="t", made_by=study.adam)
    credentials.create_invitation(project=study.project, role=1)
    study.project.uploads.create(names=["votes.csv"])
    study.project.transfer_jobs.create(job=Job.objects.create(state="finished"), user=study.adam.user, kind="export")
    study.project.undo_records.create(changes={})
    study.project.erasures.create(key="deleted-item")
    study.votes.slips.create(item=item, doubted="0", expected="1", confidence=0.9)
    Worker.objects.create(name="worker", can_fine_tune=False, seen_at=timezone.now())
    return item


def find_fields_containing(texts):
    """Return the names of the model fields in which some row contains `texts[name]`."""
    return {
        name
        for name, field in FIELDS.items()
        if name in texts and texts[name] in str(list(field.model.objects.values_list(field.name)))
    }


def insert_markers(study, texts):
    """Write `texts[name]` to the field `name` in every row, and return the item of `populate_study_history`."""
    item = create_rows_in_every_model(study)
    Round.objects.update(is_open=False)
    Round.objects.filter(layer=study.reasons, pk=study.reasons.rounds.first().pk).update(kind="main")
    for name in texts.keys() & FIELDS.keys():
        field = FIELDS[name]
        for row in field.model.objects.all():
            value = build_value(name, texts[name], row)
            value = value[: field.max_length] if isinstance(value, str) else value
            field.model.objects.filter(pk=row.pk).update(**{field.name: value})
    item.refresh_from_db()
    Project.objects.update(metadata_fields=["column"], has_context=True)
    for version in GuidelineVersion.objects.all():
        version.document = mark_guideline(version.guideline, texts, item)
        version.save()
    for layer in Layer.objects.all():
        Layer.objects.filter(pk=layer.pk).update(draft=layer.version.document)
    # A field without rows has no marker, so a leak of it would go undetected.
    assert find_fields_containing(texts) == texts.keys() & FIELDS.keys()
    return item


def test_every_text_field_is_classified():
    assert sorted([*STRUCTURAL, *REQUIRED_CATEGORIES, *NEVER_EXPORTED]) == sorted(MARKERS)


def test_unclassified_column_is_omitted():
    assert not PrivacyOptions(anonymous=True, keep=["notes"]).is_column_included("email")


@pytest.mark.parametrize(
    "options",
    [
        {"anonymous": True},
        {"ids_only": True},
        {"anonymous": True, "ids_only": True},
        *({"anonymous": True, "keep": [category]} for category in PERSONAL_DATA_TITLES),
        {"anonymous": True, "ids_only": True, "keep": list(PERSONAL_DATA_TITLES)},
        {"anonymous": True, "keep": list(PERSONAL_DATA_TITLES)},
    ],
    ids=str,
)
def test_outputs_contain_exactly_the_allowed_fields(study, options):
    insert_markers(study, {name: marker for name, marker in MARKERS.items() if name not in STRUCTURAL})
    for judgment in FIELDS["Judgment.extra"].model.objects.all():
        judgment.extra = {"device": MARKERS["Judgment.extra"]}
        judgment.save(update_fields=["extra"])
    study.project.annotators.filter(is_model=True).update(name="gpt")
    omitted = PrivacyOptions(**options).omitted_categories
    allowed = {name for name, categories in REQUIRED_CATEGORIES.items() if omitted.isdisjoint(categories)}
    exported_fields = set()
    for layer in ("votes", "reasons"):
        for content in TABLE_CLASSES:
            for file_format in get_export_formats(content):
                fields = find_markers(read_export(run_export(layer, content, file_format, privacy=options)))
                assert fields <= allowed, (layer, content, file_format)
                exported_fields |= fields
    if options.get("anonymous"):
        arguments = {name: value for name, value in options.items() if name != "anonymous"}
        exported_fields |= find_markers(read_export(build_release(project=Project.objects.get(), **arguments)))
        assert exported_fields == allowed


def test_erasure_redacts_every_free_text_field(study):
    names = MARKERS.keys() - NOT_FREE_TEXT - {"Item.texts", "Judgment.highlights", "Revision.highlights"}
    item = insert_markers(study, {name: f"{MARKERS[name]} {SECRET}" for name in names})
    Item.objects.filter(pk=item.pk).update(texts=[["text", SECRET]])
    secret_by_field = dict.fromkeys(FIELDS, SECRET)
    assert find_fields_containing(secret_by_field) >= names & FIELDS.keys()
    text_erasure.erase_items(project=study.project, keys=[item.key])
    assert find_fields_containing(secret_by_field) == set()
    assert SECRET not in read_export(build_release(project=Project.objects.get(), keep=list(PERSONAL_DATA_TITLES)))


def test_import_does_not_restore_an_erased_document():
    rows = f"id,text,label,document\n1,{SECRET},x,A title\n2,reply,x,Re: {SECRET}\n3,other,x,Fwd: {SECRET}"
    import_content(rows)
    text_erasure.erase_items(project=Project.objects.get(), keys=["1"])
    documents = [row["document"] for row in export_records()]
    assert not documents[0]
    assert len(set(documents)) == 3
    assert SECRET not in str(documents)
    import_content(rows, update=True)
    assert [row["document"] for row in export_records()] == documents


@pytest.mark.parametrize("quotation", [SECRET.upper(), "“that its author retracted”", '"go away"'])
def test_ids_only_redacts_quotations_in_rules(quotation):
    import_content(f"id,text,label\n1,{SECRET}.,x\n2,Go away!,y")
    version = Layer.objects.get(name="votes").version
    rule = f"Choose x for {quotation} always"
    version.document = version.guideline.model_copy(update={"rules": (rule,), "question": rule}).model_dump_json()
    version.save()
    text = read_export(build_release(project=Project.objects.get(), ids_only=True))
    assert "Choose x for [erased] always" in text
    assert quotation.strip('“”"') not in text


def test_release_pseudonymizes_imported_file_names():
    import_content("text,label\none,x\ntwo,y", "Maria Rossi.csv")
    assert "Rossi" not in read_export(build_release(project=Project.objects.get()))
    keys = [row["item"] for row in export_records(privacy={"anonymous": True})]
    assert [re.sub("[0-9a-f]{12}", "HASH", key) for key in keys] == ["file-HASH/1", "file-HASH/2"]


@pytest.mark.parametrize("annotators_per_item", [1, 2])
def test_inline_demographics_require_the_attributes_category(annotators_per_item):
    annotators = [("ana", "Andorra"), ("raj", "Bhutan")]
    rows = []
    for index in range(8):
        item_annotators = annotators if annotators_per_item == 2 else [annotators[index % 2]]
        rows += [f"{index},text {index},{name},x,{country},topic{index // 2}" for name, country in item_annotators]
    import_content("\n".join(["id,text,annotator,label,born,topic", *rows]))
    text = read_export(build_release(project=Project.objects.get(), keep=["metadata"]))
    assert "topic3" in text
    assert "Bhutan" not in text
    assert "Bhutan" in read_export(build_release(project=Project.objects.get(), keep=["metadata", "attributes"]))


@pytest.mark.parametrize("annotator_names", [["ana"], ["ana", "raj"]], ids=["one annotator", "two annotators"])
def test_demographic_shared_by_all_annotators_requires_the_attributes_category(annotator_names):
    rows = [
        f"{index},text {index},{annotator_names[index % len(annotator_names)]},x,Bhutan,topic{index // 2}"
        for index in range(8)
    ]
    import_content("\n".join(["id,text,annotator,label,born,topic", *rows]))
    text = read_export(build_release(project=Project.objects.get(), keep=["metadata"]))
    assert "topic3" in text
    assert "Bhutan" not in text
    assert "Bhutan" in read_export(build_release(project=Project.objects.get(), keep=["metadata", "attributes"]))
