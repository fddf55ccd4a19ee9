"""Starting, closing and reopening rounds."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotation.db.bulk import analyze_tables, build_id_list_sql, insert_rows
from annotation.models import Layer, Member, Participant, Round, Slot
from annotation.models.layer import lock_layers
from annotation.workflow.adjudication import outcomes
from annotation.workflow.items.evidence import validate_evidence_options
from annotation.workflow.rounds import subrounds
from annotation.workflow.rounds.participation import deactivate_participant, get_last_judgment_id, recompute_round
from annotation.workflow.rounds.sampling import Sample, draw_sample
from annotation.workflow.rounds.slots import MIN_PILOT_ANSWERS
from annotation.workflow.studies.links import create_study_link
from taxonomy.conditions import FreeTextQuestion
from taxonomy.errors import UserError


def generate_round_name(layer: Layer, kind: str, other_layers: Sequence[Layer] = ()) -> str:
    """Return a name that no round of `layer` or of `other_layers` has."""
    rounds = Round.objects.filter(layer__in=[layer, *other_layers])
    existing_names = {name.casefold() for name in rounds.values_list("name", flat=True)}
    number = layer.rounds.filter(kind=kind).count() + 1
    while f"{kind} {number}" in existing_names:
        number += 1
    return f"{kind.capitalize()} {number}"


@transaction.atomic
def start_round(
    *,
    layer: Layer,
    name: str,
    kind: str,
    sample: Sample,
    members: Sequence[Member],
    judgments_wanted: int | None = None,
    double_share: float = 0,
    shows_votes: bool = True,
    shows_context: bool = False,
    shows_explanations: bool = False,
    split_by: str = "",
    suggestions: Mapping[str, str] | None = None,
    subquestions: Sequence[subrounds.Subquestion] = (),
    free_text_question: FreeTextQuestion | None = None,
    item_limit: int | None = None,
) -> Round:
    """Draw `sample` and open the round.

    `judgments_wanted` defaults to the number of `members`. `double_share` is the fraction of the items that require
    one more judgment. `suggestions` maps item keys to a model's labels. `subquestions` and `free_text_question` are
    asked after the question of `layer`. With `item_limit`, the round gets a study link, and needs no `members`.
    """
    lock_layers([layer, *(subquestion.layer for subquestion in subquestions)])
    if item_limit and (kind != Round.Kind.MAIN or not judgments_wanted):
        raise UserError("A study link needs a main round with a number of judgments for each item.")
    required_count = judgments_wanted or len(members)
    if kind == Round.Kind.PILOT and required_count < MIN_PILOT_ANSWERS:
        raise UserError("A pilot measures agreement, so it needs at least two people.")
    if suggestions and kind != Round.Kind.MAIN:
        raise UserError("Only a main round can show suggestions. A pilot measures what people think unaided.")
    validate_evidence_options(layer, shows_votes, shows_explanations, split_by)
    drawn_sample = draw_sample(layer, kind, sample)
    required_counts = {}
    for index, item_id in enumerate(drawn_sample.item_ids):
        # 0 or 1. The double-labelled items are evenly spaced, so that agreement is measurable from the start.
        extra_count = round((index + 1) * double_share) - round(index * double_share)
        required_counts[item_id] = required_count + extra_count
    new_round = create_round(
        layer,
        name,
        kind,
        members,
        required_counts,
        sample=sample.to_dict() | {"pool_sizes": drawn_sample.pool_sizes},
        shows_votes=shows_votes,
        shows_context=shows_context,
        shows_explanations=shows_explanations,
        split_by=split_by,
        shows_suggestions=bool(suggestions),
        item_limit=item_limit,
    )
    if subquestions or free_text_question:
        subrounds.add_questions(new_round, subquestions, free_text_question)
    if item_limit:
        create_study_link(new_round)
    if suggestions:
        _add_suggestions(new_round, suggestions)
    return new_round


def _add_suggestions(round: Round, labels_by_item_key: Mapping[str, str]) -> None:
    """Store the suggestions in the slots, so that each judgment records the one that was displayed."""
    pilot_slots = Slot.objects.filter(round__layer=round.layer, round__kind=Round.Kind.PILOT).unfinished()
    slots = round.slots.exclude(Exists(pilot_slots.filter(item=OuterRef("item"))))
    slot_ids_by_label = defaultdict(list)
    for slot_id, item_key in slots.values_list("pk", "item__key"):
        slot_ids_by_label[labels_by_item_key.get(item_key, "")].append(slot_id)
    for label, slot_ids in slot_ids_by_label.items():
        Slot.objects.filter(pk__in=build_id_list_sql(slot_ids)).update(suggestion=label)


def create_round(
    layer: Layer, name: str, kind: str, members: Sequence[Member], required_counts: dict[int, int], **round_fields: Any
) -> Round:
    """Create an open round. `required_counts` maps item ids, in claim order, to their required judgment counts."""
    max_required_count = max(required_counts.values())
    item_limit = round_fields.get("item_limit")
    if not item_limit and not members:
        raise UserError("Choose the people who will label.")
    if not item_limit and max_required_count > len(members):
        raise UserError(f"Choose at least {max_required_count} people: nobody labels an item twice.")
    if any(member.project_id != layer.project_id for member in members):
        raise UserError("Only the project's members can label.")
    if name.casefold() in map(str.casefold, layer.rounds.values_list("name", flat=True)):
        raise UserError(f"There is already a round named “{name}”.")
    round = layer.rounds.create(
        name=name,
        kind=kind,
        version=layer.version,
        judgments_wanted=min(required_counts.values()),
        size=len(required_counts),
        has_people=bool(item_limit) or not all(member.annotator.is_model for member in members),
        is_open=True,
        **round_fields,
    )
    slot_rows = ((round.pk, item_id, count, count, count) for item_id, count in required_counts.items())
    insert_rows(Slot, ("round_id", "item_id", "required_count", "missing", "free"), slot_rows)
    analyze_tables(round.size, Slot)
    share = min(item_limit, round.size) if item_limit else math.ceil(sum(required_counts.values()) / len(members))
    last_judgment_id = get_last_judgment_id()
    Participant.objects.bulk_create(
        Participant(round=round, annotator=member.annotator, share=share, may_have_seen=last_judgment_id)
        for member in members
    )
    # `members` was read before the lock, and an exclusion may have been committed since.
    if round.participants.exclude(annotator__exclusion="").exists():
        recompute_round(round)
    return round


@transaction.atomic
def set_round_state(*, round: Round, is_open: bool, is_paused: bool = False) -> None:
    if round.is_imported:
        raise UserError("An imported round has no work to hand out.")
    if round.parent_id:
        raise UserError("This round holds a later question of another round. Open, pause or close that one.")
    round.lock_layers()
    round.refresh_from_db(fields=["is_open"])
    if is_paused and not round.is_open:
        raise UserError("The round has been closed meanwhile.")
    if is_open and not round.is_open:
        round.participants.update(may_have_seen=get_last_judgment_id())
        # These members were removed from the project while the round was closed.
        for participant in round.participants.filter(is_active=True, annotator__member=None, enrollment=None):
            deactivate_participant(participant)
        recompute_round(round)
    round.is_open = is_open
    round.is_paused = is_paused
    round.save(update_fields=["is_open", "is_paused"])
    subrounds.sync_subrounds(round)


def update_has_people(round: Round) -> None:
    """Recompute `round.has_people` and the rows that depend on it. The caller has locked its `question_layers`."""
    round.has_people = (
        bool(round.item_limit)
        or round.participants.filter(annotator__is_model=False).exists()
        or round.judgments.filter(annotator__is_model=False).exists()
    )
    round.save(update_fields=["has_people"])
    recompute_round(round)
    # `recompute_round` has copied `has_people` to the subrounds.
    for question_round in (round, *round.ordered_subrounds):
        outcomes.refresh_round_outcomes(question_round)


def set_is_pilot(*, round: Round, is_pilot: bool) -> None:
    """Set the kind of an imported round. A pilot has the lowest precedence for final labels."""
    _set_imported_kind(round, Round.Kind.PILOT if is_pilot else Round.Kind.IMPORT)


def mark_as_retest(*, round: Round) -> None:
    """Make an imported round a retest, whose answers decide nothing and count only in the retest statistics."""
    _set_imported_kind(round, Round.Kind.RETEST)


@transaction.atomic
def _set_imported_kind(round: Round, kind: str) -> None:
    if not round.is_imported or round.kind == Round.Kind.MODEL:
        raise UserError("Only an imported round can change its kind.")
    round.layer.lock()
    round.kind = kind
    round.save(update_fields=["kind"])
    outcomes.refresh_round_outcomes(round)
