"""Decided cases and referrals follow the resolutions of their items."""

import pytest

from annotation.models import Role, User
from annotation.workflow.adjudication import referrals, resolving
from annotation.workflow.guidelines import drafts
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds import sampling
from taxonomy import editing
from taxonomy.errors import UserError
from taxonomy.guideline import GuidelineExample
from tests.factories import import_content


@pytest.fixture
def pilot(study):
    round = study.start_round(items=2)
    round.item_ids = study.label_items(study.ana, round, "Sarcasm", "Sarcasm")
    study.label_items(study.raj, round, "Noise", "Noise")
    return round


@pytest.fixture
def kim(study):
    return add_member(project=study.project, user=User.objects.create(username="kim"), role=Role.ANNOTATOR)


def get_cases(guideline):
    return [(label.key, case.why) for label in guideline.labels for case in label.cases]


def add_case(study, item_id, answer, reason="Why"):
    resolving.add_edge_case(layer=study.reasons, resolution=study.adjudicate_item(item_id, answer, reason=reason))


def publish_draft(study):
    drafts.publish_draft(
        layer=study.reasons,
        note="Cases",
        expected_fingerprint=drafts.compute_draft_fingerprint(study.reasons.draft_guideline),
    )


def undo_last_resolution(study):
    resolutions = study.reasons.resolutions
    resolving.undo_resolutions(
        lead=study.lea, layer=study.reasons, resolutions=resolutions.filter(pk=resolutions.not_undone().last().pk)
    )


def import_resolution(study, item_id, label, **options):
    key = study.project.items.get(pk=item_id).key
    content = f"id,annotator,label,gold\n{key},guest,Noise,{label}"
    return import_content(
        content, layer_name="reasons", round_name="Imported", read_options={"final": "gold"}, **options
    ).transfer


@pytest.mark.parametrize("is_published", [False, True])
@pytest.mark.parametrize("action", ["undo", "Noise", "Noise|Sarcasm", None])
def test_case_is_removed_when_its_resolution_is_undone_or_changed(study, pilot, is_published, action):
    add_case(study, pilot.item_ids[1], "Analogy", "Kept")
    add_case(study, pilot.item_ids[0], "Sarcasm", "Removed")
    if is_published:
        publish_draft(study)
    if action == "undo":
        undo_last_resolution(study)
    else:
        study.adjudicate_item(pilot.item_ids[0], action)
    assert get_cases(study.reasons.draft_guideline) == [("Analogy", "Kept")]
    case_counts = [len(get_cases(version.guideline)) for version in study.reasons.versions.order_by("number")]
    assert case_counts == ([0, 2, 1] if is_published else [0])


def test_changed_resolution_is_published_under_one_label(study, pilot):
    for label in ("Sarcasm", "Noise"):
        add_case(study, pilot.item_ids[0], label, f"It is {label}")
        publish_draft(study)
    assert get_cases(study.reasons.guideline) == [("Noise", "It is Noise")]
    undo_last_resolution(study)
    assert get_cases(study.reasons.guideline) == []


def test_items_with_equal_text_are_listed_under_one_label(study, pilot):
    study.project.items.filter(pk__in=pilot.item_ids).update(texts=[["text", "The same text"]])
    add_case(study, pilot.item_ids[0], "Sarcasm")
    add_case(study, pilot.item_ids[1], "Noise")
    assert get_cases(study.reasons.draft_guideline) == [("Noise", "Why")]


def test_case_survives_a_label_merge_or_a_missing_resolution(study, pilot):
    uploaded_case = GuidelineExample(text="From another project", why="Uploaded", item="t0")
    drafts.edit_draft(layer=study.reasons, change=lambda draft: editing.add_case(draft, "Noise", uploaded_case))
    add_case(study, pilot.item_ids[0], "Sarcasm")
    drafts.retire_draft_label(layer=study.reasons, key="Sarcasm", into="Analogy")
    publish_draft(study)
    study.adjudicate_item(pilot.item_ids[0], "Analogy|Noise")
    assert sorted(get_cases(study.reasons.guideline)) == [("Noise", "Uploaded"), ("Sarcasm", "Why")]
    assert study.reasons.version.number == 2


