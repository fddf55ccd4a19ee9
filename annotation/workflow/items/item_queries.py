"""Searching items, and building the history of one item."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.db.models.expressions import RawSQL

from annotation.db.bulk import list_distinct_values
from annotation.db.search_index import join_search_matches
from annotation.models import Annotator, Item, Judgment, Layer, Member, Outcome, Project, Revision
from annotation.models.item import ItemQuerySet
from annotation.models.layer import VOTES_LAYER
from annotation.workflow.labeling.blindness import build_hidden_filter, get_hidden_item_ids
from annotation.workflow.projects.project_setup import find_layer
from taxonomy.guideline import unpack_answer

MAX_SPLITS = 100


class ItemEvent(NamedTuple):
    timestamp: datetime
    actor: Annotator
    action: str
    answer: str = ""
    text: str = ""
    round: str = ""
    by_lead: bool = False


class ItemHistory(NamedTuple):
    layer: Layer
    is_hidden: bool
    outcome: Outcome | None
    events: list[ItemEvent]


def list_splits(project: Project) -> list[str]:
    return list_distinct_values(project.items.all(), "split", MAX_SPLITS)


def find_items(
    *,
    project: Project,
    viewer: Member | None,
    q: str = "",
    split: str = "",
    level: str = "",
    layer: str = "",
    label: str = "",
    metadata_field: str = "",
    metadata_value: str = "",
) -> QuerySet[Item]:
    """With `layer`, select the items whose final label there matches `label`, or the unresolved ones if it is empty.

    Items are ordered by the annotation `sort_key`: the item id from the index that finds them, which avoids a sort.
    """
    items = project.items.all()
    if split:
        items = items.filter(split=split)
    if level:
        votes_layer = project.layers.filter(name=VOTES_LAYER).first()
        items = _filter_by_outcome(items, viewer, votes_layer, outcomes__level=level) if votes_layer else items.none()
    if layer:
        label_layer = find_layer(project, layer)
        answers = _list_matching_final_answers(label_layer, label)
        items = _filter_by_outcome(items, viewer, label_layer, outcomes__final__in=answers)
    sort_key: F | RawSQL = F("outcomes__item" if level or layer else "pk")
    if q:
        item_ids = items.annotate(sort_key=sort_key).order_by("sort_key").values_list("sort_key", flat=True)
        items, sort_key = join_search_matches(items, project.pk, q, item_ids if split or level or layer else None)
    if metadata_field and metadata_value:
        items = items.with_metadata(metadata_field, metadata_value)
    sorted_items: QuerySet[Item] = items.annotate(sort_key=sort_key).order_by("sort_key")
    return sorted_items


def _list_matching_final_answers(layer: Layer, label: str) -> list[str]:
    """Return the packed final answers that equal `label` or have it as a primary label. "" means unresolved."""
    guideline = layer.counted_guideline
    answers = []
    for final in ["", *list_distinct_values(layer.outcomes.all(), "final")]:
        primary_labels = guideline.get_primary_labels(guideline.resolve_merged_labels(unpack_answer(final)))
        if final == label or label in primary_labels:
            answers.append(final)
    return answers


def _filter_by_outcome(items: ItemQuerySet, viewer: Member | None, layer: Layer, **lookups: object) -> ItemQuerySet:
    return items.filter(outcomes__layer=layer, **lookups).exclude(build_hidden_filter(viewer, layer, "pk"))


def build_item_history(*, item: Item, layer: Layer, viewer: Member) -> ItemHistory:
    if get_hidden_item_ids(viewer, layer).filter(item=item).exists():
        return ItemHistory(layer, is_hidden=True, outcome=None, events=[])
    events = [*_iter_judgment_events(item, layer), *_iter_adjudication_events(item, layer)]
    events.sort(key=lambda event: event.timestamp)
    return ItemHistory(layer, is_hidden=False, outcome=layer.outcomes.filter(item=item).first(), events=events)


def _iter_judgment_events(item: Item, layer: Layer) -> Iterator[ItemEvent]:
    judgments = item.judgments.filter(round__layer=layer).without_withdrawn()
    judgments = judgments.select_related("annotator", "round", "replied_by")
    for judgment in judgments.prefetch_related("revisions").order_by("pk"):
        revisions = sorted(judgment.revisions.all(), key=lambda revision: revision.number)
        states: list[Revision | Judgment] = [*revisions, judgment]
        for index, state in enumerate(states):
            yield ItemEvent(
                timestamp=state.saved_at,
                actor=judgment.annotator,
                action=_describe_judgment_action(judgment, state, is_first=index == 0),
                answer=state.answer,
                text=_format_judgment_remarks(state),
                round=judgment.round.name,
            )


def _describe_judgment_action(judgment: Judgment, state: Revision | Judgment, is_first: bool) -> str:
    """`state` is `judgment` itself, or one of its earlier revisions."""
    if not is_first:
        verb = "revised"
    elif state.answer:
        verb = "answered"
    elif state.question:
        verb = "flagged"
    else:
        verb = "skipped"
    qualifiers = {
        "unsure": state.unsure,
        "a repeat": judgment.repeat,
        "surplus": judgment.surplus,
        "excluded": judgment.annotator.exclusion,
        "not blind": state is judgment and judgment.blind_answer != judgment.answer,
    }
    return ", ".join([verb] + [qualifier for qualifier, applies in qualifiers.items() if applies])


def _format_judgment_remarks(state: Revision | Judgment) -> str:
    remarks = {
        "Note": state.note,
        "Question": state.question,
        "Reply": state.reply,
        "Highlighted": ", ".join(f"“{highlight['text']}”" for highlight in state.highlights or ()),
    }
    return "\n".join(f"{title}: {text}" for title, text in remarks.items() if text)


def _iter_adjudication_events(item: Item, layer: Layer) -> Iterator[ItemEvent]:
    for resolution in item.resolutions.filter(layer=layer).select_related("decided_by", "undone_by"):
        answer = resolution.answer
        action = "decided" if answer else "let the disagreement stand"
        yield ItemEvent(resolution.decided_at, resolution.decided_by, action, answer, resolution.reason, by_lead=True)
        if resolution.undone_at and resolution.undone_by:
            yield ItemEvent(resolution.undone_at, resolution.undone_by, "undid a decision", answer, by_lead=True)
    for referral in item.referrals.filter(layer=layer).select_related("made_by"):
        action = "asked one more annotator" if referral.asked_id else "invited comments"
        if referral.withdrawn_at:
            action += ", since ended"
        yield ItemEvent(referral.made_at, referral.made_by, action, by_lead=True)
    for comment in item.comments.filter(layer=layer).select_related("author"):
        yield ItemEvent(comment.written_at, comment.author, "commented", text=comment.text)
