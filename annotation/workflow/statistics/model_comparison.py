"""Compare each model annotator with the people: agreement, scores by label and the alternative annotator test."""

from statistics import fmean
from typing import TypedDict

import numpy as np

from annotation.agreement import alternative_annotator
from annotation.agreement.alternative_annotator import MAX_EPSILON, MIN_ITEMS_PER_ANNOTATOR, MIN_WINNING_RATE
from annotation.agreement.descriptions import format_estimate
from annotation.agreement.model_agreement import Agreement, LabelScores, ModelConfusion
from annotation.agreement.ratings import BoolArray
from annotation.workflow.formatting import format_count
from annotation.workflow.statistics.label_shares import LabelShareEstimator, LabelShares
from annotation.workflow.statistics.model_selection import ModelAnswers, ModelSelection
from taxonomy.errors import UserError
from taxonomy.guideline import Shape

# Calderon et al. recommend 50 to 100 items.
RECOMMENDED_ITEM_COUNT = 100
# The names of the model's coefficient and of the people's, where they are not Cohen's and Fleiss' kappa.
COEFFICIENT_NAMES = {
    Shape.SCALE: ("quadratic-weighted Cohen’s κ", "interval Krippendorff’s α"),
    Shape.SET: ("MASI-weighted Cohen’s κ", "Krippendorff’s α with the MASI distance"),
}
SCORE_DESCRIPTIONS = {
    Shape.SINGLE: "accuracy",
    Shape.RANKED: "accuracy on the primary label",
    Shape.SET: "the Jaccard index",
    Shape.SCALE: "root mean squared error",
}


class AnnotatorResult(TypedDict):
    annotator: str
    items: int
    advantage: float
    # Before the correction for multiple tests.
    p_value: float
    model_wins: bool


class ModelResult(TypedDict):
    name: str
    rounds: list[str]
    # Items that both the model and a person labelled.
    items: int
    # Items that people labelled, and that are left out because the model's guideline showed their answers.
    decided_cases: int
    # Items that people labelled, and that are left out because the model gave no valid answer.
    declined_items: int
    with_people: Agreement
    between_people: Agreement
    # The next three are None if the test cannot be run. `verdict` then says what is missing.
    winning_rate: float | None
    advantage_probability: float | None
    passes: bool | None
    verdict: str
    annotators: list[AnnotatorResult]
    labels: list[LabelScores]
    confusion: ModelConfusion
    # None if people have labelled every item that the model has.
    label_shares: LabelShares | None
    methods: str


class ModelsDocument(TypedDict):
    epsilon: float
    # In descending order of advantage probability.
    models: list[ModelResult]


def compare_models(selection: ModelSelection, *, epsilon: float, assume_random: bool = False) -> ModelsDocument:
    """With `assume_random`, imported rounds count as a random sample in `label_shares`."""
    if not 0 <= epsilon <= MAX_EPSILON:
        raise UserError(f"epsilon must be between 0 and {MAX_EPSILON}, got {epsilon}.")
    estimator = LabelShareEstimator(selection, assume_random)
    is_testable = _find_testable_annotators(selection)
    results = [_compare_model(selection, model, is_testable, epsilon, estimator) for model in selection.models]
    results.sort(key=lambda result: (result["passes"] is None, -(result["advantage_probability"] or 0)))
    return {"epsilon": epsilon, "models": results}


def get_coefficient_names(shape: Shape) -> tuple[str, str]:
    return COEFFICIENT_NAMES.get(shape, ("Cohen’s κ", "Fleiss’ κ"))


def _find_testable_annotators(selection: ModelSelection) -> BoolArray:
    """Anonymous votes have the indexes beyond the named annotators. They only serve as the remaining people."""
    people = selection.people
    return np.arange(people.ratings.annotator.max(initial=-1) + 1) < len(people.annotator_ids)


def _compare_model(
    selection: ModelSelection,
    model: ModelAnswers,
    is_testable: BoolArray,
    epsilon: float,
    estimator: LabelShareEstimator,
) -> ModelResult:
    paired = model.paired
    shape = selection.guideline.shape
    similarities = alternative_annotator.compute_similarities(paired.people.answers, shape)
    tests = alternative_annotator.run_annotator_tests(
        paired.people, paired.model_answers, similarities, is_testable, epsilon
    )
    winning_rate = fmean(test.is_rejected for test in tests) if tests else None
    result: ModelResult = {
        "name": model.name,
        "rounds": [round.name for round in model.rounds],
        "items": len(paired.model_answers),
        "decided_cases": int(np.isin(model.case_item_ids, model.people_ratings.item).sum()),
        "declined_items": int(np.isin(model.declined_item_ids, model.people_ratings.item).sum()),
        "with_people": paired.compute_model_agreement(shape),
        "between_people": paired.compute_people_agreement(shape),
        "winning_rate": winning_rate,
        "advantage_probability": fmean(test.advantage for test in tests) if tests else None,
        "passes": None if winning_rate is None else winning_rate >= MIN_WINNING_RATE,
        "verdict": "",
        "annotators": [
            AnnotatorResult(
                annotator=selection.people.annotator_names[test.annotator],
                items=test.item_count,
                advantage=test.advantage,
                p_value=test.p_value,
                model_wins=test.is_rejected,
            )
            for test in tests
        ],
        "labels": paired.compute_label_scores(selection.labels),
        "confusion": paired.build_confusion(selection.labels),
        "label_shares": estimator.estimate_shares(model),
        "methods": "",
    }
    result["verdict"] = _describe_test(result, epsilon) if tests else _describe_missing(selection, model, is_testable)
    result["methods"] = _describe_methods(result, shape, epsilon)
    return result


