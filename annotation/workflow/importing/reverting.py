"""Reverting what a project's undo records describe. Every step is idempotent, so an interrupted run can be repeated."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from annotation.db.bulk import build_id_list_sql, delete_rows, iter_batches
from annotation.db.search_index import index_items, unindex_items
from annotation.formats.corpus import ItemContextFields
from annotation.models import Item, Job, Judgment, Layer, Project, Revision
from annotation.workflow.adjudication import outcomes
from annotation.workflow.guidelines import drafts
from annotation.workflow.importing.pending import PendingImport, WriteSteps
from annotation.workflow.importing.rounds import bulk_update_answers, count_rounds, get_item_batch_size, refresh_items
from annotation.workflow.importing.undo_log import (
    UndoLog,
    build_id_range_filter,
    get_imported_items,
    get_imported_judgments,
    get_imported_resolutions,
    get_imported_revisions,
)
from annotation.workflow.operations.purging import request_purge
from annotation.workflow.projects.project_data import (
    delete_directory,
    find_project_lookup,
    get_project_directory,
    get_project_rows,
    list_item_models,
    list_project_models,
)
from annotation.workflow.tally_files import delete_tally_files

BATCH_SIZE = 500
EMPTY_ITEM_VALUES: dict[str, Any] = {"split": "", "texts": [], **ItemContextFields()._asdict()}
STEP = ("Undoing", 0.0)


def revert_pending_import(slug: str) -> None:
    """The caller holds the import lock."""
    project = Project.objects.filter(slug=slug, has_pending_import=True).first()
    if project is None:
        return
    pending = PendingImport(lambda step, fraction: None)
    with transaction.atomic():
        pending.header = project.undo_records.select_for_update().first()
        if pending.header is None:
            return
        pending.header.is_reverting = True
        pending.header.save(update_fields=["is_reverting"])
    undo_log: UndoLog = pending.header.changes
    if undo_log.get("deletes_project"):
        _delete_project(pending, project)
        return

    layer = project.layers.filter(pk=undo_log.get("layer", 0)).first()
    if layer:
        _revert_answers(pending, layer, undo_log)
    pending.write_batches(_delete_in_batches(get_imported_items(project, undo_log)))
    for record_id in list(project.undo_records.values_list("pk", flat=True)):
        changes = project.undo_records.get(pk=record_id).changes
        pending.write_batches(_revert_items(changes))
        pending.write_batches(_revert_annotators(project, changes))
    with pending.finish(project):
        Project.objects.filter(pk=project.pk).update(**undo_log.get("project_fields", {}))
        project.audit_entries.filter(build_id_range_filter(undo_log.get("audit_entries"))).delete()


def _delete_project(pending: PendingImport, project: Project) -> None:
    for model in reversed(list_item_models()):
        pending.write_batches(_delete_in_batches(get_project_rows(model, project)))
    job_ids = [job_id for record in project.undo_records.all() for job_id in record.changes.get("jobs", ())]
    with pending.finish(project):
        querysets = []
        for model in reversed(list_project_models()):
            rows = get_project_rows(model, project)
            if not find_project_lookup(model):
                # Load these ids now, because the rows that refer to them are deleted first.
                rows = model._base_manager.filter(pk__in=list(rows.values_list("pk", flat=True)))
            querysets.append(rows)
        for rows in querysets:
            delete_rows(rows)
        delete_rows(Job.objects.filter(pk__in=job_ids))
        transaction.on_commit(partial(delete_directory, get_project_directory(project.pk)))
        transaction.on_commit(partial(delete_tally_files, project.pk))
        request_purge()


def _revert_answers(pending: PendingImport, layer: Layer, undo_log: UndoLog) -> None:
    pending.write_batches(_revert_decisions(layer, undo_log))
    if "rounds" in undo_log:
        pending.write_batches(_restore_revised_judgments(layer, undo_log))
        item_ids = sorted(get_imported_judgments(undo_log).values_list("item_id", flat=True).distinct())
        pending.write_batches(_delete_judgments(layer, undo_log, item_ids))
        old_rounds = list(layer.rounds.filter(pk__in=undo_log["rounds"]).exclude(pk__in=undo_log["new_rounds"]))
        count_rounds(pending, layer, old_rounds)
        # The imported people may have stopped a round's models from counting.
        model_judgments = Judgment.objects.filter(round__in=[round for round in old_rounds if not round.has_people])
        refresh_items(pending, layer, set(model_judgments.values_list("item_id", flat=True).distinct()))
    with pending.open_transaction():
        layer.lock()
        if "rounds" in undo_log:
            layer.rounds.filter(pk__in=undo_log["new_rounds"]).delete()
            layer.extra_fields = undo_log["extra_fields"]
            layer.save(update_fields=["extra_fields"])
        _revert_scheme(layer, undo_log)


def _revert_decisions(layer: Layer, undo_log: UndoLog) -> WriteSteps:
    resolutions = get_imported_resolutions(undo_log)
    batch_size = get_item_batch_size(layer)
    deleted_item_keys: list[str] = []
    while rows := list(resolutions.order_by().values_list("pk", "item_id", "item__key")[:batch_size]):
        resolution_ids, item_ids, item_keys = zip(*rows, strict=True)
        layer.lock()
        delete_rows(resolutions.filter(pk__in=build_id_list_sql(resolution_ids)))
        outcomes.refresh_outcomes(layer, item_ids)
        deleted_item_keys += item_keys
        yield STEP
    if "decisions" in undo_log:
        drafts.remove_stale_cases(layer=layer, deleted_item_keys=deleted_item_keys)


def _restore_revised_judgments(layer: Layer, undo_log: UndoLog) -> WriteSteps:
    # Newest first, so that a judgment that was revised twice ends with its oldest answer.
    revision_ids = list(get_imported_revisions(undo_log).order_by("-pk").values_list("pk", flat=True))
    for batch in iter_batches(revision_ids, min(BATCH_SIZE, get_item_batch_size(layer))):
        revisions = Revision.objects.filter(pk__in=batch)
        judgments_by_id = {}
        for revision in revisions.select_related("judgment").order_by("-pk"):
            judgment = revision.judgment
            judgment.answer = revision.answer
            judgment.blind_answer = undo_log["blind_answers"].get(str(judgment.pk), revision.answer)
            judgment.revision = revision.number
            judgment.saved_at = revision.saved_at
            judgments_by_id[judgment.pk] = judgment
        layer.lock()
        bulk_update_answers(list(judgments_by_id.values()))
        delete_rows(revisions)
        outcomes.refresh_outcomes(layer, {judgment.item_id for judgment in judgments_by_id.values()})
        yield STEP


def _delete_judgments(layer: Layer, undo_log: UndoLog, item_ids: list[int]) -> WriteSteps:
    lower_bound, upper_bound = undo_log["judgments"]
    for batch in iter_batches(item_ids, get_item_batch_size(layer) // 2 + 1):
        # With the id range in this query, SQLite would scan the range for each batch.
        judgments = Judgment.objects.filter(round__in=undo_log["rounds"], item__in=build_id_list_sql(batch))
        judgment_ids = [pk for pk in judgments.values_list("pk", flat=True) if lower_bound < pk <= upper_bound]
        layer.lock()
        delete_rows(Judgment.objects.filter(pk__in=build_id_list_sql(judgment_ids)))
        outcomes.refresh_outcomes(layer, batch)
        yield STEP


def _revert_scheme(layer: Layer, undo_log: UndoLog) -> None:
    """Delete the layer or the guideline versions that the import created, unless they are in use or were edited.

    Renaming labels and choosing the positive label do not count as edits.
    """
    is_new_layer = undo_log.get("is_new_layer", False)
    if not (is_new_layer or "new_version" in undo_log):
        return
    if layer.draft and not undo_log.get("is_unpublished"):
        return
    versions = layer.versions.filter(pk__gte=undo_log.get("new_version", 0)).order_by("pk")
    if layer.rounds.filter(version__in=versions).exists() or layer.resolutions.filter(version__in=versions).exists():
        return
    ignored_fields: dict[str, Any] = {"positive": True, "labels": {"__all__": {"name"}}}
    distinct_guidelines = {version.guideline.model_dump_json(exclude=ignored_fields) for version in versions}
    if len(distinct_guidelines) != 1:
        return
    if is_new_layer:
        layer.delete()
    else:
        imported_guideline = layer.counted_guideline
        versions.delete()
        layer.reload_rules()
        guideline = layer.counted_guideline
        if (guideline.successors, guideline.scale) != (imported_guideline.successors, imported_guideline.scale):
            outcomes.refresh_layer_outcomes(layer)


def _delete_in_batches(rows: QuerySet[Any]) -> WriteSteps:
    # A table with a composite key is deleted by item.
    column = "item" if rows.model._meta.is_composite_pk else "pk"
    while values := list(rows.order_by().values_list(column, flat=True)[:BATCH_SIZE]):
        batch = rows.model._base_manager.filter(**{f"{column}__in": build_id_list_sql(values)})
        if rows.model is Item:
            unindex_items(batch)
        delete_rows(batch)
        yield STEP


def _revert_items(changes: UndoLog) -> WriteSteps:
    for item_id, previous_values in changes.get("replaced", {}).items():
        Item.objects.filter(pk=item_id).update(**previous_values)
        yield STEP
    for filled in changes.get("filled", ()):
        for item_ids in iter_batches(filled["ids"], BATCH_SIZE):
            items = Item.objects.filter(pk__in=item_ids)
            unindex_items(items)
            items.update(**{name: EMPTY_ITEM_VALUES[name] for name in filled["fields"]})
            index_items(items)
            if filled["metadata"]:
                _remove_metadata_keys(items, filled["metadata"])
            yield STEP


def _remove_metadata_keys(items: QuerySet[Item], keys: list[str]) -> None:
    loaded_items = list(items.only("project", "metadata"))
    for item in loaded_items:
        item.metadata = {key: value for key, value in item.metadata.items() if key not in keys}
    Item.objects.bulk_update(loaded_items, ["metadata"])


def _revert_annotators(project: Project, changes: UndoLog) -> WriteSteps:
    for annotator_id, previous_values in changes.get("annotators", {}).items():
        project.annotators.filter(pk=annotator_id, withdrawn_at=None).update(**previous_values)
        yield STEP
    # A running language model job may have stored its answers under an imported model's name.
    has_judgment = Exists(Judgment.objects.filter(annotator=OuterRef("pk")))
    for annotator_ids in iter_batches(changes.get("new_annotators", ()), BATCH_SIZE):
        delete_rows(project.annotators.filter(~has_judgment, pk__in=annotator_ids))
        yield STEP
