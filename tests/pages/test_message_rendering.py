import json
import pickle

import pytest

from annotation.api.errors import render_for_api
from annotation.formats.corpus import FileProblem
from annotation.views.message_rendering import render_for_page
from annotation.workflow.importing.errors import ImportErrorCollector
from annotation.workflow.importing.result import load_notes
from taxonomy.errors import Message, OptionName, UserError, deserialize_message, serialize_message

USER_TEXT = "a --update {0} {value.__class__} $option ${value} The labels are: b"


def render_on_all_interfaces(message):
    return [str(message), render_for_api(message), render_for_page(message)]


def copy_through_json(message):
    return deserialize_message(json.loads(json.dumps(serialize_message(message))))


def copy_through_pickle(message):
    error = pickle.loads(pickle.dumps(UserError(message)))
    assert error.code == message.code
    return error.message


@pytest.mark.parametrize("copy_message", [lambda message: message, copy_through_json, copy_through_pickle])
def test_each_interface_renders_options_and_preserves_user_text(copy_message):
    message = Message("example", "$value: use $option.", value=USER_TEXT, option=OptionName("annotator_per_file"))
    nested_message = ImportErrorCollector([FileProblem("--id.csv", "line 2", message)]).format_errors(show_all=True)
    assert render_on_all_interfaces(copy_message(nested_message)) == [
        f"--id.csv: {USER_TEXT}: use {option}. At line 2."
        for option in ("--annotator-per-file", "`annotator_per_file`", "“Each file…” under More options")
    ]


def test_each_interface_renders_an_option_value():
    message = Message("example", "$option", option=OptionName("shape", "set"))
    assert render_on_all_interfaces(message) == [
        "--shape set",
        "`shape` set to `set`",
        "“Answer shape” under More options set to “set”",
    ]


def test_pages_override_a_template_by_code():
    message = Message("specify_column", "Name it with $option.", option=OptionName("text"))
    expected = ["Name it with --text.", "Name it with `text`.", "Choose “Text” under Columns."]
    assert render_on_all_interfaces(message) == expected


def test_plain_strings_are_rendered_verbatim():
    assert render_on_all_interfaces(deserialize_message(USER_TEXT)) == [USER_TEXT] * 3
    assert render_on_all_interfaces(UserError(USER_TEXT).message) == [USER_TEXT] * 3


@pytest.mark.parametrize(
    ("stored_note", "expected"),
    [
        ("Items whose stored metadata differs and is kept (replace it with --update): 2.", "with `update`): 2."),
        ("Annotators whose stored attributes differ and are kept (replace them with --update): 1.", "`update`): 1."),
        ("Sheets of a.xlsx that were not read: --wide. Choose one with --sheet.", "--wide. Choose one with `sheet`."),
        ("Read as Windows-1252: $a. If its letters look wrong, name another with --encoding.", "with `encoding`."),
        ("Labels found: --update, --sheet.", "Labels found: --update, --sheet."),
    ],
)
def test_notes_stored_as_plain_text_render_only_their_own_options(stored_note, expected):
    [note] = load_notes([stored_note])
    assert note == stored_note
    assert render_for_api(note).endswith(expected)
