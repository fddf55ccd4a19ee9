"""An experiment's finished runs, with the items that they are scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from modeling.data.splits import Splits, select_scorable
from modeling.evaluation.slices import ItemSlices
from modeling.predictions import Predictions
from modeling.setting import Setting
from modeling.snapshot import Example, Snapshot

RunsBySetting = Mapping[str, Sequence[Predictions]]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The input of every score and finding. `modeling.recipes.build_evaluation` builds it."""

    recipe_name: str
    # After the recipe's transformation, with the reasons to slice by.
    snapshot: Snapshot
    splits: Splits
    # The settings that have a finished run, by name.
    settings: dict[str, Setting]
    # One run for each seed. In cross-validation, each pools the predictions of all folds.
    runs: RunsBySetting
    # The runs as they were trained, before any pooling.
    all_runs: list[Predictions]
    planned_setting_names: list[str]

    @cached_property
    def examples_by_key(self) -> dict[str, Example]:
        return {example.key: example for example in self.snapshot.examples}

    @cached_property
    def slices(self) -> ItemSlices:
        """The scorable test items."""
        items = [self.examples_by_key[example.key] for example in select_scorable(self.splits.test)]
        return ItemSlices(self.snapshot, items)
