import re

import pytest

from annotation.models import Item
from annotation.workflow.projects.project_setup import create_project
from tests.factories import get_visible_text, import_content

PAGES = ["", "rounds/", "rounds/new/", "agreement/", "adjudication/reasons/", "experiments/", "export/"]
PAGES += ["history/", "questions/", "rounds/new/?kind=practice", "items/", "experiments/new/"]
PAGES += [f"agreement/{tab}/" for tab in ("fixes", "breakdown", "annotators", "labels", "rounds", "report")]


@pytest.mark.parametrize("page", PAGES)
def test_empty_project_pages_show_an_empty_state(study, page):
    create_project(name="empty", admin=study.adam.user)
    text = study.create_client(study.adam).get(f"/p/empty/{page}").text
    assert ('class="empty"' if page else "Import files") in text


@pytest.mark.parametrize("page", ["experiments/", "experiments/new/"])
@pytest.mark.parametrize(
    ("file", "heading"),
    [
        ("", "No texts to train on"),
        ("id,annotator,label\nx,a,yes", "No texts to train on"),
        ("id,text\nx,A text", "No labels to train on"),
        ("id,text,annotator,label\nx,A text,a,yes", "New experiment"),
    ],
)
def test_an_experiment_is_offered_only_with_labelled_texts(study, page, file, heading):
    create_project(name="young", admin=study.adam.user)
    if file:
        import_content(file, project="young")
    text = study.create_client(study.adam).get(f"/p/young/{page}").text
    assert heading in text
    assert ("New experiment" in text) != ("Import files" in text)


def test_comments_are_not_invited_twice(study):
    round = study.start_round(items=1)
    study.label_items(study.ana, round, "Noise")
    [item] = study.label_items(study.raj, round, "Sarcasm")
    client, page = study.create_client(study.lea), f"/p/p/adjudication/reasons/{item}/"
    assert 'value="invite"' in client.get(page).text
    client.post(f"{page}act/", {"action": "invite"})
    assert 'value="invite"' not in client.get(page).text


def test_project_list_is_sorted_case_insensitively(study):
    for name in ("Zebra", "apple"):
        create_project(name=name, admin=study.adam.user)
    memberships = study.create_client(study.adam).get("/").context["memberships"]
    assert [member.project.name for member in memberships] == ["apple", "p", "Zebra"]


def test_user_text_is_escaped(study):
    payload = "<img src=x onerror=alert(1)>"
    import_content(
        f"id,text,annotator,label\nx,{payload},{payload},{payload}\nx,{payload},b,c", layer_name="l", round_name=payload
    )
    item = Item.objects.get(key="x").pk
    for page in ("rounds/", "agreement/?layer=l", "guideline/l/", "adjudication/l/", f"adjudication/l/{item}/"):
        text = study.create_client(study.lea).get(f"/p/p/{page}").text
        assert "&lt;img src=x" in text
        assert "<img src=x" not in text


def test_experiment_pages_warn_when_no_worker_is_running(study):
    client = study.create_client(study.lea)
    form = {"recipe": "per-subtype", "preset": "tfidf"}
    for page in (client.get("/p/p/experiments/new/"), client.post("/p/p/experiments/new/", form, follow=True)):
        assert "No worker is running" in page.text
        assert "dissensus worker" in page.text


def test_row_count_is_capped_and_every_page_is_reachable(study, monkeypatch):
    monkeypatch.setattr("annotation.views.paging.DEFAULT_COUNT_LIMIT", 30)
    client = study.create_client(study.lea)
    first, last = (get_visible_text(client.get(f"/p/p/items/?page={number}")) for number in (1, 2))
    assert "30+ items" in first
    assert "Page 1 Next" in first
    assert "36 items" in last
    assert "Page 2 of 2" in last
    assert "Next" not in last


def test_models_page_says_when_only_models_have_answered(study):
    import_content("id,annotator,label\nt2,gpt,Sarcasm", layer_name="reasons", round_name="gpt", by_model=True)
    study.start_round()
    client = study.create_client(study.lea)
    url = "/p/p/agreement/models/?layer=reasons"
    assert "No people’s answers to compare with" in client.get(url).text
    import_content("id,annotator,label\nt2,kim,Sarcasm", layer_name="reasons")
    assert "gpt cannot take the alternative annotator test yet" in client.get(url).text


def test_import_of_attributes_alone_is_summarized_as_such(study):
    report = import_content("annotator,age\nw0,30\nw1,41")
    assert report.format_summary() == "Imported the attributes of 2 annotators."


def test_round_form_opens_more_options_only_for_an_error_or_a_value_in_them(study):
    client = study.create_client(study.lea)
    url = "/p/p/rounds/new/?kind=main"

    def is_open(response):
        return "open" in re.search(r"<details([^>]*)>\s*<summary>More options", response.text)[1]

    assert not is_open(client.get(url))
    assert not is_open(client.post(url, {"name": "Main", "seed": 1}))
    assert is_open(client.post(url, {"name": "Main", "seed": "x"}))
    assert is_open(client.post(url, {"name": "Main", "seed": 1, "item_limit": 3}))
