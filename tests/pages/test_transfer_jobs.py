"""Imports and exports as jobs. A test's transaction makes them run in the request's thread."""

import errno
import os
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models.functions import Now

from annotation.formats.options import ColumnRole
from annotation.models import Item, Job, Member, Project, Role, TransferJob, Upload
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting.storage import get_stored_exports, store_export
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.jobs.job_queue import MAX_ATTEMPTS
from annotation.workflow.operations.cleanup import delete_expired_data
from annotation.workflow.projects.project_data import iter_file_paths
from annotation.workflow.projects.project_deletion import delete_project
from annotation.workflow.studies.consent import withdraw_consent
from annotation.workflow.transfers import handlers, job_files, lifecycle, runner
from taxonomy.errors import UserError
from tests.factories import create_export_job, create_finished_export_job, export_bytes, get_visible_text
from tests.pages.routes import create_token_client

HTMX_HEADERS = {"HX-Request": "true"}
NEW_ITEM_CSV = b"id,text,annotator,label\nnew,A new text,w0,1"


@pytest.fixture
def project_admin(study):
    return study.create_client(study.adam)


@pytest.fixture
def start_without_running(monkeypatch):
    """Post as a browser whose request ends before its job has done anything."""

    def post_form(client, url, data=None):
        with monkeypatch.context() as patch:
            patch.setattr(runner, "run_transfer_job", lambda job_id: None)
            return client.post(url, data or {}, headers={"Accept": "text/html"}).url

    return post_form


def upload_file(client, content=NEW_ITEM_CSV):
    return client.post("/p/p/import/", {"files": SimpleUploadedFile("new.csv", content)}).url


def list_stored_files():
    return [*iter_file_paths("projects"), *iter_file_paths("jobs")]


def resume_after_kill(attempt_count=1):
    Job.objects.update(state=Job.State.RUNNING, attempts=attempt_count, touched_at=Now() - timedelta(minutes=1))
    lifecycle.resume_abandoned_jobs()
    assert not lifecycle.get_abandoned_jobs().exists()


def test_short_export_leaves_no_job_or_file(project_admin):
    response = project_admin.get("/p/p/export/votes/judgments.csv", headers={"Accept": "text/html"})
    assert b"".join(response.streaming_content) == export_bytes()
    assert (Job.objects.count(), list_stored_files()) == (0, [])


def test_long_import_is_listed_resumed_and_leads_to_its_result(study, project_admin, start_without_running):
    preview_url = upload_file(project_admin)
    job_url = start_without_running(project_admin, f"{preview_url}run/")
    # Neither Back, a second click nor Discard affects the running import.
    for suffix in ("", "run/", "discard/"):
        assert project_admin.post(preview_url + suffix).url == "/p/p/import/"
    import_page = project_admin.get("/p/p/import/").text
    assert (job_url in import_page, "Not imported yet" in import_page) == (True, False)
    assert "Cancel" in get_visible_text(project_admin.get(job_url))

    resume_after_kill()
    assert (Item.objects.filter(key="new").count(), list_stored_files()) == (1, [])
    assert study.project.audit_entries.latest("pk").actor == study.adam.user.username
    result_url = project_admin.get(job_url, headers=HTMX_HEADERS)["HX-Redirect"]
    assert "You can undo this" in project_admin.get(result_url).text


def test_import_options_survive_storage():
    options = ImportOptions(
        columns={"z": "text", "a": "text"}, scheme="disagreement", label_separator="\\n", wide=["r*"]
    )
    loaded_options = handlers.load_import_options(handlers.dump_import_options(options))
    assert loaded_options == options
    assert list(loaded_options.columns.items()) == [("z", ColumnRole.TEXT), ("a", ColumnRole.TEXT)]


