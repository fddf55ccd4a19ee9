"""Annotators' questions for the lead, and the replies."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from annotation.models import Judgment, Member, Revision, Round
from annotation.workflow.formatting import validate_text
from annotation.workflow.labeling.blindness import build_hidden_filter, build_retested_filter
from taxonomy.errors import UserError


class Exchange(NamedTuple):
    question: str
    reply: str


def get_earlier_exchanges(judgments: Iterable[Judgment]) -> dict[int, list[Exchange]]:
    """Return, by judgment id, the answered questions that a follow-up has replaced, oldest first."""
    judgments_by_id = {judgment.pk: judgment for judgment in judgments}
    exchanges: dict[int, list[Exchange]] = {pk: [] for pk in judgments_by_id}
    replied_ids = [pk for pk, judgment in judgments_by_id.items() if judgment.replied_by_id]
    revisions = Revision.objects.filter(judgment__in=replied_ids).exclude(reply="").order_by("number")
    for judgment_id, question, reply in revisions.values_list("judgment_id", "question", "reply"):
        # A revision that changed only the label repeats the exchange.
        exchange = Exchange(question, reply)
        judgment = judgments_by_id[judgment_id]
        if exchange not in exchanges[judgment_id] and exchange != (judgment.question, judgment.reply):
            exchanges[judgment_id].append(exchange)
    return exchanges


def get_visible_questions(lead: Member) -> QuerySet[Judgment]:
    rounds = list(Round.objects.filter(layer__project=lead.project_id, judgments_wanted__isnull=False))
    questions = Judgment.objects.filter(round__in=rounds).exclude(question="").without_withdrawn()
    for layer_id in {round.layer_id for round in rounds if round.is_open}:
        questions = questions.exclude(build_hidden_filter(lead, layer_id), round__layer=layer_id)
    return questions


@transaction.atomic
def reply_to_question(*, lead: Member, judgment: Judgment, question: str, text: str) -> None:
    """Store `text` as the reply, if the judgment's question still equals `question` and has no reply."""
    text = validate_text(text, "reply")
    if not text:
        raise UserError("Write a reply.")
    judgment.round.layer.lock()
    unanswered = Judgment.objects.filter(pk=judgment.pk, question=question, reply="")
    if not unanswered.update(reply=text, replied_by=lead.annotator, reply_is_new=True):
        raise UserError(f"That question has just been changed or answered, so your reply was not sent: “{text}”")


def get_unread_replies(member: Member) -> QuerySet[Judgment]:
    replies = Judgment.objects.filter(annotator=member.annotator_id, reply_is_new=True).exclude(question="")
    return replies.exclude(build_retested_filter(member.annotator_id))
