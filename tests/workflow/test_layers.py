"""Label maps and decision rules, through the actions, pages, command and API."""

import io
import json
from zipfile import ZipFile

import pytest
from django.core.management import call_command, load_command_class

from annotation.models import Project
from annotation.workflow import statistics
from annotation.workflow.adjudication import resolving
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.projects.layers import update_layer
from annotation.workflow.rounds import sampling
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from modeling.snapshot import Snapshot
from taxonomy.guideline import Shape
from tests.factories import (
    Study,
    export_bytes,
    get_agreement,
    get_final_labels,
    get_layer,
    get_visible_text,
    import_content,
    parse_csv_rows,
)
from tests.pages.routes import build_route_url, create_token_client, list_routes

pytestmark = pytest.mark.usefixtures("db")

CUT_AT_3 = {"low": ["1", "2"], "high": ["3", "4", "5"]}
RATINGS_BY_ITEM = {"a": "1122", "b": "1355", "c": "1245", "d": "3445"}


@pytest.fixture
def rating_study():
    rows = [
        f"{key},Text {key},w{index},{rating}"
        for key, ratings in RATINGS_BY_ITEM.items()
        for index, rating in enumerate(ratings)
    ]
    import_content("\n".join(["id,text,annotator,label", *rows]), shape=Shape.SCALE)
    return Study(items=0)


def set_map(label_map, layer="votes"):
    update_layer(layer=get_layer(name=layer), label_map=label_map)


def list_outcomes(project="p"):
    outcomes = get_layer(project).outcomes.order_by("item__key")
    return list(outcomes.values_list("votes", "level", "final", "basis", "queue", "conflict"))


def adjudicate_item(study, key, label):
    etags = resolving.compute_item_etags(study.votes, [study.project.items.get(key=key).pk])
    resolving.adjudicate_items(lead=study.lea, layer=study.votes, expected_etags=etags, labels=[label], reason="Why")


def test_popquorn_cut_at_3_matches_reference(corpora, expected):
    path = corpora / "popquorn" / "offensiveness.csv"
    options = ImportOptions(id="instance_id", annotator="user_id", label=("offensiveness",), shape=Shape.SCALE)
    import_files(project_name="p", files=[(path.name, path.read_bytes())], options=options)
    call_command("layer", "p", "votes", "--map=1,2=low", "--map=3,4,5=high", stdout=io.StringIO())
    document = get_agreement()
    actual = document | {name: estimate["value"] for name, estimate in document["coefficients"].items()}
    reference = expected["popquorn/cut-at-3"]
    assert {name: actual[name] for name in reference} == pytest.approx(reference, abs=1e-6)
    assert "alpha_ordinal" not in document["coefficients"]
    assert document["levels"] == {
        level: get_layer().outcomes.filter(level=level).count() for level in document["levels"]
    }


def test_map_recounts_outcomes_and_is_reversible(rating_study):
    before = list_outcomes(), get_agreement(), export_bytes(content="soft")
    set_map(CUT_AT_3)
    assert list_outcomes() == [
        ({"low": 4}, "A++", "low", "majority", "", ""),
        ({"low": 1, "high": 3}, "A+", "high", "majority", "", ""),
        ({"low": 2, "high": 2}, "A0", "", "", "conflict", "tie"),
        ({"high": 4}, "A++", "high", "majority", "", ""),
    ]
    assert get_agreement()["label_map"] == CUT_AT_3
    assert "".join(row["label"] for row in parse_csv_rows(export_bytes())) == "".join(RATINGS_BY_ITEM.values())
    set_map({})
    assert (list_outcomes(), get_agreement(), export_bytes(content="soft")) == before


