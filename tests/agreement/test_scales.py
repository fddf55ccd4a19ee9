"""On a scale, the headline, its breakdowns and the advice use the distances between ratings."""

import numpy as np
import pytest

from annotation.agreement.coefficients import compute_ordinal_alpha
from annotation.agreement.ratings import CountMatrix
from annotation.agreement.sample_size import simulate_kappa_margin, simulate_ordinal_alpha_margin
from annotation.workflow.guidelines.publishing import publish_guideline
from annotation.workflow.statistics import advice, aggregates, breakdown, methods_text, select_judgments, trends
from taxonomy.guideline import Shape
from taxonomy.loaders import build_guideline_from_labels
from tests.factories import get_agreement, get_layer, get_visible_text, import_content, parse_csv_rows
from tests.scales import create_rating_study, import_ratings

pytestmark = pytest.mark.usefixtures("db")

# No two ratings of an item are equal, and all are neighbours.
NEAR_MISSES = {f"t{index}": [index % 4 + 1, index % 4 + 2] for index in range(80)}


def select_votes():
    return select_judgments(layer=get_layer())


def test_pages_lead_with_ordinal_alpha():
    study = create_rating_study(NEAR_MISSES)
    document = get_agreement()
    assert document["headline"] == "alpha_ordinal"
    assert document["coefficients"]["fleiss_kappa"]["value"] < 0
    assert document["shares"]["near_agreement"]["value"] == 1
    assert document["items_in_conflict"] == 0
    alpha = document["coefficients"]["alpha_ordinal"]["value"]
    trends.set_target_kappa(layer=study.votes, kappa=0.4)
    client = study.create_client(study.lea)
    summary = get_visible_text(client.get("/p/p/agreement/?layer=votes"))
    assert f"Ordinal alpha {alpha:.3f}" in summary
    assert "Good enough Ordinal alpha’s whole interval lies above" in summary
    [trend_row] = parse_csv_rows(client.get("/p/p/agreement/tables/trend.csv?layer=votes").content)
    assert float(trend_row["Ordinal alpha"]) == alpha
    [pair_row] = parse_csv_rows(client.get("/p/p/agreement/tables/pairs.csv?layer=votes").content)
    assert float(pair_row["Quadratic weights"]) == document["pairs"][0]["quadratic_kappa"]["value"]
    assert "expect ordinal alpha to within" in get_visible_text(client.get("/p/p/rounds/new/?layer=votes"))
    paragraph = methods_text.build_methods_paragraph(select_votes())
    assert f"Krippendorff’s ordinal α was {alpha:.2f}" in paragraph
    assert "disagreed by more than 1 step on 0 of 80 items" in paragraph
    assert "Fleiss" not in paragraph


def test_fixes_omit_neighbouring_points_and_rank_by_distance():
    import_ratings(NEAR_MISSES | {"a": [1, 3], "b": [1, 3], "c": [1, 5]})
    confusions = advice.find_label_confusions(select_votes())
    assert [(pair["a"], pair["b"]) for pair in confusions] == [("1", "5"), ("1", "3")]


def test_alpha_gains_sum_to_the_missing_agreement():
    # With four points, the tolerance is 0 and no pair is omitted.
    import_ratings({"a": [1, 1, 4], "b": [2, 3], "c": [1, 2, 2, 3, 4], "d": [4, 4], "e": [3]})
    gains = [pair["alpha_ordinal_gain"]["value"] for pair in advice.find_label_confusions(select_votes())]
    assert sum(gains) == pytest.approx(1 - get_agreement()["coefficients"]["alpha_ordinal"]["value"])


