from typing import Any, NamedTuple

from django import forms

from taxonomy import loaders, yaml_file
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Shape


class StartingGuideline(NamedTuple):
    title: str
    description: str


STARTING_GUIDELINES = {
    "disagreement": StartingGuideline(
        "Reasons for disagreement", "You bring votes. The team explains the disputes, with 13 subtypes."
    ),
    "reasons": StartingGuideline(
        "Reasons, with my own list", "You bring texts, with or without votes, and type the reasons to give."
    ),
    "offensiveness": StartingGuideline(
        "Offensiveness", "You bring texts. The team votes on whether each is offensive."
    ),
    "subjectivity": StartingGuideline(
        "Subjectivity", "You bring news sentences. The team marks each subjective or objective."
    ),
    "list": StartingGuideline("A list of labels", "You bring texts. The team votes with labels that you type now."),
    "file": StartingGuideline("A guideline file", "A YAML file, such as one from another project."),
}


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=60, widget=forms.TextInput({"autofocus": True}))
    start = forms.ChoiceField(
        choices=[(name, name) for name in STARTING_GUIDELINES], initial="disagreement", required=False
    )
    labels = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="One per line. Write “Category > Label” to group them.",
    )
    shape = forms.ChoiceField(label="Answer shape", choices=Shape.get_choices(), required=False)
    file = forms.FileField(label="Guideline file", required=False)
    explains = forms.BooleanField(label="These labels are reasons that explain other people’s votes", required=False)

    def build_layer_guidelines(self) -> dict[str, Any]:
        """Return the selected guideline, keyed by its layer's name."""
        data = self.cleaned_data
        start = data["start"] or "disagreement"
        explains_votes = data["explains"] if start == "file" else start in ("disagreement", "reasons")
        layer_name = "reasons" if explains_votes else "votes"
        return {layer_name: self._load_guideline(start)}

    def _load_guideline(self, start: str) -> Guideline:
        data = self.cleaned_data
        if start in ("list", "reasons"):
            return loaders.parse_label_list(data["name"], data["labels"], Shape(data["shape"] or Shape.SINGLE))
        if start != "file":
            return loaders.load_guideline(start)
        if not data["file"]:
            raise UserError("Choose the guideline’s file.")
        return yaml_file.parse_guideline(data["file"].read(yaml_file.MAX_BYTES + 1), data["file"].name)
