"""Build the options that a refusal recommends. They are complete, so that one more attempt succeeds."""

from collections.abc import Sequence
from fnmatch import fnmatch
from glob import escape
from itertools import takewhile

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection.sample import ColumnProfile, TableSample
from annotation.formats.options import ColumnRole
from taxonomy.errors import Message, OptionName

MAX_LISTED_COLUMNS = 3
MAX_REPEATED_OPTIONS = 6
ID_NAME_WORDS = {"id", "uid", "idx", "index", "nr", "no", "number", "item", "unit", "task", "subject", "key"}


def format_column_names(columns: Sequence[str]) -> str:
    names = ", ".join(f"“{column[:60]}”" for column in columns[:MAX_LISTED_COLUMNS])
    remaining_count = len(columns) - MAX_LISTED_COLUMNS
    return f"{names} and {remaining_count:,} more" if remaining_count > 0 else names


def format_options(options: Sequence[OptionName]) -> Message:
    parameters = {f"option{index}": option for index, option in enumerate(options)}
    template = "${separator}".join(f"${{{name}}}" for name in parameters)
    return Message("option_list", template, separator=Message("option_separator", " "), **parameters)


def build_column_options(option_name: str, columns: Sequence[str], header: Sequence[str]) -> list[OptionName]:
    """Return `option_name` with a glob pattern that matches exactly `columns`, or else once for each column."""
    prefix = _get_common_prefix(columns)
    suffix = _get_common_prefix([column[len(prefix) :][::-1] for column in columns])[::-1]
    pattern = f"{escape(prefix)}*{escape(suffix)}"
    matching_columns = {column for column in header if fnmatch(column.lower(), pattern.lower())}
    if len(prefix + suffix) > 2 and len(columns) > 1 and matching_columns == set(columns):
        return [OptionName(option_name, pattern)]
    return [OptionName(option_name, escape(column)) for column in columns]


def _get_common_prefix(names: Sequence[str]) -> str:
    characters_by_index = map(set, zip(*names, strict=False))
    return "".join(characters.pop() for characters in takewhile(lambda group: len(group) == 1, characters_by_index))


def build_table_options(
    sample: TableSample, assignment: ColumnAssignment, option_name: str, columns: Sequence[str]
) -> list[OptionName]:
    """Return the options that read `columns` with `option_name`, and that name any missing id and text."""
    item_options = suggest_item_options(sample, assignment, columns)
    column_options = build_column_options(option_name, columns, sample.header)
    other_columns = [column for column in sample.header if column not in columns]
    if len(column_options) <= max(MAX_REPEATED_OPTIONS, len(other_columns) + 1):
        return item_options + column_options
    # It is shorter to name the other columns, which takes precedence over a pattern.
    named_columns = {option.value for option in item_options} | {name for name, _ in assignment.options.named_columns}
    role_by_column = assignment.role_by_column
    for column in other_columns:
        if column not in named_columns:
            role = ColumnRole.OTHER if column in assignment.label_columns else role_by_column[column]
            item_options.append(OptionName("column", f"{column}={role}"))
    return [*item_options, OptionName(option_name, "*")]


def suggest_item_options(
    sample: TableSample, assignment: ColumnAssignment, answer_columns: Sequence[str], annotator_column: str = ""
) -> list[OptionName]:
    """Return the options that name the id and the texts, as far as `assignment` lacks them."""
    annotator_column = annotator_column or assignment.get_first_column(ColumnRole.ANNOTATOR) or ""
    columns = [column for column in assignment.unassigned if column not in (*answer_columns, annotator_column)]
    profiles = [
        profile
        for profile in sample.get_field_profiles(columns)
        if profile.name not in (*answer_columns, annotator_column)
    ]
    options = []
    text_columns = assignment.by_role[ColumnRole.TEXT]
    if not text_columns:
        text_columns = find_text_columns(profiles, has_repeated_items=bool(annotator_column))
        options = [OptionName("text", column) for column in text_columns]
    if assignment.by_role[ColumnRole.ID] or (assignment.by_role[ColumnRole.TEXT] and not annotator_column):
        return options
    profiles = [profile for profile in profiles if profile.name not in text_columns]
    if annotator_column:
        id_column = find_shared_id_column(sample, profiles, text_columns, annotator_column)
    else:
        id_column = _find_unique_id_column(sample, profiles)
    return [OptionName("id", id_column), *options] if id_column else options


def find_text_columns(profiles: Sequence[ColumnProfile], *, has_repeated_items: bool) -> list[str]:
    """Return the one or two columns with the most distinct sentences."""
    candidates = [
        profile
        for profile in profiles
        if profile.has_sentences
        and profile.filled_count >= 0.9 * len(profile.values)
        and (has_repeated_items or len(profile.value_counts) > profile.filled_count / 4)
    ]
    best_candidates = sorted(candidates, key=lambda profile: -len(profile.value_counts))[:2]
    return [profile.name for profile in candidates if profile in best_candidates]


def find_shared_id_column(
    sample: TableSample, profiles: Sequence[ColumnProfile], text_columns: Sequence[str], annotator_column: str
) -> str:
    """Return the column that identifies the item in a table with a row per judgment, or ""."""
    annotators = sample.get_profile(annotator_column).values
    texts = sample.get_profiles(text_columns)
    candidates = []
    for profile in profiles:
        has_repeats = profile.filled_count == len(annotators) > len(profile.value_counts)
        pair_count = len(set(zip(profile.values, annotators, strict=True)))
        if has_repeats and pair_count >= 0.95 * len(annotators) and all(map(profile.determines, texts)):
            candidates.append(profile)
    named_candidates = [profile for profile in candidates if profile.name_words & ID_NAME_WORDS]
    return next((profile.name for profile in named_candidates or candidates), "")


def _find_unique_id_column(sample: TableSample, profiles: Sequence[ColumnProfile]) -> str:
    for profile in sorted(profiles, key=lambda profile: not profile.name_words & ID_NAME_WORDS):
        if profile.is_unique and (profile.name_words & ID_NAME_WORDS or profile.name == sample.header[0]):
            return profile.name
    return ""
