import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.once
CREATE_PILOT_CODE = """
study = Study()
round = study.start_round(items=2)
for member in (study.ana, study.raj):
    study.label_items(member, round, "Sarcasm", "Noise")
"""


def test_copy_button_copies_the_text_or_selects_it_without_the_clipboard_api(harness):
    harness.run_setup_code(CREATE_PILOT_CODE)
    page = harness.open_page("lea", "agreement/report/", permissions=["clipboard-read", "clipboard-write"])
    methods_text = page.locator("#methods").inner_text()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == methods_text

    # A page that is served over plain HTTP on a LAN has no navigator.clipboard.
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.reload()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Press Ctrl+C")).to_be_visible()
    assert page.evaluate("getSelection().toString()").strip() == methods_text
