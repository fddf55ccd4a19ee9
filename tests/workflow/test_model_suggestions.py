"""Rankings, suggestions, slips and prediction jobs, through the pages and the API."""

import csv
import io
import re
from html import unescape

import pytest
from django.core.files.base import ContentFile
from django.db import IntegrityError

from annotation.models import Job, Prediction, Round
from annotation.workflow.adjudication import resolving
from annotation.workflow.experiments import lifecycle, model_suggestions, scoring
from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.jobs import job_queue, prediction_job
from annotation.workflow.jobs.training import run_experiment_locally
from modeling.recipes import RECIPES
from modeling.results.tables import TABLES
from taxonomy.errors import UserError
from tests.experiments import list_stored_files, run_test_experiment
from tests.factories import (
    Study,
    export_bytes,
    get_agreement,
    get_final_labels,
    get_layer,
    import_content,
    parse_csv_rows,
)
from tests.modeling.corpora import build_voted_snapshot, vote_correctly, vote_with_fish_bias
from tests.modeling.test_recipe_training import TINY_OPTIONS, flip_labels
from tests.pages.routes import create_token_client

pytestmark = pytest.mark.usefixtures("fake_child")
FLIPPED_KEYS = {"train/007", "train/051"}
CORPUS = flip_labels(
    build_voted_snapshot(vote_correctly, vote_correctly, vote_correctly, vote_with_fish_bias, vote_with_fish_bias),
    {*FLIPPED_KEYS, "test/333"},
)
DISPUTED_EXAMPLES = [example for example in CORPUS.examples if example.level == "A0"]
NEW_ITEMS_CSV = "id,text\ncalm,the tea soup was lovely\ndisputed,the fish soup was lovely\nrude,the pie rice was awful"


def get_expected_reason(example):
    return "Sarcasm" if "lovely" in example.texts[0] else "Noise"


@pytest.fixture
def study(db):
    rows = (
        f"{example.key},{example.texts[0]},{example.split},{len(example.texts[0]) % 2},{annotator},{vote}"
        for example in CORPUS.examples
        for annotator, vote in example.voters.items()
    )
    import_content("\n".join(["id,text,split,odd,annotator,label", *rows]))
    import_content(
        "\n".join(
            ["id,label", *(f"{example.key},{get_expected_reason(example)}" for example in DISPUTED_EXAMPLES[:40])]
        ),
        layer_name="reasons",
    )
    return Study(items=0)


def start_round(study, query, **fields):
    fields = {"name": "Next", "seed": 1, "people": [study.ana.pk, study.raj.pk], "judgments_wanted": 2} | fields
    response = study.create_client(study.lea).post(f"/p/p/rounds/new/?{query}", fields)
    assert response.status_code == 302, response.context["form"].errors
    round = Round.objects.get(name=fields["name"])
    round.participants.update(is_briefed=True)
    return round


def get_item_keys(round):
    return set(round.slots.values_list("item__key", flat=True))


def test_snapshot_contains_counted_voters_other_layers_fields_and_highlights(study):
    import_content("id,annotator,label\ntrain/000,a0,no\ntrain/000,late,no", round_name="again")
    import_content("id,annotator,label\ntrain/000,gpt,yes", round_name="models", by_model=True)
    round = study.start_round(items=1)
    for member in (study.ana, study.raj):
        [item] = study.claim_items(member, round).item_ids
        study.save_answer(
            member, round, item, ["Noise"], highlights=[{"field": "text", "start": 0, "end": 2, "label": "Noise"}]
        )
    examples = {example.key: example for example in build_layer_snapshot(study.project).examples}
    highlighted_example = examples[study.project.items.get(pk=item).key]
    assert examples["train/000"].voters == CORPUS.examples[0].voters | {"a0": "no", "late": "no"}
    assert highlighted_example.spans == ((highlighted_example.texts[0][:2], "reasons:Noise", 2),)
    assert examples[DISPUTED_EXAMPLES[0].key].fields.keys() == {"field:odd", "layer:reasons"}


