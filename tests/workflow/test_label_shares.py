"""Estimates of label shares: which sample they rest on, and when they are refused."""

import pytest

from annotation.workflow.experiments import scoring
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import Sample
from annotation.workflow.statistics.random_sample import find_random_sample, is_random_draw
from modeling.results.tables import TABLES
from tests.experiments import run_test_experiment
from tests.factories import Study, compare_models, get_visible_text, import_content, import_model_answers

# A third of the items are at each level.
ITEM_COUNT = 240
DISPUTED_INDEXES = [index for index in range(ITEM_COUNT) if index % 6 in (1, 2, 3, 4)]


def get_reason(key):
    """The A0 items are Sarcasm, and the A+ items are Swearing or Noise."""
    return {1: "Noise", 4: "Swearing"}.get(int(key[1:]) % 6, "Sarcasm")


@pytest.fixture
def study(db):
    return Study(items=ITEM_COUNT)


def label_round(study, counts, answer_functions=(get_reason,), kind="main", **sample_fields):
    members = [study.ana, study.raj][: len(answer_functions)]
    name = lifecycle.generate_round_name(study.reasons, kind)
    sample = Sample(counts, seed=1, **sample_fields)
    round = lifecycle.start_round(layer=study.reasons, name=name, kind=kind, sample=sample, members=members)
    round.participants.update(is_briefed=True)
    keys_by_id = dict(round.slots.values_list("item", "item__key"))
    for member, get_answer in zip(members, answer_functions, strict=True):
        while item_ids := study.claim_items(member, round, 20).item_ids:
            for item_id in item_ids:
                study.save_answer(member, round, item_id, [get_answer(keys_by_id[item_id])])
    return round


def import_biased_model(indexes=DISPUTED_INDEXES):
    """The model answers Swearing for half of the Sarcasm items."""
    import_model_answers({f"t{index}": "Swearing" if index % 6 == 3 else get_reason(f"t{index}") for index in indexes})


def get_label_shares(**options):
    return compare_models(layer="reasons", **options)["models"][0]["label_shares"]


def get_rows(shares):
    return {row["key"]: row for row in shares["labels"]}


def list_keys_with_reason(reason):
    return [f"t{index}" for index in DISPUTED_INDEXES if get_reason(f"t{index}") == reason]


def test_stratified_sample_is_weighted_and_corrects_the_model(study):
    label_round(study, {"A0": 10, "A+": 30})
    import_biased_model()
    shares = get_label_shares()
    rows = get_rows(shares)
    assert (rows["Sarcasm"]["model_only"], rows["Sarcasm"]["with_model"]["value"]) == (0.25, 0.5)
    assert shares["description"] == (
        "Of 160 items at agreement level A0 or A+, people labelled 40 in “Main 1”, "
        "drawn at random and weighted by level."
    )
    page = study.create_client(study.lea).get("/p/p/agreement/models/?layer=reasons")
    assert shares["description"] in get_visible_text(page)


def test_good_model_saves_labels(study):
    label_round(study, {"A+": 15})
    label_round(study, {"A+": 15})
    import_biased_model()
    shares = get_label_shares()
    noise = get_rows(shares)["Noise"]
    (low, high), (people_low, people_high) = noise["with_model"]["ci95"], noise["people_only"]["ci95"]
    assert (noise["with_model"]["value"], noise["with_model"]["n"]) == (pytest.approx(0.5), 30)
    assert high - low < 0.6 * (people_high - people_low)
    assert 20 < noise["labels_saved"] <= 50


def test_unresolved_items_are_divided_among_their_answers(study):
    label_round(study, {"A0": 6}, (get_reason, lambda key: "Analogy"), kind="pilot")
    import_biased_model()
    rows = get_rows(get_label_shares())
    assert [rows[key]["with_model"]["value"] for key in ("Sarcasm", "Analogy")] == [0.5, 0.5]


def test_ranked_sample_is_refused_and_counts_as_known_before_a_random_one(study):
    label_round(study, {"A+": 30}, likeliest="Noise", ranking=list_keys_with_reason("Noise"))
    import_biased_model()
    refusal = get_label_shares(assume_random=True)
    assert (refusal["labels"], refusal["can_assume_random"]) == ([], False)
    assert "The items of “Main 1” were not drawn at random." in refusal["description"]
    label_round(study, {"A+": 25})
    shares = get_label_shares()
    assert shares["description"].endswith("people labelled 25 in “Main 2”, drawn at random, and 30 before that.")
    assert get_rows(shares)["Noise"]["with_model"]["value"] == pytest.approx(0.5)


