"""Refuse a table of an annotator, an item and a label, in any order, whose column names do not give their roles."""

from collections import Counter
from statistics import fmean, pstdev

from annotation.formats.columns import ColumnAssignment
from annotation.formats.detection.advice import ID_NAME_WORDS, format_options
from annotation.formats.detection.repeated_rows import ANNOTATOR_NAME_WORDS, USER_NAME_WORDS
from annotation.formats.detection.sample import ColumnProfile, TableSample, split_name_words
from taxonomy.errors import Message, OptionName, UserError

MIN_ROW_COUNT = 6
# Crowdsourcing data has some repeated judgments.
MIN_DISTINCT_PAIR_SHARE = 0.7


def check_judgment_triples(sample: TableSample, assignment: ColumnAssignment) -> None:
    """Raise `UserError` with the roles of the three columns. Swapping the keys would transpose the study."""
    if len(sample.header) != 3 or len(sample.rows) < MIN_ROW_COUNT or assignment.options.transpose:
        return
    keys = sample.get_profiles([column for column in sample.header[:2] if column in assignment.unassigned])
    label = sample.get_profile(sample.header[2])
    if len(keys) != 2 or label.name not in (*assignment.unassigned, *assignment.label_columns):
        return
    if not label.is_categorical or any(key.has_sentences or key.is_unique for key in keys):
        return
    # Three columns of labels share their values.
    if all(key.value_counts.keys() <= label.value_counts.keys() for key in keys):
        return
    if len(set(zip(keys[0].values, keys[1].values, strict=True))) < MIN_DISTINCT_PAIR_SHARE * len(sample.rows):
        return
    annotator, item = sorted(
        keys, key=lambda key: (_score_item_words(key), not _is_skewed(key), _compute_label_agreement(key, label))
    )
    raise UserError(
        Message(
            "judgment_triples",
            "Each row looks like a judgment by an annotator such as “$annotator” on an item such as “$item”."
            " Import with $options. If “$item” is the annotator, use $swapped_options.",
            annotator=str(annotator.raw_values[0])[:60],
            item=str(item.raw_values[0])[:60],
            options=_format_role_options(item, annotator, label),
            swapped_options=_format_role_options(annotator, item, label),
        )
    )


def _format_role_options(item: ColumnProfile, annotator: ColumnProfile, label: ColumnProfile) -> Message:
    return format_options(
        [OptionName("id", item.name), OptionName("annotator", annotator.name), OptionName("label", label.name)]
    )


def _score_item_words(key: ColumnProfile) -> int:
    """Return -1 if the name or the first value suggests annotators, 1 if it suggests items, and otherwise 0."""
    words = key.name_words | set(split_name_words(key.values[0]))
    if words & (ANNOTATOR_NAME_WORDS | USER_NAME_WORDS):
        return -1
    return int(bool(words & (ID_NAME_WORDS - {"id", "uid", "nr", "no", "number"})))


def _is_skewed(key: ColumnProfile) -> bool:
    """A few annotators often give most of the judgments, whereas items have similar numbers of them."""
    counts = list(key.value_counts.values())
    return len(counts) > 1 and pstdev(counts) > fmean(counts)


def _compute_label_agreement(key: ColumnProfile, label: ColumnProfile) -> float:
    """Return the share of equal labels among the pairs of rows with equal `key`. It is higher for items."""
    pair_count = sum(count * (count - 1) for count in Counter(key.values).values())
    counts = Counter(zip(key.values, label.values, strict=True))
    return sum(count * (count - 1) for count in counts.values()) / max(pair_count, 1)
