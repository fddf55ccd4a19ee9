"""Deleting a project's rows and files irrecoverably."""

from django.db import transaction

from annotation.models import Claim, Job, Project, Round
from annotation.workflow.importing.recovery import hold_import_lock, open_pending_import
from annotation.workflow.importing.reverting import revert_pending_import
from annotation.workflow.operations.purging import run_pending_purge
from annotation.workflow.projects.project_data import get_project_rows
from taxonomy.errors import UserError


def delete_project(*, project: Project, typed_name: str) -> None:
    """Delete `project`. User accounts remain. A running job detects the deletion at its next heartbeat.

    The first transaction ends all access. If the process dies after it, recovery deletes the remaining rows.
    """
    if typed_name.strip() not in (project.name.strip(), project.slug):
        raise UserError(f"To delete the project, type its name: {project.name}")
    rounds = Round.objects.filter(layer__project=project)
    row_count = project.items.count() + sum(
        round.imported_judgments + round.size * (round.judgments_wanted or 1) for round in rounds
    )
    get_project_rows(Job, project).filter(state__in=Job.ACTIVE_STATES).update(state=Job.State.CANCELLED)
    with hold_import_lock(project.slug), open_pending_import(project.slug, row_count) as pending:
        with pending.begin(project, {"deletes_project": True}):
            rounds.update(is_open=False)
            Claim.objects.filter(participant__round__in=rounds).delete()
            project.tokens.all().delete()
            project.invitations.all().delete()
            project.members.all().delete()
        revert_pending_import(project.slug)
    transaction.on_commit(run_pending_purge, robust=True)


def lock_project_and_layers(project: Project) -> None:
    """Wait for running saves. The lock order is an import's, which prevents deadlocks."""
    project.lock()
    for layer in project.layers.all():
        layer.lock()
