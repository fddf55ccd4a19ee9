"""The adjudication queue, with batch decisions and undo."""

from collections import Counter, defaultdict
from collections.abc import Container
from typing import Any, NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from annotation.db.bulk import count_rows_up_to
from annotation.models import Judgment, Layer, Member, Outcome, Resolution, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.adjudication.forms import (
    DecisionForm,
    build_adjudication_url,
    parse_queue_filter,
    to_query_parameters,
)
from annotation.views.forms import add_errors_to_form, get_post_data, parse_integer
from annotation.views.paging import get_requested_page
from annotation.workflow.adjudication import resolving
from annotation.workflow.adjudication.referrals import get_open_referrals
from annotation.workflow.adjudication.resolving import QueueFilter
from annotation.workflow.formatting import format_count
from annotation.workflow.labeling.blindness import build_hidden_filter, get_hidden_item_ids
from annotation.workflow.projects.annotators import list_exclusions
from annotation.workflow.projects.project_setup import get_main_layer, set_names_hidden
from taxonomy.guideline import pack_answer, unpack_answer

PAGE_SIZE = 25
# The reason field suggests up to 20 distinct reasons from the lead's last 200 decisions.
MAX_REASON_SUGGESTIONS = 20
REASON_SEARCH_LIMIT = 200
# The other tabs are hidden while they are empty.
PERMANENT_TABS = (Outcome.Queue.CONFLICT, Outcome.Queue.DECIDED)


class QueueTab(NamedTuple):
    value: str
    title: str
    item_count: int


class FilterSelect(NamedTuple):
    name: str
    label: str
    placeholder: str
    titles_by_value: dict[str, str]
    selected_value: str


class QueueRow(NamedTuple):
    outcome: Outcome
    url: str
    answer_counts: dict[str, int]
    etag: str
    has_pending_referral: bool
    is_selected: bool


@require_project_role(Role.LEAD)
def redirect_to_main_queue(request: HttpRequest, member: Member) -> HttpResponse:
    return redirect("queue", member.project.slug, get_main_layer(member.project).name)


@require_project_role(Role.LEAD)
def show_queue(request: HttpRequest, member: Member, layer_name: str) -> HttpResponse:
    layer = get_layer_or_404(member, layer_name)
    selected_etags = _parse_selected_etags(request)
    form = DecisionForm(get_post_data(request), layer.counted_guideline)
    if form.is_valid():
        with add_errors_to_form(form):
            resolving.adjudicate_items(
                lead=member,
                layer=layer,
                expected_etags=selected_etags,
                labels=form.get_selected_labels(),
                reason=form.cleaned_data["reason"],
            )
            return redirect(request.get_full_path())

    queue_filter = parse_queue_filter(request, layer.counted_guideline)
    query = to_query_parameters(queue_filter)
    item_counts = resolving.count_queue_items(layer=layer, viewer=member)
    outcomes = resolving.get_queue_outcomes(layer=layer, viewer=member, queue_filter=queue_filter)
    page = get_requested_page(request, outcomes.select_related("item"), PAGE_SIZE, queue_filter.count_limit)
    context = {
        "layer": layer,
        "guideline": layer.counted_guideline,
        "layers": member.project.layers.all(),
        "current_tab": queue_filter.show,
        "query": urlencode(query),
        "is_filtered": any(name != "show" for name in query),
        "tabs": _build_tabs(item_counts, queue_filter),
        "selects": _build_filter_selects(layer, queue_filter),
        "page": page,
        "rows": _build_rows(member, layer, queue_filter, list(page), selected_etags),
        "hidden_count": count_rows_up_to(get_hidden_item_ids(member, layer), resolving.QUEUE_COUNT_LIMIT),
        "excluded": list_exclusions(member.project, list(layer.rounds.all())),
        "has_answers": any(item_counts.values()) or layer.outcomes.exists(),
        "form": form,
        "can_keep_disagreement": queue_filter.show != Outcome.Queue.SLIP,
        **build_last_decision_context(member, layer),
    }
    return render(request, "adjudication/queue.html", context)


@require_POST
@require_project_role(Role.LEAD)
def handle_undo_decision(request: HttpRequest, member: Member, layer_name: str, pk: int) -> HttpResponse:
    """Undo the resolution `pk` or, if `batch` is posted, every resolution of its batch."""
    layer = get_layer_or_404(member, layer_name)
    resolution = get_object_or_404(layer.resolutions.exclude(build_hidden_filter(member, layer)), pk=pk)
    if "batch" in request.POST:
        resolutions = Resolution.objects.filter(batch=resolution.batch)
    else:
        resolutions = Resolution.objects.filter(pk=pk)
    undone_count = resolving.undo_resolutions(lead=member, layer=layer, resolutions=resolutions)
    messages.success(request, f"Undid {format_count(undone_count, 'decision')}.")
    item_id = resolution.item_id if undone_count == 1 else None
    return redirect(
        build_adjudication_url(member, layer, parse_queue_filter(request, layer.counted_guideline), item_id)
    )


