"""Experiments whose model is the average of one setting's seeds."""

import csv
import shutil
from io import BytesIO

import pytest

from annotation.formats.options import ReadOptions
from annotation.workflow.experiments import predicting, runs, scoring
from annotation.workflow.experiments.downloads import build_download_openers
from annotation.workflow.jobs.prediction_job import run_prediction_locally
from modeling.local_experiment import LocalExperiment
from modeling.plan import ExperimentConfig, select_best_setting
from modeling.run import RunPaths
from taxonomy.errors import UserError
from tests.experiments import list_stored_files, run_test_experiment
from tests.factories import build_votes_csv, parse_csv_rows
from tests.modeling.corpora import build_meals_snapshot, ignore_progress
from tests.pages.routes import create_token_client

OPTIONS = {"encoder": "tiny", "seeds": 2, "epochs": 1, "learning_rate": 1e-2}
MODEL_NAMES = {"model.zip", "model-seed-1.zip", "model-seed-2.zip"}


@pytest.mark.usefixtures("fake_child")
def test_predict_uses_the_mean_of_the_best_settings_seeds(study):
    # These runs cannot all be reused, because only one keeps its weights.
    run_test_experiment(study, **OPTIONS)
    experiment = run_test_experiment(study, "multi-task", average_seeds=True, **OPTIONS)
    experiment.refresh_from_db()
    [setting] = {run.setting for run in runs.list_model_runs(experiment)}
    assert experiment.runs.count() > 2
    assert list(experiment.runs.exclude(weights="").values_list("setting", "seed")) == [(setting, 1), (setting, 2)]
    assert len(list_stored_files(study, "weights")) <= 3
    assert build_download_openers(experiment, None).keys() >= MODEL_NAMES
    assert "files/model-seed-2.zip" in study.create_client(study.lea).get(f"/p/p/experiments/{experiment.pk}/").text

    first_run, second_run = scoring.load_predictions(experiment)[setting]
    seed_difference = abs(first_run.test[0, 0] - second_run.test[0, 0])
    [(_, text)] = study.project.items.get(key=first_run.test_keys[0]).texts
    prediction = predicting.start_prediction(
        experiment=experiment,
        name="new.csv",
        file=BytesIO(f"id,text\nnew,{text}".encode()),
        read_options=ReadOptions(),
        use_workers=False,
    )
    run_prediction_locally(prediction)
    with prediction.labels.open("rb") as file:
        _, row = csv.reader(file.read().decode("utf-8-sig").splitlines())
    # Either seed alone would be half of `seed_difference` from the mean.
    assert abs(float(row[3]) - (first_run.test[0, 0] + second_run.test[0, 0]) / 2) < seed_difference / 4


def test_local_experiment_links_each_seeds_model(tiny_encoders, tmp_path):
    config = ExperimentConfig.from_options(recipe="per-subtype", average_seeds=True, **OPTIONS)
    experiment = LocalExperiment(tmp_path, build_meals_snapshot(), config, RunPaths(tiny_encoders))
    experiment.train_runs(experiment.planned_runs, lambda run: ignore_progress)
    experiment.write_results()
    model_paths = list((tmp_path / "per-subtype").glob("model*.zip"))
    assert {path.name for path in model_paths} == MODEL_NAMES
    assert len({path.read_bytes() for path in model_paths}) == 2


def test_best_setting_has_the_highest_mean_not_the_highest_score():
    assert select_best_setting([("a", 0.9), ("b", 0.8), ("a", 0.5), ("b", 0.8)]) == "b"


def test_recipe_that_scores_no_average_rejects_the_option():
    with pytest.raises(UserError, match="does not score an average"):
        ExperimentConfig.from_options(recipe="data-map", average_seeds=True)


def test_form_and_api_set_the_option_directly_or_through_the_best_preset(study):
    browser = study.create_client(study.lea)
    api = create_token_client(study, can_write=True)
    for options, is_averaged in (
        ({"preset": "standard"}, False),
        ({"preset": "standard", "average_seeds": True}, True),
        ({"preset": "best"}, True),
        ({"preset": "best", "recipe": "data-map"}, False),
    ):
        options = {"recipe": "per-subtype", "encoder": "tiny"} | options
        assert browser.post("/p/p/experiments/new/", options | {"layer": "votes"}).status_code == 302
        # An identical experiment would not be started twice.
        response = api.post("/api/v1/projects/p/experiments/", options | {"epochs": 4}, content_type="application/json")
        assert response.status_code == 201
        latest_experiments = study.project.experiments.order_by("-pk")[:2]
        assert [experiment.config.average_seeds for experiment in latest_experiments] == [is_averaged] * 2


@pytest.mark.once
def test_command_keeps_each_seed_and_predicts_with_their_average(installation, tiny_encoders):
    shutil.copytree(tiny_encoders, installation.directory / "home" / "encoders", dirs_exist_ok=True)
    installation.run_command("import", "p", installation.write_file("votes.csv", build_votes_csv()))
    options = ["--encoder", "tiny", "--seeds", 2, "--average-seeds", "--out", "results"]
    installation.run_command("experiment", "p", "per-subtype", *options)
    assert {path.name for path in installation.directory.glob("results/**/model*.zip")} == MODEL_NAMES
    installation.run_command("predict", "p", 1, installation.write_file("new.csv", "text\nA clown"), "--out", "out.csv")
    [row] = parse_csv_rows((installation.directory / "out.csv").read_bytes())
    assert row["predicted"] in ("0", "1")
