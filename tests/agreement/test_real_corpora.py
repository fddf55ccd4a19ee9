"""Import real corpora and compare their agreement documents with reference values."""

from collections import Counter

import pytest

from annotation.models import Annotator, Judgment
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.projects import annotators
from annotation.workflow.statistics import advice, breakdown, distribution, select_judgments, trends
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from tests.factories import export_bytes, get_agreement, get_layer, parse_csv_rows

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def import_corpus(corpora):
    def import_corpus(pattern, read_options=None, **options):
        files = [(path.name, path.read_bytes()) for path in sorted(corpora.glob(pattern))]
        return import_files(project_name="p", files=files, options=ImportOptions(**(read_options or {}), **options))

    return import_corpus


def assert_matches_reference(document, reference):
    actual = document | {name: estimate["value"] for name, estimate in document["coefficients"].items()}
    expected_values = {name: value for name, value in reference.items() if not isinstance(value, dict)}
    assert {name: actual[name] for name in expected_values} == pytest.approx(expected_values, abs=1e-6)
    pairs = {f"{pair['a']}|{pair['b']}": pair for pair in document["pairs"]}
    for names, expected_pair in reference.get("cohen_kappa", {}).items():
        if not isinstance(expected_pair, dict):
            expected_pair = {"kappa": expected_pair, "n": document["items"]}
        assert pairs[names]["cohen_kappa"]["value"] == pytest.approx(expected_pair["kappa"], abs=1e-6)
        assert pairs[names]["items"] == expected_pair["n"]
        for weights in {"linear", "quadratic"} & set(expected_pair):
            assert pairs[names][f"{weights}_kappa"]["value"] == pytest.approx(expected_pair[weights], abs=1e-6)


def assert_scale_outcomes_match(reference):
    document = get_agreement()
    assert (document["levels"], document["ties"]) == (reference["levels"], reference["ties"])
    outcomes = list(get_layer().outcomes.all())
    assert Counter(outcome.level for outcome in outcomes) == reference["levels"]
    assert Counter(outcome.final for outcome in outcomes if outcome.final) == reference["final_labels"]
    assert [outcome.conflict for outcome in outcomes if outcome.queue] == ["tie"] * reference["ties"]


def test_md_agreement_matches_reference(import_corpus, expected):
    reference = dict(expected["md-agreement"])
    assert import_corpus("md-agreement/MD-*.json").repeats == ["Ann448 on test/2038"]
    assert Judgment.objects.count() == reference.pop("judgments_stored")
    document = get_agreement()
    assert_matches_reference(document, reference)
    assert document["levels"] == reference["levels"]
    classes = Counter(
        "NO"[int(final)] + level[1:] for level, final in get_layer().outcomes.values_list("level", "final")
    )
    assert classes == reference["six_classes"]

    import_corpus("md-agreement/pilot_model_labelled.csv", layer_name="reasons", round_name="pilot", by_model=True)
    import_corpus("md-agreement/reasons_model_labelled.csv", layer_name="reasons", round_name="main", by_model=True)
    pilot = expected["md-agreement/pilot_model_labelled"]
    assert_matches_reference(get_agreement(layer="reasons"), pilot)
    for level in ("subtype", "category"):
        assert_matches_reference(get_agreement(layer="reasons", round="pilot", level=level), pilot[level])

    reasons = expected["md-agreement/reasons_model_labelled"]
    rows = parse_csv_rows(export_bytes(layer="reasons", content="final"))
    assert Counter(row["category"] for row in rows) == reasons["primary_by_category"]
    assert Counter(row["label"] for row in rows if row["split"] == "test") == reasons["test_primary_by_subtype"]
    assert sum(bool(row["secondary"]) for row in rows) == reasons["with_secondary"]
    assert {row["source"] for row in rows} == {"model"}

    selection = select_judgments(layer=get_layer(name="reasons"))
    label_distribution = distribution.compute_label_distribution(selection)
    assert {entry["key"]: entry["items"] for entry in label_distribution["categories"]} == reasons[
        "primary_by_category"
    ]
    assert label_distribution["with_two_labels"]["value"] == reasons["with_secondary"] / reasons["items"]
    top_pair = advice.find_label_confusions(selection)[0]
    confusion = selection.agreement_document["confusion"]
    assert top_pair["pairs"] == max(pairs for index, row in enumerate(confusion["pairs"]) for pairs in row[:index])
    assert (top_pair["a"], top_pair["b"]) == ("Personal_Bias", "Swearing")


