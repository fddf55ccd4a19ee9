"""Each recipe, trained end to end, recovers a synthetic effect: spammers, a biased group, or flipped labels."""

import csv
import io
import shutil
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

from modeling.config import RecipeOptions
from modeling.data.splits import build_folds
from modeling.data.targets import compute_vote_shares, encode_final_labels
from modeling.evaluation.findings.data_map import compute_coordinates
from modeling.plan import ExperimentConfig, build_trials, plan_runs
from modeling.predict import predict_labels_csv
from modeling.recipes import RECIPES, build_evaluation, build_listing
from modeling.report import build_report
from modeling.results.files import get_item_file_builders, get_report_file_builders
from modeling.run import RunPaths, execute_run
from modeling.snapshot import Example, Snapshot
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from tests.latex import compile_latex_tables
from tests.modeling.corpora import (
    REASONS,
    build_test_config,
    build_voted_snapshot,
    flip_votes,
    get_true_label,
    ignore_progress,
    list_recipe_settings,
    map_split_examples,
    vote_correctly,
    vote_inversely,
    vote_randomly,
    vote_with_fish_bias,
)

TINY_OPTIONS = {"encoder": "tiny", "epochs": 8, "batch_size": 16, "learning_rate": 3e-3, "frozen_share": 0}
SPAMMER_SNAPSHOT = build_voted_snapshot(vote_correctly, vote_correctly, vote_randomly, vote_randomly, vote_randomly)
BIASED_SNAPSHOT = build_voted_snapshot(
    vote_correctly, vote_correctly, vote_correctly, vote_with_fish_bias, vote_with_fish_bias
)
FLIPPED_KEYS = {"train/007", "train/051", "train/120", "train/199", "train/230"}


def convert_to_set_example(example):
    answer = f"fish|{example.label}" if "fish" in example.texts[0] else example.label
    votes = {"no": 3} if answer == "no" else {answer: 2, "no": 1}
    return replace(example, label=answer, votes=votes, voters={})


SET_SNAPSHOT = replace(
    BIASED_SNAPSHOT,
    task=Guideline(title="", shape="set", labels=[{"key": key, "name": key} for key in ("fish", "no", "yes")]),
    examples=tuple(map(convert_to_set_example, BIASED_SNAPSHOT.examples)),
)


@pytest.fixture
def run_experiment(tiny_encoders):
    """A function that trains a recipe and returns its report and evaluation. It also checks that the files render."""

    def train_and_report(snapshot, recipe, **overrides):
        config = ExperimentConfig.from_options(recipe=recipe, **(TINY_OPTIONS | overrides))
        runs = {}
        for planned in plan_runs(build_trials(snapshot, config), config):
            predictions = execute_run(snapshot, planned.config, ignore_progress, RunPaths(tiny_encoders))
            runs.setdefault(planned.config.setting, []).append(predictions)
        report = build_report(snapshot, recipe, runs, options=config)
        evaluation = build_evaluation(snapshot, recipe, runs, options=config)
        file_builders = get_report_file_builders(report)
        for name, build_file in file_builders.items():
            if name.endswith(("csv", "json", "map.svg")):
                assert build_file()
        compile_latex_tables([build_file() for name, build_file in file_builders.items() if name.endswith("tex")])
        for build_file in get_item_file_builders(report).values():
            assert build_file(evaluation)
        return report, evaluation

    return train_and_report


def compute_true_label_accuracy(answers, examples):
    true_labels = [get_true_label(example.texts[0]) for example in examples]
    return np.mean([answer == label for answer, label in zip(answers, true_labels, strict=True)])


def flip_labels(snapshot, keys):
    def flip_example(example):
        flipped = flip_votes(replace(example, votes={"no": 0, "yes": 0} | example.votes))
        return replace(flipped, voters=dict.fromkeys(example.voters, flipped.label))

    examples = tuple(flip_example(example) if example.key in keys else example for example in snapshot.examples)
    return replace(snapshot, examples=examples)


def test_aggregation_and_filtering_recover_true_labels_despite_spammers():
    def compute_target_accuracy(setting):
        label_indices = setting.heads[0].build_targets(setting.examples).argmax(axis=1)
        return compute_true_label_accuracy(np.array(["no", "yes"])[label_indices], setting.examples)

    settings = list_recipe_settings("soft-labels", SPAMMER_SNAPSHOT)[:4]
    majority, dawid_skene, mace, filtered = map(compute_target_accuracy, settings)
    assert majority < 0.92
    assert dawid_skene == mace == filtered == 1


