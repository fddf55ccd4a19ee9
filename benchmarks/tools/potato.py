"""Driver for Potato, which serves one project directory and stores state in memory and in JSON files."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.checks import require
from benchmarks.data import ANSWER_LABELS, REASONS, Judgment
from benchmarks.timing import TimedResult, time_call
from benchmarks.tools.base import PASSWORD, AnnotatorClient, LabelingControls, extract_match
from benchmarks.tools.peers import ANSWER_KEYS, EMAIL_SUFFIX, PeerDriver, assign_hotkeys, build_tasks
from benchmarks.tools.server import HOST

ADMIN_HEADERS = {"X-API-Key": PASSWORD}


@dataclass
class PotatoAnnotator(AnnotatorClient):
    instance_id: str = ""

    def fetch_first_item(self) -> None:
        self.instance_id = extract_match(
            r'name="instance_id"[^>]*value="(\d+)"', self.http.get(self.page_path).text, "an item"
        )

    def save_answer(self) -> None:
        annotations = {f"{part}:{label}": label for part, label in zip(REASONS.parts, ANSWER_LABELS, strict=True)}
        update = {"instance_id": self.instance_id, "annotations": annotations, "span_annotations": []}
        response = self.http.post("/updateinstance", json=update).json()
        require(response.get("status") != "error", f"Potato rejected an answer: {response}")

    def fetch_next_item(self) -> None:
        """Send the navigation request and then reload, as Potato's page does."""
        navigation = {"instance_id": self.instance_id, "action": "next_instance"}
        self.http.post(self.page_path, json=navigation, headers={"X-Potato-Navigation": "1"})
        self.fetch_first_item()


class PotatoDriver(PeerDriver):
    title = "Potato"
    package = "potato-annotation"
    command = "potato"
    version = "2.12.1"
    controls = LabelingControls("#text-content", ANSWER_KEYS, "ArrowRight")

    @property
    def project_directory(self) -> Path:
        return self.home / "project"

    def get_environment(self) -> dict[str, str]:
        return {"POTATO_ADMIN_API_KEY": PASSWORD}

    def start(self) -> None:
        self.server.start("start", "config.yaml", "--host", HOST, directory=self.project_directory)

    def load_workload(self) -> float:
        """Potato reads a project at startup, so the import's duration includes startup."""
        seconds = self._convert_tasks() if self.workload.judgments else time_call(self._write_project).seconds
        seconds += time_call(self.start).seconds
        overview = self.server.anonymous_client.get("/admin/api/overview", headers=ADMIN_HEADERS).json()["overview"]
        self.workload.check_counts(overview["total_items"], overview["total_annotations"])
        return seconds

    def create_annotators(self, names: list[str]) -> list[AnnotatorClient]:
        annotators: list[AnnotatorClient] = [
            PotatoAnnotator(name, self.server.create_client(), "/annotate") for name in names
        ]
        for annotator in annotators:
            annotator.http.post("/register", data={"email": annotator.name + EMAIL_SUFFIX, "pass": PASSWORD})
        return annotators

    def export_judgments(self) -> TimedResult[list[Judgment]]:
        """Potato writes ids and labels, without texts, to the server's disk, so no download is timed."""
        http = self.server.anonymous_client
        seconds, response = time_call(
            lambda: http.post("/admin/api/export", json={"format": "csv"}, headers=ADMIN_HEADERS)
        )
        with (self.project_directory / response.json()["files_written"][0]).open(encoding="utf-8", newline="") as file:
            return TimedResult(seconds, [self._parse_judgment(row) for row in csv.DictReader(file)])

    def compute_agreement(self) -> TimedResult[float]:
        """Request Potato's fastest agreement report, which has no confidence intervals."""
        seconds, response = time_call(lambda: self.server.anonymous_client.get("/admin/iaa", headers=ADMIN_HEADERS))
        return TimedResult(
            seconds, response.json()["schemas"][self.workload.labeling_task.parts[0]]["metrics"]["fleiss_kappa"]
        )

    def _parse_judgment(self, row: dict[str, str]) -> Judgment:
        labeling_task = self.workload.labeling_task
        labels = []
        for part in labeling_task.parts:
            labels += [label for label in labeling_task.labels if row.get(f"{part}.{label}")]
        return Judgment(row["user_id"].removesuffix(EMAIL_SUFFIX), tuple(labels))

    def _convert_tasks(self) -> float:
        tasks = self.home / "tasks.json"
        tasks.write_text(json.dumps(build_tasks(self.workload)))
        return time_call(
            lambda: self.server.run_command("import", "--keep-annotators", "-i", tasks, "-o", self.project_directory)
        ).seconds

    def _write_project(self) -> None:
        schemes = [
            {
                "name": part,
                "description": part,
                "annotation_type": "radio",
                "labels": [{"name": label, "key_value": key} for label, key in keys.items()],
            }
            for part, keys in assign_hotkeys(self.workload.labeling_task).items()
        ]
        config = {
            "annotation_task_name": "Benchmark",
            "annotation_schemes": schemes,
            "data_files": ["items.jsonl"],
            "item_properties": {"id_key": "id", "text_key": "text"},
            "output_annotation_dir": "annotation_output",
            "task_dir": ".",
            "user_config": {"allow_all_users": True},
        }
        self.project_directory.mkdir()
        (self.project_directory / "config.yaml").write_text(yaml.safe_dump(config))
        with (self.project_directory / "items.jsonl").open("w") as file:
            for number, item in enumerate(self.workload.items, 1):
                print(json.dumps({"id": str(number), "text": item.text}), file=file)
