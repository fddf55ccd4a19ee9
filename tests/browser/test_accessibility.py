"""Runs axe-core on every page in the URL configuration, in both themes."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.harness import (
    LABELING_PATH,
    PRELUDE,
    START_ROUND_CODE,
    list_wcag_violations,
    press_keys,
    wait_until_saved,
)

pytestmark = pytest.mark.once

POPULATE_PROJECT_CODE = """
from annotation.workflow.guidelines import drafts
from tests.pages.routes import build_route_url, list_routes, populate_route_objects
study = Study()
ids = populate_route_objects(study, is_trained=True)
drafts.retire_draft_label(layer=study.reasons, key="Analogy", into="Sarcasm")
project_setup.update_project(project=study.project, name="P", content_warning="Rude words.")
study.start_round(study.ana, study.adam)
print(json.dumps([build_route_url(route, ids) for route in list_routes() if route.pattern.startswith("p/")]))
"""
COLOR_RULES = ("color-contrast", "link-in-text-block")
EXTRA_PATHS = [
    "/?all",
    "/projects/new/",
    "/sign-in/",
    "/password/",
    "/status/",
    "/projects/from-archive/",
    "/join/gone/",
    "/nowhere/",
    "/api/docs/",
    "/p/p/guideline/reasons/draft/?label=Noise",
    "/p/p/experiments/1/mistakes/?setting=A%2B%2B/A%2B",
]


def list_violations_in_both_themes(page):
    """The themes differ only in their colours, so the dark one needs only the colour rules."""
    violations = list_wcag_violations(page)
    page.emulate_media(color_scheme="dark")
    violations += list_wcag_violations(page, COLOR_RULES)
    page.emulate_media(color_scheme="light")
    return violations


def test_all_pages_pass_wcag_checks(harness):
    installation = harness.installation
    paths = json.loads(installation.run_python(PRELUDE + POPULATE_PROJECT_CODE))
    installation.start_server("--no-worker")
    page = harness.open_page("adam")
    violations = []
    page_count = 0
    for path in paths + EXTRA_PATHS:
        # Skip downloads, fragments and POST-only routes.
        if page.request.get(installation.url + path).body().startswith(b"<!DOCTYPE html>"):
            page.goto(installation.url + path)
            if path == "/api/docs/":
                # Swagger UI renders after it has fetched the schema.
                page.wait_for_selector(".opblock")
            violations += list_violations_in_both_themes(page)
            page_count += 1

    page.goto(f"{installation.url}/p/p/rounds/3/label/")
    for keys in (["s", "b", "."], ["/"], ["Escape", "?"], ["Escape", "!"], ["Escape", "Enter", "=", "1"]):
        press_keys(page, *keys)
        violations += list_violations_in_both_themes(page)
    assert violations == []
    assert page_count > 30


@pytest.mark.parametrize(
    "device",
    [
        {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True},
        # 1280×720 at 200% zoom.
        {"viewport": {"width": 640, "height": 360}, "device_scale_factor": 2, "has_touch": True},
    ],
    ids=["tablet", "zoomed"],
)
def test_labeling_screen_works_by_touch_without_horizontal_overflow(harness, device):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH, **device)
    assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]
    for name in ("Guided", "Ambiguity", "Undo"):
        page.get_by_role("button", name=name).tap()
    expect(page.locator("#step")).to_contain_text("Step 1", use_inner_text=True)
    for name in ("Fast", "Threatening", "Noise", "Save"):
        page.get_by_role("button", name=name).tap()
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Threatening|Noise"]]
    assert list_wcag_violations(page) == []


def test_labeling_screen_works_with_tab_and_space_when_shortcuts_are_disabled(harness):
    harness.run_setup_code(START_ROUND_CODE)
    page = harness.open_page("ana", LABELING_PATH)
    press_keys(page, "?", "Tab", "Space", "Escape", "n")
    for name in ("Sarcasm", "Save"):
        for _ in range(40):
            press_keys(page, "Tab")
            if page.evaluate(
                "name => document.activeElement.matches('button') && document.activeElement.innerText.includes(name)",
                name,
            ):
                break
        press_keys(page, "Space")
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Sarcasm"]]
