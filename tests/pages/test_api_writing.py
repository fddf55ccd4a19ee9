"""Running a study through the API, and fetching its lists whole."""

import io
import json

import pandas
import pyarrow.parquet
import pytest

from annotation.models import Item, Role
from annotation.workflow.projects import credentials, members
from taxonomy.errors import UserError
from tests.crowd import count_all_rows
from tests.factories import get_agreement, get_final_labels, parse_csv_rows
from tests.pages.routes import create_token_client

URL = "/api/v1/projects/p"
PILOT = {"layer": "reasons", "name": "Pilot", "kind": "pilot", "people": ["ana", "raj"], "levels": {"A0": 2}}
MODEL_JUDGMENTS = {
    "layer": "reasons",
    "model": "gpt",
    "judgments": [{"item": "t2", "labels": ["Sarcasm", "Noise"], "note": "=why"}, {"item": "t3", "labels": ["Noise"]}],
}


@pytest.fixture
def client(study):
    return create_token_client(study, can_write=True)


def post_json(client, path, body=None):
    return client.post(f"{URL}/{path}", body or {}, content_type="application/json")


def test_each_retried_post_doubles_nothing(study, client):
    guideline = study.votes.guideline.model_dump(mode="json") | {"title": "Offence"}
    requests = [
        ("layers/", {"name": "target", "labels": ["Person", "Group"], "rule": "majority"}),
        ("guidelines/", {"guideline": guideline, "note": "A new title"}),
        ("rounds/", PILOT),
        ("invitations/", {"name": "Kim", "role": "lead"}),
        ("judgments/", MODEL_JUDGMENTS),
        ("resolutions/", {"item": "t2", "labels": ["1"], "reason": "An insult."}),
        ("experiments/", {"recipe": "per-subtype"}),
    ]
    for path, body in requests:
        first_response = post_json(client, path, body)
        assert first_response.status_code == 201, first_response.text
        row_counts = count_all_rows()
        assert post_json(client, path, body).status_code == 201
        changed_models = {model.__name__ for model, count in count_all_rows().items() if count != row_counts[model]}
        # These two are logs of requests.
        assert changed_models <= {"AuditEntry", "LayerChange", "Transfer"}, path
    assert (study.votes.guideline.title, get_final_labels()["t2"]) == ("Offence", "1")
    judgments = client.get(f"{URL}/judgments/?layer=reasons").json()["results"]
    assert [(row["labels"], row["note"], row["by_model"]) for row in judgments] == [
        (["Sarcasm", "Noise"], "=why", True),
        (["Noise"], "", True),
    ]


def test_round_is_started_paused_and_closed(study, client):
    post_json(client, "layers/", {"name": "offence", "labels": ["Yes", "No"]})
    body = {"layer": "offence", "name": "Main", "kind": "main", "people": ["ana"], "items": 3}
    body["questions"] = [{"layer": "reasons", "condition": {"layer": "offence", "labels": ["Yes"]}}]
    round_id = post_json(client, "rounds/", body | {"free_text_question": {"prompt": "Why?"}}).json()["id"]
    for action, expected in (("pause", (True, True)), ("close", (False, False)), ("open", (True, False))):
        assert post_json(client, f"rounds/{round_id}/{action}/").status_code == 200
        _, parent, subround = client.get(f"{URL}/rounds/").json()["results"]
        assert {(round["is_open"], round["is_paused"]) for round in (parent, subround)} == {expected}
    assert (parent["size"], subround["parent"]) == (3, round_id)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("rounds/", PILOT | {"people": ["ana", "kim"]}, "“kim” is not a member"),
        ("rounds/", PILOT | {"items": 2}, "sampled by level"),
        ("rounds/", PILOT | {"questions": [{"layer": "votes", "conditon": {}}]}, "no field “conditon”"),
        ("rounds/", PILOT | {"kind": "main", "people": []}, "Choose the people"),
        ("rounds/", PILOT | {"kind": "main", "item_limit": 5}, "needs `judgments_wanted`"),
        ("rounds/", PILOT | {"free_text_question": "Why?"}, "free_text_question: Invalid data"),
        ("judgments/", MODEL_JUDGMENTS | {"model": "ANA"}, "is a person"),
        ("judgments/", MODEL_JUDGMENTS | {"layer": "votes"}, "Item “t2”: “Sarcasm” is not a label"),
        ("judgments/", MODEL_JUDGMENTS | {"layer": "votes", "round": "import"}, "has people"),
        ("judgments/", MODEL_JUDGMENTS | {"judgments": [{"item": "new", "labels": ["Noise"]}]}, "no item “new”"),
        ("resolutions/", {"item": "t2", "labels": ["7"], "reason": "Why"}, "not a label"),
        ("guidelines/", {"guideline": {"title": "No labels"}}, "labels"),
    ],
)
def test_refused_request_changes_nothing(client, path, body, message):
    row_counts = count_all_rows()
    response = post_json(client, path, body)
    assert (response.status_code, count_all_rows()) == (400, row_counts)
    assert message in response.json()["error"]["message"]


