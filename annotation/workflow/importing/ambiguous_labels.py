"""Finding the spellings that a new layer must not take for labels unless the user confirms them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from unicodedata import category, normalize

from annotation.formats.detection.advice import format_options
from taxonomy.errors import Message, OptionName
from taxonomy.guideline import Shape
from taxonomy.normalization import clean_spelling, is_number, normalize_name

# What R, pandas and SQL dumps write for a missing value. “N/A” and “None” are common labels.
MISSING_VALUE_SPELLINGS = {"NA", "<NA>", "NaN", "nan", "NULL", "\\N"}
PLACEHOLDER_SPELLINGS = {"-", "--", "–", "—", "."}
# Among numbers, these mean a missing value too.
MISSING_NUMBER_PATTERN = re.compile(r"#.*|n/?a|nan|<na>|null|none|[-–.?]", re.IGNORECASE)
MIN_NUMERIC_SHARE = 0.7
LIST_SEPARATORS = "\n#,;+&/"
# Full-width and half-width forms, except “｜”, because a label cannot contain “|”.
WIDTH_VARIANT_PATTERN = re.compile("[\uff01-\uff5b\uff5d-\uffef]+")


def normalize_width(spelling: str) -> str:
    return WIDTH_VARIANT_PATTERN.sub(lambda match: normalize("NFKC", match[0]), spelling)


def find_ambiguous_labels(label_counts: Counter[str], shape: Shape | None) -> dict[str, Message]:
    """Return the error for each ambiguous label, keyed by its normalized name."""
    ambiguities = [
        *_find_punctuation_variants(label_counts),
        *_find_words_among_numbers(label_counts),
        *_find_joined_labels(label_counts, shape),
        *_find_missing_values(label_counts),
    ]
    # A later kind of ambiguity takes precedence.
    return {normalize_name(label): message for label, message in ambiguities}


def _find_punctuation_variants(label_counts: Counter[str]) -> Iterator[tuple[str, Message]]:
    counts_by_name: Counter[str] = Counter()
    for label, count in label_counts.items():
        counts_by_name[normalize_name(label)] += count
    labels_by_letters = defaultdict(list)
    for label in sorted(label_counts, key=lambda label: -counts_by_name[normalize_name(label)]):
        labels_by_letters[_remove_punctuation(normalize_name(label))].append(label)
    for letters, (common_label, *other_labels) in labels_by_letters.items():
        for label in other_labels:
            if letters and 2 * counts_by_name[normalize_name(label)] <= counts_by_name[normalize_name(common_label)]:
                cause = f"“{label}” is rare, and differs from “{common_label}” only in punctuation."
                yield label, _build_question(cause, label, common_label)


def _remove_punctuation(name: str) -> str:
    """A sign is significant, as in “-1”, “A-” and “C#”, and so is a decimal point."""
    return re.sub(
        r"(?<![0-9])[^\w#-]|[^\w#-](?![0-9])|(?<=.)-(?=[^0-9])",
        lambda match: "" if category(match[0])[0] == "P" or match[0] in "`´\u200b\ufeff" else match[0],
        re.sub(r"(?<![0-9])\.(?=[0-9])", "0.", name),
    )


def _find_words_among_numbers(label_counts: Counter[str]) -> Iterator[tuple[str, Message]]:
    words = [label for label in label_counts if not is_number(normalize_name(label).replace(",", "."))]
    if len(words) == len(label_counts):
        return
    numeric_share = 1 - sum(label_counts[word] for word in words) / label_counts.total()
    are_all_missing = all(MISSING_NUMBER_PATTERN.fullmatch(clean_spelling(word)) for word in words)
    if are_all_missing or numeric_share >= MIN_NUMERIC_SHARE:
        for word in words:
            numbers = re.findall(r"-?[0-9]+(?:\.[0-9]+)?", word)
            meaning = numbers[0] if len(numbers) == 1 and not word.startswith("#") else ""
            yield word, _build_question(f"The labels are numbers, except “{word}”.", word, meaning)


def _find_joined_labels(label_counts: Counter[str], shape: Shape | None) -> Iterator[tuple[str, Message]]:
    """Find spellings such as “fear#joy”, each of whose parts also occurs in another spelling."""
    for separator in LIST_SEPARATORS:
        parts_by_label = {label: set(map(normalize_name, label.split(separator))) for label in label_counts}
        part_counts = Counter(part for parts in parts_by_label.values() for part in parts)
        single_labels = {normalize_name(label) for label in label_counts if separator not in label}
        # One message for all of them keeps the refusal short.
        message = None
        for label, parts in parts_by_label.items():
            is_decimal = re.fullmatch(r"-?[0-9]+,[0-9]+", label) and shape == Shape.SCALE
            is_list = len(parts) > 1 and "" not in parts and all(part_counts[part] > 1 for part in parts)
            if is_list and parts & single_labels and not is_decimal:
                message = message or _build_list_question(label, separator)
                yield label, message


def _find_missing_values(label_counts: Counter[str]) -> Iterator[tuple[str, Message]]:
    for label in label_counts:
        if label in MISSING_VALUE_SPELLINGS:
            yield label, _build_question(f"“{label}” is what R, pandas or SQL writes for a missing value.", label, "")
        elif label in PLACEHOLDER_SPELLINGS and all(other == label or _has_word(other) for other in label_counts):
            yield label, _build_question(f"“{label}” is a common placeholder for an empty cell.", label, "")


def _has_word(label: str) -> bool:
    """Beside other symbols, such as “+”, a dash is a label."""
    return any(map(str.isalpha, label))


def _build_question(cause: str, label: str, meaning: str) -> Message:
    return Message(
        "ambiguous_label",
        "$cause Use $match if it means $meaning, or $keep if it is a label.",
        cause=cause,
        meaning=f"“{meaning}”" if meaning else "no answer",
        match=OptionName("match", f"{label}={meaning}"),
        keep=OptionName("match", f"{label}={label}"),
    )


def _build_list_question(label: str, separator: str) -> Message:
    return Message(
        "joined_labels",
        "Values such as “$label” look like several labels. Import with $options, or use $keep if it is one label.",
        label=label,
        options=format_options(
            [OptionName("shape", "set"), OptionName("label_separator", separator.replace("\n", "\\n"))]
        ),
        keep=OptionName("match", f"{label}={label}"),
    )
