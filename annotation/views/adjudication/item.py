"""The decision page of one item."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from annotation.db.bulk import count_rows_up_to
from annotation.models import Layer, Member, Outcome, Resolution, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.adjudication.answers import build_answers_context
from annotation.views.adjudication.forms import (
    DecisionForm,
    build_adjudication_url,
    parse_queue_filter,
    to_query_parameters,
)
from annotation.views.adjudication.queue import build_last_decision_context
from annotation.views.forms import add_errors_to_form, flash_errors, get_post_data, parse_integer
from annotation.workflow.adjudication import outcome_rules, outcomes, referrals, resolving
from taxonomy.errors import UserError


@require_project_role(Role.LEAD)
def show_adjudication_item(request: HttpRequest, member: Member, layer_name: str, pk: int) -> HttpResponse:
    layer = get_layer_or_404(member, layer_name)
    visible_outcomes = resolving.get_visible_outcomes(layer=layer, viewer=member)
    outcome = get_object_or_404(visible_outcomes.select_related("item"), item=pk)
    # Compute the ETag before reading the answers, so that it can be older than the page but never newer.
    etag = resolving.compute_item_etags(layer, [pk])[pk]

    queue_filter = parse_queue_filter(request, layer.counted_guideline)
    queue_outcomes = resolving.get_queue_outcomes(layer=layer, viewer=member, queue_filter=queue_filter)
    other_item_ids = queue_outcomes.exclude(item=pk).values_list("item_id", flat=True)
    next_item_id = other_item_ids.filter(item__gt=pk).first() or other_item_ids.first()
    next_url = build_adjudication_url(member, layer, queue_filter, next_item_id)

    form = DecisionForm(get_post_data(request), layer.counted_guideline)
    if form.is_valid():
        with add_errors_to_form(form):
            _save_decision(form, member, layer, item_id=pk, expected_etag=request.POST.get("seen", ""))
            return redirect(next_url)

    previous_item_id = other_item_ids.filter(item__lt=pk).last() or other_item_ids.last()
    query = to_query_parameters(queue_filter)
    resolution = _find_current_resolution(layer, pk)
    slip = layer.slips.filter(item=pk).first() if outcome.queue == Outcome.Queue.SLIP else None
    open_referrals = list(referrals.get_open_referrals(layer, [pk]).select_related("asked"))
    # A referral without `asked` is an invitation to comment.
    has_invitation = any(not referral.asked for referral in open_referrals)
    context = {
        "outcome": outcome,
        "resolution": resolution,
        "change_notice": _format_change_notice(layer, outcome, resolution),
        "slip": slip,
        "can_keep_disagreement": slip is None,
        "referrals": open_referrals,
        "eligible_members": referrals.get_eligible_members(layer, pk),
        "can_invite": referrals.can_invite_comments(layer, pk) and not has_invitation,
        "form": form,
        "etag": etag,
        "other_item_count": count_rows_up_to(other_item_ids, queue_filter.count_limit),
        "query": urlencode(query),
        "action_url": reverse("act-on-item", args=[member.project.slug, layer.name, pk], query=query),
        "queue_url": build_adjudication_url(member, layer, queue_filter, item_id=None),
        "next_url": next_url,
        "previous_url": build_adjudication_url(member, layer, queue_filter, previous_item_id),
        **build_answers_context(layer, pk, member),
        **build_last_decision_context(member, layer),
    }
    return render(request, "adjudication/item.html", context)


@require_POST
@require_project_role(Role.LEAD)
def handle_item_action(request: HttpRequest, member: Member, layer_name: str, pk: int) -> HttpResponse:
    """Handle the referral, comment and edge case buttons. `target` is a member id or a referral id."""
    layer = get_layer_or_404(member, layer_name)
    get_object_or_404(resolving.get_visible_outcomes(layer=layer, viewer=member), item=pk)
    target_id = parse_integer(request.POST.get("target", ""))
    with flash_errors(request):
        match request.POST.get("action"):
            case "ask":
                target_member = get_object_or_404(member.project.members, pk=target_id)
                referrals.request_extra_judgment(lead=member, layer=layer, item_id=pk, member=target_member)
            case "invite":
                referrals.invite_comments(lead=member, layer=layer, item_id=pk)
            case "withdraw":
                referrals.withdraw_referral(referral=get_object_or_404(layer.referrals, item=pk, pk=target_id))
            case "comment":
                referrals.add_comment(author=member, layer=layer, item_id=pk, text=request.POST.get("text", ""))
            case "edge-case":
                resolution = _find_current_resolution(layer, pk)
                if resolution is None:
                    raise UserError("Decide the item first.")
                resolving.add_edge_case(layer=layer, resolution=resolution)
                messages.success(request, "It is now a decided case in the guideline’s draft.")
    return redirect(build_adjudication_url(member, layer, parse_queue_filter(request, layer.counted_guideline), pk))


@transaction.atomic
def _save_decision(form: DecisionForm, lead: Member, layer: Layer, *, item_id: int, expected_etag: str) -> None:
    [resolution] = resolving.adjudicate_items(
        lead=lead,
        layer=layer,
        expected_etags={item_id: expected_etag},
        labels=form.get_selected_labels(),
        reason=form.cleaned_data["reason"],
    )
    if form.cleaned_data["edge_case"]:
        resolving.add_edge_case(layer=layer, resolution=resolution)


def _find_current_resolution(layer: Layer, item_id: int) -> Resolution | None:
    return layer.resolutions.filter(item=item_id).select_related("decided_by").get_current_by_item().get(item_id)


def _format_change_notice(layer: Layer, outcome: Outcome, resolution: Resolution | None) -> str:
    """Describe how the item's answers have changed since `resolution`, or return "" if they have not."""
    if resolution and resolution.convert_answer(layer.counted_guideline) is None:
        return "That was a group of an earlier label map, and its labels now count separately."
    if resolution is None or outcome.conflict != Outcome.Conflict.CHANGED:
        return ""
    round_answers = outcomes.load_round_answers(layer, [outcome.item_id]).get(outcome.item_id, [])
    later_rounds = outcome_rules.list_rounds_after_resolution(resolution, round_answers)
    if not later_rounds:
        return "Answers have been changed or added since."
    round_names = ", ".join(f"“{round.name}”" for round in later_rounds)
    return f"Answers from {round_names} have been added since."
