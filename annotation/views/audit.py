from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.models import AuditEntry, Member, Role
from annotation.views.access import require_project_role
from annotation.views.paging import get_requested_page

PAGE_SIZE = 100


@require_project_role(Role.ADMIN)
def show_audit_log(request: HttpRequest, member: Member) -> HttpResponse:
    entries = member.project.audit_entries.all()
    action = request.GET.get("action")
    if action in AuditEntry.Action:
        entries = entries.filter(action=action)
    page = get_requested_page(request, entries, PAGE_SIZE)
    return render(
        request, "team/audit.html", {"page": page, "actions": AuditEntry.Action.choices, "selected_action": action}
    )
