"""The values that the guideline editor displays: the selected entry, the outline and the available actions."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from annotation.models import Layer
from annotation.templatetags.display import format_hotkey, get_colour_class
from annotation.workflow.formatting import format_count
from annotation.workflow.guidelines.drafts import list_keys_in_use
from taxonomy.diff import diff_guidelines
from taxonomy.guideline import Guideline, Label


@dataclass(frozen=True)
class Selection:
    """The part of the draft that is being edited."""

    # "label" or "category". Empty selects the guideline's own fields.
    kind: str = ""
    # Empty, with a `kind`, selects a new entry.
    key: str = ""

    @property
    def url(self) -> str:
        return f"?{self.kind}={quote(self.key, safe='')}"


@dataclass(frozen=True)
class OutlineLink:
    title: str
    url: str
    css_class: str
    is_selected: bool
    is_label: bool = False
    is_retired: bool = False
    hotkey: str = ""


class RetireOptions(NamedTuple):
    verb: str
    is_in_use: bool
    merge_targets: list[Label]


def build_outline(draft: Guideline, selection: Selection) -> list[OutlineLink]:
    """Link to each category and its labels, then to the labels with no category, then to the forms for new entries."""
    links = []
    for category in draft.categories:
        target = Selection("category", category.key)
        css_class = f"category {get_colour_class(draft, category.key)}"
        links.append(OutlineLink(category.name, target.url, css_class, is_selected=target == selection))
        links += [
            _build_label_link(draft, label, selection) for label in draft.labels if label.category == category.key
        ]
    links += [_build_label_link(draft, label, selection) for label in draft.labels if not label.category]
    for kind in ("label", "category"):
        target = Selection(kind)
        links.append(OutlineLink(f"+ Add a {kind}", target.url, "add", is_selected=target == selection))
    return links


def build_retire_options(layer: Layer, selection: Selection) -> RetireOptions | None:
    """Return None unless `selection` is an active label of the draft."""
    active_labels = layer.draft_guideline.active_labels
    if selection.kind != "label" or all(label.key != selection.key for label in active_labels):
        return None
    is_in_use = selection.key in list_keys_in_use(layer)
    return RetireOptions(
        verb="Retire" if is_in_use else "Delete",
        is_in_use=is_in_use,
        merge_targets=[label for label in active_labels if label.key != selection.key],
    )


def format_draft_status(layer: Layer) -> str:
    change_count = len(diff_guidelines(layer.guideline, layer.draft_guideline))
    if not change_count:
        return f"The same as version {layer.version.number} so far."
    return (
        f"{format_count(change_count, 'change')} since version {layer.version.number}. "
        "Annotators see nothing until you publish."
    )


def _build_label_link(draft: Guideline, label: Label, selection: Selection) -> OutlineLink:
    target = Selection("label", label.key)
    return OutlineLink(
        title=label.name,
        url=target.url,
        css_class="label retired" if label.retired else "label",
        is_selected=target == selection,
        is_label=True,
        is_retired=label.retired,
        hotkey=format_hotkey(draft.hotkeys.get(label.key, "")),
    )