def test_exports_samples_queues_and_snapshots_follow_the_map(rating_study):
    set_map(CUT_AT_3)
    columns = ("label", "shape", "share.low", "share.high")
    soft_row = parse_csv_rows(export_bytes(content="soft"))[1]
    assert [soft_row[column] for column in columns] == ["high", "single", "0.25", "0.75"]
    assert not soft_row.get("mean")
    assert json.loads(export_bytes(file_format="lewidi"))["b"]["soft_label"] == {"low": 0.25, "high": 0.75}
    with build_release(project=rating_study.project).file as file:
        card = ZipFile(file).read("p-release/README.md").decode()
    assert "| high | high | 2 |" in card

    candidates = sampling.get_candidate_items(rating_study.reasons, "pilot", sampling.Sample(label="high"))
    assert sorted(item.key for item in candidates) == ["b", "d"]
    queue_filter = resolving.QueueFilter(a="low", b="high")
    queue = resolving.get_queue_outcomes(layer=get_layer(), viewer=rating_study.lea, queue_filter=queue_filter)
    assert [outcome.item.key for outcome in queue] == ["c"]

    snapshot = Snapshot.from_bytes(build_layer_snapshot(rating_study.project).to_bytes())
    assert (snapshot.labels, snapshot.task.shape) == (("low", "high"), Shape.SINGLE)
    assert snapshot.examples[1].voters == {"w0": "low", "w1": "high", "w2": "high", "w3": "high"}

    paragraph = build_methods_paragraph(statistics.select_judgments(layer=get_layer()))
    assert "a scale of 5 points" in paragraph
    assert "“1” and “2” as “low”; “3”, “4” and “5” as “high”" in paragraph


def test_resolution_from_before_the_map_counts_as_its_group(rating_study):
    adjudicate_item(rating_study, "c", "2")
    set_map(CUT_AT_3)
    assert list_outcomes()[2][2:] == ("low", "adjudicated", "decided", "")
    set_map({})
    assert list_outcomes()[2][2:] == ("2", "adjudicated", "decided", "")


def test_resolution_on_a_group_applies_while_its_labels_count_as_one(rating_study):
    set_map(CUT_AT_3)
    adjudicate_item(rating_study, "b", "low")
    adjudicate_item(rating_study, "d", "5")
    assert get_final_labels() == {"a": "low", "b": "low", "c": "", "d": "high"}
    under_map = list_outcomes()

    set_map({})
    # The median of "b" is 4, which the lead had ruled out. The median of "d" is in the decided group.
    assert [outcome[2:] for outcome in list_outcomes()[1::2]] == [
        ("", "", "conflict", "regrouped"),
        ("4", "majority", "", ""),
    ]
    with write_archive(project=rating_study.project).file as file:
        load_archive(file=file, name="copy")
    assert list_outcomes("copy") == list_outcomes()

    # The same names for other labels are other groups.
    set_map({"low": ["1"], "high": ["2", "3", "4", "5"]})
    assert [outcome[2:4] for outcome in list_outcomes()[1::2]] == [("high", "majority"), ("high", "adjudicated")]
    set_map(CUT_AT_3)
    assert list_outcomes() == under_map


@pytest.mark.parametrize("keeps_map", [True, False])
def test_pages_render_with_a_decision_on_a_group(rating_study, keeps_map):
    set_map(CUT_AT_3)
    adjudicate_item(rating_study, "b", "low")
    if not keeps_map:
        set_map({})
    item_id = rating_study.project.items.get(key="b").pk
    ids = {"adjudication": item_id, "items": item_id, "number": 1}
    client = rating_study.create_client(rating_study.adam)
    sections = {"agreement", "adjudication", "items", "guideline", "rounds", "export"}
    urls = [
        build_route_url(route, ids, "votes") for route in list_routes() if sections & {*route.pattern.split("/")[2:3]}
    ]
    status_codes = {client.get(f"{url}?layer=votes").status_code for url in ["/p/p/", *urls] if "None" not in url}
    assert status_codes <= {200, 302, 404, 405}
    text = get_visible_text(client.get(f"/p/p/adjudication/votes/{item_id}/"))
    assert ("5 counts as high" in text, "a group of an earlier label map" in text) == (keeps_map, not keeps_map)