def test_removing_a_published_case_leaves_other_draft_changes_unpublished(study, pilot):
    add_case(study, pilot.item_ids[0], "Sarcasm")
    publish_draft(study)
    old_guideline = study.reasons.guideline
    drafts.edit_draft(layer=study.reasons, change=lambda draft: editing.set_fields(draft, {"title": "Unfinished"}))
    undo_last_resolution(study)
    assert (study.reasons.guideline.title, study.reasons.draft_guideline.title) == (old_guideline.title, "Unfinished")
    drafts.replace_draft(layer=study.reasons, guideline=old_guideline)
    assert study.reasons.draft == ""
    assert get_cases(study.reasons.guideline) == []


def test_undone_resolution_cannot_become_a_case(study, pilot):
    resolution = study.adjudicate_item(pilot.item_ids[0], "Sarcasm")
    undo_last_resolution(study)
    with pytest.raises(UserError, match="undone or changed"):
        resolving.add_edge_case(layer=study.reasons, resolution=resolution)


def test_item_of_a_removed_case_is_still_not_labelled_blind(study, pilot):
    add_case(study, pilot.item_ids[0], "Sarcasm")
    publish_draft(study)
    undo_last_resolution(study)
    assert sampling.count_available_items(study.reasons, "pilot", sampling.Sample(same_as=pilot.pk)) == {"any": 1}
    assert study.save_answer(study.raj, pilot, pilot.item_ids[0], ["Sarcasm"], revision=1).blind_answer == "Noise"


@pytest.mark.parametrize("action", ["undo", "update"])
def test_case_is_removed_when_its_imported_resolution_is_undone_or_updated(study, pilot, action):
    transfer = import_resolution(study, pilot.item_ids[0], "Sarcasm")
    resolving.add_edge_case(layer=study.reasons, resolution=study.reasons.resolutions.get())
    publish_draft(study)
    if action == "undo":
        undo_import(transfer=transfer)
    else:
        import_resolution(study, pilot.item_ids[0], "Noise", update=True)
    assert get_cases(study.reasons.guideline) == []


@pytest.mark.parametrize("is_imported", [False, True])
def test_resolution_closes_the_request_for_an_extra_annotator(study, pilot, kim, is_imported):
    decided_id, undecided_id = pilot.item_ids
    for item_id in pilot.item_ids:
        referrals.request_extra_judgment(lead=study.lea, layer=study.reasons, item_id=item_id, member=kim)
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=decided_id)
    extra_round = study.reasons.rounds.get(kind="extra")
    extra_round.participants.update(is_briefed=True)
    study.claim_items(kim, extra_round, count=2)
    if is_imported:
        import_resolution(study, decided_id, "Sarcasm")
    else:
        study.adjudicate_item(decided_id, "Sarcasm")
    assert list(study.reasons.referrals.filter(withdrawn_at=None).values_list("item", flat=True)) == [undecided_id]
    assert study.claim_items(kim, extra_round, count=2).item_ids == [undecided_id]
    assert study.get_participant(kim, extra_round).share == 1
    assert study.save_answer(kim, extra_round, decided_id, ["Sarcasm"]).answer == "Sarcasm"


def test_withdrawing_a_closed_request_preserves_a_newer_one(study, pilot, kim):
    request = {"lead": study.lea, "layer": study.reasons, "item_id": pilot.item_ids[0], "member": kim}
    referrals.request_extra_judgment(**request)
    closed_referral = study.reasons.referrals.get()
    study.adjudicate_item(pilot.item_ids[0], "Sarcasm")
    referrals.request_extra_judgment(**request)
    referrals.withdraw_referral(referral=closed_referral)
    assert study.reasons.rounds.get(kind="extra").slots.get().missing == 1
