"""Leave out the totals, legends and notes below a table."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from annotation.formats.corpus import Corpus
from annotation.formats.detection.sample import MAX_CATEGORY_COUNT, MISSING_VALUES

# The number of leading rows that define the columns' types, and of trailing rows that may belong to the footer.
HEAD_ROW_COUNT = 100
MAX_FOOTER_ROWS = 500
MAX_BUFFERED_CHARACTERS = 2_000_000
MAX_PROFILED_COLUMNS = 50
TOTAL_PATTERN = re.compile(r"(grand |sub-?)?(totals?|sums?|summe|gesamt|totaal|totale|somme|итого|合計|合计|总计):?")
SUMMARY_PATTERN = re.compile(
    rf"(\S+ )?({TOTAL_PATTERN.pattern}|means?|average|avg|median|sd|std|count|n|agreement|kappa|alpha|%)(\W.{{0,25}})?"
)
LEGEND_PATTERN = re.compile(r"(legende?|key|notes?|source|codes?|codebook|scale|labels)(\s*:.*)?|\*.+|.{1,25} ?= ?.+")
DEFINITION_PATTERN = re.compile(r"(.{1,40}?)(:| [-–—]) ")
NUMBER_PATTERN = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+ ?%?")

LocatedCells = tuple[str, list[str]]


class _ColumnType:
    """What the table's rows so far have in one column."""

    def __init__(self) -> None:
        self.value_counts: Counter[str] = Counter()
        self.row_count = self.filled_count = self.number_count = self.id_count = self.sentence_count = 0
        self.sum = self.max = 0.0
        self.has_fractions = False

    def add_cell(self, cell: str) -> None:
        self.row_count += 1
        if not cell:
            return
        self.filled_count += 1
        self.value_counts[cell] += 1
        if (number := _parse_number(cell)) is not None:
            self.number_count += 1
            self.sum += number
            self.max = max(self.max, number)
            self.has_fractions |= not number.is_integer()
        self.id_count += " " not in cell and any(map(str.isdigit, cell))
        self.sentence_count += " " in cell or len(cell) > 25

    @property
    def is_categorical(self) -> bool:
        return 0 < len(self.value_counts) <= min(MAX_CATEGORY_COUNT, self.filled_count - 1)

    def lacks_identity(self, cell: str) -> bool:
        """Return whether this is a column of ids or texts, and `cell` is not one."""
        if self.filled_count < self.row_count or (self.is_categorical and not self.sentence_count):
            return False
        return not cell or (self.id_count == self.row_count and (" " in cell or not any(map(str.isdigit, cell))))

    def is_new_id(self, cell: str) -> bool:
        """Return whether this is a column of ids, and `cell` continues it. A legend's “0” or “1” does not."""
        if self.id_count < self.row_count or cell in self.value_counts:
            return False
        if self.number_count == self.row_count:
            return cell.isdecimal() and int(cell) > self.max
        return " " not in cell and any(map(str.isdigit, cell)) and any(map(str.isalpha, cell))

    def is_statistic(self, cell: str) -> bool:
        """Return whether `cell` is a number that cannot be one of this column's labels."""
        number = _parse_number(cell)
        if number is None or cell in self.value_counts or not self.is_categorical:
            return False
        if not self.number_count:
            return True
        if number == self.sum and number > self.max + 1:
            return True
        is_mean = not (number.is_integer() or self.has_fractions)
        return self.row_count > 3 and (is_mean or number > 2 * self.max + 1)


