"""Creating the demo project: imported votes, two finished pilots, an open pilot and an experiment."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from django.contrib.auth.hashers import make_password
from django.db import transaction

from annotation.demo import accounts, simulation
from annotation.demo.simulation import SimulatedPost
from annotation.models import Layer, Project, Round, User
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.guidelines.publishing import publish_guideline
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects.project_setup import add_member, create_project
from annotation.workflow.rounds.lifecycle import set_is_pilot, start_round
from annotation.workflow.rounds.sampling import Sample
from modeling.config import TFIDF
from modeling.plan import ExperimentConfig
from taxonomy import loaders
from taxonomy.guideline import pack_answer
from taxonomy.validation import build_guideline

DEMO_PROJECT_NAME = "Demo"
DEMO_SEED = 7
ADDED_RULE = "For this demo: if the text would be as divisive without its swear word, Swearing is not the primary."


def load_demo(progress: Callable[[str], None]) -> None:
    """Create the project and the experiment if they are missing. Existing data is not changed."""
    progress("Setting up the demo project")
    project = Project.objects.filter(name=DEMO_PROJECT_NAME).first() or _create_demo_project()
    if not project.experiments.exclude(report="").exists():
        progress("Training a TF-IDF classifier")
        run_experiment_locally(
            start_experiment(
                project=project,
                config=ExperimentConfig.from_options(recipe="per-subtype", encoder=TFIDF),
                use_workers=False,
            )
        )


@transaction.atomic
def _create_demo_project() -> Project:
    generator = random.Random(DEMO_SEED)
    project = create_project(name=DEMO_PROJECT_NAME)
    # Each hash takes a third of a second and releases the GIL, so it overlaps the imports.
    with ThreadPoolExecutor() as executor:
        password_hashes = executor.map(make_password, map(accounts.get_demo_password, accounts.ROLES_BY_USERNAME))
        posts = simulation.simulate_posts(generator)
        _import_votes(posts)
        layer = project.layers.get(name=REASONS_LAYER)
        _import_reasons(layer, posts, generator)
    members = []
    for (username, role), password_hash in zip(accounts.ROLES_BY_USERNAME.items(), password_hashes, strict=True):
        user = User.objects.create(username=username, password=password_hash, is_owner=username == "admin")
        members.append(add_member(project=project, user=user, role=role))
    start_round(
        layer=layer,
        name="Pilot 3",
        kind=Round.Kind.PILOT,
        sample=Sample({"A0": 10, "A+": 10}, DEMO_SEED),
        members=[member for member in members if not member.is_lead],
    )
    return project


def _import_votes(posts: list[SimulatedPost]) -> None:
    rows = []
    for post in posts:
        for voter, is_offensive in post.votes.items():
            label = "Offensive" if is_offensive else "Not_Offensive"
            rows.append({"id": post.key, "text": post.text, "split": post.split, "annotator": voter, "label": label})
    options = ImportOptions(scheme=loaders.load_guideline("offensiveness"), by_model=True)
    import_files(project_name=DEMO_PROJECT_NAME, files=simulation.build_jsonl_files("votes", rows), options=options)
    attribute_files = simulation.build_jsonl_files("voters", simulation.list_voter_attributes())
    import_files(project_name=DEMO_PROJECT_NAME, files=attribute_files, options=ImportOptions(by_model=True))


def _import_reasons(layer: Layer, posts: list[SimulatedPost], generator: random.Random) -> None:
    """Import two pilots by three simulated annotators, and one judgment on each remaining disputed test item."""
    disputed_posts = [post for post in posts if post.minority_vote_count]
    pilot_posts = generator.sample(disputed_posts, 60)
    _import_pilot(layer, "Pilot 1", pilot_posts, 0.5, generator)
    revised_guideline = build_guideline(layer.guideline.model_dump() | {"rules": [*layer.guideline.rules, ADDED_RULE]})
    publish_guideline(layer=layer, guideline=revised_guideline, note="A rule for the labels that Pilot 1 confused.")
    _import_pilot(layer, "Pilot 2", pilot_posts, 0.24, generator)
    test_rows = [
        {"id": post.key, "annotator": "model", "label": pack_answer(post.reasons)}
        for post in disputed_posts
        if post.split == "test" and post not in pilot_posts
    ]
    _import_round(layer, "Test split", test_rows)


def _import_pilot(
    layer: Layer, round_name: str, posts: list[SimulatedPost], error_rate: float, generator: random.Random
) -> None:
    rows = []
    for post, annotator_number in product(posts, (1, 2, 3)):
        reasons = simulation.perturb_reasons(post.reasons, layer.guideline, error_rate, generator)
        rows.append({"id": post.key, "annotator": f"simulated-{annotator_number}", "label": pack_answer(reasons)})
    set_is_pilot(round=_import_round(layer, round_name, rows), is_pilot=True)


def _import_round(layer: Layer, round_name: str, rows: list[dict[str, str]]) -> Round:
    options = ImportOptions(layer_name=layer.name, round_name=round_name, by_model=True)
    import_files(project_name=DEMO_PROJECT_NAME, files=simulation.build_jsonl_files("reasons", rows), options=options)
    return layer.rounds.get(name=round_name)
