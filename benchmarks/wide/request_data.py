"""Request data for each route: path parameters, query strings and POST bodies."""

from typing import Any

from django.core.files.base import ContentFile

from annotation.demo import accounts
from annotation.models import Experiment, Job, Member, Project, Role, Round, TransferJob, User
from annotation.workflow.adjudication import referrals, resolving
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.storage import store_export
from annotation.workflow.guidelines import drafts
from annotation.workflow.importing import uploads
from annotation.workflow.importing.importer import import_files
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.llm import planning
from annotation.workflow.llm.endpoint import get_endpoint_host
from annotation.workflow.projects import credentials, members
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.transfers.lifecycle import create_transfer_job, start_transfer_job
from benchmarks.wide.study_setup import build_study_bodies, prepare_study_parameters
from modeling import recipes
from modeling.config import TFIDF
from modeling.plan import ExperimentConfig
from modeling.presets import MINILM

NEW_ITEM_CSV = b"id,text\nnew,A new text"
# Query strings to time in addition to each route's default request.
OPTIONAL_QUERIES = {
    "/items/": [
        "split=dev",
        "level=A0",
        "final=reasons:Noise",
        "page=200",
        # In the synthetic corpus, w1 is the commonest word and w3e8 is rare.
        "q=w3e8",
        "q=w1",
        "q=w3+w1+w2",
        "q=2174",
        "q=w1&split=dev",
        "q=w1&level=A0",
        "q=w1&final=reasons:Noise",
        "q=w1&metadata_field=topic&metadata_value=t3",
    ],
    "/adjudication/<layer>/": [
        "conflict=category",
        "a=Noise&b=Analogy",
        "a=Noise&b=Swearing",
        "mark=unsure",
        "page=10",
    ],
    "/rounds/llm-jobs/new/": ["model=timed&round=Main&max_tokens=100&concurrency=1"],
    "/agreement/breakdown/": ["by=annotator"],
}
REQUIRED_QUERIES = {
    "API /agreement/comparison/": "layer=reasons&a=round:{pilot}&b=round:Main",
    **dict.fromkeys(
        ["API /agreement/retest/", "/agreement/tables/retest.<file_format>", "/agreement/figures/retest.<file_format>"],
        "layer=reasons&a={pilot}&b=Main",
    ),
    "/experiments/<pk>/mistakes/": "setting=A%2B%2B/A%2B",
    "/experiments/new/forecast/": "recipe=per-subtype&preset=quick",
}
QUEUE_SLIPS_ROUTES = ("/experiments/<pk>/queue-slips/", "API /experiments/<pk>/queue-slips/")


