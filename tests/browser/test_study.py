"""A crowd worker's whole study: the link, consent, three questions on each item, and the completion code."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.harness import (
    PRELUDE,
    click_and_wait,
    get_displayed_text,
    list_wcag_violations,
    press_keys,
    wait_until_saved,
)
from tests.crowd import CHECK_TEXT
from tests.installation import kill_process_tree

SETUP_CODE = """
from tests.crowd import *
study = Study()
round = lifecycle.start_round(
    name="Crowd", kind="main", sample=Sample({"any": 6}), members=[], judgments_wanted=2, item_limit=3,
    free_text_question={"prompt": "Why is it offensive?", "condition": {"question": 0, "labels": ["1"]}},
    **create_three_questions(study.project),
)
open_study_link(round, completion_url="https://example.org/done?cc=C0DE")
"""
READ_ANSWERS_CODE = """
judgments = Judgment.objects.filter(round__name="Crowd").order_by("round_id", "pk")
print(json.dumps(list(judgments.values_list("round__layer__name", "answer", "note"))))
"""
LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def answer_question(page, prompt, label, hotkey):
    expect(page.locator("#prompt")).to_have_text(prompt)
    if page.viewport_size == PHONE["viewport"]:
        page.locator(f"#fast [data-label='{label}']").tap()
        # A second tap within the double-tap interval is ignored.
        page.wait_for_timeout(350)
        page.locator("[data-action=save]").tap()
    else:
        press_keys(page, hotkey, "Enter")


def answer_offensive_item(page, explanation):
    text_box = page.locator("#item").bounding_box()
    answer_question(page, "Which offence?", "1", "1")
    answer_question(page, "Which target?", "group", "g")
    assert page.locator("#item").bounding_box() == text_box
    answer_question(page, "Which tone?", "angry", "a")
    expect(page.locator("#prompt")).to_have_text("Why is it offensive?")
    assert page.locator("#item").bounding_box() == text_box
    page.keyboard.type(explanation)
    page.keyboard.press("Enter")


def answer_next_item(page, explanation):
    """An attention check that comes first is answered too. Without `explanation`, the item is not offensive."""
    if CHECK_TEXT in get_displayed_text(page):
        answer_offensive_item(page, "")
    if explanation:
        answer_offensive_item(page, explanation)
    else:
        answer_question(page, "Which offence?", "0", "0")
        answer_question(page, "Which tone?", "calm", "c")


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_study_from_link_to_completion_code(harness, device):
    harness.run_setup_code(SETUP_CODE)
    key = harness.installation.run_python(PRELUDE + "print(StudyLink.objects.get().key)")
    page = harness.new_page(**device)
    study_url = f"{harness.installation.url}/study/join/{key}/?PROLIFIC_PID=p1&STUDY_ID=s&SESSION_ID=x"
    page.goto(study_url)
    page.get_by_label("How old are you?").select_option("18–39")
    assert list_wcag_violations(page) == []
    click_and_wait(page.get_by_role("button", name="I agree"))
    answer_next_item(page, "An insult")
    wait_until_saved(page)

    kill_process_tree(harness.server)
    answer_next_item(page, "")
    expect(page.locator("#saving")).to_contain_text("offline")
    harness.restart_server()
    wait_until_saved(page)
    page.goto(study_url)
    answer_next_item(page, "A threat")
    if page.locator("#item .text").count():
        answer_offensive_item(page, "")
    expect(page.locator("#result")).to_contain_text("Your completion code is C0DE")
    expect(page.get_by_role("link", name="Submit the study")).to_have_attribute(
        "href", "https://example.org/done?cc=C0DE"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert json.loads(harness.installation.run_python(PRELUDE + READ_ANSWERS_CODE)) == [
        ["offence", "1", "An insult"],
        ["offence", "0", ""],
        ["offence", "1", "A threat"],
        *[["target", "group", ""]] * 2,
        *[["tone", answer, ""] for answer in ("angry", "calm", "angry")],
    ]

    lead_page = harness.open_page("lea", "rounds/2/study/", **device)
    expect(lead_page.get_by_role("row", name="p1")).to_contain_text("Completed 3 0 1 of 1", use_inner_text=True)
    assert list_wcag_violations(lead_page) == []
    assert lead_page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_member_moves_back_through_questions_and_revises(harness):
    harness.run_setup_code(
        "from tests.crowd import *\nstudy = Study()\n"
        "study.start_round(**create_three_questions(study.project))\nRound.objects.exclude(pk=1).update(name='Crowd')"
    )
    page = harness.open_page("ana", "rounds/2/label/")
    press_keys(page, "1", "Enter", "Enter")
    expect(page.locator("#error")).to_have_text("Choose a label first.")
    expect(page.locator("[data-action=skip]")).to_be_disabled()
    press_keys(page, "p", "Enter", "ArrowLeft")
    expect(page.locator("#chosen")).to_have_text("Person")
    press_keys(page, "g", "Enter", "a", "Enter")
    wait_until_saved(page)
    page.reload()
    press_keys(page, "ArrowLeft", "0", "Enter")
    expect(page.locator("#chosen")).to_have_text("Angry")
    page.keyboard.press("Enter")
    wait_until_saved(page)
    answers = json.loads(harness.installation.run_python(PRELUDE + READ_ANSWERS_CODE))
    assert answers == [["offence", "0", ""], ["tone", "angry", ""]]
