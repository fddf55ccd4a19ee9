"""Validating a model's replies, and storing the valid ones as judgments."""

from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from annotation.db.bulk import insert_rows
from annotation.models import Annotator, Job, Judgment, Layer, LlmJob, LlmRequest, Round
from annotation.models.project import allow_pending_import
from annotation.workflow.adjudication import outcomes
from annotation.workflow.jobs.job_queue import JobInterruptedError
from annotation.workflow.llm import planning, prompts
from annotation.workflow.llm.endpoint import redact_key
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, pack_answer

if TYPE_CHECKING:
    from annotation.workflow.llm.client import ChatReply

Status = LlmRequest.Status
_KEY_COLUMNS = ("llm_job_id", "item_id", "uses_draft")
_RESULT_COLUMNS = ("status", "answer", "note", "prompt_tokens", "completion_tokens")
_MAX_ROUND_NAME_STEM_LENGTH = 90


def apply_reply(request: LlmRequest, reply: "ChatReply", guideline: Guideline) -> None:
    """Set the result fields of `request`, without saving it."""
    request.status, request.answer, note = reply.status, "", reply.text
    if reply.status == Status.ANSWERED:
        try:
            answer, note = prompts.parse_answer(reply.text, guideline)
            request.answer = pack_answer(answer)
        except UserError as error:
            request.status, note = Status.INVALID, str(error)
    request.note = prompts.clean_note(redact_key(note))
    request.prompt_tokens = reply.prompt_tokens
    request.completion_tokens = reply.completion_tokens


@allow_pending_import()
@transaction.atomic
def store_results(*, job: Job, requests: list[LlmRequest]) -> None:
    """Store `requests` and their judgments together, so that a restarted job repeats no stored item."""
    llm_job = job.llm_job
    try:
        llm_job.layer.lock()
    except Layer.DoesNotExist:
        raise JobInterruptedError from None
    # A worker that has lost its claim must not write: another worker may be sending the same items.
    if not Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, claim=job.claim).exists():
        raise JobInterruptedError
    columns = (*_KEY_COLUMNS, *_RESULT_COLUMNS)
    rows = [[getattr(request, column) for column in columns] for request in requests]
    insert_rows(LlmRequest, columns, rows, conflict_columns=_KEY_COLUMNS)
    answered_requests = [request for request in requests if request.status == Status.ANSWERED]
    if answered_requests and not llm_job.is_trial:
        _store_judgments(llm_job, answered_requests)


def _store_judgments(llm_job: LlmJob, requests: list[LlmRequest]) -> None:
    # Reloaded, because a lead may have published a guideline since the job started.
    layer = Layer.objects.get(pk=llm_job.layer_id)
    annotator, _ = Annotator.objects.get_or_create(
        project_id=layer.project_id, name=llm_job.model_name, defaults={"is_model": True}
    )
    if not annotator.is_model:
        raise UserError(f"“{annotator.name}” is now the name of a person in this project.")
    if llm_job.round is None:
        earlier_rounds = [other.round for other in planning.list_equivalent_jobs(llm_job) if other.round]
        llm_job.round = earlier_rounds[0] if earlier_rounds else _create_round(llm_job, layer)
        llm_job.save(update_fields=["round"])
    now = timezone.now()
    Judgment.objects.bulk_create(
        Judgment(
            round=llm_job.round,
            item_id=request.item_id,
            annotator=annotator,
            answer=request.answer,
            blind_answer=request.answer,
            note=request.note,
            saved_at=now,
        )
        for request in requests
    )
    Round.objects.filter(pk=llm_job.round.pk).update(
        size=F("size") + len(requests), imported_judgments=F("imported_judgments") + len(requests)
    )
    outcomes.refresh_outcomes(layer, [request.item_id for request in requests])


def _create_round(llm_job: LlmJob, layer: Layer) -> Round:
    guideline = llm_job.version.guideline
    # Until a layer has a round, a new version may drop labels and change the shape.
    if guideline.shape != layer.guideline.shape or guideline.labels_by_key.keys() - layer.guideline.labels_by_key:
        raise UserError("The guideline's labels have changed since this job started. Start a new job.")
    existing_names = {name.casefold() for name in layer.rounds.values_list("name", flat=True)}
    name = stem = llm_job.model_name[:_MAX_ROUND_NAME_STEM_LENGTH]
    number = 1
    while name.casefold() in existing_names:
        number += 1
        name = f"{stem} ({number})"
    round = planning.build_unsaved_round(llm_job)
    round.name = name
    round.save()
    return round