def prepare_path_parameters(
    project: Project, annotator: Member, main_round: Round, create_missing: bool
) -> dict[str, Any]:
    """Return path parameter values, keyed by route name or by the path segment before the parameter.

    With `create_missing`, also create the objects that the remaining routes refer to.
    """
    layer = main_round.layer
    conflicts = layer.outcomes.filter(queue="conflict").order_by("item_id")
    item_id, decided_item_id = conflicts.values_list("item", flat=True)[:2]
    parameters: dict[str, Any] = {
        "rounds": main_round.pk,
        "annotators": annotator.annotator_id,
        "members": annotator.pk,
    }
    parameters |= {"items": item_id, "<layer>": item_id, "pilot": layer.rounds.earliest("pk").name}
    if not create_missing:
        return parameters
    experiment = _train_experiment(project, "per-subtype")
    slips_experiment = _train_experiment(project, recipes.SLIPS_RECIPE_NAME)
    transformer_experiment = _train_experiment(project, "per-subtype")
    # Retraining requires a transformer encoder. The request only enqueues the run.
    project.experiments.filter(pk=transformer_experiment.pk).update(encoder=MINILM)
    job = Job.objects.create(state=Job.State.FINISHED)
    labels_file = ContentFile(b"item,predicted", "labels.csv")
    etags = resolving.compute_item_etags(layer, [decided_item_id])
    questioned_judgment = main_round.judgments.filter(annotator=annotator.annotator_id).first()
    assert questioned_judgment
    main_round.judgments.filter(pk=questioned_judgment.pk).update(question="Why?")
    # A temporary lead decides and is removed: only a member with no work can be linked to another annotator.
    unique_name = f"{project.slug}-extra-{User.objects.count()}"
    former_lead = add_member(project=project, user=User.objects.create(username=unique_name), role=Role.LEAD)
    [decision] = resolving.adjudicate_items(
        lead=former_lead, layer=layer, expected_etags=etags, labels=["Noise"], reason="Why"
    )
    referrals.invite_comments(lead=former_lead, layer=layer, item_id=questioned_judgment.item_id)
    former_lead.delete()
    credentials.create_token(project=project, name="Spare")
    drafts.edit_draft(layer=layer, change=lambda draft: draft.model_copy(update={"title": f"{draft.title}!"}))
    votes_layer = project.layers.get(name="votes")
    export = store_export(
        project=project,
        build_export=lambda: export_layer(layer=votes_layer, content="final", file_format="csv"),
    )
    transfer_job = create_transfer_job(
        user=project.members.filter(role=Role.ADMIN)[0].user,
        project=project,
        kind=TransferJob.Kind.EXPORT,
        title="Final labels",
        arguments={"layer": "votes", "content": "final", "file_format": "csv", "filters": {}, "privacy": {}},
    )
    start_transfer_job(transfer_job, timeout=None)
    llm_job = layer.llm_jobs.create(
        job=Job.objects.create(state=Job.State.CANCELLED),
        version=layer.version,
        model_name="model",
        host=get_endpoint_host(),
        max_tokens=100,
        concurrency=1,
    )
    llm_job.requests.create(item_id=item_id)
    parameters |= prepare_study_parameters(project)
    # Import last, because an import cannot be undone once an experiment depends on it.
    import_files(project_name=project.slug, files=[("later.csv", f"id,split,text\n{unique_name},train,Later".encode())])
    last_import = project.transfers.filter(kind="import").latest("pk")
    if project.slug == "demo":
        parameters["enter"] = accounts.get_entry_secret()
    return parameters | {
        "experiments": experiment.pk,
        "predictions": experiment.predictions.create(job=job, items=1, labels=labels_file).pk,
        "llm-jobs": llm_job.pk,
        "decisions": decision.pk,
        "questions": questioned_judgment.pk,
        "/discussion/<layer>/<pk>/": questioned_judgment.item_id,
        **dict.fromkeys(["/experiments/<pk>/list/", *QUEUE_SLIPS_ROUTES], slips_experiment.pk),
        "API /experiments/<pk>/retrain/": transformer_experiment.pk,
        **dict(zip(["reset", "<uidb64>"], members.create_reset_link(member=annotator), strict=True)),
        "join": credentials.create_invitation(project=project, role=Role.LEAD),
        "invitations": project.invitations.latest("pk").pk,
        "tokens": project.tokens.latest("pk").pk,
        "uploads": uploads.store_upload(project=project, files=[ContentFile(NEW_ITEM_CSV, "new.csv")]).pk,
        "exports": export.pk,
        "/jobs/<pk>/": transfer_job.pk,
        "/jobs/<pk>/file/": transfer_job.pk,
        "people": former_lead.annotator_id,
        **dict.fromkeys(["import", "imports"], last_import.pk),
    }


