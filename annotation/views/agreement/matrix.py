"""The confusion matrix as a page shows it: a lower triangle whose cells open their items."""

from itertools import product
from typing import NamedTuple
from urllib.parse import quote, urlencode

from annotation.agreement.confusions import find_confused_cells
from annotation.agreement.summary import ConfusionMatrix
from taxonomy.guideline import Shape
from taxonomy.scales import Scale

MAX_LABELS = 25
# Set labels are wider, and most sets occur only once or twice.
MAX_SETS = 12


class ConfusionCell(NamedTuple):
    column: str
    pair_count: int
    is_agreement: bool
    # From 0 to 1, relative to the largest count among the agreeing or the confused cells.
    intensity: float
    query: str


class ConfusionRow(NamedTuple):
    label: str
    judgment_count: int
    cells: list[ConfusionCell]


def build_pair_query(answer_a: str, answer_b: str) -> str:
    """Return the query string that selects the items with both packed answers."""
    return urlencode({"a": answer_a, "b": answer_b}, quote_via=quote)


def build_confusion_rows(confusion: ConfusionMatrix, shape: Shape, scale: Scale | None = None) -> list[ConfusionRow]:
    labels = confusion["labels"]
    judgment_counts = confusion["judgments"]
    pair_counts = confusion["pairs"]
    max_row_count = MAX_SETS if shape == Shape.SET else MAX_LABELS
    by_frequency = sorted(range(len(labels)), key=lambda index: -judgment_counts[index])
    indices = sorted(by_frequency[:max_row_count])
    cell_indices = find_confused_cells([labels[index] for index in indices], scale)
    confused_cells = {(indices[row], indices[column]) for row, column in cell_indices}
    agreeing_cells = set(product(indices, indices)) - confused_cells
    max_agreeing = max([1, *(pair_counts[row][column] for row, column in agreeing_cells)])
    max_confused = max([1, *(pair_counts[row][column] for row, column in confused_cells)])

    def build_cell(row: int, column: int) -> ConfusionCell:
        count = pair_counts[row][column]
        is_agreement = (row, column) in agreeing_cells
        max_count = max_agreeing if is_agreement else max_confused
        return ConfusionCell(
            labels[column],
            count,
            is_agreement,
            (count / max_count) ** 0.5,
            build_pair_query(labels[column], labels[row]),
        )

    rows = []
    for row in indices:
        cells = [build_cell(row, column) for column in indices if column <= row]
        rows.append(ConfusionRow(labels[row], judgment_counts[row], cells))
    return rows
