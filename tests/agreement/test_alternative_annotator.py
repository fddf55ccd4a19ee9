"""The alternative annotator test and the scores of a model, against direct computations and published results."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score

from annotation.agreement import alternative_annotator
from annotation.agreement.model_agreement import PairedAnswers
from taxonomy.guideline import Shape
from tests.agreement.ratings import build_ratings_from_judgments
from tests.factories import compare_models, import_content

ANSWERS_BY_SHAPE = {
    Shape.SINGLE: [("a",), ("b",), ("c",)],
    Shape.SET: [("a",), ("a", "b"), ("b", "c"), ("a", "b", "c")],
    Shape.SCALE: [("-2",), ("0",), ("1",), ("10",)],
}


def score_answer(shape, answer, others):
    if shape == Shape.SCALE:
        return -np.sqrt(np.mean([(float(answer[0]) - float(other[0])) ** 2 for other in others]))
    return np.mean([len({*answer} & {*other}) / len({*answer, *other}) for other in others])


def pair_answers(judgments, model_answers):
    model = build_ratings_from_judgments([(item, 0, answer) for item, answer in enumerate(model_answers)])
    return PairedAnswers.from_ratings(build_ratings_from_judgments(judgments), model)


def run_tests(paired, shape=Shape.SINGLE, is_testable=(True,) * 4, epsilon=0.1):
    similarities = alternative_annotator.compute_similarities(paired.people.answers, shape)
    return alternative_annotator.run_annotator_tests(
        paired.people, paired.model_answers, similarities, np.array(is_testable), epsilon
    )


@pytest.mark.parametrize("shape", ANSWERS_BY_SHAPE)
def test_results_match_a_direct_computation(shape):
    generator = np.random.default_rng(0)
    answers = ANSWERS_BY_SHAPE[shape]
    judgments = [
        (item, person, answers[generator.integers(len(answers))])
        for item in range(130)
        for person in range(4)
        if generator.random() < 0.6
    ]
    model_answers = [answers[index] for index in generator.integers(len(answers), size=120)]
    tests = run_tests(pair_answers(judgments, model_answers), shape)
    assert len(tests) == 4
    for test in tests:
        differences = []
        for item, person, answer in judgments:
            others = [other for other_item, peer, other in judgments if other_item == item and peer != person]
            if person == test.annotator and others and item < 120:
                margin = score_answer(shape, answer, others) - score_answer(shape, model_answers[item], others)
                differences.append(np.sign(round(margin, 9)))
        expected_p_value = stats.ttest_1samp(differences, 0.1, alternative="less").pvalue
        expected = (len(differences), np.mean(np.array(differences) <= 0), expected_p_value)
        assert (test.item_count, test.advantage, test.p_value) == pytest.approx(expected)


def test_correction_matches_scipy():
    generator = np.random.default_rng(0)
    for size in range(1, 40):
        p_values = generator.random(size) ** 5
        expected = stats.false_discovery_control(p_values, method="by") <= 0.05
        assert alternative_annotator.reject_by_benjamini_yekutieli(p_values).tolist() == expected.tolist()


@pytest.mark.parametrize(("model_answer", "epsilon", "p_value"), [("a", 0.1, 0), ("a", 0, 1), ("b", 0.1, 1)])
def test_constant_differences_have_a_p_value(model_answer, epsilon, p_value):
    judgments = [(item, person, ("a",)) for item in range(30) for person in range(4)]
    tests = run_tests(pair_answers(judgments, [(model_answer,)] * 30), epsilon=epsilon)
    assert [(test.p_value, test.is_rejected) for test in tests] == [(p_value, not p_value)] * 4


def test_scores_against_one_person_match_scikit_learn():
    generator = np.random.default_rng(0)
    person = generator.integers(1, 5, size=80)
    model = np.where(generator.random(80) < 0.6, person, generator.integers(1, 5, size=80))
    paired = pair_answers([(item, 0, (str(label),)) for item, label in enumerate(person)], [(str(x),) for x in model])
    for shape, weights in ((Shape.SINGLE, None), (Shape.SCALE, "quadratic")):
        expected_kappa = cohen_kappa_score(person, model, weights=weights)
        assert paired.compute_model_agreement(shape)["kappa"]["value"] == pytest.approx(expected_kappa)
    scores = paired.compute_label_scores(list("12345"))
    assert [row["recall"]["value"] for row in scores] == pytest.approx(recall_score(person, model, average=None))
    assert [row["precision"]["value"] for row in scores] == pytest.approx(precision_score(person, model, average=None))


def test_label_scores_divide_a_tied_item_among_its_people():
    judgments = [(item, person, (key,)) for item, keys in enumerate(["aa", "ab"]) for person, key in enumerate(keys)]
    paired = pair_answers(judgments, [("a",), ("b",)])
    a_scores, b_scores = paired.compute_label_scores(["a", "b"])
    names = ("recall", "precision", "people_recall")
    assert [a_scores[name]["value"] for name in names] == pytest.approx([2 / 3, 1, 2 / 3])
    assert [b_scores[name]["value"] for name in names] == [1, 0.5, 0]
    assert paired.build_confusion(["a", "b"])["judgments"] == [[2, 1], [0, 1]]


def test_two_similar_items_do_not_give_a_narrow_interval():
    items = ["abbbb", "abbbbb"]
    judgments = [(item, person, (key,)) for item, keys in enumerate(items) for person, key in enumerate(keys)]
    [scores] = pair_answers(judgments, [("a",), ("a",)]).compute_label_scores(["a"])
    assert np.ptp(scores["precision"]["ci95"]) > 0.5


def assert_matches_published_results(document, reference):
    assert document["epsilon"] == reference["epsilon"]
    results = {model["name"]: model for model in document["models"]}
    assert results.keys() == reference["models"].keys()
    for name, expected_values in reference["models"].items():
        assert {key: results[name][key] for key in expected_values} == pytest.approx(expected_values, abs=1e-6)
        assert results[name]["passes"] == (expected_values["winning_rate"] >= 0.5)


@pytest.mark.usefixtures("db")
def test_wax_with_models_in_a_round_of_their_own(corpora, expected):
    reference = expected["alt-test/wax"]
    header, *lines = (corpora / "alt-test/wax.csv").read_text().splitlines()
    model_lines = [line for line in lines if line.split(",")[1] in reference["models"]]
    people_lines = [line for line in lines if line.split(",")[1] not in reference["models"]]
    import_content("\n".join([header, *model_lines]), "models.csv", round_name="llms", by_model=True)
    import_content("\n".join([header, *people_lines]))
    assert_matches_published_results(compare_models(), reference)


@pytest.mark.once
@pytest.mark.parametrize(("name", "options"), [("wax", []), ("cebab_stars", ["--shape", "scale"])])
def test_commands_reproduce_the_published_results(installation, corpora, expected, name, options):
    reference = expected[f"alt-test/{name}"]
    model_options = [f"--model={model}" for model in reference["models"]]
    installation.run_command("import", "p", corpora / f"alt-test/{name}.csv", *options, *model_options)
    assert_matches_published_results(installation.run_json_command("agreement", "p", "--models"), reference)
    if name == "wax":
        output = installation.run_command("agreement", "p", "--models", "--epsilon", "0.2").stdout
        assert "gemini_pro: Passes. With a margin of 0.2" in output
        assert "mistral-v03: Fails." in output