def _describe_test(result: ModelResult, epsilon: float) -> str:
    annotators = result["annotators"]
    win_count = sum(annotator["model_wins"] for annotator in annotators)
    tested = "the 1 person" if len(annotators) == 1 else f"the {len(annotators):,} people"
    evidence = (
        f"With a margin of {epsilon:g} in its favour, it is shown to be as good as {win_count:,} of {tested} tested, "
        "and half are needed."
    )
    if result["passes"]:
        items = "the items that it answers" if result["declined_items"] else "items like these"
        return f"{evidence} It can stand in for one of these annotators on {items}."
    if max(annotator["items"] for annotator in annotators) < RECOMMENDED_ITEM_COUNT:
        evidence += f" With fewer than {RECOMMENDED_ITEM_COUNT} items a person, a good model can fail too."
    return f"{evidence} Do not use its labels in place of people’s."


def _describe_missing(selection: ModelSelection, model: ModelAnswers, is_testable: BoolArray) -> str:
    requirement = (
        f"The test needs a person with {MIN_ITEMS_PER_ANNOTATOR} items that the model and a second person have "
        "labelled too."
    )
    people = model.paired.people
    if not is_testable.size:
        return f"{requirement} There are no people’s answers to compare it with."
    if not people.item.size:
        return f"{requirement} The model shares no item with the people: have it label the items of their round."
    item_counts = alternative_annotator.count_comparable_items(people, len(is_testable))
    if not item_counts.any():
        return f"{requirement} None of the model’s items has answers from two people."
    if not item_counts[is_testable].any():
        return f"{requirement} These votes are anonymous, so no person can be tested."
    index = int((item_counts * is_testable).argmax())
    return (
        f"{requirement} {selection.people.annotator_names[index]} has the most, {item_counts[index]}, and so lacks "
        f"{MIN_ITEMS_PER_ANNOTATOR - item_counts[index]}."
    )


def _describe_methods(result: ModelResult, shape: Shape, epsilon: float) -> str:
    if not result["items"]:
        return ""
    model_coefficient, people_coefficient = get_coefficient_names(shape)
    sentence = (
        f"On {format_count(result['items'], 'item')}, the model {result['name']} agreed with the human annotators at "
        f"{model_coefficient} = {format_estimate(result['with_people']['kappa'])}"
    )
    people_kappa = result["between_people"]["kappa"]
    if people_kappa["value"] is not None:
        sentence += f", and they agreed with each other at {people_coefficient} = {format_estimate(people_kappa)}"
        if people_kappa["n"] < result["items"]:
            sentence += f" on the {people_kappa['n']:,} with two or more human judgments"
    sentences = [f"{sentence}."]
    if result["decided_cases"]:
        cases = format_count(result["decided_cases"], "further item")
        sentences.append(f"We left out {cases} that the model’s guideline showed with the answer.")
    if result["declined_items"]:
        items = format_count(result["declined_items"], "further item")
        sentences.append(f"The model gave no valid answer on {items}, which these figures leave out.")
    if result["passes"] is not None:
        sentences.append(
            f"It {'passed' if result['passes'] else 'failed'} the alternative annotator test (Calderon et al., 2025) "
            f"against {format_count(len(result['annotators']), 'annotator')}, with a winning rate of "
            f"{result['winning_rate']:.2f} and an average advantage probability of "
            f"{result['advantage_probability']:.2f} (scored by {SCORE_DESCRIPTIONS[shape]}; ε = {epsilon:g}; "
            f"Benjamini–Yekutieli correction at q = {alternative_annotator.FALSE_DISCOVERY_RATE})."
        )
    shares = result["label_shares"]
    if shares and shares["labels"]:
        sentences.append(
            "Label shares were estimated by prediction-powered inference (Angelopoulos et al., 2023). "
            f"{shares['description']}"
        )
    return " ".join(sentences)
