from django import forms

from annotation.formats.options import ReadOptions


class PredictionForm(forms.Form):
    file = forms.FileField(label="File of texts")
    id = forms.CharField(label="Item id", required=False, help_text="The name of its column.")
    text = forms.CharField(
        label="Text",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One column’s name a line, in the model’s order.",
    )
    encoding = forms.CharField(label="Encoding", required=False, help_text="Such as cp1251.")

    def build_read_options(self) -> ReadOptions:
        values = self.cleaned_data
        text_columns = tuple(filter(None, map(str.strip, values["text"].splitlines())))
        return ReadOptions(id=values["id"], text=text_columns, encoding=values["encoding"])
