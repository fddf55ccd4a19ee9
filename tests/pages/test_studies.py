"""Study links, consent and attention checks, through the pages that participants and leads use."""

from datetime import timedelta

from django.db.models import F
from django.test import Client
from django.utils import timezone

from annotation.models import Annotator, Assignment, Claim, Enrollment, Judgment, StudyLink
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting import dataset_card
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.rounds import lifecycle
from annotation.workflow.studies import consent, enrollment, links
from tests.crowd import (
    CHECK_TEXT,
    CrowdWorker,
    count_all_rows,
    create_question_layer,
    join_study,
    parse_screen_state,
    start_study,
)
from tests.factories import export_bytes, get_agreement, get_visible_text, import_content, parse_csv_rows


def simulate_inactivity(**filters):
    enrollments = Enrollment.objects.filter(**filters)
    enrollments.update(last_seen_at=F("last_seen_at") - timedelta(hours=1))
    Claim.objects.filter(participant__enrollment__in=enrollments).update(
        expires_at=timezone.now() - timedelta(minutes=1)
    )


def test_lead_starts_a_study_from_the_pages(study):
    create_question_layer(study.project, "offence", ["0", "1"])
    client = study.create_client(study.lea)
    data = {"name": "Crowd", "seed": 1, "items": 10, "judgments_wanted": 3, "item_limit": 5}
    study_url = client.post("/p/p/rounds/new/?layer=offence&kind=main", data).url
    assert "Write the consent text first" in client.post(study_url, {"action": "open"}, follow=True).text
    data = {"text": "I agree.", "form-TOTAL_FORMS": 2, "form-INITIAL_FORMS": 0}
    client.post(
        "/p/p/consent/edit/", data | {"form-0-prompt": "Age?", "form-0-attribute": "age", "form-0-options": "a; b;"}
    )
    client.post(study_url, {"action": "add-check", "text": CHECK_TEXT, "expected_label": "1"})
    page = client.post(study_url, {"action": "open"}, follow=True)
    link = StudyLink.objects.get()
    assert f"/study/join/{link.key}/?PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}&amp;STUDY_ID=" in page.text
    assert link.round.layer.project.questionnaire == [{"prompt": "Age?", "attribute": "age", "options": ["a", "b"]}]
    data = {
        "action": "settings",
        "max_participants": 2,
        "completion_code": "X",
        "completion_url": "javascript:alert(1)",
    }
    assert "starts with https://" in client.post(study_url, data).text
    assert "Raise it below" in client.post(study_url, data | {"completion_url": ""}, follow=True).text


def test_participant_labels_up_to_the_limit_and_gets_the_code(study):
    link = start_study(study, check_count=2)
    worker = join_study(link, "p1", **{"answer-age": "18–39"})
    assert "C0DE" not in str(worker.state)
    assert len(worker.answer_all(seconds=2)) == 8
    assert (worker.state["supply"], worker.state["done"], "C0DE" in worker.state["result"]) == ("done", 8, True)
    annotator = Annotator.objects.get(pk=worker.state["annotator"])
    assert (annotator.attributes, annotator.consents.get().version.number) == ({"age": "18–39"}, 1)
    # The failed checks exclude nobody, and are no judgments.
    assert (annotator.exclusion, get_agreement(layer="offence")["judgments"]) == ("", 6)
    [row] = parse_csv_rows(
        study.create_client(study.lea).get(f"/p/p/rounds/{link.round_id}/study/participants.csv").content
    )
    expected = {"participant_id": "p1", "submission_id": "sub-p1", "status": "completed", "items": "6"}
    expected |= {"checks_passed": "0", "checks_answered": "2", "active_seconds": "16", "consent_version": "1"}
    assert row.items() >= expected.items()
    assert b"p1" not in export_bytes(layer="offence")


def test_checks_look_like_items_in_every_response(study):
    worker = join_study(start_study(study, check_count=3))
    observations = []
    while worker.state["held"]:
        assignment_id = worker.state["held"][0]
        responses = [
            worker.send_answer(assignment_id, ["1"], note="n"),
            worker.send_answer(assignment_id, ["1"], note="n"),
            worker.send_answer(assignment_id, ["0"]),
            worker.send_answer(assignment_id, None, revision=1),
            worker.send_answer(assignment_id, ["7"], revision=1),
            worker.send_answer(assignment_id, ["0"], revision=1),
        ]
        observations.append(
            [
                (response.status_code, response.json().get("revision"), response.json().get("error"))
                for response in responses
            ]
        )
        assert (len(worker.state["held"]), worker.state["done"]) == (min(4, 9 - len(observations)), len(observations))
    assert observations == observations[:1] * 9
    assert list(worker.cards) == list(range(min(worker.cards), min(worker.cards) + 9))
    assert sum(CHECK_TEXT in card["html"] for card in worker.cards.values()) == 3
    worker.reload()
    markup = {"".join(part.partition(">")[0] for part in card["html"].split("<")) for card in worker.state["earlier"]}
    values = [
        {name: value for name, value in card.items() if name not in ("item", "html")}
        for card in worker.state["earlier"]
    ]
    assert (len(markup), values) == (1, values[:1] * 9)


