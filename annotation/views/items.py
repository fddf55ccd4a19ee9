"""The item browser, and an item's full history."""

from typing import Any, NamedTuple

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render

from annotation.models import Erasure, Item, Layer, Member, Outcome, Role
from annotation.views.access import require_project_role
from annotation.views.adjudication.names import build_display_names
from annotation.views.paging import get_requested_page
from annotation.workflow.adjudication.resolving import get_visible_outcomes
from annotation.workflow.items import item_queries
from annotation.workflow.items.cards import ItemCard
from annotation.workflow.items.item_context import load_item_contexts
from annotation.workflow.projects.annotators import list_exclusions
from taxonomy.levels import AGREEMENT_LEVELS

PAGE_SIZE = 25


class OutcomeCell(NamedTuple):
    layer: Layer
    outcome: Outcome | None


class ItemListRow(NamedTuple):
    item: Item
    cells: list[OutcomeCell]


class EventRow(NamedTuple):
    event: item_queries.ItemEvent
    actor_name: str


class HistorySection(NamedTuple):
    history: item_queries.ItemHistory
    rows: list[EventRow]


class ItemFilterForm(forms.Form):
    q = forms.CharField(label="Search", required=False, widget=forms.SearchInput({"placeholder": "Words or an id"}))
    metadata_value = forms.CharField(label="is", required=False)

    def __init__(self, data: QueryDict, member: Member, layers: list[Layer]) -> None:
        super().__init__(data)
        project = member.project
        self._add_select("level", "Votes’ level", [(level, level) for level in AGREEMENT_LEVELS])
        self._add_select("final", "Final label", [_build_label_choice_group(layer) for layer in layers])
        self._add_select("split", "Split", [(split, split) for split in item_queries.list_splits(project)])
        field_choices = [(field, field) for field in project.metadata_fields]
        self._add_select("metadata_field", "Field", field_choices, submits_on_change=False)
        self.order_fields(["q", "level", "final", "split", "metadata_field"])
        if not project.metadata_fields:
            del self.fields["metadata_field"], self.fields["metadata_value"]

    def filter_items(self, member: Member) -> QuerySet[Item]:
        if not self.is_valid():
            return Item.objects.none()
        data = dict(self.cleaned_data)
        layer, _, label = data.pop("final").partition(":")
        return item_queries.find_items(project=member.project, viewer=member, layer=layer, label=label, **data)

    def _add_select(self, name: str, label: str, choices: list[Any], *, submits_on_change: bool = True) -> None:
        widget = forms.Select({"data-submit": True} if submits_on_change else {})
        self.fields[name] = forms.ChoiceField(
            label=label, choices=[("", "Any"), *choices], required=False, widget=widget
        )


def _build_label_choice_group(layer: Layer) -> tuple[str, list[tuple[str, str]]]:
    choices = [(f"{layer.name}:{label.key}", label.name) for label in layer.counted_guideline.unmerged_labels]
    choices.append((f"{layer.name}:", "Unresolved"))
    return layer.name.capitalize(), choices


@require_project_role(Role.LEAD)
def show_item_list(request: HttpRequest, member: Member) -> HttpResponse:
    layers = list(member.project.layers.all())
    form = ItemFilterForm(request.GET, member, layers)
    page = get_requested_page(request, form.filter_items(member), PAGE_SIZE)
    rows = [ItemListRow(item, []) for item in page]
    for layer in layers:
        outcomes = get_visible_outcomes(layer=layer, viewer=member).filter(item__in=list(page))
        outcomes_by_item = {outcome.item_id: outcome for outcome in outcomes}
        for row in rows:
            row.cells.append(OutcomeCell(layer, outcomes_by_item.get(row.item.pk)))
    context = {"form": form, "page": page, "layers": layers, "rows": rows, "excluded": list_exclusions(member.project)}
    return render(request, "items/index.html", context)


@require_project_role(Role.LEAD)
def show_item(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    item = get_object_or_404(member.project.items, pk=pk)
    layers = member.project.layers.all()
    histories = [item_queries.build_item_history(item=item, layer=layer, viewer=member) for layer in layers]
    annotators = [event.actor for history in histories for event in history.events if event.round]
    display_names = build_display_names(annotators, pk, member)
    properties = []
    if item.split:
        properties.append(("split", item.split))
    # A metadata field may contain an imported label, which would break blindness.
    if not any(history.is_hidden for history in histories):
        properties += item.metadata.items()
    context = {
        "item": item,
        "erasure": Erasure.objects.filter(project=member.project, key=item.key).first(),
        "card": ItemCard(pk, item.texts, context=load_item_contexts([item])[pk]),
        "sections": [_build_history_section(history, display_names) for history in histories],
        "properties": properties,
    }
    return render(request, "items/detail.html", context)


def _build_history_section(history: item_queries.ItemHistory, display_names: dict[int, str]) -> HistorySection:
    rows = []
    for event in history.events:
        actor_name = event.actor.name
        if not event.by_lead:
            actor_name = display_names.get(event.actor.pk, actor_name)
        rows.append(EventRow(event, actor_name))
    return HistorySection(history, rows)
