"""Credentials. Each secret is displayed once, and only its hash is stored."""

import hashlib
import secrets
from typing import Self

from django.db import models

from annotation.models.project import Member, Project, Role


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Credential(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @classmethod
    def filter_by_secret(cls, secret: str) -> models.QuerySet[Self]:
        return cls._default_manager.filter(digest=hash_secret(secret))

    def issue_secret(self) -> str:
        """Save with a new secret, and return it."""
        secret = secrets.token_hex(20)
        self.digest = hash_secret(secret)
        self.save()
        return secret


class Invitation(Credential):
    """A single-use link to join `project`. With a null `project`, it creates the installation's owner."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="invitations")
    role = models.SmallIntegerField(choices=Role)
    expires_at = models.DateTimeField()


class Token(Credential):
    """An API token for one project. It can read what `made_by` can read."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    made_by = models.ForeignKey(Member, models.CASCADE, null=True)
    can_write = models.BooleanField(default=False)