def test_declining_and_refused_joins_store_nothing(study):
    link = start_study(study)
    row_counts = count_all_rows()
    worker = CrowdWorker(link, "p1")
    assert "I agree to label texts." in worker.client.get(worker.join_url).text
    assert "nothing about you was stored" in worker.client.get(f"/study/join/{link.key}/?declined").text
    assert "has just changed" in worker.join(version=0).text
    assert CrowdWorker(link, "{{%PROLIFIC_PID%}}").join().status_code == 400
    assert count_all_rows() == row_counts


def test_second_submission_of_the_consent_form_enrolls_nobody(study):
    link = start_study(study, max_participants=1)
    first, second = (join_study(link, secret="ab" * 20) for _ in range(2))
    assert first.state["annotator"] == second.state["annotator"]


def test_only_the_cookie_and_the_personal_link_open_a_participants_work(study):
    link = start_study(study)
    worker = join_study(link, "p1")
    worker.send_answer(worker.state["held"][0])
    assert parse_screen_state(worker.client.get(worker.join_url, follow=True).text)["done"] == 1
    duplicate_worker = CrowdWorker(link, "p1")
    assert "has already joined" in duplicate_worker.join().text
    assert duplicate_worker.client.get(f"/study/{link.pk}/").status_code == 404
    other = join_study(link, "p2")
    assert "not handed to you" in other.send_answer(worker.state["held"][0]).json()["error"]

    personal_url = worker.client.get(f"/study/{link.pk}/participation/").context["personal_url"]
    assert parse_screen_state(Client().post(personal_url, follow=True).text)["done"] == 1
    data = {"action": "personal-link", "enrollment": link.enrollments.first().pk}
    new_url = study.create_client(study.lea).post(f"/p/p/rounds/{link.round_id}/study/", data).context["personal_url"]
    assert (Client().post(personal_url).status_code, Client().post(new_url).status_code) == (404, 302)


def test_pausing_and_revoking_stop_only_new_people(study):
    link = start_study(study)
    worker = join_study(link)
    links.pause_study_link(link=link)
    assert "paused" in CrowdWorker(link).join().text
    links.revoke_study_link(link=link)
    links.activate_study_link(link=link)
    assert CrowdWorker(link).join().status_code == 404
    lifecycle.set_round_state(round=link.round, is_open=False)
    lifecycle.set_round_state(round=link.round, is_open=True)
    assert len(worker.answer_all()) == 7


def test_joining_is_rate_limited(study, monkeypatch):
    monkeypatch.setattr(enrollment, "MAX_JOINS_PER_MINUTE", 2)
    link = start_study(study)
    assert [CrowdWorker(link).join().status_code for _ in range(3)] == [200, 200, 429]


def test_abandoned_capacity_and_items_go_to_the_next_person(study):
    link = start_study(study, item_count=4, item_limit=4, judgments_wanted=1, max_participants=1, check_count=0)
    absent = join_study(link, "absent")
    assert "full" in CrowdWorker(link).join().text
    simulate_inactivity()
    assert len(join_study(link).answer_all()) == 4
    assert not link.round.slots.unfinished().exists()
    assert absent.send_answer(absent.state["held"][0]).json()["supply"] == "full"
    assert Judgment.objects.get(annotator=absent.state["annotator"]).surplus


def test_late_answers_never_take_a_participant_past_the_limit(study):
    link = start_study(study, item_limit=4, judgments_wanted=1, check_count=0)
    worker = join_study(link, "late")
    expired_ids = worker.state["held"]
    simulate_inactivity()
    join_study(link).answer_all()
    worker.reload()
    renewed_ids = worker.state["held"]
    statuses = [worker.send_answer(assignment_id).status_code for assignment_id in [*expired_ids[:2], *renewed_ids]]
    assert statuses == [200, 200, 200, 200, 400, 400]
    assert not Claim.objects.exclude(expires_at=None).exists()