@pytest.mark.parametrize("recipe", list(RECIPES)[3:])
def test_recipe_starts_from_the_form_and_all_result_links_open(study, recipe):
    import_content(NEW_ITEMS_CSV)
    client = study.create_client(study.lea)
    fields = TINY_OPTIONS | {"recipe": recipe, "preset": "quick", "epochs": 3, "batch_size": 64, "weight-field:odd": 1}
    fields |= {"offered": ["MACE", "Cost-sensitive"], "setting": "MACE"}
    assert b"Training items" in client.get("/p/p/experiments/new/forecast/", fields).content
    experiment_url = client.post("/p/p/experiments/new/", fields).url
    report = run_experiment_locally(study.project.experiments.get())
    assert "Cost-sensitive" not in [setting["name"] for setting in report["settings"]]
    links = set(re.findall(r'href="(/p/p/(?:experiments/\d+|rounds/new)/[^"]+)', client.get(experiment_url).text))
    links_by_pattern = {
        re.sub(r"=[^&]*", "", link): unescape(link) for link in sorted(links) if not link.endswith("pdf")
    }
    status_codes = {link: client.get(link).status_code for link in links_by_pattern.values()}
    assert {link: code for link, code in status_codes.items() if code != 200} == {}
    assert len(links_by_pattern) > 5


def test_round_samples_the_likeliest_disputes_among_unvoted_items(study):
    import_content(NEW_ITEMS_CSV)
    run_test_experiment(study, "predict-disputes")
    round = start_round(study, "layer=votes&kind=pilot", draw="likeliest:dispute", items=1)
    assert get_item_keys(round) == {"disputed"}
    assert round.sample["likeliest"] == "dispute"
    assert "ranking" not in round.sample
    page = study.create_client(study.lea).get("/p/p/rounds/new/?layer=votes&kind=pilot&draw=likeliest:dispute")
    assert page.context["form"].available_counts == {"any": 2}


def test_round_samples_the_likeliest_examples_and_hides_suggestions_by_default(study):
    run_test_experiment(study, "suggest-reasons")
    expected_keys = {example.key for example in DISPUTED_EXAMPLES[40:] if get_expected_reason(example) == "Sarcasm"}
    round = start_round(study, "layer=reasons&kind=main", draw="likeliest:Sarcasm", a0=len(expected_keys))
    assert get_item_keys(round) == expected_keys != set()
    assert b"suggests" not in study.create_client(study.ana).get(f"/p/p/rounds/{round.pk}/label/").content
    study.label_items(study.ana, round, "Noise")
    assert list(round.judgments.values_list("suggestion", "blind_answer")) == [("", "Noise")]


def test_answer_with_a_suggestion_records_it_and_is_excluded_from_agreement(study):
    run_test_experiment(study, "suggest-reasons")
    round = start_round(study, "layer=reasons&kind=main", draw="likeliest:Sarcasm", a0=1, shows_suggestions="on")
    assert b"A model suggests" in study.create_client(study.ana).get(f"/p/p/rounds/{round.pk}/label/").content
    [item] = study.label_items(study.ana, round, "Sarcasm")
    [key] = get_item_keys(round)
    study.label_items(study.raj, round, "Noise")
    study.save_answer(study.raj, round, item, ["Sarcasm"], revision=1)
    assert set(round.judgments.values_list("suggestion", "blind_answer")) == {("Sarcasm", "")}
    assert get_final_labels(layer="reasons")[key] == "Sarcasm"
    assert get_agreement(layer="reasons", round="Next")["judgments_not_blind"] == 2
    exported_rows = parse_csv_rows(export_bytes(layer="reasons"))
    assert {row["suggestion"] for row in exported_rows if row["item"] == key} == {"Sarcasm"}


def test_pilot_shows_no_suggestion_and_shares_no_item_that_has_one(study):
    run_test_experiment(study, "suggest-reasons")
    suggestions = model_suggestions.load_suggestions(study.reasons)
    with pytest.raises(UserError, match="Only a main round"):
        study.start_round(suggestions=suggestions)
    pilot = start_round(study, "layer=reasons&kind=pilot", draw="likeliest:Noise", a0=2, shows_suggestions="on")
    main = study.start_round(kind="main", items=len(DISPUTED_EXAMPLES), suggestions=suggestions)
    assert not pilot.slots.exclude(suggestion="").exists()
    suggested_keys = set(main.slots.exclude(suggestion="").values_list("item__key", flat=True))
    assert suggested_keys == suggestions.keys() - get_item_keys(pilot)
    with pytest.raises(UserError, match="only 0 are available"):
        study.start_round(items=1)
    with pytest.raises(IntegrityError):
        Round.objects.filter(pk=pilot.pk).update(shows_suggestions=True)


