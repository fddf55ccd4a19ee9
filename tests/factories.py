"""Test data factories. In a `Study`, ana and raj are annotators, lea is a lead and adam is an admin."""

import csv
import io
from functools import cache

from django.contrib.auth.hashers import make_password
from django.test import Client
from django.utils.html import strip_tags

from annotation.models import Job, Project, Role, User
from annotation.workflow import statistics
from annotation.workflow.adjudication import resolving
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.labeling import answer_submission, claims
from annotation.workflow.projects.project_setup import add_member, has_explained_levels
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample
from annotation.workflow.statistics import model_comparison, model_selection
from annotation.workflow.transfers import lifecycle as transfer_lifecycle

PASSWORD = "a long password"
ROLES_BY_USERNAME = {"ana": Role.ANNOTATOR, "raj": Role.ANNOTATOR, "lea": Role.LEAD, "adam": Role.ADMIN}
OFFENSIVE_WORDS = ("idiot", "clown", "liar", "fool")
NEUTRAL_WORDS = ("lovely", "sunny", "tasty", "calm")


def build_votes_csv(items=36):
    """Five votes an item. The number of positive ones runs from 0 to 5, so each level has a third of the items."""
    lines = ["id,text,split,annotator,label"]
    for index in range(items):
        positive_count = index % 6
        split = ("train", "train", "train", "dev", "test", "test")[index // 6 % 6]
        text = f"What a {(OFFENSIVE_WORDS if positive_count > 2 else NEUTRAL_WORDS)[index % 4]} thing number {index}"
        lines += [f"t{index},{text},{split},w{voter},{int(voter < positive_count)}" for voter in range(5)]
    return "\n".join(lines)


def import_content(content, name="file.csv", project="p", read_options=None, **options):
    data = content if isinstance(content, bytes) else content.encode()
    run_options = {key: options.pop(key) for key in ("dry_run", "progress") if key in options}
    import_options = ImportOptions(**(read_options or {}), **options)
    return import_files(project_name=project, files=[(name, data)], options=import_options, **run_options)


def get_layer(project="p", name="votes"):
    return Project.objects.get(slug=project).layers.get(name=name)


def get_agreement(project="p", layer="votes", round="", level="subtype", viewer=None):
    return statistics.select_judgments(
        layer=get_layer(project, layer), round_name=round, level=level, viewer=viewer
    ).agreement_document


def import_model_answers(answers_by_key, name="llm", layer_name="reasons", round_name="llms"):
    rows = [f"{key},{name},{answer}" for key, answer in answers_by_key.items()]
    content = "\n".join(["id,annotator,label", *rows])
    import_content(content, layer_name=layer_name, round_name=round_name, by_model=True)


def compare_models(layer="votes", round="", level="subtype", viewer=None, epsilon=0.1, assume_random=False):
    judgments = statistics.select_judgments(layer=get_layer(name=layer), round_name=round, level=level, viewer=viewer)
    selection = model_selection.select_models(judgments, has_named_round=bool(round))
    return selection.people.scope | model_comparison.compare_models(
        selection, epsilon=epsilon, assume_random=assume_random
    )


def export_bytes(project="p", layer="votes", content="judgments", file_format="csv"):
    with export_layer(layer=get_layer(project, layer), content=content, file_format=file_format).file as file:
        return file.read()


def get_visible_text(response):
    """Return the response's text without tags, and with whitespace collapsed as a browser collapses it."""
    return " ".join(strip_tags(response.text).split())


def parse_csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def get_final_labels(project="p", layer="votes"):
    return dict(get_layer(project, layer).outcomes.values_list("item__key", "final"))


def create_llm_job(layer, item_id, note="Why"):
    """Create the rows of a finished job with one refusal, without a server."""
    llm_job = layer.llm_jobs.create(
        job=Job.objects.create(state=Job.State.FINISHED, queue=Job.Queue.SHORT),
        version=layer.version,
        model_name="model",
        host="llm.invalid",
        prompt=note,
        max_tokens=100,
        concurrency=1,
    )
    llm_job.requests.create(item_id=item_id, status="refused", note=note)
    return llm_job


@cache
def hash_password():
    """In a real installation, each hash takes a third of a second."""
    return make_password(PASSWORD)


class Study:
    def __init__(self, slug="p", items=36):
        if items:
            import_content(build_votes_csv(items), project=slug)
        self.project = Project.objects.get(slug=slug)
        for name, role in ROLES_BY_USERNAME.items():
            user = User.objects.create(username=name if slug == "p" else f"{name}-{slug}", password=hash_password())
            setattr(self, name, add_member(project=self.project, user=user, role=role))

    @property
    def reasons(self):
        return self.project.layers.get(name="reasons")

    @property
    def votes(self):
        return self.project.layers.get(name="votes")

    def start_round(self, *members, items=4, kind="pilot", seed=1, layer=None, **options):
        layer = layer or self.reasons
        sample = Sample({"A0" if has_explained_levels(layer) else ANY_STRATUM: items}, seed)
        members = members or (self.ana, self.raj)
        name = lifecycle.generate_round_name(layer, kind)
        round = lifecycle.start_round(layer=layer, name=name, kind=kind, sample=sample, members=members, **options)
        round.participants.update(is_briefed=True)
        return round

    def get_participant(self, member, round):
        return member.annotator.participations.get(round=round)

    def claim_items(self, member, round, count=1):
        return claims.claim_items(participant=self.get_participant(member, round), claim_count=count)

    def save_answer(self, member, round, item, labels, **options):
        participant = self.get_participant(member, round)
        return answer_submission.save_answer(
            member=member, participant=participant, item_id=item, labels=labels, **options
        )

    def label_items(self, member, round, *answers):
        """Answer the next items in turn, each answer given as “Primary|Secondary”, and return the items."""
        items = []
        for answer in answers:
            items.append(self.claim_items(member, round).item_ids[0])
            self.save_answer(member, round, items[-1], answer and answer.split("|"))
        return items

    def create_client(self, member):
        client = Client()
        client.force_login(member.user)
        return client

    def adjudicate_item(self, item, answer, lead=None, reason="Why"):
        layer = self.reasons
        expected_etags = resolving.compute_item_etags(layer, [item])
        labels = answer and answer.split("|")
        return resolving.adjudicate_items(
            lead=lead or self.lea, layer=layer, expected_etags=expected_etags, labels=labels, reason=reason
        )[0]


def create_export_job(study):
    arguments = {"layer": "votes", "content": "judgments", "file_format": "csv", "filters": {}, "privacy": {}}
    return transfer_lifecycle.create_transfer_job(
        user=study.adam.user, project=study.project, kind="export", title="Judgments of votes", arguments=arguments
    )


def create_finished_export_job(study):
    return transfer_lifecycle.start_transfer_job(create_export_job(study), timeout=None)
