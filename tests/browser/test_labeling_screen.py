import pytest
from playwright.sync_api import expect

from tests.browser.harness import (
    LABELING_PATH,
    START_ROUND_CODE,
    build_single_item_code,
    get_displayed_text,
    list_overflowing_elements,
    list_wcag_violations,
    press_keys,
    wait_until_saved,
)

pytestmark = pytest.mark.firefox
CREATE_SHAPE_ROUNDS_CODE = """
study = Study()
for name, shape, labels in [
    ("two", "single", ["Yes", "No"]),
    ("sets", "set", ["Red", "Green", "Blue"]),
    ("scale", "scale", [str(n) for n in range(-5, 6)]),
    ("many", "single", [f"Topic {n}" for n in range(60)]),
    ("grouped", "ranked", [f"Area {n // 10} > Topic {n}" for n in range(60)]),
]:
    guideline = loaders.parse_label_list(name, "\\n".join(labels), shape)
    study.start_round(layer=project_setup.create_layer(project=study.project, name=name, guideline=guideline))
"""
SPECIAL_CHARACTER_TEXT = "<user> <user> 👩‍👩‍👧 cafe\u0301 &amp; tea\r\nhttps://example.org/ <b>end</b>"


def get_panel_boxes(page):
    return [page.locator(selector).bounding_box() for selector in (".card", ".picker", ".guide")]


def test_fast_and_guided_mode_give_the_same_answers(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=6)")
    page = harness.open_page("ana", LABELING_PATH)
    initial_boxes = get_panel_boxes(page)
    press_keys(page, "s", "Enter", "s", "b", "Enter")
    page.get_by_role("button", name="Guided").click()
    wait_until_saved(page)
    page.reload()
    expect(page.locator("#step")).to_contain_text("Step 1")
    press_keys(page, "1")
    assert not list_overflowing_elements(page)
    press_keys(page, "s", "Enter", "2", "Backspace", "1", "s")
    expect(page.locator("#step")).to_contain_text("Step 3")
    page.get_by_role("button", name="Subjectivity").click()
    page.get_by_role("button", name="Personal bias").click()
    assert get_panel_boxes(page) == initial_boxes
    press_keys(page, "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Sarcasm"], ["Sarcasm|Personal_Bias"]] * 2


def test_both_modes_store_every_answer_shape_with_2_to_60_labels(harness):
    harness.run_setup_code(CREATE_SHAPE_ROUNDS_CODE)
    page = harness.open_page("ana")
    # For each round, the keys in fast mode and in guided mode.
    keys_by_round = {
        2: (["y", "n"], ["y", "n"]),
        3: (["r", "b", "g", "b"], ["r", "b", "g", "b"]),
        4: (["3"], ["3"]),
        5: (["Shift+Q"], ["Shift+Q"]),
        6: (["2", "q"], ["1", "2", "2", "q"]),
    }
    for round_id, (fast_keys, guided_keys) in keys_by_round.items():
        page.goto(f"{harness.installation.url}/p/p/rounds/{round_id}/label/")
        assert not list_overflowing_elements(page)
        press_keys(page, *fast_keys, "Enter", "=", *guided_keys, "Enter", "=")
        wait_until_saved(page)
    answers = ["No", "Green|Red", "3", "Topic_36", "Topic_1|Topic_10"]
    assert harness.read_judgments("answer") == [[answer] for answer in answers for _ in range(2)]


