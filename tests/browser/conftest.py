import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.harness import BrowserHarness
from tests.programs import find_program

# Block every host except 127.0.0.1.
CHROMIUM_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]
FIREFOX_PREFERENCES = {"network.dns.disabled": True}


@pytest.fixture(scope="module")
def browser(request):
    """With TEST_BROWSER=firefox, the modules that are marked `firefox` use it instead of Chromium."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if os.environ.get("TEST_BROWSER") == "firefox" and request.node.get_closest_marker("firefox"):
            # The moz-firefox channel drives an unmodified Firefox, through WebDriver BiDi.
            path = find_program("firefox", "firefox-esr")
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_PREFERENCES
            )
        else:
            # The headless shell is the same engine without the browser's own interface, at a quarter of the CPU time.
            path = find_program("chromium-headless-shell", "chromium", "google-chrome")
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def new_page(browser):
    """Yield a function that opens a page in a new browser context. An uncaught script error fails the test."""
    contexts = []
    script_errors = []

    def open_page(**options):
        options.setdefault("viewport", {"width": 1280, "height": 720})
        context = browser.new_context(**options)
        context.on("weberror", lambda event: script_errors.append(event.error))
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not script_errors


@pytest.fixture
def harness(installation, new_page):
    return BrowserHarness(installation, new_page)