@pytest.mark.parametrize("setting", ["Dawid–Skene", "MACE", "Filtered to A++/A+", "Cost-sensitive"])
def test_model_learns_true_labels_despite_spammers(run_experiment, setting):
    _, evaluation = run_experiment(SPAMMER_SNAPSHOT, "soft-labels", settings=[setting])
    answers = evaluation.slices.decode_answers(evaluation.runs[setting][0].test)
    assert compute_true_label_accuracy(answers, evaluation.slices.items) > 0.95


def test_soft_labels_fit_vote_shares_better_than_hard_labels(run_experiment):
    settings = ["Majority vote", "Soft labels"]
    report, evaluation = run_experiment(BIASED_SNAPSHOT, "soft-labels", settings=settings, epochs=15)
    errors = {name: abs(runs[0].test - evaluation.slices.vote_shares).mean() for name, runs in evaluation.runs.items()}
    assert errors["Soft labels"] < 0.04
    assert errors["Majority vote"] > 0.08
    assert "no advice, since the test needs 5 or more seeds. “Soft labels” is the" in report["conclusions"][0]


@pytest.mark.parametrize("setting", ["Soft head, KL", "Soft head, inverse KL"])
def test_soft_head_learns_vote_shares_and_main_head_learns_label(build_fine_tuner, setting):
    trial = RECIPES["soft-labels"].build_trial(BIASED_SNAPSHOT, RecipeOptions(), setting)
    main_logits, soft_logits = build_fine_tuner(trial=trial, batch_size=16, epochs=25).fit().test_logits.by_head
    shares = compute_vote_shares(trial.splits.test, trial.labels)
    yes_probabilities = 1 / (1 + np.exp(soft_logits[:, 0] - soft_logits[:, 1]))
    assert (main_logits.argmax(axis=1) == shares.argmax(axis=1)).all()
    assert abs(yes_probabilities - shares[:, 1]).mean() < 0.04


@pytest.mark.parametrize("setting", ["Crowd layer", "Per-annotator heads", "DisCo"])
def test_annotator_aware_model_separates_spammers_from_reliable_annotators(run_experiment, setting):
    report, evaluation = run_experiment(SPAMMER_SNAPSHOT, "annotator-aware", settings=[setting], epochs=20)
    confidence_by_voter = evaluation.runs[setting][0].extras["voters"].max(axis=-1).mean(axis=0)
    accuracy = report["perspectives"]["settings"][setting]["by_annotator"]
    assert min(accuracy["a0"], accuracy["a1"]) > 0.95
    assert confidence_by_voter[:2].min() > 0.8
    assert confidence_by_voter[2:].max() < 0.7


@pytest.mark.parametrize(
    ("setting", "minority_voter"),
    [("Crowd layer", vote_inversely), ("Per-annotator heads", vote_with_fish_bias), ("DisCo", vote_with_fish_bias)],
)
def test_annotator_aware_model_predicts_minority_votes(run_experiment, setting, minority_voter):
    snapshot = build_voted_snapshot(vote_correctly, vote_correctly, vote_correctly, minority_voter, minority_voter)
    report, _ = run_experiment(snapshot, "annotator-aware", settings=["Majority vote", setting], epochs=15)
    scores = report["perspectives"]["settings"]
    assert scores["Majority vote"]["minority_accuracy"]["mean"] == 0
    assert scores[setting]["minority_accuracy"]["mean"] == 1
    assert scores[setting]["told_who_voted"]["manhattan"]["mean"] < 0.05
    assert "told_who_voted" not in scores["Majority vote"]


def test_predictions_ignore_test_votes_and_use_text_only_for_unseen_annotator(tiny_encoders):
    config = build_test_config(recipe="annotator-aware", setting="DisCo", **(TINY_OPTIONS | {"epochs": 1}))

    def train_with_test_transform(transform):
        snapshot = map_split_examples(BIASED_SNAPSHOT, "test", transform)
        return execute_run(snapshot, config, ignore_progress, RunPaths(tiny_encoders))

    first = train_with_test_transform(lambda example: replace(example, voters=example.voters | {"new": "no"}))
    second = train_with_test_transform(
        lambda example: replace(example, label="yes", voters=dict.fromkeys([*example.voters, "new"], "yes"))
    )
    np.testing.assert_array_equal(first.extras["voters"], second.extras["voters"])
    np.testing.assert_array_equal(first.extras["voters"][:, 5], first.test)


