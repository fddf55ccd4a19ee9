from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from annotation.demo.accounts import ROLES_BY_USERNAME
from annotation.models import Member, Role


class NavigationLink(NamedTuple):
    title: str
    url: str
    is_current: bool


# Each entry is (title, minimum role, route name), in the order of a study's steps.
NAVIGATION_SECTIONS: dict[str, list[tuple[str, Role, str]]] = {
    "": [
        ("Overview", Role.ANNOTATOR, "overview"),
        ("Guideline", Role.ANNOTATOR, "current-guideline"),
        ("My answers", Role.ANNOTATOR, "history"),
        ("Rounds", Role.LEAD, "rounds"),
        ("Questions", Role.LEAD, "questions"),
        ("Agreement", Role.LEAD, "agreement"),
        ("Adjudication", Role.LEAD, "current-queue"),
        ("Items", Role.LEAD, "items"),
        ("Experiments", Role.LEAD, "experiments"),
        ("API tokens", Role.LEAD, "tokens"),
    ],
    "Admin": [
        ("Import", Role.ADMIN, "import"),
        ("Export", Role.ADMIN, "export"),
        ("Members", Role.ADMIN, "members"),
        ("Audit log", Role.ADMIN, "audit"),
        ("Settings", Role.ADMIN, "settings"),
    ],
}


def build_navigation_context(request: HttpRequest) -> dict[str, Any]:
    context: dict[str, Any] = {"demo_accounts": list(ROLES_BY_USERNAME) if settings.DEMO else []}
    if member := getattr(request, "member", None):
        # `navigation` is a callable, so that fragments without a sidebar do not build the links.
        context |= {
            "member": member,
            "project": member.project,
            "has_llm": bool(settings.LLM_URL),
            "navigation": lambda: _build_links(member, request.path),
        }
    return context


def _build_links(member: Member, path: str) -> list[tuple[str, list[NavigationLink]]]:
    sections = []
    for heading, pages in NAVIGATION_SECTIONS.items():
        links = []
        for title, role, route in pages:
            if member.role >= role:
                url = reverse(route, args=[member.project.slug])
                # Segment 3 of "/p/SLUG/SECTION/..." is the section.
                links.append(NavigationLink(title, url, is_current=url.split("/")[3] == path.split("/")[3]))
        if not heading and member.project.requires_member_consent:
            url = reverse("own-consent", args=[member.project.slug])
            links.append(NavigationLink("My consent", url, is_current=url == path))
        if links:
            sections.append((heading, links))
    return sections
