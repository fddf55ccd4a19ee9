"""Privacy options: which categories of data an export omits, and which columns belong to each."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from annotation.formats import native
from annotation.formats.columns import ANNOTATOR_COLUMN_NAMES, NOTE_COLUMN_NAMES, TIMING_COLUMN_NAMES
from annotation.models import Project
from annotation.workflow.items.redaction import hash_identifier
from taxonomy.normalization import normalize_name

# The categories that `anonymous` omits unless `keep` lists them.
PERSONAL_DATA_TITLES = {
    "names": "Annotators’ names",
    "notes": "Notes, questions and leads’ reasons",
    "timings": "Timings",
    "attributes": "Annotators’ groups and attributes",
    "metadata": "The imported files’ other columns",
}
# The categories that `ids_only` omits. Notes and metadata may quote a text.
TEXT_BEARING_CATEGORIES = ("texts", "notes", "metadata")
# The allow-list, by column name or prefix. `ExportScope` pseudonymizes the values of `item` and `document`.
PUBLIC_COLUMNS = (
    {"item", "split", "agreement_level", "document", "position", "layer", "shape", "guideline_version"}
    | {"label", "secondary", "label_name", "category", "secondary_category", "suggestion", "round", "round_kind"}
    | {"annotator", "source", "excluded", "status", "blind_label", "unsure", "repeat", "surplus", "remarks"}
    | {"basis", "votes", "votes_source", native.SHARE_PREFIX, native.CATEGORY_SHARE_PREFIX, *native.WIDE_PREFIXES}
    | {*native.RATING_COLUMNS}
)
# The columns that are included only with their category. Any privacy option omits a column in neither collection.
DATA_CATEGORY_BY_COLUMN = {
    "text": "texts",
    native.TEXT_PREFIX: "texts",
    "context": "texts",
    "highlights": "texts",
    "note": "notes",
    "question": "notes",
    "reason": "notes",
    "seconds": "timings",
    "group": "attributes",
    native.ATTRIBUTE_PREFIX: "attributes",
    native.METADATA_PREFIX: "metadata",
    native.EXTRA_PREFIX: "metadata",
}
_NAME_WORDS = [*ANNOTATOR_COLUMN_NAMES, *(f"{word}s" for word in ANNOTATOR_COLUMN_NAMES), "completedby"]
_ATTRIBUTE_WORDS = (
    {"age", "gender", "sex", "race", "ethnicity", "nationality", "religion"}
    | {"education", "occupation", "income", "demographics", "nativelanguage"}
    | {"annotatorgroup", "annotatorage", "annotatorgender", "annotatorsgroup", "annotatorsage", "annotatorsgender"}
)
# An imported column whose name contains one of these words belongs to that category as well as to "metadata".
DATA_CATEGORY_BY_WORD = {
    **dict.fromkeys(_NAME_WORDS, "names"),
    **dict.fromkeys(NOTE_COLUMN_NAMES, "notes"),
    **dict.fromkeys(TIMING_COLUMN_NAMES, "timings"),
    **dict.fromkeys(_ATTRIBUTE_WORDS, "attributes"),
}
# The number of word n-grams is quadratic in this.
MAX_COLUMN_NAME_WORDS = 20


@dataclass(frozen=True)
class PrivacyOptions:
    anonymous: bool = False
    ids_only: bool = False
    # Keys of `PERSONAL_DATA_TITLES` to include despite the other two options.
    keep: Collection[str] = ()

    @cached_property
    def omitted_categories(self) -> set[str]:
        categories: set[str] = set()
        if self.anonymous:
            categories.update(PERSONAL_DATA_TITLES)
        if self.ids_only:
            categories.update(TEXT_BEARING_CATEGORIES)
        return categories - set(self.keep)

    def is_column_included(self, column: str) -> bool:
        prefix = native.get_column_prefix(column)
        if prefix in DATA_CATEGORY_BY_COLUMN:
            return DATA_CATEGORY_BY_COLUMN[prefix] not in self.omitted_categories
        return prefix in PUBLIC_COLUMNS or not self.omitted_categories

    def is_imported_column_included(self, name: str, annotator_names: Collection[str], is_per_judgment: bool) -> bool:
        """Return whether a metadata or extra column may be exported, judging by its `name`.

        `annotator_names` must be normalized with `normalize_alphanumeric`.
        """
        ngrams = _build_word_ngrams(name)
        categories = {DATA_CATEGORY_BY_WORD[ngram] for ngram in ngrams if ngram in DATA_CATEGORY_BY_WORD}
        categories.add("metadata")
        # A per-judgment column describes the annotator unless its name identifies it as a note or a timing.
        if is_per_judgment and categories.isdisjoint({"notes", "timings"}):
            categories.add("attributes")
        # A short annotator name, such as “1” or “A”, occurs in many unrelated column names, so it must match in full.
        contains_annotator_name = any(len(ngram) > 2 and ngram in annotator_names for ngram in ngrams)
        if contains_annotator_name or normalize_alphanumeric(name) in annotator_names:
            categories.add("names")
        return categories.isdisjoint(self.omitted_categories)

    def get_exported_name(self, project: Project, name: str, is_model: bool) -> str:
        """Return an annotator's name or pseudonym. A model always keeps its name."""
        if is_model or "names" not in self.omitted_categories:
            return name
        return "annotator-" + hash_identifier(project, "export", name)

    def redact_exclusion_reason(self, reason: str) -> str:
        """The reason for excluding an annotator belongs to the category "notes"."""
        return "excluded" if reason and "notes" in self.omitted_categories else reason


def normalize_alphanumeric(name: str) -> str:
    """Normalize `name`, and keep only its letters and digits."""
    return re.sub(r"[\W_]+", "", normalize_name(name))


def _build_word_ngrams(column_name: str) -> set[str]:
    """Return every sequence of consecutive words in `column_name`, concatenated and normalized."""
    words = re.findall(r"[^\W_]+", column_name)[:MAX_COLUMN_NAME_WORDS]
    ngrams = set()
    for end in range(1, len(words) + 1):
        for start in range(end):
            ngrams.add(normalize_alphanumeric("".join(words[start:end])))
    return ngrams
