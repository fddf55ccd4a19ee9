"""A tap or a click selects the control that was under the pointer, and moves no other."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import LABELING_PATH, START_ROUND_CODE, press_keys, wait_until_saved

pytestmark = pytest.mark.once
TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
PHONE = TABLET | {"viewport": {"width": 390, "height": 844}}


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def get_layout(page):
    boxes = [page.locator(selector).bounding_box() for selector in (".picker", "[data-action=save]")]
    return boxes, page.evaluate("[scrollY, document.documentElement.scrollHeight]")


def test_tap_on_a_scrolled_tablet_selects_the_tapped_label(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH, **TABLET)
    buttons = page.locator("#fast button").all()
    for first, second in zip(buttons, buttons[3:] + buttons[:3], strict=True):
        for button in (first, second):
            page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
            layout = get_layout(page)
            page.touchscreen.tap(*get_center(button))
            assert get_layout(page) == layout
        expected_names = [button.locator("span").inner_text() for button in (first, second)]
        expect(page.locator("#chosen .chip")).to_have_text(expected_names)
        press_keys(page, "Backspace", "Backspace")
    page.touchscreen.tap(*get_center(page.locator("[data-action=save]")))
    expect(page.get_by_text("Choose a label first.")).to_be_in_viewport(ratio=1)
    press_keys(page, "s", "Enter")
    expect(page.locator("#item")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    "device", [TABLET, PHONE, {"viewport": {"width": 1000, "height": 720}}], ids=["tablet", "phone", "laptop"]
)
def test_layout_is_stable_across_selection_step_and_status_changes(harness, device):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH, **device)
    page.context.set_offline(True)
    for keys in (["q", "r", "ArrowDown", ".", "Enter"], ["1", "q", "1", "r", "Backspace", "Enter"]):
        layout = get_layout(page)
        for key in keys:
            press_keys(page, key)
            assert get_layout(page) == layout, key
        expect(page.locator("#saving")).to_contain_text("offline")
        assert get_layout(page) == layout
        press_keys(page, "=")


def test_double_click_counts_once_and_the_selected_primary_is_disabled(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    page.get_by_role("button", name="Noise").dblclick()
    assert page.locator("#chosen").inner_text() == "Noise"
    press_keys(page, "Enter", "=")
    page.mouse.dblclick(*get_center(page.get_by_role("button", name="Ambiguity")))
    assert "Step 2" in page.locator("#step").inner_text()
    press_keys(page, "s", "1")
    expect(page.get_by_role("button", name="Sarcasm")).to_be_disabled()
    press_keys(page, "s", "q", "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Noise"], ["Sarcasm|Rhetorical_Question"]]