def test_annotator_scores_include_votes_on_tied_items(run_experiment):
    snapshot = build_voted_snapshot(vote_correctly, vote_with_fish_bias)
    report, _ = run_experiment(snapshot, "annotator-aware", settings=["Majority vote"], epochs=1)
    assert report["settings"][0]["overall"]["items"] < 60
    assert report["perspectives"]["annotators"] == {"a0": 60, "a1": 60}


@pytest.mark.parametrize("encoder", ["tiny", "tfidf"])
def test_data_map_hard_region_equals_flipped_labels(run_experiment, encoder):
    snapshot = flip_labels(BIASED_SNAPSHOT, FLIPPED_KEYS)
    report, evaluation = run_experiment(snapshot, "data-map", encoder=encoder, epochs=25)
    assert set(build_listing(evaluation, {"region": "hard"}).rows) == FLIPPED_KEYS
    assert sum(region["items"] for region in report["data_map"]["regions"].values()) == 240
    if encoder == "tiny":
        truths = report["data_map"]["truths"]
        assert (truths["low"]["items"], truths["low"]["final_votes"]["votes"]) == (5, 25)
        assert truths["others"]["several_labels_learnt"] > 0.5


def test_data_map_confidence_correlates_with_agreement_under_random_disputes(run_experiment):
    def vote_randomly_on_fish(text, generator):
        return vote_randomly(text, generator) if "fish" in text else vote_correctly(text, generator)

    report, _ = run_experiment(build_voted_snapshot(*[vote_randomly_on_fish] * 5), "data-map")
    assert report["data_map"]["correlation"]["r"] > 0.2
    assert report["data_map"]["level_tests"][1]["p"] < 0.01


def test_data_map_coordinates_match_hand_computed_values():
    dynamics = np.array([[[[0.2, 0]], [[0.6, 1]], [[0.7, 1]]]])
    np.testing.assert_allclose(compute_coordinates(dynamics), [[0.5], [(0.14 / 3) ** 0.5], [2 / 3]])


@pytest.mark.parametrize("encoder", ["tiny", "tfidf"])
def test_slips_equal_flipped_labels_outside_test_split(run_experiment, encoder):
    snapshot = flip_labels(build_voted_snapshot(*[vote_correctly] * 3), {*FLIPPED_KEYS, "dev/250", "test/333"})
    report, evaluation = run_experiment(snapshot, "find-slips", encoder=encoder, epochs=4)
    assert set(build_listing(evaluation, {}).rows) == {*FLIPPED_KEYS, "dev/250"}
    assert report["slips"]["found"] == 6
    assert not any(key.startswith("test") for run in evaluation.all_runs for key in (*run.dev_keys, *run.test_keys))


def test_slips_include_single_vote_items(run_experiment):
    snapshot = flip_labels(build_voted_snapshot(vote_correctly), FLIPPED_KEYS)
    _, evaluation = run_experiment(snapshot, "find-slips", encoder="tfidf")
    assert set(build_listing(evaluation, {}).rows) == FLIPPED_KEYS


def test_slips_exclude_labels_with_low_recall(run_experiment):
    snapshot = build_voted_snapshot(lambda text, generator: "yes" if generator.random() < 0.1 else "no")
    report, evaluation = run_experiment(snapshot, "find-slips", encoder="tfidf")
    assert "yes" not in [row.labels[0] for row in build_listing(evaluation, {}).rows.values()]
    assert "gets most of their items wrong: “Rude”" in report["conclusions"][1]


def test_folds_test_each_item_once_without_text_leakage():
    folds = build_folds(BIASED_SNAPSHOT, 5)
    tested_keys = [item.key for fold in folds for item in fold.test]
    assert sorted(tested_keys) == sorted(item.key for item in BIASED_SNAPSHOT.examples)
    for fold in folds:
        train, dev, test = ({item.texts for item in split} for split in (fold.train, fold.dev, fold.test))
        assert len(train | dev | test) == len(train) + len(dev) + len(test)
        assert len(fold.train) > 2 * len(fold.test) > 2 * len(fold.dev) > 0


