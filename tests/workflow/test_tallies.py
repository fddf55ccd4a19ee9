"""Tallies give the documents of a full recount, and ETags change with everything that a statistic depends on."""

import random
import shutil

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.workflow import change_log, tally_files
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.items.item_count import count_project_items
from annotation.workflow.projects import annotators, credentials, layers
from annotation.workflow.projects.project_deletion import delete_project
from annotation.workflow.statistics import tallies, trends
from tests.factories import get_agreement, get_layer, import_content
from tests.tallies import assert_tally_matches_recount, force_tallies

ANSWERS_BY_SHAPE = {
    "single": ["a", "b", "c"],
    "scale": ["1", "2", "3", "4", "5"],
    "set": ["a", "b", "a|b", "b|c"],
    "ranked": ["a", "a|b", "b|a", "c"],
}


def import_random_votes(generator, answer_shape, item_indexes, annotator_count, **options):
    rows = [
        f"t{index},Text {index},w{annotator},{generator.choice(ANSWERS_BY_SHAPE[answer_shape])}"
        for index in item_indexes
        for annotator in generator.sample(range(annotator_count), generator.randint(1, 3))
    ]
    return import_content("\n".join(["id,text,annotator,label", *rows]), update=True, **options)


def list_tally_files(settings):
    return list(settings.TALLIES_DIRECTORY.rglob("*.tally"))


@pytest.fixture
def full_loads(monkeypatch):
    """Has an entry for each time that a tally is built from all of the judgments."""
    calls = []
    load_ratings = tallies.TallyLoader._load_ratings

    def record_and_load(loader, item_ids):
        if item_ids is None:
            calls.append(loader.rounds)
        return load_ratings(loader, item_ids)

    monkeypatch.setattr(tallies.TallyLoader, "_load_ratings", record_and_load)
    return calls


@pytest.mark.parametrize(("shape", "annotator_count"), [("single", 14), ("scale", 4), ("set", 9), ("ranked", 3)])
def test_patched_tally_matches_recount(db, shape, annotator_count, full_loads, monkeypatch):
    monkeypatch.setattr(tally_files, "MAX_PATCH_SIZE", 15)
    generator = random.Random(1)
    import_random_votes(generator, shape, range(40), annotator_count, shape=shape)
    assert_tally_matches_recount(get_layer())
    for step in range(4):
        item_indexes = generator.sample(range(50), 6)
        import_random_votes(generator, shape, item_indexes, annotator_count + step, round_name=f"r{step // 2}")
        assert_tally_matches_recount(get_layer())
    annotators.exclude_annotator(annotator=get_layer().project.annotators.get(name="w1"), reason="Spam")
    assert_tally_matches_recount(get_layer())
    assert len(full_loads) == 1


def test_tally_follows_models_anonymous_votes_blindness_and_undo(study):
    assert_tally_matches_recount(study.votes)
    report = import_content("id,text,annotator,label\nnew,Text,aaa,1\nnew,Text,w1,0\nt1,,aaa,1")
    assert assert_tally_matches_recount(study.votes)["annotators"] == 6
    undo_import(transfer=report.transfer)
    assert assert_tally_matches_recount(study.votes)["annotators"] == 5
    import_content('id,votes\nt1,"[0, 1, 1]"\nt2,"[1, 1, 1]"', round_name="anonymous", votes="votes")
    assert assert_tally_matches_recount(study.votes)["anonymous_judgments"] == 6
    annotators.set_is_model(annotator=study.project.annotators.get(name="w0"), is_model=True)
    assert assert_tally_matches_recount(study.votes)["annotators"] == 4
    round = study.start_round(study.lea, study.ana, layer=study.votes, kind="main", judgments_wanted=2)
    study.label_items(study.ana, round, "1")
    assert assert_tally_matches_recount(study.votes, viewer=study.lea)["withheld_items"] == 4


def test_tally_serves_label_maps_and_categories(study, full_loads):
    rows = [f"t{index},{name},{label}" for index in range(3) for name, label in (("x", "Noise"), ("y", "Sarcasm"))]
    import_content("\n".join(["id,annotator,label", *rows, "t0,z,Analogy"]), layer_name="reasons")
    assert len(assert_tally_matches_recount(study.reasons, level="category")["confusion"]["labels"]) == 2
    layers.update_layer(layer=study.reasons, label_map={"Unclear": ["Noise", "Sarcasm"]})
    assert assert_tally_matches_recount(study.reasons)["levels"]["A++"] == 2
    assert len(full_loads) == 1


def test_tally_of_rolled_back_state_is_not_used(study):
    with transaction.atomic():
        import_content("id,annotator,label\nt1,w9,1")
        assert_tally_matches_recount(study.votes)
        transaction.set_rollback(True)
    import_content("id,annotator,label\nt2,w9,0")
    assert_tally_matches_recount(study.votes)


def test_damaged_or_unwritable_tally_is_recounted(study, settings):
    expected = assert_tally_matches_recount(study.votes)
    [path] = settings.TALLIES_DIRECTORY.rglob("rounds-*.tally")
    path.write_bytes(path.read_bytes()[:-9])
    assert assert_tally_matches_recount(study.votes) == expected
    shutil.rmtree(path.parent)
    path.parent.touch()
    assert assert_tally_matches_recount(study.votes) == expected


def test_cached_item_count_follows_imports_and_undo(study):
    with force_tallies():
        assert count_project_items(study.project) == 36
        report = import_content("id,text\nnew,Text")
        assert count_project_items(study.project) == 37
        undo_import(transfer=report.transfer)
        assert count_project_items(study.project) == 36


def test_reading_writes_nothing_to_database(study):
    with force_tallies(), CaptureQueriesContext(connection) as queries:
        get_agreement()
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "DECLARE"}


def test_project_deletion_deletes_tallies(study, settings, django_capture_on_commit_callbacks):
    assert_tally_matches_recount(study.votes)
    with django_capture_on_commit_callbacks(execute=True):
        delete_project(project=study.project, typed_name="p")
    assert not list_tally_files(settings)


def test_etag_costs_one_query_and_changes_with_each_action(study, monkeypatch, django_assert_num_queries):
    secret = credentials.create_token(project=study.project, name="Reader", made_by=study.lea)
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    url = "/api/v1/projects/p/agreement/"
    voter = study.project.annotators.get(name="w0")
    rounds = []
    actions = [
        lambda: import_content("id,annotator,label\nt1,w9,1"),
        lambda: import_content("id,text\nnew,Text"),
        lambda: annotators.set_group(annotator=voter, group="Experts"),
        lambda: annotators.exclude_annotator(annotator=voter, reason="Spam"),
        lambda: trends.set_target_kappa(layer=study.votes, kappa=0.5),
        lambda: rounds.append(study.start_round(study.lea, study.ana)),
        lambda: study.label_items(study.ana, rounds[0], "Noise"),
        lambda: layers.update_layer(layer=study.reasons, label_map={"Any": ["Noise", "Sarcasm"]}),
        lambda: monkeypatch.setattr(change_log, "compute_code_version", lambda: "next"),
    ]
    etag = client.get(url)["ETag"]
    for action in actions:
        # The other query authenticates the token.
        with django_assert_num_queries(2):
            response = client.get(url, headers={"If-None-Match": f"W/{etag}"})
        assert (response.status_code, response["ETag"], response.content) == (304, etag, b"")
        action()
        response = client.get(url, headers={"If-None-Match": etag})
        assert response.status_code == 200
        etag = response["ETag"]
    assert client.get(url + "?level=category", headers={"If-None-Match": etag}).status_code == 200
