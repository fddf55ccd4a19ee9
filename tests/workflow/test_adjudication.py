"""Adjudication queues, resolutions, referrals and exclusions."""

import re

import pytest

from annotation.models import Role, User
from annotation.workflow.adjudication import referrals, resolving
from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.guidelines import drafts
from annotation.workflow.projects import annotators
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds import sampling
from annotation.workflow.statistics import select_judgments
from annotation.workflow.statistics.distribution import compute_label_distribution
from taxonomy.errors import UserError
from tests.factories import export_bytes, get_agreement, get_final_labels, import_content, parse_csv_rows


@pytest.fixture
def pilot(study):
    """One conflict of each kind, and an item on which both annotators agree."""
    round = study.start_round(items=4)
    round.item_ids = study.label_items(study.ana, round, "Sarcasm", "Sarcasm", "Sarcasm|Swearing", "Noise")
    study.label_items(study.raj, round, "Swearing", "Analogy", "Swearing|Sarcasm", "Noise")
    return round


def get_outcome(study, item_id):
    return study.reasons.outcomes.values_list("final", "queue", "conflict").get(item=item_id)


def list_queued_indexes(study, pilot, **filters):
    rows = resolving.get_queue_outcomes(
        layer=study.reasons, viewer=study.lea, queue_filter=resolving.QueueFilter(**filters)
    )
    return sorted(pilot.item_ids.index(row.item_id) for row in rows)


def test_queue_filters_by_conflict_label_and_mark(study, pilot):
    study.save_answer(study.ana, pilot, pilot.item_ids[3], ["Noise"], unsure=True, revision=1)
    assert [list_queued_indexes(study, pilot, conflict=kind) for kind in ("category", "subtype", "order")] == [
        [0],
        [1],
        [2],
    ]
    assert list_queued_indexes(study, pilot, a="Swearing", b="Sarcasm") == [0, 2]
    assert list_queued_indexes(study, pilot, mark="unsure") == [3]
    assert get_agreement(layer="reasons")["shares"]["swapped_order"]["value"] == 1 / 4


def test_adjudication_is_idempotent_and_rejects_a_concurrent_resolution(study, pilot):
    item_id = pilot.item_ids[0]
    before = get_agreement(layer="reasons")
    arguments = {
        "layer": study.reasons,
        "expected_etags": resolving.compute_item_etags(study.reasons, [item_id]),
        "reason": "Why",
    }
    first_result = resolving.adjudicate_items(lead=study.lea, labels=["Analogy"], **arguments)
    assert resolving.adjudicate_items(lead=study.lea, labels=["Analogy"], **arguments) == first_result
    with pytest.raises(UserError, match="lea decided"):
        resolving.adjudicate_items(lead=study.adam, labels=["Noise"], **arguments)
    study.adjudicate_item(item_id, "Noise", lead=study.adam)
    assert get_outcome(study, item_id) == ("Noise", "decided", "")
    assert get_agreement(layer="reasons") == before


def test_adjudication_rejects_a_stale_etag(study, pilot):
    etags = resolving.compute_item_etags(study.reasons, pilot.item_ids[:2])
    study.save_answer(study.raj, pilot, pilot.item_ids[1], ["Noise"], revision=1)
    with pytest.raises(UserError, match="Someone changed"):
        resolving.adjudicate_items(
            lead=study.lea, layer=study.reasons, expected_etags=etags, labels=["Sarcasm"], reason="Why"
        )
    assert not study.reasons.resolutions.exists()


def test_revised_label_reopens_a_resolution_but_a_note_does_not(study, pilot):
    item_id = pilot.item_ids[0]
    study.adjudicate_item(item_id, "Sarcasm")
    study.save_answer(study.raj, pilot, item_id, ["Swearing"], note="Hm", revision=1)
    assert get_outcome(study, item_id) == ("Sarcasm", "decided", "")
    study.save_answer(study.raj, pilot, item_id, ["Noise"], revision=2)
    assert get_outcome(study, item_id) == ("Sarcasm", "conflict", "changed")


