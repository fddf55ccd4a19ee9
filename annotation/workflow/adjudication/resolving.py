"""The adjudication queues, and creating and undoing resolutions."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull
from django.utils import timezone

from annotation.db.bulk import count_rows_up_to
from annotation.models import Item, Judgment, Layer, Member, Outcome, Resolution, Role, Round
from annotation.models.judgment import NOTE_OR_UNSURE_FILTER
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes, referrals
from annotation.workflow.adjudication.outcome_rules import compute_answers_digest
from annotation.workflow.formatting import validate_text
from annotation.workflow.guidelines import drafts
from annotation.workflow.labeling.blindness import build_hidden_filter
from taxonomy import editing
from taxonomy.errors import UserError
from taxonomy.guideline import Answer, Guideline, GuidelineExample, pack_answer
from taxonomy.label_maps import list_group_members

# Queue counts are capped, because the filters run once per row. The label filters are the most expensive.
QUEUE_COUNT_LIMIT = 1000
LABEL_FILTER_COUNT_LIMIT = 250
MAX_AUDITED_ITEM_KEYS = 5
# The placeholder annotator that is `decided_by` for a token that no member made.
SCRIPT_ADJUDICATOR_NAME = "A script"
MARK_TITLES = {"flagged": "Flagged", "unsure": "Marked unsure", "referred": "Put to others"}


@dataclass(frozen=True)
class QueueFilter:
    """The field names are the queue page's query parameters."""

    show: str = Outcome.Queue.CONFLICT
    conflict: str = ""
    # Label keys. Each must be the primary label of at least one answer.
    a: str = ""
    b: str = ""
    # A key of `MARK_TITLES`. It extends the conflict queue to every undecided item with that mark.
    mark: str = ""

    @property
    def count_limit(self) -> int:
        return LABEL_FILTER_COUNT_LIMIT if self.a or self.b else QUEUE_COUNT_LIMIT


def get_visible_outcomes(*, layer: Layer, viewer: Member | None) -> QuerySet[Outcome]:
    return layer.outcomes.exclude(build_hidden_filter(viewer, layer)).order_by("item_id")


def count_queue_items(*, layer: Layer, viewer: Member) -> dict[str, int]:
    visible_outcomes = get_visible_outcomes(layer=layer, viewer=viewer)
    return {
        queue: count_rows_up_to(visible_outcomes.filter(queue=queue), QUEUE_COUNT_LIMIT)
        for queue in Outcome.Queue.values
    }


def get_queue_outcomes(*, layer: Layer, viewer: Member, queue_filter: QueueFilter) -> QuerySet[Outcome]:
    queues = [queue_filter.show]
    if queue_filter.mark and queue_filter.show == Outcome.Queue.CONFLICT:
        # An explicit list instead of `exclude`, so that the lookup of an item can use the queue index.
        queues = sorted({"", *Outcome.Queue.values} - {Outcome.Queue.DECIDED})
    queue_outcomes = get_visible_outcomes(layer=layer, viewer=viewer).filter(queue__in=queues)
    if queue_filter.conflict:
        queue_outcomes = queue_outcomes.filter(conflict=queue_filter.conflict)
    judgments = Judgment.objects.filter(round__in=list(layer.rounds.exclude(kind__in=Round.UNCOUNTED_KINDS)))
    guideline = layer.counted_guideline
    for label_key in filter(None, [queue_filter.a, queue_filter.b]):
        item_judgments = judgments.counted().filter(item=OuterRef("item"))
        keys = [label_key, *(key for key, successor in guideline.successors.items() if successor == label_key)]
        if guideline.shape == "set":
            matching_judgments = item_judgments.with_label(*keys)
        else:
            matching_judgments = item_judgments.with_primary(*keys)
        # With `Exists`, PostgreSQL underestimates the label's frequency and starts from a scan of all judgments.
        queue_outcomes = queue_outcomes.filter(IsNull(Subquery(matching_judgments.values("pk")[:1]), False))
    if queue_filter.mark:
        # An uncorrelated subquery, since few items have a mark and an index covers each mark.
        rows_by_mark: dict[str, QuerySet[Any]] = {
            "flagged": judgments.exclude(question=""),
            "unsure": judgments.filter(NOTE_OR_UNSURE_FILTER, unsure=True),
            "referred": layer.referrals.filter(withdrawn_at=None),
        }
        queue_outcomes = queue_outcomes.filter(item__in=rows_by_mark[queue_filter.mark].values("item"))
    return queue_outcomes