@require_POST
@require_project_role(Role.LEAD)
def toggle_name_hiding(request: HttpRequest, member: Member, layer_name: str) -> HttpResponse:
    set_names_hidden(project=member.project, hidden="hidden" in request.POST)
    return redirect("queue", member.project.slug, get_layer_or_404(member, layer_name).name)


def build_last_decision_context(member: Member, layer: Layer) -> dict[str, Any]:
    """Return the context of the undo form, and the suggestions for the reason field."""
    own_resolutions = layer.resolutions.filter(decided_by=member.annotator_id, undone_at=None)
    last_resolution = own_resolutions.exclude(build_hidden_filter(member, layer)).select_related("item").last()
    last_batch_size = own_resolutions.filter(batch=last_resolution.batch).count() if last_resolution else 0
    recent_reasons = own_resolutions.order_by("-pk").values_list("reason", flat=True)[:REASON_SEARCH_LIMIT]
    return {
        "last_resolution": last_resolution,
        "last_batch_size": last_batch_size,
        "reason_suggestions": list(dict.fromkeys(recent_reasons))[:MAX_REASON_SUGGESTIONS],
    }


def _parse_selected_etags(request: HttpRequest) -> dict[int, str]:
    """Parse the row checkboxes, whose values are "ITEM_ID:ETAG". An invalid id becomes 0, which no item has."""
    etags = {}
    for value in request.POST.getlist("seen"):
        item_id, _, etag = value.partition(":")
        etags[parse_integer(item_id) or 0] = etag
    return etags


def _build_tabs(item_counts: dict[str, int], queue_filter: QueueFilter) -> list[QueueTab]:
    return [
        QueueTab(value, str(title), item_counts[value])
        for value, title in Outcome.Queue.choices
        if item_counts[value] or value == queue_filter.show or value in PERMANENT_TABS
    ]


def _build_filter_selects(layer: Layer, queue_filter: QueueFilter) -> dict[str, FilterSelect]:
    label_names = {label.key: label.name for label in layer.counted_guideline.unmerged_labels}
    selects = [
        FilterSelect("a", "One chose", "Any label", label_names, queue_filter.a),
        FilterSelect("b", "Another chose", "Any label", label_names, queue_filter.b),
        FilterSelect("mark", "Mark", "Any mark", resolving.MARK_TITLES, queue_filter.mark),
    ]
    if queue_filter.show == Outcome.Queue.CONFLICT:
        conflict_titles = {
            value: str(title)
            for value, title in Outcome.Conflict.choices
            if layer.outcomes.filter(queue=Outcome.Queue.CONFLICT, conflict=value).exists()
        }
        selects.append(
            FilterSelect("conflict", "Kind of conflict", "Any conflict", conflict_titles, queue_filter.conflict)
        )
    return {select.name: select for select in selects}


def _build_rows(
    member: Member, layer: Layer, queue_filter: QueueFilter, outcomes: list[Outcome], selected_item_ids: Container[int]
) -> list[QueueRow]:
    item_ids = [outcome.item_id for outcome in outcomes]
    # Compute the ETags before reading the answers, so that they can be older than the page but never newer.
    etags = resolving.compute_item_etags(layer, item_ids)
    answer_counts = _count_answers(layer, item_ids, include_secondary=queue_filter.show == Outcome.Queue.SECONDARY)
    open_referrals = get_open_referrals(layer, item_ids)
    referred_item_ids = {referral.item_id for referral in open_referrals if not referral.is_answered}
    return [
        QueueRow(
            outcome=outcome,
            url=build_adjudication_url(member, layer, queue_filter, outcome.item_id),
            answer_counts=dict(answer_counts[outcome.item_id]),
            etag=etags[outcome.item_id],
            has_pending_referral=outcome.item_id in referred_item_ids and outcome.queue != Outcome.Queue.DECIDED,
            is_selected=outcome.item_id in selected_item_ids,
        )
        for outcome in outcomes
    ]


def _count_answers(layer: Layer, item_ids: list[int], include_secondary: bool) -> dict[int, Counter[str]]:
    counts_by_item: dict[int, Counter[str]] = defaultdict(Counter)
    judgments = Judgment.objects.counted().filter(round__layer=layer, item__in=item_ids).order_by("answer")
    guideline = layer.counted_guideline
    for item_id, packed_answer in judgments.values_list("item_id", "answer"):
        answer = guideline.resolve_merged_labels(unpack_answer(packed_answer))
        counts_by_item[item_id][pack_answer(answer if include_secondary else guideline.get_primary_labels(answer))] += 1
    return counts_by_item
