"""Builds the JSON that the labelling screen reads in static/labeling/state.js and queue.js."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.text import Truncator

from annotation.models import Item, Judgment, Member, Participant, Round
from annotation.models.judgment import SKIPPED_FILTER
from annotation.templatetags.display import render_text
from annotation.workflow.formatting import MAX_NOTE_LENGTH
from annotation.workflow.items.cards import build_item_cards
from annotation.workflow.items.evidence import load_round_evidence
from annotation.workflow.labeling import claims
from annotation.workflow.labeling.blindness import build_retested_filter
from annotation.workflow.labeling.questions import Exchange, get_earlier_exchanges
from annotation.workflow.labeling.subround_answers import list_packed_answers, load_subround_judgments
from annotation.workflow.studies.attention_checks import build_check_texts
from taxonomy.guideline import unpack_answer

# The number of earlier answers that Back reaches after a page load. The history page reaches all of them.
MAX_EARLIER_ANSWERS = 20
# The guideline panel shows up to 2 items for each label, from the annotator's last 1,000 answers.
MAX_OWN_EXAMPLES = 2
OWN_EXAMPLES_SEARCH_LIMIT = 1000
MAX_EXCERPT_LENGTH = 200


def build_screen_context(round: Round, state: dict[str, Any]) -> dict[str, Any]:
    """Return the context of labeling/screen.html, with the round's questions added to `state`."""
    subround_guidelines = [subround.version.guideline for subround in round.ordered_subrounds]
    subquestions = [
        {"shape": subround.version.guideline.shape, "condition": subround.condition}
        for subround in round.ordered_subrounds
    ]
    question_state = {
        "shape": round.version.guideline.shape,
        "subquestions": subquestions,
        "freeTextQuestion": round.free_text_question,
    }
    return {
        "round": round,
        "guideline": round.version.guideline,
        "subround_guidelines": subround_guidelines,
        "state": state | question_state,
        "max_note_length": MAX_NOTE_LENGTH,
    }


def build_initial_state(
    participant: Participant, member: Member, claim_result: claims.ClaimResult, requested_item_id: int | None
) -> dict[str, Any]:
    round = participant.round
    return {
        "url": reverse("answers", args=[member.project.slug, round.pk]),
        "annotator": member.annotator_id,
        "isPractice": round.is_practice,
        "openAt": requested_item_id,
        "earlier": build_earlier_cards(participant, member, requested_item_id),
        "examples": build_own_examples(participant),
        **build_claim_state(claim_result, participant, member, loaded_item_ids=[]),
    }


def build_claim_state(
    claim_result: claims.ClaimResult, participant: Participant, member: Member, loaded_item_ids: Sequence[int]
) -> dict[str, Any]:
    """Return the progress and the claimed items, with cards for those that are not in `loaded_item_ids`."""
    round = participant.round
    new_item_ids = [item_id for item_id in claim_result.item_ids if item_id not in loaded_item_ids]
    state = {
        "held": claim_result.item_ids,
        "cards": render_cards(new_item_ids, participant, member),
        "supply": claim_result.status,
        "done": participant.done,
        "share": participant.share,
    }
    if round.is_practice and participant.done == round.size:
        state["result"] = render_to_string(
            "labeling/result.html", {"participant": participant, "project": member.project}
        )
    elif claim_result.status == "done":
        skip_count = round.judgments.filter(SKIPPED_FILTER, annotator=participant.annotator_id).count()
        context = {"round": round, "skip_count": skip_count, "project": member.project}
        state["result"] = render_to_string("labeling/finished.html", context)
    return state


def build_earlier_cards(
    participant: Participant, member: Member, requested_item_id: int | None
) -> list[dict[str, Any]]:
    """Return the cards of the latest answers, oldest first. If `requested_item_id` is older, it is prepended."""
    round = participant.round
    if round.is_practice or not round.is_open:
        return []
    own_judgments = round.judgments.filter(annotator=member.annotator_id).select_related("replied_by").order_by("-pk")
    own_judgments = own_judgments.exclude(build_retested_filter(member.annotator_id))
    judgments = list(own_judgments[:MAX_EARLIER_ANSWERS])
    if requested_item_id and all(judgment.item_id != requested_item_id for judgment in judgments):
        judgments.extend(own_judgments.filter(item=requested_item_id))
    judgments.reverse()

    cards = render_cards([judgment.item_id for judgment in judgments], participant, member)
    exchanges = get_earlier_exchanges(judgments)
    subround_judgments = load_subround_judgments(participant, [judgment.item_id for judgment in judgments])
    for card, judgment in zip(cards, judgments, strict=True):
        subround_answers = list_packed_answers(subround_judgments[judgment.item_id])
        card |= serialize_judgment(judgment, subround_answers, exchanges[judgment.pk])
    return cards


