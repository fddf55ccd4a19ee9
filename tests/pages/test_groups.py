"""Groups of annotators on the page, in the command, in the API, in rounds and in experiments."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.test import Client

from annotation.demo.study import _create_demo_project
from annotation.models import Round
from annotation.reports.group_tables import GROUP_TABLES
from annotation.workflow.experiments import scoring
from annotation.workflow.projects.credentials import create_token
from annotation.workflow.statistics import select_judgments
from annotation.workflow.statistics.group_document import build_group_comparison
from annotation.workflow.statistics.groups import GroupAnalysis
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from modeling.results.tables import TABLES
from taxonomy.guideline import Shape
from tests.experiments import run_test_experiment
from tests.factories import Study, get_layer, get_visible_text, import_content, parse_csv_rows
from tests.latex import compile_latex_tables

GROUPS_URL = "/p/p/agreement/groups/?layer=votes"
DIVIDED_KEYS = {f"t{index}" for index in range(0, 48, 4)}
RARE_REGION = "<b>Atlantis</b>"


def import_votes(labels=("0", "1"), **options):
    """w0–w4 are northern and w5–w9 southern. The regions disagree on `DIVIDED_KEYS`, and elsewhere one voter does."""
    lines = ["id,text,split,annotator,label"]
    for index in range(48):
        for voter in range(12):
            is_positive = voter < 5 if index % 4 == 0 else (index % 2 == 1) != (voter == index % 10)
            text = f"{'rude' if index % 2 else 'kind'} words {index}"
            lines.append(f"t{index},{text},{'train' if index < 36 else 'test'},w{voter},{labels[is_positive]}")
    import_content("\n".join(lines), **options)


def import_attributes():
    regions = ["north"] * 5 + ["south"] * 5 + [RARE_REGION, ""]
    rows = [f"w{voter},{region},{20 + voter * 7 % 12}" for voter, region in enumerate(regions)]
    import_content("\n".join(["annotator,region,age", *rows]), "annotators.csv")


def get_comparison(by="annotator.region", project="p", viewer=None):
    return build_group_comparison(GroupAnalysis(select_judgments(layer=get_layer(project), viewer=viewer)), by)


def import_reasons():
    rows = [f"t{index},expert,{'Sarcasm' if index % 4 else 'Personal_Bias'}" for index in range(48)]
    import_content("\n".join(["id,annotator,label", *rows]), "reasons.csv", layer_name="reasons")


@pytest.fixture
def grouped_study(db):
    import_votes()
    import_attributes()
    return Study(items=0)


def test_tab_appears_only_with_groups(study):
    client = study.create_client(study.lea)
    assert "Groups" not in [tab.title for tab in client.get("/p/p/agreement/").context["tabs"]]
    assert "No groups among these annotators" in client.get(GROUPS_URL).text
    assert client.get(f"{GROUPS_URL}&by=group").status_code == 404
    study.project.annotators.filter(name="w0").update(group="a")
    tabs = {tab.title: tab.url for tab in client.get("/p/p/agreement/?layer=reasons").context["tabs"]}
    assert tabs["Groups"] == GROUPS_URL
    assert "A difference by group cannot be tested" in client.get(GROUPS_URL).text


def test_page_opens_on_the_strongest_attribute_and_escapes_its_values(grouped_study):
    response = grouped_study.create_client(grouped_study.lea).get(GROUPS_URL)
    text = get_visible_text(response)
    assert "Answers differ by region" in text
    assert "over 10 annotators gives p = 0.008, and p = 0.016 after Holm’s correction for 2 attributes" in text
    assert "With no value, and counted among the others: 1 annotator." in text
    assert RARE_REGION not in response.text
    assert {row.item.key for row in response.context["item_rows"]} < DIVIDED_KEYS
    assert response.context["item_rows"][0].split.votes_by_group == {"north": {"1": 5}, "south": {"0": 5}}


def test_every_table_and_the_figure_download(grouped_study):
    import_reasons()
    client = grouped_study.create_client(grouped_study.lea)
    query = "?layer=votes&by=annotator.region"
    for name in GROUP_TABLES:
        assert parse_csv_rows(client.get(f"/p/p/agreement/tables/{name}.csv{query}").content)
    compile_latex_tables([client.get(f"/p/p/agreement/tables/{name}.tex{query}").content for name in GROUP_TABLES])
    figure = client.get(f"/p/p/agreement/figures/groups.svg{query}").text
    assert "north (n = 5)" in figure
    assert "Label “1”" in figure
    assert "Atlantis" not in figure


def test_command_and_api_agree_and_a_shared_read_token_gets_no_small_group(grouped_study):
    def fetch(path, **token_options):
        token = create_token(project=grouped_study.project, name="t", **token_options)
        url = f"/api/v1/projects/p/agreement/{path}/?by=annotator.region"
        return Client().get(url, headers={"Authorization": f"Bearer {token}"})

    output = StringIO()
    call_command("agreement", "p", "--by", "annotator.region", "--json", stdout=output)
    assert json.loads(output.getvalue()) == fetch("groups").json()
    for path in ("groups", "breakdown"):
        assert "Atlantis" in fetch(path, made_by=grouped_study.adam, can_write=True).text
        restricted_text = fetch(path, made_by=grouped_study.adam).text
        assert "north" in restricted_text
        assert "Atlantis" not in restricted_text


def test_holm_omits_attributes_that_cannot_be_significant(grouped_study):
    for index in range(6):
        grouped_study.project.annotators.filter(name=f"w{index + 2}").update(group="ab"[index // 3])
    tests = {test["by"]: test for test in get_comparison()["tests"]}
    assert (tests["group"]["can_be_significant"], tests["annotator.region"]["tested_dimensions"]) == (False, 2)
    assert get_comparison("group")["verdict"].startswith("The groups are too small for any result to be significant")


def test_reason_that_follows_the_groups_is_found(grouped_study):
    import_reasons()
    bias, sarcasm = get_comparison()["reasons"]
    assert (bias["reason"], bias["items"], bias["is_significant"]) == ("Personal_Bias", 12, True)
    assert (bias["share"]["value"], sarcasm["share"]["value"]) == pytest.approx((1, 0))
    text = get_visible_text(grouped_study.create_client(grouped_study.lea).get(GROUPS_URL))
    assert "The items labelled “Personal bias” split by region more than the other items do." in text


def test_a_reason_chosen_with_the_groups_votes_on_screen_is_not_checked_against_them(grouped_study):
    import_reasons()
    round = grouped_study.start_round(items=1, split_by="annotator.region")
    grouped_study.label_items(grouped_study.ana, round, "Personal_Bias")
    assert get_comparison()["reasons"][0]["items"] == 11
    assert "votes on screen: 1 item." in grouped_study.create_client(grouped_study.lea).get(GROUPS_URL).text


def test_items_and_reasons_that_a_lead_may_still_label_are_withheld(grouped_study):
    import_reasons()
    lead = grouped_study.lea
    grouped_study.start_round(lead, grouped_study.ana, items=12)
    assert [row["reason"] for row in get_comparison(viewer=lead)["reasons"]] == ["Sarcasm"]
    round = grouped_study.start_round(lead, grouped_study.ana, items=24, layer=grouped_study.votes)
    hidden_keys = set(round.slots.values_list("item__key", flat=True))
    comparison = get_comparison(viewer=lead)
    assert hidden_keys & DIVIDED_KEYS
    assert {row["item"] for row in comparison["divided_items"]} == DIVIDED_KEYS - hidden_keys
    assert comparison["groups"][0]["judgments"] == 5 * 24


def test_pilot_draws_the_items_that_split_the_groups(grouped_study):
    client = grouped_study.create_client(grouped_study.lea)
    url = client.get(GROUPS_URL).context["pilot_url"]
    data = {"name": "Divided", "seed": 1, "draw": "groups:annotator.region", "items": 12}
    client.post(url, data | {"people": [grouped_study.ana.pk, grouped_study.raj.pk]})
    round = Round.objects.get(name="Divided", layer__name="reasons")
    assert set(round.slots.values_list("item__key", flat=True)) == DIVIDED_KEYS
    assert "split most by the voters’ region" in client.get(f"/p/p/rounds/{round.pk}/").text


def test_methods_paragraph_reports_every_attribute_tried(grouped_study):
    selection = select_judgments(layer=grouped_study.votes)
    paragraph = build_methods_paragraph(selection)
    assert "by age (p = " in paragraph
    assert "region (p = 0.008, Holm-adjusted p = 0.016)." in paragraph
    assert "region" not in build_methods_paragraph(selection, include_groups=False)


@pytest.mark.parametrize(("labels", "shape"), [(("a", "b|c"), Shape.SET), (("1", "5"), Shape.SCALE)])
def test_other_shapes(db, labels, shape):
    import_votes(labels, shape=shape)
    import_attributes()
    study = Study(items=0)
    assert "Answers differ by region" in study.create_client(study.lea).get(GROUPS_URL).text
    north = get_comparison()["groups"][0]
    assert north.get("mean") == (pytest.approx(1 + 4 * north["label_shares"]["5"]) if shape == Shape.SCALE else None)


@pytest.mark.parametrize("shape", [Shape.SINGLE, Shape.SCALE])
def test_experiment_is_scored_against_each_groups_votes(db, fake_child, shape):
    import_votes(shape=shape)
    experiment = run_test_experiment(Study(items=0), "per-subtype")
    assert "groups" not in scoring.load_report(experiment)
    import_attributes()
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": True}
    scoring.rescore_experiment(experiment)
    assert scoring.detect_data_changes(experiment) == {"votes": False, "reasons": False}

    report = scoring.load_report(experiment)
    groups = {group["name"]: group for group in report["groups"] if group["by"] == "annotator.region"}
    assert list(groups) == ["north", "south"]
    evaluation = scoring.load_evaluation(experiment)
    [(setting, runs)] = evaluation.runs.items()
    answers = evaluation.slices.decode_answers(evaluation.slices.stack_probabilities(runs)[0])
    for name, voters in (("north", range(5)), ("south", range(5, 10))):
        pairs = list(zip(evaluation.slices.items, answers, strict=True))
        correct_count = sum(item.voters[f"w{voter}"] == answer for item, answer in pairs for voter in voters)
        assert groups[name]["votes"] == 60
        assert groups[name]["settings"][setting]["accuracy"]["mean"] == pytest.approx(correct_count / 60)
    assert ("Absolute error" in TABLES["groups"](report).header) == (shape == Shape.SCALE)


def test_demo_shows_a_role_that_explains_personal_bias(db):
    comparison = get_comparison("", _create_demo_project().slug)
    assert comparison["by"] == "annotator.role"
    assert comparison["adjusted_p_value"] < 0.05
    assert [row["reason"] for row in comparison["reasons"] if row["is_significant"]][:1] == ["Personal_Bias"]


@pytest.mark.once
def test_popquorn_matches_the_reference(db, corpora, expected):
    content = (corpora / "popquorn" / "offensiveness.csv").read_bytes()
    import_content(content, annotator="user_id", label=("offensiveness",), shape=Shape.SCALE)
    comparison = get_comparison("annotator.race")
    assert len(comparison["groups"]) == len(expected["popquorn"]["race"])
    for group in comparison["groups"]:
        actual = {name: group[name] for name in ("annotators", "judgments", "mean")}
        assert actual == pytest.approx(expected["popquorn"]["race"][group["name"]])
    p_values = {test["by"]: test["p_value"] for test in comparison["tests"]}
    assert p_values["annotator.race"] == pytest.approx(0.009, abs=0.003)
    assert p_values["annotator.gender"] == pytest.approx(0.47, abs=0.02)