def compute_item_etags(layer: Layer, item_ids: list[int]) -> dict[int, str]:
    """Return "<answers digest>-<resolution id or 0>" by item id. A form posts back the ETag that it displayed."""
    answers_by_item = outcomes.load_round_answers(layer, item_ids)
    resolutions = layer.resolutions.filter(item__in=item_ids).get_current_by_item()
    etags = {}
    for item_id in item_ids:
        digest = compute_answers_digest(answers_by_item.get(item_id, []))
        resolution_id = resolutions[item_id].pk if item_id in resolutions else 0
        etags[item_id] = f"{digest}-{resolution_id}"
    return etags


@transaction.atomic
def adjudicate_items(
    *, lead: Member, layer: Layer, expected_etags: Mapping[int, str], labels: Sequence[str] | None, reason: str
) -> list[Resolution]:
    """Resolve the items of `expected_etags` as `labels`. None records that the disagreement is genuine.

    Nothing is saved if an item's current ETag differs from its value in `expected_etags`.
    """
    layer.lock()
    layer.reload_rules()
    keys = () if labels is None else _validate_resolution_labels(layer.counted_guideline, labels)
    answer = pack_answer(keys)
    members_by_group = list_group_members(layer.guideline, layer.counted_guideline)
    reason = validate_text(reason, "reason")
    if not reason:
        raise UserError("Give a reason.")
    item_ids = list(expected_etags)
    visible_count = get_visible_outcomes(layer=layer, viewer=lead).filter(item__in=item_ids).count()
    if not item_ids or visible_count < len(item_ids):
        raise UserError("Choose items whose answers you may see.")

    etags = compute_item_etags(layer, item_ids)
    changed_item_ids = [item_id for item_id in item_ids if etags[item_id] != expected_etags[item_id]]
    if changed_item_ids:
        unseen_resolutions = _list_unseen_resolutions(layer, changed_item_ids, expected_etags)
        is_duplicate_submit = len(unseen_resolutions) == len(item_ids) and all(
            (resolution.decided_by_id, resolution.answer, resolution.reason) == (lead.annotator_id, answer, reason)
            for resolution in unseen_resolutions
        )
        if is_duplicate_submit:
            return unseen_resolutions
        event = f"{unseen_resolutions[0].decided_by.name} decided" if unseen_resolutions else "Someone changed"
        item_key = Item.objects.get(pk=changed_item_ids[0]).key
        raise UserError(f"{event} {item_key} meanwhile. Read it again, then save.")

    batch_id = uuid.uuid4()
    resolutions = Resolution.objects.bulk_create(
        Resolution(
            layer=layer,
            item_id=item_id,
            version=layer.version,
            answer=answer,
            group_members={key: members_by_group[key] for key in keys if key in members_by_group},
            reason=reason,
            answers_seen=etags[item_id].partition("-")[0],
            decided_by=lead.annotator,
            batch=batch_id,
        )
        for item_id in item_ids
    )
    referrals.close_referrals(layer, layer.referrals.filter(item__in=item_ids))
    drafts.remove_stale_cases(layer=layer)
    outcomes.refresh_outcomes(layer, item_ids)
    detail = f"Decided {_format_item_keys(item_ids)} in {layer.name}"
    audit.record_action(layer.project_id, audit.Action.ADJUDICATION, detail)
    return resolutions


