"""A form that is submitted twice takes effect once."""

import re

import pytest
from django.test import Client

from annotation.models import Comment, Invitation, Member, Role, Token
from annotation.workflow.projects import credentials


def get_csrf_field(client, url):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]}


@pytest.mark.parametrize(
    ("url", "fields", "model"),
    [("/p/p/members/", {"role": Role.LEAD}, Invitation), ("/p/p/tokens/", {"name": "t"}, Token)],
)
def test_reloading_creates_no_second_secret_and_a_new_page_does(study, url, fields, model):
    client = study.create_client(study.adam)
    form = fields | get_csrf_field(client, url)
    assert client.post(url, form).status_code == 201
    assert "had already been sent" in client.post(url, form, follow=True).text
    assert model.objects.count() == 1
    client.post(url, fields | get_csrf_field(client, url))
    assert model.objects.count() == 2


def test_resubmitted_form_redirects_to_the_first_result(study):
    round = study.start_round(items=1)
    study.label_items(study.ana, round, "Noise")
    [item_id] = study.label_items(study.raj, round, "Sarcasm")
    client = study.create_client(study.lea)
    page_url = f"/p/p/adjudication/reasons/{item_id}/"
    form = {"action": "comment", "text": "Why?"} | get_csrf_field(client, page_url)
    assert [client.post(f"{page_url}act/", form).url for _ in range(2)] == [f"{page_url}?show=conflict"] * 2
    assert Comment.objects.count() == 1


def test_invalid_form_shows_its_errors_again(study):
    client = study.create_client(study.adam)
    form = {"name": ""} | get_csrf_field(client, "/p/p/tokens/")
    assert all("This field is required" in client.post("/p/p/tokens/", form).text for _ in range(2))


def test_repeating_create_account_signs_in_with_the_right_password_only(study):
    url = f"/join/{credentials.create_invitation(project=study.project, role=Role.LEAD)}/"
    form = {"username": "new", "password1": "a long password", "password2": "a long password"}
    Client().post(url, form)
    assert Client().post(url, form, follow=True).redirect_chain[-1] == ("/p/p/", 302)
    assert Client().post(url, form | {"password1": "another password"}).status_code == 404
    assert Member.objects.filter(role=Role.LEAD).count() == 2
