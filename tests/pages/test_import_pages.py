import re
from datetime import timedelta
from html import unescape

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from django.utils.html import escape

from annotation.models import Judgment, Upload
from annotation.views.importing.choices import encode_choice
from annotation.workflow.importing import uploads
from tests.factories import get_final_labels

INVALID_CSV = "No;Who;Why\nt1;ana-k;Sarcasam\nt2;gpt;Noise\nt99;gpt;Noise\n;gpt;Noise"
COLUMN_CHOICES = [encode_choice("No", "id"), encode_choice("Who", "annotator"), encode_choice("Why", "label")]


@pytest.fixture
def project_admin(study):
    return study.create_client(study.adam)


def upload_file(project_admin, content, name="f.csv"):
    return project_admin.post("/p/p/import/", {"files": SimpleUploadedFile(name, content.encode())}).url


def list_stored_uploads(study):
    return default_storage.listdir(f"projects/{study.project.pk}/uploads")[1]


def test_preview_and_import_list_all_errors_by_line(project_admin):
    preview_url = upload_file(project_admin, INVALID_CSV)
    assert "Choose “Text” under Columns" in project_admin.post(preview_url, {"layer": ""}).text
    for url in (preview_url, f"{preview_url}run/"):
        problems = project_admin.post(url, {"column": COLUMN_CHOICES, "layer": "reasons"}).context["preview"].problems
        assert sorted((occurrence.locations, message[:20]) for message, [occurrence], _ in problems) == [
            ("line 2 (column “Why”)", "“Sarcasam” is an unk"),
            ("line 4", "The project has no i"),
            ("line 5", "The id is missing in"),
        ]
    assert get_final_labels(layer="reasons") == {}


def test_preview_choices_are_applied_and_import_can_be_undone(study, project_admin):
    preview_url = upload_file(project_admin, INVALID_CSV[: INVALID_CSV.index("\nt99")])
    choices = {"column": COLUMN_CHOICES, "layer": "reasons", "match": encode_choice("Sarcasam", "Sarcasm")}
    choices["model"] = encode_choice("gpt", "model")
    html = project_admin.post(preview_url, choices).text
    assert all(expected_text in html for expected_text in ("2 new judgments", "thing number 1", f"{preview_url}run/"))
    assert (get_final_labels(layer="reasons"), len(list_stored_uploads(study))) == ({}, 1)

    assert project_admin.post(f"{preview_url}run/", choices).url == "/p/p/"
    judgments = Judgment.objects.filter(round__layer=study.reasons).order_by("pk")
    assert list(judgments.values_list("answer", "annotator__is_model")) == [("Sarcasm", False), ("Noise", True)]
    assert list_stored_uploads(study) == []
    # The Back button, and a second click on Import.
    assert project_admin.get(preview_url).url == project_admin.post(f"{preview_url}run/", choices).url == "/p/p/import/"

    undo_url = f"/p/p/import/{study.project.transfers.latest('pk').pk}/undo/"
    assert undo_url in project_admin.get("/p/p/import/").text
    assert "Undone" in project_admin.post(undo_url, follow=True).text
    assert not judgments.exists()


def test_unreadable_file_shows_error_without_import_button(project_admin):
    html = project_admin.post(upload_file(project_admin, "{oops", "notes.json"), {"layer": ""}).text
    assert "At line 1: This is not valid JSON" in html
    assert "/run/" not in html


def test_file_content_is_html_escaped(project_admin):
    tag = "<img src=x>"
    preview_url = upload_file(
        project_admin, f"id,text,annotator,label,{tag}\n{tag},{tag},{tag},{tag},{tag}\n,,{tag},1", f"{tag}.csv"
    )
    for page in (
        project_admin.get(preview_url),
        project_admin.post(preview_url, {"layer": "new"}),
        project_admin.get("/p/p/import/"),
    ):
        assert tag not in page.text
        assert tag in unescape(page.text)


@pytest.mark.parametrize("choice", ["{", "[1, 2]", '["a", "\\u0000"]', encode_choice("No", "colour")])
def test_malformed_choice_is_rejected(project_admin, choice):
    assert project_admin.post(upload_file(project_admin, INVALID_CSV), {"column": choice}).context["error_message"]


def test_discarded_and_expired_uploads_are_deleted(study, project_admin):
    project_admin.post(f"{upload_file(project_admin, INVALID_CSV)}discard/")
    assert list_stored_uploads(study) == []
    preview_url = upload_file(project_admin, INVALID_CSV)
    assert preview_url in project_admin.get("/p/p/import/").text
    Upload.objects.update(created_at=timezone.now() - uploads.UPLOAD_LIFETIME - timedelta(seconds=1))
    assert preview_url not in project_admin.get("/p/p/import/").text
    assert list_stored_uploads(study) == []


def test_progress_is_visible_only_to_importing_member_during_import(study, project_admin, monkeypatch):
    monkeypatch.setattr(uploads, "PROGRESS_INTERVAL_SECONDS", -1)
    with uploads.open_progress_reporter(study.adam) as progress:
        progress("Reading", 0.1)
        progress("Storing judgments", 0.25)
        html = project_admin.get("/p/p/import/progress/").text
        assert re.search(r'value="0\.250"></progress>\s*<span>Storing judgments', html)
        assert uploads.read_import_progress(study.lea) is None
    assert project_admin.get("/p/p/import/progress/").status_code == 204


def test_final_label_column_is_previewed_and_imported(project_admin):
    preview_url = upload_file(project_admin, "id,rater1,rater2,agreed\nt1,Noise,Sarcasm,Analogy")
    choices = {"column": encode_choice("agreed", "final"), "layer": "reasons"}
    response = project_admin.post(preview_url, choices)
    assert "with 1 final label as decided" in response.text
    assert response.context["preview"].samples[0].final_label == "Analogy"
    project_admin.post(f"{preview_url}run/", choices)
    assert get_final_labels(layer="reasons") == {"t1": "Analogy"}


def test_menus_can_override_a_layout_check_and_confirm_an_ambiguous_label(project_admin):
    rows = "".join(
        f"{number},a {number},x{number % 2},x{number % 2},{'NA' if number else 'yes'}\n" for number in range(6)
    )
    preview_url = upload_file(project_admin, f"id,text,Ana,Bo,label\n{rows}")
    form = {"layer": "tone"}
    for field_name, choice in (("column", '["label", "label"]'), ("match", '["NA", "NA"]')):
        response = project_admin.post(preview_url, form)
        assert response.context["preview"].problems
        assert escape(choice) in response.text
        form[field_name] = choice
    preview = project_admin.post(preview_url, form).context["preview"]
    assert (preview.problems, preview.report.new_labels) == ([], ["NA", "yes"])
