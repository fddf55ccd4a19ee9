"""The forms for consent, the questionnaire, a study link and its attention checks."""

from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.http import QueryDict

from annotation.models import ConsentVersion, StudyLink
from annotation.workflow.formatting import MAX_NOTE_LENGTH
from annotation.workflow.studies.consent import QuestionnaireEntry
from annotation.workflow.studies.links import MAX_PARTICIPANT_COUNT

MAX_CONSENT_LENGTH = 20_000
MAX_QUESTIONNAIRE_LENGTH = 20
MAX_ANSWER_LENGTH = 100
OPTION_SEPARATOR = ";"


class ConsentForm(forms.Form):
    """The version of the consent text on the page, and the optional questionnaire."""

    version = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, version: ConsentVersion, attributes: dict[str, Any]) -> None:
        super().__init__(data)
        self.consent_version = version
        self.attributes_by_field = {}
        for entry in version.project.questionnaire:
            name = f"answer-{entry['attribute']}"
            self.attributes_by_field[name] = entry["attribute"]
            self.fields[name] = _build_answer_field(entry, attributes.get(entry["attribute"]))

    @property
    def question_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.attributes_by_field]

    @property
    def answers(self) -> dict[str, str]:
        return {attribute: self.cleaned_data[name] for name, attribute in self.attributes_by_field.items()}


def _build_answer_field(entry: QuestionnaireEntry, initial: Any) -> forms.Field:
    if not entry["options"]:
        return forms.CharField(label=entry["prompt"], required=False, max_length=MAX_ANSWER_LENGTH, initial=initial)
    choices = [("", "Prefer not to say"), *((option, option) for option in entry["options"])]
    return forms.ChoiceField(label=entry["prompt"], required=False, choices=choices, initial=initial)


class ConsentSettingsForm(forms.Form):
    text = forms.CharField(
        label="Consent text",
        max_length=MAX_CONSENT_LENGTH,
        widget=forms.Textarea({"rows": 10}),
        help_text="Say who you are, what you collect and why, what you will publish, and how to reach you.",
    )
    requires_member_consent = forms.BooleanField(
        label="Ask the project’s members too, before they label", required=False
    )

    def clean_text(self) -> str:
        return str(self.cleaned_data["text"]).replace("\r\n", "\n")


class QuestionnaireEntryForm(forms.Form):
    prompt = forms.CharField(label="Question", max_length=200)
    attribute = forms.CharField(label="Attribute", max_length=60)
    options = forms.CharField(label="Options", required=False, max_length=MAX_NOTE_LENGTH)

    def clean(self) -> None:
        # Clearing a question's wording removes the question.
        if not (self["prompt"].value() or "").strip():
            self.errors.clear()

    def clean_options(self) -> list[str]:
        options = (option.strip() for option in self.cleaned_data["options"].split(OPTION_SEPARATOR))
        return list(dict.fromkeys(filter(None, options)))


class BaseQuestionnaireFormSet(forms.BaseFormSet):  # type: ignore[type-arg]
    @property
    def entries(self) -> list[QuestionnaireEntry]:
        return [form.cleaned_data for form in self if form.cleaned_data.get("prompt")]


def build_questionnaire_formset(data: QueryDict | None, entries: list[QuestionnaireEntry]) -> Any:
    formset_class = forms.formset_factory(
        QuestionnaireEntryForm, BaseQuestionnaireFormSet, extra=3, max_num=MAX_QUESTIONNAIRE_LENGTH, validate_max=True
    )
    initial = [{**entry, "options": f"{OPTION_SEPARATOR} ".join(entry["options"])} for entry in entries]
    return formset_class(data, initial=initial)


class StudyLinkForm(forms.Form):
    max_participants = forms.IntegerField(label="People, at most", min_value=1, max_value=MAX_PARTICIPANT_COUNT)
    completion_code = forms.CharField(max_length=100, help_text="Shown to each person who finishes.")
    completion_url = forms.CharField(
        label="Return address",
        required=False,
        max_length=500,
        validators=[URLValidator(schemes=["https"], message="Enter an address that starts with https://.")],
        help_text="Optional. For Prolific, the study’s completion URL.",
    )

    def __init__(self, data: QueryDict | None, link: StudyLink) -> None:
        super().__init__(data, initial={name: getattr(link, name) for name in self.base_fields})


class AttentionCheckForm(forms.Form):
    text = forms.CharField(max_length=MAX_NOTE_LENGTH)

    def __init__(self, data: QueryDict | None, link: StudyLink) -> None:
        super().__init__(data)
        labels = link.round.version.guideline.active_labels
        self.fields["expected_label"] = forms.ChoiceField(
            label="Right answer", choices=[(label.key, label.name) for label in labels]
        )
