"""The guideline editor's forms. Each edits one part of the draft and detects concurrent edits of that part."""

from itertools import chain, repeat
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict

from annotation.workflow.guidelines.drafts import compute_draft_fingerprint
from taxonomy import editing
from taxonomy.errors import UserError
from taxonomy.guideline import FrozenModel, Guideline, GuidelineExample, Shape


class ExampleList(NamedTuple):
    field_name: str
    title: str
    examples: list[GuidelineExample]


class LineListField(forms.CharField):
    """A list of strings, edited as one line each."""

    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, help_text="One per line.", widget=forms.Textarea({"rows": 3}))

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, str | None):
            return value
        return "\n".join(" ".join(line.split()) for line in value)

    def clean(self, value: Any) -> list[str]:
        return [line for line in super().clean(value).splitlines() if line.strip()]


def _build_paragraph_field(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.Textarea({"rows": 2}))


class BaseGuidelineForm(forms.Form):
    section: editing.GuidelineSection
    # Fields that other forms edit, and that the fingerprint therefore omits.
    EXCLUDED_FIELDS: set[str] = set()

    def __init__(self, data: QueryDict | None, guideline: Guideline, key: str) -> None:
        self.key = key
        self.edited_entry = self.find_edited_entry(guideline, key)
        self.initial_fingerprint = compute_draft_fingerprint(self.edited_entry, self.EXCLUDED_FIELDS)
        super().__init__(data, initial=dict(self.edited_entry or ()))

    def find_edited_entry(self, guideline: Guideline, key: str) -> FrozenModel | None:
        return next((entry for entry in getattr(guideline, self.section) if entry.key == key), None)

    def apply_changes(self, guideline: Guideline) -> Guideline:
        current_entry = self.find_edited_entry(guideline, self.key)
        if self.data.get("seen", "") != compute_draft_fingerprint(current_entry, self.EXCLUDED_FIELDS):
            raise UserError("Someone changed this while you were editing. Save again to replace their change.")
        return self.build_updated_guideline(guideline)

    def build_updated_guideline(self, guideline: Guideline) -> Guideline:
        key = self.key or editing.generate_unique_key(guideline, self.cleaned_data["name"])
        updated_guideline = editing.upsert_entry(guideline, self.section, key, self.get_field_values())
        self.saved_key = key
        return updated_guideline

    def get_field_values(self) -> dict[str, Any]:
        return dict(self.cleaned_data)


class GuidelineSettingsForm(BaseGuidelineForm):
    EXCLUDED_FIELDS = {"labels", "categories"}
    saved_key = ""

    title = forms.CharField(max_length=200)
    question = forms.CharField(label="The question that annotators answer", required=False, max_length=300)
    shape = forms.ChoiceField(label="Answer shape", choices=Shape.get_choices())
    rules = LineListField("General rules")
    source = _build_paragraph_field("Source and credit")

    def __init__(self, data: QueryDict | None, guideline: Guideline, key: str) -> None:
        super().__init__(data, guideline, key)
        choices = [("", "None"), *((label.key, label.name) for label in guideline.active_labels)]
        self.fields["positive"] = forms.ChoiceField(label="Positive label", choices=choices, required=False)
        self.order_fields(["title", "question", "shape", "positive"])

    def find_edited_entry(self, guideline: Guideline, key: str) -> FrozenModel:
        return guideline

    def build_updated_guideline(self, guideline: Guideline) -> Guideline:
        values = self.get_field_values() | {"positive": self.cleaned_data["positive"] or None}
        return editing.set_fields(guideline, values)


class CategoryForm(BaseGuidelineForm):
    section: editing.GuidelineSection = "categories"

    name = forms.CharField(max_length=100)
    question = _build_paragraph_field("Guiding question")
    definition = _build_paragraph_field("Definition")


class LabelForm(CategoryForm):
    section = "labels"
    EXAMPLE_LIST_TITLES = {"examples": "Examples", "cases": "Decided cases"}

    hotkey = forms.CharField(required=False, max_length=1, help_text="Empty picks a free one.")
    counts = LineListField("What counts")
    exceptions = LineListField("What does not count")

    def __init__(self, data: QueryDict | None, guideline: Guideline, key: str) -> None:
        super().__init__(data, guideline, key)
        categories = [("", "None"), *((category.key, category.name) for category in guideline.categories)]
        self.fields["category"] = forms.ChoiceField(choices=categories, required=False)
        self.fields["confused_with"] = forms.MultipleChoiceField(
            choices=[(label.key, label.name) for label in guideline.active_labels if label.key != key],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    @property
    def example_lists(self) -> list[ExampleList]:
        """The label's examples and decided cases, each followed by a blank row for a new entry."""
        return [
            ExampleList(name, title, [*self._parse_examples(name), GuidelineExample(text="")])
            for name, title in self.EXAMPLE_LIST_TITLES.items()
        ]

    def get_field_values(self) -> dict[str, Any]:
        examples = {name: self._parse_examples(name) for name in self.EXAMPLE_LIST_TITLES}
        return super().get_field_values() | examples | {"category": self.cleaned_data["category"] or None}

    def _parse_examples(self, name: str) -> list[GuidelineExample]:
        if not (self.is_bound and isinstance(self.data, QueryDict)):
            return list(self.initial.get(name, ()))
        rows = zip(self.data.getlist(f"{name}-text"), self.data.getlist(f"{name}-why"), strict=False)
        # Rows cannot be reordered, so a row's index identifies the item key of its initial example.
        item_keys = chain((example.item for example in self.initial.get(name, ())), repeat(""))
        return [
            GuidelineExample(text=text.replace("\r\n", "\n"), why=why, item=item_key)
            for (text, why), item_key in zip(rows, item_keys, strict=False)
            if text.strip()
        ]
