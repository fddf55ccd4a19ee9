"""The audit log. Each entry point sets the actor, and each workflow action records its own entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from annotation.models import AuditEntry

Action = AuditEntry.Action
_current_actor = ContextVar("actor", default="the command line")


@contextmanager
def use_actor(name: str) -> Iterator[None]:
    token = _current_actor.set(name)
    try:
        yield
    finally:
        _current_actor.reset(token)


def set_actor(name: str) -> None:
    """Set the actor for the rest of the enclosing `use_actor` block."""
    _current_actor.set(name)


def record_action(project_id: int, action: AuditEntry.Action, detail: str) -> None:
    """Add an entry. Call this inside the action's transaction.

    `detail` must contain no item text and no answer, because the blindness filter does not apply to the audit log.
    """
    AuditEntry.objects.create(project_id=project_id, actor=_current_actor.get(), action=action, detail=detail)
