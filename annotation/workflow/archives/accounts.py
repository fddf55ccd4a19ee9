"""Linking members to the annotators of a loaded archive, which contains no accounts."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from annotation.models import Annotator, Comment, Member, Participant, Project, Referral, Resolution
from annotation.workflow import audit
from annotation.workflow.adjudication.resolving import SCRIPT_ADJUDICATOR_NAME
from annotation.workflow.importing.decisions import IMPORT_ADJUDICATOR_NAME
from annotation.workflow.projects.project_data import list_foreign_keys, list_project_models
from annotation.workflow.projects.project_deletion import lock_project_and_layers
from annotation.workflow.rounds.participation import get_last_judgment_id
from taxonomy.errors import UserError


def get_unlinked_annotators(project: Project) -> QuerySet[Annotator]:
    """Return the annotators who took part in a round or in adjudication, and have no member."""
    activity_filter = (
        Exists(Participant.objects.filter(annotator=OuterRef("pk")))
        | Exists(Resolution.objects.filter(decided_by=OuterRef("pk")))
        | Exists(Comment.objects.filter(author=OuterRef("pk")))
        | Exists(Referral.objects.filter(made_by=OuterRef("pk")))
    )
    annotators = project.annotators.filter(activity_filter, member=None).exclude(
        participations__enrollment__isnull=False
    )
    return annotators.exclude(name__in=[IMPORT_ADJUDICATOR_NAME, SCRIPT_ADJUDICATOR_NAME]).order_by("name")


@transaction.atomic
def link_member_to_annotator(*, annotator: Annotator, member: Member) -> None:
    """Give `member` the judgments and rounds of `annotator`, and delete its previous, unused annotator."""
    lock_project_and_layers(member.project)
    member.refresh_from_db()
    if not get_unlinked_annotators(member.project).filter(pk=annotator.pk).exists():
        raise UserError(f"“{annotator.name}” already has an account.")
    previous_annotator = member.annotator
    if _has_references(previous_annotator):
        raise UserError(
            f"{member.user.username} has already worked here as “{previous_annotator.name}”, and cannot be two people."
        )
    member.annotator = annotator
    member.save(update_fields=["annotator"])
    previous_annotator.delete()
    audit.record_action(
        member.project_id, audit.Action.MEMBERS, f"Gave {member.user.username} the work of {annotator.name}"
    )
    # No judgment was hidden from a lead who was not yet a participant.
    if member.is_lead:
        annotator.participations.update(may_have_seen=get_last_judgment_id())


def _has_references(annotator: Annotator) -> bool:
    """Return whether any row other than its member has a foreign key to `annotator`."""
    for model in list_project_models():
        if model is Member:
            continue
        for field in list_foreign_keys(model):
            if field.related_model is Annotator and model._base_manager.filter(**{field.name: annotator}).exists():
                return True
    return False
