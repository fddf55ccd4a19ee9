"""Models against people: which answers are compared, and what a model's answers must not change."""

import json
from io import StringIO

import pytest
from django.core.management import call_command

from annotation.reports.model_tables import MODEL_TABLES
from annotation.workflow.adjudication import resolving
from annotation.workflow.guidelines import publishing
from annotation.workflow.projects import annotators
from annotation.workflow.rounds import lifecycle
from annotation.workflow.statistics import select_judgments, trends
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from tests.factories import (
    compare_models,
    get_agreement,
    get_layer,
    get_visible_text,
    import_content,
    import_model_answers,
    parse_csv_rows,
)
from tests.latex import compile_latex_tables
from tests.pages.routes import create_token_client

pytestmark = pytest.mark.usefixtures("db")
REASONS = ("Sarcasm", "Swearing", "Noise")


def import_people(item_count=40, people=("ana", "raj", "kim"), first_index=0, **options):
    """Everyone gives item i the reason at index i modulo 3."""
    indexes = range(first_index, first_index + item_count)
    rows = [f"t{index},{person},{REASONS[index % 3]}" for index in indexes for person in people]
    import_content("\n".join(["id,annotator,label", *rows]), **{"layer_name": "reasons"} | options)


def build_model_answers(item_count=40, offset=0):
    return {f"t{index}": REASONS[(index + offset) % 3] for index in range(item_count)}


def list_outcomes(layer):
    return list(get_layer(name=layer).outcomes.order_by("item").values())


@pytest.mark.parametrize("round_name", ["import", "llms"])
def test_models_are_compared_whichever_round_holds_their_answers(round_name):
    import_people()
    import_model_answers(build_model_answers(offset=1), "bad", round_name=round_name)
    import_model_answers(build_model_answers(), "good", round_name=round_name)
    good, bad = compare_models(layer="reasons")["models"]
    assert (good["name"], good["passes"], good["winning_rate"], good["with_people"]["kappa"]["value"]) == (
        ("good", True, 1, 1)
    )
    assert (bad["passes"], bad["advantage_probability"], bad["between_people"]["kappa"]["value"]) == (False, 0, 1)
    assert "as good as 0 of the 3 people tested" in bad["verdict"]
    assert "It failed the alternative annotator test (Calderon et al., 2025) against 3 annotators" in bad["methods"]
    assert bad["label_shares"] is None


def test_latest_answer_of_a_model_counts_unless_its_round_is_named():
    import_people()
    import_model_answers(build_model_answers(offset=1), round_name="first")
    import_model_answers(build_model_answers(), round_name="second")
    [latest] = compare_models(layer="reasons")["models"]
    [first] = compare_models(layer="reasons", round="first")["models"]
    assert (latest["rounds"], latest["passes"]) == (["first", "second"], True)
    assert (first["rounds"], first["passes"]) == (["first"], False)


def test_people_come_from_a_round_that_the_model_has_labelled():
    import_people(round_name="Pilot 1")
    import_people(first_index=40, round_name="Pilot 2")
    import_model_answers(build_model_answers())
    assert compare_models(layer="reasons")["rounds"] == ["Pilot 1"]
    [model] = compare_models(layer="reasons", round="Pilot 2")["models"]
    assert (model["items"], model["passes"], model["methods"]) == (0, None, "")
    assert "shares no item with the people" in model["verdict"]


def test_ranked_answers_are_compared_on_primaries_at_either_level():
    import_people()
    answers = {key: f"{answer}|No_context" for key, answer in build_model_answers().items()}
    import_model_answers(answers | {"t0": "Analogy|Sarcasm"})
    observed_agreements = [
        compare_models(layer="reasons", level=level)["models"][0]["with_people"]["observed_agreement"]["value"]
        for level in ("subtype", "category")
    ]
    assert observed_agreements == [39 / 40, 1]


def test_sets_get_partial_credit():
    rows = [f"t{index},{person},{('a|b', 'c|d')[index % 2]}" for index in range(30) for person in ("ana", "raj")]
    import_content("\n".join(["id,annotator,label", *rows]), shape=Shape.SET)
    import_model_answers({f"t{index}": "ac"[index % 2] for index in range(30)}, layer_name="votes")
    [model] = compare_models()["models"]
    # The MASI distance is 2/3 to the matching set and 1 to the other.
    assert model["with_people"]["kappa"]["value"] == pytest.approx(1 - (2 / 3) / (5 / 6))
    assert {row["key"]: row["recall"]["value"] for row in model["labels"]} == {"a": 1, "b": 0, "c": 1, "d": 0}


