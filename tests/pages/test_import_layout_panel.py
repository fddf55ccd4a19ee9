"""The preview's layout pictures, header row menu and suggestion buttons."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.views.importing.choices import encode_choice
from tests.factories import get_visible_text
from tests.formats.tool_exports import LEWIDI_FILE

VOTES = [("sad", "sad", "glad"), ("glad", "glad", "glad"), ("sad", "glad", "glad"), ("sad", "sad", "sad")]
NAMES = ("kim", "lou", "pia")
ITEMS = [f"n{index},A short text number {index}" for index in range(len(VOTES))]
ROWS = list(zip(ITEMS, VOTES, strict=True))
JUDGMENTS = [(item, name, vote) for item, votes in ROWS for name, vote in zip(NAMES, votes, strict=True)]
LINES_BY_LAYOUT = {
    "label": ["id,text,annotator,mood", *map(",".join, JUDGMENTS)],
    "wide": ["id,text,kim,lou,pia", *(",".join([item, *votes]) for item, votes in ROWS)],
    "transposed": ["name,t1,t2,t3,t4", *map(",".join, zip(NAMES, *VOTES, strict=True))],
    "votes": ["id,text,moods", *(f'{item},"{list(votes)}"' for item, votes in ROWS)],
    "counts": ["id,text,sad,glad", *(f"{item},{votes.count('sad')},{votes.count('glad')}" for item, votes in ROWS)],
    "one-hot": [
        "id,text,annotator,sad,glad",
        *(f"{item},{name},{int(vote == 'sad')},{int(vote == 'glad')}" for item, name, vote in JUDGMENTS),
    ],
}


@pytest.fixture
def open_preview(study):
    """Return a function that uploads a file, and returns a function that posts its preview form."""
    client = study.create_client(study.adam)

    def upload_file(content, name="f.csv"):
        data = content if isinstance(content, bytes) else content.encode()
        url = client.post("/p/p/import/", {"files": SimpleUploadedFile(name, data)}).url
        return lambda **fields: client.post(url, {"layer": "mood", **fields})

    return upload_file


@pytest.mark.parametrize("layout", LINES_BY_LAYOUT)
def test_picking_a_layout_reads_the_file_in_it(open_preview, layout):
    post_form = open_preview("\n".join(LINES_BY_LAYOUT[layout]))
    preview = post_form(layout=layout, column=encode_choice("text", "counts")).context["preview"]
    assert (preview.problems, preview.layout_panel.current_layout.key) == ([], layout)
    assert preview.counts == ((4, 12, 0, 12) if layout in ("votes", "counts") else (4, 12, 3, 0))
    assert {spelling.name for spelling in preview.spellings} == {"sad", "glad"}
    assert [annotator.name for annotator in preview.annotators] == ([] if preview.counts.anonymous_count else [*NAMES])


def test_layout_that_no_column_fits_says_so(open_preview):
    response = open_preview("\n".join(LINES_BY_LAYOUT["wide"]))(layout="counts")
    assert "No column looks like that. Under Columns, mark each label’s column" in get_visible_text(response)


def test_plain_file_has_a_closed_panel_and_lewidi_has_none(open_preview):
    response = open_preview("A title\n\nid,text,annotator,label\nn1,Hi,kim,sad")()
    assert "Layout: A row for each judgment, header in row 3" in get_visible_text(response)
    assert not response.context["preview"].layout_panel.is_open
    assert "Layout:" not in open_preview(LEWIDI_FILE, "f.json")().text


def test_refused_file_keeps_its_choices_and_its_suggestion_fixes_it(open_preview):
    post_form = open_preview("\n".join(",".join([f"t{index}", *votes]) for index, votes in enumerate(VOTES * 2)))
    id_choice = encode_choice("column 1", "id")
    response = post_form(column=id_choice)
    preview = response.context["preview"]
    assert "“Header row” under Layout set to “No header”" in preview.problems[0].message
    assert preview.layout_panel.is_open
    assert "Row 2: t1 · glad · glad · glad" in response.text
    assert [choice.title for choice in preview.unlisted_choices] == ["Column “column 1”: Item id"]
    fixed_preview = post_form(suggestion=preview.problems[0].buttons[0].value, column=id_choice, wide="*").context[
        "preview"
    ]
    assert (fixed_preview.problems, fixed_preview.counts) == ([], (8, 24, 3, 0))


def test_new_header_row_drops_the_choices_for_the_old_columns(open_preview):
    post_form = open_preview("id,text\nkey,post\nn1,Hi")
    response = post_form(header_row="2", previous_header_row="", column=encode_choice("text", "text"))
    assert (response.context["preview"].problems, response.context["preview"].counts.item_count) == ([], 1)


def test_label_separator_splits_answers(open_preview):
    response = open_preview("id,text,label\nn1,Hi,sad glad\nn2,Ho,sad")(label_separator=" ", shape="set")
    assert [spelling.name for spelling in response.context["preview"].spellings] == ["sad", "glad"]


@pytest.mark.parametrize("suggestion", ["[", "3", '[["update", "on"]]', '[["column", "x"], [[], 1]]'])
def test_malformed_suggestion_changes_nothing(open_preview, suggestion):
    options = open_preview("id,text\nn1,Hi")(suggestion=suggestion).context["preview"].plan.options
    assert (options.update, options.columns) == (False, {})


def test_reasons_after_votes_choose_their_layer(open_preview):
    response = open_preview("id,annotator,label\nt2,kim,Sarcasm\nt3,kim,noise")(layer="")
    assert "2 new judgments by 1 annotator in the layer “reasons”" in get_visible_text(response)


def test_numeric_labels_offer_a_scale_until_a_shape_is_chosen(open_preview):
    post_form = open_preview("id,annotator,label\nt1,kim,1\nt2,kim,2\nt3,kim,4")
    response = post_form()
    preview = response.context["preview"]
    assert "Treat as a scale" in response.text
    assert "If they are ratings" in preview.report.format_notes()[1]
    response = post_form(suggestion=preview.scale_suggestion)
    assert response.context["preview"].guideline.shape == "scale"
    assert "Treat as a scale" not in response.text + post_form(shape="single").text


@pytest.mark.parametrize("labels", ["010", "abc"])
def test_binary_or_text_labels_offer_no_scale(open_preview, labels):
    rows = [f"t{index},kim,{label}" for index, label in enumerate(labels)]
    text = get_visible_text(open_preview("\n".join(["id,annotator,label", *rows]))())
    assert "3 new judgments" in text
    assert "Treat as a scale" not in text
