"""Driver for Dissensus, which uses its pages, API and commands."""

import csv
import io
import json
import os
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from benchmarks.checks import require
from benchmarks.data import ANSWER_LABELS, CORPUS_FILE, REASONS, SPLITS, Judgment
from benchmarks.timing import TimedResult, time_call
from benchmarks.tools.base import PASSWORD, AnnotatorClient, LabelingControls, ToolDriver, extract_match

PROJECT_SLUG = "md"
PROJECT_PATH = f"/p/{PROJECT_SLUG}"
ANNOTATOR_ROLE = 1
STRATA = ("a0", "a_plus", "a_plus_plus")


@dataclass
class DissensusAnnotator(AnnotatorClient):
    state: dict[str, Any] = field(default_factory=dict)
    claimed_item_ids: deque[int] = field(default_factory=deque)

    def fetch_first_item(self) -> None:
        page_html = self.http.get(self.page_path).text
        self.state = json.loads(extract_match(r'<script id="state"[^>]*>(.*?)</script>', page_html, "the page state"))
        self.claimed_item_ids.extend(card["item"] for card in self.state["cards"])
        self.http.headers["X-CSRFToken"] = self.http.cookies["csrftoken"]

    def save_answer(self) -> None:
        answer = {"item": self.claimed_item_ids[0], "labels": ANSWER_LABELS, "unsure": False, "note": "", "revision": 0}
        answer |= {"question": "", "highlights": [], "seconds": 2.5}
        payload = {"annotator": self.state["annotator"], "answer": answer, "holding": list(self.claimed_item_ids)}
        cards = self.http.post(self.state["url"], json=payload).json()["cards"]
        require(cards, "The response to a saved answer contains no new item.")
        self.claimed_item_ids.extend(card["item"] for card in cards)

    def fetch_next_item(self) -> None:
        """No request is needed: the response to `save_answer` contained a new item."""
        self.claimed_item_ids.popleft()


