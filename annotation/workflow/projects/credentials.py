"""Creating, accepting and revoking credentials: the owner's invitation, project invitations and API tokens."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Invitation, Member, Project, Role, Token, User
from annotation.workflow import audit
from annotation.workflow.projects.project_setup import add_member
from taxonomy.errors import UserError

INVITATION_LIFETIME = timedelta(days=7)


def create_invitation(*, project: Project | None, role: int, name: str = "") -> str:
    """Return the secret of a new invitation. If `project` is None, it creates the installation's owner."""
    if project:
        detail = f"Invited {name or 'someone'} as {Role(role).label.lower()}"
        audit.record_action(project.pk, audit.Action.MEMBERS, detail)
    invitation = Invitation(project=project, role=role, name=name, expires_at=timezone.now() + INVITATION_LIFETIME)
    return invitation.issue_secret()


@transaction.atomic
def replace_invitation(*, project: Project, role: int, name: str) -> str:
    """Create an invitation in place of any pending one for `name`, whose secret cannot be returned again."""
    project.lock()
    project.invitations.filter(name=name).delete()
    return create_invitation(project=project, role=role, name=name)


@transaction.atomic
def create_owner_invitation() -> str | None:
    """Replace the owner's invitation and return its secret. Return None if an owner exists."""
    Invitation.objects.filter(project=None).delete()
    if User.objects.filter(is_owner=True).exists():
        return None
    return create_invitation(project=None, role=Role.ADMIN)


def find_invitation(secret: str) -> Invitation | None:
    return Invitation.filter_by_secret(secret).filter(expires_at__gt=timezone.now()).select_related("project").first()


@transaction.atomic
def accept_invitation(*, invitation: Invitation, user: User) -> None:
    """Delete `invitation`, save `user` (who may be new), and grant the invitation's role."""
    # If two requests accept the same invitation, only one deletes a row.
    deleted_count, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    if not deleted_count:
        raise UserError("This link has been used already. Ask for a new one.")
    if invitation.project is None:
        user.is_owner = True
    user.save()
    if invitation.project is None:
        for project in Project.objects.exclude(members__user=user):
            add_member(project=project, user=user, role=Role.ADMIN)
    elif invitation.project.members.filter(user=user).exists():
        raise UserError("You are already a member. Send this link to the person you made it for.")
    else:
        add_member(project=invitation.project, user=user, role=invitation.role)
        with audit.use_actor(user.username):
            detail = f"Joined as {Role(invitation.role).label.lower()}"
            audit.record_action(invitation.project.pk, audit.Action.MEMBERS, detail)


def normalize_username(username: str) -> str:
    """Return the stored username that equals `username` apart from case, or else `username` case-folded."""
    folded_username = username.casefold()
    stored_usernames = User.objects.order_by("pk").values_list("username", flat=True)
    matches = [stored for stored in stored_usernames if stored.casefold() == folded_username]
    if username in matches:
        return username
    return matches[0] if matches else folded_username


def create_token(*, project: Project, name: str, made_by: Member | None = None, can_write: bool = False) -> str:
    """Return the secret of a new API token."""
    if can_write and made_by and not made_by.is_admin:
        raise UserError("Only an admin can make a token that may write.")
    access = "writing" if can_write else "read-only"
    audit.record_action(project.pk, audit.Action.TOKENS, f"Made the {access} token “{name}”")
    return Token(project=project, name=name, made_by=made_by, can_write=can_write).issue_secret()


def get_manageable_tokens(member: Member) -> QuerySet[Token]:
    """An admin manages all of the project's tokens, and a lead their own."""
    tokens = member.project.tokens.order_by("pk")
    return tokens if member.is_admin else tokens.filter(made_by=member)


@transaction.atomic
def revoke_token(token: Token) -> None:
    audit.record_action(token.project_id, audit.Action.TOKENS, f"Revoked the token “{token.name}”")
    token.delete()


@transaction.atomic
def revoke_invitation(invitation: Invitation) -> None:
    if invitation.project_id:
        detail = f"Revoked the invitation of {invitation.name or 'someone'}"
        audit.record_action(invitation.project_id, audit.Action.MEMBERS, detail)
    invitation.delete()
