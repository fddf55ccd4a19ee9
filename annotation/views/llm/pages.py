"""The form that confirms a language model's job, and the job's page."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django_htmx.http import HttpResponseClientRefresh

from annotation.models import LlmJob, LlmRequest, Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import add_errors_to_form, flash_errors
from annotation.views.llm.forms import JobOptionsForm
from annotation.views.paging import get_requested_page
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.llm import lifecycle, planning, prompts, trials
from annotation.workflow.projects.project_setup import get_main_layer
from taxonomy.errors import UserError

PAGE_SIZE = 50
MAX_CHANGE_ROWS = 200
MAX_CONFUSION_ROWS = 15


@require_project_role(Role.LEAD)
def show_new_job_form(request: HttpRequest, member: Member) -> HttpResponse:
    """A GET with the form's fields previews the job. Only the POST of that preview starts it."""
    layer_name = request.GET.get("layer")
    layer = get_layer_or_404(member, layer_name) if layer_name else get_main_layer(member.project)
    is_trial = "draft" in request.GET
    form = JobOptionsForm(
        request.GET if "model" in request.GET else None, layer, is_trial, request.GET.get("round", "")
    )
    context: dict[str, Any] = {"form": form, "layer": layer, "is_trial": is_trial}
    if form.is_valid():
        with add_errors_to_form(form):
            options = form.build_options()
            if request.method == "POST":
                with flash_errors(request):
                    confirmation = request.POST.get("confirmation", "")
                    llm_job = lifecycle.start_job(layer=layer, options=options, confirmation=confirmation)
                    return redirect("llm-job", member.project.slug, llm_job.pk)
                return redirect(request.get_full_path())
            plan = planning.plan_job(layer=layer, options=options)
            if not plan.item_ids:
                raise UserError(lifecycle.NO_ITEMS_MESSAGE)
            if "edit" not in request.GET:
                context |= {"plan": plan, "example_item": plan.build_example_message(member)}
                return render(request, "llm/confirm.html", context | _build_prompt_context(plan.llm_job))
    return render(request, "llm/new.html", context | {"layers": member.project.layers.all()})


@require_project_role(Role.LEAD)
def show_job(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    llm_job = get_object_or_404(lifecycle.get_project_jobs(member.project), pk=pk)
    if request.method == "POST":
        with flash_errors(request):
            if request.POST.get("action") == "cancel":
                lifecycle.cancel_job(llm_job=llm_job)
            elif request.POST.get("action") == "resume":
                lifecycle.resume_job(llm_job=llm_job)
        return redirect("llm-job", member.project.slug, pk)
    status = lifecycle.get_job_status(llm_job)
    context = {
        "status": status,
        "round_name": llm_job.round.name if llm_job.round else "",
        **_build_prompt_context(llm_job),
    }
    if request.htmx:  # type: ignore[attr-defined]
        return render(request, "llm/progress.html", context) if status["is_active"] else HttpResponseClientRefresh()
    if not status["is_active"]:
        problems = llm_job.requests.exclude(status__in=[LlmRequest.Status.PENDING, LlmRequest.Status.ANSWERED])
        problems = problems.exclude(build_hidden_filter(member, llm_job.layer)).select_related("item").order_by("pk")
        context["page"] = get_requested_page(request, problems, PAGE_SIZE)
        if llm_job.is_trial:
            context |= _build_trial_context(llm_job, member)
    return render(request, "llm/job.html", context)


def _build_prompt_context(llm_job: LlmJob) -> dict[str, Any]:
    guideline = llm_job.draft_guideline if llm_job.is_trial else llm_job.version.guideline
    schema = json.dumps(prompts.build_response_schema(guideline), ensure_ascii=False)
    return {"llm_job": llm_job, "schema": schema, "shown_parts": planning.list_shown_parts(llm_job)}


def _build_trial_context(llm_job: LlmJob, member: Member) -> dict[str, Any]:
    comparison = trials.compare_trial_answers(llm_job, member)
    changes = comparison["changes"][:MAX_CHANGE_ROWS]
    items = {item.key: item for item in member.project.items.filter(key__in=[change["item"] for change in changes])}
    return {
        "trial": comparison,
        "guideline": trials.get_trial_guideline(llm_job),
        "item_count": comparison["items"],
        "change_rows": [(items[change["item"]], change) for change in changes],
        "confusions": comparison["confusions"][:MAX_CONFUSION_ROWS],
    }
