from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.models import Member, Role
from annotation.views.access import require_project_role
from annotation.views.assignment_panels import list_assignment_panels
from annotation.views.checklist import build_checklist, find_next_step
from annotation.workflow.adjudication import referrals
from annotation.workflow.formatting import format_count
from annotation.workflow.labeling import questions
from annotation.workflow.projects.annotators import list_exclusions
from annotation.workflow.projects.overview import ProjectOverview
from taxonomy.guideline import unpack_answer

LEVEL_DESCRIPTIONS = {
    "A++": "Everyone agrees",
    "A+": "At least three quarters agree",
    "A0": "Fewer than three quarters agree",
}
# A level with more final labels than this shows no per-label counts.
MAX_LISTED_LABELS = 4


class LevelBar(NamedTuple):
    level: str
    description: str
    item_count: int
    label_summary: str


@require_project_role(Role.ANNOTATOR)
def show_overview(request: HttpRequest, member: Member) -> HttpResponse:
    context: dict[str, Any] = {
        "assignments": list_assignment_panels(member),
        "reply_count": questions.get_unread_replies(member).count(),
        "discussions": referrals.get_open_discussions(member).select_related("item", "layer"),
    }
    if not member.is_lead:
        return render(request, "projects/work.html", context)
    overview = ProjectOverview(member)
    steps = build_checklist(overview)
    context |= {
        "question_count": questions.get_visible_questions(member).filter(reply="").count(),
        "overview": overview,
        "level_bars": _build_level_bars(overview),
        "excluded": list_exclusions(member.project),
        "steps": steps,
        "next_step": find_next_step(overview, steps),
        "voter_count": overview.voter_count,
        "voters_are_models": overview.voters_are_models,
        "final_reason_count": overview.final_reason_counts.total(),
        "model_reason_count": overview.final_reason_counts[True],
    }
    return render(request, "projects/overview.html", context)


def _build_level_bars(overview: ProjectOverview) -> list[LevelBar]:
    if overview.votes_layer is None or not overview.has_levels:
        return []
    scale = overview.votes_layer.counted_guideline.scale
    tolerance_text = f" within {format_count(scale.tolerance, 'step')}" if scale and scale.tolerance else ""
    bars = []
    for counts in overview.level_counts:
        clauses = []
        if len(counts.counts_by_label) <= MAX_LISTED_LABELS:
            for final, item_count in counts.counts_by_label.items():
                if label_name := overview.votes_layer.counted_guideline.format_answer(unpack_answer(final)):
                    clauses.append(f"{item_count:,} labelled “{label_name}”")
                else:
                    clauses.append(f"{item_count:,} {'tied' if overview.votes_layer.by_majority else 'unresolved'}")
        description = LEVEL_DESCRIPTIONS[counts.level] + tolerance_text
        bars.append(LevelBar(counts.level, description, counts.item_count, " · ".join(clauses)))
    return bars
