import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from annotation.models import Item, Project
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.projects import credentials
from tests.factories import Study, import_content
from tests.studies import read_export_bytes, read_zip_entries, run_export


@pytest.fixture
def adam_client(study):
    return study.create_client(study.adam)


@pytest.fixture
def download_from_api(study):
    token = credentials.create_token(project=study.project, name="t", can_write=True)
    client = Client(headers={"Authorization": f"Bearer {token}"})

    def create_and_download(kind, **body):
        transfer = client.post(f"/api/v1/projects/p/{kind}/", body, content_type="application/json").json()
        return client.get(transfer["download"]).getvalue()

    return create_and_download


def test_page_and_api_return_the_same_filtered_export(adam_client, download_from_api):
    query = "?split=dev&state=resolved&anonymous=on&ids_only=on"
    page = adam_client.get(f"/p/p/export/{query}").text
    assert "30 judgments" in page
    assert f"/p/p/export/votes/wide.jsonl{query.replace('&', '&amp;')}" in page
    privacy = {"anonymous": True, "ids_only": True}
    filters = {"split": "dev", "state": "resolved"}
    expected = read_export_bytes(run_export(content="wide", privacy=privacy, **filters))
    assert adam_client.get(f"/p/p/export/votes/wide.jsonl{query}").getvalue() == expected
    assert download_from_api("exports", content="wide", format="jsonl", **privacy, **filters) == expected
    assert len(expected.splitlines()) == 6


def test_page_and_api_return_the_same_release(study, adam_client, download_from_api):
    form = {"layers": "votes", "ids_only": "on", "authors": "Ana\r\n\r\nRaj", "licence": "mit", "keep": "timings"}
    options = {"ids_only": True, "authors": ["Ana", "Raj"], "licence": "mit", "keep": ["timings"]}
    expected = read_export_bytes(build_release(project=study.project, **options))
    assert (
        adam_client.post("/p/p/export/release/", form).getvalue()
        == download_from_api("releases", **options)
        == expected
    )
    files_with_texts = read_zip_entries(
        adam_client.post("/p/p/export/release/", {"layers": "votes", "ids_only": ""}).getvalue()
    )
    assert "text" in json.loads(files_with_texts["p-release/data/votes/final/dev.jsonl"].splitlines()[0])


def test_invalid_download_url_returns_no_file(adam_client):
    assert adam_client.get("/p/p/export/votes/final.lewidi").status_code == 404
    assert "no such round" in adam_client.get("/p/p/export/votes/final.csv?round=gone", follow=True).text


def test_downloaded_archive_uploads_and_members_link_to_annotators(study, adam_client):
    study.start_round(study.ana, study.adam)
    study.reasons.rounds.update(is_open=False)
    data = adam_client.get("/p/p/export/archive.zip").getvalue()

    def upload_archive(client, content=data, name="Moved"):
        return client.post("/projects/from-archive/", {"file": SimpleUploadedFile("a.zip", content), "name": name})

    assert upload_archive(study.create_client(study.lea)).status_code == 403
    assert "not a project archive" in upload_archive(adam_client, b"id,text").text
    assert "Give people their work back" in adam_client.get(upload_archive(adam_client).url).text
    project = Project.objects.get(slug="moved")
    url = f"/p/moved/settings/people/{project.annotators.get(name='adam').pk}/"
    assert "Choose a member" in adam_client.post(url, {"member": study.adam.pk}, follow=True).text
    adam_client.post(url, {"member": project.members.get().pk})
    assert project.members.get().annotator.name == "adam"
    for page in ("", "rounds/", f"rounds/{project.layers.get(name='reasons').rounds.get().pk}/", "members/", "import/"):
        assert adam_client.get(f"/p/moved/{page}").status_code == 200


def test_erasure_page_shows_a_preview_before_erasing(adam_client):
    import_content("id,text,label\n<i>,<img src=x>,0")
    item = Item.objects.get(key="<i>")
    assert "erase/?item=%3Ci%3E" in adam_client.get(f"/p/p/items/{item.pk}/").text
    assert "lacks 1 listed item" in adam_client.post("/p/p/settings/erase/", {"ids": "t1\nnope", "confirm": ""}).text
    preview = adam_client.post("/p/p/settings/erase/", {"ids": "<i>\r\nt1"}).text
    assert "&lt;img src=x" in preview
    assert "<i>" not in preview
    assert not Item.objects.filter(texts=[]).exists()
    assert (
        "2 erased texts"
        in adam_client.post("/p/p/settings/erase/", {"ids": "<i>\nt1", "confirm": ""}, follow=True).text
    )
    assert "The text was erased on" in adam_client.get(f"/p/p/items/{item.pk}/").text


@pytest.mark.parametrize(
    ("id_count", "message"), [(50_000, "lacks 50,000 listed items"), (50_001, "1 to 50,000 items")]
)
def test_erasure_page_limits_the_count_of_ids_and_not_their_length(adam_client, id_count, message):
    body = "ids=" + "%0D%0A".join(f"{number:060d}" for number in range(id_count))
    response = adam_client.post("/p/p/settings/erase/", body, content_type="application/x-www-form-urlencoded")
    assert message in response.text


def test_project_deletion_requires_the_project_name(adam_client):
    Study("q", items=6)
    assert "type its name" in adam_client.post("/p/p/settings/delete/", {"name": "q"}).text
    assert "is deleted" in adam_client.post("/p/p/settings/delete/", {"name": "p"}, follow=True).text
    assert [project.slug for project in Project.objects.all()] == ["q"]
