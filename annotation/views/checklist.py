"""The checklist of a study's steps on the overview page."""

from typing import NamedTuple

from django.urls import reverse

from annotation.models import Role, Round
from annotation.models.layer import VOTES_LAYER
from annotation.workflow.formatting import format_count
from annotation.workflow.projects.overview import ProjectOverview


class ChecklistStep(NamedTuple):
    title: str
    advice: str
    action: str
    url: str
    is_done: bool
    role: Role = Role.LEAD


def build_checklist(overview: ProjectOverview) -> list[ChecklistStep]:
    steps = [_build_import_step(overview)]
    has_other_task_layer = overview.votes_layer is None and overview.main_layer != overview.reasons_layer
    if not overview.is_reasons_only and not has_other_task_layer:
        steps.append(_build_naming_step(overview))
    steps += [
        ChecklistStep(
            title="Invite the team",
            advice="A pilot needs two or more people. Each joins through a one-time link.",
            action="Invite members",
            url=_build_url(overview, "members"),
            is_done=overview.viewer.project.members.count() > 1,
            role=Role.ADMIN,
        ),
        _build_pilot_step(overview),
        _build_review_step(overview),
        ChecklistStep(
            title="Label the rest",
            advice="If the pilot’s agreement suffices, share out the remaining items. If not, pilot again.",
            action="Start a main round",
            url=_build_url(overview, "new-round", query={"kind": Round.Kind.MAIN}),
            is_done=overview.is_main_labeling_done,
        ),
        _build_experiment_step(overview),
    ]
    return steps


def find_next_step(overview: ProjectOverview, steps: list[ChecklistStep]) -> ChecklistStep:
    """Return the first of `steps` that is not done, or the export step if all are done."""
    for step in steps:
        if not step.is_done:
            return step
    return ChecklistStep(
        title="Export the study",
        advice="Every step is done. Exports hold each judgment and the final labels.",
        action="Export",
        url=_build_url(overview, "export"),
        is_done=False,
        role=Role.ADMIN,
    )


def _build_import_step(overview: ProjectOverview) -> ChecklistStep:
    if overview.main_layer == overview.reasons_layer and not overview.is_reasons_only:
        title = "Bring votes"
        advice = "Upload texts with several people’s votes on each. Dissensus finds the disputed ones."
        is_done = overview.vote_count > 0
    else:
        title = "Bring texts"
        advice = "Upload the texts that your team will label."
        is_done = overview.item_count > 0
    return ChecklistStep(title, advice, "Import files", _build_url(overview, "import"), is_done, Role.ADMIN)


def _build_naming_step(overview: ProjectOverview) -> ChecklistStep:
    return ChecklistStep(
        title="Name the labels",
        advice="The votes are bare numbers. Say what each one means, and which is the positive label.",
        action="Name the labels",
        url=_build_url(overview, "name-labels", VOTES_LAYER) if overview.votes_layer else "",
        is_done=overview.votes_layer is not None and not overview.has_unnamed_labels,
    )


def _build_pilot_step(overview: ProjectOverview) -> ChecklistStep:
    sample_description = "the same sample"
    if overview.main_layer == overview.reasons_layer and overview.disputed_count:
        sample_description = f"a sample of the {overview.disputed_count:,} disputed items with a reason"
    return ChecklistStep(
        title="Pilot the guideline",
        advice=f"Have two or more people label {sample_description}, blind.",
        action="Start a pilot",
        url=_build_url(overview, "new-round"),
        is_done=bool(overview.team_rounds),
    )


def _build_review_step(overview: ProjectOverview) -> ChecklistStep:
    active_round = overview.active_round
    if active_round and not overview.conflict_count:
        return ChecklistStep(
            title="Follow the open round",
            advice=f"{active_round.name} is open. Agreement and conflicts appear as the answers come in.",
            action="See progress",
            url=_build_url(overview, "round", active_round.pk),
            is_done=False,
        )
    conflict_text = format_count(overview.conflict_count, "item")
    return ChecklistStep(
        title="Adjudicate the conflicts",
        advice=f"The answers conflict on {conflict_text}. Deciding them shows what to clarify.",
        action="Open the queue",
        url=_build_url(overview, "queue", overview.main_layer.name),
        is_done=bool(overview.team_rounds) and not overview.conflict_count,
    )


def _build_experiment_step(overview: ProjectOverview) -> ChecklistStep:
    step = ChecklistStep(
        title="Score a model by reason",
        advice="Train a classifier on the votes, and see which kinds of dispute it gets wrong.",
        action="Start an experiment",
        url=_build_url(overview, "new-experiment"),
        is_done=overview.viewer.project.experiments.filter(recipe="per-subtype").exclude(report="").exists(),
    )
    if not overview.is_reasons_only:
        return step
    advice = "A classifier needs the task’s labels. Import votes, or one gold label an item, into the layer “votes”."
    return step._replace(advice=advice, action="Import files", url=_build_url(overview, "import"), role=Role.ADMIN)


def _build_url(overview: ProjectOverview, route: str, *args: str | int, query: dict[str, str] | None = None) -> str:
    return reverse(route, args=[overview.viewer.project.slug, *args], query=query)