def test_listing_hides_items_that_the_viewer_has_yet_to_label(study):
    experiment = run_test_experiment(study, "suggest-reasons")
    pilot = start_round(
        study, "layer=reasons&kind=pilot", draw="likeliest:Noise", a0=2, people=[study.ana.pk, study.lea.pk]
    )
    visible_listing = model_suggestions.build_visible_listing(experiment=experiment, query={}, viewer=study.lea)
    assert visible_listing.hidden_count == 2
    assert visible_listing.listing.rows.keys() & get_item_keys(pilot) == set()
    assert study.create_client(study.lea).get(f"/p/p/experiments/{experiment.pk}/files/items.csv").status_code == 302


def test_new_reasons_mark_the_suggestions_as_outdated(study):
    experiment = run_test_experiment(study, "suggest-reasons")
    import_content(f"id,label\n{DISPUTED_EXAMPLES[-1].key},Noise", layer_name="reasons")
    assert scoring.detect_data_changes(experiment) == {"votes": True, "reasons": False}


def get_slip_keys(project="p"):
    return set(get_layer(project).outcomes.filter(queue="slip").values_list("item__key", flat=True))


def test_slips_are_queued_on_request_and_change_no_label(study):
    experiment = run_test_experiment(study, "find-slips")
    original_labels = get_final_labels()
    client = study.create_client(study.lea)
    assert get_slip_keys() == set()
    queue = client.post(f"/p/p/experiments/{experiment.pk}/queue-slips/", follow=True)
    assert get_slip_keys() == FLIPPED_KEYS
    assert get_final_labels() == original_labels
    assert len(queue.context["rows"]) == 2
    item = study.project.items.get(key="train/007").pk
    page = client.get(f"/p/p/adjudication/votes/{item}/?show=slip").text
    assert "Keep the label" in page
    assert "is real, and stands" not in page + queue.text

    decision_options = {"lead": study.lea, "layer": study.votes}
    resolving.adjudicate_items(
        expected_etags=resolving.compute_item_etags(study.votes, [item]),
        labels=["no"],
        reason="Read again",
        **decision_options,
    )
    assert model_suggestions.queue_slips(experiment) == 1
    assert get_slip_keys() == {"train/051"}
    resolving.undo_resolutions(resolutions=study.votes.resolutions.all(), **decision_options)
    assert get_slip_keys() == FLIPPED_KEYS
    opposite_label = "no" if original_labels["train/051"] == "yes" else "yes"
    import_content("\n".join(["id,annotator,label", *(f"train/051,b{index},{opposite_label}" for index in range(6))]))
    assert get_slip_keys() == {"train/007"}


def test_experiment_trains_on_another_layer_from_an_earlier_model(study):
    import_content(
        "\n".join(["id,label", *(f"{example.key},{'fish' in example.texts[0]}" for example in CORPUS.examples)]),
        layer_name="fishy",
    )
    earlier_experiment = run_test_experiment(study, **TINY_OPTIONS | {"epochs": 1})
    api_client = create_token_client(study, can_write=True)
    body = {
        "recipe": "multi-view",
        "layer": "fishy",
        "start_from": earlier_experiment.pk,
        "auxiliary": {"layer:votes": 0.5},
    }
    body |= {"class_weights": False, "epochs": 1}
    response = api_client.post("/api/v1/projects/p/experiments/", body, content_type="application/json").json()
    report = run_experiment_locally(study.project.experiments.get(pk=response["id"]))
    assert [setting["name"] for setting in report["settings"]] == ["Main task alone", "With layer “votes”"]
    assert {label["key"] for label in report["labels"]} == {"False", "True"}
    assert report["encoder"] == "tiny"
    lifecycle.delete_experiment(earlier_experiment)
    assert api_client.post("/api/v1/projects/p/experiments/", body, content_type="application/json").status_code == 400


