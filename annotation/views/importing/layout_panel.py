"""The view model of the preview's layout panel, and of the counts that show a layout's effect."""

from functools import cached_property
from typing import NamedTuple

from annotation.formats.corpus import Corpus
from annotation.views.importing.choices import MenuOption
from annotation.views.importing.layouts import ANSWER_ROLES, LAYOUTS, LAYOUTS_BY_KEY, Layout, find_layout
from annotation.workflow.importing.plan import ImportPlan

MAX_ROW_TITLE_LENGTH = 70


class FileCounts(NamedTuple):
    """What the files hold, whether or not it is already stored."""

    item_count: int
    judgment_count: int
    annotator_count: int
    anonymous_count: int

    @property
    def judgments_per_item(self) -> float:
        return self.judgment_count / max(self.item_count, 1)


def count_file_contents(plan: ImportPlan) -> FileCounts:
    annotators = [planned for planned in plan.annotator_plan.planned_annotators if planned.judgment_count]
    item_indexes = {index for indexes in plan.item_plan.indexes_by_corpus.values() for index in indexes}
    return FileCounts(
        item_count=len(item_indexes),
        judgment_count=sum(len(corpus.judgments) for corpus in plan.corpora) - plan.report.blank_answers,
        annotator_count=sum(not annotator.is_anonymous for annotator in annotators),
        anonymous_count=sum(annotator.judgment_count for annotator in annotators if annotator.is_anonymous),
    )


class LayoutPanel:
    layouts = LAYOUTS

    def __init__(self, plan: ImportPlan, picked_key: str) -> None:
        """`picked_key` is the layout whose picture this request clicked, or ""."""
        self.plan = plan
        self.options = plan.options
        self.picked_layout = LAYOUTS_BY_KEY.get(picked_key)

    @cached_property
    def current_layout(self) -> Layout | None:
        return find_layout(self.plan.corpora, is_transposed=self.options.transpose)

    @property
    def selected_layout(self) -> Layout | None:
        return self.picked_layout or self.current_layout

    @property
    def has_no_matching_column(self) -> bool:
        return self.picked_layout not in (None, self.current_layout)

    @property
    def is_applicable(self) -> bool:
        """False if every file was read by a reader with a fixed layout, such as LeWiDi's or another tool's."""
        corpora = self.plan.corpora
        return self._is_customized or any(not corpus.has_fixed_layout for corpus in corpora)

    @property
    def is_open(self) -> bool:
        return self._is_customized or any(corpus.problems for corpus in self.plan.corpora)

    @property
    def title(self) -> str:
        if self.current_layout:
            return self.current_layout.title
        return next((corpus.layout for corpus in self.plan.corpora if corpus.layout), "Not recognised")

    @property
    def pattern(self) -> str:
        return next((pattern for pattern, _ in self.options.column_patterns), "")

    @property
    def pattern_field(self) -> str:
        """A submitted pattern keeps its field even if it matches no column, so that it can be corrected."""
        for _, role in self.options.column_patterns:
            return role.replace("-", "_")
        return self.selected_layout.pattern_field if self.selected_layout else ""

    @cached_property
    def table(self) -> Corpus | None:
        """The first CSV file or sheet."""
        return next((corpus for corpus in self.plan.corpora if corpus.first_rows), None)

    @property
    def header_description(self) -> str:
        if self.table is None:
            return ""
        return f"header in row {self.table.header_row}" if self.table.header_row else "no header"

    @property
    def header_options(self) -> list[MenuOption]:
        assert self.table
        selected_row = self.options.header_row
        titles = {number: f"Row {number}: {_format_cells(cells)}" for number, cells in self.table.first_rows.items()}
        titles[0] = "No header"
        if selected_row is not None:
            titles.setdefault(selected_row, f"Row {selected_row}")
        # The first option submits no choice. Without a selection, it names the row that was detected.
        default_title = "Automatic"
        if selected_row is None:
            default_title = f"Automatic · {titles.get(self.table.header_row, '')}"
        options = [MenuOption("", default_title, selected_row is None)]
        return options + [MenuOption(str(number), titles[number], number == selected_row) for number in sorted(titles)]

    @property
    def _is_customized(self) -> bool:
        options = self.options
        has_layout_role = not ANSWER_ROLES.isdisjoint(options.columns.values())
        has_header_row = options.header_row is not None
        return bool(self.picked_layout or options.transpose or self.pattern or has_layout_role or has_header_row)


def _format_cells(cells: list[str]) -> str:
    text = " · ".join(filter(None, map(str.strip, cells)))
    return text if len(text) <= MAX_ROW_TITLE_LENGTH else f"{text[:MAX_ROW_TITLE_LENGTH]}…"