def test_undo_restores_the_previous_outcome(study, pilot):
    first_result = study.adjudicate_item(pilot.item_ids[0], "Noise")
    etags = resolving.compute_item_etags(study.reasons, pilot.item_ids[:2])
    batch = resolving.adjudicate_items(
        lead=study.lea, layer=study.reasons, expected_etags=etags, labels=["Sarcasm"], reason="Alike"
    )[0].batch
    resolutions = study.reasons.resolutions.filter(batch=batch)
    assert resolving.undo_resolutions(lead=study.adam, layer=study.reasons, resolutions=resolutions) == 2
    assert [get_outcome(study, item_id) for item_id in pilot.item_ids[:2]] == [
        (first_result.answer, "decided", ""),
        ("", "conflict", "subtype"),
    ]
    assert study.reasons.resolutions.count() == 3


def test_genuine_disagreement_leaves_the_queue_without_a_label(study, pilot):
    study.adjudicate_item(pilot.item_ids[0], None)
    assert get_outcome(study, pilot.item_ids[0]) == ("", "decided", "")
    assert len(parse_csv_rows(export_bytes(layer="reasons", content="final"))) == 1


def test_add_edge_case_edits_only_the_draft(study, pilot):
    resolution = study.adjudicate_item(pilot.item_ids[0], "Sarcasm|Noise", reason="It mocks.")
    for _ in range(2):
        resolving.add_edge_case(layer=study.reasons, resolution=resolution)
    [case] = study.reasons.draft_guideline.labels_by_key["Sarcasm"].cases
    assert (case.text, case.why, study.reasons.guideline.labels_by_key["Sarcasm"].cases) == (
        resolution.item.texts[0][1],
        "It mocks.",
        (),
    )


def test_extra_judgment_changes_no_outcome_or_statistic(study, pilot):
    kim = add_member(project=study.project, user=User.objects.create(username="kim"), role=Role.ANNOTATOR)
    before = get_agreement(layer="reasons")
    with pytest.raises(UserError, match="met this item"):
        referrals.request_extra_judgment(
            lead=study.lea, layer=study.reasons, item_id=pilot.item_ids[0], member=study.ana
        )
    for item_id in pilot.item_ids[:2]:
        referrals.request_extra_judgment(lead=study.lea, layer=study.reasons, item_id=item_id, member=kim)
    referrals.withdraw_referral(referral=study.reasons.referrals.get(item=pilot.item_ids[0]))
    extra_round = study.reasons.rounds.get(kind="extra")
    extra_round.participants.update(is_briefed=True)
    assert study.label_items(kim, extra_round, "Analogy") == [pilot.item_ids[1]]
    assert study.claim_items(kim, extra_round) == ([], "done")
    assert get_outcome(study, pilot.item_ids[1]) == ("", "conflict", "subtype")
    assert get_agreement(layer="reasons") == before


def test_discussion_reveals_one_item_and_makes_revisions_non_blind(study, pilot):
    ana = study.create_client(study.ana)
    item_id = pilot.item_ids[0]
    url = f"/p/p/discussion/reasons/{item_id}/"
    assert ana.get(url).status_code == 404
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=item_id)
    assert ana.get(f"/p/p/discussion/reasons/{pilot.item_ids[1]}/").status_code == 404
    assert "<b>raj</b>" in ana.post(url, {"text": "I see it now."}, follow=True).text
    assert "I see it now." in study.create_client(study.lea).get(f"/p/p/adjudication/reasons/{item_id}/").text
    assert study.save_answer(study.ana, pilot, item_id, ["Swearing"], revision=1).blind_answer == "Sarcasm"
    study.adjudicate_item(item_id, "Swearing")
    assert ana.get(url).status_code == 404


