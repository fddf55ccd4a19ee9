"""Stored outcomes and counters equal a recomputation from the judgments."""

from collections import Counter
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.models import Judgment, Round
from annotation.workflow.adjudication import outcomes
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.projects import annotators
from annotation.workflow.rounds import participation, progress
from taxonomy.errors import UserError
from tests.factories import import_content

ACTIONS = ["Noise", "Noise", "Sarcasm", "skip", "revise", "claim", "add", "remove", "exclude", "include"]


def perform_action(study, round, member, action):
    if action == "add":
        participation.add_participant(round=round, member=member)
    elif action == "remove":
        participation.remove_participant(round=round, member=member)
    elif action == "exclude":
        annotators.exclude_annotator(annotator=member.annotator, reason="Why")
    elif action == "include":
        annotators.include_annotator(annotator=member.annotator)
    elif action == "revise":
        if judgment := round.judgments.filter(annotator=member.annotator).order_by("answer", "pk").first():
            study.save_answer(member, round, judgment.item_id, ["Analogy"], revision=judgment.revision)
    elif round.participants.filter(annotator=member.annotator).update(is_briefed=True):
        item_ids = study.claim_items(member, round).item_ids
        if item_ids and action != "claim":
            study.save_answer(member, round, item_ids[0], None if action == "skip" else [action])


@settings(max_examples=40)
@given(
    kind=st.sampled_from(["pilot", "main"]),
    steps=st.lists(
        st.tuples(st.sampled_from(["ana", "raj", "lea"]), st.sampled_from(ACTIONS)), min_size=8, max_size=20
    ),
)
def test_outcomes_and_counts_match_recomputation_after_any_actions(study, rolled_back, kind, steps):
    with rolled_back():
        round = study.start_round(items=2, kind=kind)
        for username, action in steps:
            with suppress(UserError):
                member = study.project.members.get(user__username=username)
                perform_action(study, Round.objects.get(pk=round.pk), member, action)
            stored_outcomes = list(study.reasons.outcomes.order_by("item").values())
            outcomes.refresh_round_outcomes(round)
            assert stored_outcomes == list(study.reasons.outcomes.order_by("item").values())
        answer_round_ids = Judgment.objects.exclude(answer="").values_list("round", flat=True)
        assert progress.count_answers_by_round(list(Round.objects.all())) == Counter(answer_round_ids)


def test_answer_counts_follow_an_import_and_its_undo(study):
    report = import_content("item,annotator,label\nt1,x,0\nt1,x,1\nt2,x,1")
    assert progress.count_answers_by_round(list(study.votes.rounds.all())).total() == 183
    undo_import(transfer=report.transfer)
    assert progress.count_answers_by_round(list(study.votes.rounds.all())).total() == 180