def test_dispute_predictor_outranks_hard_label_uncertainty(run_experiment):
    texts = {
        "calm": "the tea soup was lovely",
        "disputed": "the fish soup was lovely",
        "rude": "the fish rice was awful",
    }
    unvoted = tuple(Example.from_texts(key, (text,)) for key, text in texts.items())
    snapshot = Snapshot.from_bytes(replace(BIASED_SNAPSHOT, unvoted=unvoted).to_bytes())
    report, evaluation = run_experiment(snapshot, "predict-disputes", epochs=15)
    predictor_auc, baseline_auc = report["disputes"]["kinds"]["any"]["seeds_averaged"].values()
    rounded_scores = {key: round(row.scores[0]) for key, row in build_listing(evaluation, {}).rows.items()}
    assert predictor_auc == 1 > baseline_auc
    assert rounded_scores == {"disputed": 1, "calm": 0, "rude": 0}
    assert next(iter(rounded_scores)) == "disputed"


def test_suggest_reasons_estimates_counts_for_disputed_items_without_reason(run_experiment):
    def get_reason(example):
        return "Sarcasm" if "fish" in example.texts[0] else "No_context"

    disputed = build_voted_snapshot(vote_correctly, vote_correctly, vote_inversely).examples
    explained = [replace(example, reasons=(get_reason(example),)) for example in disputed[:200]]
    unexplained = disputed[200:350]
    unanimous = build_voted_snapshot(vote_correctly, vote_correctly).examples[350:]
    snapshot = replace(BIASED_SNAPSHOT, examples=(*explained, *unexplained, *unanimous), reasons=REASONS)
    report, evaluation = run_experiment(snapshot, "suggest-reasons", encoder="tfidf")
    sarcasm_keys = {example.key for example in unexplained if get_reason(example) == "Sarcasm"}
    ranked_keys = list(build_listing(evaluation, {"labels": "Sarcasm"}).rows)
    assert report["suggestions"]["unlabelled"] == 150
    assert report["suggestions"]["subtypes"]["Sarcasm"]["estimated"] == pytest.approx(len(sarcasm_keys), abs=1)
    assert set(ranked_keys[: len(sarcasm_keys)]) == sarcasm_keys
    assert "They beat always answering No context" in report["conclusions"][0]


def test_multi_view_heads_train_on_their_own_rows(build_fine_tuner):
    def add_views(example):
        *_, dish, _, _, adjective = example.texts[0].split()
        spans = ((adjective, f"why:{get_true_label(adjective)}", 1), (dish, "why:food", 2))
        fields = {"field:fish": (str(dish == "fish"),), "layer:tags": ("any", get_true_label(adjective))}
        return replace(example, fields=fields, spans=spans)

    examples = tuple(map(add_views, BIASED_SNAPSHOT.examples))
    snapshot = Snapshot.from_bytes(replace(BIASED_SNAPSHOT, examples=examples).to_bytes())
    options = RecipeOptions(auxiliary={"spans": 0.5, "field:fish": 2, "layer:tags": 1, "uncertainty": 1})
    trial = RECIPES["multi-view"].build_trial(snapshot, options, "With all of them")
    tuner = build_fine_tuner(trial=trial, batch_size=32, epochs=8)
    dev_logits = tuner.fit().dev_logits.by_head
    objectives = tuner.data.objectives
    assert [head.weight for head in trial.setting.heads] == [1, 1, 0.5, 0.25, 2, 1]
    # The 240 item rows precede the 480 span rows.
    assert (trial.setting.train_items, len(tuner.data.train_indices)) == (240, 720)
    target_masks = [objective.train_targets.reshape(720, -1).any(axis=1) for objective in objectives]
    target_counts = [(int(mask[:240].sum()), int(mask[240:].sum())) for mask in target_masks]
    assert target_counts == [(240, 0), (240, 0), (0, 480), (0, 480), (240, 0), (240, 0)]
    assert [objectives[index].compute_dev_score(dev_logits[index]) for index in (0, 1, 4, 5)] == [1] * 4
    span_logits = tuner.predict(tuner.data.train_indices[240:], "").by_head[2]
    assert (span_logits.argmax(axis=1) == objectives[2].train_targets[240:].argmax(axis=1)).all()