def test_models_judgments_change_no_statistic_of_people(client):
    agreement, final_labels = get_agreement(), get_final_labels()
    judgments = [{"item": f"t{index}", "labels": ["1"]} for index in range(36)]
    assert post_json(client, "judgments/", {"model": "gpt", "judgments": judgments}).json()["new_judgments"] == 36
    assert (get_agreement(), get_final_labels()) == (agreement, final_labels)
    assert not Item.objects.filter(split="").exists()


@pytest.mark.parametrize(
    ("path", "column"),
    [
        ("items", "texts.text"),
        ("judgments", "labels"),
        ("final-labels", "votes.1"),
        ("members", "role"),
        ("guidelines", "guideline.title"),
        ("agreement/pairs", "cohen_kappa.value"),
        ("agreement/aggregated-labels", "item"),
    ],
)
def test_list_is_fetched_whole(client, path, column):
    row_count = len(client.get(f"{URL}/{path}/").json()["results"])
    csv_frame, parquet_frame = (
        read_table(io.BytesIO(client.get(f"{URL}/{path}/?format={file_format}&page_size=1").getvalue()))
        for file_format, read_table in (("csv", pandas.read_csv), ("parquet", pandas.read_parquet))
    )
    assert (len(csv_frame), len(parquet_frame), list(csv_frame)) == (row_count, row_count, list(parquet_frame))
    assert column in csv_frame


def test_downloads_keep_text_as_text_and_an_empty_list_has_a_header(client):
    post_json(client, "judgments/", MODEL_JUDGMENTS)
    row = parse_csv_rows(client.get(f"{URL}/judgments/?layer=reasons&format=csv").getvalue())[0]
    assert (row["labels"], row["note"]) == ("Sarcasm|Noise", "'=why")
    assert client.get(f"{URL}/resolutions/?format=csv").getvalue().startswith(b"item,labels,reason")
    assert client.get(f"{URL}/items/?format=xml").status_code == 400


def test_lead_makes_only_read_tokens_which_end_with_the_role(study):
    credentials.create_token(project=study.project, name="The admin’s", made_by=study.adam)
    client = study.create_client(study.lea)
    page = client.post("/p/p/tokens/", {"name": "Mine", "scope": "write"})
    assert [(token.name, token.can_write) for token in page.context["tokens"]] == [("Mine", False)]
    assert client.post(f"/p/p/tokens/{study.project.tokens.earliest('pk').pk}/revoke/").status_code == 404
    with pytest.raises(UserError, match="Only an admin"):
        credentials.create_token(project=study.project, name="t", made_by=study.lea, can_write=True)
    members.change_role(actor=study.adam, member=study.lea, role=Role.ANNOTATOR)
    assert study.project.tokens.get().made_by == study.adam


def test_judgments_download_has_the_values_of_the_json_pages(study, client):
    post_json(client, "judgments/", MODEL_JUDGMENTS)
    study.label_items(study.ana, study.start_round(), "Noise", None)
    study.project.annotators.filter(name="ana").update(is_anonymous=True)
    expected_rows = client.get(f"{URL}/judgments/?layer=reasons").json()["results"]
    for row in expected_rows:
        row |= {name: "|".join(row[name]) for name in ("labels", "blind_labels")}
    content = client.get(f"{URL}/judgments/?layer=reasons&format=parquet").getvalue()
    assert pyarrow.parquet.read_table(io.BytesIO(content)).to_pylist() == expected_rows
    assert [row["annotator"] for row in expected_rows] == ["gpt", "gpt", None, None]


def test_reply_counts_revised_judgments(client):
    post_json(client, "judgments/", MODEL_JUDGMENTS)
    changes = {"judgments": [{"item": "t3", "labels": ["Sarcasm"]}], "update": True}
    reply = post_json(client, "judgments/", MODEL_JUDGMENTS | changes).json()
    assert (reply["new_judgments"], reply["revised_judgments"]) == (0, 1)


def test_empty_statistic_has_a_header(client):
    frame = pandas.read_csv(io.BytesIO(client.get(f"{URL}/agreement/pairs/?layer=reasons&format=csv").getvalue()))
    assert (len(frame), "cohen_kappa" in frame) == (0, True)


def test_format_is_documented_for_lists_and_refused_elsewhere(client):
    for path, operations in client.get("/api/v1/schema/").json()["paths"].items():
        for method, operation in operations.items():
            has_format = any(parameter["name"] == "format" for parameter in operation.get("parameters", []))
            response_schema = json.dumps(operation["responses"].get("200"))
            assert has_format == ("Paginated" in response_schema or '"previous"' in response_schema), (method, path)
    response = client.get(f"{URL}/agreement/?format=csv")
    assert (response.status_code, "Only a list" in response.text) == (400, True)