@pytest.mark.parametrize(
    ("item_count", "people", "missing"),
    [(12, ("ana", "raj"), "ana has the most, 12, and so lacks 18."), (40, ("ana",), "answers from two people.")],
)
def test_verdict_says_what_is_missing(item_count, people, missing):
    import_people(item_count, people)
    import_model_answers(build_model_answers(item_count))
    [model] = compare_models(layer="reasons")["models"]
    assert (model["winning_rate"], model["with_people"]["kappa"]["value"]) == (None, 1)
    assert model["verdict"].endswith(missing)


def test_anonymous_votes_are_never_a_tested_person():
    answers = {f"t{index}": ("no", "yes")[index % 2] for index in range(40)}
    entries = {key: {"text": key, "annotations": [label] * 3} for key, label in answers.items()}
    import_content(json.dumps(entries), "votes.json")
    import_model_answers(answers, layer_name="votes")
    [model] = compare_models()["models"]
    assert (model["annotators"], model["with_people"]["kappa"]["value"]) == ([], 1)
    assert "anonymous" in model["verdict"]
    import_content("\n".join(["id,annotator,label", *(f"{key},ana,{label}" for key, label in answers.items())]))
    [model] = compare_models()["models"]
    assert [(row["annotator"], row["items"]) for row in model["annotators"]] == [("ana", 40)]


def test_items_that_a_model_declined_are_counted():
    import_people()
    import_model_answers(build_model_answers())
    get_layer(name="reasons").rounds.get(name="llms").judgments.filter(item__key="t0").update(
        answer="", blind_answer=""
    )
    [model] = compare_models(layer="reasons")["models"]
    assert (model["items"], model["declined_items"]) == (39, 1)
    assert "no valid answer on 1 further item" in model["methods"]
    output = StringIO()
    call_command("agreement", "p", "--layer", "reasons", "--models", stdout=output)
    assert "gave no valid answer: 1." in output.getvalue()


def test_excluded_model_is_not_compared():
    import_people()
    import_model_answers(build_model_answers())
    annotators.exclude_annotator(annotator=get_layer(name="reasons").project.annotators.get(name="llm"), reason="Old")
    assert compare_models(layer="reasons")["models"] == []


@pytest.mark.parametrize("epsilon", [-0.1, 0.5, float("nan")])
def test_epsilon_is_validated(epsilon):
    import_people()
    with pytest.raises(UserError, match="epsilon must be between 0 and"):
        compare_models(layer="reasons", epsilon=epsilon)


@pytest.mark.parametrize("layer", ["votes", "reasons"])
@pytest.mark.parametrize("people", [("ana",), ("ana", "raj")])
@pytest.mark.parametrize("is_pilot", [False, True])
@pytest.mark.parametrize("round_name", ["import", "llms"])
def test_models_change_neither_peoples_agreement_nor_final_labels(layer, people, is_pilot, round_name):
    import_people(6, people, layer_name=layer)
    if is_pilot:
        lifecycle.set_is_pilot(round=get_layer(name=layer).rounds.get(), is_pilot=True)
    before = (get_agreement(layer=layer), list_outcomes(layer))
    for name in ("llm 1", "llm 2", "llm 3"):
        import_model_answers(build_model_answers(6, offset=1), name, layer_name=layer, round_name=round_name)
    assert (get_agreement(layer=layer), list_outcomes(layer)) == before


@pytest.mark.parametrize(("is_model_first", "expected"), [(False, ("", "incomplete")), (True, ("Sarcasm", ""))])
def test_only_an_earlier_model_round_decides_an_incomplete_item(study, is_model_first, expected):
    model_answers = {f"t{index}": "Sarcasm" for index in range(36)}
    if is_model_first:
        import_model_answers(model_answers)
    [item_id] = study.label_items(study.ana, study.start_round(items=1), "Noise")
    if not is_model_first:
        import_model_answers(model_answers)
    assert study.reasons.outcomes.values_list("final", "queue").get(item=item_id) == expected