@pytest.mark.parametrize("encoder", ["tiny", "tfidf"])
def test_label_sets_are_learnt_and_scores_match_scikit_learn(run_experiment, encoder):
    def add_label_noise(example):
        return replace(example, label="fish|no|yes") if example.key.endswith("0") else example

    snapshot = map_split_examples(SET_SNAPSHOT, "test", add_label_noise)
    report, evaluation = run_experiment(snapshot, "multi-view", encoder=encoder, settings=["Class weights"])
    [setting] = report["settings"]
    [[predictions]] = evaluation.runs.values()
    gold = encode_final_labels(evaluation.slices.items, SET_SNAPSHOT.labels)
    shares = compute_vote_shares(evaluation.slices.items, SET_SNAPSHOT.labels).ravel()
    true_answers = [example.label for example in SET_SNAPSHOT.examples if example.split == "test"]
    assert evaluation.slices.decode_answers(predictions.test) == true_answers
    for average in ("micro", "macro"):
        expected_f1 = f1_score(gold, predictions.test > 0.5, average=average)
        assert setting["overall"][f"{average}_f1"]["mean"] == pytest.approx(expected_f1)
    # Each probability occurs as a positive and as a negative, weighted by the vote shares.
    outcomes = [1] * len(shares) + [0] * len(shares)
    expected_loss = log_loss(outcomes, np.tile(predictions.test.ravel(), 2), sample_weight=[*shares, *(1 - shares)])
    assert setting["overall"]["cross_entropy"]["mean"] == pytest.approx(expected_loss)


def test_initial_model_improves_run_and_is_rejected_if_oversized_or_leaking(tiny_encoders, tmp_path):
    model_path = tmp_path / "model.zip"
    paths = RunPaths(tiny_encoders, model_path=model_path)
    execute_run(BIASED_SNAPSHOT, build_test_config(**TINY_OPTIONS), ignore_progress, paths)
    config = build_test_config(**(TINY_OPTIONS | {"epochs": 1, "learning_rate": 1e-3, "frozen_share": 0.5}))
    cold_start = execute_run(BIASED_SNAPSHOT, config, ignore_progress, RunPaths(tiny_encoders))
    paths = RunPaths(tiny_encoders, initial_model_path=model_path)
    warm_start = execute_run(BIASED_SNAPSHOT, config, ignore_progress, paths)
    assert cold_start.dev_score < 0.8 < warm_start.dev_score

    oversized_path = shutil.copy(model_path, tmp_path / "oversized.zip")
    with ZipFile(oversized_path, "a", ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(10**7))
    with pytest.raises(UserError, match="far more than its size"):
        execute_run(BIASED_SNAPSHOT, config, ignore_progress, RunPaths(initial_model_path=oversized_path))

    leaking_snapshot = map_split_examples(BIASED_SNAPSHOT, "dev", lambda example: replace(example, split="test"))
    with pytest.raises(UserError, match="learnt from 60 of this experiment's test items"):
        execute_run(leaking_snapshot, config, ignore_progress, RunPaths(initial_model_path=model_path))


@pytest.mark.parametrize(
    ("snapshot", "recipe", "setting", "encoder"),
    [
        (BIASED_SNAPSHOT, "soft-labels", "Soft labels", "tfidf"),
        (BIASED_SNAPSHOT, "annotator-aware", "DisCo", "tiny"),
        (SET_SNAPSHOT, "multi-view", "Class weights", "tiny"),
    ],
    ids=["tfidf", "disco", "sets"],
)
def test_predict_reproduces_test_probabilities(tiny_encoders, tmp_path, snapshot, recipe, setting, encoder):
    config = build_test_config(recipe=recipe, setting=setting, **(TINY_OPTIONS | {"encoder": encoder, "epochs": 3}))
    model_path = tmp_path / "model.zip"
    predictions = execute_run(snapshot, config, ignore_progress, RunPaths(tiny_encoders, model_path=model_path))
    texts = {f"={item.key}": item.texts for item in snapshot.examples if item.split == "test"}
    content = predict_labels_csv(snapshot, config, [model_path], texts, ignore_progress)
    header, *rows = csv.reader(io.StringIO(content.decode()))
    assert header[:3] == ["item", "predicted", "source"]
    assert (rows[0][0], rows[0][2]) == ("'=test/300", "model")
    np.testing.assert_allclose([list(map(float, row[3:])) for row in rows], predictions.test, atol=0.02)
