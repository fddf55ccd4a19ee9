"""Rounds that ask several questions of each item."""

import re

import pytest

from annotation.models import Judgment, Round
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.labeling.answer_submission import StaleRevisionError
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.projects.annotators import set_is_model
from annotation.workflow.rounds import lifecycle, participation
from annotation.workflow.rounds.progress import count_answers_by_round
from annotation.workflow.rounds.retests import start_retest
from annotation.workflow.rounds.subrounds import Subquestion
from annotation.workflow.statistics import select_judgments
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from annotation.workflow.statistics.random_sample import find_random_sample
from taxonomy.errors import UserError
from tests.crowd import create_three_questions, parse_screen_state
from tests.factories import export_bytes, get_agreement, get_final_labels, get_layer, get_visible_text, parse_csv_rows
from tests.tallies import assert_tally_matches_recount

OFFENSIVE = {"labels": ["1"], "subround_labels": [["group"], ["angry"]]}
NOT_OFFENSIVE = {"labels": ["0"], "subround_labels": [None, ["calm"]]}


@pytest.fixture
def round(study):
    return study.start_round(kind="main", items=3, **create_three_questions(study.project))


def answer_next_item(study, member, round, answer):
    item_id = study.claim_items(member, round).item_ids[0]
    study.save_answer(member, round, item_id, **answer)
    return item_id


def list_stored_answers(round):
    judgments = Judgment.objects.filter(round__in=[round, *round.subrounds.all()])
    return list(judgments.order_by("round_id", "pk").values_list("round__layer__name", "answer"))


def test_each_answer_is_a_judgment_in_its_own_layer(study, round):
    for answer in (OFFENSIVE, OFFENSIVE, NOT_OFFENSIVE):
        for member in (study.ana, study.raj):
            answer_next_item(study, member, round, answer)
    assert sorted(get_final_labels(layer="target").values()) == ["group", "group"]
    assert sorted(get_final_labels(layer="tone").values()) == ["angry", "angry", "calm"]
    agreement = get_agreement(layer="target")
    assert (agreement["items"], agreement["judgments"]) == (2, 4)
    assert {row["label"] for row in parse_csv_rows(export_bytes(layer="target"))} == {"group"}
    assert list(count_answers_by_round([round, *round.subrounds.all()]).values()) == [6, 4, 6]
    text = get_visible_text(study.create_client(study.lea).get("/p/p/agreement/?layer=target"))
    assert "asks this question only if “Which offence?” is answered “1”: on 2 of its 3 items" in text


def test_first_human_answer_excludes_models_from_later_questions(study):
    for member in (study.ana, study.raj):
        set_is_model(annotator=member.annotator, is_model=True)
    round = study.start_round(study.ana, study.raj, kind="main", items=3, **create_three_questions(study.project))
    for _ in range(3):
        answer_next_item(study, study.ana, round, OFFENSIVE)
    participation.add_participant(round=round, member=study.lea)
    round.participants.update(is_briefed=True)
    assert_tally_matches_recount(get_layer(name="tone"))
    item_id = answer_next_item(study, study.lea, round, OFFENSIVE)
    assert_tally_matches_recount(get_layer(name="tone"))
    for name in ("offence", "tone"):
        assert list(get_layer(name=name).outcomes.values_list("item", flat=True)) == [item_id]


def test_question_is_complete_when_the_last_annotator_is_not_asked_it(study, round):
    answer_next_item(study, study.ana, round, OFFENSIVE)
    assert get_layer(name="target").outcomes.get().queue == "incomplete"
    answer_next_item(study, study.raj, round, NOT_OFFENSIVE)
    assert get_layer(name="target").outcomes.values_list("final", "queue").get() == ("group", "")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"labels": ["1"], "subround_labels": [None, ["calm"]]}, "Answer “Which target"),
        ({"labels": ["0"], "subround_labels": [["group"], ["calm"]]}, "is not asked"),
        ({"labels": ["1"], "subround_labels": [["group"], ["loud"]]}, "not a label"),
        ({"labels": None, "subround_labels": [None, ["calm"]]}, "is not asked"),
        ({"labels": ["0"], "subround_labels": [None, ["calm"], ["calm"]]}, "has 3 questions"),
    ],
)
def test_invalid_answer_stores_nothing(study, round, answer, message):
    with pytest.raises(UserError, match=message):
        answer_next_item(study, study.ana, round, answer)
    assert list_stored_answers(round) == []


def test_skip_is_stored_for_the_first_question_only(study, round):
    answer_next_item(study, study.ana, round, {"labels": None})
    assert list_stored_answers(round) == [("offence", "")]


def test_revision_replaces_all_answers_and_keeps_the_history(study, round):
    item_id = answer_next_item(study, study.ana, round, OFFENSIVE)
    assert study.save_answer(study.ana, round, item_id, **OFFENSIVE).revision == 1
    with pytest.raises(StaleRevisionError):
        study.save_answer(study.ana, round, item_id, ["1"], subround_labels=[["person"], ["angry"]])
    judgment = study.save_answer(study.ana, round, item_id, **NOT_OFFENSIVE, revision=1)
    assert list_stored_answers(round) == [("offence", "0"), ("tone", "calm")]
    assert judgment.revisions.values_list("answer", "subround_answers").get() == ("1", ["group", "angry"])
    assert not get_layer(name="target").outcomes.exists()
    page = study.create_client(study.ana).get(f"/p/p/rounds/{round.pk}/label/")
    assert parse_screen_state(page.text)["earlier"][0]["subroundLabels"] == [None, ["calm"]]


