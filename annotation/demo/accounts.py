"""The demo's accounts, and their secrets in the demo's data directory."""

from django.conf import settings

from annotation.models import Role
from annotation.secret_files import get_or_create_secret_file

ROLES_BY_USERNAME = {"linguist-1": Role.ANNOTATOR, "linguist-2": Role.ANNOTATOR, "lead": Role.LEAD, "admin": Role.ADMIN}


def get_demo_password(username: str) -> str:
    return get_or_create_secret_file(settings.DISSENSUS_HOME / f"password-{username}.secret", byte_count=9)


def get_entry_secret() -> str:
    """Return the token in the URL that signs a visitor in without a password."""
    return get_or_create_secret_file(settings.DISSENSUS_HOME / "entry.secret", byte_count=15)
