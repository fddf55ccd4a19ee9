"""A project's consent text and questionnaire, and giving and withdrawing consent."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from annotation.models import Annotator, Consent, ConsentVersion, Participant, Project
from annotation.models.project import allow_pending_import
from annotation.workflow import audit
from annotation.workflow.change_log import record_project_change
from annotation.workflow.exporting.storage import delete_exports, get_stored_exports
from annotation.workflow.projects.annotators import exclude_annotator
from annotation.workflow.projects.project_deletion import lock_project_and_layers
from annotation.workflow.transfers.job_files import delete_export_outputs
from taxonomy.errors import UserError

WITHDRAWAL_REASON = "withdrew consent"


class QuestionnaireEntry(TypedDict):
    # The annotator attribute that the answer sets.
    attribute: str
    prompt: str
    # Empty for a free-text answer.
    options: list[str]


@transaction.atomic
def update_consent_settings(
    *, project: Project, text: str, questionnaire: Sequence[QuestionnaireEntry], requires_member_consent: bool
) -> None:
    """A changed `text` becomes a new version, which members must accept if `requires_member_consent`."""
    attributes = [entry["attribute"].casefold() for entry in questionnaire]
    if len(set(attributes)) < len(attributes):
        raise UserError("Each question needs an attribute name of its own.")
    project.lock()
    version = project.consent_versions.last()
    if version is None or version.text != text:
        version = project.consent_versions.create(number=version.number + 1 if version else 1, text=text)
        audit.record_action(project.pk, audit.Action.MEMBERS, f"Published version {version.number} of the consent text")
    project.questionnaire = list(questionnaire)
    project.requires_member_consent = requires_member_consent
    project.save(update_fields=["questionnaire", "requires_member_consent"])
    if requires_member_consent:
        # A participant who is not briefed can claim no items, and the briefing starts with the consent text.
        participants = Participant.objects.filter(annotator__member__project=project)
        participants.exclude(annotator__consents__version=version).update(is_briefed=False)


def is_member_consent_pending(project: Project, annotator: Annotator) -> bool:
    if not project.requires_member_consent or annotator.withdrawn_at:
        return False
    return not annotator.consents.filter(version=project.consent_versions.last()).exists()


@transaction.atomic
def give_consent(
    *, annotator: Annotator, version_number: int, answers: Mapping[str, str], is_locked: bool = False
) -> Consent:
    """`version_number` is the version that the person read. An empty value in `answers` removes that attribute.

    `is_locked` means that the caller has locked a layer, which logs the change.
    """
    version = ConsentVersion.objects.filter(project=annotator.project_id).last()
    if version is None or version.number != version_number:
        raise UserError("The consent text has just changed. Read it again before you agree.")
    if answers and not is_locked:
        record_project_change(annotator.project)
    current = Annotator.objects.select_for_update(no_key=True).get(pk=annotator.pk)
    if current.withdrawn_at:
        raise UserError("You have withdrawn from this project.")
    attributes = current.attributes | dict(answers)
    annotator.attributes = {name: value for name, value in attributes.items() if value != ""}
    annotator.save(update_fields=["attributes"])
    consent, _ = annotator.consents.get_or_create(version=version)
    return consent


@allow_pending_import()
@transaction.atomic
def withdraw_consent(*, annotator: Annotator) -> None:
    """Delete the person's attributes, and exclude their answers permanently."""
    project = annotator.project
    lock_project_and_layers(project)
    annotators = Annotator.objects.filter(pk=annotator.pk, withdrawn_at=None)
    if not annotators.update(withdrawn_at=timezone.now(), attributes={}, group=""):
        return
    annotator.refresh_from_db()
    exclude_annotator(annotator=annotator, reason=WITHDRAWAL_REASON)
    # The downloads that the server still has contain the attributes.
    delete_exports(get_stored_exports(project))
    delete_export_outputs(project)
