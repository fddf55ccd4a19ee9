"""Simulated judgments for the demo, sampled from the labels in `texts.csv`, which a model wrote and labelled."""

import csv
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import orjson

from taxonomy.guideline import Answer, Guideline

VOTER_NAMES = [f"simulated-voter-{number:02}" for number in range(1, 25)]
VOTES_PER_POST = 5
MODERATOR_NAMES = frozenset(VOTER_NAMES[::2])
# On posts with these primary reasons, moderators are likelier than readers to cast the "offensive" votes.
ROLE_EFFECT_BY_REASON = {"Personal_Bias": 2.0, "Swearing": 0.7}


class SimulatedPost(NamedTuple):
    key: str
    text: str
    split: str
    # Voter name -> whether the vote is "offensive".
    votes: dict[str, bool]
    reasons: Answer

    @property
    def minority_vote_count(self) -> int:
        offensive_count = sum(self.votes.values())
        return min(offensive_count, len(self.votes) - offensive_count)


def simulate_posts(generator: random.Random) -> list[SimulatedPost]:
    with Path(__file__).with_name("texts.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    posts = []
    counts_by_reason: Counter[str] = Counter()
    for number, row in enumerate(rows, 1):
        offensive_probability = float(row["offensive"])
        voters = generator.sample(VOTER_NAMES, VOTES_PER_POST)
        votes = {voter: generator.random() < offensive_probability for voter in voters}
        reasons = tuple(reason for reason in (row["primary"], row["secondary"]) if reason)
        if effect_size := ROLE_EFFECT_BY_REASON.get(reasons[0]):
            votes = _reassign_votes_by_role(votes, effect_size, random.Random(number))
        counts_by_reason[reasons[0]] += 1
        split = _assign_split(counts_by_reason[reasons[0]], offensive_probability)
        posts.append(SimulatedPost(f"post-{number}", row["text"], split, votes, reasons))
    return posts


def list_voter_attributes() -> list[dict[str, str]]:
    """Return a row per voter. `role` affects the votes, and `age` does not."""
    generator = random.Random(0)
    return [
        {
            "annotator": name,
            "role": "Moderator" if name in MODERATOR_NAMES else "Reader",
            "age": str(generator.randint(19, 68)),
        }
        for name in VOTER_NAMES
    ]


def _reassign_votes_by_role(votes: dict[str, bool], effect_size: float, generator: random.Random) -> dict[str, bool]:
    """Keep the number of "offensive" votes, and give most of them to moderators."""
    voters = sorted(votes, key=lambda voter: generator.gauss(effect_size * (voter in MODERATOR_NAMES), 1))
    return dict(zip(voters, sorted(votes.values()), strict=True))


def _assign_split(number_in_reason: int, offensive_probability: float) -> str:
    """Most borderline posts are test items, so that the common reasons have enough of them for a score."""
    remainder = number_in_reason % 10
    test_tenths = 7 if 0.1 < offensive_probability < 0.9 else 3
    if remainder < test_tenths:
        return "test"
    return "dev" if remainder == test_tenths else "train"


def perturb_reasons(reasons: Answer, guideline: Guideline, error_rate: float, generator: random.Random) -> Answer:
    """With probability `error_rate`, reverse `reasons` or return a label that the primary is often confused with."""
    random_value = generator.random()
    confusable_keys = guideline.labels_by_key[reasons[0]].confused_with
    if random_value < error_rate / 2 and confusable_keys:
        return (generator.choice(confusable_keys),)
    return reasons[::-1] if random_value < error_rate else reasons


def build_jsonl_files(name: str, rows: list[dict[str, str]]) -> list[tuple[str, bytes]]:
    return [(f"{name}.jsonl", b"\n".join(map(orjson.dumps, rows)))]
