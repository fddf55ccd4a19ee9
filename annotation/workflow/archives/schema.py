"""The archive format: a manifest, one JSON Lines file per table, and the stored files that rows reference."""

from typing import Annotated, Any, Literal

import pydantic
from django.db.models import Field, Model, QuerySet
from pydantic import BaseModel, NonNegativeInt, StrictInt

from annotation.models import (
    Annotator,
    Assignment,
    AttentionCheck,
    AuditEntry,
    Claim,
    Comment,
    Consent,
    ConsentVersion,
    Enrollment,
    Erasure,
    Experiment,
    GuidelineVersion,
    Invitation,
    Item,
    Job,
    Judgment,
    Layer,
    LayerChange,
    LlmJob,
    LlmRequest,
    Member,
    Outcome,
    Participant,
    Prediction,
    Project,
    Referral,
    Resolution,
    Revision,
    Round,
    Run,
    Slip,
    Slot,
    StudyLink,
    Token,
    Transfer,
    TransferJob,
    UndoRecord,
    Upload,
    User,
    Worker,
)
from annotation.workflow.projects.project_data import get_project_rows, list_project_models

# Increment it when a column is removed or changes its meaning. A new table, a new column with a default and a column
# that is renamed in `COLUMN_ALIASES` need no new version.
FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "dissensus-archive.json"

ARCHIVED_MODELS = {
    Annotator,
    Assignment,
    AttentionCheck,
    AuditEntry,
    Claim,
    Comment,
    Consent,
    ConsentVersion,
    Enrollment,
    Erasure,
    Experiment,
    GuidelineVersion,
    Item,
    Job,
    Judgment,
    Layer,
    LlmJob,
    LlmRequest,
    Participant,
    Project,
    Referral,
    Resolution,
    Revision,
    Round,
    Run,
    Slip,
    Slot,
    StudyLink,
    Transfer,
}
# Every other model, with the reason why it is not archived.
EXCLUDED_MODELS = {
    User: "Accounts and passwords belong to an installation.",
    LayerChange: "It validates the caches of this installation.",
    Member: "It references an account.",
    Invitation: "It is a credential.",
    Token: "It is a credential.",
    Worker: "It describes a process of this installation.",
    Upload: "It is not part of the project until it is imported.",
    TransferJob: "It references an account, and expires after a day.",
    Prediction: "Its items do not belong to the project.",
    UndoRecord: "A project with a pending import cannot be archived.",
    Outcome: "It is recomputed after loading.",
}
# The undo log contains primary keys of this database, so an import cannot be undone after loading.
# The other two are credentials.
EXCLUDED_COLUMNS = {(Transfer, "changes"), (StudyLink, "key"), (Enrollment, "digest")}
# These are the state of this installation's imports.
EXCLUDED_COLUMNS |= {(Project, "has_pending_import"), (Project, "batched_import_count")}
# By table, each column name that earlier releases wrote and its current name.
COLUMN_ALIASES = {
    "slot": {"wanted": "required_count"},
    "participant": {"right": "correct_count"},
    "auditentry": {"who": "actor"},
}


class ArchiveTableInfo(BaseModel):
    # Each line of the table's file is a JSON array of values in this order.
    columns: list[str]
    # The row count.
    rows: NonNegativeInt


class ArchiveManifestHeader(BaseModel):
    """The fields that every version of the manifest has. They are validated first, to detect a newer format."""

    format: Literal["dissensus-archive"]
    version: Annotated[StrictInt, pydantic.Field(ge=1)]


class ArchiveManifest(ArchiveManifestHeader):
    tables: dict[str, ArchiveTableInfo]


def list_archived_models() -> list[type[Model]]:
    return [model for model in list_project_models() if model in ARCHIVED_MODELS]


def list_archived_fields(model: type[Model]) -> list["Field[Any, Any]"]:
    return [field for field in model._meta.concrete_fields if (model, field.name) not in EXCLUDED_COLUMNS]


def get_archived_rows(model: type[Model], project: Project) -> QuerySet[Any]:
    rows = get_project_rows(model, project).order_by("pk")
    if model is Job:
        return rows.filter(prediction=None, transfer_job=None)
    if model is Transfer:
        return rows.exclude(kind=Transfer.Kind.EXPORT)
    return rows


def get_table_name(model: type[Model]) -> str:
    return model.__name__.lower()


def get_table_path(model: type[Model]) -> str:
    return f"tables/{get_table_name(model)}.jsonl"


def get_file_path(name: str) -> str:
    return f"files/{name}"
