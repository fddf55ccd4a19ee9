"""Experiments on a corpus with one gold label for each item, and sets of reasons."""

from dataclasses import replace

import pytest

from annotation.workflow.experiments import model_suggestions, scoring
from annotation.workflow.experiments.downloads import build_download_openers
from annotation.workflow.guidelines import publishing
from annotation.workflow.projects.project_setup import create_project
from modeling.data.splits import build_folds
from modeling.evaluation.findings.data_map import DataMap
from modeling.results.files import list_visible_results
from modeling.results.tables import TABLES
from taxonomy.errors import UserError
from tests.experiments import run_test_experiment, start_test_experiment
from tests.factories import Study, get_layer, import_content
from tests.modeling.corpora import REASON_SETS, build_meals_snapshot

pytestmark = pytest.mark.usefixtures("fake_child")
EXAMPLES = build_meals_snapshot().examples
# The reasons of the first ten items of each split. The other items have none.
REASON_ANSWERS = (
    ["No_context|Sarcasm"] * 4 + ["Sarcasm|Word_Play"] * 3 + ["No_context|Sarcasm|Word_Play"] + ["Word_Play"] * 2
)


@pytest.fixture
def study(db):
    item_rows = [f"{example.key},{example.texts[0]},{example.split},{example.label}" for example in EXAMPLES]
    import_content("\n".join(["id,text,split,label", *item_rows]))
    publishing.publish_guideline(layer=get_layer(name="reasons"), guideline=REASON_SETS)
    reason_rows = []
    for split in ("train", "test"):
        keys = [example.key for example in EXAMPLES if example.split == split]
        reason_rows += [f"{key},{answer}" for key, answer in zip(keys, REASON_ANSWERS, strict=False)]
    import_content("\n".join(["id,label", *reason_rows]), layer_name="reasons")
    return Study(items=0)


def get_item_counts(slices):
    return {key: scores["items"] for key, scores in slices.items()}


def test_per_subtype_trains_on_all_final_labels_and_counts_items_under_each_reason(study):
    experiment = run_test_experiment(study)
    report = scoring.load_report(experiment)
    [setting] = report["settings"]
    assert setting["name"] == "All final labels"
    assert setting["train_items"] == 30
    assert ["trained on all" in conclusion for conclusion in report["conclusions"]] == [True]
    assert get_item_counts(setting["subtypes"]) == {"Sarcasm": 8, "No_context": 5, "Word_Play": 6}
    assert get_item_counts(setting["categories"]) == {"Ambiguity": 10, "Missing_Info": 5}
    assert get_item_counts(setting["reason_counts"]) == {"1": 2, "2": 7, "3": 1}
    assert "Subtypes and categories cover the test items with a final reason: 10 of 12." in report["notes"]
    assert TABLES["subtypes"](report).title == "Micro-F1 by reason"
    assert "disputes" not in list_visible_results(report)
    predictions = build_download_openers(experiment, None)["predictions.csv"]().read()
    assert b"level,reasons,final" in predictions
    assert predictions.count(b",No_context|Sarcasm|Word_Play,") == 1


def test_data_map_counts_each_item_once_in_the_reason_comparison(study):
    experiment = run_test_experiment(study, "data-map")
    assert get_item_counts(scoring.load_report(experiment)["data_map"]["subtypes"]) == {
        "Sarcasm": 8,
        "No_context": 5,
        "Word_Play": 6,
    }
    assert len(DataMap(scoring.load_evaluation(experiment)).slices.rows_with_reasons) == 10


@pytest.fixture
def reasons_only_study(db):
    """Each reason has its own cue words. Ten of the sixty items have no answer."""
    project = create_project(name="p")
    publishing.publish_guideline(layer=project.layers.get(), guideline=REASON_SETS)
    cues = {"Sarcasm": "yeah right", "No_context": "who knows", "Sarcasm|No_context": "yeah right who knows"}
    cues |= {"Word_Play": "punny", "Word_Play|Sarcasm": "punny yeah right"}
    rows = []
    for index, (labels, cue) in enumerate(list(cues.items()) * 12):
        answer = labels if index < 50 else ""
        rows.append(f"i{index},{cue} {index},{answer}")
    import_content("\n".join(["id,text,label", *rows]), layer_name="reasons")
    return Study(items=0)


def test_suggest_reasons_learns_and_estimates_each_label_of_a_set(reasons_only_study):
    report = scoring.load_report(run_test_experiment(reasons_only_study, "suggest-reasons", layer="reasons"))
    subtypes = report["suggestions"]["subtypes"]
    assert report["suggestions"]["unlabelled"] == 10
    summaries = {key: (row["labelled"], round(row["estimated"]), row["f1"]["mean"]) for key, row in subtypes.items()}
    assert summaries == {
        "Sarcasm": (30, 6, 1),
        "No_context": (20, 4, 1),
        "Word_Play": (20, 4, 1),
    }
    # Always answering Sarcasm is correct 30 times, in 50 answers and 70 labels.
    assert "100.0%. They beat always answering Sarcasm, at 50.0% and 25.0%." in report["conclusions"][0]
    assert TABLES["estimate"](report).header[2:5] == ["Recall", "Precision", "F1"]
    suggestions = model_suggestions.load_suggestions(reasons_only_study.reasons)
    assert [suggestions[key] for key in ("i50", "i52")] == ["Sarcasm", "No_context|Sarcasm"]


def test_label_recall_ignores_the_other_labels_of_its_items(reasons_only_study):
    import_content("id,label\ni4,Ungrammatical|Sarcasm|Word_Play", layer_name="reasons", update=True)
    report = scoring.load_report(run_test_experiment(reasons_only_study, "suggest-reasons", layer="reasons"))
    assert report["settings"][0]["overall"]["by_class"]["Ungrammatical"]["micro_f1"]["mean"] == pytest.approx(0.8)
    assert report["suggestions"]["subtypes"]["Ungrammatical"]["recall"]["mean"] == 0


def test_unique_label_sets_are_distributed_over_the_folds():
    labels = [f"rare|{index % 5}" for index in range(5)] + [str(index % 5) for index in range(30)]
    examples = tuple(replace(item, label=label) for item, label in zip(EXAMPLES, labels, strict=False))
    folds = build_folds(replace(build_meals_snapshot(), task=REASON_SETS, examples=examples), 5)
    assert [sum("rare" in item.label for item in fold.test) for fold in folds] == [1] * 5


def test_reasons_only_project_error_asks_for_task_labels(reasons_only_study):
    client = reasons_only_study.create_client(reasons_only_study.adam)
    for layer in ("reasons", "votes"):
        with pytest.raises(UserError, match=r"only the reasons.*one gold label for each item"):
            start_test_experiment(reasons_only_study, layer=layer)
    assert client.get("/p/p/experiments/new/").context["form"]["recipe"].value() == "suggest-reasons"
    assert "no labels for the task itself" in client.get("/p/p/import/").text
    import_content("\n".join(["id,label", *(f"i{index},{'yes' if index % 2 else 'no'}" for index in range(60))]))
    assert "no labels for the task itself" not in client.get("/p/p/import/").text
    assert scoring.load_report(run_test_experiment(reasons_only_study))["settings"][0]["subtypes"]
