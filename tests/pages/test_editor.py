import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.models import Project
from taxonomy import yaml_file

DRAFT_URL = "/p/p/guideline/reasons/draft/"


def test_concurrent_edits_conflict_only_on_the_same_label(study):
    lea = study.create_client(study.lea)
    adam = study.create_client(study.adam)
    keys = ("Noise", "Sarcasm")
    fingerprints = {key: lea.get(f"{DRAFT_URL}?label={key}").context["form"].initial_fingerprint for key in keys}
    assert lea.post(f"{DRAFT_URL}?label=Noise", {"name": "Slip", "seen": fingerprints["Noise"]}).status_code == 302
    assert (
        adam.post(f"{DRAFT_URL}?label=Sarcasm", {"name": "Irony", "seen": fingerprints["Sarcasm"]}).status_code == 302
    )
    response = adam.post(f"{DRAFT_URL}?label=Noise", {"name": "Other", "seen": fingerprints["Noise"]})
    assert "Someone changed this" in response.text
    assert [study.reasons.draft_guideline.labels_by_key[key].name for key in keys] == ["Slip", "Irony"]
    assert "Slip" not in study.create_client(study.ana).get("/p/p/guideline/reasons/").text


def test_duplicate_hotkey_is_rejected_without_creating_a_draft(study):
    response = study.create_client(study.lea).post(f"{DRAFT_URL}?label=", {"name": "Emoji", "hotkey": "s"})
    assert "The hotkey “s” is used twice" in response.text
    assert not study.reasons.draft


def test_yaml_download_and_upload_round_trip(study):
    lea = study.create_client(study.lea)
    text = lea.get("/p/p/guideline/reasons/yaml/").text

    def upload_yaml(text):
        file = SimpleUploadedFile("g.yaml", text.encode())
        return lea.post(f"{DRAFT_URL}act/", {"action": "upload", "file": file}, follow=True)

    assert "g.yaml, line 1, field titel" in upload_yaml(text.replace("title:", "titel:")).text
    upload_yaml(text)
    assert not study.reasons.draft
    upload_yaml(text.replace("name: Noise", "name: Slip"))
    assert "<del> Noise</del><ins> Slip</ins>" in lea.get(f"{DRAFT_URL}publish/").text


@pytest.mark.parametrize(
    ("form_data", "layer", "expected_keys"),
    [
        ({"start": "subjectivity"}, "votes", ["OBJ", "SUBJ"]),
        ({"start": "list", "labels": "Very good\r\n\r\nBad\r\n"}, "votes", ["Very_good", "Bad"]),
        ({"start": "reasons", "labels": "Lexical\nTemporal"}, "reasons", ["Lexical", "Temporal"]),
        ({"start": "file", "explains": "on"}, "reasons", ["x"]),
    ],
)
def test_new_project_accepts_a_builtin_guideline_a_label_list_or_a_file(study, form_data, layer, expected_keys):
    file = SimpleUploadedFile("g.yaml", b"title: T\nlabels: [{key: x, name: X}]")
    study.create_client(study.adam).post("/projects/new/", {"name": "New", "file": file} | form_data)
    guideline = Project.objects.get(slug="new").layers.get(name=layer).guideline
    parsed_guideline = yaml_file.parse_guideline(yaml_file.dump_guideline(guideline).encode(), "g")
    assert list(parsed_guideline.labels_by_key) == expected_keys


def test_unpublished_label_is_deleted_even_if_the_layer_has_rounds(study):
    study.start_round()
    lea = study.create_client(study.lea)
    lea.post(f"{DRAFT_URL}?label=", {"name": "Emoji"})
    assert "Delete or merge" in lea.get(f"{DRAFT_URL}?label=Emoji").text
    assert "Retire or merge" in lea.get(f"{DRAFT_URL}?label=Noise").text
    lea.post(f"{DRAFT_URL}act/?label=Emoji", {"action": "retire"})
    assert not study.reasons.draft
