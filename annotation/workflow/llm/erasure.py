"""Removing erased items from stored prompts and from unfinished jobs."""

from django.db.models import QuerySet

from annotation.db.bulk import delete_rows
from annotation.models import Item, Job, LlmJob, LlmRequest, Project
from annotation.workflow.items.redaction import remove_item_examples
from annotation.workflow.jobs import job_queue
from annotation.workflow.llm.prompts import build_system_prompt


def erase_items_from_jobs(project: Project, items: QuerySet[Item]) -> None:
    """Call this before the guidelines and the texts of `items` change. The caller holds the layers' locks."""
    llm_jobs = list(LlmJob.objects.filter(layer__project=project).select_related("version", "job"))
    if not llm_jobs:
        return
    versions = [llm_job.version.guideline for llm_job in llm_jobs]
    drafts = [llm_job.draft_guideline if llm_job.is_trial else llm_job.version.guideline for llm_job in llm_jobs]
    redacted_guidelines = remove_item_examples(versions + drafts, items)
    for index, llm_job in enumerate(llm_jobs):
        version, draft = redacted_guidelines[index :: len(llm_jobs)]
        if version.model_dump() != versions[index].model_dump():
            llm_job.prompt = build_system_prompt(version)
        if llm_job.is_trial and draft.model_dump() != drafts[index].model_dump():
            llm_job.draft = draft.model_dump_json()
            llm_job.draft_prompt = build_system_prompt(draft)
        llm_job.save(update_fields=["prompt", "draft", "draft_prompt"])
        # A running job has texts in memory. Revoking its claim discards them, and it restarts from the stored rows.
        if Job.objects.filter(pk=llm_job.job_id, state=Job.State.RUNNING).update(state=Job.State.QUEUED, attempts=0):
            job_queue.enqueue_job(llm_job.job)
    delete_rows(LlmRequest.objects.filter(item__in=items, status__in=LlmRequest.UNFINISHED_STATUSES))
