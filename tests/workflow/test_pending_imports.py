"""An import that is written in many transactions is still all or nothing."""

import json
from contextvars import Context

import pytest

from annotation.models import Judgment, LayerChange, Project, UndoRecord
from annotation.models.project import ImportInProgressError
from annotation.workflow.adjudication.outcomes import refresh_layer_outcomes
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.guidelines.publishing import rename_labels
from annotation.workflow.importing import pending, recovery, reverting, rounds
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.items.cards import build_item_cards
from annotation.workflow.items.evidence import load_round_evidence
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.progress import use_progress_callback
from annotation.workflow.projects.credentials import create_token
from annotation.workflow.projects.project_data import get_project_rows, list_project_models
from annotation.workflow.projects.project_deletion import delete_project
from taxonomy import loaders
from tests.factories import build_votes_csv, export_bytes, get_agreement, import_content

pytestmark = pytest.mark.usefixtures("db")

# It revises a vote on each stored item, adds two with notes, and adds items.
MORE_VOTES_CSV = "id,text,annotator,label,note\n" + "\n".join(
    [f"t{index},,{name},1,Rude" for index in range(36) for name in ("w4", "x", "y")]
    + [f"n{index},New {index},x,0," for index in range(5)]
)


class CancelError(Exception):
    pass


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr(recovery, "MAX_ATOMIC_ROW_COUNT", -1)
    monkeypatch.setattr(pending, "MAX_TRANSACTION_SECONDS", 0)
    monkeypatch.setattr(rounds, "OUTCOME_BATCH_JUDGMENT_COUNT", 200)


def dump_rows():
    tables = {}
    for project in Project.objects.all():
        # The change log only grows, which invalidates cached statistics.
        for model in set(list_project_models()) - {LayerChange}:
            rows = list(get_project_rows(model, project).order_by("pk").values())
            tables[project.slug, model.__name__] = [row | {"batched_import_count": 0} for row in rows]
    return tables


def is_import_pending():
    return Project.objects.filter(has_pending_import=True).exists()


def cancel_at(call_count):
    """Return a progress callback that raises at its `call_count`th call during the pending import."""
    steps = []

    def report_progress(step, fraction):
        if is_import_pending():
            steps.append(step)
            if len(steps) == call_count:
                raise CancelError

    return report_progress


def run_between_batches(action):
    """Return a progress callback that runs `action` as another request would, without the import's context."""
    return lambda step, fraction: is_import_pending() and Context().run(action, step)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (MORE_VOTES_CSV, {"update": True}),
        ("id,text,context,topic,mood\nt1,,Other,sport,calm\nt2,,Earlier,,cross", {"update": True}),
        ("id,rater1,rater2,gold\nt1,A,B,A", {"layer_name": "topics", "final": "gold"}),
        ("id,label\nt2,SUBJ", {"layer_name": "tone", "scheme": loaders.load_guideline("subjectivity")}),
        ("id,annotator,label\nt1,person,Sarcasm", {"layer_name": "reasons", "round_name": "llms"}),
        (build_votes_csv(3), {"project": "new"}),
    ],
    ids=["votes", "replaced metadata", "layer and decisions", "scheme", "first people", "new project"],
)
def test_cancel_after_any_transaction_restores_all_rows(study, content, options):
    import_content("id,text,context,topic\nt1,,Before,news")
    model_answers = "id,annotator,label\nt1,m,Noise\nt2,m,Noise"
    import_content(model_answers, layer_name="reasons", round_name="llms", by_model=True)
    rows_before = dump_rows()
    cancel_count = 0
    while True:
        try:
            import_content(content, progress=cancel_at(cancel_count + 1), **options)
            break
        except CancelError:
            cancel_count += 1
            assert dump_rows() == rows_before
    assert cancel_count
    assert dump_rows() != rows_before
    assert not is_import_pending()
    assert not UndoRecord.objects.exists()


def test_recovery_resumes_after_the_import_and_then_the_revert_have_died(study, monkeypatch):
    rows_before = dump_rows()
    with monkeypatch.context() as patch:
        patch.setattr(reverting, "count_rounds", lambda *arguments: cancel_at(1)("Undoing", 0))
        with pytest.raises(CancelError):
            import_content(MORE_VOTES_CSV, update=True, progress=cancel_at(5))
    assert is_import_pending()
    recovery.revert_abandoned_imports()
    assert dump_rows() == rows_before


