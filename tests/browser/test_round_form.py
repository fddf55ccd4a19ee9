from playwright.sync_api import expect


def test_round_form_updates_the_estimated_interval_width(harness):
    harness.run_setup_code("study = Study(items=600)")
    page = harness.open_page("lea", "rounds/new/")
    estimate = page.locator("#forecast")
    expect(estimate).to_contain_text("With 200 items labelled by 2 people")
    initial_width = estimate.locator("b").inner_text()
    page.get_by_role("checkbox", name="lea").check()
    expect(estimate).to_contain_text("by 3 people")
    assert estimate.locator("b").inner_text() < initial_width
    page.get_by_text("Draw only from").click()
    page.get_by_label("Split", exact=True).select_option("dev")
    expect(page.locator("#id_a0_helptext")).to_have_text("34 available")


def test_draw_by_spread_replaces_the_levels_by_one_count(harness):
    harness.run_setup_code("from tests.scales import create_rating_study; study = create_rating_study()")
    page = harness.open_page("lea", "rounds/new/")
    page.get_by_label("Draw", exact=True).select_option("spread")
    expect(page.get_by_label("Items", exact=True)).to_have_value("5")
    expect(page.locator("#forecast")).to_contain_text("With 5 items")
    expect(page.get_by_label("A0 items")).to_have_count(0)
    page.get_by_label("Items", exact=True).fill("2")
    page.get_by_role("button", name="Start the pilot").click()
    expect(page.locator("main")).to_contain_text("the items whose ratings had the largest standard deviation")
