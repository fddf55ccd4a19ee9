"""Detect a table with a row per judgment whose annotator column or id column has no recognized name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from annotation.formats.columns import DEFAULT_ACCOUNT_NAMES, ColumnAssignment
from annotation.formats.detection.advice import (
    ID_NAME_WORDS,
    find_shared_id_column,
    find_text_columns,
    format_options,
    suggest_item_options,
)
from annotation.formats.detection.sample import ColumnProfile, SampleRecord, TableSample
from annotation.formats.options import ColumnRole
from taxonomy.errors import Message, OptionName, UserError

ANNOTATOR_NAME_WORDS = {
    *("annotator", "rater", "coder", "worker", "judge", "labeler", "labeller", "assessor", "evaluator", "turker"),
    *("participant", "respondent", "contributor"),
}
# These also name the author of a text.
USER_NAME_WORDS = {"user", "username", "userid", "uid", "login", "email", "name", "by", "who", "person", "reviewer"}
# The share of the rows that must repeat a text. Corpora have some duplicate texts, but no duplicate ids.
MIN_REPEATED_TEXT_SHARE = 0.3
MIN_REPEATED_KEY_COUNT = 2
ROW_PER_ITEM_ROLES = (ColumnRole.WIDE, ColumnRole.VOTES, ColumnRole.COUNTS)


def has_annotator_name(profile: ColumnProfile) -> bool:
    return bool(profile.name_words & ANNOTATOR_NAME_WORDS)


def may_name_annotators(profile: ColumnProfile) -> bool:
    has_name = has_annotator_name(profile) or not profile.name_words.isdisjoint({"user", "username", "userid"})
    return has_name and not profile.is_unique


def infer_judgment_keys(sample: TableSample, assignment: ColumnAssignment) -> ColumnAssignment:
    """Return `assignment` with the annotator and id columns for which both the name and the data give evidence."""
    if any(assignment.by_role[role] for role in ROW_PER_ITEM_ROLES):
        return assignment
    if assignment.options.annotator_per_file:
        return _ignore_default_account(sample, assignment)
    options = assignment.options
    id_column = assignment.get_first_column(ColumnRole.ID)
    text_columns = assignment.by_role[ColumnRole.TEXT]
    annotator_column = assignment.get_first_column(ColumnRole.ANNOTATOR)
    if not annotator_column:
        groups = _group_repeated_rows(sample, [id_column] if id_column else text_columns)
        candidate = _find_annotator_column(sample, assignment, groups)
        if not (candidate and may_name_annotators(candidate) and _has_many_repeats(sample, groups)):
            return assignment
        if candidate.name not in assignment.header:
            return assignment
        annotator_column = candidate.name
        options = replace(options, annotator=annotator_column)
    if not id_column:
        columns = [*assignment.unassigned, *assignment.by_role[ColumnRole.DOCUMENT]]
        profiles = [
            profile
            for profile in sample.get_profiles(columns)
            if profile.name != annotator_column and profile.name_words & ID_NAME_WORDS
        ]
        id_column = find_shared_id_column(sample, profiles, text_columns, annotator_column) if text_columns else ""
        if not id_column:
            return assignment
        options = replace(options, id=id_column)
    return assignment if options is assignment.options else ColumnAssignment(assignment.header, options)


def _ignore_default_account(sample: TableSample, assignment: ColumnAssignment) -> ColumnAssignment:
    """An annotator column that always says “1” or “admin” must not take precedence over the file's name."""
    options = assignment.options
    column = assignment.get_first_column(ColumnRole.ANNOTATOR)
    if not column or any(role == ColumnRole.ANNOTATOR for _, role in options.named_columns):
        return assignment
    names = sample.get_profile(column).value_counts.keys()
    if len(names) > 1 or not names <= DEFAULT_ACCOUNT_NAMES:
        return assignment
    return ColumnAssignment(assignment.header, replace(options, columns=options.columns | {column: ColumnRole.IGNORE}))


