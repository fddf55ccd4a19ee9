from django.test import Client
from django.utils import timezone

from annotation.models import Invitation, Member, Role, User
from annotation.workflow.projects import credentials
from tests.factories import Study, import_content


def post_invitation(secret, username="new"):
    form = {"username": username, "password1": "a long password", "password2": "a long password"}
    return Client().post(f"/join/{secret}/", form)


def test_invitation_is_single_use_and_its_secret_is_not_stored(study):
    secret = credentials.create_invitation(project=study.project, role=Role.LEAD)
    assert secret not in str(Invitation.objects.values().get())
    assert (post_invitation(secret).url, post_invitation(secret, "another").status_code) == ("/p/p/", 404)
    assert Member.objects.get(user__username="new").role == Role.LEAD


def test_expired_invitation_returns_404(study):
    secret = credentials.create_invitation(project=study.project, role=Role.LEAD)
    Invitation.objects.update(expires_at=timezone.now())
    assert post_invitation(secret).status_code == 404


def test_existing_account_can_join_and_a_member_does_not_consume_the_invitation(study):
    secret = credentials.create_invitation(project=study.project, role=Role.ANNOTATOR)
    assert "already a member" in study.create_client(study.adam).post(f"/join/{secret}/").text
    assert study.create_client(Study("q").lea).post(f"/join/{secret}/").url == "/p/p/"


def test_a_member_is_not_merged_with_an_imported_annotator_of_the_same_name(study):
    post_invitation(credentials.create_invitation(project=study.project, role=Role.ANNOTATOR), "w1")
    assert Member.objects.get(user__username="w1").annotator.name == "w1-2"


def test_owner_is_admin_of_earlier_and_later_command_line_projects(db):
    import_content("text\na", project="before")
    superseded_secret, secret = credentials.create_owner_invitation(), credentials.create_owner_invitation()
    assert (post_invitation(superseded_secret).status_code, post_invitation(secret).status_code) == (404, 302)
    import_content("text\na", project="after")
    roles = User.objects.get().memberships.values_list("project__slug", "role")
    assert (dict(roles), credentials.create_owner_invitation()) == ({"before": Role.ADMIN, "after": Role.ADMIN}, None)


def test_an_annotator_cannot_create_a_project(study):
    assert study.create_client(study.ana).post("/projects/new/", {"name": "Mine"}).status_code == 403


def test_username_that_differs_only_in_case_is_refused(study):
    User.objects.create_user("Élise")
    secret = credentials.create_invitation(project=study.project, role=Role.LEAD)
    assert "already exists" in post_invitation(secret, "élise").text


def test_old_name_of_a_renamed_project_can_be_used_again(study):
    client = study.create_client(study.adam)
    assert "already a project" in client.post("/projects/new/", {"name": "p"}).text
    client.post("/p/p/settings/", {"name": "Archive"})
    assert client.post("/projects/new/", {"name": "p"}).url == "/p/p-2/import/"
    assert "already a project" in client.post("/projects/new/", {"name": "P"}).text
