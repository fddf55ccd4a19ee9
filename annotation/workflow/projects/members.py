"""Changing roles, removing members, and creating password reset links."""

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.db.models import F
from django.utils.http import urlsafe_base64_encode

from annotation.models import Member, Project, Role, User
from annotation.workflow import audit
from annotation.workflow.projects.project_deletion import lock_project_and_layers
from annotation.workflow.rounds import participation
from taxonomy.errors import UserError


class MemberResetTokenGenerator(PasswordResetTokenGenerator):
    """Its tokens become invalid after one use, and when the user's projects change or lose an admin."""

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        projects = list(user.memberships.order_by("pk").values_list("project", "project__admin_removal_count"))
        return f"{super()._make_hash_value(user, timestamp)}{projects}{user.is_owner}"


@transaction.atomic
def change_role(*, actor: Member, member: Member, role: int) -> None:
    old_role = _lock_and_reload_member(actor, member).role
    if role == old_role:
        return
    if member.is_admin:
        _revoke_admin_access(member)
    if role < Role.LEAD:
        member.project.tokens.filter(made_by=member).delete()
    member.role = role
    member.save(update_fields=["role"])
    change = f"from {Role(old_role).label.lower()} to {Role(role).label.lower()}"
    audit.record_action(member.project_id, audit.Action.MEMBERS, f"Changed {member.user.username} {change}")


@transaction.atomic
def remove_member(*, actor: Member, member: Member) -> None:
    """Delete `member` and redistribute their open work. Their judgments and resolutions remain."""
    if _lock_and_reload_member(actor, member).is_admin:
        _revoke_admin_access(member)
    for participant in member.annotator.participations.filter(is_active=True, round__is_open=True, round__parent=None):
        participation.deactivate_participant(participant)
    audit.record_action(member.project_id, audit.Action.MEMBERS, f"Removed {member.user.username}")
    member.delete()


def get_reset_blocker(member: Member) -> str:
    """Return why an admin may not reset this password, or "". A reset gives access to all of the user's projects."""
    if member.user.is_owner:
        return "This is the owner’s account."
    if len(member.user.memberships.all()) > 1:
        return "This account also belongs to another project."
    return ""


@transaction.atomic
def create_reset_link(*, member: Member) -> tuple[str, str]:
    """Return the base64 user id and the token of a password reset URL."""
    # Create the token first. A concurrent new membership then either fails the check or invalidates the token.
    token = MemberResetTokenGenerator().make_token(member.user)
    if blocker := get_reset_blocker(member):
        command = f"dissensus changepassword {member.user.username}"
        raise UserError(f"{blocker} Whoever runs the server can give it a new password, with “{command}”.")
    detail = f"Made a password reset link for {member.user.username}"
    audit.record_action(member.project_id, audit.Action.MEMBERS, detail)
    return urlsafe_base64_encode(str(member.user_id).encode()), token


def _lock_and_reload_member(actor: Member, member: Member) -> Member:
    if member.user.is_owner and actor != member:
        raise UserError("Only the installation’s owner can change their own place in a project.")
    lock_project_and_layers(member.project)
    if not Member.objects.filter(pk=member.pk).exists():
        raise UserError("That person is no longer a member.")
    member.refresh_from_db(fields=["role"])
    return member


def _revoke_admin_access(member: Member) -> None:
    """Revoke the tokens of `member`, and all invitations and reset links, any of which could restore their access."""
    if not member.project.members.filter(role=Role.ADMIN).exclude(pk=member.pk).exists():
        raise UserError("A project needs an admin. Make someone else one first.")
    member.project.tokens.filter(made_by=member).delete()
    member.project.invitations.all().delete()
    Project.objects.filter(pk=member.project_id).update(admin_removal_count=F("admin_removal_count") + 1)
