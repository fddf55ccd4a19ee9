"""Passwords, roles, removal, throttling and the audit log."""

import re

import pytest
from django.core.cache import cache
from django.test import Client

from annotation.models import Role, User
from annotation.workflow.importing.undo import undo_import
from annotation.workflow.projects import annotators, credentials, members
from annotation.workflow.projects.project_setup import add_member
from taxonomy.errors import UserError
from tests.factories import Study, export_bytes, import_content

OLD_PASSWORD = "a long password"
NEW_PASSWORD = "another long one"
NEW_PASSWORD_FIELDS = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}


def post_sign_in(name, password, **extra):
    return Client().post("/sign-in/", {"username": name, "password": password}, **extra).status_code


def post_member_action(study, member, action, **fields):
    return study.create_client(study.adam).post(f"/p/p/members/{member.pk}/", {"action": action, **fields}, follow=True)


def create_reset_link(study, member):
    match = re.search(r"/reset/[^\"]+", post_member_action(study, member, "reset").text)
    return match and match[0]


def redeem_reset_link(link):
    client = Client()
    form = client.get(link, follow=True)
    return form.status_code == 200 and client.post(form.request["PATH_INFO"], NEW_PASSWORD_FIELDS).status_code == 302


def test_password_change_requires_the_old_password_and_ends_other_sessions(study):
    current_client, other_client = study.create_client(study.ana), study.create_client(study.ana)
    assert current_client.post("/password/", NEW_PASSWORD_FIELDS | {"old_password": "wrong"}).status_code == 200
    current_client.post("/password/", NEW_PASSWORD_FIELDS | {"old_password": OLD_PASSWORD})
    assert (current_client.get("/p/p/").status_code, other_client.get("/p/p/").status_code) == (200, 302)
    assert (post_sign_in("ana", OLD_PASSWORD), post_sign_in("ana", NEW_PASSWORD)) == (200, 302)


def test_reset_link_is_single_use(study):
    link = create_reset_link(study, study.ana)
    assert (redeem_reset_link(link), redeem_reset_link(link), post_sign_in("ana", NEW_PASSWORD)) == (True, False, 302)


def test_admin_cannot_reset_an_account_shared_with_another_project(study):
    earlier_link = create_reset_link(study, study.ana)
    add_member(project=Study("q", 6).project, user=study.ana.user, role=Role.ANNOTATOR)
    study.lea.user.is_owner = True
    study.lea.user.save()
    assert (
        redeem_reset_link(earlier_link),
        create_reset_link(study, study.ana),
        create_reset_link(study, study.lea),
    ) == (False, None, None)
    assert "Only the installation’s owner" in post_member_action(study, study.lea, "remove").text


