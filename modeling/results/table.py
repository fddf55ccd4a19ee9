"""The table model of both experiment scores and agreement statistics. Its cells render as text, CSV and LaTeX."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from modeling.evaluation.schema import ScoreSummary
from modeling.evaluation.significance import MIN_ITEM_COUNT
from modeling.results.latex import build_latex_table, escape_latex
from modeling.results.spreadsheet import build_csv

SMALL_SAMPLE_NOTE = f"* Fewer than {MIN_ITEM_COUNT} items: too few to trust."
_INTERVALS_NOTE = "In brackets: 95% intervals."
# The suffixes of the CSV columns that a cell of an estimate column fills.
ESTIMATE_CSV_SUFFIXES = ("", "low", "high", "n")


class Cell(ABC):
    @abstractmethod
    def to_text(self) -> str: ...

    @abstractmethod
    def to_csv_values(self) -> dict[str, Any]:
        """Return the unrounded values, keyed by the suffix of their CSV column's title."""

    def to_latex(self) -> str:
        return escape_latex(self.to_text())


@dataclass(frozen=True)
class ValueCell(Cell):
    """A string, a count, or None for a missing value."""

    value: str | int | None

    def to_text(self) -> str:
        if self.value is None:
            return "–"
        return self.value if isinstance(self.value, str) else f"{self.value:,}"

    def to_csv_values(self) -> dict[str, Any]:
        return {"": self.value}


@dataclass(frozen=True)
class LinkCell(ValueCell):
    """A count that links to the recipe's item listing, filtered by `query`."""

    query: Mapping[str, str]


@dataclass(frozen=True)
class ScoreCell(Cell):
    mean: float
    is_percent: bool = True
    std: float | None = None
    ci95: Sequence[float] | None = None
    item_count: int | None = None
    # The comma-separated letters of the settings that this score significantly exceeds.
    outperformed_letters: str = ""
    # The setting and the slice keys that select the test items behind the score.
    query: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_summary(cls, summary: ScoreSummary | None, seed_count: int, **fields: Any) -> Self | None:
        if summary is None:
            return None
        return cls(summary["mean"], std=summary["std"] if seed_count > 1 else None, **fields)

    @property
    def is_small_sample(self) -> bool:
        return self.item_count is not None and self.item_count < MIN_ITEM_COUNT

    @property
    def mean_text(self) -> str:
        return self._format_value(self.mean)

    @property
    def std_text(self) -> str:
        return "" if self.std is None else self._format_value(self.std)

    def format_interval(self, separator: str = " to ") -> str:
        bounds = self.ci95 or ()
        return separator.join(f"{100 * bound:.1f}" if self.is_percent else f"{bound:.3f}" for bound in bounds)

    def to_text(self) -> str:
        text = self.mean_text
        if self.std_text:
            text += f" ± {self.std_text}"
        if self.is_small_sample:
            text += "*"
        if self.outperformed_letters:
            text += f" ({self.outperformed_letters})"
        if self.ci95:
            text += f" [{self.format_interval()}]"
        return text

    def to_csv_values(self) -> dict[str, Any]:
        low, high = self.ci95 or (None, None)
        values = {
            "": self.mean,
            "std": self.std,
            "low": low,
            "high": high,
            "n": self.item_count,
            "beats": self.outperformed_letters or None,
        }
        return {suffix: value for suffix, value in values.items() if value is not None}

    def to_latex(self) -> str:
        superscript = r"\ast" if self.is_small_sample else ""
        if self.outperformed_letters:
            superscript += rf"\mathrm{{{self.outperformed_letters}}}"
        formula = self.mean_text
        if self.std_text:
            formula += rf"_{{\pm {self.std_text}}}"
        if superscript:
            formula += f"^{{{superscript}}}"
        if self.ci95:
            return rf"${formula}$ {{\scriptsize [{self.format_interval(', ')}]}}"
        return f"${formula}$"

    def _format_value(self, value: float) -> str:
        return f"{100 * value:z.2f}" if self.is_percent else f"{value:z.3f}"


CellValue = Cell | str | int | None


def to_cell(value: CellValue) -> Cell:
    return value if isinstance(value, Cell) else ValueCell(value)


class Column(NamedTuple):
    title: str
    # Text is aligned left, and numbers right.
    is_text: bool = False
    # Converts a row's value to a cell.
    build_cell: Callable[[Any], Cell] = to_cell
    # Every value has a 95% interval and a sample size.
    is_estimate: bool = False


class Row(NamedTuple):
    # One value for each column, as its `build_cell` accepts it.
    cells: Sequence[Any]
    # Only pages use the remaining fields. The reason category determines the row's colour.
    category: str = ""
    is_total: bool = False
    # A line of text under the first cell, and the URL that the first cell links to.
    hint: str = ""
    link: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    description: str = ""
    notes: Sequence[str] = ()
    # Which judgments the statistics cover, and which they exclude. Only downloads print it.
    scope_description: str = ""

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    @property
    def text_column_count(self) -> int:
        return sum(column.is_text for column in self.columns)

    @property
    def footnotes(self) -> list[str]:
        if any(isinstance(cell, ScoreCell) and cell.is_small_sample for row in self.rows for cell in row.cells):
            return [SMALL_SAMPLE_NOTE, *self.notes]
        return list(self.notes)

    def build_cells(self, row: Row) -> list[Cell]:
        return [column.build_cell(value) for column, value in zip(self.columns, row.cells, strict=True)]

    def to_text_rows(self) -> list[list[str]]:
        return [[cell.to_text() for cell in self.build_cells(row)] for row in self.rows]

    def to_csv(self) -> bytes:
        """Write unrounded values. A column expands to one CSV column for each suffix that any of its cells uses."""
        records = [[cell.to_csv_values() for cell in self.build_cells(row)] for row in self.rows]
        header = []
        fields = []
        for index, column in enumerate(self.columns):
            suffixes = dict.fromkeys(ESTIMATE_CSV_SUFFIXES if column.is_estimate else [""])
            suffixes |= dict.fromkeys(suffix for record in records for suffix in record[index])
            header += [f"{column.title} {suffix}" if suffix else column.title for suffix in suffixes]
            fields += [(index, suffix) for suffix in suffixes]
        header.append("Data" if self.scope_description else "Notes")
        remarks = self.scope_description or " ".join(self.notes)
        rows = ([*(record[index].get(suffix) for index, suffix in fields), remarks] for record in records)
        return build_csv(rows, header)

    def to_latex(self) -> bytes:
        alignment = "".join("l" if column.is_text else "r" for column in self.columns)
        sentences = [f"{self.title}.", self.description, self.scope_description, *self.footnotes]
        if any(column.is_estimate for column in self.columns):
            sentences.append(_INTERVALS_NOTE)
        rows = ([cell.to_latex() for cell in self.build_cells(row)] for row in self.rows)
        return build_latex_table(alignment, self.header, rows, caption=" ".join(filter(None, sentences)))


def build_columns(titles: Sequence[str], text_column_count: int = 1) -> list[Column]:
    """Return `text_column_count` text columns, followed by numeric ones."""
    return [Column(title, is_text=index < text_column_count) for index, title in enumerate(titles)]
