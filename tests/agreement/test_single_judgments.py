"""Items with one judgment affect no agreement statistic."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.agreement import annotators, breakdowns
from annotation.agreement.confusions import rank_confused_pairs
from annotation.agreement.summary import AgreementSummary
from annotation.workflow.statistics import advice, select_judgments, trends
from taxonomy import loaders
from taxonomy.guideline import Shape
from tests.agreement.ratings import build_ratings_from_judgments
from tests.factories import get_layer, import_content

NAMES = ["a", "b", "c", "d"]


@st.composite
def generate_tables(draw):
    """Return a shape, rows with two or more judgments, and rows with one. A row maps annotators to answers."""
    shape = draw(st.sampled_from(list(Shape)))
    max_labels = 2 if shape in (Shape.RANKED, Shape.SET) else 1
    answers = st.lists(st.sampled_from("1234"), min_size=1, max_size=max_labels, unique=True).map(tuple)
    shared_rows = st.lists(st.dictionaries(st.integers(0, 3), answers, min_size=2), min_size=1, max_size=15)
    single_rows = st.lists(st.dictionaries(st.integers(0, 3), answers, min_size=1, max_size=1), min_size=1, max_size=30)
    return shape, draw(shared_rows), draw(single_rows)


def build_summary(rows, guideline):
    judgments = [(item, annotator, answer) for item, row in enumerate(rows) for annotator, answer in row.items()]
    return AgreementSummary(build_ratings_from_judgments(judgments), NAMES, guideline, by_category=False)


def compute_estimates(rows, shape):
    """Return every estimate that has at least one comparable item, by name."""
    summary = build_summary(rows, loaders.build_guideline_from_labels("T", "1234", shape))
    ratings = summary.primary_ratings
    document = summary.compute_statistics()
    first = ratings.filter_judgments(ratings.annotator < 2)
    second = ratings.filter_judgments(ratings.annotator >= 2)
    agreements = [
        *breakdowns.compute_agreement_by_label(ratings, summary.labels),
        *breakdowns.compute_agreement_by_item_value(ratings, {item: f"split {item % 2}" for item in range(len(rows))}),
        *(
            comparison.to_subset_agreement(NAMES[comparison.annotator])
            for comparison in annotators.iterate_peer_comparisons(ratings)
        ),
        breakdowns.compute_subset_agreement("within", first.count_matrix),
        breakdowns.compute_agreement_between("between", first, second),
    ]
    estimates = {
        **document["coefficients"],
        **document["shares"],
        **{(pair["a"], pair["b"]): pair["cohen_kappa"] for pair in document["pairs"]},
        **{
            (agreement["name"], key): agreement[key]
            for agreement in agreements
            for key in ("kappa", "observed_agreement")
        },
        **{("gain", pair["a"], pair["b"]): pair["kappa_gain"] for pair in rank_confused_pairs(ratings)},
        "difference": breakdowns.compute_kappa_difference(ratings, first),
    }
    return {name: estimate for name, estimate in estimates.items() if estimate["n"]}


@given(generate_tables())
def test_adding_single_judgments_changes_no_estimate(table):
    shape, shared_rows, single_rows = table
    expected = compute_estimates(shared_rows, shape)
    actual = compute_estimates(shared_rows + single_rows, shape)
    assert actual.keys() == expected.keys()
    for name, estimate in actual.items():
        assert estimate["n"] == expected[name]["n"], name
        assert estimate["value"] == pytest.approx(expected[name]["value"], abs=1e-9), name
        assert estimate["ci95"] == pytest.approx(expected[name]["ci95"], abs=1e-6), name


@given(generate_tables())
def test_every_estimate_lies_within_its_interval(table):
    shape, shared_rows, single_rows = table
    for name, estimate in compute_estimates(shared_rows + single_rows, shape).items():
        if estimate["value"] is not None:
            assert estimate["ci95"][0] <= estimate["value"] <= estimate["ci95"][1], name


def test_retired_label_counts_for_ac1_only_on_a_comparable_item():
    guideline = loaders.build_guideline_from_labels("T", "ABC", Shape.SINGLE)
    labels = (*guideline.labels[:2], guideline.labels[2].model_copy(update={"retired": True}))
    guideline = type(guideline)(**guideline.model_dump() | {"labels": labels})
    rows = [{0: ("A",), 1: ("A",)}, {0: ("A",), 1: ("B",)}]

    def compute_ac1(extra_row):
        return build_summary([*rows, extra_row], guideline).compute_statistics()["coefficients"]["gwet_ac1"]["value"]

    assert compute_ac1({0: ("C",)}) == pytest.approx(1 - (1 / 2) / (1 - 3 / 8))
    assert compute_ac1({0: ("C",), 1: ("C",)}) == pytest.approx(1 - (1 / 3) / (1 - 11 / 36))


def test_single_judgments_change_no_trend_margin_or_cluster(db):
    def compute_statistics():
        selection = select_judgments(layer=get_layer())
        kappas = [point["kappa"] for point in trends.compute_agreement_trend(selection)["points"]]
        return kappas, trends.estimate_kappa_margin(get_layer(), 100, 2), advice.find_annotator_clusters(selection)

    header = "id,text,annotator,label\n"
    rows = [
        f"t{item},Text {item},{name},{(item + index // 2) % 2}"
        for item in range(40)
        for index, name in enumerate(NAMES)
    ]
    import_content(header + "\n".join(rows))
    expected = compute_statistics()
    assert expected[2]["camps"] == [["a", "b"], ["c", "d"]]
    import_content(header + "\n".join(f"s{item},Single {item},e,1" for item in range(200)))
    assert compute_statistics() == expected