@transaction.atomic
def adjudicate_item_by_key(
    *, lead: Member | None, layer: Layer, item_key: str, labels: Sequence[str] | None, reason: str
) -> Resolution:
    """Resolve the item on its current answers. If its resolution already says the same, return that one.

    `lead` is None for a token that was made on the command line.
    """
    layer.lock()
    outcome = get_visible_outcomes(layer=layer, viewer=lead).filter(item__key=item_key).first()
    if outcome is None:
        raise UserError(f"The layer “{layer.name}” has no judged item “{item_key}” whose answers you may see.")
    if lead is None:
        annotator, _ = layer.project.annotators.get_or_create(name=SCRIPT_ADJUDICATOR_NAME)
        lead = Member(project=layer.project, annotator=annotator, role=Role.LEAD)
    with transaction.atomic():
        current = layer.resolutions.filter(item=outcome.item_id).not_undone().last()
        [resolution] = adjudicate_items(
            lead=lead,
            layer=layer,
            expected_etags=compute_item_etags(layer, [outcome.item_id]),
            labels=labels,
            reason=reason,
        )
        compared_fields = attrgetter("answer", "reason", "answers_seen", "decided_by_id")
        if current and compared_fields(current) == compared_fields(resolution):
            transaction.set_rollback(True)
            return current
    return resolution


@transaction.atomic
def undo_resolutions(*, lead: Member, layer: Layer, resolutions: QuerySet[Resolution]) -> int:
    """Mark `resolutions` as undone, and return their count. An item's previous resolution becomes current again."""
    layer.lock()
    undoable_resolutions = resolutions.filter(layer=layer, undone_at=None).exclude(build_hidden_filter(lead, layer))
    item_ids_by_resolution = dict(undoable_resolutions.values_list("pk", "item_id"))
    item_ids = list(item_ids_by_resolution.values())
    Resolution.objects.filter(pk__in=item_ids_by_resolution).update(undone_at=timezone.now(), undone_by=lead.annotator)
    outcomes.refresh_outcomes(layer, set(item_ids))
    if item_ids:
        drafts.remove_stale_cases(layer=layer)
        detail = f"Undid the decision on {_format_item_keys(item_ids)} in {layer.name}"
        audit.record_action(layer.project_id, audit.Action.ADJUDICATION, detail)
    return len(item_ids)


@transaction.atomic
def add_edge_case(*, layer: Layer, resolution: Resolution) -> None:
    """Add the item of `resolution` to the guideline's draft, as a decided case of its first label."""
    item = resolution.item
    if not resolution.answer or not item.texts:
        raise UserError("An edge case needs a text and a decided label.")
    layer.lock()
    if layer.resolutions.filter(item=item.pk).not_undone().last() != resolution:
        raise UserError(f"The decision on {item.key} has been undone or changed. Read it again.")
    case = GuidelineExample(text=" / ".join(text for _, text in item.texts), why=resolution.reason, item=item.key)
    labels = resolution.convert_answer(layer.guideline)
    if not labels:
        raise UserError("A decided case belongs to one label, and this decision names a group of the label map.")
    drafts.edit_draft(layer=layer, change=lambda draft: editing.add_case(draft, labels[0], case))


def _list_unseen_resolutions(layer: Layer, item_ids: list[int], expected_etags: Mapping[int, str]) -> list[Resolution]:
    """Return the current resolutions of `item_ids` that are not the ones in `expected_etags`."""
    resolutions = layer.resolutions.filter(item__in=item_ids).get_current_by_item()
    return [
        resolutions[item_id]
        for item_id in item_ids
        if item_id in resolutions and not expected_etags[item_id].endswith(f"-{resolutions[item_id].pk}")
    ]


def _validate_resolution_labels(guideline: Guideline, labels: Sequence[str]) -> Answer:
    """Validate `labels`, which may be a judgment's answer, with a label that has been merged or mapped."""
    labels_by_key = guideline.labels_by_key
    if all(key in labels_by_key for key in labels) and any(labels_by_key[key].merged_into for key in labels):
        labels = guideline.resolve_merged_labels(tuple(labels))
    return guideline.validate_answer(labels)


def _format_item_keys(item_ids: list[int]) -> str:
    items = Item.objects.filter(pk__in=item_ids[:MAX_AUDITED_ITEM_KEYS]).order_by("key")
    text = ", ".join(items.values_list("key", flat=True))
    if len(item_ids) > MAX_AUDITED_ITEM_KEYS:
        text += f" and {len(item_ids) - MAX_AUDITED_ITEM_KEYS:,} more"
    return text
