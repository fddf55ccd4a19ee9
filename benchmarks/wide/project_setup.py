"""Adds members, and a main round that is 99% complete, to an imported project."""

from itertools import cycle

from django.db import connection, transaction
from django.utils import timezone

from annotation.db.bulk import analyze_tables, insert_rows
from annotation.demo.study import load_demo
from annotation.models import Judgment, Member, Project, Role, Round, User
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.adjudication import outcomes
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds import lifecycle, sampling

PARTICIPANT_COUNT = 50


def create_demo() -> None:
    """Create the demo project, discarding its progress messages."""
    load_demo(lambda message: None)


@transaction.atomic
def prepare_project(project: Project) -> tuple[Member, Member, Member, Round]:
    """Return the admin, a lead who participates in the main round, an annotator, and that round."""
    main_rounds = Round.objects.filter(layer__project=project, name="Main")
    if not main_rounds.exists():
        _add_main_round(project, _add_members(project))
    admin = project.members.filter(role=Role.ADMIN).latest("pk")
    lead = project.members.filter(role=Role.LEAD).latest("pk")
    annotator = project.members.filter(role=Role.ANNOTATOR).latest("pk")
    return admin, lead, annotator, main_rounds.get()


def _add_members(project: Project) -> list[Member]:
    """Add an admin, a lead and annotators. Return all except the admin."""
    roles = [Role.ADMIN, Role.LEAD] + [Role.ANNOTATOR] * (PARTICIPANT_COUNT - 1)
    members = []
    for index, role in enumerate(roles):
        user = User.objects.create(username=f"{project.slug}-{index}")
        members.append(add_member(project=project, user=user, role=role))
    return members[1:]


def _add_main_round(project: Project, members: list[Member]) -> None:
    layer = project.layers.get(name=REASONS_LAYER)
    kind = Round.Kind.MAIN
    sample = sampling.Sample(sampling.count_available_items(layer, kind, sampling.Sample()))
    main_round = lifecycle.start_round(
        layer=layer, name="Main", kind=kind, sample=sample, members=members, judgments_wanted=1, double_share=0.1
    )
    slots = main_round.slots.order_by("pk").values_list("pk", "item_id", "required_count")
    completed_slots = list(slots[: main_round.size * 99 // 100])
    judged_item_ids = []
    for _, item_id, required_count in completed_slots:
        judged_item_ids += [item_id] * required_count
    saved_at = connection.ops.adapt_datetimefield_value(timezone.now())
    # Consecutive judgments differ in annotator and label, so every double-labelled item is a conflict.
    assignments = zip(judged_item_ids, cycle(members), cycle(layer.guideline.labels_by_key))
    insert_rows(
        Judgment,
        ("round_id", "item_id", "annotator_id", "answer", "blind_answer", "seconds", "saved_at"),
        (
            (main_round.pk, item_id, member.annotator_id, label, label, 9, saved_at)
            for item_id, member, label in assignments
        ),
    )
    last_slot_id = completed_slots[-1][0]
    main_round.slots.filter(pk__lte=last_slot_id).update(missing=0, free=0)
    analyze_tables(len(completed_slots))
    for participant in main_round.participants.all():
        judgment_count = main_round.judgments.filter(annotator=participant.annotator_id).count()
        main_round.participants.filter(pk=participant.pk).update(is_briefed=True, done=judgment_count)
    outcomes.refresh_outcomes(layer, sorted(item_id for _, item_id, _ in completed_slots))