def test_revisions_notes_unsure_marks_skips_and_questions_are_stored(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=4)")
    page = harness.open_page("ana", LABELING_PATH)
    first_text = get_displayed_text(page)
    press_keys(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a label first.")
    press_keys(page, "s", ".", ",", *"swan", "Enter", "ArrowRight", "!", *"Why", "Enter", "Enter", "s")
    expect(page.locator("#own-examples")).to_contain_text(first_text)
    press_keys(page, "ArrowLeft", "ArrowLeft", "ArrowLeft")
    assert get_displayed_text(page) == first_text
    press_keys(page, "w", "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer", "unsure", "note", "question", "revision") == [
        ["Sarcasm|Swearing", True, "swan", "", 2],
        ["", False, "", "", 1],
        ["", False, "", "Why", 1],
    ]

    lead = harness.open_page("lea", "questions/")
    lead.get_by_label("Your reply").fill("Read it aloud.")
    press_keys(lead, "Enter")
    expect(lead.get_by_text("No open questions")).to_be_visible()
    page.reload()
    page.get_by_role("link", name="1 new reply").click()
    page.get_by_role("row", name="Read it aloud.").get_by_role("link").click()
    expect(page.locator("#messages p")).to_have_text(["You asked: Why", "lea replied: Read it aloud."])


def test_shortcuts_browse_and_search_the_guideline(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    press_keys(page, "ArrowDown")
    expect(page.locator("#guide h2:visible")).to_have_text("Analogy")
    press_keys(page, "/", *"headline")
    expect(page.locator("#search h2:visible")).to_have_text(["Reported speech"])
    press_keys(page, "Escape")
    expect(page.locator("#chosen")).to_be_empty()


def test_highlight_offsets_refer_to_the_stored_text(harness):
    harness.run_setup_code(build_single_item_code(SPECIAL_CHARACTER_TEXT))
    page = harness.open_page("ana", "rounds/1/label/")
    assert get_displayed_text(page) == "@user ×2 👩‍👩‍👧 cafe\u0301 & tea\nhttps://example.org/ <b>end</b>"
    expect(page.locator("#item a, #item b")).to_have_count(0)
    # From the middle of the emoji to between the e and its accent.
    page.evaluate(
        """const node = document.querySelector(".text").childNodes[1];
        getSelection().setBaseAndExtent(node, 3, node, 14)"""
    )
    page.wait_for_function("() => CSS.highlights.size")
    for words in ("& TEA", "end"):
        press_keys(page, "'")
        page.get_by_label("Words to highlight").fill(words)
        press_keys(page, "Enter")
    press_keys(page, "o", "Enter")
    wait_until_saved(page)
    [[highlights]] = harness.read_judgments("highlights")
    texts = [SPECIAL_CHARACTER_TEXT[highlight["start"] : highlight["end"]] for highlight in highlights]
    assert texts == ["👩‍👩‍👧 cafe\u0301", "&amp; tea", "end"]


def test_arabic_text_is_rendered_right_to_left(harness):
    harness.run_setup_code(build_single_item_code("<user> @sam مرحبا بالعالم!"))
    text = harness.open_page("ana", "rounds/1/label/").locator("#item .text")
    assert text.evaluate("paragraph => getComputedStyle(paragraph).direction") == "rtl"


def test_idle_time_is_not_counted(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana")
    page.clock.install()
    page.get_by_role("link", name="Start labelling").click()
    get_displayed_text(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    press_keys(page, "n", "Enter")
    for pause_ms in (12_000, 3_600_000):
        page.clock.fast_forward(pause_ms)
        press_keys(page, "n", "Enter")
    page.clock.resume()
    wait_until_saved(page)
    assert harness.read_judgments("seconds")[1:] == [[12], [30]]


def test_practice_round_shows_feedback_and_blocks_other_rounds_until_passed(harness):
    harness.run_setup_code(
        """
study = Study()
pilot = study.start_round(study.raj, study.adam, items=2)
for item in study.label_items(study.raj, pilot, "Noise", "Noise"):
    study.adjudicate_item(item, "Sarcasm", reason="It mocks.")
study.start_round()
"""
    )
    lead = harness.open_page("lea", "rounds/new/?kind=practice")
    lead.get_by_label("Pass mark").fill("100")
    lead.get_by_role("button", name="Start the round").click()
    page = harness.open_page("ana")
    expect(page.locator(".work h2")).to_contain_text(["Practice 1", "Pilot 2"])
    page.goto(f"{harness.installation.url}/p/p/rounds/3/label/")
    page.get_by_role("link", name="Go to Practice 1").click()
    for keys, result in (("ns", "1 of 2 right"), ("ss", "You have passed")):
        for key in keys:
            expect(page.locator("#save")).to_have_text("Save")
            get_displayed_text(page)
            press_keys(page, key, "'", *"thing", "Enter", "Enter")
            expect(page.locator("#messages")).to_contain_text("Right." if key == "s" else "Not this time.")
            expect(page.locator("#messages")).to_contain_text("It mocks.")
            caption_box = page.locator("#highlight-summary").bounding_box()
            assert caption_box["y"] + caption_box["height"] <= page.locator("#messages").bounding_box()["y"] + 1
            if key == "n":
                press_keys(page, "!")
                page.locator("#question").fill("Why?")
                page.locator("#flag").evaluate("dialog => dialog.querySelector('form').requestSubmit()")
                expect(page.locator("#messages")).to_contain_text("You asked: Why?")
                wait_until_saved(page)
            press_keys(page, "Enter")
        expect(page.locator("#result")).to_contain_text(result)
        if keys == "ns":
            page.get_by_role("button", name="Try again").click()
    page.goto(f"{harness.installation.url}/p/p/rounds/3/label/")
    expect(page.locator("#item .text")).to_be_visible()
    lead.goto(f"{harness.installation.url}/p/p/questions/")
    expect(lead.get_by_text("Why?")).to_be_visible()


def test_main_round_total_is_stable_and_removal_is_reported_without_the_highlight_api(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=12, kind='main', judgments_wanted=1)")
    page = harness.open_page("ana")
    page.add_init_script("delete CSS.highlights; delete window.Highlight")
    page.get_by_role("link", name="Start labelling").click()
    for expected_count in ("0 / 6", "1 / 6", "2 / 6", "3 / 6", "4 / 6", "5 / 6"):
        wait_until_saved(page)
        expect(page.locator("#count")).to_have_text(expected_count)
        press_keys(page, "s", "Enter")
    expect(page.locator("#count")).to_have_text("6 done")

    press_keys(page, "ArrowRight", "ArrowLeft", ",")
    page.keyboard.type("Unreadable")
    press_keys(page, "Enter", "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer", "note")[-1] == ["", "Unreadable"]

    admin = harness.open_page("adam", "members/")
    admin.get_by_role("link", name="Manage ana").click()
    admin.set_viewport_size({"width": 390, "height": 800})
    admin.get_by_role("button", name="Remove ana…").click()
    dialog_box = admin.get_by_role("dialog").bounding_box()
    assert dialog_box["x"] + dialog_box["width"] <= 390
    admin.get_by_role("button", name="Remove from the project").dblclick()
    expect(admin.get_by_text("ana is no longer a member")).to_be_visible()
    press_keys(page, "s", "Enter")
    expect(page.locator("#saving")).to_have_text("1 not saved · no access")
    expect(page.locator("#error")).to_contain_text("removed from the project")


def test_arrow_keys_warn_before_discarding_input(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    press_keys(page, "s", "Enter", "n", ",", *"hm", "Escape", "ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("You chose a label")
    press_keys(page, "ArrowLeft", "w", "ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("Your change is not saved")
    press_keys(page, "ArrowRight", "Enter")
    wait_until_saved(page)
    assert harness.read_judgments("answer", "note") == [["Sarcasm", ""], ["Noise", "hm"]]


def test_highlight_gets_its_label_in_either_input_order(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    for steps in (["What", "s", "thing", "w"], ["s", "What", "w", "thing"]):
        for step in steps:
            is_label_hotkey = len(step) == 1
            if is_label_hotkey:
                press_keys(page, step)
            else:
                press_keys(page, "'", *step, "Enter")
        expect(page.locator("#highlight-summary")).to_have_text("Sarcasm: “What” · Swearing: “thing”")
        press_keys(page, "Enter")
    wait_until_saved(page)
    judgments = harness.read_judgments("highlights")
    labels = [[highlight["label"] for highlight in highlights] for [highlights] in judgments]
    assert labels == [["Sarcasm", "Swearing"], ["Sarcasm", "Swearing"]]


def test_evidence_scrolls_beside_the_text_and_is_accessible(harness):
    harness.run_setup_code("""
from tests.scales import create_rating_study
study = create_rating_study({"t": [1, 1, 2, 4, 5, 5]})
Judgment.objects.update(note="A long explanation. " * 10)
Annotator.objects.update(group="crowd")
study.start_round(items=1, shows_explanations=True, split_by="group")
""")
    page = harness.open_page("ana", LABELING_PATH)
    expect(page.locator(".evidence blockquote")).to_have_count(6)
    expect(page.locator(".votes").get_by_role("img", name="2 for “1”, 1 for “2”")).to_be_visible()
    assert list_overflowing_elements(page) == []
    assert list_wcag_violations(page) == []
