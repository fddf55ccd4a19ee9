"""Undoing an import, provided that no later data depends on it."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.models import (
    Comment,
    Judgment,
    LlmJob,
    Project,
    Referral,
    Resolution,
    Round,
    Slip,
    Slot,
    Transfer,
)
from annotation.workflow import audit
from annotation.workflow.importing.recovery import hold_import_lock, open_pending_import
from annotation.workflow.importing.result import ImportResult
from annotation.workflow.importing.reverting import revert_pending_import
from annotation.workflow.importing.undo_log import (
    UndoLog,
    get_imported_items,
    get_imported_judgments,
    get_imported_resolutions,
    get_imported_revisions,
)
from taxonomy.errors import UserError

_LONG_LIST_KEYS = ("filled", "new_annotators", "annotators")


def find_latest_import(project: Project) -> Transfer | None:
    """Return the newest import that changed data and is not undone. Imports are undone in reverse order."""
    return project.transfers.filter(changes__isnull=False, undone_at=None).order_by("pk").last()


def get_undo_blocker(transfer: Transfer) -> str:
    """Return the reason why `transfer` cannot be undone, or "" if it can."""
    if transfer.undone_at:
        return "It has already been undone."
    if transfer.changes is None:
        return "It changed nothing in this installation."
    project = transfer.project
    imported_at = transfer.created_at
    undo_log: UndoLog = transfer.changes
    if transfer != find_latest_import(project):
        return "A later import builds on it. Undo that one first."
    if undo_log.get("has_replaced"):
        return "It replaced stored metadata or context, and the old values are not kept."

    is_affected_item = (
        Exists(get_imported_items(project, undo_log).filter(pk=OuterRef("item")))
        | Exists(get_imported_judgments(undo_log).filter(item=OuterRef("item")))
        | Exists(get_imported_revisions(undo_log).filter(judgment__item=OuterRef("item")))
        | Exists(get_imported_resolutions(undo_log).filter(item=OuterRef("item")))
    )
    slots = Slot.objects.filter(round=OuterRef("pk"))
    # If the import filled in stored items, such as their texts, the sample of any later round may depend on it.
    if not undo_log.get("filled"):
        slots = slots.filter(is_affected_item)
    later_round = Round.objects.filter(Exists(slots), layer__project=project, created_at__gte=imported_at).first()
    if later_round:
        return f"The round “{later_round.name}” has items from it."
    if Slot.objects.filter(item__in=get_imported_items(project, undo_log)).exists():
        return "A round has items from it."

    later_records: list[QuerySet[Any]] = [
        Resolution.objects.filter(decided_at__gte=imported_at).exclude(pk__in=get_imported_resolutions(undo_log)),
        Referral.objects.filter(made_at__gte=imported_at),
        Comment.objects.filter(written_at__gte=imported_at),
        Slip.objects.filter(made_at__gte=imported_at),
    ]
    if any(records.filter(is_affected_item, layer__project=project).exists() for records in later_records):
        return "Some of its items have been adjudicated or discussed since."
    if project.experiments.filter(created_at__gte=imported_at).exists():
        return "An experiment has been started since."
    if LlmJob.objects.filter(layer__project=project, created_at__gte=imported_at).exists():
        return "Items have been sent to a language model since."
    return ""


def undo_import(*, transfer: Transfer) -> None:
    """The first transaction marks the import as undone. If the process dies after it, recovery finishes the work."""
    project = transfer.project
    result: ImportResult = transfer.result
    with hold_import_lock(project.slug):
        row_count = _estimate_row_count(transfer)
        rounds_with_people = _list_rounds_with_earlier_people(transfer.changes or UndoLog())
        with open_pending_import(project.slug, row_count) as pending:
            header: UndoLog = {}
            with pending.begin(project, header):
                transfer.refresh_from_db()
                if blocker := get_undo_blocker(transfer):
                    raise UserError(f"This import cannot be undone. {blocker}")
                changes: Any = transfer.changes
                # Labelling reads the header, so the long lists get a record of their own.
                long_lists: Any = {key: changes.pop(key) for key in _LONG_LIST_KEYS if key in changes}
                pending.add_undo_record(long_lists)
                header.update(changes)
                header["rounds_with_people"] = rounds_with_people
                transfer.changes = None
                transfer.undone_at = timezone.now()
                transfer.save(update_fields=["changes", "undone_at"])
                audit.record_action(project.pk, audit.Action.IMPORT, f"Undid an import: {result['summary']}")
            revert_pending_import(project.slug)


def _list_rounds_with_earlier_people(undo_log: UndoLog) -> list[int]:
    if "rounds" not in undo_log:
        return []
    last_id, _ = undo_log["judgments"]
    judgments = Judgment.objects.filter(pk__lte=last_id, annotator__is_model=False)
    return [round_id for round_id in undo_log["rounds"] if judgments.filter(round=round_id).exists()]


def _estimate_row_count(transfer: Transfer) -> int:
    counts = transfer.result["counts"]
    names = ("new_items", "completed_items", "new_judgments", "revised_judgments", "new_decisions")
    rounds = Round.objects.filter(pk__in=(transfer.changes or {}).get("rounds", ()))
    return sum(counts.get(name, 0) for name in names) + sum(round.imported_judgments for round in rounds)
