"""A form keeps the user's selections through an error."""

from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.models import Project
from annotation.views.importing.choices import encode_choice
from tests.factories import Study

EXPERIMENT_URL = "/p/p/experiments/new/"
ESTIMATE_URL = "/p/p/experiments/new/forecast/"
EXPERIMENT_FIELDS = {"recipe": "training-mix", "preset": "tfidf"}


class InputParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values = {}

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if tag == "input" and (attributes.get("type") == "hidden" or "checked" in attributes):
            self.values.setdefault(attributes["name"], []).append(attributes.get("value"))


def get_submitted_values(response, *names):
    """Return the values that a browser would submit for the hidden inputs and checkboxes in `names`."""
    parser = InputParser()
    parser.feed(response.text)
    return {name: parser.values.get(name, []) for name in names}


@pytest.mark.parametrize("invalid_fields", [{"seeds": "0"}, {"layer": "reasons"}], ids=["field error", "user error"])
@pytest.mark.parametrize(("method", "url"), [("get", ESTIMATE_URL), ("post", EXPERIMENT_URL)])
def test_unchecked_settings_stay_unchecked_after_an_error(study, method, url, invalid_fields):
    client = study.create_client(study.lea)
    offered = get_submitted_values(client.get(ESTIMATE_URL, EXPERIMENT_FIELDS), "offered")["offered"]
    expected = {"offered": offered, "setting": offered[1:2]}
    assert len(offered) == 2

    response = getattr(client, method)(url, EXPERIMENT_FIELDS | expected | invalid_fields)
    assert response.context["form"].errors
    assert get_submitted_values(response, "offered", "setting") == expected
    assert get_submitted_values(client.get(ESTIMATE_URL, EXPERIMENT_FIELDS | expected), *expected) == expected


def test_no_experiment_starts_with_every_setting_unchecked(study):
    client = study.create_client(study.lea)
    values = get_submitted_values(client.get(ESTIMATE_URL, EXPERIMENT_FIELDS), "offered")
    response = client.get(ESTIMATE_URL, EXPERIMENT_FIELDS | values)
    for _ in range(2):
        assert "Tick at least one setting" in response.text
        values = get_submitted_values(response, "offered", "setting")
        response = client.post(EXPERIMENT_URL, EXPERIMENT_FIELDS | values)
    assert not study.project.experiments.exists()


def test_import_choices_stay_selected_after_an_error(db):
    study = Study()
    client = study.create_client(study.adam)
    file = SimpleUploadedFile("new.csv", b"id,text,secret,annotator,label\nn1,Hello,x,gpt,1")
    url = client.post("/p/p/import/", {"files": file}).url
    expected = {
        "column": [encode_choice("secret", "ignore")],
        "match": [encode_choice("1", "0")],
        "model": [encode_choice("gpt", "model")],
    }
    response = client.post(url, expected | {"shape": "unknown", "column": ["", "{", *expected["column"]]})
    assert response.context["error_message"]
    assert get_submitted_values(response, *expected) == expected
    assert "Column “secret”: Leave out" in response.text
    assert not Project.objects.get().items.filter(key="n1").exists()
