from playwright.sync_api import expect

from tests.browser.harness import wait_for_htmx


def test_unchecked_setting_persists_across_errors_and_a_slow_estimate(harness):
    harness.run_setup_code("Study()")
    page = harness.open_page("lea", "experiments/new/")
    page.get_by_role("radio", name="TF-IDF and logistic regression").check()
    page.locator("[name=recipe][value=training-mix]").check()
    first, second = (page.get_by_role("checkbox", name=name, exact=True) for name in ("A++/A+", "A++/A+/A0"))
    expect(page.get_by_text("for 2 runs")).to_be_visible()
    wait_for_htmx(page)

    # Uncheck the second setting while the forecast for the first change is still pending.
    pending_routes = []
    page.route("**/forecast/*", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/forecast/*"):
        first.uncheck()
    second.uncheck()
    pending_routes[0].continue_()
    expect(page.get_by_text("Tick at least one setting.")).to_be_visible()

    page.get_by_role("button", name="Start the experiment").click()
    expect(page.get_by_text("Tick at least one setting.")).to_have_count(2)
    second.check()
    expect(page.get_by_text("for 1 run")).to_be_visible()
    expect(first).not_to_be_checked()
