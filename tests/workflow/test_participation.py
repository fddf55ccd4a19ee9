"""Adding and removing participants, round states, and the distribution of work."""

import json
from collections import Counter

import pytest

from annotation.workflow.projects import annotators
from annotation.workflow.rounds import lifecycle, participation, progress, sampling
from taxonomy.errors import UserError
from tests.factories import get_final_labels, import_content


def label_all_items(study, member, round, answer="Noise"):
    round.participants.update(is_briefed=True)
    while item_ids := study.claim_items(member, round).item_ids:
        study.save_answer(member, round, item_ids[0], [answer])


def test_removing_a_pilot_participant_completes_the_items(study):
    round = study.start_round(study.ana, study.raj, study.lea)
    study.label_items(study.lea, round, "Noise")
    [claimed_item_id] = study.claim_items(study.lea, round).item_ids
    label_all_items(study, study.ana, round)
    label_all_items(study, study.raj, round)
    participation.remove_participant(round=round, member=study.lea)
    assert list(get_final_labels(layer="reasons").values()) == ["Noise"] * 4
    assert study.claim_items(study.lea, round).status == "closed"
    late_judgment = study.save_answer(study.lea, round, claimed_item_id, ["Noise"])
    assert (late_judgment.surplus, late_judgment.blind_answer) == (True, "")


def test_adding_a_pilot_participant_preserves_final_labels(study):
    round = study.start_round()
    label_all_items(study, study.ana, round)
    label_all_items(study, study.raj, round)
    participation.add_participant(round=round, member=study.lea)
    assert list(get_final_labels(layer="reasons").values()) == ["Noise"] * 4
    label_all_items(study, study.lea, round)
    assert round.judgments.count() == 12


def test_removing_a_participant_redistributes_main_round_work(study):
    round = study.start_round(items=6, kind="main", judgments_wanted=1)
    study.claim_items(study.raj, round, 3)
    participation.remove_participant(round=round, member=study.raj)
    label_all_items(study, study.ana, round)
    assert round.judgments.count() == 6
    assert study.get_participant(study.ana, round).share == 6
    with pytest.raises(UserError, match="needs someone"):
        participation.remove_participant(round=round, member=study.ana)


def test_paused_round_accepts_answers_and_creates_no_claims(study):
    round = study.start_round()
    [item_id] = study.claim_items(study.ana, round).item_ids
    lifecycle.set_round_state(round=round, is_open=True, is_paused=True)
    assert study.save_answer(study.ana, round, item_id, ["Noise"]).answer == "Noise"
    assert study.claim_items(study.ana, round).status == "paused"
    lifecycle.set_round_state(round=round, is_open=True)
    assert study.claim_items(study.ana, round).item_ids


def test_unfinished_items_of_a_closed_round_can_be_sampled_again(study):
    round = study.start_round(items=12, kind="main", judgments_wanted=1)
    study.label_items(study.ana, round, "Noise", "Noise")
    assert sampling.count_available_items(study.reasons, "main", sampling.Sample())["A0"] == 0
    lifecycle.set_round_state(round=round, is_open=False)
    assert sampling.count_available_items(study.reasons, "main", sampling.Sample())["A0"] == 10


def test_double_share_sets_the_double_labelled_fraction(study):
    round = study.start_round(items=12, kind="main", judgments_wanted=1, double_share=0.25)
    label_all_items(study, study.ana, round)
    label_all_items(study, study.raj, round)
    assert Counter(Counter(round.judgments.values_list("item")).values()) == {1: 9, 2: 3}


def test_progress_uses_the_median_seconds_per_item(study):
    round = study.start_round(items=10)
    for item_id, seconds in zip(study.claim_items(study.ana, round, 3).item_ids, (4, 6, 100), strict=True):
        study.save_answer(study.ana, round, item_id, ["Noise"], seconds=seconds)
    assert [row[2:] for row in progress.compute_round_progress(round)] == [(6, 42), (None, None)]


@pytest.mark.parametrize(
    ("filters", "expected_keys"),
    [
        ({"split": "dev"}, {"t20", "t21"}),
        ({"split": "dev", "label": "1"}, {"t21"}),
        ({"metadata_field": "2020", "metadata_value": "7"}, {"t2"}),
        ({"metadata_field": 'a "b".c', "metadata_value": "true"}, {"t3"}),
    ],
)
def test_sample_filters_are_applied_and_stored(study, filters, expected_keys):
    texts = dict(study.project.items.values_list("key", "texts__0__1"))
    rows = [{"id": "t2", "text": texts["t2"], "2020": 7}, {"id": "t3", "text": texts["t3"], 'a "b".c': True}]
    import_content(json.dumps(rows), "f.json")
    sample = sampling.Sample({"A0": len(expected_keys)}, seed=3, **filters)
    assert sampling.count_available_items(study.reasons, "pilot", sample)["A0"] == len(expected_keys)
    round = lifecycle.start_round(
        layer=study.reasons, name="P", kind="pilot", sample=sample, members=[study.ana, study.raj]
    )
    assert set(round.slots.values_list("item__key", flat=True)) == expected_keys
    assert round.sample == {"counts": sample.counts, "seed": 3, "pool_sizes": sample.counts} | filters


def test_late_answer_of_a_removed_participant_is_surplus(study):
    round = study.start_round()
    [claimed_item_id] = study.claim_items(study.raj, round).item_ids
    participation.remove_participant(round=round, member=study.raj)
    assert study.save_answer(study.raj, round, claimed_item_id, ["Noise"]).surplus
    label_all_items(study, study.ana, round)
    assert study.get_participant(study.ana, round).done == 4


def test_single_answer_never_completes_a_pilot(study):
    round = study.start_round()
    label_all_items(study, study.ana, round)
    participation.remove_participant(round=round, member=study.raj)
    assert set(get_final_labels(layer="reasons").values()) == {""}
    participation.add_participant(round=round, member=study.lea)
    assert set(get_final_labels(layer="reasons").values()) == {""}
    label_all_items(study, study.lea, round)
    assert set(get_final_labels(layer="reasons").values()) == {"Noise"}


def test_exclusion_redistributes_the_annotators_work(study):
    round = study.start_round(items=3, kind="main", judgments_wanted=1)
    study.label_items(study.raj, round, "Sarcasm", "Sarcasm")
    study.claim_items(study.raj, round)
    annotators.exclude_annotator(annotator=study.raj.annotator, reason="Why")
    assert study.claim_items(study.raj, round).item_ids == []
    label_all_items(study, study.ana, round)
    assert list(get_final_labels(layer="reasons").values()) == ["Noise"] * 3


def test_pausing_a_stale_round_does_not_reopen_it(study):
    stale_round = study.start_round()
    lifecycle.set_round_state(round=study.reasons.rounds.get(), is_open=False)
    with pytest.raises(UserError, match="closed meanwhile"):
        lifecycle.set_round_state(round=stale_round, is_open=True, is_paused=True)
