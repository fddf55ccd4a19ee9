"""Starting, cancelling and resuming a language model's job, and reading its status."""

from collections import Counter
from typing import TypedDict

from django.db import transaction
from django.db.models import Count, QuerySet, Sum

from annotation.db.bulk import analyze_tables, delete_rows, insert_rows
from annotation.models import Job, Layer, LlmJob, LlmRequest, Project
from annotation.workflow import audit
from annotation.workflow.experiments.status import get_job_message
from annotation.workflow.formatting import format_count
from annotation.workflow.jobs import job_queue
from annotation.workflow.llm import planning
from annotation.workflow.llm.endpoint import check_confirmed_host
from taxonomy.errors import UserError

Status = LlmRequest.Status
NO_ITEMS_MESSAGE = (
    "There are no items to send. Left out are the items that this model has answered under this prompt,"
    " those that the guideline quotes, and those without a text."
)


class LlmJobStatus(TypedDict):
    state: str
    is_active: bool
    can_resume: bool
    progress: float
    message: str
    seconds_left: int | None
    requests: int
    pending: int
    answered: int
    refused: int
    invalid: int
    failed: int
    prompt_tokens: int
    completion_tokens: int


@transaction.atomic
def start_job(*, layer: Layer, options: planning.JobOptions, confirmation: str, use_workers: bool = True) -> LlmJob:
    """`confirmation` is the fingerprint of the plan that the user saw. Without `use_workers`, the caller runs it."""
    layer.lock()
    layer = Layer.objects.get(pk=layer.pk)
    plan = planning.plan_job(layer=layer, options=options)
    llm_job = plan.llm_job
    _check_no_active_job(llm_job)
    if not plan.item_ids:
        raise UserError(NO_ITEMS_MESSAGE)
    if confirmation != plan.fingerprint:
        raise UserError(
            "The host, the prompt or the items differ from the preview, so nothing was sent. Confirm again."
        )
    llm_job.job = Job.objects.create(queue=Job.Queue.SHORT)
    llm_job.save()
    # Requests are sent in id order. Grouping them by prompt keeps that prompt in the server's cache.
    rows = [(llm_job.pk, item_id, False) for item_id in plan.item_ids if item_id not in plan.reused_requests]
    if llm_job.is_trial:
        rows += [(llm_job.pk, item_id, True) for item_id in plan.item_ids]
    insert_rows(LlmRequest, ("llm_job_id", "item_id", "uses_draft"), rows)
    LlmRequest.objects.bulk_create(
        LlmRequest(llm_job=llm_job, item_id=item_id, status=request.status, answer=request.answer, note=request.note)
        for item_id, request in plan.reused_requests.items()
    )
    analyze_tables(len(rows), LlmRequest)
    purpose = "to try the draft guideline" if llm_job.is_trial else f"under guideline version {llm_job.version.number}"
    _record_action(llm_job, "Started", f", for {format_count(len(plan.item_ids), 'item')} of {layer.name} {purpose}")
    if use_workers:
        job_queue.enqueue_job(llm_job.job)
    return llm_job


@transaction.atomic
def cancel_job(*, llm_job: LlmJob) -> None:
    """The answers that are already stored remain."""
    llm_job.layer.lock()
    active_job = Job.objects.filter(pk=llm_job.job_id, state__in=Job.ACTIVE_STATES)
    if active_job.exists():
        job_queue.cancel_jobs(active_job)
        _record_action(llm_job, "Cancelled")


@transaction.atomic
def resume_job(*, llm_job: LlmJob) -> None:
    """Queue the pending and failed requests again."""
    check_confirmed_host(llm_job.host)
    llm_job.layer.lock()
    _check_no_active_job(llm_job)
    requests = llm_job.requests.filter(status__in=LlmRequest.UNFINISHED_STATUSES)
    if not requests.exists():
        raise UserError("This job has no requests left to send.")
    if not llm_job.is_trial:
        delete_rows(requests.filter(item__in=planning.get_earlier_results(llm_job).values("item")))
    job_queue.requeue_job(llm_job.job)
    _record_action(llm_job, "Resumed", f", for {format_count(requests.count(), 'request')}")


def get_project_jobs(project: Project) -> QuerySet[LlmJob]:
    return (
        LlmJob.objects.filter(layer__project=project).select_related("layer", "version", "round", "job").order_by("-pk")
    )


def get_active_jobs(layer: Layer, model_name: str) -> QuerySet[LlmJob]:
    return layer.llm_jobs.filter(model_name=model_name, job__state__in=Job.ACTIVE_STATES)


def get_job_status(llm_job: LlmJob) -> LlmJobStatus:
    # Read before the counts, so that the counts of an inactive job are final.
    job = Job.objects.get(pk=llm_job.job_id)
    rows = llm_job.requests.values_list("status").annotate(Count("pk"), Sum("prompt_tokens"), Sum("completion_tokens"))
    counts = Counter({status: count for status, count, _, _ in rows})
    is_active = job.state in Job.ACTIVE_STATES
    unfinished_count = counts[Status.PENDING] + counts[Status.FAILED]
    return LlmJobStatus(
        state=job.state,
        is_active=is_active,
        can_resume=not is_active and unfinished_count > 0,
        progress=1 - unfinished_count / max(counts.total(), 1),
        message="" if job.state == Job.State.CANCELLED else get_job_message(job),
        seconds_left=job.seconds_left,
        requests=counts.total(),
        pending=counts[Status.PENDING],
        answered=counts[Status.ANSWERED],
        refused=counts[Status.REFUSED],
        invalid=counts[Status.INVALID],
        failed=counts[Status.FAILED],
        prompt_tokens=sum(token_count for _, _, token_count, _ in rows),
        completion_tokens=sum(token_count for _, _, _, token_count in rows),
    )


def _check_no_active_job(llm_job: LlmJob) -> None:
    """Two jobs would send the same items twice. The caller holds the layer's lock."""
    if active_job := get_active_jobs(llm_job.layer, llm_job.model_name).first():
        raise UserError(f"Job {active_job.pk} is already sending items to {llm_job.model_name}. Wait, or cancel it.")


def _record_action(llm_job: LlmJob, verb: str, suffix: str = "") -> None:
    detail = f"{verb} job {llm_job.pk} with the model {llm_job.model_name} at {llm_job.host}{suffix}"
    audit.record_action(llm_job.layer.project_id, audit.Action.MODEL, detail)