class _TableBody:
    def __init__(self, column_count: int, *, is_matrix: bool) -> None:
        """In a matrix, the columns share their labels, and none of them needs to have a value in every row."""
        self.is_matrix = is_matrix
        self.columns = [_ColumnType() for _ in range(min(column_count, MAX_PROFILED_COLUMNS))]

    def add_row(self, cells: Sequence[str]) -> None:
        for column, cell in self._pair_cells(cells):
            column.add_cell(cell)

    def starts_footer(self, cells: Sequence[str]) -> bool:
        pairs = self._pair_cells(cells)
        filled_pairs = [(column, cell) for column, cell in pairs if cell]
        if not (filled_pairs and self.columns[0].row_count):
            return False
        title_column, title = filled_pairs[0]
        lacking_count = sum(column.lacks_identity(cell) for column, cell in pairs)
        lacks_identity = lacking_count > 0
        statistic_count = sum(column.is_statistic(cell) for column, cell in filled_pairs)
        has_only_numbers = all(NUMBER_PATTERN.fullmatch(cell) for _, cell in filled_pairs[1:])
        has_labels = any(column.is_categorical and cell in column.value_counts for column, cell in filled_pairs)
        if TOTAL_PATTERN.fullmatch(title) and has_only_numbers and title_column.sentence_count:
            return True
        if SUMMARY_PATTERN.fullmatch(title) and has_only_numbers and (lacks_identity or statistic_count):
            return True
        if self.is_matrix and (has_labels or self._is_matrix_row([cell for _, cell in filled_pairs])):
            return False
        if not statistic_count and self._is_next_item(pairs):
            return False
        if has_labels:
            # Without both an id and a text, these are labels in a summary or a legend, unless they fill the row.
            return lacking_count > 1 and any(cell not in column.value_counts for column, cell in filled_pairs)
        is_label = self._is_label(title)
        if statistic_count:
            has_no_id = not title.isdecimal() or statistic_count == len(filled_pairs)
            return has_only_numbers and (lacks_identity or is_label or (statistic_count > 1 and has_no_id))
        definition = DEFINITION_PATTERN.match(title)
        if LEGEND_PATTERN.fullmatch(title) or (definition and self._is_label(definition[1])):
            return lacks_identity or (len(filled_pairs) == 1 and self._always_has_labels())
        is_note = title_column.lacks_identity(title) and len(filled_pairs) == 1 and len(self.columns) > 1
        return is_note or lacking_count > 1 or (is_label and lacks_identity and not title.isdecimal())

    def is_data_row(self, cells: Sequence[str]) -> bool:
        pairs = self._pair_cells(cells)
        if any(column.lacks_identity(cell) or column.is_statistic(cell) for column, cell in pairs):
            return False
        label_pairs = [(column, cell) for column, cell in pairs if column.is_categorical]
        if not label_pairs:
            return all(cell for column, cell in pairs if column.filled_count)
        return any(cell in column.value_counts for column, cell in label_pairs) and not self.starts_footer(cells)

    def _is_next_item(self, pairs: Sequence[tuple[_ColumnType, str]]) -> bool:
        """Return whether the row has a new id like those above it, and content that is no legend or summary.

        Such a row is an item even if it leaves other columns empty that have been filled so far.
        """
        (id_column, item_id), *other_pairs = pairs
        if not id_column.is_new_id(item_id):
            return False
        content = next((cell for _, cell in other_pairs if cell), "")
        definition = DEFINITION_PATTERN.match(content)
        if (
            LEGEND_PATTERN.fullmatch(content)
            or SUMMARY_PATTERN.fullmatch(content)
            or (definition and self._is_label(definition[1]))
        ):
            return False
        # One is enough, because labels of several words look like texts too.
        texts = [cell for column, cell in other_pairs if column.sentence_count == column.row_count]
        return any(texts) if texts else bool(content)

    def _is_matrix_row(self, filled_cells: Sequence[str]) -> bool:
        """Return whether at least half of `filled_cells` occur in some column, or are a name and new labels."""
        is_legend = LEGEND_PATTERN.fullmatch(filled_cells[0]) or self._is_label(filled_cells[0])
        if all(re.fullmatch(r"[\w-]+", cell) for cell in filled_cells) and (len(filled_cells) == 1 or not is_legend):
            return True
        label_count = sum(any(cell in column.value_counts for column in self.columns) for cell in filled_cells)
        return 2 * label_count >= len(filled_cells)

    def _is_label(self, cell: str) -> bool:
        return any(column.is_categorical and cell in column.value_counts for column in self.columns)

    def _always_has_labels(self) -> bool:
        return any(column.is_categorical and column.filled_count == column.row_count for column in self.columns)

    def _pair_cells(self, cells: Sequence[str]) -> list[tuple[_ColumnType, str]]:
        texts = [cell.strip()[:200].casefold() for cell in cells[: len(self.columns)]]
        texts += [""] * (len(self.columns) - len(texts))
        return [
            (column, "" if text in MISSING_VALUES else text) for column, text in zip(self.columns, texts, strict=True)
        ]


def _parse_number(cell: str) -> float | None:
    return float(cell.rstrip(" %").replace(",", ".")) if NUMBER_PATTERN.fullmatch(cell) else None


def skip_footer(
    corpus: Corpus, rows: Iterator[LocatedCells], column_count: int, *, is_matrix: bool
) -> Iterator[LocatedCells]:
    """Yield `rows` except the footer, which `corpus.skipped_counts` reports."""
    body = _TableBody(column_count, is_matrix=is_matrix)
    pending_rows: deque[LocatedCells] = deque()
    character_count = 0
    for row in rows:
        pending_rows.append(row)
        character_count += sum(map(len, row[1]))
        if len(pending_rows) >= MAX_FOOTER_ROWS or character_count > MAX_BUFFERED_CHARACTERS:
            break
    # From here the buffer keeps its length, so a row is yielded only if it is far from the end.
    for index, row in enumerate(rows):
        pending_rows.append(row)
        if index < HEAD_ROW_COUNT:
            body.add_row(pending_rows[0][1])
        yield pending_rows.popleft()

    footer_start = _find_footer_start(corpus, body, pending_rows)
    yield from islice(pending_rows, footer_start)
    if footer_start is not None:
        description = f"Rows of totals or notes in {corpus.full_name}, from {pending_rows[footer_start][0]}"
        corpus.skipped_counts[description] += len(pending_rows) - footer_start


def _find_footer_start(corpus: Corpus, body: _TableBody, rows: Sequence[LocatedCells]) -> int | None:
    """Return the index of the first row that starts a footer and that no data row follows."""
    footer_start = None
    for index, (_, cells) in enumerate(rows):
        if footer_start is None and body.starts_footer(cells):
            footer_start = index
        elif footer_start is None:
            body.add_row(cells)
        elif body.is_data_row(cells):
            location, first_cells = rows[footer_start]
            title = next(cell.strip() for cell in first_cells if cell.strip())
            if TOTAL_PATTERN.fullmatch(title.casefold()):
                corpus.add_problem(location, f"“{title}” looks like a row of totals inside the table. Remove it.")
            footer_start = None
    return footer_start