class DissensusDriver(ToolDriver):
    title = "Dissensus"
    package = command = "dissensus"
    controls = LabelingControls("#item .text", ("s", "w"), "Enter")

    def get_environment(self) -> dict[str, str]:
        # PYTHONPATH is passed on, so that another checkout can be benchmarked.
        return {"DISSENSUS_HOME": str(self.home / "data"), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}

    def start(self) -> None:
        self.server.start("serve")

    def load_workload(self) -> float:
        """The votes are imported for every workload, because the labelling page for reasons displays them."""
        self.start()
        self.owner_client = self._accept_invitation(
            extract_match(r"(/join/\S+)", self.server.log_path.read_text(), "the owner's link"), "owner"
        )
        _submit_form(self.owner_client, "/projects/new/", name=PROJECT_SLUG)
        self.token = _extract_secret(
            _submit_form(self.owner_client, f"{PROJECT_PATH}/tokens/", name="benchmark", scope="write")
        )
        seconds, counts = self._upload_files(self.write_corpus_files())
        item_count = counts["new_items"]
        judgment_count = counts["new_judgments"]
        if self.workload.labeling_task == REASONS:
            judgment_count = 0
            if self.workload.judgments:
                pilot_path = self._write_pilot_file()
                seconds, counts = self._upload_files([pilot_path], layer="reasons", round="pilot", by_model="on")
                judgment_count = counts["new_judgments"]
        self.workload.check_counts(item_count, judgment_count)
        return seconds

    def create_annotators(self, names: list[str]) -> list[AnnotatorClient]:
        invitation_urls = [
            _extract_secret(_submit_form(self.owner_client, f"{PROJECT_PATH}/members/", name=name, role=ANNOTATOR_ROLE))
            for name in names
        ]
        clients = [
            self._accept_invitation(invitation_url, name)
            for invitation_url, name in zip(invitation_urls, names, strict=True)
        ]
        page_path = f"{self._start_round(names)}label/"
        return [DissensusAnnotator(name, http, page_path) for name, http in zip(names, clients, strict=True)]

    def export_judgments(self) -> TimedResult[list[Judgment]]:
        seconds, response = time_call(
            lambda: self.owner_client.get(f"{PROJECT_PATH}/export/{self.workload.labeling_task.layer}/judgments.csv")
        )
        return TimedResult(seconds, parse_exported_judgments(response.content))

    def compute_agreement(self) -> TimedResult[float]:
        url = f"/api/v1/projects/{PROJECT_SLUG}/agreement/?layer={self.workload.labeling_task.layer}"
        seconds, response = time_call(
            lambda: self.server.anonymous_client.get(url, headers={"Authorization": f"Bearer {self.token}"})
        )
        return TimedResult(seconds, parse_fleiss_kappa(response.text))

    def write_corpus_files(self) -> list[Path]:
        """Write the workload's items in MD-Agreement's file format."""
        paths = []
        for split in SPLITS:
            records = {item.number: item.record for item in self.workload.items if item.split == split}
            if records:
                path = self.home / CORPUS_FILE.format(split=split)
                path.write_text(json.dumps(records, indent=4))
                paths.append(path)
        return paths

    def _write_pilot_file(self) -> Path:
        path = self.home / "pilot.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["item", "annotator", *REASONS.parts])
            writer.writeheader()
            for item in self.workload.items:
                for annotator, labels in item.judgments:
                    parts = dict(zip(REASONS.parts, labels, strict=False))
                    writer.writerow({"item": item.key, "annotator": annotator, **parts})
        return path

    def _accept_invitation(self, invitation_url: str, name: str) -> httpx.Client:
        http = self.server.create_client()
        _submit_form(http, invitation_url, username=name, password1=PASSWORD, password2=PASSWORD)
        require("sessionid" in http.cookies, f"{name} could not create an account.")
        return http

    def _upload_files(self, paths: list[Path], **options: str) -> TimedResult[dict[str, int]]:
        """Import through the API, as for Label Studio. The import page parses files twice, once for its preview."""
        request = self.server.anonymous_client.build_request(
            "POST",
            f"/api/v1/projects/{PROJECT_SLUG}/imports/",
            data=options,
            files=[("files", (path.name, path.read_bytes())) for path in paths],
            headers={"Authorization": f"Bearer {self.token}"},
        )
        self.server.wait_until_idle()
        seconds, response = time_call(lambda: self.server.anonymous_client.send(request))
        return TimedResult(seconds, response.json()["result"]["counts"])

    def _start_round(self, names: list[str]) -> str:
        """Start a main round that requires one judgment per item, and return its URL path."""
        url = f"{PROJECT_PATH}/rounds/new/?kind=main"
        form_html = self.owner_client.get(url).text
        member_ids = []
        for name in names:
            pattern = rf'name="people"\s+value="(\d+)"[^>]*>\s*{name}\s'
            member_ids.append(extract_match(pattern, form_html, f"a checkbox for {name}"))
        stratum_sizes = {}
        for stratum in STRATA:
            pattern = rf'name="{stratum}".*?([\d,]+) available'
            stratum_sizes[stratum] = _extract_integer(pattern, form_html, f"the size of stratum {stratum}")
        item_count = len(self.workload.items)
        require(sum(stratum_sizes.values()) == item_count, f"Expected {item_count} items in {stratum_sizes}.")
        fields = {"name": "Main", "seed": 0, "judgments_wanted": 1, "shows_votes": "on", "people": member_ids}
        response = _submit_form(self.owner_client, url, **fields, **stratum_sizes)
        require(response.history, f"POST {url} did not redirect: the round form is invalid.")
        return response.url.path


def parse_import_counts(report: str) -> tuple[int, int]:
    item_count = _extract_integer(r"([\d,]+) new item", report, "the imported item count")
    judgment_count = _extract_integer(r"([\d,]+) new judgment", report, "the imported judgment count")
    return item_count, judgment_count


def parse_exported_judgments(content: bytes) -> list[Judgment]:
    judgments = []
    for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")):
        labels = tuple(label for label in (row["label"], row["secondary"]) if label)
        judgments.append(Judgment(row["annotator"].lower(), labels))
    return judgments


def parse_fleiss_kappa(document: str) -> float:
    coefficients = json.loads(document)["coefficients"]
    require(all(coefficient["ci95"] for coefficient in coefficients.values()), "A coefficient has no interval.")
    return float(coefficients["fleiss_kappa"]["value"])


def _submit_form(http: httpx.Client, url: str, **fields: object) -> httpx.Response:
    if "csrftoken" not in http.cookies:
        http.get(url)
    return http.post(url, data={"csrfmiddlewaretoken": http.cookies["csrftoken"], **fields})


def _extract_secret(response: httpx.Response) -> str:
    return extract_match(r'id="secret" value="([^"]+)"', response.text, "a new link or token")


def _extract_integer(pattern: str, text: str, description: str) -> int:
    return int(extract_match(pattern, text, description).replace(",", ""))
