import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.contrib.auth.models import AbstractUser
from django.db import models

from taxonomy.errors import UserError

_allows_pending_import = ContextVar("allows_pending_import", default=False)


class ImportInProgressError(UserError):
    def __init__(self) -> None:
        super().__init__("An import into this project is being stored or undone. Try again when it has finished.")


@contextmanager
def allow_pending_import() -> Iterator[None]:
    """Disable `check_no_pending_import`, for work whose result is right whether or not the import is reverted."""
    token = _allows_pending_import.set(True)
    try:
        yield
    finally:
        _allows_pending_import.reset(token)


def check_no_pending_import(project_id: int) -> None:
    """Call it under a lock or in a read transaction, which keeps the result valid."""
    if not _allows_pending_import.get() and Project.objects.filter(pk=project_id, has_pending_import=True).exists():
        raise ImportInProgressError


class User(AbstractUser):
    is_owner = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["is_owner"], condition=models.Q(is_owner=True), name="one_owner")
        ]

    @property
    def can_create_projects(self) -> bool:
        return self.is_owner or self.memberships.filter(role=Role.ADMIN).exists()


def new_salt() -> str:
    return secrets.token_hex(16)


class Project(models.Model):
    slug = models.SlugField(max_length=60, unique=True)
    name = models.CharField(max_length=100)
    # Adjudication and discussion show letters instead of annotators' names.
    hides_names = models.BooleanField(default=False)
    content_warning = models.TextField(blank=True)
    # The secret key of the pseudonyms. It is archived, so they are the same on every installation.
    salt = models.CharField(max_length=32, default=new_salt)
    created_at = models.DateTimeField(auto_now_add=True)
    # The field names that occur in the items, so that an export has its header before it reads a row.
    text_fields = models.JSONField(default=list)
    metadata_fields = models.JSONField(default=list)
    has_context = models.BooleanField(default=False)
    # A list of `workflow.studies.consent.QuestionnaireEntry`.
    questionnaire = models.JSONField(default=list)
    # Whether members see the consent text and the questionnaire before they label. Study participants always do.
    requires_member_consent = models.BooleanField(db_default=False, default=False)
    # Incremented when an admin is demoted or removed, which invalidates the members' password reset links.
    admin_removal_count = models.PositiveIntegerField(db_default=0, default=0)
    # True while the project's rows contain a part of an import. Its `undo_records` say which.
    has_pending_import = models.BooleanField(db_default=False, default=False)
    # Incremented when an import starts to write in several transactions, so that a reader can detect an overlap.
    batched_import_count = models.PositiveIntegerField(db_default=0, default=0)

    def lock(self) -> bool:
        """Lock the project's row until the transaction ends, and return whether the row still exists.

        Imports, erasures and deletion take this lock before any `Layer.lock()`. It does not reload `self`.
        Like `Layer.lock()`, it raises `ImportInProgressError` during a pending import.
        """
        exists = Project.objects.select_for_update(no_key=True).filter(pk=self.pk).exists()
        check_no_pending_import(self.pk)
        return exists


class Role(models.IntegerChoices):
    """Each role has all the permissions of the lower ones."""

    ANNOTATOR = 1
    LEAD = 2
    ADMIN = 3


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    annotator = models.OneToOneField("Annotator", models.PROTECT, related_name="member")
    role = models.SmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_each")]

    @property
    def is_lead(self) -> bool:
        return self.role >= Role.LEAD

    @property
    def is_admin(self) -> bool:
        return self.role >= Role.ADMIN