def test_lead_adds_a_layer_and_lets_the_majority_decide(study):
    lea = study.create_client(study.lea)
    form = {"name": "Tone", "labels": "Rude\nCurt\nKind", "shape": "single", "rule": "unanimous"}
    assert lea.post("/p/p/layers/new/", form).url == "/p/p/guideline/tone/"
    assert lea.post("/p/p/layers/new/", form).url == "/p/p/guideline/tone/"
    assert "already a layer" in lea.post("/p/p/layers/new/", form | {"labels": "Rude\nKind"}).text
    import_content("id,annotator,label\nt0,x,Rude\nt0,y,Curt\nt0,z,Curt", layer_name="tone")
    assert get_final_labels(layer="tone") == {"t0": ""}

    url = "/p/p/guideline/tone/counting/"
    assert "1 final label and 0 unresolved" in get_visible_text(lea.post(url, {"rule": "majority"}, follow=True))
    assert get_final_labels(layer="tone") == {"t0": "Curt"}
    assert [layer.name for layer in study.project.layers.all()] == ["votes", "reasons", "tone"]

    groups = {"rule": "unanimous", "group-Rude": "Impolite", "group-Curt": "impolite"}
    lea.post(url, groups)
    assert get_final_labels(layer="tone") == {"t0": "Impolite"}
    assert "at least two groups" in lea.post(url, groups | {"rule": "majority", "group-Kind": "Impolite"}).text
    assert not get_layer(name="tone").by_majority
    lea.post(url, groups | {"remove_map": ""})
    assert get_final_labels(layer="tone") == {"t0": ""}


def test_api_adds_and_changes_a_layer(study):
    client = create_token_client(study, can_write=True)
    url = "/api/v1/projects/p/layers/"
    body = {"name": "tone", "labels": ["1", "2", "3"], "shape": "scale", "rule": "majority"}
    response = client.post(url, body, "application/json")
    assert (response.status_code, response.json()["rule"], response.json()["shape"]) == (201, "majority", "scale")
    assert client.post(url, body | {"name": "x", "scheme": "subjectivity"}, "application/json").status_code == 400
    assert client.post(url, body | {"name": "x", "label_map": {"low": ["7"]}}, "application/json").status_code == 400

    changed = client.patch(f"{url}tone/", {"label_map": {"low": ["2", "1"]}}, "application/json").json()
    assert (changed["label_map"], changed["rule"]) == ({"low": ["1", "2"]}, "majority")
    assert [layer["name"] for layer in client.get(url).json()["results"]] == ["reasons", "votes", "tone"]
    assert create_token_client(study).patch(f"{url}tone/", {"label_map": {}}, "application/json").status_code == 403


def test_command_adds_a_layer_and_maps_negative_ratings(monkeypatch, capsys):
    import_content("id,text,annotator,label\n1,a,x,-2\n1,a,y,-1\n2,b,x,2", shape=Shape.SCALE)
    # The command would close the connection that holds the test's transaction.
    monkeypatch.setattr("django.db.connections.close_all", lambda: None)
    arguments = ["dissensus", "layer", "p", "votes", "--map", "-2,-1=no", "--map", "0,1,2=yes"]
    load_command_class("annotation", "layer").run_from_argv(arguments)
    assert "Label map: “-2” and “-1” as “no”" in capsys.readouterr().out
    assert get_final_labels() == {"1": "no", "2": "yes"}
    call_command("layer", "p", "votes", "--no-map")
    assert get_layer().label_map == {}

    with pytest.raises(SystemExit, match="--scheme"):
        call_command("layer", "p", "opinion")
    call_command("layer", "p", "opinion", "--scheme=subjectivity", "--rule=majority")
    assert Project.objects.get().layers.get(name="opinion").by_majority
