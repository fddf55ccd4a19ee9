"""Creating and looking up projects, layers and members."""

import zlib
from functools import cache

from django.db import transaction
from django.utils.text import slugify

from annotation.models import Annotator, Layer, Member, Outcome, Participant, Project, Role, Round, User
from annotation.models.layer import REASONS_LAYER, RULES_VERSION, VOTES_LAYER
from annotation.models.project import ImportInProgressError
from annotation.workflow.guidelines.publishing import publish_guideline
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from taxonomy.levels import AGREEMENT_LEVELS, DISPUTED_LEVELS

MAX_NAME_LENGTH = 60


def build_slug(name: str, entity_name: str) -> str:
    """Return the form of `name` that URLs and commands use. `entity_name` is "project" or "layer"."""
    slug = slugify(name)
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH or len(slug) > MAX_NAME_LENGTH:
        raise UserError(f"A {entity_name}'s name needs between 1 and {MAX_NAME_LENGTH} characters.")
    # `slugify` returns "" for a name in a non-Latin script.
    return slug or f"{entity_name}-{zlib.crc32(name.strip().encode()):08x}"


def find_project(name: str) -> Project:
    if project := Project.objects.filter(slug=build_slug(name, "project")).first():
        if project.has_pending_import:
            raise ImportInProgressError
        return project
    slugs = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True))
    hint = f"The projects are: {slugs}." if slugs else "Import a file first."
    raise UserError(f"There is no project “{name}”. {hint}")


def find_layer(project: Project, name: str) -> Layer:
    layers = {layer.name: layer for layer in project.layers.all()}
    if layer := layers.get(build_slug(name, "layer")):
        return layer
    raise UserError(f"The project has no layer “{name}”. Its layers are: {', '.join(layers)}.")


def find_round(layer: Layer, name: str, candidate_rounds: list[Round]) -> Round:
    for round in candidate_rounds:
        if round.name.casefold() == name.strip().casefold():
            return round
    round_names = ", ".join(round.name for round in candidate_rounds)
    hint = f"Its rounds are: {round_names}." if candidate_rounds else "It has none yet."
    raise UserError(f"The layer “{layer.name}” has no round “{name}”. {hint}")


@transaction.atomic
def create_project(
    *, name: str, admin: User | None = None, votes: Guideline | None = None, reasons: Guideline | None = None
) -> Project:
    """Create a project with its `reasons` layer. `admin` defaults to the installation's owner."""
    project, is_new = Project.objects.get_or_create(slug=_choose_project_slug(name), defaults={"name": name})
    if not is_new:
        raise UserError(f"There is already a project named “{project.slug}”. Choose another name.")
    create_layer(project=project, name=REASONS_LAYER, guideline=reasons or loaders.load_guideline("disagreement"))
    if votes:
        create_layer(project=project, name=VOTES_LAYER, guideline=votes)
    add_first_admin(project=project, user=admin)
    return project


def _choose_project_slug(name: str) -> str:
    """A renamed project keeps its slug, so a new project with the old name gets a numeric suffix."""
    base_slug = build_slug(name, "project")
    slug = base_slug
    suffix = 1
    while project := Project.objects.filter(slug=slug).first():
        if project.name == name or slugify(project.name) == base_slug:
            break
        suffix += 1
        slug = f"{base_slug[: MAX_NAME_LENGTH - 4]}-{suffix}"
    return slug


def add_first_admin(*, project: Project, user: User | None) -> None:
    user = user or User.objects.filter(is_owner=True).first()
    if user:
        add_member(project=project, user=user, role=Role.ADMIN)


@transaction.atomic
def update_project(*, project: Project, name: str, content_warning: str) -> None:
    if content_warning and content_warning != project.content_warning:
        Participant.objects.filter(round__layer__project=project).update(is_briefed=False)
    project.name = name
    project.content_warning = content_warning
    project.save(update_fields=["name", "content_warning"])


def set_names_hidden(*, project: Project, hidden: bool) -> None:
    project.hides_names = hidden
    project.save(update_fields=["hides_names"])


def get_main_layer(project: Project) -> Layer:
    """Return the reasons layer once it has rounds or there are disputed votes, and otherwise the task's layer."""
    layers = list(project.layers.all())
    reasons_layer = next(layer for layer in layers if layer.name == REASONS_LAYER)
    vote_rounds = Round.objects.filter(layer=reasons_layer.explains_id)
    pooled_vote_rounds = vote_rounds.filter(kind__in=Round.POOLED_KINDS)
    disputed_outcomes = Outcome.objects.filter(layer=reasons_layer.explains_id, level__in=DISPUTED_LEVELS)
    if reasons_layer.rounds.exists() or (pooled_vote_rounds.exists() and disputed_outcomes.exists()):
        return reasons_layer
    # A custom reasons guideline implies that the team labels reasons, unless it is collecting the votes first.
    if has_custom_reasons(reasons_layer) and not vote_rounds.filter(judgments_wanted__gt=0).exists():
        return reasons_layer
    return next((layer for layer in layers if layer != reasons_layer), reasons_layer)


def has_custom_reasons(reasons_layer: Layer) -> bool:
    return reasons_layer.guideline.title != _get_builtin_title()


@cache
def _get_builtin_title() -> str:
    return loaders.load_guideline("disagreement").title


def get_level_layer_id(layer: Layer) -> int | None:
    """Return the id of the layer that provides agreement levels for `layer`. The reasons layer never provides any."""
    if layer.name == REASONS_LAYER:
        return layer.explains_id
    return layer.explains_id or layer.pk


def has_explained_levels(layer: Layer) -> bool:
    """Return whether `layer.explains` has agreement levels. A single label per item produces none."""
    if not layer.explains_id:
        return False
    return Outcome.objects.filter(layer=layer.explains_id, level__in=AGREEMENT_LEVELS).exists()


def create_layer(*, project: Project, name: str, guideline: Guideline) -> Layer:
    layer = project.layers.create(name=name, by_majority=name == VOTES_LAYER, rules_version=RULES_VERSION)
    publish_guideline(layer=layer, guideline=guideline)
    if name == VOTES_LAYER:
        project.layers.filter(name=REASONS_LAYER).update(explains=layer)
    return layer


def add_member(*, project: Project, user: User, role: int) -> Member:
    # An existing annotator of the same name, such as an imported one, is a different person. Add a numeric suffix.
    name = user.username
    number = 1
    while project.annotators.filter(name__iexact=name).exists():
        number += 1
        name = f"{user.username}-{number}"
    annotator = Annotator.objects.create(project=project, name=name)
    return project.members.create(user=user, annotator=annotator, role=role)
