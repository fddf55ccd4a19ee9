"""Anonymous votes count toward the statistics of items, and toward nothing that needs to know the annotator."""

import json

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from annotation.models import Annotator, Item, Role, User
from annotation.workflow.experiments.snapshots import build_layer_snapshot
from annotation.workflow.exporting.dataset_card import _render_round_table
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.projects.credentials import create_token
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.statistics import advice, aggregates, breakdown, methods_text, select_judgments
from modeling.config import RecipeOptions
from modeling.recipes import get_recipe
from taxonomy.errors import UserError
from tests.factories import export_bytes, get_agreement, get_layer, get_visible_text, import_content, parse_csv_rows

pytestmark = pytest.mark.usefixtures("db")

VOTES = "aab bbb ab aaab"
NAMED_VOTES = "id,annotator,label\n0,ana,a\n0,raj,b\n1,ana,b\n1,raj,b\n2,ana,a\n2,raj,a"


def build_file(votes):
    """`votes` has a word for each item, and a letter for each of its votes."""
    entries = {index: {"text": f"Text {index}", "annotations": list(word)} for index, word in enumerate(votes.split())}
    return json.dumps(entries).encode()


def import_votes(votes=VOTES, **options):
    return import_content(build_file(votes), "votes.json", **options)


def get_vote_words(project="p"):
    counts = get_layer(project).outcomes.order_by("item__key").values_list("votes", flat=True)
    return " ".join("".join(label * count for label, count in sorted(votes.items())) for votes in counts)


def test_coefficients_equal_those_of_named_votes_without_pairs():
    report = import_votes()
    rows = [
        f"{item},T{item},w{voter},{label}"
        for item, word in enumerate(VOTES.split())
        for voter, label in enumerate(word)
    ]
    import_content("\n".join(["id,text,annotator,label", *rows]), project="named")
    anonymous, named = get_agreement(), get_agreement("named")
    assert report.format_summary() == "Imported 4 new items and 12 anonymous votes in the layer “votes”."
    assert (anonymous["coefficients"], anonymous["levels"]) == (named["coefficients"], named["levels"])
    assert (anonymous["annotators"], anonymous["anonymous_judgments"], anonymous["pairs"]) == (0, 12, [])
    assert "need to know who voted" in anonymous["anonymous_note"]
    assert "anonymous_note" not in named


def test_statistics_of_annotators_are_empty():
    import_votes()
    selection = select_judgments(layer=get_layer())
    assert aggregates.compute_competences(selection) == []
    assert breakdown.compute_breakdown(selection, "annotator") == []
    assert advice.find_annotator_clusters(selection)["annotators"] == []
    labels = aggregates.compute_aggregated_labels(selection)[0]["labels"]
    assert labels == {"majority": "a", "dawid_skene": None, "mace": None}
    assert "the number of annotators is unknown" in methods_text.build_methods_paragraph(selection)
    assert "| 4 | unknown | 12 |" in _render_round_table(ExportScope(get_layer(), privacy=PrivacyOptions()))


def test_mixed_layer_compares_identified_annotators_only():
    import_votes()
    import_content(NAMED_VOTES)
    import_content(NAMED_VOTES, project="named")
    mixed, named = (select_judgments(layer=get_layer(project)) for project in ("p", "named"))
    assert get_vote_words() == "aaabb bbbbb aaab aaab"
    assert (mixed.agreement_document["annotators"], mixed.agreement_document["judgments"]) == (2, 18)
    assert mixed.agreement_document["pairs"] == named.agreement_document["pairs"]
    assert aggregates.compute_competences(mixed) == aggregates.compute_competences(named)
    assert breakdown.compute_breakdown(mixed, "annotator") == breakdown.compute_breakdown(named, "annotator")
    assert "2 annotators gave 6; the rest are anonymous" in methods_text.build_methods_paragraph(mixed)


def test_annotator_with_only_anonymous_peers_has_no_competence():
    import_votes()
    import_content("id,annotator,label\n0,ana,b\n1,ana,a")
    assert aggregates.compute_competences(select_judgments(layer=get_layer())) == []


def test_same_votes_in_another_order_are_not_doubled():
    import_votes()
    report = import_votes("baa bbb ba abaa bb")
    assert (report.known_judgments, report.new_judgments, get_vote_words()) == (12, 2, f"{VOTES} bb")


