"""The form of the preview page, and its conversion to `ImportOptions`."""

from django import forms

from annotation.formats import json_values
from annotation.workflow.importing.options import ImportOptions
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Shape


def _build_optional_field(label: str, placeholder: str, **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "autocomplete": "off", **attributes})
    return forms.CharField(label=label, required=False, max_length=100, widget=widget)


class ImportForm(forms.Form):
    layer = _build_optional_field("Layer", "Automatic", list="layers")
    round = _build_optional_field("Round", "import")
    scheme = forms.ChoiceField(
        label="Guideline",
        required=False,
        choices=[("", "Automatic"), *((name, name.capitalize()) for name in loaders.BUILTIN_GUIDELINE_PATHS)],
    )
    shape = forms.ChoiceField(label="Answer shape", required=False, choices=[("", "Automatic"), *Shape.get_choices()])
    sheet = _build_optional_field("Sheet", "Automatic")
    encoding = _build_optional_field("Encoding", "Automatic")
    label_separator = _build_optional_field("Label separator", "| only")
    by_model = forms.BooleanField(label="All the annotators are models", required=False)
    annotator_per_file = forms.BooleanField(label="Each file or sheet is named after its annotator", required=False)
    update = forms.BooleanField(label="Update what is stored: changed answers become revisions", required=False)
    # The layout panel renders these.
    header_row = forms.IntegerField(label="Header row", required=False, min_value=0)
    transpose = forms.BooleanField(required=False, widget=forms.HiddenInput)
    wide = _build_optional_field("Annotators’ columns", "")
    counts = _build_optional_field("Columns of counts", "")
    one_hot = _build_optional_field("Columns of ticks", "")

    def clean_label_separator(self) -> str:
        """The field strips whitespace, but a space is a valid separator."""
        return str(self.cleaned_data["label_separator"] or self.data.get("label_separator", "")[:1])

    @property
    def checkbox_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.widget_type == "checkbox"]

    def build_import_options(self) -> ImportOptions:
        if not self.is_valid():
            field_name, errors = next(iter(self.errors.items()))
            raise UserError(f"{self[field_name].label}: {errors[0]}")
        choices = {
            "column": self._parse_choices("column"),
            "match": self._parse_choices("match"),
            "model": list(self._parse_choices("model")),
        }
        patterns = {name: (self.cleaned_data[name],) for name in ("wide", "counts", "one_hot")}
        return ImportOptions.from_arguments(self.cleaned_data | choices | patterns)

    def _parse_choices(self, field_name: str) -> dict[str, str]:
        """Decode the `encode_choice` values of `field_name`. Its controls depend on the files, so it is not a field."""
        meanings_by_subject = {}
        for value in filter(None, self.data.getlist(field_name)):  # type: ignore[attr-defined]
            match json_values.parse_json(value):
                case [str(subject), str(meaning)]:
                    meanings_by_subject[subject] = meaning
                case _:
                    raise UserError("A choice is not one that this page offers. Reload the page.")
        return meanings_by_subject
