"""The output of one run, and its .npz file format. It suffices to score the run again by reasons added later."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, NotRequired, Self, TypedDict
from zipfile import BadZipFile

import numpy as np
import orjson

from modeling.arrays import FloatArray
from modeling.config import RunConfig
from taxonomy.errors import UserError

FORMAT_VERSION = 1
# The keys of `Predictions.extras`, which are also the names of the file's optional arrays.
VOTERS_KEY = "voters"  # Probabilities, indexed by test item, voter index and label.
SCORE_KEY = "score"  # An auxiliary head's score for each test item.
DYNAMICS_KEY = "dynamics"  # See `FitResult.dynamics`.
_DATA_MISMATCH_MESSAGE = "The predictions were made for other items or labels. Run the experiment again."


class PredictionsDetails(TypedDict):
    """The schema of the JSON in the file's `details` array. The other required arrays are `dev` and `test`."""

    config: dict[str, Any]  # A serialized `RunConfig`.
    labels: list[str]
    dev_keys: list[str]
    test_keys: list[str]
    temperature: float
    dev_scores: list[float]
    best_epoch: int
    device: str
    precision: str
    versions: dict[str, str]
    seconds: float
    losses: NotRequired[list[float]]
    format: int


@dataclass(frozen=True, eq=False)
class Predictions:
    config: RunConfig
    labels: list[str]
    dev_keys: list[str]
    test_keys: list[str]
    dev: FloatArray  # Temperature-scaled probabilities, with a row for each key and a column for each label.
    test: FloatArray
    temperature: float
    dev_scores: list[float]  # Micro-F1 after each epoch. Empty if no dev item has a final label.
    best_epoch: int  # 1-based.
    device: str
    precision: str
    versions: dict[str, str]
    seconds: float
    losses: list[float] = field(default_factory=list)  # The mean training loss over equal intervals of steps.
    extras: dict[str, FloatArray] = field(default_factory=dict)

    @property
    def dev_score(self) -> float:
        """The micro-F1 at `best_epoch`. It is 0 if `dev_scores` is empty, so that all such runs tie."""
        return self.dev_scores[self.best_epoch - 1] if self.dev_scores else 0.0

    def get_test_probabilities(self, keys: Sequence[str], labels: Sequence[str]) -> FloatArray:
        """Return a row for each of `keys` and a column for each of `labels`."""
        if set(labels) != set(self.labels):
            raise UserError(_DATA_MISMATCH_MESSAGE)
        return self.test[self.get_test_indices(keys)][:, self._get_label_indices(labels)]

    def get_dev_probabilities(self, keys: Sequence[str], labels: Sequence[str]) -> FloatArray:
        """Return a row for each of `keys`, which must be in `dev_keys`, and a column for each of `labels`."""
        index_by_key = {key: index for index, key in enumerate(self.dev_keys)}
        return self.dev[[index_by_key[key] for key in keys]][:, self._get_label_indices(labels)]

    def get_test_indices(self, keys: Sequence[str]) -> list[int]:
        index_by_key = {key: index for index, key in enumerate(self.test_keys)}
        if not index_by_key.keys() >= set(keys):
            raise UserError(_DATA_MISMATCH_MESSAGE)
        return [index_by_key[key] for key in keys]

    def _get_label_indices(self, labels: Sequence[str]) -> list[int]:
        return [self.labels.index(label) for label in labels]

    def to_bytes(self) -> bytes:
        details: PredictionsDetails = {
            "config": self.config.model_dump(),
            "labels": self.labels,
            "dev_keys": self.dev_keys,
            "test_keys": self.test_keys,
            "temperature": self.temperature,
            "dev_scores": self.dev_scores,
            "best_epoch": self.best_epoch,
            "device": self.device,
            "precision": self.precision,
            "versions": self.versions,
            "seconds": self.seconds,
            "losses": self.losses,
            "format": FORMAT_VERSION,
        }
        details_array = np.frombuffer(orjson.dumps(details), dtype=np.uint8)
        file = BytesIO()
        np.savez_compressed(
            file, dev=self.dev, test=self.test, details=details_array, allow_pickle=False, **self.extras
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with np.load(BytesIO(data), allow_pickle=False) as arrays:
                details: PredictionsDetails = orjson.loads(arrays["details"].tobytes())
                if details["format"] != FORMAT_VERSION:
                    raise UserError(
                        f"The predictions have format {details['format']}, and this version of Dissensus reads "
                        f"format {FORMAT_VERSION}. Run the experiment again."
                    )
                return cls(
                    config=RunConfig.model_validate(details["config"]),
                    labels=details["labels"],
                    dev_keys=details["dev_keys"],
                    test_keys=details["test_keys"],
                    dev=arrays["dev"],
                    test=arrays["test"],
                    temperature=details["temperature"],
                    dev_scores=details["dev_scores"],
                    best_epoch=details["best_epoch"],
                    device=details["device"],
                    precision=details["precision"],
                    versions=details["versions"],
                    seconds=details["seconds"],
                    losses=details.get("losses", []),
                    extras={name: arrays[name] for name in (VOTERS_KEY, SCORE_KEY, DYNAMICS_KEY) if name in arrays},
                )
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise UserError("The file does not hold a run's predictions, or it is damaged.") from None
