"""The rules that derive an item's final label."""

import pytest

from annotation.workflow.adjudication import outcome_rules, outcomes
from annotation.workflow.guidelines import publishing
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample
from tests.factories import get_agreement, get_final_labels, get_layer, import_content

pytestmark = pytest.mark.usefixtures("db")


def import_answers(round, *answers, layer="reasons", **options):
    """Import one answer on the item “1” from each of several annotators."""
    prefix = "model" if options.get("by_model") else "person"
    rows = [f"1,Hello,{prefix}-{index},{answer}" for index, answer in enumerate(answers)]
    import_content("\n".join(["id,text,annotator,label", *rows]), layer_name=layer, round_name=round, **options)


def get_outcome(layer="reasons"):
    return get_layer(name=layer).outcomes.values_list("final", "queue").get()


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["Noise|Sarcasm", "Noise|Sarcasm"], ("Noise|Sarcasm", "")),
        (["Noise|Sarcasm", "Noise"], ("Noise", "secondary")),
        (["Noise|Sarcasm", "Sarcasm|Noise"], ("", "conflict")),
        (["Noise", "Noise", "Sarcasm"], ("", "conflict")),
    ],
)
def test_ranked_answers_determine_final_label_and_queue(answers, expected):
    import_answers("r", *answers)
    assert get_outcome() == expected


def test_latest_round_takes_precedence_unless_it_is_a_pilot():
    import_answers("first", "Noise")
    import_answers("second", "Sarcasm")
    assert get_outcome() == ("Sarcasm", "")
    lifecycle.set_is_pilot(round=get_layer(name="reasons").rounds.get(name="second"), is_pilot=True)
    assert get_outcome() == ("Noise", "")


def test_human_round_takes_precedence_over_model_round():
    import_answers("people", "Noise", "Noise")
    import_answers("models", "Sarcasm", "Analogy", by_model=True)
    assert get_outcome() == ("Noise", "")


@pytest.mark.parametrize("model_round_name", ["shared", "own"])
def test_model_votes_are_ignored_beside_human_votes(model_round_name):
    import_answers(model_round_name, "B", "B", "A", layer="votes", by_model=True)
    assert get_outcome("votes") == ("B", "")
    assert get_agreement()["by_model"] is True
    import_answers("shared", "A", "A", layer="votes")
    assert get_outcome("votes") == ("A", "")
    assert get_agreement()["judgments"] == 2
    assert get_agreement()["by_model"] is False


def test_pooled_rounds_count_one_vote_per_annotator():
    import_answers("first", "A", "A", "B", layer="votes")
    import_answers("second", "B", layer="votes")
    assert get_final_labels() == {"1": "B"}
    assert get_agreement()["judgments"] == 3
    assert get_agreement()["rounds"] == ["first", "second"]


def test_new_round_preserves_final_labels_until_complete(study):
    pilot = study.start_round(items=12)
    for member in (study.ana, study.raj):
        study.label_items(member, pilot, *["Noise"] * 12)
    sample = Sample({ANY_STRATUM: 12}, same_as=pilot.pk)
    main_round = lifecycle.start_round(
        layer=study.reasons, name="M", kind="main", sample=sample, members=[study.ana, study.raj]
    )
    main_round.participants.update(is_briefed=True)
    [item_id] = study.label_items(study.ana, main_round, "Sarcasm")
    assert set(get_final_labels(layer="reasons").values()) == {"Noise"}
    study.label_items(study.raj, main_round, "Sarcasm")
    assert study.reasons.outcomes.get(item=item_id).final == "Sarcasm"


def test_rename_labels_publishes_a_version_and_preserves_statistics(study):
    before = get_agreement()
    version = publishing.rename_labels(layer=study.votes, names={"0": "Fine", "1": "Rude"}, positive="1")
    assert version.number == 2
    assert study.votes.guideline.labels_by_key["1"].name == "Rude"
    assert get_agreement() == before
    assert study.votes.versions.get(number=1).guideline.labels_by_key["1"].name == "1"


def test_note_does_not_create_a_conflict(study):
    round = study.start_round(items=1)
    [item_id] = study.label_items(study.ana, round, "Noise")
    study.claim_items(study.raj, round)
    study.save_answer(study.raj, round, item_id, ["Noise"], note="Not sure that this is noise")
    assert study.reasons.outcomes.values_list("final", "conflict", "queue").get() == ("Noise", "", "")


def test_import_report_counts_changed_final_labels(study):
    main_round = study.start_round(items=3, kind="main")
    item_ids = study.label_items(study.ana, main_round, "Noise", "Noise", "Noise")
    study.label_items(study.raj, main_round, "Noise", "Noise", "Analogy")
    resolution = study.adjudicate_item(item_ids[2], "Noise")
    keys = [study.project.items.get(pk=item_id).key for item_id in item_ids]
    import_content("id,annotator,label\nt0,x,Noise", layer_name="reasons", round_name="early")
    rows = [f"{key},y,{label}" for key, label in zip([*keys, "t0"], ["Noise", *["Sarcasm"] * 3], strict=True)]
    content = "\n".join(["id,annotator,label", *rows])
    options = {"layer_name": "reasons", "round_name": "Published"}
    assert "may replace its final labels" in import_content(content, dry_run=True, **options).format_notes()[0]
    report = import_content(content, **options)
    assert get_final_labels(layer="reasons") == dict.fromkeys(keys, "Noise") | dict.fromkeys([keys[1], "t0"], "Sarcasm")
    assert (report.changed_finals, report.contradicted_finals, report.reopened_decisions) == (2, 0, 1)
    answers_by_round = outcomes.load_round_answers(study.reasons, item_ids)[item_ids[2]]
    assert [round.name for round in outcome_rules.list_rounds_after_resolution(resolution, answers_by_round)] == [
        "Published"
    ]
    assert outcome_rules.list_rounds_after_resolution(resolution, answers_by_round[1:]) == []
    lifecycle.set_is_pilot(round=study.reasons.rounds.get(name="Published"), is_pilot=True)
    assert set(get_final_labels(layer="reasons").values()) == {"Noise"}
    model_report = import_content(
        "id,annotator,label\nt0,m,Analogy", layer_name="reasons", round_name="Model", by_model=True
    )
    assert (model_report.changed_finals, model_report.contradicted_finals) == (0, 1)
