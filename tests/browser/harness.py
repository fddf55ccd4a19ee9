"""A running server with test data, and page helpers for the browser tests."""

import json

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.factories import PASSWORD
from tests.installation import wait_until

# Prepended to code that runs in the installation's own Python process.
PRELUDE = """
import json
from annotation.models import *
from annotation.workflow.operations.upgrading import upgrade_database
from annotation.workflow.projects import project_setup
from taxonomy import loaders
from taxonomy.guideline import Shape
from tests.factories import *
upgrade_database()
"""
START_ROUND_CODE = "study = Study(); study.start_round()"
# The labelling screen of the first round that a test starts. Round 1 holds the imported votes.
LABELING_PATH = "rounds/2/label/"
WCAG_TAGS = ("wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa")
IS_TRANSITIONING_SCRIPT = """
Boolean(document.querySelector(".htmx-request"))
    || document.getAnimations().some(animation => animation.transitionProperty)
"""


class BrowserHarness:
    def __init__(self, installation, new_page):
        self.installation = installation
        self.new_page = new_page

    def run_setup_code(self, code):
        """Run `code`, which creates the test data, then start the server."""
        self.installation.run_python(PRELUDE + code)
        self.server = self.installation.start_server("--no-worker")

    def restart_server(self):
        self.server = self.installation.start_server("--no-worker", port=self.installation.port)

    def open_page(self, username, path="", **options):
        """Sign in as `username` in a new browser context, and open `path` in the project "p"."""
        page = self.new_page(**options)
        page.goto(f"{self.installation.url}/p/p/{path}")
        sign_in(page, username)
        return page

    def read_judgments(self, *fields):
        """Return `fields` of each judgment that was not imported, in creation order."""
        code = f"""
import json
judgments = Judgment.objects.filter(round__size__gt=0, round__judgments_wanted__gt=0).order_by("pk")
print(json.dumps(list(judgments.values_list(*{fields}))))
"""
        return json.loads(self.installation.run_python(code))


def build_single_item_code(text):
    """Return setup code that imports one item with `text`, and opens round 1 on it."""
    content = json.dumps({"id": 1, "text": text})
    return f"""
import_content({content!r}, "f.jsonl", scheme=loaders.load_guideline("offensiveness"))
study = Study(items=0)
study.start_round(items=1, layer=study.votes)
"""


def sign_in(page, username):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Username")).to_have_count(0)
    page.wait_for_load_state()


def click_and_wait(control):
    """Click `control` and wait for the load event, because the next page's scripts run after its controls appear."""
    control.click()
    control.page.wait_for_load_state()


def wait_for_htmx(page):
    """Wait until htmx has settled, because it binds event handlers shortly after inserting a fragment."""
    expect(page.locator(".htmx-request, .htmx-settling, .htmx-added")).to_have_count(0)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def get_displayed_text(page):
    return page.locator("#item .text").inner_text()


def wait_until_saved(page):
    expect(page.locator("#saving")).to_have_text("All saved ✓")


def list_overflowing_elements(page):
    """Return the class or tag name of each labelling screen element whose content overflows it."""
    return page.evaluate(
        """[...document.querySelectorAll("html, .guide, .fast, .guided, .texts")]
            .filter(box => box.scrollHeight > box.clientHeight + 2 || box.scrollWidth > box.clientWidth + 2)
            .map(box => box.className || box.tagName)"""
    )


def list_wcag_violations(page, tags_or_rules=WCAG_TAGS):
    # A loading element has reduced opacity, which would fail the contrast check.
    wait_until(lambda: not page.evaluate(IS_TRANSITIONING_SCRIPT))
    options = {"runOnly": list(tags_or_rules), "resultTypes": ["violations"]}
    rules = Axe().run(page, options=options).response["violations"]
    return [(page.url, rule["id"], node["html"][:120]) for rule in rules for node in rule["nodes"][:2]]
