"""The REST API: authentication, errors, pagination and the endpoints that write."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS, reset_generator_stats
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from annotation.api.schema import generate_openapi_schema
from annotation.models import Experiment
from annotation.workflow.jobs.training import run_experiment_locally
from tests.factories import Study, export_bytes, get_agreement, get_final_labels, import_content
from tests.pages.routes import create_token_client


@pytest.fixture
def read_client(study):
    return create_token_client(study)


def test_agreement_endpoint_returns_the_agreement_document(read_client):
    assert read_client.get("/api/v1/projects/p/agreement/?layer=&round=&level=").json() == get_agreement()


def test_token_is_limited_to_reading_its_project(study, read_client):
    Study("q")
    assert read_client.get("/api/v1/projects/q/agreement/").status_code == 404
    assert read_client.post("/api/v1/projects/p/agreement/").status_code == 405
    assert study.create_client(study.adam).get("/api/v1/projects/p/agreement/").status_code == 401
    study.project.tokens.all().delete()
    assert read_client.get("/api/v1/projects/p/agreement/").status_code == 401


@pytest.mark.parametrize("query", ["layer=nope", "round=nope", "level=nope"])
def test_invalid_parameter_error_names_the_value(read_client, query):
    response = read_client.get(f"/api/v1/projects/p/agreement/?{query}")
    assert response.status_code == 400
    assert "“nope”" in response.json()["error"]["message"]


def test_pairs_are_capped_in_the_document_and_paginated(read_client):
    import_content("\n".join(["item,annotator,label", *(f"t0,crowd{number},{number % 2}" for number in range(20))]))
    document = read_client.get("/api/v1/projects/p/agreement/").json()
    first = read_client.get("/api/v1/projects/p/agreement/pairs/").json()
    pairs = first["results"] + read_client.get(first["next"]).json()["results"]
    assert len({(pair["a"], pair["b"]) for pair in pairs}) == document["pairs_total"] == 25 * 24 // 2
    assert document["pairs"] == pairs[:50]


@pytest.fixture
def write_client(study):
    return create_token_client(study, can_write=True)


def test_schema_is_valid_and_has_no_warnings():
    reset_generator_stats()
    validate_schema(SchemaGenerator().get_schema(request=None, public=True))
    assert not GENERATOR_STATS


def test_project_endpoints_share_the_projects_tag():
    paths = generate_openapi_schema()["paths"]
    assert paths["/api/v1/projects/"]["get"]["tags"] == ["projects"]
    assert paths["/api/v1/projects/{slug}/"]["get"]["tags"] == ["projects"]


@pytest.mark.parametrize("path", list(generate_openapi_schema()["paths"]))
def test_endpoint_requires_its_project_token_and_errors_have_one_shape(study, read_client, path):
    url = path.format(slug="p", id=1, name="x", number=1, layer="votes")
    methods = generate_openapi_schema()["paths"][path]
    other_project_client = create_token_client(Study("q", 6), can_write=True)
    for method in methods:
        responses = {401: Client().generic(method, url)}
        if "{slug}" in path:
            responses[404] = other_project_client.generic(method, url)
        if method != "get":
            responses[403] = read_client.generic(method.upper(), url)
        responses[405] = read_client.put(url)
        for expected_status, response in responses.items():
            assert response.status_code == expected_status
            assert set(response.json()["error"]) == {"code", "message"}


def test_pagination_returns_every_row_once(read_client):
    rows = []
    url = "/api/v1/projects/p/judgments/?page_size=50"
    while url:
        page = read_client.get(url).json()
        rows += page["results"]
        url = page["next"]
    assert len({(row["item"], row["annotator"]) for row in rows}) == len(rows) == 180
    assert read_client.get("/api/v1/projects/p/judgments/?item=t1&annotator=w0").json()["results"][0]["labels"] == ["1"]


def test_agreement_etag_changes_with_the_data(read_client):
    url = "/api/v1/projects/p/agreement/"
    conditional_headers = {"If-None-Match": read_client.get(url)["ETag"]}
    assert read_client.get(url, headers=conditional_headers).status_code == 304
    import_content("item,annotator,label\nt0,new,1")
    assert read_client.get(url, headers=conditional_headers).json()["judgments"] == 181


def test_token_hides_answers_that_its_creator_may_not_see(study):
    round = study.start_round(study.ana, study.raj, study.adam, items=1)
    study.label_items(study.raj, round, "Noise")
    study.adjudicate_item(study.label_items(study.ana, round, "Sarcasm")[0], "Sarcasm")
    client = create_token_client(study, made_by=study.adam)
    for path in generate_openapi_schema()["paths"]:
        if "guidelines" not in path:
            url = path.format(slug="p", id=1, name="x", number=1, layer="votes")
            assert "Sarcasm" not in client.get(url, {"layer": "reasons"}).text


def test_import_and_export_are_created_and_retrieved(write_client):
    def upload_file(content):
        return write_client.post(
            "/api/v1/projects/p/imports/", {"files": SimpleUploadedFile("f.csv", content), "layer": "reasons"}
        )

    assert "unknown label" in upload_file(b"item,primary\nt1,Nope").json()["error"]["message"]
    transfer = upload_file(b"item,primary\nt1,Noise").json()
    assert write_client.get(f"/api/v1/projects/p/imports/{transfer['id']}/").json() == transfer
    assert transfer["state"] == "finished"
    assert transfer["result"]["counts"]["new_judgments"] == 1
    export = write_client.post(
        "/api/v1/projects/p/exports/", {"layer": "reasons"}, content_type="application/json"
    ).json()
    assert write_client.get(export["download"]).getvalue() == export_bytes(layer="reasons")


def test_import_supports_dry_run_options_and_undo(study, write_client):
    def upload_file(**options):
        file = SimpleUploadedFile("f.csv", b"n,who,why\nt1,gpt,Sarcasam")
        options |= {"column": ["n=id", "who=annotator", "why=label"], "match": "Sarcasam=Sarcasm", "model": "gpt"}
        return write_client.post("/api/v1/projects/p/imports/", {"files": file, "layer": "reasons", **options}).json()

    [file_report] = upload_file(dry_run=True)["result"]["files"]
    assert file_report["columns"] == {"n": "id", "who": "annotator", "why": "label"}
    assert get_final_labels(layer="reasons") == {}
    undo_url = f"/api/v1/projects/p/imports/{upload_file()['id']}/undo/"
    assert list(study.reasons.outcomes.values_list("final", "by_model")) == [("Sarcasm", True)]
    assert write_client.post(undo_url).json()["state"] == "undone"
    assert get_final_labels(layer="reasons") == {}
    assert "already been undone" in write_client.post(undo_url).json()["error"]["message"]


def test_experiment_is_created_retrieved_and_cancelled(write_client):
    url = "/api/v1/projects/p/experiments/"
    first = write_client.post(url, {"recipe": "per-subtype"}, content_type="application/json").json()
    second = write_client.post(url, {"recipe": "soft-labels"}, content_type="application/json").json()
    assert "No worker is running" in first["status"]["message"]
    assert write_client.post(f"{url}{second['id']}/cancel/").json()["status"]["state"] == "cancelled"
    report = run_experiment_locally(Experiment.objects.get(pk=first["id"]))
    assert write_client.get(f"{url}{first['id']}/").json()["report"] == report


@pytest.mark.parametrize(("path", "field"), [("releases", "ids-only"), ("exports", "final"), ("experiments", "seed")])
def test_unknown_body_field_is_rejected(study, write_client, path, field):
    body = {field: True}
    if path == "experiments":
        body["recipe"] = "per-subtype"
    response = write_client.post(f"/api/v1/projects/p/{path}/", body, content_type="application/json")
    assert response.status_code == 400
    assert f"no field “{field}”" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,Satz\n1,Hallo", "Name it with `text`."),
        (b"id,text\na --b,one\na --b,two", "The id “a --b” has another text at line 2. Check `id`."),
    ],
)
def test_error_names_request_fields_instead_of_command_options(write_client, content, message):
    response = write_client.post("/api/v1/projects/p/imports/", {"files": SimpleUploadedFile("new.csv", content)})
    assert message in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"id,votes\nt1,Noise Sarcasm", {"votes": "votes", "label_separator": " "}),
        (b"t1,1,1", {"header_row": 0, "id": "column 1", "counts": "*", "match": ["2=Noise", "3=Sarcasm"]}),
        (b"id,rater,Noise,Sarcasm\nt1,a,1,0\nt1,b,0,1", {"one_hot": ["Noise", "Sarcasm"]}),
        (b"rater,t1\na,Noise\nb,Sarcasm", {"transpose": True}),
    ],
)
def test_import_accepts_layout_options(study, write_client, content, options):
    body = {"files": SimpleUploadedFile("f.csv", content), "layer": "reasons", **options}
    assert write_client.post("/api/v1/projects/p/imports/", body).status_code == 201
    judgments = study.reasons.rounds.get(name="import").judgments
    assert sorted(judgments.values_list("item__key", "answer")) == [("t1", "Noise"), ("t1", "Sarcasm")]


def test_import_accepts_final_labels(study, write_client):
    file = SimpleUploadedFile("f.csv", b"id,rater1,rater2,gold\nt1,Noise,Sarcasm,Analogy")
    write_client.post("/api/v1/projects/p/imports/", {"files": file, "layer": "reasons", "final": "gold"})
    assert get_final_labels(layer="reasons") == {"t1": "Analogy"}