def post_prediction_file(study, experiment, content, **fields):
    url = f"/api/v1/projects/p/experiments/{experiment.pk}/predictions/"
    return create_token_client(study, can_write=True).post(
        url, {"file": ContentFile(content.encode(), "new.csv"), **fields}
    )


@pytest.mark.parametrize("options", [{}, TINY_OPTIONS], ids=["tfidf", "transformer"])
def test_prediction_job_labels_a_file_and_deletes_its_texts(study, options):
    experiment = run_test_experiment(study, **options)
    api_client = create_token_client(study)
    response = post_prediction_file(study, experiment, NEW_ITEMS_CSV)
    assert response.status_code == 202
    assert response.json()["state"] == "queued"
    assert response.json()["download"] is None
    job_queue.claim_and_run_job(Prediction.objects.get().job_id, prediction_job.run_prediction_job)
    prediction = api_client.get(f"{response.wsgi_request.path}{response.json()['id']}/").json()
    assert api_client.get(response.wsgi_request.path).json()["results"] == [prediction]
    rows = csv.DictReader(io.StringIO(api_client.get(prediction["download"]).getvalue().decode()))
    assert {row["item"]: row["predicted"] for row in rows} == {"calm": "no", "disputed": "no", "rude": "yes"}
    assert prediction["state"] == "finished"
    assert len(list_stored_files(study, "labelled")) == 1
    assert study.project.items.count() == 360
    lifecycle.delete_training_data(study.project)
    assert list_stored_files(study, "labelled") == []
    assert Job.objects.count() == 1


@pytest.mark.parametrize(
    ("content", "fields", "expected_message"),
    [
        ("id,text\na,Soup\nb,", {}, "line 3: the item has no text"),
        ("id,one,two\na,Soup,Tea", {"text": ["one", "two"]}, "The model reads text, and the file has one, two"),
        ("id,text\na,Soup\na,Tea", {}, "text"),
        ("id,text\na,Soup", {"text": "tweet"}, "tweet"),
    ],
)
def test_invalid_prediction_file_is_rejected_and_not_stored(study, content, fields, expected_message):
    response = post_prediction_file(study, run_test_experiment(study), content, **fields)
    assert response.status_code == 400
    assert expected_message in response.json()["error"]["message"]
    assert list_stored_files(study, "labelled") == []
    assert Prediction.objects.count() == 0


@pytest.mark.parametrize(
    ("layer", "weight_fields", "expected_settings"),
    [
        ("votes", {}, ["With uncertainty", "With agreement", "With all of them"]),
        ("reasons", {}, []),
        ("votes", {"weight-agreement": 1}, ["With agreement"]),
        ("votes", {"weight-agreement": 0}, []),
    ],
)
def test_multi_view_defaults_to_the_tasks_that_the_data_allows(study, layer, weight_fields, expected_settings):
    # Give the test split a reason too.
    import_content(f"id,label\n{DISPUTED_EXAMPLES[-1].key},Noise", layer_name="reasons")
    client = study.create_client(study.lea)
    fields = {field.name: field.value() or "" for field in client.get("/p/p/experiments/new/").context["form"]}
    fields |= {"recipe": "multi-view", "preset": "tfidf", "layer": layer} | weight_fields
    estimate = client.get("/p/p/experiments/new/forecast/", fields).context["estimate"]
    assert list(estimate.train_item_counts) == ["Main task alone", "Class weights", *expected_settings]


def test_estimate_table_distinguishes_reason_conflicts_from_disputed_items(study):
    import_content(
        f"id,annotator,label\n{DISPUTED_EXAMPLES[-1].key},x,Sarcasm\n{DISPUTED_EXAMPLES[-1].key},y,Noise",
        layer_name="reasons",
    )
    on_votes, on_reasons = (
        TABLES["estimate"](scoring.load_report(run_test_experiment(study, "suggest-reasons", layer=layer))).description
        for layer in ("votes", "reasons")
    )
    assert f"the {len(DISPUTED_EXAMPLES) - 40} disputed items with no final reason" in on_votes
    assert "the 1 item with conflicting reasons" in on_reasons
