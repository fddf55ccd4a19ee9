"""The command-line options shared by `dissensus experiment` and `python -m modeling experiment`."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Mapping
from typing import Any

from modeling.config import TFIDF, can_fine_tune
from modeling.options import NUMERIC_OPTIONS
from modeling.plan import ExperimentConfig
from modeling.presets import DEFAULT_PRESET, PRESETS
from modeling.recipes import RECIPES
from modeling.recipes.multi_view import DEFAULT_TASK_WEIGHT

_METAVARS = {"learning_rate": "RATE", "frozen_share": "SHARE"}
_HELP_TEXTS = {"frozen_share": "of the layers; 0 trains them all"}


def add_experiment_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help=", ".join(RECIPES))
    parser.add_argument("--preset", metavar="|".join(PRESETS), help=f"default: {DEFAULT_PRESET}")
    parser.add_argument("--size-matched", action="store_true", help="training-mix: add controls of equal size")
    parser.add_argument("--setting", metavar="NAME", action="append", help="train only these")
    parser.add_argument(
        "--auxiliary",
        metavar="TASK[=WEIGHT]",
        action="append",
        help="multi-view: uncertainty, agreement, spans, layer:NAME or field:NAME; may be repeated",
    )
    parser.add_argument("--no-class-weights", dest="class_weights", action="store_false", help="for multi-view")
    overrides = parser.add_argument_group("changes to the preset")
    overrides.add_argument(
        "--average-seeds",
        action=BooleanOptionalAction,
        help="keep every seed of the best setting, and predict with their average",
    )
    overrides.add_argument("--encoder", metavar=f"NAME|{TFIDF}", help="a Hugging Face id, or a directory name")
    for name, option in NUMERIC_OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        overrides.add_argument(
            flag, metavar=_METAVARS.get(name, "N"), type=option.value_type, help=_HELP_TEXTS.get(name)
        )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def parse_experiment_config(arguments: Mapping[str, Any]) -> ExperimentConfig:
    options = {name: arguments[name] for name in ExperimentConfig.model_fields if name in arguments}
    # The flag is --setting, because Django reserves --settings.
    options["settings"] = arguments["setting"]
    if options.get("auxiliary") is not None:
        options["auxiliary"] = dict(map(_parse_task_weight, options["auxiliary"]))
    return ExperimentConfig.from_options(**options, default_encoder=None if can_fine_tune() else TFIDF)


def _parse_task_weight(argument: str) -> tuple[str, object]:
    """Parse TASK[=WEIGHT]. `ExperimentConfig` converts and validates the weight."""
    task_name, separator, weight = argument.rpartition("=")
    if not separator:
        return argument, DEFAULT_TASK_WEIGHT
    return task_name, weight
