"""Retest rounds, and people's agreement with themselves."""

import io
import json
import random

import pytest
from django.core.management import call_command
from sklearn.metrics import cohen_kappa_score

from annotation.workflow import statistics
from annotation.workflow.adjudication import referrals
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.items import text_erasure
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.projects.layers import update_layer
from annotation.workflow.rounds import lifecycle, participation, retests
from annotation.workflow.statistics.methods_text import build_methods_paragraph
from annotation.workflow.statistics.retest import compute_retest
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from tests.factories import (
    export_bytes,
    get_agreement,
    get_final_labels,
    get_layer,
    get_visible_text,
    import_content,
    parse_csv_rows,
)
from tests.latex import compile_latex_tables
from tests.pages.routes import create_token_client
from tests.workflow.test_anonymous_votes import import_votes

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def pilot(study):
    round = study.start_round()
    round.item_ids = study.label_items(study.ana, round, "Sarcasm", "Sarcasm", "Noise", "Noise")
    study.label_items(study.raj, round, "Sarcasm", "Analogy", "Analogy", "Noise")
    return round


def start_retest(source, *members, item_count=4):
    round = retests.start_retest(source=source, name="Retest", item_count=item_count, members=members, seed=1)
    round.participants.update(is_briefed=True)
    return round


def answer_retest(study, member, retest, labels_by_item):
    for item_id in study.claim_items(member, retest, count=10).item_ids:
        study.save_answer(member, retest, item_id, [labels_by_item[item_id]])


def get_retest(a, b, layer="votes", project="p"):
    return compute_retest(statistics.select_judgments(layer=get_layer(project, layer)), a, b)


def import_answers(round_name, answers, **options):
    rows = [f"{item},Text {item},{annotator},{label}" for (item, annotator), label in answers.items()]
    import_content("\n".join(["id,text,annotator,label", *rows]), round_name=round_name, **options)


def test_retest_reports_self_agreement_and_decides_nothing(study, pilot):
    def get_other_results():
        return get_agreement(layer="reasons"), export_bytes(layer="reasons", content="soft")

    before = get_other_results()
    form = {"item_count": 4, "name": "Retest", "seed": 1, "people": [study.ana.pk, study.raj.pk]}
    lea = study.create_client(study.lea)
    lea.post(f"/p/p/rounds/{pilot.pk}/retest/", form)
    retest = study.reasons.rounds.get(kind="retest")
    retest.participants.update(is_briefed=True)
    answer_retest(
        study, study.ana, retest, dict(zip(pilot.item_ids, ["Sarcasm", "Sarcasm", "Noise", "Noise"], strict=True))
    )
    answer_retest(study, study.raj, retest, dict.fromkeys(pilot.item_ids, "Analogy"))
    assert get_other_results() == before
    assert not retest.slots.filter(missing__gt=0).exists()

    document = get_retest("Retest", "Pilot 1", "reasons")
    assert (document["rounds"], document["pairs"], document["observed_agreement"]) == (["Pilot 1", "Retest"], 8, 0.75)
    assert {row["name"]: row["observed_agreement"] for row in document["annotators"]} == {"ana": 1, "raj": 0.5}
    assert (document["with_others"]["observed_agreement"]["value"], document["stable_share"]["value"]) == (0.5, 0.5)

    sentence = "2 annotators repeated 8 of their judgments of “Pilot 1”; they gave the same answer in 75.0%"
    assert sentence in build_methods_paragraph(statistics.select_judgments(layer=study.reasons))
    assert sentence in get_visible_text(lea.get("/p/p/agreement/annotators/?layer=reasons"))
    rows = parse_csv_rows(lea.get("/p/p/agreement/tables/retest.csv?layer=reasons").content)
    assert [(row["Annotator"], row["Same as self"]) for row in rows[:2]] == [
        ("Everyone, pooled", "0.75"),
        ("raj", "0.5"),
    ]
    compile_latex_tables([lea.get("/p/p/agreement/tables/retest.tex?layer=reasons").content])
    assert "With themselves" in lea.get("/p/p/agreement/figures/retest.svg?layer=reasons").text

    import_content(export_bytes(layer="reasons"), project="copy")
    assert get_final_labels("copy", "reasons") == get_final_labels(layer="reasons")
    assert get_retest("Pilot 1", "Retest", "reasons", "copy")["observed_agreement"] == 0.75


def test_each_person_gets_only_their_own_items(study):
    main_round = study.start_round(items=6, kind="main", judgments_wanted=1)
    ana_items = study.label_items(study.ana, main_round, *["Noise"] * 4)
    raj_items = study.label_items(study.raj, main_round, "Noise", None)
    retest = start_retest(main_round, study.ana, study.raj, item_count=3)
    assert dict(retest.participants.values_list("annotator__name", "share")) == {"ana": 3, "raj": 1}
    assert study.claim_items(study.raj, retest, count=10) == (raj_items[:1], "done")
    assert set(get_hidden_item_ids(study.raj, study.reasons)) == set(raj_items[:1])
    with pytest.raises(UserError, match="not handed to you"):
        study.save_answer(study.raj, retest, ana_items[0], ["Noise"])
    with pytest.raises(UserError, match="drawn for each person"):
        participation.add_participant(round=retest, member=study.lea)

    participation.remove_participant(round=retest, member=study.ana)
    assert retest.slots.count_missing_by_round().total() == 1
    participation.add_participant(round=retest, member=study.ana)
    with write_archive(project=study.project).file as file:
        copied_retest = load_archive(file=file, name="copy").layers.get(name="reasons").rounds.get(kind="retest")
    assert copied_retest.participants.get(annotator__name="ana").claims.count() == 3
    assert copied_retest.sample["same_as"] == copied_retest.layer.rounds.get(kind="main").pk
    assert set(study.label_items(study.ana, retest, "Noise", None, "Noise")) < set(ana_items)
    assert retest.slots.count_missing_by_round().total() == 1


