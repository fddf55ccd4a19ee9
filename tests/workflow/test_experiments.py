"""The experiment lifecycle: run reuse, failures, rescoring and deletion."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from annotation.models import Erasure, Job, Run
from annotation.workflow.experiments import lifecycle, runs, scoring
from annotation.workflow.experiments.downloads import build_download_openers
from annotation.workflow.experiments.estimates import estimate_experiment
from annotation.workflow.experiments.mistakes import find_misclassifications
from annotation.workflow.experiments.status import get_experiment_status
from annotation.workflow.guidelines import publishing
from annotation.workflow.jobs import job_queue, training
from annotation.workflow.operations import health
from modeling.plan import ExperimentConfig, plan_runs
from taxonomy.errors import UserError
from tests.experiments import list_stored_files, run_test_experiment, start_test_experiment
from tests.factories import import_content

pytestmark = pytest.mark.usefixtures("fake_child")
REASONS_CSV = "id,annotator,label\nt2,x,Sarcasm\nt26,x,Swearing\nt27,x,Sarcasm"


def test_run_is_reused_across_recipes_and_queued_experiments(study, fake_child):
    queued_experiment = start_test_experiment(study, "multi-task")
    run_test_experiment(study, "training-mix")
    training.run_experiment_locally(queued_experiment)
    reused_experiment = start_test_experiment(study)
    assert fake_child.trained_runs == [("A++/A+", 1), ("A++/A+/A0", 1)]
    assert get_experiment_status(reused_experiment)["state"] == "finished"
    assert get_experiment_status(reused_experiment)["reused_runs"] == 1
    assert scoring.load_report(reused_experiment)["settings"][0]["train_items"] == 12


def test_format_1_report_that_omitted_ties_has_a_warning(study):
    experiment = run_test_experiment(study)
    report = scoring.load_report(experiment)
    assert report["conclusions"] == []
    assert report.pop("format") == 2
    experiment.report = json.dumps(report | {"notes": ["Left out for having no final label: 13 test items."]})
    [conclusion] = scoring.load_report(experiment)["conclusions"]
    assert "out of the soft scores" in conclusion


def test_estimate_counts_items_and_excludes_reused_runs(study):
    config = ExperimentConfig.from_options(recipe="training-mix", encoder="tfidf")
    before = estimate_experiment(project=study.project, config=config)
    run_test_experiment(study)
    after = estimate_experiment(project=study.project, config=config)
    assert before.train_item_counts == {"A++/A+": 12, "A++/A+/A0": 18}
    assert before.dev_item_count == 6
    assert before.test_item_count == 12
    assert before.reused_run_count == 0
    assert after.reused_run_count == 1
    assert before.seconds > after.seconds > 0


def test_failed_run_does_not_stop_others_and_retry_trains_only_it(study, fake_child):
    fake_child.failing_seeds = {2}
    experiment = start_test_experiment(study, encoder="tiny", seeds=3)
    with pytest.raises(UserError, match="Out of memory"):
        training.run_experiment_locally(experiment)
    assert get_experiment_status(experiment)["finished_runs"] == 2
    assert get_experiment_status(experiment)["failed_runs"] == 1
    fake_child.failing_seeds = set()
    lifecycle.retry_experiment(experiment)
    assert training.run_experiment_locally(experiment)["settings"][0]["seeds"] == 3
    assert [seed for _, seed in fake_child.trained_runs] == [1, 3, 2]


def test_two_identical_failures_cancel_the_remaining_runs(study, fake_child):
    fake_child.failing_seeds = {1, 2}
    with pytest.raises(UserError):
        run_test_experiment(study, encoder="tiny", seeds=4)
    assert list(Job.objects.order_by("pk").values_list("state", flat=True)) == ["failed"] * 2 + ["cancelled"] * 2


def test_retried_run_discards_the_results_of_its_previous_claim(study, fake_child):
    experiment = start_test_experiment(study, encoder="tiny")

    def cancel_and_retry():
        lifecycle.cancel_experiment(experiment)
        lifecycle.retry_experiment(experiment)

    fake_child.on_exit = cancel_and_retry
    job_queue.claim_and_run_job(Job.objects.get().pk, training.run_training_job)
    assert Job.objects.get().state == "queued"
    assert list_stored_files(study, "predictions") == []
    assert list_stored_files(study, "weights") == []


def test_only_best_weights_are_stored_and_reused_best_run_can_be_retrained(study, fake_child):
    three_seeds = run_test_experiment(study, encoder="tiny", seeds=3)
    best_run = three_seeds.runs.best_first()[0]
    assert [Path(best_run.weights.name).name] == list_stored_files(study, "weights")
    # Simulate that the third seed was the best, so that the first has no weights.
    three_seeds.runs.update(weights="")
    one_seed = start_test_experiment(study, encoder="tiny")
    assert "model.zip" not in build_download_openers(one_seed, None)
    lifecycle.retrain_best_run(one_seed)
    retrained_report = training.run_experiment_locally(one_seed)
    reused_report = scoring.load_report(start_test_experiment(study, encoder="tiny"))
    assert retrained_report["settings"] == reused_report["settings"]
    with build_download_openers(one_seed, None)["model.zip"]() as file:
        assert file.read(2) == b"PK"
        assert len(fake_child.trained_runs) == 4


def test_rescoring_applies_new_reasons_without_training(study, fake_child):
    experiment = run_test_experiment(study)
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": False}
    import_content(REASONS_CSV, layer_name="reasons", by_model=True)
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": True}
    scoring.rescore_experiment(experiment)
    report = scoring.load_report(experiment)
    assert set(report["settings"][0]["subtypes"]) == {"Swearing", "Sarcasm"}
    assert report["reasons_by_model"] == 3
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": False}
    assert scoring.load_report(start_test_experiment(study))["settings"] == report["settings"]
    publishing.rename_labels(layer=study.votes, names={"1": "Rude"}, positive="1")
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": True}
    scoring.rescore_experiment(experiment)
    assert scoring.load_report(experiment)["labels"][1]["name"] == "Rude"
    assert len(fake_child.trained_runs) == 1
    import_content("id,annotator,label\nt0,late,1")
    assert scoring.detect_data_changes(experiment) == {"votes": True, "reasons": False}


@pytest.fixture
def experiment_with_mistakes(study):
    """The texts of two test items contradict their majority labels."""
    votes = [f"x{number},lovely sunny tasty,test,w{voter},{int(voter < 3)}" for number in (1, 2) for voter in range(5)]
    import_content("\n".join(["id,text,split,annotator,label", *votes]))
    import_content("id,annotator,label\nx1,x,Sarcasm\nx2,x,Swearing\nt27,x,Sarcasm", layer_name="reasons")
    return run_test_experiment(study)


def test_misclassifications_match_the_cell_score(experiment_with_mistakes):
    cell = find_misclassifications(
        experiment=experiment_with_mistakes, setting="A++/A+", slice_filters={"subtypes": "Sarcasm"}, viewer=None
    )
    assert cell.item_count == 2
    assert [(mistake.item.key, mistake.predicted) for mistake in cell.misclassifications] == [("x1", "0")]
    assert (
        scoring.load_report(experiment_with_mistakes)["settings"][0]["subtypes"]["Sarcasm"]["micro_f1"]["mean"] == 0.5
    )
    rows = csv.DictReader(io.TextIOWrapper(build_download_openers(experiment_with_mistakes, None)["predictions.csv"]()))
    assert [row["item"] for row in rows if row["final"] != row["predicted"]] == ["x1", "x2"]


def test_results_hide_items_that_the_viewer_has_yet_to_label(study, experiment_with_mistakes):
    study.start_round(study.lea, study.ana, items=14)
    cell = find_misclassifications(
        experiment=experiment_with_mistakes, setting="A++/A+", slice_filters={}, viewer=study.lea
    )
    assert cell.misclassifications == []
    assert cell.hidden_count == 6
    for name in ("predictions.csv", "snapshot.json"):
        with pytest.raises(UserError, match="left to label"):
            build_download_openers(experiment_with_mistakes, study.lea)[name]()


def test_deleting_an_experiment_keeps_shared_files(study):
    first = run_test_experiment(study, encoder="tiny")
    second = start_test_experiment(study, encoder="tiny")
    subdirectories = ("snapshots", "predictions", "weights")
    lifecycle.delete_experiment(first)
    assert [len(list_stored_files(study, subdirectory)) for subdirectory in subdirectories] == [1, 1, 1]
    lifecycle.delete_experiment(second)
    assert [list_stored_files(study, subdirectory) for subdirectory in subdirectories] == [[], [], []]
    assert Job.objects.count() == 0


def test_deleting_training_data_keeps_only_the_scores(study):
    experiment = run_test_experiment(study, encoder="tiny")
    lifecycle.delete_training_data(study.project)
    experiment.refresh_from_db()
    assert list_stored_files(study, "snapshots") == list_stored_files(study, "weights") == []
    file_names = build_download_openers(experiment, None).keys()
    assert file_names & {"subtypes.csv", "predictions.csv", "model.zip"} == {"subtypes.csv"}
    page = study.create_client(study.lea).get(f"/p/p/experiments/{experiment.pk}/mistakes/", follow=True)
    assert "Only its scores remain" in page.text


def test_seconds_left_is_divided_among_the_workers(study):
    experiment = start_test_experiment(study, encoder="tiny", seeds=7)
    finished_run, *running_runs = experiment.runs.all()[:3]
    Run.objects.filter(pk=finished_run.pk).update(seconds=100)
    Job.objects.filter(run=finished_run).update(state="finished", progress=1)
    Job.objects.filter(run__in=running_runs).update(state="running", progress=0.5, seconds_left=50)
    status = get_experiment_status(experiment)
    assert status["seconds_left"] == 250
    assert status["progress"] == pytest.approx(2 / 7)


def test_snapshot_built_before_an_erasure_is_discarded(study, monkeypatch):
    def erase_and_plan_runs(*args):
        Erasure.objects.create(project=study.project, key="t0")
        return plan_runs(*args)

    monkeypatch.setattr(runs, "plan_runs", erase_and_plan_runs)
    with pytest.raises(UserError, match="erased"):
        start_test_experiment(study)
    assert list_stored_files(study, "snapshots") == []


def test_worker_with_different_encoder_files_does_not_train(study, fake_child, settings, tmp_path):
    matching_experiment = start_test_experiment(study, encoder="tiny")
    mismatched_experiment = start_test_experiment(study, encoder="tiny", epochs=1)
    settings.ENCODERS_DIRECTORY = shutil.copytree(
        settings.ENCODERS_DIRECTORY, tmp_path / "copy", copy_function=shutil.copy
    )
    training.run_experiment_locally(matching_experiment)
    (tmp_path / "copy" / "tiny" / "config.json").write_text("{}")
    with pytest.raises(UserError, match="not those that the server had"):
        training.run_experiment_locally(mismatched_experiment)
    assert len(fake_child.trained_runs) == 1


def test_missing_stored_files_are_reported_and_not_reused(study, fake_child, settings):
    experiment = run_test_experiment(study)
    shutil.rmtree(settings.MEDIA_ROOT / "projects")
    with pytest.raises(UserError, match="is missing"):
        build_download_openers(experiment, None)["snapshot.json"]()
    assert "Stored files are missing" in health.run_health_checks(["files"])[0].detail
    assert training.run_experiment_locally(start_test_experiment(study))["recipe"] == "per-subtype"
    assert len(fake_child.trained_runs) == 2
