"""The page that starts a retest round."""

import secrets
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from annotation.models import Member, Role, Round
from annotation.views.access import require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.rounds import lifecycle, retests

DEFAULT_ITEM_COUNT = 50


class RetestCandidate(NamedTuple):
    member: Member
    item_count: int
    is_selected: bool


class RetestForm(forms.Form):
    item_count = forms.IntegerField(
        label="Items for each person",
        min_value=1,
        max_value=retests.MAX_ITEMS_PER_PERSON,
        help_text="Someone who has fewer gets all of theirs.",
    )
    name = forms.CharField(max_length=100)
    seed = forms.IntegerField(min_value=0, max_value=2**31, help_text="The same seed draws the same sample.")

    def __init__(self, data: QueryDict | None, source: Round) -> None:
        members = source.layer.project.members.select_related("annotator").order_by("role", "annotator__name")
        answered_members = members.filter(annotator__in=source.judgments.counted().values("annotator"))
        self.item_counts = {
            member: retests.get_retestable_judgments(source, member).count() for member in answered_members
        }
        initial = {
            "item_count": min(DEFAULT_ITEM_COUNT, max(self.item_counts.values(), default=0)),
            "name": lifecycle.generate_round_name(source.layer, Round.Kind.RETEST),
            "seed": secrets.randbelow(10_000),
        }
        super().__init__(data, initial=initial)
        self.fields["people"] = forms.TypedMultipleChoiceField(
            choices=[(member.pk, "") for member in self.item_counts],
            coerce=int,
            initial=[member.pk for member, item_count in self.item_counts.items() if item_count],
            error_messages={"required": "Choose the people who will label."},
        )

    @property
    def candidates(self) -> list[RetestCandidate]:
        selected_ids = {str(pk) for pk in self["people"].value() or ()}
        return [
            RetestCandidate(member, item_count, str(member.pk) in selected_ids)
            for member, item_count in self.item_counts.items()
        ]


@require_project_role(Role.LEAD)
def show_retest_form(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    source = get_object_or_404(Round.objects.select_related("layer"), layer__project=member.project, pk=pk)
    form = RetestForm(get_post_data(request), source)
    if form.is_valid():
        with add_errors_to_form(form):
            round = retests.start_retest(
                source=source,
                members=[candidate.member for candidate in form.candidates if candidate.is_selected],
                **{name: form.cleaned_data[name] for name in ("name", "item_count", "seed")},
            )
            messages.success(request, f"{round.name} is open. Its people will find it when they sign in.")
            return redirect("round", member.project.slug, round.pk)
    context = {"form": form, "source": source, "has_items": any(form.item_counts.values())}
    return render(request, "rounds/retest.html", context)
