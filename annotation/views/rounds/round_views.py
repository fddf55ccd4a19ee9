"""The round list, the new round page and the round page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.models import Layer, Member, Role, Round, Slot
from annotation.models.judgment import NOTE_OR_UNSURE_FILTER, SKIPPED_FILTER
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import add_errors_to_form, flash_errors, get_post_data, get_query_integer, parse_integer
from annotation.views.rounds import form_text, presentation
from annotation.views.rounds.forms import PracticeRoundForm, SampledRoundForm
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.llm.lifecycle import get_project_jobs
from annotation.workflow.projects.annotators import get_annotators_in_rounds, has_anonymous_votes
from annotation.workflow.projects.project_setup import get_main_layer
from annotation.workflow.rounds import lifecycle, participation, retests
from annotation.workflow.rounds.progress import compute_round_progress, count_answers_by_round
from annotation.workflow.statistics.retest import find_source_round

MAX_REMARK_COUNT = 50
MAX_LLM_JOB_COUNT = 50


@require_project_role(Role.LEAD)
def show_round_list(request: HttpRequest, member: Member) -> HttpResponse:
    rounds = list(Round.objects.filter(layer__project=member.project).select_related("layer").order_by("-pk"))
    # Newest first, with each round's later questions below it in their order.
    rounds.sort(key=lambda round: (-(round.parent_id or round.pk), round.pk))
    judgment_counts = count_answers_by_round(rounds)
    missing_counts = Slot.objects.filter(round__in=rounds).count_missing_by_round()
    rows = [
        presentation.RoundRow(round, judgment_counts[round.pk], judgment_counts[round.pk] + missing_counts[round.pk])
        for round in rounds
    ]
    llm_jobs = get_project_jobs(member.project)
    return render(request, "rounds/index.html", {"rows": rows, "llm_jobs": llm_jobs[:MAX_LLM_JOB_COUNT]})


@require_project_role(Role.LEAD)
def show_new_round_form(request: HttpRequest, member: Member) -> HttpResponse:
    layer_name = request.GET.get("layer")
    layer = get_layer_or_404(member, layer_name) if layer_name else get_main_layer(member.project)
    kind = request.GET["kind"] if request.GET.get("kind") in form_text.TEXT_BY_KIND else Round.Kind.PILOT
    form = _build_round_form(request, layer, kind)
    # An htmx request only previews the available counts and the margin, so it must not start the round.
    if not request.htmx and form.is_valid():  # type: ignore[attr-defined]
        with add_errors_to_form(form):
            round = form.start_round()
            if round.item_limit:
                return redirect("study", member.project.slug, round.pk)
            messages.success(request, f"{round.name} is open. Its people will find it when they sign in.")
            return redirect("round", member.project.slug, round.pk)
    context = {
        "form": form,
        "layer": layer,
        "layers": member.project.layers.all(),
        "kind": kind,
        "text_by_kind": form_text.TEXT_BY_KIND,
        "kind_text": form_text.TEXT_BY_KIND[kind],
        "sample_help": form_text.format_sample_help(form),
        "item_requirements": form_text.format_item_requirements(form),
        "has_items": form.is_bound
        or bool({"again", "draw"} & form.fields.keys())
        or any(form.available_counts.values()),
    }
    return render(request, "rounds/new.html", context)


@require_project_role(Role.LEAD)
def show_round(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    round = get_object_or_404(Round.objects.select_related("layer", "version"), layer__project=member.project, pk=pk)
    if request.method == "POST":
        with flash_errors(request):
            _apply_round_action(request, round)
        return redirect("round", member.project.slug, round.pk)
    progress = compute_round_progress(round)
    active_annotator_ids = [row.participant.annotator_id for row in progress if row.participant.is_active]
    remarks = round.judgments.filter(NOTE_OR_UNSURE_FILTER).exclude(build_hidden_filter(member, round.layer))
    remarks = remarks.without_withdrawn()
    addable_members = member.project.members.filter(annotator__exclusion="").exclude(annotator__in=active_annotator_ids)
    if round.is_imported or round.parent_id or round.kind == Round.Kind.EXTRA or not (progress or round.item_limit):
        addable_members = addable_members.none()
    if round.is_retest:
        addable_members = addable_members.filter(annotator__participations__round=round)
    context = {
        "round": round,
        "question_rows": presentation.list_question_rows(round),
        "setting_phrases": presentation.describe_settings(round, member.project.has_context),
        "level_counts": presentation.format_level_counts(round),
        "participant_rows": [presentation.build_participant_row(round, row) for row in progress if not round.parent_id],
        "can_label": round.is_open and member.annotator_id in active_annotator_ids,
        "has_statistics": round.kind not in (*Round.UNCOUNTED_KINDS, Round.Kind.EXTRA),
        "can_retest": round in retests.list_retestable_rounds(round.layer),
        "can_be_retest": round.is_imported
        and round.kind != Round.Kind.MODEL
        and round.layer.rounds.filter(pk__lt=round.pk).exists(),
        "retest_source": find_source_round(round) if round.is_retest else None,
        "addable_members": addable_members.select_related("annotator").order_by("annotator__name"),
        "judgment_count": count_answers_by_round([round]).total(),
        "missing_count": round.slots.count_missing_by_round().total(),
        "understaffed_count": participation.count_understaffed_items(round) if round.is_open else 0,
        "skip_count": round.judgments.filter(SKIPPED_FILTER).count(),
        "has_anonymous_votes": round.is_imported and has_anonymous_votes(member.project, [round]),
        "llm_jobs": get_project_jobs(member.project).filter(round=round) if round.kind == Round.Kind.MODEL else [],
        "annotator_count": round.participants.filter(is_active=True).count()
        or get_annotators_in_rounds(member.project, [round]).count(),
        "remarks": remarks.select_related("item", "annotator").order_by("-saved_at")[:MAX_REMARK_COUNT],
    }
    return render(request, "rounds/detail.html", context)


def _build_round_form(request: HttpRequest, layer: Layer, kind: str) -> PracticeRoundForm | SampledRoundForm:
    data = get_post_data(request)
    if kind == Round.Kind.PRACTICE:
        return PracticeRoundForm(data, layer)
    same_as_id = get_query_integer(request, "same_as")
    same_as = get_object_or_404(layer.rounds, pk=same_as_id) if same_as_id else None
    return SampledRoundForm(data, layer, kind, same_as, "again" in request.GET, request.GET.get("draw", ""))


def _apply_round_action(request: HttpRequest, round: Round) -> None:
    action = request.POST.get("action")
    if action in ("open", "pause", "close"):
        lifecycle.set_round_state(round=round, is_open=action != "close", is_paused=action == "pause")
    elif action in ("pilot", "import"):
        lifecycle.set_is_pilot(round=round, is_pilot=action == "pilot")
    elif action == "retest":
        lifecycle.mark_as_retest(round=round)
    elif action in ("add", "remove"):
        member = get_object_or_404(round.layer.project.members, pk=parse_integer(request.POST.get("member", "")))
        if action == "add":
            participation.add_participant(round=round, member=member)
        else:
            participation.remove_participant(round=round, member=member)
