"""Recommend columns for the label, the text or the id, if no column has a recognized name."""

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection.advice import format_column_names, format_options, suggest_item_options
from annotation.formats.detection.sample import TableSample
from annotation.formats.detection.sibling_columns import SUMMARY_NAME_WORDS
from annotation.formats.options import ColumnRole
from taxonomy.errors import Message, OptionName, UserError

MIN_ROW_COUNT = 4
ANSWER_ROLES = (ColumnRole.LABEL, ColumnRole.WIDE, ColumnRole.VOTES, ColumnRole.COUNTS, ColumnRole.ONE_HOT)


def check_missing_roles(sample: TableSample, assignment: ColumnAssignment) -> None:
    """Raise `UserError` if a required role has no column and the data shows which column it should have."""
    annotator_column = assignment.get_first_column(ColumnRole.ANNOTATOR)
    if len(sample.rows) < MIN_ROW_COUNT or assignment.options.transpose:
        return
    if annotator_column and assignment.is_annotator_table:
        annotators = sample.get_profile(annotator_column)
        if len(annotators.value_counts) > annotators.filled_count / 2:
            return
    has_answers = any(assignment.by_role[role] for role in (*ANSWER_ROLES, ColumnRole.FINAL))
    options = suggest_item_options(sample, assignment, [])
    if annotator_column and not has_answers:
        _check_label_column(sample, assignment, annotator_column, options)
    elif options and not (assignment.by_role[ColumnRole.TEXT] or (assignment.by_role[ColumnRole.ID] and has_answers)):
        raise UserError(
            Message(
                "missing_text",
                "No column is named as a text or an id. Import with $options.",
                options=format_options(options),
            )
        )


def _check_label_column(
    sample: TableSample, assignment: ColumnAssignment, annotator_column: str, item_options: list[OptionName]
) -> None:
    """A label varies within an item and within an annotator, unlike their attributes."""
    item_columns = [option.value or "" for option in item_options]
    key_columns = assignment.by_role[ColumnRole.ID] or item_columns or assignment.by_role[ColumnRole.TEXT]
    keys = [profile for profile in sample.get_profiles([annotator_column, *key_columns[:1]]) if not profile.is_unique]
    candidates = [
        profile.name
        for profile in sample.get_field_profiles(assignment.unassigned)
        if profile.is_categorical
        and profile.name not in item_columns
        and not (profile.is_unique or profile.name_words & SUMMARY_NAME_WORDS)
        and not any(key.determines(profile) for key in keys)
    ]
    if len(candidates) == 1:
        options = format_options([*item_options, OptionName("label", candidates[0])])
        raise UserError(Message("missing_label", "No column holds the labels. Import with $options.", options=options))
    if candidates:
        raise UserError(
            Message(
                "ambiguous_label",
                "No column holds the labels. Choose one of $names, and import with $options.",
                names=format_column_names(candidates),
                options=format_options([*item_options, OptionName("label")]),
            )
        )
