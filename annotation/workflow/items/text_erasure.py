"""Erasing the texts of items and keeping their labels, for takedown requests."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.db.models.functions import Least

from annotation.db.bulk import iter_batches
from annotation.db.search_index import index_items, unindex_items
from annotation.models import (
    Annotator,
    Assignment,
    AttentionCheck,
    AuditEntry,
    Claim,
    Comment,
    ConsentVersion,
    Erasure,
    Experiment,
    GuidelineVersion,
    Item,
    Job,
    Judgment,
    LlmJob,
    LlmRequest,
    Member,
    Project,
    Resolution,
    Revision,
    Round,
    Slot,
    Transfer,
)
from annotation.models.project import check_no_pending_import
from annotation.workflow import audit
from annotation.workflow.experiments.lifecycle import delete_training_data
from annotation.workflow.exporting.storage import get_stored_exports
from annotation.workflow.formatting import format_count
from annotation.workflow.importing.recovery import hold_import_lock
from annotation.workflow.items.redaction import (
    ERASED_PLACEHOLDER,
    MIN_MATCH_LENGTH,
    TextRedactor,
    compute_text_fingerprint,
    filter_safe_metadata,
    normalize_text,
    remove_item_examples,
)
from annotation.workflow.llm.erasure import erase_items_from_jobs
from annotation.workflow.operations.purging import request_purge, run_pending_purge
from annotation.workflow.projects.project_data import delete_directory, get_project_directory, get_project_rows
from annotation.workflow.projects.project_deletion import lock_project_and_layers
from annotation.workflow.rounds.participation import recompute_round
from annotation.workflow.rounds.subrounds import sync_subrounds
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

MAX_ITEMS = 50_000
# Rows that one transaction changes.
BATCH_SIZE = 100


class RemarkFields(NamedTuple):
    model: Any
    # The lookup from `model` to its item.
    item_lookup: str
    field_names: tuple[str, ...]


# Text that users enter about one item, which may quote it.
ITEM_REMARK_FIELDS = [
    RemarkFields(Judgment, "item", ("note", "question", "reply")),
    RemarkFields(Revision, "judgment__item", ("note", "question", "reply")),
    RemarkFields(Resolution, "item", ("reason",)),
    RemarkFields(Comment, "item", ("text",)),
    RemarkFields(LlmRequest, "item", ("note",)),
    RemarkFields(Slot, "item", ("explanation",)),
]
# Free text that belongs to no item and may quote any.
FREE_TEXT_FIELDS: list[tuple[Any, tuple[str, ...]]] = [
    (Project, ("content_warning", "questionnaire")),
    (Assignment, ("response",)),
    (AttentionCheck, ("text",)),
    (ConsentVersion, ("text",)),
    (Annotator, ("exclusion", "attributes")),
    (AuditEntry, ("detail",)),
    (Experiment, ("excluded_annotators",)),
    (GuidelineVersion, ("note",)),
    (LlmJob, ("prompt", "draft_prompt")),
    (Round, ("sample", "free_text_question")),
    (Transfer, ("result", "changes")),
]


@dataclass(frozen=True)
class ErasurePlan:
    items: list[Item]
    # The keys of other items whose texts equal or quote an erased text. Their texts are not erased.
    duplicate_keys: list[str]
    # Other items, not yet saved, with the erased texts redacted from their context, metadata and document.
    quoting_items: list[Item]
    redactor: TextRedactor

    def format_notes(self) -> list[str]:
        notes = []
        if self.quoting_items:
            notes.append(f"Copies in other items’ context or metadata, which go too: {len(self.quoting_items):,}.")
        if self.duplicate_keys:
            keys = _format_keys(self.duplicate_keys, limit=20)
            notes.append(f"Other items have or quote this text, and keep it unless you list them too: {keys}.")
        return notes


def plan_erasure(*, project: Project, keys: Iterable[str]) -> ErasurePlan:
    """Return what `erase_items` would change, without changing anything."""
    items = _find_items(project, keys)
    texts = {text for item in items for _, text in item.texts}
    texts |= {line for text in texts for line in text.splitlines() if len(normalize_text(line)) >= MIN_MATCH_LENGTH}
    redactor = TextRedactor.from_texts(project, (text for text in texts if text.strip()))
    erased_keys = {item.key for item in items}
    item_fingerprints = {compute_text_fingerprint(project, item.texts) for item in items} - {""}

    duplicate_keys = []
    quoting_items = []
    for item in project.items.order_by("pk").iterator(2000):
        if item.key in erased_keys:
            continue
        quotes_text = any(redactor.has_match(text) for _, text in item.texts)
        if quotes_text or compute_text_fingerprint(project, item.texts) in item_fingerprints:
            duplicate_keys.append(item.key)
        if _redact_item(item, redactor):
            quoting_items.append(item)
    return ErasurePlan(items, duplicate_keys, quoting_items, redactor)


def erase_items(*, project: Project, keys: Iterable[str], actor: Member | None = None) -> ErasurePlan:
    """Search for copies without a lock, and write in short transactions, so that saves are not delayed.

    Copies are found by the texts, so the texts are cleared last. An interrupted erasure can therefore be repeated.
    """
    # An import could add copies that the search has missed. Wait for a short one, but not for a pending one.
    with hold_import_lock(project.slug, lambda step, fraction: check_no_pending_import(project.pk)):
        return _erase_items(project, keys, actor)


def _erase_items(project: Project, keys: Iterable[str], actor: Member | None) -> ErasurePlan:
    plan = plan_erasure(project=project, keys=keys)
    for batch in iter_batches(plan.quoting_items, BATCH_SIZE):
        with _open_locked_transaction(project):
            for item in project.items.filter(pk__in=[item.pk for item in batch]):
                _redact_item(item, plan.redactor)
                item.save(update_fields=["context", "metadata", "document"])
    _redact_item_remarks(project, plan.redactor)
    _redact_free_text(project, plan.redactor)
    *batches, last_batch = iter_batches(sorted(item.pk for item in plan.items), BATCH_SIZE)
    for item_ids in batches:
        with _open_locked_transaction(project):
            _clear_items(project, item_ids, actor)
    with _open_locked_transaction(project):
        _clear_items(project, last_batch, actor)
        detail = f"Erased the texts of {format_count(len(plan.items), 'item')}"
        audit.record_action(project.pk, audit.Action.ERASURE, detail)
        _delete_stored_files(project)
        request_purge()
        # If the purge fails, it stays pending. The erasure has succeeded all the same.
        transaction.on_commit(run_pending_purge, robust=True)
    return plan


@contextmanager
def _open_locked_transaction(project: Project) -> Iterator[None]:
    with transaction.atomic():
        lock_project_and_layers(project)
        yield


def _redact_item(item: Item, redactor: TextRedactor) -> bool:
    """Redact `item` without saving it, and return whether it changed."""
    original_values = (item.context, item.metadata, item.document)
    item.context = redactor.redact_context(item.context)
    item.metadata = redactor.redact_value(item.metadata)
    item.document = redactor.redact_document(item.document)
    return (item.context, item.metadata, item.document) != original_values


def _clear_items(project: Project, item_ids: list[int], actor: Member | None) -> None:
    items = Item.objects.filter(pk__in=item_ids)
    loaded_items = list(items.order_by("pk"))
    _record_erasures(project, loaded_items, actor)
    # Before the texts are cleared, because all three read them.
    erase_items_from_jobs(project, items)
    _redact_guidelines(project, items)
    unindex_items(items)
    for item in loaded_items:
        safe_metadata = filter_safe_metadata(item.metadata, item.texts)
        if safe_metadata != item.metadata:
            Item.objects.filter(pk=item.pk).update(metadata=safe_metadata)
    items.exclude(document="").update(document="", position=None)
    items.update(texts=[], context="")
    index_items(items)
    for model, item_lookup, field_names in ITEM_REMARK_FIELDS:
        rows = model.objects.filter(**{f"{item_lookup}__in": item_ids})
        for field in field_names:
            rows.exclude(**{field: ""}).update(**{field: ERASED_PLACEHOLDER})
    judgments = Judgment.objects.filter(item__in=item_ids)
    judgments.exclude(highlights__isnull=True, extra__isnull=True).update(highlights=None, extra=None)
    Revision.objects.filter(judgment__item__in=item_ids).update(highlights=None)
    _delete_unstarted_slots(project, Slot.objects.filter(item__in=item_ids))


def _delete_stored_files(project: Project) -> None:
    delete_training_data(project)
    get_stored_exports(project).delete()
    project.uploads.all().delete()
    # A running export detects the erasure, and fails.
    Job.objects.filter(transfer_job__project=project).exclude(state__in=Job.ACTIVE_STATES).delete()
    # Delete entire directories, because a failed request may have left a file that no row references.
    for directory in ("exports", "jobs", "uploads", "snapshots"):
        transaction.on_commit(partial(delete_directory, f"{get_project_directory(project.pk)}/{directory}"))


def _find_items(project: Project, keys: Iterable[str]) -> list[Item]:
    """Return the items in the order of `keys`. An unknown key is an error, because it may be a misspelt one."""
    unique_keys = list(dict.fromkeys(key.strip() for key in keys if key.strip()))
    if not 0 < len(unique_keys) <= MAX_ITEMS or any("\0" in key for key in unique_keys):
        raise UserError(f"List the ids of 1 to {MAX_ITEMS:,} items, one a line.")
    items_by_key: dict[str, Item] = {}
    for batch in iter_batches(unique_keys, 5000):
        items_by_key.update((item.key, item) for item in project.items.filter(key__in=batch))
    if unknown_keys := [key[:250] for key in unique_keys if key not in items_by_key]:
        count = format_count(len(unknown_keys), "listed item")
        raise UserError(f"Nothing was erased. The project lacks {count}: {_format_keys(unknown_keys, limit=10)}.")
    return [items_by_key[key] for key in unique_keys]


def _format_keys(keys: list[str], limit: int) -> str:
    if len(keys) > limit:
        return ", ".join([*keys[:limit], "…"])
    return ", ".join(keys)


def _record_erasures(project: Project, items: list[Item], actor: Member | None) -> None:
    actor_name = actor.annotator.name if actor else ""
    erasures = []
    for item in items:
        fingerprint = compute_text_fingerprint(project, item.texts)
        erasures.append(Erasure(project=project, key=item.key, fingerprint=fingerprint, erased_by=actor_name))
    Erasure.objects.bulk_create(erasures, ignore_conflicts=True, batch_size=1000)


def _redact_item_remarks(project: Project, redactor: TextRedactor) -> None:
    """Redact quotations from the remarks and imported columns of all other items."""
    for model, item_lookup, field_names in ITEM_REMARK_FIELDS:
        rows = model.objects.filter(**{f"{item_lookup}__project": project})
        for field in field_names:
            _redact_column(rows.exclude(**{field: ""}), field, redactor, chunk_size=2000)
    judgments = Judgment.objects.filter(item__project=project, extra__isnull=False)
    _redact_column(judgments, "extra", redactor, chunk_size=2000)


def _redact_free_text(project: Project, redactor: TextRedactor) -> None:
    for model, field_names in FREE_TEXT_FIELDS:
        rows = Project.objects.filter(pk=project.pk) if model is Project else get_project_rows(model, project)
        for field in field_names:
            _redact_column(rows, field, redactor, chunk_size=100)


def _redact_column(rows: QuerySet[Any], field: str, redactor: TextRedactor, chunk_size: int) -> None:
    values = rows.values_list("pk", field).iterator(chunk_size)
    quoting_ids = [pk for pk, value in values if redactor.redact_value(value) != value]
    for batch in iter_batches(quoting_ids, BATCH_SIZE):
        with transaction.atomic():
            # Read the values again, because they may have been edited since.
            locked_rows = rows.model.objects.filter(pk__in=batch).select_for_update(no_key=True).order_by("pk")
            for pk, value in list(locked_rows.values_list("pk", field)):
                rows.model.objects.filter(pk=pk).update(**{field: redactor.redact_value(value)})


def _redact_guidelines(project: Project, items: QuerySet[Item]) -> None:
    """This is the only code that modifies a published `GuidelineVersion`."""
    for layer in project.layers.all():
        versions = list(layer.versions.all())
        guidelines = [*(version.guideline for version in versions), layer.draft_guideline]
        *version_documents, draft_document = map(Guideline.model_dump_json, remove_item_examples(guidelines, items))
        for version, document in zip(versions, version_documents, strict=True):
            layer.versions.filter(pk=version.pk).update(document=document)
        project.layers.filter(pk=layer.pk).exclude(draft="").update(draft=draft_document)


def _delete_unstarted_slots(project: Project, slots: QuerySet[Slot]) -> None:
    """Delete the slots that have no judgment and no claim. Deleting any other slot could change a final label."""
    # A retest assigns its items as claims. Those after the participant's cursor have never been leased.
    for retest in Round.objects.filter(layer__project=project, kind=Round.Kind.RETEST):
        claims = Claim.objects.filter(participant__round=retest, slot__in=slots, slot__gt=F("participant__cursor"))
        deleted_count, _ = claims.delete()
        if deleted_count:
            recompute_round(retest)
    slot_judgments = Judgment.objects.filter(round=OuterRef("round"), item=OuterRef("item"))
    for round in Round.objects.filter(
        layer__project=project, kind__in=[Round.Kind.PILOT, Round.Kind.MAIN, Round.Kind.RETEST], parent=None
    ):
        unstarted_slots = slots.filter(~Exists(slot_judgments), round=round, claims=None)
        Slot.objects.filter(round__parent=round, item__in=unstarted_slots.values("item")).delete()
        deleted_count, _ = unstarted_slots.delete()
        if deleted_count:
            Round.objects.filter(pk=round.pk).update(size=F("size") - deleted_count)
            round.participants.update(share=Least("share", round.size - deleted_count))
            sync_subrounds(round)