def test_withdrawal_removes_attributes_and_excludes_answers_permanently(study):
    link = start_study(study)
    worker = join_study(link, **{"answer-language": "Basque"})
    for assignment_id in worker.state["held"]:
        worker.send_answer(assignment_id)
    join_study(link).answer_all()
    assert (
        "You withdrew"
        in worker.client.post(f"/study/{link.pk}/participation/", {"action": "withdraw"}, follow=True).text
    )
    annotator = Annotator.objects.get(pk=worker.state["annotator"])
    assert (annotator.attributes, get_agreement(layer="offence")["judgments"]) == ({}, 6)
    assert len(parse_csv_rows(export_bytes(layer="offence"))) == 6
    assert link.round.slots.count_missing_by_round().total() == 18
    assert worker.send_answer(worker.state["held"][0]).status_code == 400
    response = study.create_client(study.lea).post(
        f"/p/p/agreement/annotators/{annotator.pk}/", {"action": "include"}, follow=True
    )
    assert "cannot count again" in response.text


def test_members_are_asked_for_each_version_before_they_label(study):
    round = study.start_round()
    label_url = f"/p/p/rounds/{round.pk}/label/"
    client = study.create_client(study.ana)
    settings = {"requires_member_consent": "on", "form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0}
    settings |= {"form-0-prompt": "Age?", "form-0-attribute": "age"}
    for number in (1, 2):
        study.create_client(study.lea).post("/p/p/consent/edit/", settings | {"text": f"Text {number}"})
        consent_url = client.post(label_url).url
        assert study.claim_items(study.ana, round).status == "not-ready"
        assert f"Text {number}" in get_visible_text(client.get(consent_url))
        page = client.post(consent_url, {"version": number, "answer-age": "30"}, follow=True)
        assert parse_screen_state(page.text)["held"]
    study.ana.annotator.refresh_from_db()
    assert (study.ana.annotator.attributes, study.ana.annotator.consents.count()) == ({"age": "30"}, 2)
    assert "You withdrew" in client.post("/p/p/consent/", {"action": "withdraw"}, follow=True).text


def test_archive_keeps_a_study_without_its_credentials(study):
    link = start_study(study)
    join_study(link, "p1").answer_all()
    with write_archive(project=study.project).file as file:
        copy = StudyLink.objects.get(round__layer__project=load_archive(file=file, name="copy"))
    assert (copy.key, copy.enrollments.values_list("digest", "platform_participant_id").get()) == (None, (None, "p1"))
    assert Assignment.objects.filter(enrollment__link=copy).count() == 7


def test_withdrawn_answers_are_on_no_page_and_in_no_release_count(study):
    link = start_study(study, check_count=0)
    worker = join_study(link)
    worker.send_answer(worker.state["held"][0], note="Private note", question="Private question")
    join_study(link).answer_all()
    judgment = Judgment.objects.get(note="Private note")
    client = study.create_client(study.lea)
    paths = [
        f"rounds/{link.round.pk}/",
        f"items/{judgment.item_id}/",
        f"adjudication/offence/{judgment.item_id}/",
        "questions/",
    ]
    assert [path for path in paths if "Private" in client.get(f"/p/p/{path}").text] == paths
    consent.withdraw_consent(annotator=judgment.annotator)
    assert [path for path in paths if "Private" in client.get(f"/p/p/{path}").text] == []
    scope = ExportScope(layer=link.round.layer, privacy=PrivacyOptions())
    assert "| 6 | 1 | 6 |" in dataset_card._render_round_table(scope)
    notes = export_layer(layer=link.round.layer, content="judgments", file_format="csv").notes
    assert "Annotators left out, because they withdrew consent: 1." in notes
    assert judgment.annotator.name not in str(notes)


def test_withdrawn_annotator_gets_no_attributes_or_group_again(study):
    consent.withdraw_consent(annotator=study.ana.annotator)
    import_content("annotator,age\nana,30\nw0,40", "annotators.csv")
    client = study.create_client(study.lea)
    client.post(f"/p/p/agreement/annotators/{study.ana.annotator_id}/", {"action": "group", "group": "Students"})
    assert list(Annotator.objects.exclude(attributes={}, group="").values_list("name", flat=True)) == ["w0"]


def test_new_round_page_warns_of_a_guideline_without_a_question(study):
    create_question_layer(study.project, "offence", ["0", "1"])
    client = study.create_client(study.lea)
    for layer_name, is_warning_expected in (("votes", True), ("offence", False)):
        page = client.get(f"/p/p/rounds/new/?layer={layer_name}&kind=main")
        assert ("has no question" in page.text) == is_warning_expected
