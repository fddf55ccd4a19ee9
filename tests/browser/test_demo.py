import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import list_overflowing_elements

pytestmark = pytest.mark.once


def test_demo_offers_each_role_without_setup(installation, new_page):
    server = installation.start_server(command="demo")
    page = new_page()
    page.goto(installation.link)
    expect(page.locator(".next")).to_contain_text("Adjudicate the conflicts")
    page.get_by_role("link", name="Experiments").click()
    expect(page.get_by_role("row", name="tfidf")).to_contain_text("Finished")
    page.get_by_role("row", name="tfidf").get_by_role("link").first.click()
    for reason in ("Sarcasm", "Swearing", "Personal bias", "No context", "Rhetorical question"):
        assert int(page.get_by_role("row", name=reason).first.get_by_role("cell").nth(-4).inner_text()) >= 30
    page.get_by_role("link", name="Agreement", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Model-labelled")
    page.get_by_role("button", name="admin").click()
    expect(page.get_by_role("link", name="Export")).to_be_visible()

    page = new_page()
    page.goto(installation.url)
    page.get_by_label("Username").fill("linguist-1")
    page.get_by_label("Password").fill(re.search(r"linguist-1 +(\S+)", server.log.read_text())[1])
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Start labelling").click()
    expect(page.locator(".text")).to_be_visible()
    for button in page.locator("#fast button").all():
        button.hover()
        assert not list_overflowing_elements(page)

    assert "There is no project" in installation.run_command("agreement", "demo", exit_code=1).stderr

    phone = new_page(viewport={"width": 390, "height": 844})
    phone.goto(installation.link)
    for path, column in (("experiments/", "Held-out score"), ("experiments/1/", "All"), ("agreement/rounds/", "kappa")):
        phone.goto(f"{installation.url}/p/demo/{path}")
        box = phone.get_by_role("columnheader", name=column).first.bounding_box()
        assert box["x"] + box["width"] / 2 < 390