@pytest.mark.parametrize("cancelled_step", ["Reading", "Storing judgments"])
def test_cancelled_import_changes_nothing(project_admin, start_without_running, monkeypatch, cancelled_step):
    job_url = start_without_running(project_admin, f"{upload_file(project_admin)}run/")
    report_progress = handlers.report_progress

    def cancel_and_report(step, fraction):
        if step.startswith(cancelled_step):
            job_files.request_cancel(TransferJob.objects.get())
        report_progress(step, fraction)

    monkeypatch.setattr(runner, "PROGRESS_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(handlers, "report_progress", cancel_and_report)
    resume_after_kill()
    assert "was cancelled, and changed nothing" in project_admin.get(job_url).text
    assert (Item.objects.filter(key="new").count(), Upload.objects.count(), list_stored_files()) == (0, 0, [])


def test_job_can_be_watched_and_cancelled_while_its_import_is_pending(study, project_admin, start_without_running):
    job_url = start_without_running(project_admin, f"{upload_file(project_admin)}run/")
    job_files.write_progress(TransferJob.objects.get(), job_files.JobProgress("Storing items", 0.25))
    Project.objects.update(has_pending_import=True)
    assert 'value="0.250"' in project_admin.get(job_url, headers=HTMX_HEADERS).text
    assert "Cancelling" in project_admin.post(job_url, follow=True).text


def test_refused_import_shows_its_error_and_keeps_the_upload(project_admin, start_without_running):
    preview_url = upload_file(project_admin, b"id,text,annotator,label\nnew,A new text,w0,maybe")
    job_url = start_without_running(project_admin, f"{preview_url}run/")
    resume_after_kill()
    assert "maybe" in project_admin.get(job_url).text
    assert project_admin.get(preview_url).status_code == 200


def test_job_that_is_killed_in_every_attempt_fails_and_leaves_no_file(project_admin, start_without_running):
    job_url = start_without_running(project_admin, f"{upload_file(project_admin)}run/")
    resume_after_kill(MAX_ATTEMPTS)
    assert "stopped during each attempt" in project_admin.get(job_url).text
    assert (Upload.objects.count(), list_stored_files()) == (0, [])


def test_job_of_a_demoted_admin_does_not_resume(study):
    create_export_job(study)
    Member.objects.filter(pk=study.adam.pk).update(role=Role.LEAD)
    resume_after_kill()
    assert "no longer an admin" in TransferJob.objects.get().result["error"]


def test_resumed_export_replaces_its_partial_file(study, project_admin):
    transfer_job = create_export_job(study)
    default_storage.save(f"{job_files.get_output_directory(transfer_job)}/partial", ContentFile(b"id,te"))
    resume_after_kill()
    assert len(list_stored_files()) == 1
    assert b"".join(project_admin.get(f"/p/p/jobs/{transfer_job.pk}/file/").streaming_content) == export_bytes()


def test_download_is_refused_once_the_viewer_labels_its_items(study, project_admin):
    transfer_job = create_finished_export_job(study)
    study.start_round(study.adam, study.ana, layer=study.votes)
    assert project_admin.get(f"/p/p/jobs/{transfer_job.pk}/file/").url == "/p/p/export/"


@pytest.mark.parametrize("cause", ["expiry", "erasure", "deletion"])
def test_finished_download_is_deleted(study, project_admin, django_capture_on_commit_callbacks, cause):
    transfer_job = create_finished_export_job(study)
    assert len(list_stored_files()) == 1
    with django_capture_on_commit_callbacks() as callbacks:
        if cause == "expiry":
            Job.objects.update(touched_at=Now() - timedelta(hours=25))
            assert project_admin.get(f"/p/p/jobs/{transfer_job.pk}/file/").status_code == 404
            delete_expired_data()
        elif cause == "erasure":
            erase_items(project=study.project, keys=["t1"])
        else:
            delete_project(project=study.project, typed_name="p")
    # The other callback rewrites the database, which cannot run in a test's transaction.
    for callback in callbacks:
        if "delete_directory" in repr(callback):
            callback()
    assert (Job.objects.count(), list_stored_files()) == (0, [])


def test_export_fails_if_texts_are_erased_while_it_runs(study, monkeypatch):
    export_layer = handlers.export_layer

    def export_then_erase(**arguments):
        export = export_layer(**arguments)
        erase_items(project=study.project, keys=["t1"])
        return export

    monkeypatch.setattr(handlers, "export_layer", export_then_erase)
    assert "Texts were erased" in create_finished_export_job(study).result["error"]
    assert list_stored_files() == []


def test_withdrawal_deletes_the_outputs_of_finished_exports(study):
    assert default_storage.exists(create_finished_export_job(study).result["path"])
    withdraw_consent(annotator=study.project.annotators.get(name="w0"))
    assert (TransferJob.objects.count(), list_stored_files()) == (0, [])


def test_export_job_fails_if_consent_is_withdrawn_while_it_runs(study, monkeypatch):
    export_layer = handlers.export_layer

    def export_then_withdraw(**arguments):
        export = export_layer(**arguments)
        withdraw_consent(annotator=study.project.annotators.get(name="w0"))
        return export

    monkeypatch.setattr(handlers, "export_layer", export_then_withdraw)
    assert "consent was withdrawn" in create_finished_export_job(study).result["error"]
    assert list_stored_files() == []


def test_stored_export_fails_if_consent_is_withdrawn_while_it_is_written(study):
    def export_then_withdraw():
        export = write_archive(project=study.project)
        withdraw_consent(annotator=study.project.annotators.get(name="w0"))
        return export

    with pytest.raises(UserError, match="consent was withdrawn"):
        store_export(project=study.project, build_export=export_then_withdraw)
    assert (get_stored_exports(study.project).count(), list_stored_files()) == (0, [])


def test_unarchive_is_resumed_and_leaves_no_file(study, project_admin, start_without_running, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0
    with write_archive(project=study.project).file as file:
        form_data = {"file": SimpleUploadedFile("p.zip", file.read()), "name": "copy"}
    job_url = start_without_running(project_admin, "/projects/from-archive/", form_data)
    assert job_url in project_admin.get("/projects/from-archive/").text
    # The killed attempt had stored a file of its uncommitted project.
    job_files.record_new_project(TransferJob.objects.get(), Project(pk=10**6))
    default_storage.save(f"projects/{10**6}/snapshots/s.json", ContentFile(b"{}"))
    resume_after_kill()
    assert (Project.objects.get(slug="copy").items.count(), list_stored_files()) == (36, [])
    assert project_admin.get(job_url, headers=HTMX_HEADERS)["HX-Redirect"].startswith("/p/copy/")


def test_full_disk_is_named_on_the_page_and_in_the_api(study, project_admin, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(default_storage, "save", raise_disk_full)
    assert "disk is full" in project_admin.get("/p/p/export/votes/judgments.csv", follow=True).text
    client = create_token_client(study, can_write=True)
    client.raise_request_exception = False
    response = client.post("/api/v1/projects/p/archives/")
    assert (response.status_code, response.json()["error"]["code"]) == (507, "disk_full")
