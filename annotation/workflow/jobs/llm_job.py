"""The job that sends items to a language model."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from typing import TYPE_CHECKING, Any

from annotation.db.bulk import iter_batches
from annotation.models import Job, LlmJob, LlmRequest
from annotation.workflow.jobs import job_queue
from annotation.workflow.llm import lifecycle, planning, prompts, replies
from annotation.workflow.llm.endpoint import check_confirmed_host
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

if TYPE_CHECKING:
    from annotation.workflow.llm.client import ChatClient, ChatReply

# Replies are stored in one transaction per interval. A killed worker loses at most one interval's replies.
STORE_INTERVAL_SECONDS = 0.1
STATUS_INTERVAL_SECONDS = 0.5
# Submitted requests per concurrent request, so that the client has work while this thread writes to the database.
SUBMISSION_FACTOR = 4
MAX_CONSECUTIVE_FAILURES = 10
CARD_BATCH_SIZE = 50


def run_llm_job(job: Job, report_status: job_queue.StatusCallback) -> None:
    from annotation.workflow.llm.client import open_chat_client

    llm_job = job.llm_job
    check_confirmed_host(llm_job.host)
    futures: dict[Future[ChatReply], LlmRequest] = {}
    with open_chat_client(llm_job.concurrency) as client:
        try:
            _send_requests(job, client, futures, report_status)
        finally:
            for future in reversed(futures):
                future.cancel()
    if llm_job.requests.exists() and not llm_job.requests.exclude(status=LlmRequest.Status.FAILED).exists():
        raise UserError(f"Every request to {llm_job.host} failed.")


def run_llm_job_locally(llm_job: LlmJob, on_status: Callable[[], None] = lambda: None) -> None:
    """Run the job in this process, or wait for it while another process has it. Ctrl+C cancels it."""
    try:
        while Job.objects.filter(pk=llm_job.job_id, state__in=Job.ACTIVE_STATES).exists():
            if not job_queue.claim_and_run_job(llm_job.job_id, run_llm_job, on_status):
                time.sleep(1)
                job_queue.requeue_timed_out_jobs()
                on_status()
    except KeyboardInterrupt:
        lifecycle.cancel_job(llm_job=llm_job)
        raise


def _send_requests(
    job: Job,
    client: "ChatClient",
    futures: "dict[Future[ChatReply], LlmRequest]",
    report_status: job_queue.StatusCallback,
) -> None:
    """`futures` holds the submitted requests whose replies are not stored yet."""
    llm_job = job.llm_job
    unfinished_requests = llm_job.requests.filter(status__in=LlmRequest.UNFINISHED_STATUSES)
    # Pending before failed, so that items which always fail cannot stop the job ahead of the others.
    rows = list(unfinished_requests.order_by("-status", "pk").values_list("item_id", "uses_draft"))
    total_count = llm_job.requests.count()
    bodies = _iter_request_bodies(llm_job, rows)
    done_count = failure_count = 0
    start_time = time.monotonic()
    next_status_time = 0.0
    while done_count < len(rows):
        for request, body in islice(bodies, SUBMISSION_FACTOR * llm_job.concurrency - len(futures)):
            futures[client.submit_request(body)] = request
        done_futures = wait(futures, timeout=STORE_INTERVAL_SECONDS).done
        requests = []
        for future in [future for future in futures if future in done_futures and not future.exception()]:
            request = futures.pop(future)
            replies.apply_reply(request, future.result(), _get_guideline(llm_job, request.uses_draft))
            failure_count = failure_count + 1 if request.status == LlmRequest.Status.FAILED else 0
            requests.append(request)
        if requests:
            replies.store_results(job=job, requests=requests)
            done_count += len(requests)
        # Raise a fatal error only now, so that the replies that arrived with it are stored.
        for future in done_futures:
            future.result()
        if failure_count >= MAX_CONSECUTIVE_FAILURES:
            raise UserError(f"{failure_count} requests in a row to {llm_job.host} failed, so the job stopped.")

        now = time.monotonic()
        if now >= next_status_time:
            next_status_time = now + STATUS_INTERVAL_SECONDS
            remaining_count = len(rows) - done_count
            report_status(
                progress=1 - remaining_count / total_count,
                seconds_left=round((now - start_time) / done_count * remaining_count) if done_count else None,
                message="Waiting, because the server limits the request rate" if client.is_paused else "",
            )


def _iter_request_bodies(llm_job: LlmJob, rows: list[tuple[int, bool]]) -> Iterator[tuple[LlmRequest, dict[str, Any]]]:
    """`rows` has the `item_id` and `uses_draft` of each request. A request contains one item and no earlier reply."""
    for batch in iter_batches(rows, CARD_BATCH_SIZE):
        messages = planning.build_item_messages(llm_job, [item_id for item_id, _ in batch], viewer=None)
        # An erasure has been committed since `rows` was read, and it has requeued this job.
        if not all(messages):
            raise job_queue.JobInterruptedError
        for (item_id, uses_draft), message in zip(batch, messages, strict=True):
            schema = prompts.build_response_schema(_get_guideline(llm_job, uses_draft))
            body: dict[str, Any] = {
                "model": llm_job.model_name,
                "messages": [
                    {"role": "system", "content": llm_job.draft_prompt if uses_draft else llm_job.prompt},
                    {"role": "user", "content": message},
                ],
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": schema},
                },
                "max_completion_tokens": llm_job.max_tokens,
            }
            if llm_job.temperature is not None:
                body["temperature"] = llm_job.temperature
            yield LlmRequest(llm_job=llm_job, item_id=item_id, uses_draft=uses_draft), body


def _get_guideline(llm_job: LlmJob, uses_draft: bool) -> Guideline:
    return llm_job.draft_guideline if uses_draft else llm_job.version.guideline