def test_hides_names_removes_names_from_pages(study, pilot):
    lea = study.create_client(study.lea)
    item_id = pilot.item_ids[0]
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=item_id)
    referrals.add_comment(author=study.raj, layer=study.reasons, item_id=item_id, text="Hm")
    pages = [
        (lea, f"adjudication/reasons/{item_id}/"),
        (lea, f"items/{item_id}/"),
        (study.create_client(study.ana), f"discussion/reasons/{item_id}/"),
    ]
    name_pattern = re.compile(r">\s*raj\s*<")
    assert all(name_pattern.search(client.get(f"/p/p/{page}").text) for client, page in pages)
    lea.post("/p/p/adjudication/reasons/names/", {"hidden": "on"})
    assert not any(name_pattern.search(client.get(f"/p/p/{page}").text) for client, page in pages)


def test_exclusion_affects_statistics_labels_and_snapshots_reversibly(study):
    def get_state():
        return get_agreement(), get_final_labels(), build_layer_snapshot(study.project).to_bytes(), export_bytes()

    before = get_state()
    annotator = study.project.annotators.get(name="w0")
    annotators.exclude_annotator(annotator=annotator, reason="Answered at random")
    document, labels, snapshot, export = get_state()
    assert (document["annotators"], document["excluded"]) == (4, [{"annotator": "w0", "reason": "Answered at random"}])
    assert labels["t3"] == ""
    assert before[1]["t3"] == "1"
    assert snapshot != before[2]
    assert len(parse_csv_rows(export)) == 180
    for page in (
        "",
        "agreement/?layer=votes",
        "adjudication/votes/",
        "export/",
        "agreement/report/",
        "agreement/tables/pairs.tex",
    ):
        assert "Answered at random" in study.create_client(study.adam).get(f"/p/p/{page}").text
    import_content(export, project="q")
    assert get_agreement("q") == document | {"project": "q"}
    annotators.include_annotator(annotator=annotator)
    assert get_state() == before


def test_exclusion_of_the_dissenter_makes_the_label_final(study):
    round = study.start_round(study.ana, study.raj, study.lea, items=1)
    for member, answer in ((study.ana, "Noise"), (study.raj, "Sarcasm"), (study.lea, "Noise")):
        [item_id] = study.label_items(member, round, answer)
    annotators.exclude_annotator(annotator=study.raj.annotator, reason="Why")
    assert get_outcome(study, item_id) == ("Noise", "", "")


@pytest.mark.parametrize(("later_label", "queue"), [("Sarcasm", "decided"), ("Noise", "conflict")])
def test_later_round_reopens_a_resolution_only_if_it_disagrees(study, pilot, later_label, queue):
    key = study.adjudicate_item(pilot.item_ids[0], "Sarcasm").item.key
    import_content(f"item,label\n{key},{later_label}", layer_name="reasons")
    assert get_outcome(study, pilot.item_ids[0])[1] == queue


def test_published_case_is_not_sampled_or_labelled_blind(study, pilot):
    layer = study.reasons
    item_id = pilot.item_ids[0]
    resolving.add_edge_case(layer=layer, resolution=study.adjudicate_item(item_id, "Sarcasm"))
    drafts.publish_draft(
        layer=layer, note="A case", expected_fingerprint=drafts.compute_draft_fingerprint(layer.draft_guideline)
    )
    assert sampling.count_available_items(layer, "pilot", sampling.Sample(same_as=pilot.pk)) == {"any": 3}
    assert study.save_answer(study.raj, pilot, item_id, ["Sarcasm"], revision=1).blind_answer == "Swearing"


def test_discussion_can_be_reopened_after_a_resolution(study, pilot):
    for _ in range(2):
        referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=pilot.item_ids[0])
        assert referrals.get_open_discussions(study.ana).count() == 1
        study.adjudicate_item(pilot.item_ids[0], "Noise")


def test_two_label_share_excludes_unresolved_secondary_labels(study):
    round = study.start_round(items=3)
    study.label_items(study.ana, round, "Noise|Sarcasm", "Noise", "Noise|Sarcasm")
    study.label_items(study.raj, round, "Noise|Sarcasm", "Noise", "Noise|Analogy")
    distribution = compute_label_distribution(select_judgments(layer=study.reasons))
    assert (distribution["with_two_labels"]["value"], distribution["secondary_open"]) == (0.5, 1)
