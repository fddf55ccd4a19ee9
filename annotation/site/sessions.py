"""Django's database sessions, loaded with a prepared query, because every saved answer loads one."""

from typing import Any

from django.conf import settings
from django.contrib.auth import BACKEND_SESSION_KEY
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from annotation.db.prepared import prepare_query


# The class's name is part of the salt with which stored sessions are signed.
class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session_data = super().load()
        # Django signs out a session whose backend is not configured. Those from earlier versions name its own.
        if session_data.get(BACKEND_SESSION_KEY) == "django.contrib.auth.backends.ModelBackend":
            session_data[BACKEND_SESSION_KEY] = settings.AUTHENTICATION_BACKENDS[-1]
        return session_data

    def _get_session_from_db(self) -> Session | None:
        # PostgreSQL rejects a NUL character, and no key that Django generates has one.
        sessions = _fetch_sessions(self.session_key) if self.session_key and self.session_key.isalnum() else []
        if sessions and sessions[0].expire_date > timezone.now():
            return sessions[0]
        self._session_key = None
        return None


@prepare_query
def _fetch_sessions(session_key: str) -> QuerySet[Session]:
    return Session.objects.filter(session_key=session_key)
