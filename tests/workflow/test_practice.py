"""Practice rounds and their pass mark."""

import pytest

from annotation.workflow.adjudication import resolving
from annotation.workflow.labeling.questions import get_visible_questions
from annotation.workflow.rounds import lifecycle, participation, practice, progress, sampling
from taxonomy.errors import UserError
from tests.factories import get_agreement, get_final_labels


@pytest.fixture
def decided_item_ids(study):
    """The ids of two items that lea has resolved as Sarcasm|Noise."""
    pilot = study.start_round(study.raj, study.adam, items=2)
    study.label_items(study.raj, pilot, "Noise", "Noise")
    item_ids = study.label_items(study.adam, pilot, "Sarcasm", "Sarcasm")
    for item_id in item_ids:
        study.adjudicate_item(item_id, "Sarcasm|Noise", reason="Mocks")
    return item_ids


def start_practice(study, pass_mark=None):
    round = practice.start_practice(
        layer=study.reasons, name="P", item_count=2, members=[study.ana], seed=1, pass_mark=pass_mark
    )
    round.participants.update(is_briefed=True)
    return round


def test_practice_answers_affect_no_statistic_or_sample(study, decided_item_ids):
    before = (
        get_agreement(layer="reasons"),
        get_final_labels(layer="reasons"),
        resolving.count_queue_items(layer=study.reasons, viewer=study.lea),
    )
    study.label_items(study.ana, start_practice(study), "Noise", "Noise")
    after = (
        get_agreement(layer="reasons"),
        get_final_labels(layer="reasons"),
        resolving.count_queue_items(layer=study.reasons, viewer=study.lea),
    )
    assert after == before
    assert (
        not sampling.get_candidate_items(study.reasons, "main", sampling.Sample())
        .filter(pk__in=decided_item_ids)
        .exists()
    )


def test_pass_mark_blocks_claims_in_other_rounds(study, decided_item_ids):
    practice_round = start_practice(study, pass_mark=100)
    pilot = study.start_round()
    study.label_items(study.ana, practice_round, "Sarcasm", "Noise")
    assert study.claim_items(study.ana, pilot).status == "not-ready"
    assert len(study.claim_items(study.raj, pilot).item_ids) == 1
    practice.restart_practice(participant=study.get_participant(study.ana, practice_round))
    assert study.claim_items(study.ana, pilot).status == "not-ready"
    study.label_items(study.ana, practice_round, "Sarcasm", "Sarcasm|Analogy")
    assert len(study.claim_items(study.ana, pilot).item_ids) == 1
    assert practice_round.judgments.count() == 4
    assert progress.count_answers_by_round([practice_round, pilot]) == {practice_round.pk: 4}


def test_closing_a_practice_round_waives_its_pass_mark(study, decided_item_ids):
    lifecycle.set_round_state(round=start_practice(study, pass_mark=100), is_open=False)
    assert study.claim_items(study.ana, study.start_round()).item_ids


def test_practice_answer_cannot_be_revised(study, decided_item_ids):
    round = start_practice(study)
    [item_id] = study.label_items(study.ana, round, "Noise")
    with pytest.raises(UserError, match="one answer"):
        study.save_answer(study.ana, round, item_id, ["Sarcasm"], revision=1)


def test_labeling_page_omits_the_solution(study, decided_item_ids):
    assert "Mocks" not in study.create_client(study.ana).get(f"/p/p/rounds/{start_practice(study).pk}/label/").text


def test_practice_excludes_items_hidden_from_its_participants(study, decided_item_ids):
    participation.add_participant(round=study.reasons.rounds.get(), member=study.ana)
    with pytest.raises(UserError, match="0 adjudicated"):
        start_practice(study)


def test_feedback_can_be_flagged_without_changing_the_score(study, decided_item_ids):
    round = start_practice(study)
    [item_id] = study.label_items(study.ana, round, "Sarcasm")
    study.save_answer(study.ana, round, item_id, ["Sarcasm"], question="Why?", revision=1)
    participant = study.get_participant(study.ana, round)
    assert (participant.done, participant.correct_count) == (1, 1)
    assert [judgment.question for judgment in get_visible_questions(study.lea)] == ["Why?"]
