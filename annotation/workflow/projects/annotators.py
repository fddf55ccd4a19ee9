"""Grouping annotators, marking them as models, and excluding them."""

from typing import TypedDict

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from annotation.models import Annotator, Judgment, LlmJob, Project, Round
from annotation.workflow import audit
from annotation.workflow.adjudication import outcomes
from annotation.workflow.change_log import record_project_change
from annotation.workflow.formatting import validate_text
from annotation.workflow.rounds import participation
from annotation.workflow.rounds.lifecycle import update_has_people
from taxonomy.errors import UserError


class AnnotatorExclusion(TypedDict):
    annotator: str
    reason: str


def get_annotators_in_rounds(project: Project, rounds: list[Round]) -> QuerySet[Annotator]:
    """Return the identified annotators that have a judgment in `rounds`."""
    has_judgment = Exists(Judgment.objects.filter(annotator=OuterRef("pk"), round__in=rounds))
    return project.annotators.filter(has_judgment, is_anonymous=False)


def has_anonymous_votes(project: Project, rounds: list[Round]) -> bool:
    has_judgment = Exists(Judgment.objects.filter(annotator=OuterRef("pk"), round__in=rounds))
    return project.annotators.filter(has_judgment, is_anonymous=True).exists()


def list_exclusions(project: Project, rounds: list[Round] | None = None) -> list[AnnotatorExclusion]:
    """Return the excluded annotators of `project`. With `rounds`, return only those with a judgment in one."""
    annotators = project.annotators.all() if rounds is None else get_annotators_in_rounds(project, rounds)
    rows = annotators.exclude(exclusion="").order_by("name").values_list("name", "exclusion")
    return [{"annotator": name, "reason": reason} for name, reason in rows]


def exclude_annotator(*, annotator: Annotator, reason: str) -> None:
    """Omit the judgments of `annotator` from statistics, final labels and training. No row is deleted."""
    reason = validate_text(reason, "reason")
    if not reason:
        raise UserError("Give a reason. It is shown wherever the exclusion has an effect.")
    _set_exclusion(annotator, reason)


def include_annotator(*, annotator: Annotator) -> None:
    _set_exclusion(annotator, "")


@transaction.atomic
def set_group(*, annotator: Annotator, group: str) -> None:
    if annotator.withdrawn_at:
        raise UserError(f"{annotator.name} has withdrawn consent, so no group is stored for them.")
    record_project_change(annotator.project)
    annotator.group = group
    annotator.save(update_fields=["group"])


@transaction.atomic
def set_is_model(*, annotator: Annotator, is_model: bool) -> None:
    """Set `annotator.is_model`, which applies to existing and future judgments."""
    layers = list(annotator.project.layers.all())
    for layer in layers:
        layer.lock()
    if not is_model and LlmJob.objects.filter(layer__in=layers, model_name=annotator.name).exclude(round=None).exists():
        raise UserError(f"A language model gave the answers of {annotator.name}, so they stay marked as a model's.")
    annotator.is_model = is_model
    annotator.save(update_fields=["is_model"])
    annotator_kind = "a model" if is_model else "a person"
    audit.record_action(annotator.project_id, audit.Action.MEMBERS, f"Marked {annotator.name} as {annotator_kind}")
    has_judgment = Exists(annotator.judgments.filter(round=OuterRef("pk")))
    is_participant = Exists(annotator.participations.filter(round=OuterRef("pk")))
    for round in Round.objects.filter(has_judgment | is_participant, layer__in=layers):
        update_has_people(round)


@transaction.atomic
def _set_exclusion(annotator: Annotator, reason: str) -> None:
    layers = list(annotator.project.layers.all())
    for layer in layers:
        layer.lock()
    if not reason and Annotator.objects.filter(pk=annotator.pk, withdrawn_at__isnull=False).exists():
        raise UserError(f"{annotator.name} has withdrawn consent, so their judgments cannot count again.")
    annotator.exclusion = reason
    annotator.save(update_fields=["exclusion"])
    detail = f"Excluded {annotator.name}" if reason else f"Included {annotator.name} again"
    audit.record_action(annotator.project_id, audit.Action.EXCLUSION, detail)
    participation.rebalance_annotator_rounds(annotator)
    for layer in layers:
        item_ids = set(annotator.judgments.filter(round__layer=layer).values_list("item_id", flat=True))
        outcomes.refresh_outcomes(layer, item_ids)