class RepeatedRowCheck:
    """A file that is sorted by annotator repeats an item much later, so the sample grows as the file is read."""

    def __init__(self, assignment: ColumnAssignment, first_records: Sequence[SampleRecord]) -> None:
        self.assignment = assignment
        self.first_records = first_records
        self.later_records: list[SampleRecord] = []
        self.id_column = assignment.get_first_column(ColumnRole.ID)
        self.text_columns = assignment.by_role[ColumnRole.TEXT]
        self.annotator_column = assignment.get_first_column(ColumnRole.ANNOTATOR)
        options = assignment.options
        is_id_explicit = any(role == ColumnRole.ID for _, role in options.named_columns)
        self.checks_texts = bool(self.text_columns) and not (is_id_explicit and self.id_column)
        self.is_enabled = not (
            any(assignment.by_role[role] for role in ROW_PER_ITEM_ROLES)
            or options.annotator_per_file
            or (self.annotator_column and not self.checks_texts)
        )

    def observe_records(self, records: Iterator[SampleRecord]) -> Iterator[SampleRecord]:
        """Pass `records` through, and sample those that repeat the text, or else the id, of a first record."""
        key_column = next(iter(self.text_columns), self.id_column)
        if not (self.is_enabled and key_column):
            return records
        return self._iterate_and_sample(records, key_column)

    def _iterate_and_sample(self, records: Iterable[SampleRecord], key_column: str) -> Iterator[SampleRecord]:
        first_keys = {str(row.get(key_column)) for _, row in self.first_records}
        for record in records:
            if str(record[1].get(key_column)) in first_keys and len(self.later_records) < len(self.first_records):
                self.later_records.append(record)
            yield record

    def check_sample(self, sample: TableSample) -> None:
        if not self.is_enabled:
            return
        id_groups = _group_repeated_rows(sample, [self.id_column] if self.id_column else [])
        if len(id_groups) >= MIN_REPEATED_KEY_COUNT:
            if not self.annotator_column:
                self._check_annotator_column(sample, id_groups, [self.id_column or ""])
            return
        text_columns = self.text_columns
        if not (text_columns or self.id_column):
            profiles = sample.get_field_profiles(self.assignment.unassigned)
            text_columns = find_text_columns(profiles, has_repeated_items=True)
            # Without sentences, the first column is the likeliest id.
            if not text_columns and not self.annotator_column and 1 < len(profiles) <= 3:
                self._check_first_column(sample, profiles[0].name)
        elif not self.checks_texts:
            return
        text_groups = _group_repeated_rows(sample, text_columns)
        if not self.annotator_column:
            self._check_annotator_column(sample, text_groups, text_columns)
        elif self.id_column and _has_many_repeats(sample, text_groups):
            # The ids may number the judgments rather than the items.
            annotators = sample.get_profile(self.annotator_column)
            if _distinguishes_rows(annotators, text_groups):
                raise self._build_error(sample, text_columns, self.annotator_column)

    def build_sample(self) -> TableSample:
        return TableSample(self.assignment.header, [*self.first_records, *self.later_records])

    def _check_annotator_column(self, sample: TableSample, groups: list[list[int]], key_columns: list[str]) -> None:
        candidate = _find_annotator_column(sample, self.assignment, groups)
        if candidate is None:
            self._check_anonymous_rows(sample, groups, key_columns)
            return
        has_repeated_labels = key_columns == [self.id_column] and bool(self.assignment.label_columns)
        if has_repeated_labels or has_annotator_name(candidate) or _has_many_repeats(sample, groups):
            raise self._build_error(sample, key_columns, candidate.name)

    def _check_first_column(self, sample: TableSample, column: str) -> None:
        groups = _group_repeated_rows(sample, [column])
        candidate = _find_annotator_column(sample, self.assignment, groups)
        if candidate and sum(map(len, groups)) > 0.9 * len(sample.rows):
            raise self._build_error(sample, [column], candidate.name)

    def _check_anonymous_rows(self, sample: TableSample, groups: list[list[int]], key_columns: list[str]) -> None:
        """Raise if most rows repeat an item, with labels that differ, and no column tells the rows apart."""
        labels = sample.get_profiles(self.assignment.label_columns)
        if len(labels) != 1 or not _has_many_repeats(sample, groups):
            return
        if (
            sum(len({labels[0].values[index] for index in group} - {""}) > 1 for group in groups)
            < MIN_REPEATED_KEY_COUNT
        ):
            return
        if len(groups) > 2 and all(len({labels[0].values[index] for index in group}) == len(group) for group in groups):
            raise UserError(
                Message(
                    "row_per_label",
                    "Rows repeat “$key_name” once for each of its labels. Give each item one row, with a column of"
                    " vote counts for each label and $counts, or with its labels joined by “|” and $shape.",
                    key_name=key_columns[0],
                    counts=OptionName("counts"),
                    shape=OptionName("shape", "set"),
                )
            )
        options = [OptionName("votes", labels[0].name)]
        if key_columns != [self.id_column]:
            options.insert(0, OptionName("id", key_columns[0]))
        raise UserError(
            Message(
                "anonymous_rows",
                "Rows repeat “$key_name” with different labels, and no column names an annotator."
                " Import them as anonymous votes with $options. If one person repeated them, use $override.",
                key_name=key_columns[0],
                options=format_options(options),
                override=OptionName("annotator_per_file"),
            )
        )

    def _build_error(self, sample: TableSample, key_columns: Sequence[str], annotator_column: str) -> UserError:
        options = [] if self.annotator_column else [OptionName("annotator", annotator_column)]
        if key_columns != [self.id_column]:
            profiles = sample.get_field_profiles(self.assignment.unassigned)
            profiles = [profile for profile in profiles if profile.name not in (*key_columns, annotator_column)]
            id_column = find_shared_id_column(sample, profiles, key_columns, annotator_column) or key_columns[0]
            text_options = [
                OptionName("text", profile.name)
                for profile in sample.get_profiles(key_columns)
                if profile.has_sentences and profile.name not in self.text_columns
            ]
            options = [OptionName("id", id_column), *text_options, *options]
        else:
            options = suggest_item_options(sample, self.assignment, [], annotator_column) + options
        override = OptionName("column", f"{annotator_column}={ColumnRole.OTHER}")
        if self.annotator_column:
            override = OptionName("id", self.id_column)
        return UserError(
            Message(
                "repeated_items",
                "Rows repeat “$key_name” with different values of “$annotator_name”, as several people's judgments do."
                " Import with $options. If they are not, use $override.",
                key_name=key_columns[0],
                annotator_name=annotator_column,
                options=format_options(options),
                override=override,
            )
        )