def test_md_agreement_test_split_matches_reference(import_corpus, expected):
    import_corpus("md-agreement/MD-*test.json")
    reference = expected["md-agreement"]["test_split"]
    assert_matches_reference(get_agreement(), reference)
    assert get_agreement()["levels"] == reference["levels"]


@pytest.mark.parametrize("group", ["group1", "group2"])
def test_hs_brexit_clusters_equal_its_groups(import_corpus, expected, group):
    import_corpus("hs-brexit/*.json")
    selection = select_judgments(layer=get_layer())
    reference = expected["hs-brexit"][group]
    assert advice.find_annotator_clusters(selection)["camps"] == [["Ann1", "Ann2", "Ann3"], ["Ann4", "Ann5", "Ann6"]]
    agreement = next(
        agreement for agreement in breakdown.compute_breakdown(selection, "group") if agreement["name"] == group
    )
    assert agreement["kappa"]["value"] == pytest.approx(reference["fleiss_kappa"], abs=1e-6)
    for annotator in Annotator.objects.exclude(group=group):
        annotators.exclude_annotator(annotator=annotator, reason="The other group")
    assert_matches_reference(get_agreement(), reference)


def test_imported_hard_label_does_not_break_a_tie(import_corpus, expected):
    import_corpus("hs-brexit/*.json")
    assert_matches_reference(get_agreement(), expected["hs-brexit"])
    tied_outcomes = get_layer().outcomes.filter(final="")
    assert tied_outcomes.count() == 84
    assert tied_outcomes.first().item.metadata["hard_label"] in ("0", "1")


def test_paraphrase_scale_matches_reference(import_corpus, expected):
    import_corpus("paraphrase/*.json", {"shape": Shape.SCALE})
    # The reference counts the ties of the most frequent label, which do not apply to a scale.
    assert_matches_reference(
        get_agreement(), expected["paraphrase"] | {"ties": expected["paraphrase/as-scale"]["ties"]}
    )
    assert_scale_outcomes_match(expected["paraphrase/as-scale"])


def test_popquorn_scale_matches_reference(import_corpus, expected):
    import_corpus("popquorn/*.csv", {"shape": Shape.SCALE, "label": ("offensiveness",)})
    project = get_layer().project
    asian_count = project.annotators.filter(attributes__race="Asian").count()
    assert asian_count == expected["popquorn"]["race"]["Asian"]["annotators"]
    assert (project.metadata_fields, get_layer().extra_fields) == ([], [])
    assert_matches_reference(get_agreement(), expected["popquorn"])
    assert_scale_outcomes_match(expected["popquorn/as-scale"])


def test_nli_label_sets_match_reference(import_corpus, expected):
    import_corpus("nli-taxonomy/*round2*", {"wide": ("a[12]",), "shape": Shape.SET})
    assert_matches_reference(get_agreement(), expected["nli-taxonomy/round2"])


@pytest.mark.parametrize("name", ["fleiss1971", "gwet_6raters", "gwet_abstractors", "krippendorff_4x12", "cohen1968"])
def test_textbook_table_matches_reference(import_corpus, expected, name):
    reference = dict(expected[f"textbook/{name}"])
    import_corpus(f"textbook/{name}.csv")
    assert get_agreement()["ties"] == reference.pop("ties")
    import_corpus(f"textbook/{name}.csv", {"shape": Shape.SCALE}, layer_name="rating")
    assert_matches_reference(get_agreement(layer="rating"), reference)


def test_files_with_equal_column_names_have_separate_annotators(import_corpus, expected):
    with pytest.raises(UserError, match="its own --round"):
        import_corpus("annotation-paradigms/*g[23].csv", {"wide": ("label_*",)})
    for group in ("g1", "g2", "g3"):
        import_corpus(f"annotation-paradigms/*{group}.csv", round_name=group)
        assert_matches_reference(get_agreement(round=group), expected[f"annotation-paradigms/{group}"])
    assert get_agreement()["annotators"] == 60
    selection = select_judgments(layer=get_layer())
    for other in ("round:g1", "round:g3"):
        assert trends.compare_agreement(selection, "round:g2", other)["difference"]["ci95"][0] > 0.45
