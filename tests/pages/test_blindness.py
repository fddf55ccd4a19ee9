import pytest
from django.test import Client

from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import export_layer, get_export_formats
from annotation.workflow.projects import credentials
from annotation.workflow.rounds import lifecycle, practice
from taxonomy.errors import UserError
from tests.factories import get_agreement


@pytest.fixture
def pilot(study):
    """ana and raj have disagreed on both items. lea and adam have labelled neither."""
    round = study.start_round(study.ana, study.raj, study.lea, study.adam, items=2)
    round.items = study.label_items(study.ana, round, "Sarcasm", "Sarcasm")
    study.label_items(study.raj, round, "Noise", "Noise")
    study.save_answer(study.raj, round, round.items[0], ["Noise"], note="a confidential note", revision=1)
    return round


def test_lead_sees_peer_answers_only_after_labeling_the_item(study, pilot):
    lea = study.create_client(study.lea)
    pages = [f"/p/p/adjudication/reasons/{item}/" for item in pilot.items]
    assert [lea.get(page).status_code for page in pages] == [404, 404]
    assert lea.get("/p/p/adjudication/reasons/").context["rows"] == []
    assert "a confidential note" not in lea.get(f"/p/p/rounds/{pilot.pk}/").text
    with pytest.raises(UserError):
        study.adjudicate_item(pilot.items[0], "Noise", reason="r")

    study.label_items(study.lea, pilot, "Analogy")
    assert [lea.get(page).status_code for page in pages] == [200, 404]
    assert "a confidential note" in lea.get(f"/p/p/rounds/{pilot.pk}/").text
    page = lea.get("/p/p/agreement/")
    assert page.context["document"]["judgments"] == 3
    assert "leave out 1 item" in page.text


def test_closing_a_round_reveals_answers_and_later_answers_are_not_blind(study, pilot):
    lifecycle.set_round_state(round=pilot, is_open=False)
    assert study.create_client(study.lea).get(f"/p/p/adjudication/reasons/{pilot.items[1]}/").status_code == 200
    lifecycle.set_round_state(round=pilot, is_open=True)
    study.label_items(study.lea, pilot, "Noise")
    assert pilot.judgments.get(annotator=study.lea.annotator).blind_answer == ""


def test_token_inherits_its_creators_blindness(study, pilot):
    headers = {
        "Authorization": f"Bearer {credentials.create_token(project=study.project, name='t', made_by=study.adam)}"
    }
    document = Client().get("/api/v1/projects/p/agreement/?layer=reasons", headers=headers).json()
    assert (document["judgments"], document["withheld_items"]) == (0, 2)


def test_labeling_page_contains_only_own_answers(study, pilot):
    page = study.create_client(study.ana).get(f"/p/p/rounds/{pilot.pk}/label/")
    assert [card["labels"] for card in page.context["state"]["earlier"]] == [("Sarcasm",), ("Sarcasm",)]
    assert "a confidential note" not in page.text


def test_vote_split_is_hidden_from_a_member_with_pending_votes(study):
    url = f"/p/p/rounds/{study.start_round().pk}/label/"
    study.start_round(study.ana, study.lea, items=36, layer=study.votes)
    is_split_visible = ["Votes:" in study.create_client(member).get(url).text for member in (study.ana, study.raj)]
    assert is_split_visible == [False, True]


def test_revision_after_practice_feedback_is_not_blind(study):
    round = study.start_round(items=1)
    study.label_items(study.raj, round, "Sarcasm")
    [item] = study.label_items(study.ana, round, "Noise")
    study.adjudicate_item(item, "Sarcasm")
    practice_round = practice.start_practice(
        layer=study.reasons, name="P", item_count=1, members=[study.ana], seed=1, pass_mark=None
    )
    practice_round.participants.update(is_briefed=True)
    study.label_items(study.ana, practice_round, "Noise")
    assert study.save_answer(study.ana, round, item, ["Sarcasm"], revision=1).blind_answer == "Noise"
    assert get_agreement(layer="reasons")["judgments_not_blind"] == 1


@pytest.mark.parametrize(("shows_votes", "expected_blind_answer"), [(True, "0"), (False, "1")])
def test_vote_revised_after_seeing_the_split_is_not_blind(study, shows_votes, expected_blind_answer):
    reasons_round = study.start_round(items=12, shows_votes=shows_votes)
    votes_round = study.start_round(items=36, layer=study.votes)
    study.label_items(study.ana, votes_round, *"0" * 36)
    [item] = study.claim_items(study.ana, reasons_round).item_ids
    assert study.save_answer(study.ana, votes_round, item, ["1"], revision=1).blind_answer == expected_blind_answer


def test_lead_who_joins_after_peer_answers_is_not_blind(study):
    pilot_round = study.start_round(items=12)
    study.label_items(study.ana, pilot_round, *["Noise"] * 12)
    main_round = study.start_round(study.raj, study.lea, items=12, kind="main")
    for member in (study.raj, study.lea):
        study.label_items(member, main_round, "Noise")
    assert dict(main_round.judgments.values_list("annotator__name", "blind_answer")) == {"raj": "Noise", "lea": ""}


def test_exports_are_denied_to_an_admin_with_pending_items(study, pilot):
    adam = study.create_client(study.adam)
    pages = [f"reasons/{content}.{name}" for content in TABLE_CLASSES for name in get_export_formats(content)]
    responses = [adam.get(f"/p/p/export/{page}", follow=True) for page in (*pages, "archive.zip", "?state=conflict")]
    responses.append(adam.post("/p/p/export/release/", {"layers": ["votes", "reasons"]}))
    for response in responses:
        assert "2 items left to label" in response.text
        assert "unresolved item" not in response.text
    assert adam.post("/p/p/export/release/", {"layers": ["votes"]}).streaming


def test_reasons_export_does_not_leak_the_vote_level(study):
    study.label_items(study.ana, study.start_round(), "Noise")
    study.start_round(study.ana, study.adam, items=36, layer=study.votes)
    with pytest.raises(UserError, match="36 items left to label"):
        export_layer(layer=study.reasons, content="judgments", file_format="csv", viewer=study.adam)


@pytest.mark.parametrize("kind", ["exports", "releases", "archives"])
def test_stored_export_is_denied_to_a_member_with_pending_items(study, pilot, kind):
    def create_api_client(member):
        token = credentials.create_token(project=study.project, name="t", made_by=member, can_write=True)
        return Client(headers={"Authorization": f"Bearer {token}"})

    request = (f"/api/v1/projects/p/{kind}/", {"layer": "reasons"} if kind == "exports" else {}, "application/json")
    assert "left to label" in create_api_client(study.adam).post(*request).json()["error"]["message"]
    download_url = create_api_client(None).post(*request).json()["download"]
    assert [create_api_client(member).get(download_url).status_code for member in (None, study.adam)] == [200, 400]
