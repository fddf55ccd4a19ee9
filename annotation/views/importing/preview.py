"""The view model of the preview page, built from an `ImportPlan`."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.views.importing.choices import (
    COLUMN_ROLE_TITLES,
    MenuOption,
    SubmittedChoice,
    build_submitted_choice,
    encode_choice,
)
from annotation.views.importing.layout_panel import FileCounts, LayoutPanel, count_file_contents
from annotation.views.importing.suggestions import Suggestion, list_suggestions
from annotation.views.message_rendering import format_control_title, render_for_page
from annotation.workflow.importing.annotators import PlannedAnnotator
from annotation.workflow.importing.errors import ImportErrorGroup
from annotation.workflow.importing.labels import LabelSpelling
from annotation.workflow.importing.plan import ImportPlan
from annotation.workflow.items.cards import ItemCard
from annotation.workflow.items.item_context import ItemContext
from taxonomy.guideline import Shape
from taxonomy.normalization import normalize_name

# Each is a form field, and Django accepts at most 1,000 fields in a request.
MAX_COLUMNS = 300
MAX_SPELLINGS = 60
MAX_ANNOTATORS = 24

MAX_INLINE_LOCATIONS = 8
MAX_SAMPLE_ANSWERS = 8


class ProblemOccurrence(NamedTuple):
    """The locations of a problem in one file."""

    file_name: str
    locations: str
    # If there are too many locations to list inline, the summary of the element that collapses them. Otherwise "".
    collapsed_summary: str


class SuggestionButton(NamedTuple):
    value: str
    title: str


class PreviewProblem(NamedTuple):
    message: str
    occurrences: list[ProblemOccurrence]
    buttons: list[SuggestionButton]


class MenuRow(NamedTuple):
    """A table row for a column or a spelling, with the menu that sets its meaning."""

    element_id: str
    name: str
    description: str
    options: list[MenuOption]
    needs_attention: bool = False


class ColumnMenuTable(NamedTuple):
    """The columns of a group of files that have the same layout and column names."""

    file_names: list[str]
    layout: str
    rows: list[MenuRow]
    hidden_count: int


class AnnotatorCheckbox(NamedTuple):
    name: str
    judgment_count: int
    is_model: bool
    is_locked: bool

    @property
    def value(self) -> str:
        return encode_choice(self.name, "model")


class AnswerCount(NamedTuple):
    answer: str
    judgment_count: int


class SampleItem(NamedTuple):
    key: str
    card: ItemCard
    answer_counts: list[AnswerCount]
    # The packed final label from the files, or "".
    final_label: str


class ImportPreview:
    def __init__(self, plan: ImportPlan, picked_layout: str = "") -> None:
        self.plan = plan
        self.layout_panel = LayoutPanel(plan, picked_layout)
        self.report = plan.report
        self.guideline = plan.label_plan.guideline

    @cached_property
    def counts(self) -> FileCounts:
        return count_file_contents(self.plan)

    @property
    def unlisted_choices(self) -> list[SubmittedChoice]:
        """The choices for columns that have no menu, such as those of a refused file. They must not be lost."""
        names_with_menu = {row.name for table in self.tables for row in table.rows}
        columns = self.plan.options.columns
        return [
            build_submitted_choice("column", name, columns[name]) for name in columns if name not in names_with_menu
        ]

    @property
    def shape_title(self) -> str:
        return dict(Shape.get_choices())[self.guideline.shape] if self.guideline else ""

    @cached_property
    def problems(self) -> list[PreviewProblem]:
        """The plan's errors, grouped by message across files."""
        occurrences_by_message: dict[str, list[ProblemOccurrence]] = {}
        for group in self.plan.errors.list_groups():
            occurrences_by_message.setdefault(group.message, []).append(_build_occurrence(group))
        return [
            PreviewProblem(render_for_page(message), occurrences, self._build_buttons(message))
            for message, occurrences in occurrences_by_message.items()
        ]

    @property
    def problem_count(self) -> int:
        return len(self.problems)

    @property
    def unlisted_problem_count(self) -> int:
        errors = self.plan.errors
        return errors.error_count - sum(group.occurrence_count for group in errors.list_groups())

    @property
    def notes(self) -> list[str]:
        return [render_for_page(note) for note in self.report.format_notes(with_labels=False)]

    @property
    def scale_suggestion(self) -> str:
        """The value of the button that makes the layer a scale, or "" if the labels do not suggest one."""
        return Suggestion([], [("shape", Shape.SCALE)]).value if self.report.may_be_scale else ""

    @cached_property
    def tables(self) -> list[ColumnMenuTable]:
        corpora_by_structure: dict[tuple[str, ...], list[Corpus]] = {}
        for corpus in self.plan.corpora:
            if corpus.column_roles or corpus.layout:
                corpora_by_structure.setdefault((corpus.layout, *corpus.column_roles), []).append(corpus)
        tables = []
        # A choice applies to the column of that name in every file, so each name gets only one menu.
        names_with_menu: set[str] = set()
        for table_number, corpora in enumerate(corpora_by_structure.values(), 1):
            corpus = corpora[0]
            columns = [column for column in corpus.column_roles if normalize_name(column) not in names_with_menu]
            max_row_count = max(MAX_COLUMNS - len(names_with_menu), 0)
            rows = [
                self._build_column_row(f"column-{table_number}-{row_number}", corpus, column)
                for row_number, column in enumerate(columns[:max_row_count], 1)
            ]
            names_with_menu.update(normalize_name(row.name) for row in rows)
            file_names = [corpus.full_name for corpus in corpora]
            tables.append(ColumnMenuTable(file_names, corpus.layout, rows, hidden_count=len(columns) - len(rows)))
        return tables

    @cached_property
    def spellings(self) -> list[MenuRow]:
        label_plan = self.plan.label_plan
        # Unknown spellings first. The order ignores the user's matches, so that a row does not move once matched.
        spellings = sorted(
            label_plan.list_spellings(), key=lambda spelling: label_plan.get_default_match(spelling.text) is not None
        )[:MAX_SPELLINGS]
        if self.guideline:
            names_by_key = {label.key: label.name for label in self.guideline.active_labels}
        else:
            names_by_key = {spelling.text: spelling.text for spelling in spellings}
        return [
            self._build_spelling_row(f"match-{row_number}", spelling, names_by_key)
            for row_number, spelling in enumerate(spellings, 1)
        ]

    @property
    def hidden_spelling_count(self) -> int:
        return len(self.plan.label_plan.spelling_counts) - len(self.spellings)

    @cached_property
    def annotators(self) -> list[AnnotatorCheckbox]:
        checked_names = set(self.plan.annotator_plan.model_names.values())
        checkboxes = []
        for rank, annotator in enumerate(self._list_file_annotators()):
            if rank < MAX_ANNOTATORS or annotator.name in checked_names:
                is_locked = bool(annotator.pk) or self.plan.options.by_model
                checkboxes.append(
                    AnnotatorCheckbox(annotator.name, annotator.judgment_count, annotator.is_model, is_locked)
                )
        # A checked name that no longer matches an annotator still needs a checkbox, so that it can be unchecked.
        unmatched_names = checked_names - {checkbox.name for checkbox in checkboxes}
        for name in sorted(unmatched_names):
            checkboxes.append(AnnotatorCheckbox(name, judgment_count=0, is_model=True, is_locked=False))
        return checkboxes

    @property
    def hidden_annotator_count(self) -> int:
        return max(len(self._list_file_annotators()) - MAX_ANNOTATORS, 0)

    @property
    def samples(self) -> list[SampleItem]:
        samples = []
        for item_index, item in enumerate(self.plan.item_plan.preview_items):
            context_text = item.context_fields.context
            context = ItemContext(before=[context_text], after=[], is_from_file=False) if context_text else None
            counts = Counter(answer for answer in self.plan.judgment_plan.preview_answers[item_index] if answer)
            final_label = self.plan.decision_plan.final_labels.get(item_index)
            samples.append(
                SampleItem(
                    key=item.key,
                    card=ItemCard(item_id=0, texts=item.texts, context=context),
                    answer_counts=[AnswerCount(*pair) for pair in counts.most_common(MAX_SAMPLE_ANSWERS)],
                    final_label=final_label.answer if final_label else "",
                )
            )
        return samples

    def _build_buttons(self, message: str) -> list[SuggestionButton]:
        header = list(dict.fromkeys(column for corpus in self.plan.corpora for column in corpus.column_roles))
        suggestions = list_suggestions(message, header)
        if len(suggestions) == 1:
            return [SuggestionButton(suggestions[0].value, "Apply this")]
        return [
            SuggestionButton(suggestion.value, f"Apply {format_control_title(suggestion.options[-1])}")
            for suggestion in suggestions
        ]

    def _list_file_annotators(self) -> list[PlannedAnnotator]:
        """Return the annotators that have judgments in the files, in descending order of judgment count."""
        annotators = [planned for planned in self.plan.annotator_plan.planned_annotators if planned.judgment_count]
        annotators = [annotator for annotator in annotators if not annotator.is_anonymous]
        return sorted(annotators, key=lambda annotator: -annotator.judgment_count)

    def _build_column_row(self, element_id: str, corpus: Corpus, column: str) -> MenuRow:
        selected_role = self.plan.options.columns.get(column)
        current_role = corpus.column_roles[column]
        # The first option submits no choice. Without a selection, it represents the detected role.
        default_title = "Automatic" if selected_role else COLUMN_ROLE_TITLES[current_role]
        options = [MenuOption("", default_title, is_selected=not selected_role)]
        for role, title in COLUMN_ROLE_TITLES.items():
            # Choosing the detected role confirms it, which overrides a check that refused the file.
            if selected_role or role != current_role or corpus.problems:
                options.append(MenuOption(encode_choice(column, role), title, is_selected=role == selected_role))
        sample_values = [value for value in corpus.sample_values[column] if value != ANONYMOUS_ANNOTATOR]
        return MenuRow(element_id, column, " · ".join(sample_values), options)

    def _build_spelling_row(self, element_id: str, spelling: LabelSpelling, names_by_key: dict[str, str]) -> MenuRow:
        label_plan = self.plan.label_plan
        selected_key = label_plan.label_overrides.get(normalize_name(spelling.text))
        default_key = label_plan.get_default_match(spelling.text)
        default_title = "Choose…" if default_key is None else names_by_key.get(default_key, default_key)
        options = [MenuOption("", default_title, is_selected=selected_key is None)]
        for key, name in names_by_key.items():
            if key != default_key:
                options.append(MenuOption(encode_choice(spelling.text, key), name, is_selected=key == selected_key))
        if label_plan.is_ambiguous(spelling.text) and spelling.text not in names_by_key:
            options.append(MenuOption(encode_choice(spelling.text, spelling.text), spelling.text, is_selected=False))
        options.append(MenuOption(encode_choice(spelling.text, ""), "No answer", is_selected=selected_key == ""))
        description = f"{spelling.occurrence_count:,}"
        return MenuRow(element_id, spelling.text, description, options, needs_attention=spelling.key is None)


def _build_occurrence(group: ImportErrorGroup) -> ProblemOccurrence:
    collapsed_summary = ""
    if group.locations and group.occurrence_count > MAX_INLINE_LOCATIONS:
        collapsed_summary = f"{group.file_name}: {group.locations[0]} and {group.occurrence_count - 1:,} more"
    return ProblemOccurrence(group.file_name, group.format_locations(), collapsed_summary)
