"""Sessions and their users are loaded with prepared queries."""

import pytest
from django.contrib.sessions.models import Session

from annotation.models import User


@pytest.fixture
def user(db):
    return User.objects.create_user("ana")


def test_session_from_an_earlier_version_remains_authenticated(client, user, settings):
    settings.SESSION_ENGINE, current_engine = "django.contrib.sessions.backends.db", settings.SESSION_ENGINE
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    settings.SESSION_ENGINE = current_engine
    assert client.get("/").status_code == 200


@pytest.mark.parametrize(
    "end_session",
    [
        lambda: Session.objects.update(expire_date="2020-01-01T00:00Z"),
        lambda: Session.objects.all().delete(),
        lambda: User.objects.update(is_active=False),
        lambda: User.objects.update(password="changed"),
    ],
    ids=["expired", "deleted", "deactivated", "new password"],
)
def test_ended_session_is_signed_out(client, user, end_session):
    client.force_login(user)
    assert client.get("/").status_code == 200
    end_session()
    assert client.get("/").url.startswith("/sign-in/")
