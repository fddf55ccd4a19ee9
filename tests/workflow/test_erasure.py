import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.formats.corpus import ItemContextFields, ItemRecord
from annotation.models import Item, Judgment, Project, User
from annotation.workflow.exporting import storage
from annotation.workflow.items import text_erasure
from annotation.workflow.items.redaction import ErasureFilter
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects import credentials
from annotation.workflow.projects.project_data import get_project_directory, get_project_rows, list_project_models
from annotation.workflow.projects.project_deletion import delete_project
from taxonomy.errors import UserError
from tests.factories import Study, get_agreement, get_final_labels, import_content
from tests.studies import populate_study_history, run_export, start_tfidf_experiment

LONG_TEXT = "A sentence that its author wants back"


@pytest.fixture
def run_commit_hooks(django_capture_on_commit_callbacks, monkeypatch):
    """Disables the checkpoint, which cannot run inside a test's transaction. tests/processes covers it."""
    monkeypatch.setattr("annotation.workflow.operations.purging._overwrite_stale_pages", lambda timeout: True)
    return lambda: django_capture_on_commit_callbacks(execute=True)


def list_stored_files(directory):
    if not default_storage.exists(directory):
        return []
    subdirectories, file_names = default_storage.listdir(directory)
    paths = [f"{directory}/{name}" for name in file_names]
    for name in subdirectories:
        paths += list_stored_files(f"{directory}/{name}")
    return paths


def find_text_locations(text):
    """Return the names of the models, and of the project subdirectories, that contain `text`."""
    models = apps.get_app_config("annotation").get_models()
    locations = {model.__name__ for model in models if text in str(list(model.objects.values_list()))}
    for path in list_stored_files("projects"):
        with default_storage.open(path) as file:
            if text.encode() in file.read():
                locations.add(path.split("/")[2])
    return locations


def populate_rows_and_files(study):
    item = populate_study_history(study)
    start_tfidf_experiment(study.project)
    storage.store_export(project=study.project, build_export=lambda: run_export(project=study.project.slug))
    upload = study.project.uploads.create(names=["votes.csv"])
    default_storage.save(upload.storage_paths[0], ContentFile(item.texts[0][1]))
    return item


def test_erasure_removes_text_from_all_tables_and_files_and_keeps_labels(study, run_commit_hooks):
    # The full stop prevents one text from being a prefix of another.
    for item in Item.objects.all():
        item.texts = [["text", f"{item.texts[0][1]}."]]
        item.save(update_fields=["texts"])
    item = populate_rows_and_files(study)
    run_experiment_locally(study.project.experiments.get())
    text = item.texts[0][1]
    Item.objects.filter(pk=item.pk).update(
        metadata={
            "domain": "news",
            "votes": 5,
            "lower": text.lower(),
            "part": max(text.split(), key=len),
            "raw": [text],
        }
    )
    Item.objects.filter(key="t0").update(context=f"An earlier post\n{text}", metadata={"parent": {"text": text}})

    def get_statistics_and_labels():
        return [(get_agreement(layer=layer), get_final_labels(layer=layer)) for layer in ("votes", "reasons")]

    expected = get_statistics_and_labels()
    expected_models = {"Item", "Judgment", "Revision", "Resolution", "Comment", "Slot", "GuidelineVersion", "Layer"}
    assert find_text_locations(text) >= expected_models | {"snapshots", "exports", "uploads"}
    with run_commit_hooks():
        text_erasure.erase_items(project=study.project, keys=[f" {item.key} ", ""], actor=study.adam)
    assert find_text_locations(text) == set()
    assert get_statistics_and_labels() == expected
    assert Item.objects.get(pk=item.pk).metadata == {"domain": "news", "votes": 5}
    assert Item.objects.get(key="t0").context == "An earlier post\n[erased]"
    assert Item.objects.exclude(texts=[]).count() == 35
    assert study.project.erasures.get().erased_by == "adam"
    assert study.project.experiments.get().report


def test_unknown_key_aborts_erasure(study):
    with pytest.raises(UserError, match="lacks 1 listed item: t99"):
        text_erasure.erase_items(project=study.project, keys=["t1", "t99"])
    with pytest.raises(UserError, match="List the ids"):
        text_erasure.erase_items(project=study.project, keys=[" "])
    assert not Item.objects.filter(texts=[]).exists()


