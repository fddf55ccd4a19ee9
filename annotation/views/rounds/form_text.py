"""The text of the new round page, which depends on the round's kind and sample."""

from typing import NamedTuple

from annotation.models import Round
from annotation.views.rounds.forms import BaseRoundForm, SampledRoundForm


class KindText(NamedTuple):
    tab_title: str
    heading: str
    description: str
    submit_label: str


TEXT_BY_KIND = {
    "pilot": KindText(
        tab_title="Pilot",
        heading="Start a pilot",
        description="Everyone labels the same sample, blind, so that you can measure their agreement.",
        submit_label="Start the pilot",
    ),
    "main": KindText(
        tab_title="Main round",
        heading="Start a main round",
        description="Items go to whoever asks next, until each has the judgments that you want.",
        submit_label="Start the round",
    ),
    "practice": KindText(
        tab_title="Practice",
        heading="Start a practice round",
        description="People label adjudicated items, and see your decision and its reason after each.",
        submit_label="Start the round",
    ),
}


def format_sample_help(form: BaseRoundForm) -> str:
    if not isinstance(form, SampledRoundForm):
        return (
            f"With a pass mark, these people get no other work on {form.layer.name} until they pass "
            "or you close this round. They may try again."
        )
    if form.same_as:
        return (
            f"From the items of {form.same_as.name}. A lead can already see its answers, "
            "so a lead’s new answers on those items will not count as blind."
        )
    if "again" in form.fields:
        return ""
    sentences = []
    if form.is_stratified:
        is_scale = form.layer.explains and form.layer.explains.counted_guideline.scale
        sentences.append(f"A0 is the most disputed level, and A++ is {'the least' if is_scale else 'unanimous'}.")
    if form.kind == Round.Kind.PILOT:
        sentences.append("Items of earlier pilots are left out.")
    else:
        sentences.append(
            "Items of earlier main rounds, decided items and items that people agreed on in a pilot are left out."
        )
    return " ".join(sentences)


def format_item_requirements(form: BaseRoundForm) -> str:
    """Return the sentence that explains why a pilot or main round has no candidate items."""
    sentence = "A round needs items with a text"
    if form.is_stratified:
        sentence += " and two or more votes"
    sentence += " that no earlier round of its kind has used"
    if form.kind == Round.Kind.MAIN:
        sentence += ", and that no pilot or lead has settled"
    return f"{sentence}."