def test_draws_on_either_side_of_a_ranked_round_are_not_pooled(study):
    first_round = label_round(study, {"A+": 10})
    label_round(study, {"A+": 10}, likeliest="Noise", ranking=list_keys_with_reason("Noise"))
    label_round(study, {"A+": 5})
    sample = find_random_sample(study.reasons, assume_random=False)
    assert (sample.rounds, sample.sample_size, sample.population_size) == ([first_round], 10, 80)


@pytest.mark.parametrize("key", ["likeliest", "draw", "again", "same_as", "a future draw"])
def test_only_listed_draws_are_random(study, key):
    round = study.start_round()
    assert is_random_draw(round)
    round.sample[key] = "x"
    assert not is_random_draw(round)


def test_items_added_after_the_draw_are_not_represented(study):
    label_round(study, {"A0": 4})
    rows = [f"n{index},New {index},w{voter},{voter % 2}" for index in range(20) for voter in range(5)]
    import_content("\n".join(["id,text,annotator,label", *rows]))
    import_biased_model()
    assert "“Main 1” could not draw 20 items" in get_label_shares()["description"]


def test_model_must_have_labelled_all_items(study):
    label_round(study, {"A0": 80 - 10})
    import_biased_model(DISPUTED_INDEXES[:4])
    assert "in the people’s random sample and" in get_label_shares()["description"]


def test_estimate_is_withheld_from_a_lead_who_labels(study):
    label_round(study, {"A0": 4})
    import_biased_model()
    study.start_round(study.ana, study.lea)
    assert get_label_shares()["labels"]
    shares = get_label_shares(viewer=study.lea)
    assert (shares["labels"], "so that you label blind" in shares["description"]) == ([], True)


def import_reasons(keys):
    import_content("\n".join(["id,label", *(f"{key},{get_reason(key)}" for key in keys)]), layer_name="reasons")


def test_imported_sample_needs_the_leads_word(study):
    import_reasons(f"t{index}" for index in DISPUTED_INDEXES[:40])
    import_biased_model()
    refusal = get_label_shares()
    assert (refusal["labels"], refusal["can_assume_random"]) == ([], True)
    shares = get_label_shares(assume_random=True)
    assert "assumed to be a random sample" in shares["description"]
    assert get_rows(shares)["Noise"]["with_model"]["value"] == pytest.approx(0.25)


def test_imported_sample_that_the_model_shows_to_be_selected_is_refused(study):
    import_reasons(list_keys_with_reason("Noise"))
    import_biased_model()
    assert get_label_shares(assume_random=True)["description"].startswith("The labelled items are not a random sample")


@pytest.mark.usefixtures("fake_child")
def test_suggest_reasons_weights_strata_and_gives_intervals(study):
    label_round(study, {"A0": 10, "A+": 40})
    report = scoring.load_report(run_test_experiment(study, "suggest-reasons", seeds=1))
    sarcasm = report["suggestions"]["subtypes"]["Sarcasm"]
    assert (report["suggestions"]["estimated_items"], sarcasm["estimated"]) == (110, pytest.approx(70))
    assert sarcasm["estimated_ci95"][0] < 70 < sarcasm["estimated_ci95"][1]
    table = TABLES["estimate"](report)
    assert "People’s labels on 50 items drawn at random" in table.description
    assert table.header[-2:] == ["Estimated share", "People only"]


@pytest.mark.usefixtures("fake_child")
def test_suggest_reasons_refuses_a_ranked_sample_and_still_lists_examples(study):
    ranking = list_keys_with_reason("Noise")[:15] + list_keys_with_reason("Swearing")
    label_round(study, {"A+": 30}, likeliest="Noise", ranking=ranking)
    report = scoring.load_report(run_test_experiment(study, "suggest-reasons", seeds=1))
    assert [subtype["estimated"] for subtype in report["suggestions"]["subtypes"].values()] == [None, None]
    table = TABLES["estimate"](report)
    assert "were not drawn at random" in table.description
    assert table.to_text_rows()[0][-3:] == ["Find examples", "–", "–"]
