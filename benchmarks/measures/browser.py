"""Measures the labelling page in Chromium."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks import machine
from benchmarks.checks import require
from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, Unit, summarize_durations
from benchmarks.measures.labeling import count_lost_answers
from benchmarks.tools.base import LabelingControls
from benchmarks.tools.server import HOST

ANSWER_COUNT = 20
# A human typing interval, which lets the page finish handling one key before the next.
KEY_PAUSE_MS = 400
IDLE_WAIT_MS = 2000
NETWORK_DELAY_MS = 200
LOG_PREFIX = "submit_timer:"
CHROMIUM_FLAGS = [
    # Unlike intercepting requests, this keeps the browser cache enabled.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
]


def measure_keyboard_labeling(installations: InstallationManager) -> Iterator[Measurement]:
    durations, transferred_bytes = _label_items(installations, delay_ms=0)
    yield summarize_durations("Submit key to next text, in Chromium", durations)
    yield Measurement("First load of the labelling page", Unit.BYTES, transferred_bytes)


def measure_slow_network_labeling(installations: InstallationManager) -> Iterator[Measurement]:
    durations, _ = _label_items(installations, NETWORK_DELAY_MS)
    yield summarize_durations(f"Submit key to next text, at {NETWORK_DELAY_MS} ms of network delay", durations)


def _label_items(installations: InstallationManager, delay_ms: int) -> tuple[list[float], int]:
    tool = installations.create_loaded(installations.workloads.unlabelled)
    [annotator] = tool.create_annotators(["linguist"])
    with _open_page() as page:
        cookies = annotator.http.cookies.items()
        page.context.add_cookies([{"url": tool.server.url, "name": name, "value": value} for name, value in cookies])
        _add_submit_timer(page, tool.controls)
        transferred_bytes = _measure_first_load(page, tool.server.url + annotator.page_path, tool.controls)
        if delay_ms:
            cdp_session = page.context.new_cdp_session(page)
            cdp_session.send("Network.enable")
            conditions = {"offline": False, "latency": delay_ms, "downloadThroughput": -1, "uploadThroughput": -1}
            cdp_session.send("Network.emulateNetworkConditions", conditions)
        durations = [_time_answer(page, tool.controls) for _ in range(ANSWER_COUNT)]
        page.wait_for_timeout(IDLE_WAIT_MS)
    lost_count = count_lost_answers(tool, {annotator.name: ANSWER_COUNT})
    require(not lost_count, f"{lost_count} of the {ANSWER_COUNT} submitted answers are not in the export.")
    return durations, transferred_bytes


@contextmanager
def _open_page() -> Iterator[Page]:
    chromium = machine.find_chromium()
    require(chromium, "Chromium is not installed, or is not on the PATH.")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)) as browser,
    ):
        yield browser.new_page(viewport={"width": 1280, "height": 720})


def _add_submit_timer(page: Page, controls: LabelingControls) -> None:
    script = Path(__file__).with_name("submit_timer.js").read_text()
    options = {"selector": controls.text_selector, "key": controls.submit_key.split("+")[-1], "prefix": LOG_PREFIX}
    page.add_init_script(f"({script})({json.dumps(options)})")


def _measure_first_load(page: Page, url: str, controls: LabelingControls) -> int:
    """Open the page with an empty cache, and return the bytes transferred, including headers."""
    response_sizes: list[int] = []
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.on("Network.loadingFinished", lambda event: response_sizes.append(event["encodedDataLength"]))
    cdp_session.send("Network.enable")
    page.goto(url)
    page.locator(controls.text_selector).first.wait_for()
    page.wait_for_timeout(IDLE_WAIT_MS)
    cdp_session.detach()
    return sum(response_sizes)


def _time_answer(page: Page, controls: LabelingControls) -> float:
    for key in controls.answer_keys:
        page.wait_for_timeout(KEY_PAUSE_MS)
        page.keyboard.press(key)
    page.wait_for_timeout(KEY_PAUSE_MS)
    with page.expect_console_message(lambda message: message.text.startswith(LOG_PREFIX)) as console_event:
        page.keyboard.press(controls.submit_key)
    return float(console_event.value.text.removeprefix(LOG_PREFIX)) / 1000