def _group_repeated_rows(sample: TableSample, key_columns: Sequence[str]) -> list[list[int]]:
    """Return the row indexes of each key that occurs more than once."""
    indexes_by_key = defaultdict(list)
    for index, key in enumerate(zip(*(profile.values for profile in sample.get_profiles(key_columns)), strict=True)):
        if any(key):
            indexes_by_key[key].append(index)
    return [indexes for indexes in indexes_by_key.values() if len(indexes) > 1]


def _has_many_repeats(sample: TableSample, groups: Sequence[list[int]]) -> bool:
    has_enough_rows = sum(map(len, groups)) >= MIN_REPEATED_TEXT_SHARE * len(sample.rows)
    return has_enough_rows and len(groups) >= MIN_REPEATED_KEY_COUNT


def _distinguishes_rows(profile: ColumnProfile, groups: Sequence[list[int]]) -> bool:
    """Return whether nearly all rows of a group have different values."""
    distinct_count = sum(len({profile.values[index] for index in group} - {""}) - 1 for group in groups)
    return distinct_count >= 0.9 * sum(len(group) - 1 for group in groups)


def _find_annotator_column(
    sample: TableSample, assignment: ColumnAssignment, groups: Sequence[list[int]]
) -> ColumnProfile | None:
    """Return the column that differs between the rows of each group, and whose values recur in other groups."""
    if len(groups) < MIN_REPEATED_KEY_COUNT:
        return None
    candidates = [
        profile
        for profile in sample.get_field_profiles(assignment.unassigned)
        if len(profile.value_counts) <= (1 if has_annotator_name(profile) else 0.75) * profile.filled_count
        and _distinguishes_rows(profile, groups)
        and not profile.has_sentences
    ]
    return max(
        candidates,
        key=lambda profile: (has_annotator_name(profile), bool(profile.name_words & USER_NAME_WORDS)),
        default=None,
    )
