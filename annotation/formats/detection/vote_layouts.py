"""Refuse a table whose votes are in columns that would be stored as metadata, or be read in the wrong layout."""

import re
from collections.abc import Sequence

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection import nested_votes, sibling_columns
from annotation.formats.detection.advice import (
    build_table_options,
    format_column_names,
    format_options,
    suggest_item_options,
)
from annotation.formats.detection.repeated_rows import has_annotator_name
from annotation.formats.detection.sample import ColumnProfile, TableSample
from annotation.formats.options import ColumnRole
from taxonomy.errors import Message, OptionName, UserError, join_messages
from taxonomy.normalization import normalize_name

ANSWER_ROLES = (ColumnRole.WIDE, ColumnRole.VOTES, ColumnRole.COUNTS, ColumnRole.ONE_HOT)
# With less agreement, columns of numbers beside a label column are taken for metadata.
MIN_KAPPA = 0.2
MAX_CHANCE_KAPPA = 0.1
MIN_ROWS_FOR_KAPPA = 50
ITEM_NAME_PATTERN = re.compile(r"(item|unit|question|q|sentence|text|stimulus|case|subject|doc|tweet)[0-9].*")


class VoteLayoutCheck:
    def __init__(self, sample: TableSample, assignment: ColumnAssignment) -> None:
        self.sample = sample
        self.assignment = assignment
        self.label_column = assignment.get_first_column(ColumnRole.LABEL)
        self.has_annotator = bool(assignment.by_role[ColumnRole.ANNOTATOR])
        self.wide_columns = assignment.by_role[ColumnRole.WIDE]
        self.has_answers = bool(self.label_column or self.wide_columns)

    def check_table(self) -> None:
        """Raise `UserError` with the options that read the votes. A column that an option names is not questioned."""
        options = self.assignment.options
        explicit_roles = {role for _, role in (*options.named_columns, *options.column_patterns)}
        if not explicit_roles.isdisjoint(ANSWER_ROLES) or options.transpose:
            return
        if self.label_column and ColumnRole.LABEL in explicit_roles:
            if not (options.shape or self.has_annotator):
                self._check_nested_votes([self.sample.get_profile(self.label_column)])
            return
        if self.has_annotator and self.label_column:
            self._check_gold_label(self.sample.get_profile(self.label_column))
            return
        columns = {*self.assignment.unassigned, *self.wide_columns, self.label_column}
        profiles = self.sample.get_profiles([column for column in self.sample.header if column in columns])
        if self.assignment.is_annotator_table and self.sample.get_profile(self._get_annotator_column()).is_unique:
            self._check_annotator_rows(profiles)
        elif self.has_annotator:
            self._check_one_hot_columns(profiles)
        else:
            self._check_nested_votes(profiles)
            profiles = [profile for profile in profiles if not self._is_only_label_column(profile, profiles)]
            self._check_count_columns(profiles)
            self._check_mark_columns(profiles)
            self._check_sibling_columns(profiles)

    def _get_annotator_column(self) -> str:
        return self.assignment.by_role[ColumnRole.ANNOTATOR][0]

    def _is_only_label_column(self, profile: ColumnProfile, profiles: Sequence[ColumnProfile]) -> bool:
        """“label” beside “label2” is one of the votes, but beside “Ana” and “Raj” it is their summary."""
        if profile.name != self.label_column:
            return False
        numbered_pattern = re.escape(normalize_name(profile.name)) + r"\.?2"
        has_second = any(re.fullmatch(numbered_pattern, normalize_name(other.name)) for other in profiles)
        return not has_second or any(normalize_name(other.name).endswith("1") for other in profiles)

    def _check_gold_label(self, label: ColumnProfile) -> None:
        """A table with a row per judgment may repeat the gold label beside each annotator's own."""
        keys = self.sample.get_profiles(self.assignment.by_role[ColumnRole.ID])
        if not keys or keys[0].is_unique or not keys[0].determines(label):
            return
        profiles = self.sample.get_profiles(list(self.assignment.unassigned))
        for group in sibling_columns.find_sibling_columns([label, *profiles]):
            columns = [profile.name for profile in group if not keys[0].determines(profile)]
            if label in group and columns and sibling_columns.compute_agreement(group)[1] >= MIN_KAPPA:
                cause = f"The column “{label.name}” never varies within an item, but “{columns[0]}” does."
                raise self._build_error(cause, [OptionName("label", columns[0])], columns)

    def _check_nested_votes(self, profiles: Sequence[ColumnProfile]) -> None:
        columns = [profile.name for profile in profiles if profile.name not in self.wide_columns]
        profiles = list(dict.fromkeys(self.sample.get_profiles(columns) + self.sample.get_field_profiles(columns)))
        for is_match, option_name, content in (
            (nested_votes.has_vote_objects, "votes", "a list with an entry for each vote"),
            (nested_votes.has_count_objects, "counts", "the number of votes for each label"),
            (nested_votes.has_count_lists, "counts", "the number of votes for each label"),
            (nested_votes.has_vote_lists, "votes", "a list with an entry for each vote"),
            (nested_votes.has_votes_by_annotator, "votes", "an object with each annotator's label"),
        ):
            if columns := [profile.name for profile in profiles if is_match(profile)]:
                options = suggest_item_options(self.sample, self.assignment, columns)
                options.append(OptionName(option_name, columns[0]))
                raise self._build_error(f"The column “{columns[0]}” holds {content}.", options, columns[:1])
        if self.label_column and nested_votes.has_continuous_ratings(self.sample.get_profile(self.label_column)):
            raise UserError(
                Message(
                    "continuous_ratings",
                    "The column “$name” holds lists of continuous ratings, and a layer has discrete labels."
                    " Round them to the points of a scale, and then use $options.",
                    name=self.label_column,
                    options=format_options([OptionName("votes", self.label_column), OptionName("shape", "scale")]),
                )
            )

    def _check_count_columns(self, profiles: Sequence[ColumnProfile]) -> None:
        # The names “label_0” to “label_2” suggest annotators, but fit counts too.
        if not all(normalize_name(column).startswith("label") for column in self.wide_columns):
            return
        count_profiles, total = sibling_columns.find_count_columns(profiles)
        if self.wide_columns and not any(profile.name in self.wide_columns for profile in count_profiles):
            return
        if total == "1":
            raise self._build_one_hot_error(count_profiles)
        if count_profiles and not self._has_counted_columns(count_profiles, profiles):
            raise self._build_counts_error(count_profiles, f"add up to {total}")

    def _has_counted_columns(self, count_profiles: Sequence[ColumnProfile], profiles: Sequence[ColumnProfile]) -> bool:
        """Return whether `count_profiles` only summarize other columns, which also identify the annotators."""
        totals = [
            sum(int(value or 0) for value in row)
            for row in zip(*(profile.values for profile in count_profiles), strict=True)
        ]
        groups = sibling_columns.find_sibling_columns([other for other in profiles if other not in count_profiles])
        return any(
            totals == [sum(map(bool, row)) for row in zip(*(profile.values for profile in group), strict=True)]
            for group in groups
        )

    def _check_sibling_columns(self, profiles: Sequence[ColumnProfile]) -> None:
        groups = sibling_columns.find_sibling_columns(profiles)
        if self.wide_columns:
            self._check_questions([group for group in groups if group[0].name in self.wide_columns])
            self._check_inferred_wide_columns(groups)
            return
        for group in sorted(groups, key=lambda group: sibling_columns.compute_agreement(group)[0] == 0):
            self._check_questions([group])
            numbered_profiles = sibling_columns.select_numbered_columns(group)
            if 2 * len(numbered_profiles) > len(group):
                group = numbered_profiles
            _, kappa = sibling_columns.compute_agreement(group)
            is_binary = all(profile.is_binary for profile in group)
            if not is_binary and sibling_columns.vary_inversely(group):
                raise self._build_counts_error(group, "share out a total")
            are_correlated = kappa >= MIN_KAPPA or sibling_columns.are_often_all_set(group)
            if is_binary and not (self.has_answers or are_correlated or group == numbered_profiles):
                raise self._build_one_hot_error(group)
            if self._are_votes(group, kappa, is_numbered=group == numbered_profiles):
                if group != numbered_profiles and self._are_unrelated_numbers(group, kappa):
                    raise self._build_unrelated_error(group)
                raise self._build_wide_error(sibling_columns.add_sparse_columns(group, profiles))

    def _check_questions(self, groups: Sequence[Sequence[ColumnProfile]]) -> None:
        """Raise if a group has a column for each pair of a question and an annotator."""
        for group in groups:
            if questions := sibling_columns.split_by_question(group):
                names = format_column_names([question[0].name for question in questions])
                cause = f"The columns {names} look like answers to different questions, and a layer holds one question."
                columns = [profile.name for profile in questions[0]]
                hint = Message(
                    "layer_hint", "Then import each other question with its own $layer.", layer=OptionName("layer")
                )
                options = build_table_options(self.sample, self.assignment, "wide", columns)
                raise self._build_error(cause, options, columns if self.label_column else [], hint)

    def _are_unrelated_numbers(self, group: Sequence[ColumnProfile], kappa: float) -> bool:
        """Return whether the columns are mostly 0 and agree only by chance, as scores for separate categories do."""
        if kappa >= MAX_CHANCE_KAPPA or len(self.sample.rows) < MIN_ROWS_FOR_KAPPA or self.has_answers:
            return False
        if any(map(has_annotator_name, group)):
            return False
        return all(profile.is_numeric and profile.value_counts["0"] > profile.filled_count / 2 for profile in group)

    def _build_unrelated_error(self, group: Sequence[ColumnProfile]) -> UserError:
        columns = [profile.name for profile in group]
        return UserError(
            Message(
                "unrelated_columns",
                "The columns $names agree only by chance, so they look like totals or scores for separate questions,"
                " not like votes. Use a file with each annotator's answers, or read one question with $label."
                " If each column is an annotator, use $wide.",
                names=format_column_names(columns),
                label=OptionName("label", columns[0]),
                wide=format_options(build_table_options(self.sample, self.assignment, "wide", columns)),
            )
        )

    def _are_votes(self, group: Sequence[ColumnProfile], kappa: float, *, is_numbered: bool) -> bool:
        if all(len(profile.value_counts) == 1 for profile in group) and len(self.sample.rows) > 3:
            return False
        has_equal_values = all(profile.value_counts.keys() == group[0].value_counts.keys() for profile in group)
        if is_numbered or kappa >= MIN_KAPPA or (has_equal_values and not self.has_answers):
            return True
        if len(group) > 2:
            # Flags are common metadata, but only a large sample shows that they are unrelated.
            are_flags = all(profile.is_binary for profile in group) and len(self.sample.rows) >= MIN_ROWS_FOR_KAPPA
            return not (are_flags and self.has_answers)
        has_words = not any(profile.is_numeric or profile.is_binary for profile in group)
        return has_words and not self.has_answers

    def _check_inferred_wide_columns(self, groups: Sequence[list[ColumnProfile]]) -> None:
        wide_profiles = self.sample.get_profiles(self.wide_columns)
        other_groups = [group for group in groups if group[0].name not in self.wide_columns]
        # In “annotator1, label1, annotator2, label2”, the annotator columns hold names, which differ in every row.
        if other_groups and len(wide_profiles) == len(other_groups[0]) and self._are_always_different(wide_profiles):
            raise self._build_wide_error(other_groups[0])
        for group in groups:
            names = [profile.name for profile in group]
            has_words = not any(profile.is_numeric or profile.is_binary for profile in group)
            added_profiles = [
                profile
                for profile in group
                if profile.name not in self.wide_columns
                and not any(normalize_name(column) in normalize_name(profile.name) for column in self.wide_columns)
                and (has_annotator_name(profile) or (has_words and profile.name_words.isdisjoint({"label", "class"})))
            ]
            if added_profiles and set(self.wide_columns) <= set(names):
                names = [profile.name for profile in added_profiles]
                raise self._build_wide_error(wide_profiles + added_profiles, questioned_columns=names)

    def _are_always_different(self, profiles: Sequence[ColumnProfile]) -> bool:
        return all(profile.filled_count for profile in profiles) and sibling_columns.compute_agreement(profiles)[0] == 0

    def _check_annotator_rows(self, profiles: Sequence[ColumnProfile]) -> None:
        groups = sibling_columns.find_sibling_columns(profiles)
        if groups and len(groups[0]) >= max(3, 0.8 * len(profiles)):
            raise self._build_transpose_error(groups[0])

    def _check_one_hot_columns(self, profiles: Sequence[ColumnProfile]) -> None:
        binary_profiles = [profile for profile in profiles if profile.is_binary]
        # Beside labels that are 0 or 1, a column of True and False is a flag.
        numeric_profiles = [profile for profile in binary_profiles if profile.is_numeric]
        group = numeric_profiles if len(numeric_profiles) > 1 else binary_profiles
        if sum(len(profile.value_counts) > 1 for profile in group) > 1 and not self.assignment.options.final:
            raise self._build_one_hot_error(group)
        self._check_mark_columns(profiles)

    def _check_mark_columns(self, profiles: Sequence[ColumnProfile]) -> None:
        mark_profiles = [profile for profile in profiles if profile.is_mark]
        marked_row_count = sum(map(any, zip(*(profile.values for profile in mark_profiles), strict=True)))
        if len(mark_profiles) > 1 and not self.has_answers and marked_row_count >= max(4, 0.9 * len(self.sample.rows)):
            raise self._build_one_hot_error(mark_profiles)

    def _build_wide_error(self, group: Sequence[ColumnProfile], questioned_columns: Sequence[str] = ()) -> UserError:
        columns = [profile.name for profile in group]
        options = build_table_options(self.sample, self.assignment, "wide", columns)
        has_texts = bool(self.assignment.by_role[ColumnRole.TEXT]) or any(option.name == "text" for option in options)
        if not has_texts and self._are_items(group):
            return self._build_transpose_error(group)
        cause = f"The columns {format_column_names(columns)} share their values, as one column for each annotator does."
        alternative = ""
        if not has_texts:
            alternative = Message(
                "transpose_hint", "If each row is an annotator, use $transpose.", transpose=OptionName("transpose")
            )
        elif all(profile.is_binary for profile in group):
            alternative = Message(
                "one_hot_hint", "If each column is a label, use $one_hot.", one_hot=OptionName("one_hot")
            )
        return self._build_error(cause, options, questioned_columns or columns, alternative)

    def _are_items(self, group: Sequence[ColumnProfile]) -> bool:
        """Decide by the names. Otherwise assume that a study has more items than annotators."""
        if any(map(has_annotator_name, group)):
            return False
        other_profiles = self.sample.get_profiles(self.sample.header[:20])
        if any(has_annotator_name(profile) and profile.is_unique for profile in other_profiles):
            return True
        are_item_names = all(
            ITEM_NAME_PATTERN.fullmatch(normalize_name(profile.name)) or len(profile.name.split()) > 3
            for profile in group
        )
        return are_item_names or len(group) > len(self.sample.rows)

    def _build_transpose_error(self, group: Sequence[ColumnProfile]) -> UserError:
        columns = [profile.name for profile in group]
        cause = f"The columns {format_column_names(columns)} look like items, with a row for each annotator."
        alternative = Message("wide_hint", "If each column is an annotator, use $wide.", wide=OptionName("wide"))
        if self.has_annotator:
            alternative = Message(
                "attribute_hint",
                "If they describe the annotators, use $column.",
                column=OptionName("column", f"{columns[0]}={ColumnRole.OTHER}"),
            )
        return self._build_error(cause, [OptionName("transpose")], [], alternative)

    def _build_counts_error(self, group: Sequence[ColumnProfile], evidence: str) -> UserError:
        columns = [profile.name for profile in group]
        cause = f"The columns {format_column_names(columns)} {evidence}, as the numbers of votes for each label do."
        return self._build_error(cause, build_table_options(self.sample, self.assignment, "counts", columns), columns)

    def _build_one_hot_error(self, group: Sequence[ColumnProfile]) -> UserError:
        columns = [profile.name for profile in group]
        options = build_table_options(self.sample, self.assignment, "one_hot", columns)
        rows = zip(*(profile.values for profile in group), strict=True)
        if not self.assignment.options.shape and any(
            sum(value not in ("", "0", "false") for value in row) > 1 for row in rows
        ):
            options.append(OptionName("shape", "set"))
        alternative = ""
        if not self.has_annotator:
            alternative = Message("wide_hint", "If each column is an annotator, use $wide.", wide=OptionName("wide"))
        cause = f"The columns {format_column_names(columns)} mark choices, as one column for each label does."
        return self._build_error(cause, options, [] if self.has_annotator else columns, alternative)

    def _build_error(
        self, cause: str, options: Sequence[OptionName], questioned_columns: Sequence[str], alternative: str = ""
    ) -> UserError:
        sentences = [cause, Message("import_with", "Import with $options.", options=format_options(options))]
        if alternative:
            sentences.append(alternative)
        if questioned_columns:
            sentences.append(self._build_override_hint(questioned_columns))
        return UserError(join_messages(" ", *sentences))

    def _build_override_hint(self, questioned_columns: Sequence[str]) -> Message:
        """Return how to import the table as it would be read without this check."""
        if self.label_column and self.label_column not in questioned_columns:
            option = OptionName("label", self.label_column)
            return Message(
                "label_override", "If the labels are in “$name”, use $option.", name=self.label_column, option=option
            )
        option = OptionName("column", f"{questioned_columns[0]}={ColumnRole.OTHER}")
        return Message("metadata_override", "If these are not votes, use $option.", option=option)