def test_rounds_are_compared_by_ordinal_alpha():
    import_ratings(NEAR_MISSES, round_name="near")
    # More exact agreement, and every disagreement spans the scale.
    far_misses = {f"u{index}": [[1, 1], [5, 5], [1, 5], [5, 1], [3, 3]][index % 5] for index in range(80)}
    import_ratings(far_misses, round_name="far")
    comparison = trends.compare_agreement(select_votes(), "round:near", "round:far")
    assert comparison["difference"]["ci95"][1] < 0 < comparison["alpha_ordinal_difference"]["ci95"][0]
    assert comparison["verdict"].startswith("“near” agrees more")
    assert comparison["a"]["alpha_ordinal"] == get_agreement(round="near")["coefficients"]["alpha_ordinal"]


def test_breakdowns_add_coefficients_with_distances():
    import_ratings(NEAR_MISSES)
    document = get_agreement()
    [by_split] = breakdown.compute_breakdown(select_votes(), "split")
    assert by_split["alpha_ordinal"]["value"] == pytest.approx(document["coefficients"]["alpha_ordinal"]["value"])
    assert by_split["kappa"]["value"] == pytest.approx(document["coefficients"]["fleiss_kappa"]["value"])
    for by_annotator in breakdown.compute_breakdown(select_votes(), "annotator"):
        expected_kappa = document["pairs"][0]["quadratic_kappa"]["value"]
        assert by_annotator["weighted_kappa"]["value"] == pytest.approx(expected_kappa)


def test_clusters_are_found_where_no_two_ratings_are_equal():
    patterns = [[1, 2, 8, 9], [2, 1, 9, 8], [8, 9, 1, 2], [9, 8, 2, 1]]
    import_ratings({f"t{index}": patterns[index % 4] for index in range(60)})
    assert advice.find_annotator_clusters(select_votes())["camps"] == [["w0", "w1"], ["w2", "w3"]]


def test_aggregated_majority_is_the_median():
    import_ratings({"a": [1, 1, 4, 5, 5], "b": [1, 3], "c": [4, 5]})
    labels = {row["item"]: row["labels"]["majority"] for row in aggregates.compute_aggregated_labels(select_votes())}
    assert labels == {"a": "4", "b": "2", "c": None}
    competences = [row["competence"]["majority"] for row in aggregates.compute_competences(select_votes())]
    assert competences == pytest.approx([1 / 6, 1 / 6, 1, 0, 0])


def test_new_point_recomputes_levels():
    import_ratings({"a": [1, 2], "b": [4, 4]})
    assert get_agreement()["levels"] == {"A++": 1, "A+": 0, "A0": 1}
    publish_guideline(layer=get_layer(), guideline=build_guideline_from_labels("Votes", "12345", Shape.SCALE))
    assert get_agreement()["levels"] == {"A++": 2, "A+": 0, "A0": 0}
    assert set(get_layer().outcomes.values_list("level", flat=True)) == {"A++"}


def test_label_map_makes_a_scale_nominal():
    import_content("id,annotator,label\na,x,1\na,y,2\nb,x,2\nb,y,5", read_options={"shape": "scale"})
    layer = get_layer()
    layer.label_map = {"low": ["1", "2"], "high": ["3", "4", "5"]}
    layer.save()
    assert get_agreement()["headline"] == "fleiss_kappa"


def test_forecast_matches_the_spread_of_ordinal_alpha():
    generator = np.random.default_rng(1)
    values = generator.normal(size=(400, 100, 1)) + generator.normal(size=(400, 100, 3)) * 0.6
    samples = np.eye(5)[np.digitize(values, [-0.5, 0.3, 1, 1.7])].sum(axis=2)
    item_counts = np.ones(100, dtype=np.int64)
    alphas = [
        compute_ordinal_alpha(CountMatrix.from_dense(counts, item_counts), np.arange(5.0))["value"]
        for counts in samples
    ]
    arguments = (100, 3, samples.sum(axis=(0, 1)).tolist(), np.mean(alphas))
    assert simulate_ordinal_alpha_margin(*arguments) == pytest.approx(1.96 * np.std(alphas), rel=0.08)
    assert simulate_ordinal_alpha_margin(*arguments) != simulate_kappa_margin(*arguments)