def test_import_stops_once_another_process_reverts_it(study):
    rows_before = dump_rows()
    progress = run_between_batches(lambda step: UndoRecord.objects.update(is_reverting=True))
    with pytest.raises(Exception, match="The import was interrupted"):
        import_content(MORE_VOTES_CSV, update=True, progress=progress)
    assert dump_rows() == rows_before


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_answers_saved_during_an_import_survive_and_count(study, is_cancelled):
    round = study.start_round(study.ana, layer=study.votes, kind="main", items=20, judgments_wanted=1)
    item_ids = []

    def save_answer(step):
        item_ids.extend(study.label_items(study.ana, round, "0"))
        if is_cancelled and step == "Counting votes":
            raise CancelError

    try:
        import_content(MORE_VOTES_CSV, update=True, progress=run_between_batches(save_answer))
    except CancelError:
        assert is_cancelled
    assert sorted(round.judgments.values_list("item_id", flat=True)) == sorted(item_ids)
    vote_count = sum(sum(outcome.votes.values()) for outcome in study.votes.outcomes.all())
    assert vote_count == Judgment.objects.count() == len(item_ids) + (180 if is_cancelled else 257)
    assert get_agreement()["judgments"] == vote_count
    outcomes = list(study.votes.outcomes.order_by("item").values())
    refresh_layer_outcomes(study.votes)
    assert list(study.votes.outcomes.order_by("item").values()) == outcomes


def test_labelling_shows_the_earlier_votes_until_the_import_finishes(study):
    round = study.start_round(items=12, shows_explanations=True)
    item_ids = list(round.slots.values_list("item_id", flat=True))

    def load_screen():
        cards = build_item_cards(item_ids, study.reasons, study.ana, show_votes=True, show_context=True)
        return cards, load_round_evidence(round, cards, study.ana)

    earlier_screen = load_screen()
    screens = []
    import_content(MORE_VOTES_CSV, update=True, progress=run_between_batches(lambda _: screens.append(load_screen())))
    assert len(screens) > 3
    assert all(screen == earlier_screen for screen in screens)
    assert load_screen() != earlier_screen


def test_readers_and_leads_are_refused_during_an_import(study):
    round = study.start_round()
    lead = study.create_client(study.lea)
    annotator = study.create_client(study.ana)
    headers = {"Authorization": f"Bearer {create_token(project=study.project, name='script', can_write=False)}"}
    statuses = set()

    def send_requests(step):
        for action in (
            export_bytes,
            lambda: build_layer_snapshot(study.project),
            lambda: study.start_round(seed=2),
            lambda: erase_items(project=study.project, keys=["t1"]),
        ):
            with pytest.raises(ImportInProgressError):
                action()
        api_response = lead.get("/api/v1/projects/p/agreement/", headers=headers)
        assert api_response.json()["error"]["code"] == "import_in_progress"
        refused = [api_response, lead.get("/p/p/agreement/"), lead.get("/p/p/items/")]
        served = [annotator.get("/p/p/"), annotator.get(f"/p/p/rounds/{round.pk}/label/")]
        statuses.add(tuple(response.status_code for response in refused + served))

    import_content("id,annotator,label\nt1,x,1", progress=run_between_batches(send_requests))
    assert statuses == {(409, 409, 409, 200, 200)}
    assert lead.get("/p/p/agreement/").status_code == 200


def test_read_that_overlaps_a_whole_import_is_refused(study):
    pending.check_no_import_since(study.project)
    import_content("id,annotator,label\nt1,x,1")
    with pytest.raises(ImportInProgressError):
        pending.check_no_import_since(study.project)


def test_guideline_change_during_planning_stops_the_import(study):
    def publish_names(step, fraction):
        if step == "Checking file.csv":
            Context().run(rename_labels, layer=study.votes, names={"1": "Offensive"}, positive="1")

    with pytest.raises(pending.ProjectChangedError):
        import_content("id,annotator,label\nt1,x,1", progress=publish_names)
    assert Judgment.objects.count() == 180


def test_unarchive_works_in_batches_and_a_cancelled_one_leaves_no_rows(study):
    with write_archive(project=study.project).file as file:
        rows_before = dump_rows()
        with use_progress_callback(cancel_at(3)), pytest.raises(CancelError):
            load_archive(file=file, name="copy")
        assert dump_rows() == rows_before
        load_archive(file=file, name="copy")
    assert get_agreement("copy")["coefficients"] == get_agreement()["coefficients"]


def test_undo_and_deletion_work_in_batches(study):
    outcomes = list(study.votes.outcomes.order_by("item").values())
    undo_import(transfer=import_content(MORE_VOTES_CSV, update=True).transfer)
    assert list(study.votes.outcomes.order_by("item").values()) == outcomes
    assert (study.project.items.count(), Judgment.objects.count()) == (36, 180)
    study.label_items(study.ana, study.start_round(), "Noise")
    delete_project(project=study.project, typed_name="p")
    assert [model for model in list_project_models() if model.objects.exists()] == []


def test_large_batches_store_awkward_values_exactly():
    texts = ['"quoted", with a comma', "back\\slash\n\\.\nline", "tab\there é 日本"]
    records = [{"id": index, "text": texts[index % 3], "annotator": "x", "label": "a"} for index in range(300)]
    import_content("\n".join(map(json.dumps, records)), name="votes.jsonl")
    items = Project.objects.get().items.order_by("pk")
    assert [item.texts[0][1] for item in items] == [record["text"] for record in records]
    assert {(item.split, item.position) for item in items} == {("", None)}
