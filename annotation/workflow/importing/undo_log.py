"""The schema of `Transfer.changes` and `UndoRecord.changes`. It is stored as JSON: never rename a key.

A transfer's log contains no item text, so that an erasure leaves no copy in it.
"""

from typing import Any, TypedDict

from django.db import models
from django.db.models import Q, QuerySet

from annotation.models import Item, Judgment, Project, Resolution, Revision

# (exclusive lower bound, inclusive upper bound) of primary keys. Within a project, the range contains only the
# import's rows: only imports insert such rows, and the import lock serializes them.
IdRange = tuple[int, int]
# The upper bound of a range while the import is pending.
MAX_ID = 2**53


class FilledItemFields(TypedDict):
    """The stored items `ids` had no value in the model fields `fields`, and lacked the metadata keys `metadata`."""

    ids: list[int]
    fields: list[str]
    metadata: list[str]


class UndoLog(TypedDict, total=False):
    # Written by `ItemPlan`.
    items: IdRange
    filled: list[FilledItemFields]
    # True if item metadata or context was overwritten. The old values are not logged: they could outlive an erasure.
    has_replaced: bool
    # `Project` field name -> previous value.
    project_fields: dict[str, list[str] | bool]

    # Written by `AnnotatorPlan`.
    new_annotators: list[int]
    # Annotator id -> changed field name -> previous value.
    annotators: dict[str, dict[str, object]]

    # The layer's id. Written by every step that changes the layer.
    layer: int
    # Written by `LabelPlan.store_layer`.
    is_new_layer: bool
    # The id of the guideline version that the import published in an existing layer.
    new_version: int

    # Written by `RoundWriter`. `new_rounds` is a subset of `rounds`.
    rounds: list[int]
    new_rounds: list[int]
    judgments: IdRange
    revisions: IdRange
    # The previous value of `Layer.extra_fields`.
    extra_fields: list[str]
    # Revised judgment's id -> previous `blind_answer`, if that differed from the previous `answer`.
    blind_answers: dict[str, str]

    # Written by `DecisionPlan`: the `Resolution.batch` of the imported decisions.
    decisions: str

    # The rest occur only in an `UndoRecord`.
    # The import has not finished. This key is absent while a finished one is undone.
    is_unpublished: bool
    # Reverting deletes the whole project.
    deletes_project: bool
    # Item id -> field name -> the value that the import overwrote. No erasure runs while an import is pending.
    replaced: dict[str, dict[str, Any]]
    audit_entries: IdRange
    # The ids of an archive's jobs. No row of the project refers to them until a later table is loaded.
    jobs: list[int]
    # The ids in `rounds` that had `has_people` before the import.
    rounds_with_people: list[int]


def get_last_id(model: type[models.Model]) -> int:
    """Return the highest primary key of `model`, or 0 if its table is empty."""
    return model._default_manager.aggregate(last_id=models.Max("pk"))["last_id"] or 0


def close_id_ranges(undo_log: UndoLog) -> None:
    """Replace `MAX_ID`, after the import's last insert."""
    if "items" in undo_log:
        undo_log["items"] = (undo_log["items"][0], get_last_id(Item))
    if "rounds" in undo_log:
        undo_log["judgments"] = (undo_log["judgments"][0], get_last_id(Judgment))
        undo_log["revisions"] = (undo_log["revisions"][0], get_last_id(Revision))


def get_imported_items(project: Project, undo_log: UndoLog) -> QuerySet[Item]:
    return project.items.filter(build_id_range_filter(undo_log.get("items")))


def get_imported_judgments(undo_log: UndoLog) -> QuerySet[Judgment]:
    id_filter = build_id_range_filter(undo_log.get("judgments"))
    return Judgment.objects.filter(id_filter, round__in=undo_log.get("rounds", ()))


def get_imported_revisions(undo_log: UndoLog) -> QuerySet[Revision]:
    id_filter = build_id_range_filter(undo_log.get("revisions"))
    return Revision.objects.filter(id_filter, judgment__round__in=undo_log.get("rounds", ()))


def get_imported_resolutions(undo_log: UndoLog) -> QuerySet[Resolution]:
    if "decisions" not in undo_log:
        return Resolution.objects.filter(pk__in=[])
    return Resolution.objects.filter(batch=undo_log["decisions"])


def build_id_range_filter(id_range: IdRange | None) -> Q:
    if not id_range:
        return Q(pk__in=[])
    lower_bound, upper_bound = id_range
    return Q(pk__gt=lower_bound, pk__lte=upper_bound)