def test_demoting_an_admin_revokes_their_links_invitations_and_tokens(study):
    link = create_reset_link(study, study.lea)
    invitation = credentials.create_invitation(project=study.project, role=Role.ADMIN)
    token = credentials.create_token(project=study.project, name="t", made_by=study.adam)
    with pytest.raises(UserError, match="needs an admin"):
        members.change_role(actor=study.adam, member=study.adam, role=Role.LEAD)
    post_member_action(study, study.raj, "role", role=Role.ADMIN)
    post_member_action(study, study.adam, "role", role=Role.LEAD)
    assert (redeem_reset_link(link), credentials.find_invitation(invitation)) == (False, None)
    assert Client().get("/api/v1/projects/p/", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert study.create_client(study.adam).get("/p/p/members/").status_code == 403


def test_reset_link_survives_a_new_admin(study):
    link = create_reset_link(study, study.lea)
    post_member_action(study, study.raj, "role", role=Role.ADMIN)
    assert redeem_reset_link(link)


def test_username_ignores_case_and_its_spellings_share_one_lockout(study):
    User.objects.create_user("Élise", password=OLD_PASSWORD)
    assert post_sign_in("éLISE", OLD_PASSWORD) == post_sign_in("Ana", OLD_PASSWORD) == 302
    assert [post_sign_in(name, "wrong") for name in ("ana", "ANA") * 5] == [200] * 9 + [429]
    assert post_sign_in("aNa", OLD_PASSWORD) == 429


def test_removing_a_member_keeps_judgments_and_releases_claims(study):
    round = study.start_round(items=3, kind="main", judgments_wanted=1)
    study.label_items(study.ana, round, "Noise")
    study.claim_items(study.ana, round, count=2)
    export_before = export_bytes(layer="reasons")
    browser = study.create_client(study.ana)
    link = create_reset_link(study, study.ana)
    post_member_action(study, study.ana, "remove")
    assert (export_bytes(layer="reasons"), browser.get("/p/p/").status_code, redeem_reset_link(link)) == (
        export_before,
        404,
        False,
    )
    assert len(study.claim_items(study.raj, round, count=3).item_ids) == 2
    assert "ana" in study.create_client(study.lea).get(f"/p/p/rounds/{round.pk}/").text


def test_ten_failed_sign_ins_lock_only_that_username_and_ip(study):
    assert [post_sign_in("ana", "wrong") for _ in range(10)] == [200] * 9 + [429]
    assert (
        post_sign_in("ana", OLD_PASSWORD)
        == post_sign_in("ana", OLD_PASSWORD, headers={"X-Forwarded-For": "192.0.2.1"})
        == 429
    )
    assert post_sign_in("raj", OLD_PASSWORD) == post_sign_in("ana", OLD_PASSWORD, REMOTE_ADDR="192.0.2.1") == 302


def test_rate_limit_applies_per_token_and_sets_retry_after(study, settings):
    settings.API_REQUESTS_PER_MINUTE = 3
    throttled_headers, other_headers = (
        {"Authorization": f"Bearer {credentials.create_token(project=study.project, name=n)}"} for n in "ab"
    )
    *allowed_responses, throttled_response = (
        Client().get("/api/v1/projects/", headers=throttled_headers) for _ in range(4)
    )
    assert [response.status_code for response in allowed_responses] == [200] * 3
    assert (throttled_response.status_code, throttled_response.json()["error"]["code"]) == (429, "throttled")
    assert 0 < int(throttled_response["Retry-After"]) <= 60
    assert Client().get("/api/v1/projects/", headers=other_headers).status_code == 200
    cache.clear()


def test_audit_log_records_actor_and_action_for_each_entry_point(study):
    round = study.start_round(items=1)
    [item] = study.label_items(study.ana, round, "Noise")
    study.label_items(study.raj, round, "Sarcasm")
    study.adjudicate_item(item, "Noise")
    annotators.exclude_annotator(annotator=study.raj.annotator, reason="Guessing")
    study.create_client(study.adam).get("/p/p/export/votes/judgments.csv")
    post_member_action(study, study.ana, "role", role=Role.LEAD)
    token = credentials.create_token(project=study.project, name="ci", made_by=study.adam, can_write=True)
    Client().post("/api/v1/projects/p/exports/", {}, "application/json", headers={"Authorization": f"Bearer {token}"})
    import_content("id,text\nnew,Hello")
    undo_import(transfer=study.project.transfers.filter(kind="import").latest("pk"))
    entries = list(study.project.audit_entries.order_by("pk").values_list("actor", "action"))
    command_line_actions = ["guideline", "guideline", "import", "adjudication", "exclusion"]
    assert entries == [
        *(("the command line", action) for action in command_line_actions),
        ("adam", "export"),
        ("adam", "members"),
        ("the command line", "tokens"),
        ("the token “ci” of adam", "export"),
        *[("the command line", "import")] * 2,
    ]
    page = study.create_client(study.adam).get("/p/p/audit/?action=members").text
    assert "Changed ana from annotator to lead" in page
    assert "Excluded" not in page


def test_health_endpoint_omits_details(db):
    document = Client().get("/health/").json()
    assert document["status"] == "degraded"
    healthy_components = ["database", "writes", "broker", "files", "gpu", "disk"]
    assert document["parts"] == dict.fromkeys(healthy_components, True) | {"workers": False}