def build_post_bodies(
    project: Project, admin: Member, main_round: Round, parameters: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return the POST body of each route that modifies data. Destructive routes are last."""
    layer = main_round.layer
    item_id = parameters["items"]
    item_key = project.items.get(pk=item_id).key
    experiment = {"recipe": "per-subtype", "preset": "tfidf"}
    decision = {"seen": resolving.compute_item_etags(layer, [item_id])[item_id], "answer": "Noise", "reason": "Why"}
    member_ids = list(project.members.values_list("pk", flat=True)[:2])
    llm_options = {"model": "timed", "round": main_round.name}
    llm_plan = planning.plan_job(layer=layer, options=planning.JobOptions(model="timed", round=main_round.name))
    bodies: dict[str, dict[str, Any]] = {"sign-out/": {}, **build_study_bodies(parameters)}
    if "enter" in parameters:
        bodies["demo/switch/"] = {"username": "admin"}
    return bodies | {
        "/settings/people/<pk>/": {"member": admin.pk},
        **{name: {} for name in (*QUEUE_SLIPS_ROUTES, "/import/<pk>/undo/", "API /imports/<pk>/undo/")},
        "/guideline/<layer>/draft/act/": {"action": "discard"},
        "/guideline/<layer>/draft/publish/": {
            "seen": drafts.compute_draft_fingerprint(project.layers.get(pk=layer.pk).draft_guideline)
        },
        "/layers/new/": {"name": "timed", "labels": "Yes\nNo", "rule": "majority"},
        "/guideline/<layer>/counting/": {"rule": "majority", "group-Analogy": "Sarcasm"},
        "/questions/<pk>/reply/": {"question": "Why?", "reply": "Because."},
        "/rounds/new/": {"name": "Timed", "seed": 1, "a0": 10, "people": member_ids},
        "/rounds/<pk>/": {"action": "remove", "member": parameters["members"]},
        "/agreement/annotators/<pk>/": {"action": "exclude", "reason": "Why"},
        "/adjudication/<layer>/<pk>/": decision,
        "/adjudication/<layer>/<pk>/act/": {"action": "ask", "target": parameters["members"]},
        "/adjudication/<layer>/names/": {},
        "/adjudication/<layer>/decisions/<pk>/undo/": {},
        "/experiments/new/": experiment,
        "/experiments/<pk>/act/": {"action": "rescore"},
        "/import/uploads/<pk>/": {},
        "/export/release/": {"layers": "votes"},
        "/members/": {"role": Role.LEAD},
        "/members/invitations/<pk>/revoke/": {},
        "/tokens/": {"name": "Timed"},
        "/tokens/<pk>/revoke/": {},
        "API /imports/": {"files": NEW_ITEM_CSV},
        "API /layers/": {"name": "timed", "labels": ["Yes", "No"]},
        "API /layers/<layer>/": {"rule": "majority"},
        "/rounds/llm-jobs/<pk>/": {"action": "resume"},
        "API /llm-jobs/preview/": llm_options,
        "API /llm-jobs/": llm_options | {"confirmation": llm_plan.fingerprint},
        **{f"API /llm-jobs/<pk>/{action}/": {} for action in ("cancel", "resume")},
        "API /guidelines/": {"layer": layer.name, "guideline": layer.guideline.model_dump() | {"title": "Timed"}},
        "API /rounds/": {
            "layer": layer.name,
            "name": "Timed",
            "kind": "pilot",
            "levels": {"A0": 10},
            "people": list(project.members.values_list("annotator__name", flat=True)[:2]),
        },
        **{f"API /rounds/<pk>/{action}/": {} for action in ("pause", "open", "close")},
        "API /invitations/": {"name": "Timed"},
        "API /judgments/": {
            "layer": layer.name,
            "model": "timed",
            "judgments": [{"item": item_key, "labels": ["Noise"]}],
        },
        "API /resolutions/": {"layer": layer.name, "item": item_key, "labels": ["Noise"], "reason": "Why"},
        "API /exports/": {},
        "API /releases/": {},
        "API /archives/": {},
        "API /experiments/": {"recipe": "per-subtype"},
        **{f"API /experiments/<pk>/{action}/": {} for action in ("cancel", "retry", "rescore", "retrain")},
        "/experiments/<pk>/predictions/": {"file": NEW_ITEM_CSV},
        "/experiments/<pk>/predictions/<number>/delete/": {},
        "API /experiments/<pk>/predictions/": {"file": NEW_ITEM_CSV},
        "/import/uploads/<pk>/run/": {},
        "/import/uploads/<pk>/discard/": {},
    }


def _train_experiment(project: Project, recipe: str) -> Experiment:
    experiment = start_experiment(
        project=project, config=ExperimentConfig.from_options(recipe=recipe, encoder=TFIDF), use_workers=False
    )
    run_experiment_locally(experiment)
    return experiment
