"""The "My answers" page, which lists the signed-in annotator's judgments."""

from typing import NamedTuple

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from annotation.db.search_index import build_matching_ids_sql
from annotation.models import Judgment, Member, Role, Round
from annotation.models.item import build_contains_filter
from annotation.models.judgment import SKIPPED_FILTER
from annotation.views.access import require_project_role
from annotation.views.paging import get_requested_page
from annotation.workflow.labeling.blindness import build_retested_filter
from annotation.workflow.labeling.questions import get_earlier_exchanges
from annotation.workflow.rounds.practice import load_practice_feedback

PAGE_SIZE = 30


class MarkFilter(NamedTuple):
    title: str
    condition: Q


MARK_FILTERS = {
    "unsure": MarkFilter("Unsure", Q(unsure=True)),
    "noted": MarkFilter("With a note", ~Q(note="")),
    "flagged": MarkFilter("Flagged for the lead", ~Q(question="")),
    "skipped": MarkFilter("Skipped", SKIPPED_FILTER),
}


class HistoryFilterForm(forms.Form):
    q = forms.CharField(label="Search", required=False, widget=forms.SearchInput)

    def __init__(self, data: QueryDict, rounds: list[Round]) -> None:
        super().__init__(data)
        label_names = {label.key: label.name for round in rounds for label in round.version.guideline.active_labels}
        self._add_select("round", {str(round.pk): round.name for round in rounds})
        self._add_select("label", label_names)
        self._add_select("mark", {name: mark_filter.title for name, mark_filter in MARK_FILTERS.items()})

    def _add_select(self, name: str, titles_by_value: dict[str, str]) -> None:
        self.fields[name] = forms.ChoiceField(
            choices=[("", "Any"), *titles_by_value.items()], required=False, widget=forms.Select({"data-submit": True})
        )

    def filter_judgments(self, member: Member, rounds: list[Round]) -> QuerySet[Judgment]:
        judgments = Judgment.objects.filter(annotator=member.annotator_id, round__in=rounds)
        judgments = judgments.exclude(build_retested_filter(member.annotator_id))
        if not self.is_valid():
            return judgments.none()
        data = self.cleaned_data
        if data["round"]:
            judgments = judgments.filter(round=data["round"])
        if data["label"]:
            judgments = judgments.with_label(data["label"])
        if data["mark"]:
            judgments = judgments.filter(MARK_FILTERS[data["mark"]].condition)
        if data["q"]:
            item_matches = Q(item__in=build_matching_ids_sql(member.project_id, data["q"]))
            judgments = judgments.filter(item_matches | build_contains_filter(data["q"], "note"))
        return judgments


@require_project_role(Role.ANNOTATOR)
def show_answer_history(request: HttpRequest, member: Member) -> HttpResponse:
    rounds = list(Round.objects.filter(participants__annotator=member.annotator_id).select_related("version"))
    form = HistoryFilterForm(request.GET, rounds)
    judgments = form.filter_judgments(member, rounds).prefetch_related("item", "round__version", "replied_by")
    page = get_requested_page(request, judgments.order_by("-reply_is_new", "-pk"), PAGE_SIZE)
    context = {"form": form, "page": page, "has_rounds": bool(rounds), "exchanges": get_earlier_exchanges(page)}
    feedback_by_judgment = load_practice_feedback(page)
    context["rows"] = [(judgment, feedback_by_judgment.get(judgment.pk)) for judgment in page]
    context["has_open_retest"] = any(round.is_retest and round.is_open for round in rounds)
    response = render(request, "labeling/history.html", context)
    unread_judgment_ids = [judgment.pk for judgment in page if judgment.reply_is_new]
    if unread_judgment_ids:
        Judgment.objects.filter(pk__in=unread_judgment_ids).update(reply_is_new=False)
    return response
