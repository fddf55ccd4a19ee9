"""Renders errors and notes for pages, where an option is named by its form control."""

from taxonomy.errors import OptionName, render_message

# Option name -> how a page refers to its control.
CONTROL_TITLES = {
    "id": "“Item id” under Columns",
    "text": "“Text” under Columns",
    "annotator": "“Annotator” under Columns",
    "label": "“Label” under Columns",
    "wide": "“One annotator’s labels” under Columns",
    "votes": "“List of votes” under Columns",
    "counts": "“Vote counts” under Columns",
    "one_hot": "“One label, as 0 or 1” under Columns",
    "column": "the menu under Columns",
    "header_row": "“Header row” under Layout",
    "transpose": "“A row for each annotator” under Layout",
    "label_separator": "“Label separator” under More options",
    "layer": "layer",
    "round": "round",
    "match": "its menu under Labels",
    "model": "the ticks under Annotators",
    "scheme": "guideline under More options",
    "shape": "“Answer shape” under More options",
    "sheet": "“Sheet” under More options",
    "encoding": "“Encoding” under More options",
    "update": "“Update” under More options",
    "annotator_per_file": "“Each file…” under More options",
}
# The options whose value is a column, or a pattern of columns.
COLUMN_OPTIONS = ("id", "text", "annotator", "label", "wide", "votes", "counts", "one_hot")
# Template overrides by message code. The listings are empty because the import page lists columns and labels itself.
PAGE_TEMPLATES = {
    "specify_column": "Choose $option.",
    "no_labels_found": "No labels were found. If there are some, name their columns with the menus under Columns.",
    "option_separator": ", ",
    "import_with": "Choose $options.",
    "ambiguous_label": "$cause Say what it means with its menu under Labels.",
    "column_listing": "",
    "label_listing": "",
}


def format_control_title(option: OptionName) -> str:
    """Return the name of the option's control, without its location or value."""
    title, _, _ = format_control(OptionName(option.name)).partition(" under ")
    return title


def format_control(option: OptionName) -> str:
    title = CONTROL_TITLES.get(option.name, f"“{option.name.replace('_', ' ')}”")
    if option.name == "header_row" and option.value == "0":
        return f"{title} set to “No header”"
    if option.name in COLUMN_OPTIONS and option.value is not None:
        return f"{format_control_title(option)} for “{option.value}”"
    return title if option.value is None else f"{title} set to “{option.value}”"


def render_for_page(message: str) -> str:
    return render_message(message, format_control, PAGE_TEMPLATES).rstrip()
