"""A study of reasons alone: the team's own list, given as sets, on texts that have no votes."""

import pytest

from annotation.api.transfers import TransferSerializer
from annotation.views.importing.preview import ImportPreview
from annotation.workflow import statistics
from annotation.workflow.importing.importer import preview_import
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.projects import annotators
from annotation.workflow.projects.project_setup import create_project
from annotation.workflow.rounds import lifecycle, participation
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from taxonomy import loaders
from taxonomy.guideline import Shape
from tests.crowd import create_question_layer
from tests.factories import Study, export_bytes, get_agreement, get_final_labels, import_content, parse_csv_rows

TEXTS_CSV = "id,text\n" + "\n".join(f"t{number},Text {number}" for number in range(4))
REASONS_CSV = "id,annotator,label\nt0,a,Lexical\nt0,b,Lexical\nt1,a,Lexical|Temporal\nt1,b,Temporal\nt2,a,Temporal"
GOLD_CSV = "id,label\nt0,yes\nt1,no\nt2,yes\nt3,no"


@pytest.fixture
def reasons_study(db):
    create_project(
        name="p", reasons=loaders.parse_label_list("Own", "Word sense > Lexical\nTime > Temporal", Shape.SET)
    )
    import_content(TEXTS_CSV)
    return Study(items=0)


def get_checklist_states(study):
    return {step.title: step.is_done for step in study.create_client(study.adam).get("/p/p/").context["steps"]}


def test_import_selects_the_layer_by_its_labels(reasons_study):
    assert (import_content(REASONS_CSV).layer, import_content(GOLD_CSV).layer) == ("reasons", "votes")


def test_checklist_has_no_vote_steps(reasons_study):
    step_states = get_checklist_states(reasons_study)
    assert step_states["Bring texts"]
    assert not {"Bring votes", "Name the labels"} & set(step_states)
    assert "Disputed items" not in reasons_study.create_client(reasons_study.adam).get("/p/p/").text
    import_content(REASONS_CSV)
    assert not get_checklist_states(reasons_study)["Label the rest"]
    import_content("id,annotator,label\nt3,a,Temporal")
    assert get_checklist_states(reasons_study)["Label the rest"]


def test_main_step_is_done_after_the_main_round_closes(study):
    round = study.start_round(items=1, kind="main", judgments_wanted=2)
    study.label_items(study.ana, round, "Noise")
    assert not get_checklist_states(study)["Label the rest"]
    lifecycle.set_round_state(round=round, is_open=False)
    assert get_checklist_states(study)["Label the rest"]


def test_gold_labels_do_not_restrict_the_sample(reasons_study):
    import_content(GOLD_CSV)
    form = reasons_study.create_client(reasons_study.lea).get("/p/p/rounds/new/").context["form"]
    assert (form.layer.name, form.available_counts, reasons_study.start_round(items=4).size) == (
        "reasons",
        {"any": 4},
        4,
    )


def test_reasons_without_votes_have_no_agreement_level(reasons_study):
    import_content(REASONS_CSV)
    table = reasons_study.create_client(reasons_study.lea).get("/p/p/agreement/labels/").context["distribution_table"]
    assert [column.title for column in table.columns] == ["Category", "All"]
    assert {row["agreement_level"] for row in parse_csv_rows(export_bytes(layer="reasons"))} == {""}


