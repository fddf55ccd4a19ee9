"""Importing a column of final labels as resolutions."""

import pytest
from django.core.management import call_command

from annotation.formats import read_corpora
from annotation.models import Annotator, AuditEntry, Judgment, Outcome, Project, Resolution
from annotation.models.project import allow_pending_import
from annotation.workflow.adjudication import resolving
from annotation.workflow.archives.accounts import get_unlinked_annotators
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.pending import PendingImport
from annotation.workflow.importing.plan import ImportPlan
from annotation.workflow.importing.undo import undo_import
from taxonomy.errors import UserError
from tests.factories import get_final_labels, get_layer, import_content

pytestmark = pytest.mark.usefixtures("db")

DECISIONS_CSV = (
    "id,rater1,rater2,gold\nt0,Noise,Sarcasm,Analogy\nt1,Noise,Noise,\nt2,Noise,Sarcasm,\nt3,Noise,Analogy,noise"
)
EXPECTED_FINALS = {"t0": "Analogy", "t1": "Noise", "t2": "", "t3": "Noise"}


def import_decisions(content=DECISIONS_CSV, **options):
    return import_content(content, read_options={"final": "gold"}, layer_name="reasons", **options)


def get_item_id(study, key):
    return study.project.items.get(key=key).pk


def dump_rows():
    return [list(model.objects.order_by("pk").values()) for model in (Annotator, Judgment, Resolution, Outcome)]


def test_final_labels_become_resolutions_idempotently(study):
    summary = "8 new judgments by 2 annotators in the layer “reasons”, with 2 final labels as decided."
    assert import_decisions(dry_run=True).format_summary() == f"Would import {summary}"
    assert not Resolution.objects.exists()
    import_decisions()
    assert get_final_labels(layer="reasons") == EXPECTED_FINALS
    queues = dict(study.reasons.outcomes.values_list("item__key", "queue"))
    assert queues == {"t0": "decided", "t1": "", "t2": "conflict", "t3": "decided"}
    assert set(Resolution.objects.values_list("decided_by__name", "reason")) == {
        ("An imported file", "From its column gold.")
    }
    assert AuditEntry.objects.get(action="adjudication").detail == "Imported 2 decisions in reasons"
    assert not get_unlinked_annotators(study.project)
    rows_before = dump_rows()
    report = import_decisions()
    assert (report.new_decisions, report.known_decisions, report.transfer.changes) == (0, 2, None)
    assert dump_rows() == rows_before


def test_command_imports_and_undoes_set_decisions(tmp_path):
    path = tmp_path / "f.csv"
    path.write_text("id,text,annotator,label,gold\n1,a,x,A,C|A\n1,a,y,B,A|C\n2,b,x,A,")
    call_command("import", "p", path, "--final", "gold", "--shape", "set")
    assert (get_final_labels(), Resolution.objects.count()) == ({"1": "A|C", "2": "A"}, 1)
    call_command("import", "p", "--undo")
    assert dump_rows() == [[], [], [], []]


def test_lead_decision_is_preserved_with_update(study):
    import_content(DECISIONS_CSV, layer_name="reasons")
    study.adjudicate_item(get_item_id(study, "t0"), "Sarcasm")
    report = import_decisions(update=True)
    assert (report.new_decisions, report.overruled_decisions) == (1, 1)
    assert "a lead has decided otherwise or withdrawn them: 1." in " ".join(report.format_notes())
    assert get_final_labels(layer="reasons") == EXPECTED_FINALS | {"t0": "Sarcasm"}


def test_lead_decision_between_plan_and_apply_is_preserved(study):
    import_content(DECISIONS_CSV, layer_name="reasons")
    options = ImportOptions(final="gold", layer_name="reasons")
    plan = ImportPlan(
        study.project,
        read_corpora([("f.csv", DECISIONS_CSV.encode())], options),
        options,
        lambda step, fraction: None,
    )
    study.adjudicate_item(get_item_id(study, "t0"), None)
    with allow_pending_import():
        plan.apply_import(PendingImport(lambda step, fraction: None))
    assert (get_final_labels(layer="reasons"), plan.report.overruled_decisions) == (EXPECTED_FINALS | {"t0": ""}, 1)


def test_withdrawn_decision_is_not_reimported(study):
    import_decisions()
    resolving.undo_resolutions(
        lead=study.lea, layer=study.reasons, resolutions=Resolution.objects.filter(item__key="t0")
    )
    assert (import_decisions().overruled_decisions, get_final_labels(layer="reasons")["t0"]) == (1, "")


def test_imported_decision_changes_only_with_update_and_undo_restores_it(study):
    import_decisions()
    rows_before = dump_rows()
    changed_csv = "id,gold\nt0,Noise\nt1,Sarcasm\nt9,Noise"
    with pytest.raises(UserError, match=r"An earlier import decided on another final label.* At line 2"):
        import_decisions(changed_csv)
    report = import_decisions(changed_csv, update=True)
    assert get_final_labels(layer="reasons") == EXPECTED_FINALS | {"t0": "Noise", "t1": "Sarcasm"}
    counts = (report.new_decisions, report.revised_decisions, report.unanswered_decisions, report.changed_finals)
    assert counts == (2, 1, 1, 2)
    assert report.format_summary() == "Imported 2 final labels as decided in the layer “reasons”."
    undo_import(transfer=report.transfer)
    assert dump_rows() == rows_before


def test_undo_restores_rows_unless_lead_has_adjudicated(study):
    import_content(DECISIONS_CSV, layer_name="reasons")
    rows_before = dump_rows()
    undo_import(transfer=import_decisions().transfer)
    assert dump_rows() == rows_before
    report = import_decisions()
    study.adjudicate_item(get_item_id(study, "t0"), "Noise")
    with pytest.raises(UserError, match="adjudicated"):
        undo_import(transfer=report.transfer)


@pytest.mark.parametrize(
    ("content", "options", "expected_error"),
    [
        ("id,gold\nt0,Noise", {}, "these items have none in “reasons”"),
        (DECISIONS_CSV.replace("noise", "Nois"), {}, "“Nois” is an unknown label.* At line 5"),
        ("id,annotator,label,gold\nt0,x,Noise,Noise\nt0,y,Noise,Analogy", {}, "another final label.* At line 3"),
        (DECISIONS_CSV, {"by_model": True}, "these annotators are models"),
        (DECISIONS_CSV.replace("gold", "agreed"), {}, "no column “gold”"),
    ],
)
def test_invalid_final_labels_are_rejected(study, content, options, expected_error):
    with pytest.raises(UserError, match=expected_error):
        import_decisions(content, **options)
    assert not get_layer(name="reasons").outcomes.exists()


def test_final_labels_without_judgments_are_rejected():
    with pytest.raises(UserError, match="Labels that stand alone come in with --label"):
        import_content("id,text,gold\n1,a,A", read_options={"final": "gold"})
    assert not Project.objects.exists()


def test_later_round_reopens_imported_decision(study):
    import_decisions()
    import_content("id,annotator,label\nt0,z,Noise", layer_name="reasons", round_name="later")
    page = study.create_client(study.lea).get("/p/p/adjudication/reasons/").text
    assert ("Decided on earlier answers" in page, get_final_labels(layer="reasons")["t0"]) == (True, "Analogy")
