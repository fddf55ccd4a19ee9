"""Every route, found from the URL configuration, and test objects for their parameters."""

import re
from typing import NamedTuple

from django.contrib.admindocs.views import extract_views_from_urlpatterns
from django.core.files.base import ContentFile
from django.test import Client
from django.urls import get_resolver

from annotation.models import Job
from annotation.workflow.adjudication import referrals, resolving
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.storage import store_export
from annotation.workflow.importing import uploads
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects import credentials
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.studies import attention_checks
from modeling.plan import ExperimentConfig
from tests.crowd import join_study, start_study
from tests.factories import Role, User, create_finished_export_job, create_llm_job


class Route(NamedTuple):
    pattern: str
    name: str | None

    @property
    def is_api(self):
        return self.pattern.startswith("api/v1/projects")

    @property
    def is_in_project(self):
        return "<slug:slug>" in self.pattern


def list_routes():
    return [Route(pattern, name) for _, pattern, _, name in extract_views_from_urlpatterns(get_resolver().url_patterns)]


def create_token_client(study, **options):
    secret = credentials.create_token(project=study.project, name="t", **options)
    return Client(headers={"Authorization": f"Bearer {secret}"})


def populate_route_objects(study, user_text="Why?", is_trained=False):
    """Create one object of each kind. Return their ids, keyed by the path segment of the routes that take them."""
    project = study.project
    round = study.start_round(study.ana, study.lea, study.adam, items=1)
    for member, answer in ((study.ana, "Noise"), (study.lea, "Sarcasm"), (study.adam, "Noise")):
        [item] = study.label_items(member, round, answer)
    flagged_judgment = study.save_answer(
        study.ana, round, item, ["Noise"], note=user_text, question=user_text, revision=1
    )
    credentials.create_invitation(project=project, role=Role.LEAD, name=user_text)
    credentials.create_token(project=project, name=user_text, made_by=study.lea)
    config = ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf")
    experiment = start_experiment(project=project, config=config, use_workers=False)
    if is_trained:
        run_experiment_locally(experiment)
    job = Job.objects.create(state=Job.State.FINISHED)
    labels = ContentFile(b"item,predicted", "labels.csv")
    prediction = experiment.predictions.create(job=job, items=1, labels=labels)
    undone_resolution = study.adjudicate_item(item, "Noise", reason=user_text)
    resolving.undo_resolutions(lead=study.lea, layer=study.reasons, resolutions=study.reasons.resolutions.all())
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=item)
    study.reasons.comments.create(item_id=item, author=study.ana.annotator, text=user_text)
    former_member = add_member(
        project=project, user=User.objects.create(username=f"{project.slug}-gone"), role=Role.LEAD
    )
    study.reasons.comments.create(item_id=item, author=former_member.annotator, text="Goodbye")
    former_member.delete()
    upload = uploads.store_upload(
        project=project, files=[ContentFile(b"id,text\nnew,A new text", f"{user_text.replace('/', '')}.csv")]
    )
    export = store_export(
        project=project,
        build_export=lambda: export_layer(layer=study.votes, content="judgments", file_format="csv"),
    )
    link = start_study(study, item_count=6, check_count=0, max_participants=5)
    attention_checks.add_attention_check(link=link, text=user_text, expected_label="1")
    join_study(link, "p1")
    return {
        "study": link.pk,
        "study round": link.round_id,
        "decisions": undone_resolution.pk,
        "invitations": project.invitations.get().pk,
        "uploads": upload.pk,
        "people": former_member.annotator_id,
        "llm-jobs": create_llm_job(study.reasons, item, user_text).pk,
        "rounds": round.pk,
        **dict.fromkeys(["adjudication", "discussion", "items"], item),
        "annotators": study.ana.annotator_id,
        "questions": flagged_judgment.pk,
        "experiments": experiment.pk,
        "number": prediction.pk,
        "members": study.raj.pk,
        "tokens": project.tokens.first().pk,
        **dict.fromkeys(["import", "imports"], project.transfers.filter(kind="import").first().pk),
        "exports": export.pk,
        "jobs": create_finished_export_job(study).pk,
    }


def build_route_url(route, ids, layer="reasons"):
    values = {"slug": "p", "layer": layer, "content": "judgments", "secret": "x", "uidb64": "x", "token": "x"}
    values["pk"] = next((pk for segment, pk in ids.items() if segment in route.pattern.split("/")), None)
    if route.name in ("study", "study-roster"):
        values["pk"] = ids.get("study round")
    values["number"] = ids["number"]
    values["layer_name"] = layer
    values["name"] = "snapshot.json" if "experiments" in route.pattern else "trend"
    values["file_format"] = "svg" if "/figures/" in route.pattern else "csv"
    query = "?layer=votes&a=import&b=again" if route.name in ("retest-table", "retest-figure") else ""
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(values[match[1]]), route.pattern) + query