def test_erasure_reports_duplicates_and_leaves_other_projects_unchanged(db):
    for project in ("p", "q"):
        import_content(
            f"id,text,label\n1,{LONG_TEXT},x\n2,{LONG_TEXT.upper()},x\n3,lol,x\n4,lol,x\n5,other,x", project=project
        )
    plan = text_erasure.erase_items(project=Project.objects.get(slug="p"), keys=["1", "3"])
    assert plan.duplicate_keys == ["2", "4"]
    assert sorted(Item.objects.filter(texts=[]).values_list("project__slug", "key")) == [("p", "1"), ("p", "3")]


def test_erasure_deletes_only_unstarted_slots(study):
    round = study.start_round(items=3)
    [started_item_id] = study.label_items(study.ana, round, "Noise")
    text_erasure.erase_items(
        project=study.project, keys=round.slots.values_list("item__key", flat=True).order_by("pk")[:2]
    )
    round.refresh_from_db()
    assert round.size == 2
    assert study.get_participant(study.ana, round).share == 2
    assert round.slots.filter(item=started_item_id).count() == 1
    assert Item.objects.get(pk=study.claim_items(study.ana, round, 5).item_ids[0]).texts


def test_export_concurrent_with_erasure_is_not_stored(study, run_commit_hooks):
    def export_then_erase():
        export = run_export()
        text_erasure.erase_items(project=study.project, keys=["t1"])
        return export

    with pytest.raises(UserError, match="Texts were erased"):
        storage.store_export(project=study.project, build_export=export_then_erase)
    assert list_stored_files(get_project_directory(study.project.pk)) == []


def test_project_deletion_removes_only_its_own_rows_and_files(study, run_commit_hooks):
    other_study = Study("q")
    storage.store_export(project=other_study.project, build_export=lambda: run_export(project="q"))
    start_tfidf_experiment(other_study.project)
    files = list_stored_files("projects")
    expected_counts = {model: get_project_rows(model, other_study.project).count() for model in list_project_models()}
    text_erasure.erase_items(project=study.project, keys=["t0"])
    populate_rows_and_files(study)
    credentials.create_token(project=study.project, name="t", made_by=study.adam)
    credentials.create_invitation(project=study.project, role=1)

    with pytest.raises(UserError, match="type its name: p"):
        delete_project(project=study.project, typed_name="q")
    with run_commit_hooks():
        delete_project(project=study.project, typed_name=" p ")
    assert {model: model.objects.count() for model in list_project_models()} == expected_counts
    assert list_stored_files("projects") == files
    assert User.objects.count() == 8


def test_erasure_filter_matches_by_key_or_fingerprint(db):
    import_content(f"id,text,label\n1,{LONG_TEXT},x\n2,lol,x")
    project = Project.objects.get()
    text_erasure.erase_items(project=project, keys=["1", "2"])

    def redact(key, text, context=""):
        record = ItemRecord(key, "", [["text", text]], {"lang": "en", "copy": text}, "", ItemContextFields(context))
        redacted = ErasureFilter(project).redact_record(key, record)
        return redacted.texts, redacted.metadata, redacted.context_fields.context

    assert redact("1", "Since edited", "A post") == ([], {"lang": "en"}, "")
    assert redact("new", f" {LONG_TEXT.upper()}") == ([], {"lang": "en"}, "")
    assert redact("new", "lol", f"Hi\n{LONG_TEXT}") == (
        [["text", "lol"]],
        {"lang": "en", "copy": "lol"},
        "Hi\n[erased]",
    )


def test_embedded_copies_are_redacted_and_not_restored_by_import(db):
    altered_text = LONG_TEXT.upper().replace(" ", "  ")
    rows = f"""id,text,annotator,label,context,thread,comment
1,{LONG_TEXT},ana,x,,,
2,go away,ana,x,,,
3,RT {LONG_TEXT},ana,x,"Straße:  {altered_text}!\nB: go away\nC: never go away",他说{LONG_TEXT}了,as in {LONG_TEXT}
"""
    import_content(rows)
    assert text_erasure.erase_items(project=Project.objects.get(), keys=["1", "2"]).duplicate_keys == ["3"]
    import_content(rows.replace("\n3,", "\n4,"))
    import_content(rows, update=True)
    for item in Item.objects.filter(key__in="34"):
        assert item.context == "Straße:  [erased]!\nB: [erased]\nC: never go away"
        assert item.metadata == {"thread": "他说[erased]了"}
        assert Judgment.objects.get(item=item).extra == {"comment": "as in [erased]"}
