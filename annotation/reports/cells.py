"""The cell types and columns of the agreement statistics' tables."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from annotation.agreement.intervals import Estimate, get_bounds
from modeling.results.table import ESTIMATE_CSV_SUFFIXES, Cell, Column
from taxonomy.guideline import Guideline, unpack_answer


@dataclass(frozen=True)
class LabelsCell(Cell):
    guideline: Guideline
    packed_answer: str | None

    def to_text(self) -> str:
        return self.guideline.format_answer(unpack_answer(self.packed_answer or ""))

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.to_text()}


@dataclass(frozen=True)
class DecimalCell(Cell):
    value: float

    def to_text(self) -> str:
        return f"{self.value:z.2f}"

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.value}

    def to_latex(self) -> str:
        return f"${self.to_text()}$"


@dataclass(frozen=True)
class PercentCell(Cell):
    fraction: float

    def to_text(self) -> str:
        return f"{100 * self.fraction:.0f}%"

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.fraction}


@dataclass(frozen=True)
class EstimateCell(Cell):
    """A coefficient, or a share in percent, with its 95% interval."""

    estimate: Estimate
    is_share: bool = False

    def to_text(self) -> str:
        bounds = get_bounds(self.estimate)
        if bounds is None:
            return "--"
        low, value, high = bounds
        if self.is_share:
            return f"{100 * value:.1f}% [{100 * low:.1f}, {100 * high:.1f}]"
        return f"{value:z.3f} [{low:z.2f}, {high:z.2f}]"

    def to_csv_values(self) -> dict[str, Any]:
        low, high = self.estimate["ci95"] or (None, None)
        return dict(zip(ESTIMATE_CSV_SUFFIXES, [self.estimate["value"], low, high, self.estimate["n"]], strict=True))

    def to_latex(self) -> str:
        text = self.to_text()
        if self.is_share or get_bounds(self.estimate) is None:
            return text.replace("%", r"\%")
        # Math mode prints a true minus sign.
        value, _, interval = text.partition(" ")
        return f"${value}$ ${interval}$"


@dataclass(frozen=True)
class IntervalCell(EstimateCell):
    """An estimate on any scale. Its value is printed even if it has no interval. A signed share is in points."""

    is_signed: bool = False

    @property
    def value_text(self) -> str:
        if self.estimate["value"] is None:
            return "–"
        unit = "%" if self.is_share and not self.is_signed else ""
        return self._format_number(self.estimate["value"]) + unit

    @property
    def bound_texts(self) -> list[str]:
        return [self._format_number(bound) for bound in self.estimate["ci95"] or ()]

    def to_text(self) -> str:
        return f"{self.value_text} [{', '.join(self.bound_texts)}]" if self.bound_texts else self.value_text

    def to_latex(self) -> str:
        if self.estimate["value"] is None:
            return "--"
        return " ".join(f"${part}$" for part in self.to_text().replace("%", r"\%").split(" ", 1))

    def _format_number(self, number: float) -> str:
        sign = "+" if self.is_signed else ""
        return f"{100 * number:{sign}z.1f}" if self.is_share else f"{number:{sign}z.2f}"


def build_labels_column(title: str, guideline: Guideline) -> Column:
    return Column(title, is_text=True, build_cell=partial(LabelsCell, guideline))


def build_estimate_column(title: str, is_share: bool = False) -> Column:
    return Column(title, build_cell=partial(EstimateCell, is_share=is_share), is_estimate=True)
