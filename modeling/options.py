"""The numeric options of `ExperimentConfig`, from which the commands, the API and the form build their fields."""

from dataclasses import dataclass

from modeling.plan import ExperimentConfig


@dataclass(frozen=True)
class NumericOption:
    name: str
    value_type: type[int] | type[float]
    # Inclusive bounds only. `ExperimentConfig` also checks the exclusive ones, such as `frozen_share` < 1.
    min_value: int | None
    max_value: int | None


def _read_numeric_options() -> dict[str, NumericOption]:
    options = {}
    for name, field in ExperimentConfig.model_fields.items():
        if field.annotation in (int, float, float | None):
            value_type = int if field.annotation is int else float
            min_value = next((constraint.ge for constraint in field.metadata if hasattr(constraint, "ge")), None)
            max_value = next((constraint.le for constraint in field.metadata if hasattr(constraint, "le")), None)
            options[name] = NumericOption(name, value_type, min_value, max_value)
    return options


# The options that multiply the training time. Every interface lists them first and shows their full range.
BUDGET_OPTION_NAMES = ("seeds", "epochs")
_OPTIONS_IN_FIELD_ORDER = _read_numeric_options()
NUMERIC_OPTIONS = {name: _OPTIONS_IN_FIELD_ORDER[name] for name in (*BUDGET_OPTION_NAMES, *_OPTIONS_IN_FIELD_ORDER)}
