"""Creating the subrounds of a round that asks several questions, and copying the round's state to them."""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.db.bulk import analyze_tables, insert_rows
from annotation.models import Layer, Participant, Round, Slot
from annotation.workflow.formatting import format_count, validate_text
from taxonomy.conditions import Condition, FreeTextQuestion
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

MAX_QUESTION_COUNT = 10


class Subquestion(NamedTuple):
    layer: Layer
    condition: Condition | None = None


def add_questions(
    round: Round, subquestions: Sequence[Subquestion], free_text_question: FreeTextQuestion | None
) -> None:
    """Add questions to `round`, which has no claims yet. The caller holds the locks of all their layers."""
    layers = [round.layer, *(subquestion.layer for subquestion in subquestions)]
    validate_questions(layers, [subquestion.condition for subquestion in subquestions], free_text_question)
    for layer, condition in subquestions:
        _create_subround(round, layer, condition)
    round.has_subrounds = bool(subquestions)
    round.free_text_question = free_text_question
    round.save(update_fields=["has_subrounds", "free_text_question"])
    vars(round).pop("ordered_subrounds", None)
    sync_subrounds(round)


def validate_questions(
    layers: Sequence[Layer], conditions: Sequence[Condition | None], free_text_question: FreeTextQuestion | None
) -> None:
    """`conditions` has an entry for each of `layers` after the first."""
    if len(layers) > MAX_QUESTION_COUNT:
        raise UserError(f"A round asks at most {MAX_QUESTION_COUNT} questions, not {len(layers)}.")
    if len({layer.pk for layer in layers}) < len(layers):
        raise UserError("A round can ask each layer’s question only once.")
    if len({layer.project_id for layer in layers}) > 1:
        raise UserError("A round’s questions must belong to one project.")
    for index, condition in enumerate(conditions, 1):
        _validate_condition(condition, layers[:index])
    if free_text_question:
        if not validate_text(free_text_question["prompt"], "free-text question"):
            raise UserError("The free-text question has no wording.")
        _validate_condition(free_text_question["condition"], layers)


def sync_subrounds(round: Round) -> None:
    """Copy the stored state and participants of `round` to its subrounds. The caller holds their layers' locks."""
    if not round.has_subrounds:
        return
    state = Round.objects.values("is_open", "is_paused", "has_people", "judgments_wanted", "size").get(pk=round.pk)
    round.subrounds.update(**state)
    for subround in round.ordered_subrounds:
        vars(subround).update(state)
    copy_participants(round, list(round.participants.all()))


def copy_participants(round: Round, participants: Sequence[Participant]) -> None:
    """Create or update the copies of `participants` in the subrounds of `round`. Each copy keeps its `done`."""
    copied_fields = ["is_active", "may_have_seen", "share"]
    copies = []
    for subround in round.ordered_subrounds:
        for participant in participants:
            values = {name: getattr(participant, name) for name in copied_fields}
            copies.append(Participant(round=subround, annotator_id=participant.annotator_id, **values))
    Participant.objects.bulk_create(
        copies, update_conflicts=True, update_fields=copied_fields, unique_fields=["round", "annotator"]
    )


def get_question_text(guideline: Guideline) -> str:
    return guideline.question or guideline.title


def format_condition(round: Round, condition: Condition) -> str:
    """Return a clause such as "“Is it offensive?” is answered “Yes”". `round` is the parent round."""
    guideline = [round, *round.ordered_subrounds][condition["question"]].version.guideline
    label_names = " or ".join(f"“{guideline.format_answer((key,))}”" for key in condition["labels"])
    return f"“{get_question_text(guideline)}” is answered {label_names}"


def describe_conditional_round(subround: Round) -> str:
    """Return a sentence with the condition of `subround`, and the number of items on which it has been met."""
    assert subround.parent
    assert subround.condition
    asked_count = subround.judgments.counted().values("item").distinct().count()
    return (
        f"“{subround.name}” asks this question only if {format_condition(subround.parent, subround.condition)}:"
        f" on {asked_count:,} of its {format_count(subround.size, 'item')} so far."
    )


def _validate_condition(condition: Condition | None, earlier_layers: Sequence[Layer]) -> None:
    if condition is None:
        return
    if not 0 <= condition["question"] < len(earlier_layers):
        raise UserError("A question can depend only on one that is asked before it.")
    layer = earlier_layers[condition["question"]]
    if not condition["labels"]:
        raise UserError(f"The condition on the layer “{layer.name}” names no label.")
    for key in condition["labels"]:
        if key not in layer.guideline.labels_by_key:
            raise UserError(f"“{key}” is not a label of the layer “{layer.name}”.")


def _create_subround(parent: Round, layer: Layer, condition: Condition | None) -> None:
    if parent.name.casefold() in map(str.casefold, layer.rounds.values_list("name", flat=True)):
        raise UserError(f"The layer “{layer.name}” already has a round named “{parent.name}”. Choose another name.")
    subround = layer.rounds.create(
        name=parent.name,
        kind=parent.kind,
        version=layer.version,
        parent=parent,
        condition=condition,
        shows_votes=False,
        shows_context=parent.shows_context,
    )
    counters = parent.slots.order_by("pk").values_list("item_id", "required_count", "missing")
    slot_rows = [(subround.pk, *values, 0) for values in counters]
    insert_rows(Slot, ("round_id", "item_id", "required_count", "missing", "free"), slot_rows)
    analyze_tables(parent.size, Slot)
