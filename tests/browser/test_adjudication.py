import pytest
from playwright.sync_api import expect

from tests.browser.harness import PRELUDE, click_and_wait, press_keys

pytestmark = pytest.mark.firefox

CREATE_CONFLICTS_CODE = """
study = Study()
round = study.start_round(items=6)
study.label_items(study.ana, round, *["Sarcasm"] * 3, *["Noise"] * 3)
study.label_items(study.raj, round, *["Swearing"] * 6)
"""
ADD_ANNOTATOR_CODE = "add_member(project=study.project, user=User.objects.create(username='kim'), role=Role.ANNOTATOR)"
PRINT_FINAL_LABELS_CODE = (
    PRELUDE
    + """
print(*sorted(label or "-" for label in get_final_labels(layer="reasons").values()))
"""
)


def test_queue_can_be_adjudicated_by_keyboard(harness):
    harness.run_setup_code(CREATE_CONFLICTS_CODE)
    page = harness.open_page("lea", "adjudication/reasons/?a=Sarcasm")
    press_keys(page, "Enter")
    for remaining_count, keys in (
        (2, ["1", *"Mocks", "Enter"]),
        (1, ["u"]),
        (2, ["2", "Enter"]),
        (1, ["s", *"Real", "Enter"]),
    ):
        expect(page.get_by_text(f"{remaining_count} more in the queue")).to_be_visible()
        page.wait_for_load_state()
        press_keys(page, *keys)
    expect(page.get_by_text("0 more in the queue")).to_be_visible()
    page.wait_for_load_state()
    press_keys(page, "o", "W", "Tab", "Tab", *"Pun", "Enter")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert harness.installation.run_python(PRINT_FINAL_LABELS_CODE) == "- - - - Swearing Word_Play"


def test_batch_decision_resolves_filtered_conflicts_and_can_be_undone(harness):
    harness.run_setup_code(CREATE_CONFLICTS_CODE)
    page = harness.open_page("lea", "agreement/fixes/")
    page.get_by_role("link", name="See the 3 items").first.click()
    click_and_wait(page.get_by_role("link", name="Adjudicate these"))
    page.get_by_label("Tick all").check()
    page.get_by_label("Give them this answer").check()
    page.get_by_label("Primary").select_option(label="Noise")
    page.get_by_label("Reason", exact=True).fill("Nothing is rude here.")
    page.get_by_role("button", name="Save for all ticked").click()
    expect(page.get_by_text("3 items together")).to_be_visible()
    assert harness.installation.run_python(PRINT_FINAL_LABELS_CODE) == "- - - Noise Noise Noise"
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undid 3 decisions")).to_be_visible()
    assert harness.installation.run_python(PRINT_FINAL_LABELS_CODE) == "- - - - - -"


def test_shortcut_asks_another_annotator_or_invites_comments(harness):
    harness.run_setup_code(CREATE_CONFLICTS_CODE + ADD_ANNOTATOR_CODE)
    page = harness.open_page("lea", "adjudication/reasons/")
    press_keys(page, "Enter")
    expect(page.get_by_text("5 more in the queue")).to_be_visible()
    page.wait_for_load_state()
    press_keys(page, "a")
    expect(page.get_by_label("Annotator to ask")).to_be_focused()
    press_keys(page, "Tab", "Enter")
    expect(page.get_by_text("kim was asked to label it")).to_be_visible()

    harness.installation.run_python("Member.objects.filter(user__username='kim').delete()")
    click_and_wait(page.get_by_role("link", name="Decide later"))
    press_keys(page, "a")
    expect(page.get_by_role("button", name="Invite those who labelled it")).to_be_focused()
