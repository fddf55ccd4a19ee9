import io
import json
import random
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import FileField

from annotation.models import AuditEntry, Item, Job, Judgment, Member, Outcome, Project, Role, Round, Run, Token, User
from annotation.workflow.adjudication import outcomes
from annotation.workflow.archives import accounts, reader, schema
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects import credentials
from annotation.workflow.projects.project_data import get_project_rows
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample
from taxonomy.errors import UserError
from tests.crowd import join_study, start_study
from tests.factories import Study, create_llm_job, get_agreement
from tests.studies import populate_study_history, read_export_bytes, read_zip_entries, start_tfidf_experiment


def build_archive(project):
    return read_export_bytes(write_archive(project=project))


def load_archive_bytes(data, name="moved", admin=None):
    return load_archive(file=io.BytesIO(data), name=name, admin=admin)


def build_zip(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def replace_value(files, table, column, value):
    """Return an archive of `files` in which `column` is `value` in the first_round row of `table`."""
    columns = json.loads(files[schema.MANIFEST_FILE_NAME])["tables"][table]["columns"]
    path = f"tables/{table}.jsonl"
    first_line, _, other_lines = files[path].partition(b"\n")
    row = json.loads(first_line)
    row[columns.index(column)] = value
    return build_zip(files | {path: json.dumps(row).encode() + b"\n" + other_lines})


def dump_archived_rows(project):
    """Return the archived rows by model, with foreign_item_id keys as row indexes and files as bytes."""
    rows_by_model = {model: list(schema.get_archived_rows(model, project)) for model in schema.list_archived_models()}
    row_indexes = {model: {row.pk: index for index, row in enumerate(rows)} for model, rows in rows_by_model.items()}

    def get_value(row, field):
        value = getattr(row, field.attname)
        if isinstance(field, FileField):
            return value.read() if value else None
        return row_indexes[field.related_model].get(value) if field.is_relation else value

    remapped_fields = {"id", "slug", "cursor", "may_have_seen", "answers_seen"}
    dump = {}
    for model, rows in rows_by_model.items():
        fields = [field for field in schema.list_archived_fields(model) if field.name not in remapped_fields]
        dump[model] = [{field.name: get_value(row, field) for field in fields} for row in rows]
    return dump


def list_outcomes(project):
    fields = ("layer__name", "item__key", "votes", "level", "final", "basis", "by_model", "queue", "conflict")
    return list(get_project_rows(Outcome, project).order_by("layer__name", "item__key").values_list(*fields))


def test_every_model_is_archived_or_explicitly_excluded():
    models = set(apps.get_app_config("annotation").get_models())
    assert schema.ARCHIVED_MODELS | set(schema.EXCLUDED_MODELS) == models
    assert schema.ARCHIVED_MODELS.isdisjoint(schema.EXCLUDED_MODELS)
    for model in schema.ARCHIVED_MODELS:
        assert schema.list_archived_fields(model)[0].name == "id"
        assert {field.related_model for field in schema.list_archived_fields(model)} <= {None, *schema.ARCHIVED_MODELS}


def test_archive_round_trip_preserves_all_rows_and_files(study):
    create_llm_job(study.reasons, study.project.items.earliest("pk").pk)
    populate_study_history(study)
    join_study(start_study(study, item_count=2, item_limit=2), "p1").answer_all()
    erase_items(project=study.project, keys=["t0"])
    for _ in range(2):
        run_experiment_locally(start_tfidf_experiment(study.project))
    slip = study.votes.slips.create(item=study.project.items.get(key="t6"), doubted="0", expected="1", confidence=0.9)
    outcomes.refresh_outcomes(study.votes, [slip.item_id])
    copy = load_archive_bytes(build_archive(study.project), "P 2")
    Project.objects.filter(pk=copy.pk).update(name="p")

    original = dump_archived_rows(study.project)
    assert [model for model, rows in original.items() if not rows] == []
    loaded = dump_archived_rows(copy)
    # The audit logs differ in their last entry.
    assert original[AuditEntry].pop()["action"] == "export"
    assert loaded[AuditEntry].pop()["action"] == "import"
    assert loaded == original
    assert list_outcomes(copy) == list_outcomes(study.project)
    for layer in ("votes", "reasons"):
        assert get_agreement("p-2", layer) == get_agreement("p", layer) | {"project": "p-2"}
    assert {run.predictions.name.split("/")[1] for run in get_project_rows(Run, copy)} == {str(copy.pk)}

    def read_release_checksums(project):
        files = read_zip_entries(read_export_bytes(build_release(project=project)))
        return [line for line in files[f"{project.slug}-release/SHA256SUMS"].splitlines() if b"README" not in line]

    assert read_release_checksums(copy) == read_release_checksums(study.project)


def test_ids_outside_foreign_keys_are_remapped(study):
    first_round = study.start_round(items=3)
    decided_id, changed_id, _ = study.label_items(study.ana, first_round, "Sarcasm", "Noise", "Noise")
    study.label_items(study.raj, first_round, "Noise", "Analogy")
    for item_id in (decided_id, changed_id):
        study.adjudicate_item(item_id, "Noise")
    study.save_answer(study.ana, first_round, changed_id, ["Swearing"], revision=1)
    sample = Sample({ANY_STRATUM: 3}, 1, same_as=first_round.pk)
    members = [study.ana, study.lea]
    lifecycle.start_round(layer=study.reasons, name="Again", kind="pilot", sample=sample, members=members)

    copy = load_archive_bytes(build_archive(study.project))
    assert list_outcomes(copy) == list_outcomes(study.project)
    assert {"decided", "changed"} <= {value for row in list_outcomes(copy) for value in row[-2:]}
    first_round, second_round = get_project_rows(Round, copy).filter(layer__name="reasons")
    assert second_round.sample["same_as"] == first_round.pk
    last_judgment = get_project_rows(Judgment, copy).latest("pk")
    assert {participant.may_have_seen for participant in second_round.participants.all()} == {last_judgment.pk}
    assert first_round.participants.get(annotator__name="raj").cursor == first_round.slots.order_by("pk")[1].pk


def test_archive_contains_no_credentials_or_accounts(study):
    credentials.create_token(project=study.project, name="a token’s name", made_by=study.adam)
    credentials.create_invitation(project=study.project, role=Role.ADMIN)
    Study("other")
    data = build_archive(study.project)
    archive_text = b"".join(read_zip_entries(data).values()).decode()
    for secret in (
        study.ana.user.password,
        Token.objects.get().digest,
        study.project.invitations.get().digest,
        "other",
    ):
        assert f'"{secret}' not in archive_text

    user_count = User.objects.count()
    copy = load_archive_bytes(data, admin=study.raj.user)
    assert list(copy.members.values_list("user__username", "annotator__name", "role")) == [("raj", "raj-2", Role.ADMIN)]
    assert (User.objects.count(), copy.tokens.count(), copy.invitations.count()) == (user_count, 0, 0)


def test_loading_cancels_active_jobs(study):
    start_tfidf_experiment(study.project)
    copy = load_archive_bytes(build_archive(study.project))
    assert {job.state for job in get_project_rows(Job, study.project)} == {"queued"}
    assert {job.state for job in get_project_rows(Job, copy)} == {"cancelled"}


def test_linked_member_resumes_the_annotators_round(study):
    round = study.start_round()
    study.label_items(study.ana, round, "Noise", "Sarcasm")
    copy = load_archive_bytes(build_archive(study.project), admin=study.adam.user)
    ana, raj = accounts.get_unlinked_annotators(copy)
    member = add_member(project=copy, user=study.ana.user, role=Role.ANNOTATOR)
    accounts.link_member_to_annotator(annotator=ana, member=member)

    round = get_project_rows(Round, copy).get(name=round.name)
    study.label_items(Member.objects.get(pk=member.pk), round, "Analogy", "Analogy")
    assert round.participants.get(annotator=ana).done == 4
    assert not copy.annotators.filter(name="ana-2").exists()
    with pytest.raises(UserError, match="already has an account"):
        accounts.link_member_to_annotator(annotator=ana, member=copy.members.get(role=Role.ADMIN))
    with pytest.raises(UserError, match="cannot be two people"):
        accounts.link_member_to_annotator(annotator=raj, member=member)


def test_duplicate_project_name_is_rejected(study):
    with pytest.raises(UserError, match="already a project named “p”"):
        load_archive_bytes(build_archive(study.project), "")


def test_older_archive_gets_defaults_and_newer_archive_is_rejected(study):
    files = read_zip_entries(build_archive(study.project))
    manifest = json.loads(files[schema.MANIFEST_FILE_NAME])

    def build_with_manifest(**changes):
        return build_zip(files | {schema.MANIFEST_FILE_NAME: json.dumps(manifest | changes)})

    with pytest.raises(UserError, match="format 2, and this Dissensus reads up to 1"):
        load_archive_bytes(build_with_manifest(version=2, tables="anything"))
    with pytest.raises(UserError, match="“member” is from a newer"):
        load_archive_bytes(build_with_manifest(tables=manifest["tables"] | {"member": {"columns": [], "rows": 0}}))

    del manifest["tables"]["erasure"]
    index = manifest["tables"]["judgment"]["columns"].index("surplus")
    del manifest["tables"]["judgment"]["columns"][index]
    rows = map(json.loads, files["tables/judgment.jsonl"].splitlines())
    files["tables/judgment.jsonl"] = "".join(json.dumps(row[:index] + row[index + 1 :]) + "\n" for row in rows)
    assert get_project_rows(Judgment, load_archive_bytes(build_with_manifest())).filter(surplus=False).count() == 180


def test_invalid_archive_is_rejected_and_leaves_no_rows_or_files(study):
    populate_study_history(study)
    start_tfidf_experiment(study.project)
    foreign_item_id = Study("q", items=6).project.items.first().pk
    archive = build_archive(study.project)
    files = read_zip_entries(archive)
    cases = [
        (b"id,text\n1,a", "not a project archive"),
        (archive[:-40], "not a project archive"),
        (build_zip({"a.csv": "id"}), "not a project archive"),
        (build_zip(files | {"tables/item.jsonl": b""}), "ends early"),
        (build_zip({name: data for name, data in files.items() if "judgment" not in name}), "lacks tables/judgment"),
        (build_zip(files | {"files/zeros": bytes(2**27)}), "holds more"),
        (replace_value(files, "judgment", "item_id", foreign_item_id), f"item {foreign_item_id}, which is not there"),
        (replace_value(files, "judgment", "answer", "nope"), "“nope” is not in its guideline"),
        (replace_value(files, "judgment", "repeat", 2**40), "“repeat” in line 1"),
        (replace_value(files, "item", "key", "t1"), "contradict"),
        (replace_value(files, "item", "texts", [["text", "a\0"]]), "“texts” in line 1"),
        (replace_value(files, "layer", "name", "../x"), "“name” in line 1"),
        (replace_value(files, "guidelineversion", "document", "{}"), "guideline is not valid"),
        (replace_value(files, "experiment", "snapshot", "../1/snapshots/a.json"), "not the name of a project’s file"),
        (replace_value(files, "experiment", "snapshot", "snapshots/absent.json"), "lacks files/snapshots"),
    ]
    directories = default_storage.listdir("projects")
    for data, message in cases:
        with pytest.raises(UserError, match=message):
            load_archive_bytes(data)
    assert (Project.objects.count(), Item.objects.count()) == (2, 42)
    assert default_storage.listdir("projects") == directories


def test_row_limit_is_checked_before_any_row_is_read(study, monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROWS", 100)
    manifest = read_zip_entries(build_archive(study.project))[schema.MANIFEST_FILE_NAME]
    with pytest.raises(UserError, match="may hold 100 rows"):
        load_archive_bytes(build_zip({schema.MANIFEST_FILE_NAME: manifest}))


def test_mutated_archive_loads_or_raises_user_error(study, rolled_back):
    populate_study_history(study)
    archive = build_archive(study.project)
    files = read_zip_entries(archive)
    manifest = json.loads(files[schema.MANIFEST_FILE_NAME])
    tables = {name: table for name, table in manifest["tables"].items() if table["rows"]}
    generator = random.Random(1)
    rejected_count = 0
    for trial in range(60):
        table = generator.choice(list(tables))
        # The archive's length depends on its timestamps, so `randrange` would change every later draw.
        offset = int(generator.random() * len(archive))
        value = generator.choice([None, -1, 2**63, 1.5, "", "x", "\0", [], {"a": 1}, True])
        if trial % 2:
            data = replace_value(files, table, generator.choice(tables[table]["columns"]), value)
        else:
            data = archive[:offset] + bytes([archive[offset] ^ 255]) + archive[offset + 1 :]
        with rolled_back():
            try:
                load_archive_bytes(data)
            except UserError:
                rejected_count += 1
                assert Project.objects.count() == 1
    assert rejected_count > 30
