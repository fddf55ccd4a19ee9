from playwright.sync_api import expect

from tests.browser.harness import click_and_wait


def test_published_revision_starts_a_round_with_the_affected_items(harness):
    harness.run_setup_code(
        'study = Study(); study.label_items(study.ana, study.start_round(), "Sarcasm", "Noise", "Sarcasm")'
    )
    lead = harness.open_page("lea", "guideline/")
    lead.get_by_role("link", name="Edit").click()
    preview = lead.frame_locator("iframe")

    lead.get_by_role("link", name="Add a label").click()
    lead.get_by_label("Name", exact=True).fill("Emoji")
    lead.get_by_label("Category").select_option(label="Ambiguity")
    lead.get_by_label("Guiding question").fill("Does an emoji carry the tone?")
    lead.get_by_label("Examples: text 1").fill("Great job 🙃")
    lead.get_by_role("button", name="Save to the draft").click()
    expect(preview.locator("#guide")).to_contain_text("Great job 🙃")
    lead.get_by_role("button", name="Move up").click()
    expect(preview.locator("#fast button").nth(5)).to_contain_text("Emoji")

    lead.get_by_role("link", name="Sarcasm").click()
    lead.get_by_text("Retire or merge this label").click()
    lead.get_by_label("What becomes of it").select_option(label="Merge into False assertion")
    lead.get_by_role("button", name="Apply").click()
    lead.get_by_role("link", name="Review and publish").click()
    lead.get_by_label("What changed").fill("Nobody could tell the two apart.")
    lead.get_by_role("button", name="Publish").click()
    expect(lead.get_by_text("2 items got a label that has since changed")).to_be_visible()
    click_and_wait(lead.get_by_role("link", name="Send them round again"))
    lead.get_by_label("Noise").check()
    expect(lead.get_by_text("3 available")).to_be_visible()
    lead.get_by_label("Noise").uncheck()
    lead.get_by_role("button", name="Start the round").click()
    expect(lead.get_by_text("Main 1 is open")).to_be_visible()

    ana = harness.open_page("ana", "rounds/3/label/")
    expect(ana.get_by_text("Nobody could tell the two apart.")).to_be_visible()
    ana.get_by_role("button", name="Continue").click()
    expect(ana.locator("#fast")).to_contain_text("Emoji")
    expect(ana.locator("#fast")).not_to_contain_text("Sarcasm")
