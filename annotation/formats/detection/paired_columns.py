"""Detect the columns that name the annotator of each wide column, as in “worker1, label1, worker2, label2”."""

import re
from collections.abc import Sequence
from dataclasses import replace

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection.repeated_rows import has_annotator_name
from annotation.formats.detection.sample import ColumnProfile, TableSample
from annotation.formats.detection.sibling_columns import METADATA_NAME_WORDS, SUMMARY_NAME_WORDS
from annotation.formats.options import ColumnRole

MIN_DISTINCT_ROW_SHARE = 0.95
MIN_ROW_COUNT = 4


def infer_paired_annotators(sample: TableSample, assignment: ColumnAssignment) -> ColumnAssignment:
    """Return `assignment` with an annotator column for each wide column, if both the names and the data fit."""
    wide_columns = assignment.by_role[ColumnRole.WIDE]
    if len(wide_columns) < 2 or assignment.by_role[ColumnRole.ANNOTATOR] or assignment.options.transpose:
        return assignment
    wide_numbers = [re.findall("[0-9]+", column) for column in assignment.header if column in wide_columns]
    profiles = [
        profile
        for profile in sample.get_profiles(list(assignment.unassigned))
        if has_annotator_name(profile)
        and profile.name_words.isdisjoint(SUMMARY_NAME_WORDS | METADATA_NAME_WORDS - {"id"})
        and re.findall("[0-9]+", profile.name) in wide_numbers
    ]
    if [re.findall("[0-9]+", profile.name) for profile in profiles] != wide_numbers:
        return assignment
    # Columns such as “rater1_age” describe the annotator that “rater1” already names.
    if any(map(has_annotator_name, sample.get_profiles(wide_columns))) and not _have_id_names(profiles):
        return assignment
    if not _hold_annotator_names(profiles):
        return assignment
    roles = dict.fromkeys(wide_columns, ColumnRole.WIDE) | {profile.name: ColumnRole.ANNOTATOR for profile in profiles}
    return ColumnAssignment(assignment.header, replace(assignment.options, columns=assignment.options.columns | roles))


def _have_id_names(profiles: Sequence[ColumnProfile]) -> bool:
    return all(profile.name_words & {"id", "name"} for profile in profiles)


def _hold_annotator_names(profiles: Sequence[ColumnProfile]) -> bool:
    """Unlike labels, names do not repeat within a row."""
    rows = [list(filter(None, row)) for row in zip(*(profile.values for profile in profiles), strict=True)]
    are_distinct = [len(set(row)) == len(row) for row in rows if len(row) > 1]
    if len(are_distinct) < MIN_ROW_COUNT or any(profile.has_sentences for profile in profiles):
        return False
    return sum(are_distinct) >= MIN_DISTINCT_ROW_SHARE * len(are_distinct)
