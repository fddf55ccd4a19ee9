import pytest
from pydantic import ValidationError

from annotation.formats.options import ColumnRole
from annotation.workflow.importing.options import ImportOptions
from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Shape


def test_from_arguments_parses_public_option_names():
    options = ImportOptions.from_arguments(
        {
            "layer": "reasons",
            "scheme": "subjectivity",
            "shape": "set",
            "wide": ["", "rater*"],
            "column": ["a=b= Group"],
            "match": ["NA="],
            "model": ["gpt"],
            "header_row": 0,
            "label_separator": "\\n",
            "label": None,
            "verbosity": 1,
        }
    )
    assert options == ImportOptions(
        layer_name="reasons",
        scheme=loaders.load_guideline("subjectivity"),
        shape=Shape.SET,
        wide=("rater*",),
        columns={"a=b": ColumnRole.GROUP},
        matches={"NA": ""},
        models=("gpt",),
        header_row=0,
        label_separator="\n",
    )


def test_from_arguments_accepts_undecodable_command_line_bytes():
    assert ImportOptions.from_arguments({"id": "caf\udce9"}).id == "caf\udce9"


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"column": ["age"]}, "--column takes COLUMN=MEANING, not “age”"),
        ({"column": ["age=colour"]}, "“colour” is not a meaning of a column"),
        ({"header_row": -1}, "--header-row must be a row number from 1, or 0 for no header, got -1"),
        ({"match": ["NA"]}, "--match takes SPELLING=LABEL, not “NA”"),
        ({"scheme": "missing.yaml"}, "“missing.yaml” is neither a readable file"),
    ],
)
def test_invalid_argument_raises_user_error(arguments, expected_error):
    with pytest.raises(UserError, match=expected_error):
        ImportOptions.from_arguments(arguments)


def test_constructor_rejects_unknown_field():
    with pytest.raises(ValidationError, match="layer_nmae"):
        ImportOptions(layer_nmae="reasons")