@pytest.mark.parametrize("round_name", ["import", "llms"])
def test_overview_counts_no_model_among_the_voters(study, round_name):
    import_model_answers({"t0": "1", "t1": "0"}, layer_name="votes", round_name=round_name)
    assert "5gave 180 votes" in get_visible_text(study.create_client(study.lea).get("/p/p/"))


def test_model_does_not_reopen_a_decision(study):
    round = study.start_round(items=1)
    study.label_items(study.ana, round, "Noise")
    [item_id] = study.label_items(study.raj, round, "Sarcasm")
    study.adjudicate_item(item_id, "Noise")
    before = list_outcomes("reasons")
    import_model_answers({study.project.items.get(pk=item_id).key: "Swearing"})
    assert list_outcomes("reasons") == before


def test_decided_cases_count_only_for_a_model_that_did_not_see_them(study):
    import_people(36, ("kim", "lou"))
    import_model_answers(build_model_answers(36), "earlier", round_name="earlier")
    item = study.project.items.get(key="t0")
    resolving.add_edge_case(layer=study.reasons, resolution=study.adjudicate_item(item.pk, "Sarcasm"))
    publishing.publish_guideline(layer=study.reasons, guideline=study.reasons.draft_guideline)
    import_model_answers(build_model_answers(36), "later", round_name="later")
    results = compare_models(layer="reasons")["models"]
    assert {model["name"]: (model["items"], model["decided_cases"]) for model in results} == {
        "earlier": (36, 0),
        "later": (35, 1),
    }


def test_lead_sees_no_answer_on_an_item_that_they_may_still_label(study):
    import_people(36, ("kim", "lou"))
    import_model_answers(build_model_answers(36))
    hidden_items = [slot.item for slot in study.start_round(study.ana, study.lea, items=12).slots.all()]
    document = compare_models(layer="reasons", viewer=study.lea)
    assert (document["models"][0]["items"], document["withheld_items"]) == (24, 12)
    client = study.create_client(study.lea)
    text = "".join(client.get(f"/p/p/agreement/models/items/?layer=reasons&a={key}&b={key}").text for key in REASONS)
    assert text.count('href="/p/p/items/') - 3 == 24
    assert not any(f"/items/{item.pk}/" in text for item in hidden_items)


def test_peoples_round_is_not_ranked_against_a_model_round(study):
    import_people(36, ("kim", "lou"))
    for name in ("llm 1", "llm 2"):
        import_model_answers(build_model_answers(36, offset=1), name)
    comparison = trends.compare_agreement(select_judgments(layer=study.reasons), "round:import", "round:llms")
    assert comparison["verdict"].startswith("“llms” holds only models’ answers. Its agreement measures how alike")
    assert "sides" not in study.create_client(study.lea).get("/p/p/agreement/rounds/?layer=reasons").context


def test_page_downloads_and_endpoint(study):
    import_people(36, ("kim", "lou"))
    client = study.create_client(study.lea)
    assert "/agreement/models/" not in client.get("/p/p/agreement/?layer=reasons").text
    import_model_answers(build_model_answers(36, offset=1), "<b>small</b>")
    assert "/agreement/models/" in client.get("/p/p/agreement/?layer=reasons").text
    assert "/agreement/models/" not in client.get("/p/p/agreement/?layer=votes").text
    page = client.get("/p/p/agreement/models/?layer=reasons")
    assert "&lt;b&gt;small&lt;/b&gt; fails the alternative annotator test" in get_visible_text(page)
    assert "<b>small" not in page.text
    cell = client.get("/p/p/agreement/models/items/?layer=reasons&a=Sarcasm&b=Swearing")
    assert "12 items where a person chose Sarcasm" in get_visible_text(cell)
    [row] = parse_csv_rows(client.get("/p/p/agreement/tables/models.csv?layer=reasons&epsilon=0.2").content)
    assert (row["Winning rate"], row["Test"], row["Data"].endswith("Epsilon is 0.2.")) == ("0.0", "Fails", True)
    urls = [f"/p/p/agreement/tables/{name}.tex?layer=reasons" for name in MODEL_TABLES]
    compile_latex_tables([client.get(url).content for url in urls])
    for query in ("epsilon=x", "epsilon=2", "model=nobody"):
        assert client.get(f"/p/p/agreement/models/?layer=reasons&{query}").status_code == 404
    response = create_token_client(study).get("/api/v1/projects/p/agreement/models/?layer=reasons&epsilon=0.2")
    assert response.json() == compare_models(layer="reasons", epsilon=0.2)
