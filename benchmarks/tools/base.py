"""The interface through which a measure operates a tool."""

import re
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import httpx

from benchmarks.checks import CheckError
from benchmarks.data import Judgment, Workload
from benchmarks.timing import TimedResult
from benchmarks.tools.server import ServerProcess

PASSWORD = secrets.token_hex(16)


class UnsupportedFeatureError(Exception):
    """The tool does not have the feature that a measure needs."""


class LabelingControls(NamedTuple):
    """The CSS selector of the item text, and the keys that operate a labelling page."""

    text_selector: str
    # The keys that choose `data.ANSWER_LABELS`.
    answer_keys: tuple[str, ...]
    submit_key: str


@dataclass
class AnnotatorClient(ABC):
    """A signed-in annotator's client, which sends the same requests as the tool's labelling page."""

    name: str
    http: httpx.Client
    page_path: str

    @abstractmethod
    def fetch_first_item(self) -> None:
        """Fetch the first item."""

    @abstractmethod
    def save_answer(self) -> None:
        """Submit `data.ANSWER_LABELS` for the current item, and wait for the acknowledgement."""

    @abstractmethod
    def fetch_next_item(self) -> None:
        """Fetch the next item."""


class ToolDriver(ABC):
    """Operates one installation of a tool, which is in the directory `home` and holds one workload."""

    title: ClassVar[str]
    package: ClassVar[str]
    command: ClassVar[str]
    controls: ClassVar[LabelingControls]

    def __init__(self, bin_directory: Path, home: Path, workload: Workload) -> None:
        self.home = home
        self.workload = workload
        self.server = ServerProcess(bin_directory / self.command, home, self.get_environment())

    @abstractmethod
    def get_environment(self) -> dict[str, str]:
        """Return the environment variables that the tool runs with."""

    @abstractmethod
    def start(self) -> None:
        """Start the server as the tool's documentation says."""

    @abstractmethod
    def load_workload(self) -> float:
        """Start the server, import the workload and check its counts. Return the import's duration in seconds."""

    @abstractmethod
    def create_annotators(self, names: list[str]) -> list[AnnotatorClient]:
        """Create one account per name, with access to all of the workload's items."""

    @abstractmethod
    def export_judgments(self) -> TimedResult[list[Judgment]]:
        """Export every judgment. Parsing the result is not timed."""

    @abstractmethod
    def compute_agreement(self) -> TimedResult[float]:
        """Request the agreement report, and return its Fleiss' kappa."""


def extract_match(pattern: str, text: str, description: str) -> str:
    """Return the first group of `pattern` in `text`. `description` names it in the error message."""
    match = re.search(pattern, text, re.DOTALL)
    if match:
        return match[1]
    plain_text = " ".join(re.sub("<[^>]*>", " ", text).split())
    raise CheckError(f"Expected {description} in: {plain_text[:500]}")
