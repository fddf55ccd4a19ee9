"""Annotator attributes, such as demographics, that a table repeats beside each judgment."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from annotation.formats.limits import check_nesting
from taxonomy.errors import Message, OptionName, UserError

# As `normalize_name` returns them.
DEMOGRAPHIC_COLUMN_NAMES = {
    "age",
    "gender",
    "sex",
    "race",
    "ethnicity",
    "nationality",
    "religion",
    "education",
    "occupation",
    "income",
    "nativelanguage",
}


class ConstantColumnTracker:
    """Finds the columns that have one value in all judgments of each annotator. A blank counts as a value."""

    def __init__(self, columns: Iterable[str] = ()) -> None:
        self.columns = list(columns)
        self.first_values_by_annotator: dict[str, dict[str, Any]] = {}
        self.judgment_counts: Counter[str] = Counter()

    def add_judgment(self, annotator: str, values: dict[str, Any]) -> None:
        self.judgment_counts[annotator] += 1
        first_values = self.first_values_by_annotator.get(annotator)
        if first_values is None:
            self.first_values_by_annotator[annotator] = {name: values[name] for name in self.columns if name in values}
        elif values != first_values:
            self.columns = [column for column in self.columns if values.get(column) == first_values.get(column)]


def add_attributes(attributes: dict[str, Any], annotator: str, values: dict[str, Any]) -> None:
    """Merge one row's non-blank `values` into the `attributes` of `annotator`."""
    check_nesting(values)
    for column, raw_value in values.items():
        value = raw_value.strip() if isinstance(raw_value, str) else raw_value
        if attributes.setdefault(column, value) != value:
            raise UserError(
                Message(
                    "conflicting_attribute",
                    "The attribute “$column” of “$annotator” has another value in an earlier row."
                    " To store it with each judgment, use $option.",
                    column=column,
                    annotator=annotator,
                    option=OptionName("column", f"{column}=other"),
                )
            )
