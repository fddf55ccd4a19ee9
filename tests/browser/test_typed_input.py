"""Typed highlights, questions and edits."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import LABELING_PATH, START_ROUND_CODE, build_single_item_code, press_keys, wait_until_saved

pytestmark = pytest.mark.firefox

TEXT = "A classic ass. DON’T be an Ass on the Straße,  ΟΔΟΣ (1+1)"


def test_typed_highlight_prefers_whole_words_and_steps_through_matches(harness):
    harness.run_setup_code(build_single_item_code(TEXT))
    page = harness.open_page("ana", "rounds/1/label/")
    for query, keys in [("ass", []), ("ass", ["ArrowDown"]), ("don't", []), ("STRASSE, οδος", []), ("(1+1)", [])]:
        press_keys(page, "'")
        page.get_by_label("Words to highlight").fill(query)
        press_keys(page, *keys, "Enter")
    press_keys(page, "o", "Enter")
    wait_until_saved(page)
    [[highlights]] = harness.read_judgments("highlights")
    expected = [(TEXT.index(text), text) for text in ("ass.", "DON’T", "Ass", "Straße,  ΟΔΟΣ", "(1+1)")]
    actual = [(highlight["start"], highlight["text"]) for highlight in highlights]
    assert actual == [(start, text.rstrip(".")) for start, text in expected]

    press_keys(page, "ArrowLeft", "'", *"ass")
    page.get_by_role("button", name="Next match").click()
    expect(page.get_by_role("button", name="Clear")).to_be_visible()
    press_keys(page, "ArrowDown")
    expect(page.locator("#match-count")).to_have_text("Match 3 of 4, inside a word")


def test_unsaved_edits_show_in_the_header_and_block_navigation(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    dialog_types = []

    def dismiss_dialog(dialog):
        dialog_types.append(dialog.type)
        dialog.dismiss()

    page.on("dialog", dismiss_dialog)
    press_keys(page, "s", "Enter")
    # A question, a changed earlier answer, and a note left on another item.
    edits = [["!", *"Why", "Enter"], ["ArrowLeft", "n"], [",", *"hm", "Escape", "ArrowLeft"]]
    for keys, save_keys in zip(edits, [["Enter"], ["Enter"], ["ArrowRight", "w", "Enter"]], strict=True):
        wait_until_saved(page)
        press_keys(page, *keys)
        assert page.locator("#saving").inner_text() == "Unsaved changes"
        with page.expect_event("dialog"):
            page.get_by_role("link", name="My answers").click(no_wait_after=True)
        page.locator(".card .eyebrow").first.click()
        press_keys(page, *save_keys)
    wait_until_saved(page)
    page.get_by_role("link", name="My answers").click()
    expect(page.get_by_role("heading", name="My answers")).to_be_visible()
    assert dialog_types == ["beforeunload"] * 3
    expected = [["Sarcasm", "", ""], ["Noise", "Why", ""], ["Swearing", "", "hm"]]
    assert harness.read_judgments("answer", "question", "note") == expected


def test_follow_up_question_keeps_the_earlier_exchange_visible(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    lead_page = harness.open_page("lea", "questions/")
    press_keys(page, "!", *"Irony", "Enter", "Enter")
    wait_until_saved(page)
    lead_page.reload()
    lead_page.get_by_label("Your reply").fill("Read it aloud.")
    press_keys(lead_page, "Enter")
    expect(lead_page.get_by_text("No open questions")).to_be_visible()
    page.reload()
    press_keys(page, "ArrowLeft", "s", "Enter", "ArrowLeft", "!")
    page.get_by_label("Your question").fill("And then?")
    press_keys(page, "Enter", "Enter")
    wait_until_saved(page)

    lead_page.reload()
    assert lead_page.get_by_text("Read it aloud.").count() == 1
    expect(lead_page.locator("article")).to_contain_text(
        "ana asked: Irony Reply: Read it aloud. And then?", use_inner_text=True
    )
    page.reload()
    press_keys(page, "ArrowLeft")
    expected = ["You asked: Irony", "A lead replied: Read it aloud.", "You asked: And then?"]
    expect(page.locator("#messages p")).to_have_text(expected)
    page.get_by_role("link", name="My answers").click()
    expect(page.locator("tbody")).to_contain_text(
        "You asked: Irony Reply: Read it aloud. You asked: And then?", use_inner_text=True
    )
