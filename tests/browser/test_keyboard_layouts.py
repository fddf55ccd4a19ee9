"""Shortcuts store the intended answer on every keyboard layout."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import LABELING_PATH, PRELUDE, START_ROUND_CODE, press_keys, wait_until_saved
from tests.browser.test_adjudication import CREATE_CONFLICTS_CODE

pytestmark = pytest.mark.once
CDP_SHIFT_MODIFIER = 8
# The event.key of the physical keys Q, W, B and S.
LAYOUTS = {
    "Greek": [";", "ς", "β", "σ"],
    "Hebrew": ["/", "'", "נ", "ד"],
    "Arabic": ["ض", "ص", "لا", "س"],
    "Russian": ["й", "ц", "и", "ы"],
    "Caps Lock": ["Q", "W", "B", "S"],
}
CREATE_SCALE_ROUNDS_CODE = """
study = Study()
for name, shape, values in [
    ("signed", "scale", range(-3, 4)),
    ("wide", "scale", range(11)),
    ("halves", "scale", [0, 0.5, 1, 1.5]),
    ("stance", "single", [-1, 0, 1]),
]:
    guideline = loaders.build_guideline_from_labels(name, list(map(str, values)), Shape(shape))
    study.start_round(layer=project_setup.create_layer(project=study.project, name=name, guideline=guideline))
"""


def send_key(page, code, key, shift=False):
    """Send a trusted key press with the given event.code and event.key. Playwright's keyboard is US only."""
    session = page.context.new_cdp_session(page)
    event = {"code": code, "key": key, "modifiers": CDP_SHIFT_MODIFIER if shift else 0}
    session.send("Input.dispatchKeyEvent", event | {"type": "keyDown", "text": key})
    session.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})
    session.detach()


def test_label_keys_work_on_non_latin_layouts(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=12)")
    page = harness.open_page("ana", LABELING_PATH)
    for q, w, b, s in LAYOUTS.values():
        for keys in ({"KeyQ": q, "KeyS": s}, {"KeyW": w, "KeyB": b}):
            expect(page.locator("#item .text")).to_be_visible()
            for code, key in keys.items():
                send_key(page, code, key)
            assert page.locator("dialog[open]").count() == 0
            press_keys(page, "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Rhetorical_Question|Sarcasm"], ["Swearing|Personal_Bias"]] * len(
        LAYOUTS
    )


def test_latin_layouts_keep_their_letters_and_punctuation(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    # AZERTY, in guided mode: 1, A, 3, then Undo and a note.
    press_keys(page, "=")
    for code, key in [("Digit1", "&"), ("KeyQ", "a"), ("Digit3", '"')]:
        send_key(page, code, key)
    assert "Step 4" in page.locator("#step").inner_text()
    press_keys(page, "Backspace")
    send_key(page, "KeyM", ",")
    press_keys(page, *"hm", "Enter", "=", "s")
    # The full stop on Dvorak.
    send_key(page, "KeyE", ".")
    press_keys(page, "Enter", "n")
    # The key for the full stop on a Russian layout.
    send_key(page, "Period", "ю")
    press_keys(page, "Enter")
    wait_until_saved(page)
    expected = [["Analogy", "hm", False], ["Sarcasm", "", True], ["Noise", "", True]]
    assert harness.read_judgments("answer", "note", "unsure") == expected


def test_typed_number_selects_the_label_with_that_value(harness):
    harness.run_setup_code(CREATE_SCALE_ROUNDS_CODE)
    page = harness.open_page("ana")
    # For each round, the typed text and the expected label.
    cases_by_round = {
        2: {"-3": "-3", "3": "3", "2-1": "-1"},
        3: {"10": "10", "12": "2"},
        4: {"0.5": "0.5", "1,5": "1.5"},
        5: {"-1": "-1"},
    }
    for round_id, cases in cases_by_round.items():
        page.goto(f"{harness.installation.url}/p/p/rounds/{round_id}/label/")
        for text in cases:
            press_keys(page, *text, "Enter")
        wait_until_saved(page)
    expected = [[answer] for cases in cases_by_round.values() for answer in cases.values()]
    assert harness.read_judgments("answer") == expected

    page.goto(f"{harness.installation.url}/p/p/rounds/2/label/")
    press_keys(page, *"2-7")
    expect(page.get_by_role("alert")).to_have_text("-7 is not one of the labels.")
    expect(page.locator("#chosen")).to_be_empty()
    # -3 on AZERTY.
    send_key(page, "Digit6", "-")
    send_key(page, "Digit3", '"')
    expect(page.locator("#chosen")).to_have_text("-3")

    page.goto(f"{harness.installation.url}/p/p/rounds/4/label/")
    press_keys(page, *"1.", "Enter", *"1,why", "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer", "unsure", "note")[-2:] == [["1", True, ""], ["1", False, "why"]]


def test_second_shortcut_corrects_an_adjudication(harness):
    harness.run_setup_code(CREATE_CONFLICTS_CODE)
    page = harness.open_page("lea", "adjudication/reasons/")
    press_keys(page, "Enter")
    key_sequences = [
        ["1", "2", "Enter"],
        [("Digit1", "&"), ("Digit2", "é"), *"Rude", "Enter"],
        ["2", *"1 word is rude", "Enter"],
        ["1", "s", "Enter", *"Real", "Enter"],
        [("KeyS", "σ"), "2", *"so rude", "Enter"],
    ]
    for index, keys in enumerate(key_sequences):
        expect(page.get_by_text(f"{5 - index} more in the queue")).to_be_visible()
        page.wait_for_load_state()
        for key in keys:
            if isinstance(key, tuple):
                send_key(page, *key)
            else:
                press_keys(page, key)
    expect(page.get_by_text("0 more in the queue")).to_be_visible()
    code = "for row in Resolution.objects.order_by('pk'): print(row.answer or '-', row.reason, sep=': ')"
    assert harness.installation.run_python(PRELUDE + code).splitlines() == [
        "Swearing: Swearing fits the guideline best.",
        "Swearing: Rude",
        "Swearing: 1 word is rude",
        "-: Real",
        "Swearing: so rude",
    ]
