"""Helpers that run a language model's job in the test's process."""

from annotation.models import Item, LlmJob, LlmRequest
from annotation.workflow.guidelines import drafts
from annotation.workflow.jobs.llm_job import run_llm_job_locally
from annotation.workflow.llm import lifecycle
from annotation.workflow.llm.planning import JobOptions, plan_job


def start_job(layer, model="tiny", **options):
    job_options = JobOptions(model=model, **options)
    confirmation = plan_job(layer=layer, options=job_options).fingerprint
    return lifecycle.start_job(layer=layer, options=job_options, confirmation=confirmation, use_workers=False)


def run_job(layer, **options):
    llm_job = start_job(layer, **options)
    run_llm_job_locally(llm_job)
    return LlmJob.objects.get(pk=llm_job.pk)


def get_counts(llm_job):
    status = lifecycle.get_job_status(llm_job)
    return {name: status[name] for name in LlmRequest.Status.values if status[name]}


def get_text(item_id):
    return Item.objects.get(pk=item_id).texts[0][1]


def add_rule(layer, rule):
    drafts.edit_draft(layer=layer, change=lambda draft: draft.model_copy(update={"rules": (*draft.rules, rule)}))


def publish_draft(layer):
    fingerprint = drafts.compute_draft_fingerprint(layer.draft_guideline)
    drafts.publish_draft(layer=layer, note="Why", expected_fingerprint=fingerprint)


def create_decided_items(study, *decisions):
    round = study.start_round(items=len(decisions))
    item_ids = study.label_items(study.ana, round, *decisions)
    study.label_items(study.raj, round, *["Threatening"] * len(decisions))
    return [study.adjudicate_item(item_id, decision) for item_id, decision in zip(item_ids, decisions, strict=True)]
