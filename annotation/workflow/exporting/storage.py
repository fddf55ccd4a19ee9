"""Stored exports, which API clients create in one request and download in another."""

from collections.abc import Callable
from datetime import timedelta

from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Erasure, Member, Project, Transfer
from annotation.models.project import allow_pending_import
from annotation.workflow.exporting.result import ExportResult
from annotation.workflow.exporting.scope import check_visibility
from taxonomy.errors import UserError

EXPORT_LIFETIME = timedelta(days=1)


def store_export(*, project: Project, build_export: Callable[[], ExportResult]) -> Transfer:
    """Call `build_export`, store its file, and delete the project's expired exports."""
    initial_removal_count = count_removals(project)
    export = build_export()
    # The API returns these keys unchanged.
    result = {
        "layers": export.layers,
        "file_name": export.file_name,
        "counts": export.counts,
        "notes": export.notes,
        "layer": export.layers[0],
    }
    transfer = Transfer(project=project, kind=Transfer.Kind.EXPORT, result=result)
    with export.file:
        transfer.file.save(f"projects/{project.pk}/exports/{export.file_name}", File(export.file), save=False)
    with transaction.atomic():
        try:
            check_no_removal_since(project, initial_removal_count)
        except UserError:
            transfer.file.delete(save=False)
            raise
        transfer.save()
    delete_exports(get_stored_exports(project).filter(created_at__lt=timezone.now() - EXPORT_LIFETIME))
    return transfer


def count_removals(project: Project) -> int:
    """Return the number of erased items and withdrawn annotators, whose data no stored export may contain."""
    return Erasure.objects.filter(project=project).count() + project.annotators.exclude(withdrawn_at=None).count()


def check_no_removal_since(project: Project, initial_removal_count: int) -> None:
    """Call it in a transaction, after storing the export's file.

    Erasure and withdrawal take the project's lock too, so either they delete the file or this check raises.
    """
    with allow_pending_import():
        project_exists = project.lock()
    if not project_exists or count_removals(project) != initial_removal_count:
        raise UserError("Texts were erased or consent was withdrawn while the export was written. Ask for it again.")


def get_stored_exports(project: Project) -> QuerySet[Transfer]:
    return project.transfers.filter(kind=Transfer.Kind.EXPORT)


def delete_exports(exports: QuerySet[Transfer]) -> None:
    for export in exports:
        export.file.delete(save=False)
        export.delete()


def check_export_visibility(export: Transfer, viewer: Member | None) -> None:
    """Check again at download: `viewer` may not be the export's creator, or may have joined a round since."""
    for layer in export.project.layers.filter(name__in=export.result["layers"]):
        check_visibility(layer, viewer)
