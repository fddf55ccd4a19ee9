"""Measures the lead's pages. The peers have no equivalent."""

import html
from collections.abc import Iterator
from functools import partial

import httpx

from benchmarks.checks import require
from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, summarize_durations
from benchmarks.timing import collect_durations, time_call
from benchmarks.tools.base import extract_match
from benchmarks.tools.dissensus import PROJECT_PATH, DissensusDriver

DECISION_COUNT = 20
PAGE_PATHS = {
    "Overview": "",
    "Agreement summary": "agreement/?layer=votes",
    "What to fix": "agreement/fixes/?layer=votes",
    "Breakdown by annotator": "agreement/breakdown/?layer=votes&by=annotator",
    "Competence by three methods": "agreement/annotators/?layer=votes",
    "Report": "agreement/report/?layer=votes",
    "Item search": "items/?q=mask",
    "Form for a pilot": "rounds/new/",
}


def measure_lead_pages(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.get_shared(installations.workloads.votes)
    assert isinstance(tool, DissensusDriver)
    for title, path in PAGE_PATHS.items():
        yield summarize_durations(
            f"Page: {title}", collect_durations(partial(_time_get_request, tool.owner_client, f"{PROJECT_PATH}/{path}"))
        )


def measure_adjudication(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.create_loaded(installations.workloads.pilot)
    assert isinstance(tool, DissensusDriver)
    http = tool.owner_client
    queue_path = f"{PROJECT_PATH}/adjudication/reasons/"
    conflict_url = extract_match(rf'href="({queue_path}\d+/[^"]*)"', http.get(queue_path).text, "a conflict")
    response = http.get(html.unescape(conflict_url))
    durations = []
    for _ in range(DECISION_COUNT):
        form_data = {"reason": "Timed."}
        for name in ("seen", "answer", "csrfmiddlewaretoken"):
            form_data[name] = extract_match(rf'name="{name}"\s+value="([^"]+)"', response.text, name)
        seconds, response = time_call(partial(http.post, response.url, data=form_data))
        require(response.history, f"POST {response.url} did not redirect: the decision was rejected.")
        durations.append(seconds)
    yield summarize_durations("Decide a conflict and get the next", durations)


def _time_get_request(http: httpx.Client, url: str) -> float:
    return time_call(lambda: http.get(url)).seconds
