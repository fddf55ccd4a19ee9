"""The effect of a new guideline version on existing judgments."""

import pytest

from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.guidelines import drafts
from annotation.workflow.guidelines.publishing import rename_labels
from annotation.workflow.rounds import lifecycle, sampling
from modeling.snapshot import Snapshot
from taxonomy import editing
from taxonomy.errors import UserError
from tests.factories import (
    Study,
    export_bytes,
    get_agreement,
    get_final_labels,
    get_layer,
    import_content,
    parse_csv_rows,
)


def publish_draft(layer):
    return drafts.publish_draft(
        layer=layer, note="Why", expected_fingerprint=drafts.compute_draft_fingerprint(layer.draft_guideline)
    )


@pytest.fixture
def pilot(study):
    round = study.start_round()
    round.item_ids = study.label_items(study.ana, round, "Sarcasm", "Analogy", "Noise|Sarcasm", "Noise")
    study.label_items(study.raj, round, "Sarcasm", "Sarcasm", "Noise|Sarcasm", "Swearing")
    return round


def merge_sarcasm(layer):
    drafts.retire_draft_label(layer=layer, key="Sarcasm", into="Analogy")
    return publish_draft(layer)


def test_merge_recounts_outcomes_and_agreement_until_the_label_is_restored(study, pilot):
    def get_results():
        outcomes = [study.reasons.outcomes.values_list("final", "queue").get(item=pk) for pk in pilot.item_ids[:3]]
        return outcomes, get_agreement(layer="reasons")["observed_agreement"]

    before = get_results()
    assert before == ([("Sarcasm", ""), ("", "conflict"), ("Noise|Sarcasm", "")], 0.5)
    merge_sarcasm(study.reasons)
    assert get_results() == ([("Analogy", ""), ("Analogy", ""), ("Noise|Analogy", "")], 0.75)
    layer = study.reasons
    drafts.edit_draft(layer=layer, change=lambda draft: editing.restore_label(draft, "Sarcasm"))
    publish_draft(layer)
    assert get_results() == before


def test_new_version_preserves_old_judgments(study, pilot):
    before = export_bytes(layer="reasons")
    assert merge_sarcasm(study.reasons).number == 2
    assert export_bytes(layer="reasons") == before
    assert {row["guideline_version"] for row in parse_csv_rows(before)} == {"1"}
    study.save_answer(study.ana, pilot, pilot.item_ids[3], ["Sarcasm"], revision=1)
    with pytest.raises(UserError, match="retired"):
        study.label_items(study.ana, study.start_round(), "Sarcasm")


def test_relabeling_sample_contains_only_affected_items(study, pilot):
    study.adjudicate_item(pilot.item_ids[1], "Sarcasm", reason="r")
    layer = study.reasons
    merge_sarcasm(layer)
    assert sampling.list_changed_labels(layer) == ["Sarcasm"]
    sample = sampling.Sample({"any": 3}, again=("Sarcasm",))
    relabeling_round = lifecycle.start_round(layer=layer, name="Again", kind="main", sample=sample, members=[study.ana])
    relabeling_round.participants.update(is_briefed=True)
    assert set(study.label_items(study.ana, relabeling_round, *["Word_Play"] * 3)) == set(pilot.item_ids[:3])
    assert sampling.count_available_items(layer, "main", sample) == {"any": 0}
    outcomes = [layer.outcomes.values_list("final", "queue").get(item=item_id) for item_id in pilot.item_ids[:2]]
    assert outcomes == [("Word_Play", ""), ("Analogy", "conflict")]


def test_pooled_votes_use_the_newest_version(db):
    import_content("id,text,annotator,label\n1,a,x,A\n2,b,x,B\n3,c,x,C")
    layer = get_layer()
    drafts.retire_draft_label(layer=layer, key="A", into="B")
    publish_draft(layer)
    import_content("id,annotator,label\n1,y,B\n2,y,B\n3,y,C", round_name="later")
    assert get_agreement()["observed_agreement"] == 1
    assert get_final_labels() == {"1": "B", "2": "B", "3": "C"}
    assert Snapshot.from_bytes(build_layer_snapshot(layer.project).to_bytes()).labels == ("B", "C")


def test_publish_draft_requires_a_note_and_a_current_fingerprint(study):
    layer = study.reasons
    drafts.edit_draft(layer=layer, change=lambda draft: editing.set_fields(draft, {"title": "One"}))
    fingerprint = drafts.compute_draft_fingerprint(layer.draft_guideline)
    with pytest.raises(UserError, match="Say what changed"):
        drafts.publish_draft(layer=layer, note=" ", expected_fingerprint=fingerprint)
    drafts.edit_draft(layer=study.reasons, change=lambda draft: editing.set_fields(draft, {"title": "Two"}))
    with pytest.raises(UserError, match="just changed the draft"):
        drafts.publish_draft(layer=layer, note="Why", expected_fingerprint=fingerprint)
    assert study.reasons.version.number == 1


def test_answer_shape_is_immutable_once_rounds_exist(study, pilot):
    with pytest.raises(UserError, match="shape cannot change"):
        drafts.edit_draft(layer=study.reasons, change=lambda draft: editing.set_fields(draft, {"shape": "set"}))


def test_briefing_shows_changes_and_the_content_warning(study, pilot):
    merge_sarcasm(study.reasons)
    study.create_client(study.adam).post("/p/p/settings/", {"name": "P", "content_warning": "Rude words ahead."})
    round = study.start_round(study.ana, study.lea)
    round.participants.update(is_briefed=False)
    url = f"/p/p/rounds/{round.pk}/label/"
    ana = study.create_client(study.ana)
    assert all(text in ana.get(url).text for text in ("Rude words ahead.", "Merged into Analogy", "Why"))
    assert "Merged into" not in study.create_client(study.lea).get(url).text
    assert study.claim_items(study.ana, round) == ([], "not-ready")
    assert len(ana.post(url, follow=True).context["state"]["cards"]) == 4


def test_complete_relabeling_round_supersedes_old_votes(db):
    import_content("id,text,annotator,label\n1,a,x,Old\n1,a,y,Old\n1,a,z,Old\n2,b,x,B\n2,b,y,B")
    study = Study(items=0)
    layer = study.votes
    drafts.retire_draft_label(layer=layer, key="Old", into=None)
    publish_draft(layer)
    sample = sampling.Sample({"any": 1}, again=("Old",))
    relabeling_round = lifecycle.start_round(
        layer=layer, name="Again", kind="main", sample=sample, members=[study.ana, study.raj]
    )
    relabeling_round.participants.update(is_briefed=True)
    study.label_items(study.ana, relabeling_round, "B")
    assert get_final_labels()["1"] == "Old"
    study.label_items(study.raj, relabeling_round, "B")
    assert get_final_labels()["1"] == "B"
    assert get_agreement()["judgments"] == 4
    assert get_agreement()["observed_agreement"] == 1


def test_new_label_names_must_differ_in_more_than_case(study):
    with pytest.raises(UserError, match="differ only in case"):
        rename_labels(layer=study.votes, names={"0": "Same", "1": "same"}, positive=None)
    with pytest.raises(UserError, match="differ only in case"):
        drafts.edit_draft(
            layer=study.reasons, change=lambda draft: editing.upsert_entry(draft, "labels", "new", {"name": "NOISE"})
        )
