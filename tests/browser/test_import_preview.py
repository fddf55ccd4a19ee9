import pytest
from playwright.sync_api import expect

from tests.browser.harness import list_wcag_violations, wait_for_htmx

pytestmark = pytest.mark.firefox
PRINT_REASONS_CODE = """
from annotation.models import Judgment
reasons = Judgment.objects.filter(round__layer__name="reasons")
print(*reasons.order_by("pk").values_list("answer", "annotator__is_model"))
"""


def enter_layer_name(page, name):
    """Type `name` key by key. In Firefox, `fill` sets the value from a script, so Enter would fire no change event."""
    field = page.get_by_label("Layer")
    field.select_text()
    field.press_sequentially(name)
    field.press("Enter")


def test_malformed_file_is_corrected_imported_and_undone(harness):
    harness.run_setup_code("Study()")
    page = harness.open_page("adam", "import/", color_scheme="dark")
    path = harness.installation.write_file("why.csv", "Our pilot\n\nNo;Rater;Primary\nt2;kim;Sarcasam\nt3;gpt;noise")
    page.get_by_label("Files").set_input_files(path)
    page.get_by_label("Meaning of No", exact=True).select_option(label="Item id")
    expect(page.get_by_role("alert")).to_contain_text("“noise” is a label of “reasons”")
    enter_layer_name(page, "reasons")
    expect(page.get_by_role("alert")).to_contain_text("1 problem")
    assert list_wcag_violations(page) == []
    page.get_by_label("Meaning of Sarcasam").select_option(label="Sarcasm")
    expect(page.get_by_text("Would import 2 new judgments")).to_be_visible()
    page.get_by_label("gpt is a model").check()
    wait_for_htmx(page)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("You can undo this")).to_be_visible()
    assert harness.installation.run_python(PRINT_REASONS_CODE) == "('Sarcasm', False) ('Noise', True)"

    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_role("button", name="Undo…").click()
    page.get_by_role("button", name="Undo the import").click()
    expect(page.get_by_text("The import is undone.")).to_be_visible()
    assert harness.installation.run_python(PRINT_REASONS_CODE) == ""


def test_layout_and_header_row_are_picked_and_the_counts_follow(harness):
    harness.run_setup_code("Study()")
    page = harness.open_page("adam", "import/")
    rows = [f"n{index},A short text number {index},{index % 4},{3 - index % 4}" for index in range(8)]
    path = harness.installation.write_file("moods.csv", "\n".join(["id,text,label,note", "key,post,sad,glad", *rows]))
    page.get_by_label("Files").set_input_files(path)
    expect(page.get_by_role("alert")).to_contain_text("The header has two rows")
    page.get_by_label("Header row").select_option(label="Row 2: key · post · sad · glad")
    expect(page.get_by_text("header in row 2")).to_be_visible()
    page.get_by_role("button", name="A count for each label").click()
    expect(page.get_by_label("In the files").locator("dd")).to_have_text(["8", "Anonymous", "3"])
    expect(page.get_by_role("button", name="A count for each label")).to_be_focused()
    enter_layer_name(page, "mood")
    expect(page.get_by_text("in the layer “mood”")).to_be_visible()
    wait_for_htmx(page)
    assert list_wcag_violations(page) == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Imported 8 new items and 24 anonymous votes")).to_be_visible()


def test_suggestion_sets_a_field_under_more_options(harness):
    harness.run_setup_code("Study()")
    page = harness.open_page("adam", "import/")
    rows = [f"t{index},kim,{answer}" for index, answer in enumerate(["sad", "glad", "sad#glad"] * 3)]
    page.get_by_label("Files").set_input_files(
        harness.installation.write_file("moods.csv", "\n".join(["id,annotator,label", *rows]))
    )
    enter_layer_name(page, "mood")
    page.get_by_role("button", name="Apply this").click()
    expect(page.get_by_label("Label separator")).to_have_value("#")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Imported 9 new judgments")).to_be_visible()