def build_own_examples(participant: Participant) -> dict[str, list[dict[str, Any]]]:
    """Map each label key to the latest items to which the participant gave it as a primary label."""
    item_ids_by_label = _find_example_item_ids(participant)
    all_item_ids = [item_id for item_ids in item_ids_by_label.values() for item_id in item_ids]
    excerpts = {}
    for item_id, texts in Item.objects.filter(pk__in=all_item_ids).values_list("pk", "texts"):
        joined_text = " ".join(text for _, text in texts)
        excerpts[item_id] = render_text(Truncator(joined_text).chars(MAX_EXCERPT_LENGTH))
    return {
        label_key: [{"item": item_id, "html": excerpts[item_id]} for item_id in item_ids]
        for label_key, item_ids in item_ids_by_label.items()
    }


def _find_example_item_ids(participant: Participant) -> dict[str, list[int]]:
    layer = participant.round.layer
    guideline = participant.round.version.guideline
    # Filter by the excluded rounds. With `round IN (...)`, PostgreSQL sorts all of the annotator's judgments.
    # With `NOT IN`, it reads only the latest ones.
    project_rounds = Round.objects.filter(layer__project=layer.project_id)
    excluded_rounds = list(project_rounds.filter(~Q(layer=layer) | Q(kind=Round.Kind.PRACTICE)))
    judgments = Judgment.objects.filter(
        ~SKIPPED_FILTER, ~Q(round__in=excluded_rounds), annotator=participant.annotator_id
    ).order_by("-round_id", "-pk")
    judgments = judgments.exclude(build_retested_filter(participant.annotator_id))

    item_ids_by_label: dict[str, list[int]] = {}
    for item_id, answer in judgments.values_list("item_id", "answer")[:OWN_EXAMPLES_SEARCH_LIMIT]:
        for label_key in guideline.get_primary_labels(unpack_answer(answer)):
            item_ids = item_ids_by_label.setdefault(label_key, [])
            if len(item_ids) < MAX_OWN_EXAMPLES and item_id not in item_ids:
                item_ids.append(item_id)
    return item_ids_by_label


def serialize_judgment(
    judgment: Judgment, subround_answers: list[str], earlier_exchanges: list[Exchange]
) -> dict[str, Any]:
    # A revision does not record which lead replied.
    exchanges = [
        {"question": exchange.question, "reply": exchange.reply, "author": "A lead"} for exchange in earlier_exchanges
    ]
    if judgment.replied_by and judgment.reply:
        exchanges.append({"question": judgment.question, "reply": judgment.reply, "author": judgment.replied_by.name})
    return {
        "unsure": judgment.unsure,
        "note": judgment.note,
        "question": judgment.question,
        "revision": judgment.revision,
        "labels": unpack_answer(judgment.answer) or None,
        "subroundLabels": [unpack_answer(answer) or None for answer in subround_answers],
        "highlights": judgment.highlights or [],
        "exchanges": exchanges,
    }


def render_cards(
    item_ids: list[int], participant: Participant, member: Member, check_text: str = ""
) -> list[dict[str, Any]]:
    """With `check_text`, each card is an attention check that imitates its item."""
    round = participant.round
    cards = build_item_cards(
        item_ids, round.layer, member, show_votes=round.shows_votes, show_context=round.shows_context
    )
    if check_text:
        cards = [card._replace(texts=build_check_texts(card.texts, check_text)) for card in cards]
    suggestions = {}
    if round.shows_suggestions:
        suggestions = dict(round.slots.filter(item__in=item_ids).values_list("item", "suggestion"))
    context = {
        "suggestions": suggestions,
        "guideline": round.version.guideline,
        "evidence": load_round_evidence(round, cards, member),
    }
    return [
        {"item": card.item_id, "html": render_to_string("partials/card.html", context | {"card": card})}
        for card in cards
    ]
