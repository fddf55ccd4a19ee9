"""The progress and the next step that the overview and the round page show."""

from annotation.workflow.adjudication import referrals
from annotation.workflow.guidelines import drafts
from annotation.workflow.projects.overview import ProjectOverview
from annotation.workflow.rounds import lifecycle, practice
from tests.factories import get_visible_text


def get_page_text(study, member, path=""):
    return get_visible_text(study.create_client(member).get(f"/p/p/{path}"))


def create_conflict(study):
    round = study.start_round(study.raj, study.adam, items=1)
    study.label_items(study.raj, round, "Noise")
    return study.label_items(study.adam, round, "Sarcasm")[0]


def test_main_round_progress_follows_the_remaining_items_instead_of_the_share(study):
    round = study.start_round(items=4, kind="main", judgments_wanted=1)
    round_path = f"rounds/{round.pk}/"
    study.label_items(study.ana, round, "Noise")
    assert "1 of 2 Continue labelling" in get_page_text(study, study.ana)
    study.label_items(study.ana, round, "Noise")
    assert "items remain. 2 done Continue labelling" in get_page_text(study, study.ana)
    assert "ana 2 Share done; items remain" in get_page_text(study, study.lea, round_path)
    study.label_items(study.ana, round, "Noise", "Noise")
    assert "4 done Review" in get_page_text(study, study.ana)
    assert "The others have labelled every item." in get_page_text(study, study.raj)
    assert "ana 4 Finished Take off raj 0 Finished" in get_page_text(study, study.lea, round_path)


def test_closing_a_main_round_completes_the_step_only_if_every_item_has_an_answer(study):
    round = study.start_round(items=2, kind="main", judgments_wanted=2)
    states = []
    for _ in range(3):
        lifecycle.set_round_state(round=round, is_open=False)
        overview = ProjectOverview(study.lea)
        states.append((bool(overview.team_rounds), overview.is_main_labeling_done))
        lifecycle.set_round_state(round=round, is_open=True)
        if len(states) < 3:
            study.label_items(study.ana, round, "Noise")
    assert states == [(False, False), (True, False), (True, True)]


def test_failed_practice_shows_its_score_and_feedback_and_locks_the_other_round(study):
    study.adjudicate_item(create_conflict(study), "Sarcasm", reason="It mocks.")
    locked_round = study.start_round()
    round = practice.start_practice(
        layer=study.reasons, name="P", item_count=1, members=[study.ana], seed=1, pass_mark=80
    )
    round.participants.update(is_briefed=True)
    study.label_items(study.ana, round, "Noise")
    text = get_page_text(study, study.ana)
    assert "0 of 1 right (0%). The pass mark is 80%. 1 of 1 Feedback Try again" in text
    assert "It opens once you pass P." in text
    assert "labelling" not in text
    assert "It mocks." in get_page_text(study, study.ana, "history/")

    label_path = f"rounds/{locked_round.pk}/label/"
    assert "Practice comes first" in get_page_text(study, study.ana, label_path)
    assert "Practice comes first" not in get_page_text(study, study.ana, f"{label_path}?unsent")

    study.create_client(study.ana).post(f"/p/p/rounds/{round.pk}/label/", {"again": ""})
    assert "It mocks." not in get_page_text(study, study.ana, "history/")


def test_referral_stops_waiting_once_the_extra_annotator_has_answered(study):
    item_id = create_conflict(study)
    referrals.request_extra_judgment(lead=study.lea, layer=study.reasons, item_id=item_id, member=study.ana)

    def get_waiting_flags():
        item_text = get_page_text(study, study.lea, f"adjudication/reasons/{item_id}/")
        [row] = study.create_client(study.lea).get("/p/p/adjudication/reasons/").context["rows"]
        return "once it is given" in item_text, "has answered" in item_text, row.has_pending_referral

    assert get_waiting_flags() == (True, False, True)
    extra_round = study.reasons.rounds.last()
    extra_round.participants.update(is_briefed=True)
    study.label_items(study.ana, extra_round, "Noise")
    assert get_waiting_flags() == (False, True, False)


def test_answer_with_a_retired_label_cannot_be_taken(study):
    item_id = create_conflict(study)
    layer = study.reasons
    drafts.retire_draft_label(layer=layer, key="Noise", into=None)
    fingerprint = drafts.compute_draft_fingerprint(layer.draft_guideline)
    drafts.publish_draft(layer=layer, note="Why", expected_fingerprint=fingerprint)
    html = study.create_client(study.lea).get(f"/p/p/adjudication/reasons/{item_id}/").text
    assert ('value="Sarcasm"' in html, 'value="Noise"' in html, "Retired label" in html) == (True, False, True)


def test_history_lists_the_newest_answer_first_across_rounds(study):
    first_round, second_round = study.start_round(items=2), study.start_round(items=2)
    study.label_items(study.ana, second_round, "Noise")
    study.label_items(study.ana, first_round, "Sarcasm")
    page = study.create_client(study.ana).get("/p/p/history/").context["page"]
    assert [judgment.answer for judgment in page] == ["Sarcasm", "Noise"]