def test_later_questions_are_blind_too(study):
    round = study.start_round(
        study.ana, study.lea, kind="main", items=1, judgments_wanted=1, **create_three_questions(study.project)
    )
    [item_id] = study.claim_items(study.lea, round).item_ids
    study.get_participant(study.lea, round).claims.update(expires_at=None)
    participation.recompute_round(round)
    answer_next_item(study, study.ana, round, OFFENSIVE)
    # The lead's expired claim still accepts an answer.
    assert list(get_hidden_item_ids(study.lea, get_layer(name="tone"))) == [item_id]
    study.save_answer(study.lea, round, item_id, **OFFENSIVE)
    assert not get_hidden_item_ids(study.lea, get_layer(name="tone"))
    study.save_answer(study.lea, round, item_id, ["1"], subround_labels=[["person"], ["angry"]], revision=1)
    judgment = Judgment.objects.get(annotator=study.lea.annotator, round__layer__name="target")
    assert (judgment.answer, judgment.blind_answer) == ("person", "group")


def test_subrounds_follow_their_parent(study, round):
    participation.add_participant(round=round, member=study.lea)
    round.participants.update(is_briefed=True)
    participation.remove_participant(round=round, member=study.raj)
    erase_items(project=study.project, keys=[round.slots.first().item.key])
    lifecycle.set_round_state(round=round, is_open=False)
    for subround in round.subrounds.all():
        active_names = subround.participants.filter(is_active=True).values_list("annotator__name", flat=True)
        assert (subround.is_open, subround.size, subround.slots.count(), set(active_names)) == (
            False,
            2,
            2,
            {"ana", "lea"},
        )
        with pytest.raises(UserError, match="later question"):
            lifecycle.set_round_state(round=subround, is_open=True)
    client = study.create_client(study.ana)
    assert client.get(f"/p/p/rounds/{subround.pk}/label/?item=1").url == f"/p/p/rounds/{round.pk}/label/?item=1"
    assert client.post(f"/p/p/rounds/{subround.pk}/answers/", {}, content_type="application/json").status_code == 404


def test_invalid_questions_start_no_round(study):
    for subquestion, message in [
        (Subquestion(study.reasons), "only once"),
        (Subquestion(study.votes, {"question": 1, "labels": ["1"]}), "asked before it"),
        (Subquestion(study.votes, {"question": 0, "labels": ["1"]}), "not a label"),
    ]:
        with pytest.raises(UserError, match=message):
            study.start_round(subquestions=[subquestion])
    assert not Round.objects.filter(kind="pilot").exists()


def test_form_starts_a_round_with_questions(study):
    create_three_questions(study.project)
    client = study.create_client(study.lea)
    data = {"name": "Main 1", "seed": 1, "items": 2, "judgments_wanted": 1, "people": [study.ana.pk]}
    data |= {"question_1": "target", "condition_1": "offence:1", "free_text_prompt": "Why?"}
    url = "/p/p/rounds/new/?layer=offence&kind=main"
    assert "only if that is asked before it" in client.post(url, data | {"free_text_condition": "tone:0"}).text
    text = get_visible_text(client.post(url, data, follow=True))
    assert "2. Which target? If “Which offence?” is answered “1” Target 3. Why? Always" in text
    assert get_visible_text(study.create_client(study.ana).get("/p/p/")).count("Start labelling") == 1


def test_practice_in_a_later_questions_layer_must_be_passed_first(study, round):
    item_id = round.slots.first().item_id
    lifecycle.create_round(get_layer(name="tone"), "Practice", "practice", [study.ana], {item_id: 1}, pass_mark=80)
    assert study.claim_items(study.ana, round).status == "not-ready"
    assert study.claim_items(study.raj, round).status == "more"


def test_methods_paragraph_names_the_condition(study, round):
    for member in (study.ana, study.raj):
        answer_next_item(study, member, round, OFFENSIVE)
    selection = select_judgments(layer=get_layer(name="target"), round_name="", level="subtype", viewer=None)
    paragraph = build_methods_paragraph(selection)
    assert "followed “Which offence?”, on the 3 items drawn for that question" in paragraph
    assert "only if “Which offence?” is answered “1”" in paragraph
    with pytest.raises(UserError, match="drawn for another layer’s question"):
        find_random_sample(get_layer(name="target"), assume_random=False)


def test_round_list_shows_later_questions_below_their_round(study, round):
    text = get_visible_text(study.create_client(study.lea).get("/p/p/rounds/"))
    assert re.search("Offence Main .* Target ↳ Dependent question .* Tone ↳ Further question .* Votes Import", text)


def test_retest_of_a_dependent_question_has_only_the_items_on_which_it_was_asked(study, round):
    item_id = answer_next_item(study, study.ana, round, OFFENSIVE)
    answer_next_item(study, study.ana, round, NOT_OFFENSIVE)
    lifecycle.set_round_state(round=round, is_open=False)
    retest = start_retest(source=round.subrounds.first(), name="Retest", item_count=5, members=[study.ana], seed=1)
    retest.participants.update(is_briefed=True)
    assert study.claim_items(study.ana, retest, 5).item_ids == [item_id]
    assert study.save_answer(study.ana, retest, item_id, ["person"]).blind_answer == "person"
    assert get_final_labels(layer="target").get(retest.slots.get().item.key) != "person"
