"""Driver for Label Studio's community edition, with its default SQLite database."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import httpx

from benchmarks.data import ANSWER_LABELS, REASONS, Judgment
from benchmarks.timing import TimedResult, time_call
from benchmarks.tools.base import PASSWORD, AnnotatorClient, LabelingControls, UnsupportedFeatureError
from benchmarks.tools.peers import (
    ANSWER_KEYS,
    EMAIL_SUFFIX,
    PeerDriver,
    assign_hotkeys,
    build_annotation_result,
    build_tasks,
)
from benchmarks.tools.server import HOST


@dataclass
class LabelStudioAnnotator(AnnotatorClient):
    project_id: int
    task_id: int = 0

    def fetch_first_item(self) -> None:
        self.fetch_next_item()

    def save_answer(self) -> None:
        annotation = {
            "project": self.project_id,
            "result": build_annotation_result(REASONS, ANSWER_LABELS),
            "lead_time": 1,
        }
        self.http.post(f"/api/tasks/{self.task_id}/annotations", params={"project": self.project_id}, json=annotation)

    def fetch_next_item(self) -> None:
        action = {"id": "next_task", "project": str(self.project_id)}
        self.task_id = self.http.post("/api/dm/actions", params=action, json={}).json()["id"]


class LabelStudioDriver(PeerDriver):
    title = "Label Studio"
    package = command = "label-studio"
    version = "1.23.2"
    controls = LabelingControls(".lsf-htx-richtext", ANSWER_KEYS, "Control+Enter")

    def get_environment(self) -> dict[str, str]:
        disabled_features = dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false")
        return disabled_features | dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), "")

    def start(self) -> None:
        self.server.start("start", "--internal-host", HOST, "--data-dir", str(self.home / "data"), "--no-browser")

    def load_workload(self) -> float:
        """Each imported annotator needs an account. Creating the accounts is not timed."""
        self.start()
        self.owner_client = self._register_account("owner")
        for name in sorted({judgment.annotator for judgment in self.workload.judgments}):
            self.owner_client.post("/api/users/", json={"username": name, "email": name + EMAIL_SUFFIX})
        project = {"title": "Benchmark", "label_config": self._build_label_config()}
        self.project_id: int = self.owner_client.post("/api/projects/", json=project).json()["id"]
        request = self.owner_client.build_request(
            "POST", f"/api/projects/{self.project_id}/import", json=build_tasks(self.workload)
        )
        self.server.wait_until_idle()
        seconds, response = time_call(lambda: self.owner_client.send(request))
        counts = response.json()
        self.workload.check_counts(counts["task_count"], counts["annotation_count"])
        return seconds

    def create_annotators(self, names: list[str]) -> list[AnnotatorClient]:
        page_path = f"/projects/{self.project_id}/data?labeling=1"
        return [LabelStudioAnnotator(name, self._register_account(name), page_path, self.project_id) for name in names]

    def export_judgments(self) -> TimedResult[list[Judgment]]:
        """Export JSON, the fastest format: Label Studio converts all others from it."""
        url = f"/api/projects/{self.project_id}/export"
        seconds, response = time_call(lambda: self.owner_client.get(url, params={"exportType": "JSON"}))
        names = {
            user["id"]: user["email"].removesuffix(EMAIL_SUFFIX) for user in self.owner_client.get("/api/users/").json()
        }
        judgments = []
        for task in response.json():
            for annotation in task["annotations"]:
                labels_by_part = {entry["from_name"]: entry["value"]["choices"][0] for entry in annotation["result"]}
                labels = tuple(
                    labels_by_part[part] for part in self.workload.labeling_task.parts if part in labels_by_part
                )
                judgments.append(Judgment(names[annotation["completed_by"]], labels))
        return TimedResult(seconds, judgments)

    def compute_agreement(self) -> TimedResult[float]:
        raise UnsupportedFeatureError("the community edition has no agreement coefficients")

    def _register_account(self, name: str) -> httpx.Client:
        http = self.server.create_client()
        url = "/user/signup/"
        http.get(url)
        account = {
            "email": name + EMAIL_SUFFIX,
            "password": PASSWORD,
            "how_find_us": "Other",
            "elaborate": "A benchmark",
        }
        http.post(url, data=account | {"csrfmiddlewaretoken": http.cookies["csrftoken"]})
        return http

    def _build_label_config(self) -> str:
        view = Element("View")
        SubElement(view, "Text", name="text", value="$text")
        for part, keys in assign_hotkeys(self.workload.labeling_task).items():
            SubElement(view, "Header", value=part)
            choices = SubElement(view, "Choices", name=part, toName="text", showInline="true")
            for label, key in keys.items():
                SubElement(choices, "Choice", value=label, hotkey=key)
        return tostring(view, encoding="unicode")