def test_earlier_answers_are_hidden_until_the_retest_closes(study, pilot):
    def list_visible_item_ids():
        history = {judgment.item_id for judgment in ana.get(f"/p/p/history/?round={pilot.pk}").context["page"]}
        state = ana.get(f"/p/p/rounds/{pilot.pk}/label/?item={retested_id}").context["state"]
        examples = {example["item"] for examples in state["examples"].values() for example in examples}
        return history, {card["item"] for card in state["earlier"]}, examples

    ana = study.create_client(study.ana)
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=pilot.item_ids[1])
    assert retests.get_retestable_judgments(pilot, study.ana).count() == 3
    retest = start_retest(pilot, study.ana, item_count=1)
    retested_id = retest.slots.get().item_id
    other_ids = set(pilot.item_ids) - {retested_id}
    assert list_visible_item_ids() == (other_ids, other_ids, other_ids)

    study.label_items(study.ana, retest, "Swearing")
    assert list_visible_item_ids()[:2] == (other_ids, other_ids)
    assert study.save_answer(study.ana, retest, retested_id, ["Analogy"], revision=1).blind_answer == "Analogy"

    lifecycle.set_round_state(round=retest, is_open=False)
    assert list_visible_item_ids()[:2] == (set(pilot.item_ids), set(pilot.item_ids))
    lifecycle.set_round_state(round=retest, is_open=True)
    assert study.save_answer(study.ana, retest, retested_id, ["Noise"], revision=2).blind_answer == "Analogy"


def test_lead_is_retested_only_on_items_that_nobody_else_labelled(study):
    main_round = study.start_round(study.lea, study.ana, items=2, kind="main", judgments_wanted=2)
    shared_id, own_id = study.label_items(study.lea, main_round, "Noise", "Swearing")
    assert study.label_items(study.ana, main_round, "Noise") == [shared_id]
    retest = start_retest(main_round, study.lea)
    lea = study.create_client(study.lea)
    assert "Swearing" not in lea.get(f"/p/p/items/{own_id}/").text
    assert lea.get(f"/p/p/adjudication/reasons/{own_id}/").status_code == 404
    assert study.label_items(study.lea, retest, "Noise") == [own_id]
    assert study.save_answer(study.lea, retest, own_id, ["Swearing"], revision=1).blind_answer == "Noise"
    assert get_retest(main_round.name, "Retest", "reasons")["observed_agreement"] == 0


def test_erased_item_leaves_the_retest(study, pilot):
    retest = start_retest(pilot, study.ana)
    text_erasure.erase_items(project=study.project, keys=[study.project.items.get(pk=pilot.item_ids[0]).key])
    assert set(study.claim_items(study.ana, retest, count=10).item_ids) == set(pilot.item_ids[1:])
    assert study.get_participant(study.ana, retest).share == 3


def test_two_imported_rounds_match_scikit_learn_on_the_command_line_and_the_api(study):
    generator = random.Random(0)
    first = {(f"t{item}", f"r{person}"): generator.randint(1, 5) for item in range(30) for person in range(4)}
    # The first person is missing from the second round, so that the two rounds number their annotators differently.
    second = {key: min(label + generator.randint(0, 1), 5) for key, label in first.items() if key[1] != "r0"}
    for name, answers in (("one", first), ("two", second)):
        rows = [f"{item},{annotator},{label}" for (item, annotator), label in answers.items()]
        import_content(
            "\n".join(["id,annotator,label", *rows]), round_name=name, layer_name="rating", shape=Shape.SCALE
        )
    output = io.StringIO()
    call_command("agreement", "p", "--layer=rating", "--retest", "one", "two", "--json", stdout=output)
    document = json.loads(output.getvalue())
    first_labels = [first[key] for key in second]
    assert document["observed_agreement"] == pytest.approx(sum(first[key] == second[key] for key in second) / 90)
    expected_kappa = cohen_kappa_score(first_labels, list(second.values()), weights="quadratic")
    assert document["with_self"]["kappa"]["value"] == pytest.approx(expected_kappa)
    assert [row["name"] for row in document["annotators"]] == ["r1", "r2", "r3"]

    client = create_token_client(study)
    assert client.get("/api/v1/projects/p/agreement/retest/?layer=rating&a=one&b=two").json() == document
    assert client.get("/api/v1/projects/p/agreement/retest/?layer=rating&a=one&b=one").status_code == 400

    update_layer(layer=get_layer(name="rating"), label_map={"low": ["1", "2"], "high": ["3", "4", "5"]})
    expected_share = sum((first[key] > 2) == (second[key] > 2) for key in second) / 90
    assert get_retest("one", "two", "rating")["observed_agreement"] == pytest.approx(expected_share)


def test_imported_round_marked_as_a_retest_stops_replacing_votes():
    import_answers("one", {(1, "x"): "a", (1, "y"): "a", (1, "z"): "b"})
    import_answers("two", {(1, "x"): "b", (1, "y"): "a"})
    assert get_final_labels() == {"1": "b"}
    lifecycle.mark_as_retest(round=get_layer().rounds.get(name="two"))
    assert get_final_labels() == {"1": "a"}
    assert "repeated 2 of their judgments of “one”" in build_methods_paragraph(
        statistics.select_judgments(layer=get_layer())
    )


def test_anonymous_votes_form_no_pairs():
    for round_name in ("one", "two"):
        import_votes(round_name=round_name)
    document = get_retest("one", "two")
    assert (document["pairs"], document["observed_agreement"], document["annotators"]) == (0, None, [])
