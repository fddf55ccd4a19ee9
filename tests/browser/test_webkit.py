"""Labelling, adjudication and import in WebKitGTK. Playwright cannot drive it, so these tests use Selenium."""

import os
import subprocess

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.harness import LABELING_PATH, PRELUDE, BrowserHarness
from tests.factories import PASSWORD
from tests.programs import find_program

pytestmark = pytest.mark.once
CREATE_CONFLICT_CODE = """
study = Study()
round = study.start_round(items=1)
study.label_items(study.ana, round, "Sarcasm")
study.label_items(study.raj, round, "Swearing")
"""


class WebKitPage:
    def __init__(self, driver, installation):
        self.driver = driver
        self.installation = installation

    def sign_in(self, username, path):
        self.driver.get(f"{self.installation.url}/p/p/{path}")
        self.find_element("[name=username]").send_keys(username)
        self.find_element("[name=password]").send_keys(PASSWORD, Keys.ENTER)

    def find_element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def press_keys(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def wait_for_text(self, text):
        script = """return document.readyState === "complete"
            && !document.querySelector(".htmx-request, .htmx-settling, .htmx-added")
            && document.body.innerText.includes(arguments[0])"""
        wait = WebDriverWait(self.driver, 30, poll_frequency=0.1, ignored_exceptions=[StaleElementReferenceException])
        wait.until(lambda driver: driver.execute_script(script, text), f"The page does not contain {text!r}.")


@pytest.fixture(scope="module")
def webkit_driver():
    driver_path = find_program("WebKitWebDriver")
    with subprocess.Popen([find_program("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as display:
        try:
            environment = os.environ | {"DISPLAY": f":{display.stdout.readline().strip()}"}
            service = webdriver.WebKitGTKService(driver_path, env=environment)
            with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                driver.set_window_size(1280, 800)
                yield driver
        finally:
            display.terminate()


@pytest.fixture
def harness(installation):
    return BrowserHarness(installation, new_page=None)


@pytest.fixture
def page(webkit_driver, installation):
    yield WebKitPage(webkit_driver, installation)
    webkit_driver.delete_all_cookies()


def test_labels_notes_highlights_and_revisions_are_stored(harness, page):
    harness.run_setup_code("Study().start_round()")
    page.sign_in("ana", LABELING_PATH)
    page.wait_for_text("0 / 4")
    page.press_keys("sb'", "thing", Keys.ENTER)
    page.wait_for_text("“thing”")
    page.press_keys(",", "a note", Keys.ENTER, Keys.ENTER)
    page.wait_for_text("1 / 4")
    page.press_keys("n", Keys.ENTER, Keys.LEFT, "w", Keys.ENTER)
    page.wait_for_text("2 / 4")
    page.wait_for_text("All saved")
    first, second = harness.read_judgments("answer", "note", "revision", "highlights")
    assert first[:3] == ["Sarcasm|Personal_Bias", "a note", 1]
    assert [highlight["end"] - highlight["start"] for highlight in first[3]] == [len("thing")]
    assert second[:3] == ["Noise|Swearing", "", 2]


def test_conflict_is_adjudicated_by_keyboard(harness, page):
    harness.run_setup_code(CREATE_CONFLICT_CODE)
    page.sign_in("lea", "adjudication/reasons/")
    page.wait_for_text("Sarcasm")
    page.press_keys(Keys.ENTER)
    page.wait_for_text("0 more in the queue")
    page.press_keys("1", "Mocks", Keys.ENTER)
    page.wait_for_text("Undo")
    code = "print(*Resolution.objects.values_list('answer', 'reason'))"
    assert harness.installation.run_python(PRELUDE + code) == "('Sarcasm', 'Mocks')"


def test_file_is_previewed_and_imported(harness, page):
    harness.run_setup_code("Study()")
    path = harness.installation.write_file("more.csv", "id,text,annotator,label\nn1,New,kim,1\nn1,New,lou,0")
    page.sign_in("adam", "import/")
    page.wait_for_text("Files")
    page.find_element("[type=file]").send_keys(str(path))
    page.wait_for_text("Would import 1 new item and 2 new judgments")
    page.driver.find_element(By.XPATH, "//button[normalize-space()='Import']").click()
    page.wait_for_text("Imported 1 new item and 2 new judgments")