@pytest.mark.parametrize("votes", ["abb bbb ab aaab", "aabb bbb ab aaab", "aa bbb ab aaab"])
def test_other_votes_are_refused_then_replace_with_update_and_are_undone(votes):
    import_votes()
    with pytest.raises(UserError, match=r"differ from the stored ones on 1 item\..*--round.*--update"):
        import_votes(votes)
    report = import_votes(votes, update=True)
    assert get_vote_words() == votes
    assert import_votes(votes).new_judgments == 0
    undo_import(transfer=report.transfer)
    assert get_vote_words() == VOTES


def test_rounds_add_up_and_undo_removes_the_placeholders():
    import_votes()
    report = import_votes("b a", round_name="second")
    assert (get_vote_words(), get_agreement()["judgments"]) == ("aabb abbb ab aaab", 14)
    undo_import(transfer=report.transfer)
    assert Annotator.objects.count() == 4


def test_two_files_with_other_votes_on_one_item_are_refused():
    with pytest.raises(UserError, match=r"two\.json.*other anonymous votes on 1 item.*--round"):
        import_files(project_name="p", files=[("one.json", build_file("aab")), ("two.json", build_file("ab"))])


def test_file_cannot_name_a_placeholder():
    import_votes()
    with pytest.raises(UserError, match="reserved for anonymous votes"):
        import_content("id,annotator,label\n0,(anonymous 1),a")


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_export_names_no_annotator_and_imports_again(file_format):
    import_votes()
    import_votes("b a", round_name="second")
    import_content(NAMED_VOTES)
    assert {row["annotator"] for row in parse_csv_rows(export_bytes())} == {"", "ana", "raj"}
    content = export_bytes(file_format=file_format)
    import_content(content, f"export.{file_format}", project="copy")
    assert get_agreement("copy") == get_agreement() | {"project": "copy"}
    assert import_content(content, f"export.{file_format}").new_judgments == 0


@pytest.mark.parametrize(("content", "file_format"), [("wide", "csv"), ("judgments", "lewidi")])
def test_exports_that_name_each_annotator_are_refused(content, file_format):
    import_votes()
    with pytest.raises(UserError, match="has anonymous votes"):
        export_bytes(content=content, file_format=file_format)


def test_recipes_get_the_votes_but_no_voters():
    import_votes(" ".join(["aab", "bbb"] * 20))
    snapshot = build_layer_snapshot(get_layer().project)
    assert (snapshot.examples[0].votes, snapshot.examples[0].voters) == ({"a": 2, "b": 1}, {})
    names = {setting.name for setting in get_recipe("soft-labels").plan_settings(snapshot, RecipeOptions())}
    assert "Soft labels" in names
    assert names.isdisjoint({"Dawid–Skene", "MACE"})
    with pytest.raises(UserError, match="Anonymous votes do not say who voted"):
        get_recipe("annotator-aware").plan_settings(snapshot, RecipeOptions())


def test_pages_and_command_say_why_and_show_no_placeholder(capsys):
    import_votes()
    layer = get_layer()
    user = User.objects.create(username="adam")
    add_member(project=layer.project, user=user, role=Role.ADMIN)
    client = Client()
    client.force_login(user)
    for route in ("agreement", "annotators"):
        assert "need to know who voted" in get_visible_text(client.get(reverse(route, args=["p"])))
    urls = [
        reverse("overview", args=["p"]),
        reverse("item", args=["p", Item.objects.first().pk]),
        reverse("round", args=["p", layer.rounds.get().pk]),
    ]
    for url in urls:
        text = get_visible_text(client.get(url))
        assert "anonymous" in text.lower()
        assert "(anonymous " not in text
    assert (
        client.get(reverse("annotator", args=["p", Annotator.objects.filter(is_anonymous=True)[0].pk])).status_code
        == 404
    )
    client = Client(headers={"Authorization": f"Bearer {create_token(project=layer.project, name='t')}"})
    assert [row["name"] for row in client.get("/api/v1/projects/p/annotators/").json()["results"]] == ["adam"]
    assert {row["annotator"] for row in client.get("/api/v1/projects/p/judgments/").json()["results"]} == {None}
    call_command("agreement", "p")
    assert "4 items, 12 anonymous votes.\nThe votes are anonymous" in capsys.readouterr().out
