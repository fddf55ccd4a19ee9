"""A round's derived state after participant changes, skips and stale reads."""

import pytest

from annotation.models import Claim, Participant
from annotation.workflow.labeling import answer_submission, claims
from annotation.workflow.projects import annotators, members
from annotation.workflow.rounds import lifecycle, participation, sampling
from taxonomy.errors import UserError
from tests.factories import get_final_labels


def get_outcomes(study):
    return list(study.reasons.outcomes.values_list("final", "queue"))


def load_participant(member, round):
    """Load every related row now, as a request does before it takes the lock."""
    return Participant.objects.select_related("round", "annotator").get(round=round, annotator=member.annotator)


@pytest.mark.parametrize("kind", ["pilot", "main"])
@pytest.mark.parametrize(
    ("change", "expected_status"),
    [("exclude", "closed"), ("remove", "closed"), ("close", "closed"), ("pause", "paused")],
)
def test_stale_participant_gets_no_claims(study, kind, change, expected_status):
    round = study.start_round(items=3, kind=kind)
    [item_id] = study.claim_items(study.ana, round).item_ids
    saving_participant = load_participant(study.ana, round)
    claiming_participant = load_participant(study.ana, round)
    if change == "exclude":
        annotators.exclude_annotator(annotator=study.ana.annotator, reason="Why")
    elif change == "remove":
        participation.remove_participant(round=round, member=study.ana)
    else:
        lifecycle.set_round_state(round=round, is_open=change == "pause", is_paused=change == "pause")
    judgment = answer_submission.save_answer(
        member=study.ana, participant=saving_participant, item_id=item_id, labels=["Noise"]
    )
    assert judgment.surplus == (change in ("exclude", "remove"))
    assert claims.claim_items(participant=claiming_participant, claim_count=2) == ([], expected_status)
    assert not Claim.objects.exists()
    if change == "exclude":
        assert study.label_items(study.raj, round, "Noise") == [item_id]
        assert get_outcomes(study) == [("", "incomplete")]


def test_stale_participant_cannot_revise_in_a_closed_round(study):
    round = study.start_round()
    [item_id] = study.label_items(study.ana, round, "Noise")
    stale_participant = load_participant(study.ana, round)
    lifecycle.set_round_state(round=round, is_open=False)
    with pytest.raises(UserError, match="closed this round"):
        answer_submission.save_answer(
            member=study.ana, participant=stale_participant, item_id=item_id, labels=["Sarcasm"], revision=1
        )


def test_reopening_reflects_exclusion_changes(study):
    round = study.start_round(items=2, kind="main", judgments_wanted=1)
    item_ids = study.label_items(study.ana, round, "Noise", "Noise")
    lifecycle.set_round_state(round=round, is_open=False)
    annotators.exclude_annotator(annotator=study.ana.annotator, reason="Why")
    lifecycle.set_round_state(round=round, is_open=True)
    assert round.slots.count_missing_by_round().total() == 2
    assert study.label_items(study.raj, round, "Noise") == item_ids[:1]
    lifecycle.set_round_state(round=round, is_open=False)
    annotators.include_annotator(annotator=study.ana.annotator)
    lifecycle.set_round_state(round=round, is_open=True)
    assert study.claim_items(study.raj, round) == ([], "done")
    assert get_outcomes(study) == [("Noise", "")] * 2


def test_reopening_deactivates_a_removed_member(study):
    round = study.start_round(study.ana, study.raj, study.lea, items=1)
    study.label_items(study.ana, round, "Noise")
    study.label_items(study.lea, round, "Noise")
    lifecycle.set_round_state(round=round, is_open=False)
    members.remove_member(actor=study.adam, member=study.raj)
    lifecycle.set_round_state(round=round, is_open=True)
    assert get_outcomes(study) == [("Noise", "")]


@pytest.mark.parametrize("kind", ["pilot", "main"])
def test_removing_a_participant_preserves_the_required_count_and_warns(study, kind):
    round = study.start_round(items=2, kind=kind)
    client = study.create_client(study.lea)
    url = f"/p/p/rounds/{round.pk}/"
    study.label_items(study.ana, round, "Noise")
    assert "short of people" not in client.get(url).text
    participation.remove_participant(round=round, member=study.raj)
    study.label_items(study.ana, round, "Noise")
    assert get_outcomes(study) == [("", "incomplete")] * 2
    assert round.judgments_wanted == 2
    assert "cannot give 2 items" in client.get(url).text
    participation.add_participant(round=round, member=study.adam)
    round.participants.update(is_briefed=True)
    assert "short of people" not in client.get(url).text
    study.label_items(study.adam, round, "Noise", "Noise")
    assert get_outcomes(study) == [("Noise", "")] * 2


def test_pilot_skip_completes_the_item_with_other_answers(study):
    round = study.start_round(study.ana, study.raj, study.lea, items=1)
    for member, answer in ((study.ana, "Noise"), (study.raj, "Noise"), (study.lea, None)):
        study.label_items(member, round, answer)
    assert get_outcomes(study) == [("Noise", "")]
    assert round.slots.count_missing_by_round().total() == 0


@pytest.mark.parametrize(("answer", "expected_queue"), [("Sarcasm", "conflict"), ("Noise", "")])
def test_single_answer_against_a_unanimous_pilot_is_a_conflict(study, answer, expected_queue):
    pilot = study.start_round(items=12)
    main_round = study.start_round(items=12, kind="main", judgments_wanted=1)
    [item_id] = study.label_items(study.ana, main_round, answer)
    for member in (study.ana, study.raj):
        study.claim_items(member, pilot, 12)
        study.save_answer(member, pilot, item_id, ["Noise"])
    assert get_outcomes(study) == [(answer, expected_queue)]


def test_main_sample_excludes_items_agreed_in_a_pilot(study):
    pilot = study.start_round(items=2)
    agreed_id, disputed_id = study.label_items(study.ana, pilot, "Noise", "Noise")
    study.label_items(study.raj, pilot, "Noise", "Sarcasm")
    assert sampling.count_available_items(study.reasons, "main", sampling.Sample())["A0"] == 11
    sampled_ids = set(study.start_round(items=11, kind="main").slots.values_list("item", flat=True))
    assert agreed_id not in sampled_ids
    assert disputed_id in sampled_ids
    assert sorted(get_final_labels(layer="reasons").values()) == ["", "Noise"]
