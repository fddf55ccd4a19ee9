"""Claiming items and saving answers."""

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.models import Claim, Judgment
from annotation.workflow.labeling.answer_submission import StaleRevisionError
from annotation.workflow.rounds import lifecycle
from taxonomy.errors import UserError
from tests.factories import get_agreement, get_final_labels

USERNAMES = st.sampled_from(["ana", "raj", "lea"])
ACTIONS = st.sampled_from(["claim", "save", "skip", "expire"])


def expire_claims():
    Claim.objects.exclude(expires_at=None).update(expires_at=timezone.now())


@pytest.fixture
def single_slot_round(study):
    return study.start_round(items=1, kind="main", judgments_wanted=1)


def test_claim_items_is_idempotent(study):
    round = study.start_round()
    assert study.claim_items(study.ana, round, 2) == study.claim_items(study.ana, round, 2)
    assert Claim.objects.count() == 2


def test_claim_status_is_reserved_while_a_peer_has_the_last_slot(study, single_slot_round):
    [item_id] = study.claim_items(study.ana, single_slot_round).item_ids
    assert study.claim_items(study.raj, single_slot_round) == ([], "reserved")
    study.save_answer(study.ana, single_slot_round, item_id, ["Noise"])
    assert study.claim_items(study.raj, single_slot_round) == ([], "done")


def test_late_answer_is_surplus_if_its_slot_was_reclaimed(study, single_slot_round):
    [item_id] = study.claim_items(study.ana, single_slot_round).item_ids
    expire_claims()
    assert study.claim_items(study.raj, single_slot_round).item_ids == [item_id]
    assert study.save_answer(study.ana, single_slot_round, item_id, ["Noise"]).surplus
    assert not study.save_answer(study.raj, single_slot_round, item_id, ["Noise"]).surplus


def test_late_answer_is_not_surplus_if_its_slot_is_free(study, single_slot_round):
    [item_id] = study.claim_items(study.ana, single_slot_round).item_ids
    expire_claims()
    assert not study.save_answer(study.ana, single_slot_round, item_id, ["Noise"]).surplus


def test_skip_frees_the_slot_and_counts_as_no_label(study, single_slot_round):
    [item_id] = study.label_items(study.ana, single_slot_round, None)
    assert get_final_labels(layer="reasons") == {}
    assert get_agreement(layer="reasons")["judgments"] == 0
    assert study.claim_items(study.ana, single_slot_round).item_ids == []
    assert study.claim_items(study.raj, single_slot_round).item_ids == [item_id]


def test_save_answer_is_idempotent_and_stores_revisions(study):
    round = study.start_round()
    [item_id] = study.label_items(study.ana, round, "Sarcasm")
    assert study.save_answer(study.ana, round, item_id, ["Sarcasm"]).revision == 1
    study.save_answer(study.ana, round, item_id, ["Noise"], revision=1)
    with pytest.raises(StaleRevisionError):
        study.save_answer(study.ana, round, item_id, ["Swearing"], revision=1)
    judgment = round.judgments.get()
    assert judgment.answer == "Noise"
    assert judgment.blind_answer == "Noise"
    assert judgment.revisions.get().answer == "Sarcasm"
    assert study.get_participant(study.ana, round).done == 1


def test_save_answer_rejects_an_unclaimed_item(study):
    round = study.start_round()
    with pytest.raises(UserError, match="not handed to you"):
        study.save_answer(study.ana, round, round.slots.first().item_id, ["Noise"])


def test_closed_round_accepts_claimed_answers_and_rejects_revisions(study):
    round = study.start_round()
    [item_id] = study.label_items(study.ana, round, "Noise")
    [offline_item_id] = study.claim_items(study.ana, round).item_ids
    lifecycle.set_round_state(round=round, is_open=False)
    assert study.save_answer(study.ana, round, offline_item_id, ["Noise"]).blind_answer == "Noise"
    assert study.claim_items(study.ana, round) == ([], "closed")
    assert study.save_answer(study.ana, round, item_id, ["Noise"]).revision == 1
    with pytest.raises(UserError, match="closed"):
        study.save_answer(study.ana, round, item_id, ["Sarcasm"], revision=1)


def test_lead_revision_changes_the_final_label_but_not_agreement(study):
    round = study.start_round(study.ana, study.lea, items=1)
    study.label_items(study.ana, round, "Sarcasm")
    [item_id] = study.label_items(study.lea, round, "Noise")
    study.save_answer(study.lea, round, item_id, ["Sarcasm"], revision=1)
    assert list(get_final_labels(layer="reasons").values()) == ["Sarcasm"]
    assert get_agreement(layer="reasons")["observed_agreement"] == 0


@settings(max_examples=25)
@given(st.lists(st.tuples(USERNAMES, ACTIONS)))
def test_claims_never_exceed_the_required_count(study, rolled_back, steps):
    with rolled_back():
        members = [study.ana, study.raj, study.lea]
        round = study.start_round(*members, items=3, kind="main", judgments_wanted=2)
        for username, action in steps:
            member = getattr(study, username)
            claim = study.get_participant(member, round).claims.first()
            if action == "expire":
                expire_claims()
            elif action == "claim" or not claim:
                study.claim_items(member, round, 2)
            else:
                study.save_answer(member, round, claim.slot.item_id, ["Noise"] if action == "save" else None)
            for slot in round.slots.all():
                judgments = Judgment.objects.filter(round=round, item=slot.item).exclude(answer="")
                claim_count = slot.claims.exclude(expires_at=None).count()
                assert judgments.filter(surplus=False).count() + claim_count <= 2
                assert slot.missing == max(2 - judgments.count(), claim_count)
                assert slot.free == slot.missing - claim_count