def test_the_methods_paragraph_counts_what_was_compared_and_decided(reasons_study):
    pilot = reasons_study.start_round(items=4)
    items = reasons_study.label_items(reasons_study.ana, pilot, *["Lexical"] * 4)
    reasons_study.label_items(reasons_study.raj, pilot, *["Temporal"] * 4)
    for item in items:
        reasons_study.adjudicate_item(item, "Lexical")
    import_content(REASONS_CSV)
    text = build_methods_paragraph(statistics.select_judgments(layer=reasons_study.reasons))
    for expected_phrase in (
        "5 judgments on 3 items",
        "on the 2 items with two or more",
        "identical sets",
        "on 1 of 2 items",
    ):
        assert expected_phrase in text
    assert "Adjudication" not in text
    reasons_study.adjudicate_item(items[0], None)
    text = build_methods_paragraph(statistics.select_judgments(layer=reasons_study.reasons, round_name=pilot.name))
    assert "decided the label of 3 items and let the disagreement stand on 1 item" in text
    page = reasons_study.create_client(reasons_study.lea).get("/p/p/agreement/").text
    assert "Items with one judgment (1)" in page
    assert "alpha with MASI" in page


def test_member_account_can_be_marked_as_a_model(reasons_study):
    round = reasons_study.start_round(items=2, kind="main", judgments_wanted=1)
    reasons_study.label_items(reasons_study.ana, round, "Lexical")
    for member in (reasons_study.ana, reasons_study.raj):
        page = f"/p/p/agreement/annotators/{member.annotator_id}/"
        assert [
            reasons_study.create_client(actor).post(page, {"action": "model"}).status_code
            for actor in (reasons_study.lea, reasons_study.adam)
        ] == [
            403,
            302,
        ]
        member.annotator.refresh_from_db()
    assert [row["source"] for row in parse_csv_rows(export_bytes(layer="reasons"))] == ["model"]
    assert (reasons_study.reasons.outcomes.get().by_model, get_agreement(layer="reasons")["by_model"]) == (True, True)
    assert not reasons_study.start_round(items=1).has_people
    participation.add_participant(round=round, member=reasons_study.lea)
    round.participants.update(is_briefed=True)
    reasons_study.label_items(reasons_study.lea, round, "Temporal")
    assert list(get_final_labels(layer="reasons").values()) == ["Temporal"]
    annotators.set_is_model(annotator=reasons_study.ana.annotator, is_model=False)
    assert sorted(reasons_study.reasons.outcomes.values_list("final", "by_model")) == [
        ("Lexical", False),
        ("Temporal", False),
    ]


def test_skips_are_counted_separately_from_judgments(reasons_study):
    round = reasons_study.start_round(items=3)
    reasons_study.label_items(reasons_study.ana, round, None, None, "Lexical")
    page = reasons_study.create_client(reasons_study.lea).get(
        f"/p/p/agreement/annotators/{reasons_study.ana.annotator_id}/"
    )
    assert page.context["judgment_summary"] == "1 judgment and 2 skips in “Pilot 1” (reasons)."
    assert (
        "You skipped 2 items"
        in reasons_study.create_client(reasons_study.ana)
        .get(f"/p/p/rounds/{round.pk}/label/")
        .context["state"]["result"]
    )


def test_import_notes_contain_no_command_line_flags(reasons_study):
    assert "--label" not in reasons_study.create_client(reasons_study.adam).get("/p/p/import/").text
    notes = TransferSerializer(reasons_study.project.transfers.get()).data["result"]["notes"]
    assert notes == ["No labels were found. If there are some, name their columns with `label` or `wide`."]


def test_repeated_unknown_label_is_reported_once(reasons_study):
    files = [
        (f"{annotator}.csv", f"id,annotator,label\nt0,{annotator},Lexicl\nt1,{annotator},Lexicl".encode())
        for annotator in "ab"
    ]
    plan = preview_import(
        project=reasons_study.project,
        files=files,
        progress=lambda *_: None,
        options=ImportOptions(layer_name="reasons"),
    )
    assert (ImportPreview(plan).problem_count, ImportPreview(plan).unlisted_problem_count) == (1, 0)


def test_checklist_has_no_naming_step_for_a_layer_of_typed_labels(db):
    import_content(TEXTS_CSV)
    study = Study(items=0)
    create_question_layer(study.project, "tone", ["calm", "angry"])
    assert "Name the labels" not in get_checklist_states(study)
