"""Loads MD-Agreement as the three workloads that every tool imports, and checks the tools' results."""

import csv
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.checks import require
from modeling.snapshot import Example, Snapshot
from taxonomy import loaders
from taxonomy.guideline import Guideline, Label
from taxonomy.levels import compute_agreement_level, find_majority_label

DEFAULT_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "md-agreement"
SPLITS = ("train", "dev", "test")
CORPUS_FILE = "MD-Agreement_{split}.json"
PILOT_FILE = "pilot_model_labelled.csv"


class LabelingTask(NamedTuple):
    layer: str
    # The peers do not support ranked answers, so each part is a separate single-choice question.
    parts: tuple[str, ...]
    labels: tuple[str, ...]


VOTES = LabelingTask("votes", ("vote",), ("0", "1"))
REASONS = LabelingTask("reasons", ("primary", "secondary"), tuple(loaders.load_guideline("disagreement").labels_by_key))
# The answer that the simulated annotators submit for every item.
ANSWER_LABELS = ("Sarcasm", "Swearing")


class Judgment(NamedTuple):
    annotator: str
    labels: tuple[str, ...]


class Item(NamedTuple):
    split: str
    number: str
    # The item's JSON object in the corpus file.
    record: dict[str, Any]
    judgments: tuple[Judgment, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.split}/{self.number}"

    @property
    def text(self) -> str:
        return str(self.record["text"])

    def get_first_votes(self) -> dict[str, str]:
        """Return the primary label of each annotator's first judgment."""
        return {judgment.annotator: judgment.labels[0] for judgment in reversed(self.judgments)}


@dataclass(frozen=True, eq=False)
class Workload:
    """Items, their existing judgments, and the labelling task."""

    labeling_task: LabelingTask
    items: list[Item]

    @property
    def judgments(self) -> list[Judgment]:
        return [judgment for item in self.items for judgment in item.judgments]

    def check_counts(self, item_count: int, judgment_count: int) -> None:
        """Check imported counts. The corpus has one duplicate vote, which a tool may keep or drop."""
        distinct_count = sum(len(dict(item.judgments)) for item in self.items)
        require(item_count == len(self.items), f"Expected {len(self.items):,} items, got {item_count:,}.")
        require(
            judgment_count in (distinct_count, len(self.judgments)),
            f"Expected {distinct_count:,} judgments, got {judgment_count:,}.",
        )

    def check_export(self, exported_judgments: list[Judgment]) -> None:
        self.check_counts(len(self.items), len(exported_judgments))
        unexpected = Counter(exported_judgments) - Counter(self.judgments)
        require(not unexpected, f"The export contains {unexpected.total():,} judgments that were not imported.")

    def check_kappa(self, kappa: float) -> None:
        """Check Fleiss' kappa. For a duplicate vote, a tool may count the first vote or exclude the item."""
        all_item_labels = []
        duplicate_free_item_labels = []
        for item in self.items:
            labels = list(item.get_first_votes().values())
            all_item_labels.append(labels)
            if len(labels) == len(item.judgments):
                duplicate_free_item_labels.append(labels)
        expected = [_compute_fleiss_kappa(all_item_labels), _compute_fleiss_kappa(duplicate_free_item_labels)]
        is_correct = any(abs(kappa - value) < 1e-6 for value in expected)
        require(is_correct, f"Expected a Fleiss' kappa of {expected[0]:.6f}, got {kappa:.6f}.")


class Workloads(NamedTuple):
    votes: Workload
    pilot: Workload
    unlabelled: Workload


def load_workloads(directory: Path, *, limit: int | None, scale: int) -> Workloads:
    """Select up to `limit` evenly spaced items, each repeated `scale` times. Neither applies to the pilot."""
    file_names = [CORPUS_FILE.format(split=split) for split in SPLITS] + [PILOT_FILE]
    missing = ", ".join(name for name in file_names if not (directory / name).is_file())
    require(not missing, f"{directory} lacks {missing}. Set --data to the MD-Agreement directory.")
    corpus = []
    for split in SPLITS:
        records = json.loads((directory / CORPUS_FILE.format(split=split)).read_bytes())
        for number, record in records.items():
            corpus.append(Item(split, number, record, _parse_votes(record)))
    selected_items = corpus
    if limit:
        stride = max(len(corpus) // limit, 1)
        selected_items = corpus[::stride][:limit]
    items = list(selected_items)
    for copy_index in range(1, scale):
        items += [item._replace(number=f"{item.number}-{copy_index}") for item in selected_items]
    return Workloads(
        votes=Workload(VOTES, items),
        pilot=Workload(REASONS, _load_pilot(directory / PILOT_FILE, corpus)),
        unlabelled=Workload(REASONS, [item._replace(judgments=()) for item in items]),
    )


def _parse_votes(record: dict[str, Any]) -> tuple[Judgment, ...]:
    # Lower case, because the peers identify annotators by email address.
    names = record["annotators"].lower().split(",")
    votes = record["annotations"].split(",")
    return tuple(Judgment(name, (vote,)) for name, vote in zip(names, votes, strict=True))


def _load_pilot(path: Path, corpus: list[Item]) -> list[Item]:
    reasons: dict[str, list[Judgment]] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            labels = tuple(row[part] for part in REASONS.parts if row[part])
            reasons.setdefault(row["item"], []).append(Judgment(row["annotator"], labels))
    return [item._replace(judgments=tuple(reasons[item.key])) for item in corpus if item.key in reasons]


def _compute_fleiss_kappa(item_labels: list[list[str]]) -> float:
    """A reference implementation, independent of every tool under test."""
    label_shares: dict[str, float] = {}
    item_agreements = []
    for labels in item_labels:
        vote_count = len(labels)
        label_counts = Counter(labels)
        agreeing_pair_count = sum(count * (count - 1) for count in label_counts.values())
        item_agreements.append(agreeing_pair_count / (vote_count * (vote_count - 1)))
        for label, count in label_counts.items():
            label_shares[label] = label_shares.get(label, 0) + count / vote_count / len(item_labels)
    chance_agreement = sum(share**2 for share in label_shares.values())
    return (fmean(item_agreements) - chance_agreement) / (1 - chance_agreement)


def build_snapshot(directory: Path) -> Snapshot:
    examples = []
    for item in load_workloads(directory, limit=None, scale=1).votes.items:
        first_votes = item.get_first_votes()
        vote_counts = Counter(first_votes.values())
        label = find_majority_label(vote_counts)
        level = compute_agreement_level(max(vote_counts.values()), vote_counts.total())
        examples.append(
            Example(item.key, (item.text,), item.split, label, dict(vote_counts), level, (), voters=first_votes)
        )
    guideline = Guideline(title="Offensive?", labels=tuple(Label(key=key, name=key) for key in VOTES.labels))
    return Snapshot(guideline, None, tuple(examples))
