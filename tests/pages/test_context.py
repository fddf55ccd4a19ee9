import json

import pytest

from annotation.models import Item
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.items.item_context import load_item_contexts
from taxonomy import loaders
from tests.factories import Study, export_bytes, get_agreement, get_layer, import_content


def load_context(key, project="p"):
    item = Item.objects.get(project__slug=project, key=key)
    return load_item_contexts([item])[item.pk][:2]


def test_context_contains_adjacent_items_of_the_same_document(db):
    import_content("id,text,document,position,label\nb,Two,d,2,x\nc,Three,d,3,x\na,One,d,1,x\nz,Else,e,2,x")
    import_content(export_bytes(), project="q")
    assert load_context("b") == load_context("b", "q") == (["One"], ["Three"])
    assert load_context("z") == ([], [])


def test_context_contains_the_parent_post_and_adjacent_rows_of_the_same_file(db):
    import_content("text,parent\nOne,\nTwo,The post\n", "f.csv")
    import_content("text\nElse\n", "g.csv")
    assert (load_context("f/2"), load_context("g/1")) == ((["One", "The post"], []), ([], []))


def test_dialogue_turns_are_imported_as_separate_texts(db):
    import_content(
        json.dumps({"id": 1, "dialogue": [{"speaker": "A", "text": "Hi"}, {"speaker": "A", "text": "Hi?"}]}), "f.jsonl"
    )
    assert Item.objects.get().texts == [["1. A", "Hi"], ["2. A", "Hi?"]]


@pytest.mark.parametrize("shows_votes", [True, False])
def test_vote_split_is_sent_only_if_the_round_shows_votes(study, shows_votes):
    page = study.create_client(study.ana).get(f"/p/p/rounds/{study.start_round(shows_votes=shows_votes).pk}/label/")
    assert ("Votes:" in page.text) == shows_votes


def test_news_corpus_supports_pilot_rounds_with_and_without_context(db, corpora):
    files = [(path.name, path.read_bytes()) for path in sorted(corpora.glob("newssd/*.csv"))]
    report = import_files(
        project_name="p", files=files, options=ImportOptions(scheme=loaders.load_guideline("subjectivity"))
    )
    assert (report.new_items, report.new_judgments, get_layer().guideline.positive) == (1049, 1049, "SUBJ")
    study = Study(items=0)
    lea = study.create_client(study.lea)
    form_data = {"items": 20, "seed": 1}
    assert lea.get("/p/p/").context["next_step"].title == "Pilot the guideline"
    lea.post(
        "/p/p/rounds/new/", form_data | {"name": "With", "people": [study.ana.pk, study.raj.pk], "shows_context": "on"}
    )
    first_round = study.votes.rounds.get(name="With")
    lea.post(
        f"/p/p/rounds/new/?same_as={first_round.pk}",
        form_data | {"name": "Without", "people": [study.lea.pk, study.adam.pk]},
    )
    second_round = study.votes.rounds.get(name="Without")
    assert set(first_round.slots.values_list("item")) == set(second_round.slots.values_list("item"))
    for round, members in ((first_round, (study.ana, study.raj)), (second_round, (study.lea, study.adam))):
        for member in members:
            cards = study.create_client(member).get(f"/p/p/rounds/{round.pk}/label/").context["state"]["cards"]
            assert {'class="context"' in card["html"] for card in cards} == {round == first_round}
            study.label_items(member, round, "OBJ", "SUBJ")
        assert get_agreement(round=round.name)["coefficients"]["fleiss_kappa"]["value"] == 1
    assert get_agreement()["rounds"] == ["Without"]
