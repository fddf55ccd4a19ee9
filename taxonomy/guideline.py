"""The guideline model: labels, categories, their definitions, and the shape of an answer."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from string import digits
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from taxonomy.errors import UserError
from taxonomy.normalization import is_number, normalize_name
from taxonomy.scales import Scale

MAX_LABELS = 500
# Above this count, initials often collide, and hotkeys in keyboard order are easier to find.
MAX_LABELS_FOR_INITIAL_HOTKEYS = 20
# An answer is stored and exported as its label keys joined by this character, so no key may contain it.
LABEL_SEPARATOR = "|"
# In keyboard order. An upper-case letter means Shift with that letter.
HOTKEY_CHARACTERS = "1234567890qwertyuiopasdfghjklzxcvbnmQWERTYUIOPASDFGHJKLZXCVBNM"

EntryKey = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=r"^[^|\x00-\x1f]+$")]
EntryName = Annotated[str, StringConstraints(min_length=1, max_length=100)]
Answer = tuple[str, ...]


class Shape(StrEnum):
    SINGLE = "single"
    RANKED = "ranked"
    SET = "set"
    SCALE = "scale"

    @classmethod
    def get_choices(cls) -> list[tuple[str, str]]:
        titles = ("One label", "A primary and an optional secondary", "Any number of labels", "A point on a scale")
        return list(zip(map(str, cls), titles, strict=True))


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class GuidelineExample(FrozenModel):
    text: str
    why: str = ""
    # The item's key, if the text is from an item.
    item: str = ""


class SchemeEntry(FrozenModel):
    """The base class of categories and labels."""

    key: EntryKey
    name: EntryName
    question: str = ""
    definition: str = ""


class Category(SchemeEntry):
    pass


class Label(SchemeEntry):
    category: EntryKey | None = None
    hotkey: Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9]?$")] = ""
    counts: tuple[str, ...] = ()
    exceptions: tuple[str, ...] = ()
    examples: tuple[GuidelineExample, ...] = ()
    # Items of the project that a lead has adjudicated.
    cases: tuple[GuidelineExample, ...] = ()
    confused_with: tuple[EntryKey, ...] = ()
    retired: bool = False
    merged_into: EntryKey | None = None


class Guideline(FrozenModel):
    title: str
    question: str = ""
    source: str = ""
    shape: Shape = Shape.SINGLE
    positive: EntryKey | None = None
    rules: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    labels: Annotated[tuple[Label, ...], Field(max_length=MAX_LABELS)]

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        _check_unique("categories", "key", [category.key for category in self.categories])
        _check_unique("labels", "key", [label.key for label in self.labels])
        _check_unique("labels", "name", ["" if label.retired else label.name for label in self.labels])
        _check_unique("labels", "hotkey", ["" if label.retired else label.hotkey for label in self.labels])
        active_keys = {label.key for label in self.active_labels}
        if not active_keys:
            raise _build_reference_error("A guideline needs at least one label", "labels")
        if self.positive is not None and self.positive not in active_keys:
            raise _build_reference_error(f"“{self.positive}” is not one of the labels", "positive")
        category_keys = {category.key for category in self.categories}
        for index, label in enumerate(self.labels):
            if label.category is not None and label.category not in category_keys:
                message = f"“{label.category}” is not one of the categories"
                raise _build_reference_error(message, "labels", index, "category")
            if self.shape == Shape.SCALE and not is_number(label.key):
                message = f"The labels of a scale are numbers, and “{label.key}” is not"
                raise _build_reference_error(message, "labels", index, "key")
            if label.merged_into is not None and not (label.retired and label.merged_into in active_keys):
                message = "Only a retired label merges, and into one in use"
                raise _build_reference_error(message, "labels", index, "merged_into")
            for key in label.confused_with:
                if key not in self.labels_by_key:
                    raise _build_reference_error(f"“{key}” is not one of the labels", "labels", index, "confused_with")
        return self

    @cached_property
    def active_labels(self) -> tuple[Label, ...]:
        """The selectable labels. Retired labels remain in `labels`, because stored answers refer to them."""
        return tuple(label for label in self.labels if not label.retired)

    @cached_property
    def labels_by_key(self) -> dict[str, Label]:
        return {label.key: label for label in self.labels}

    @cached_property
    def scale(self) -> Scale | None:
        """None unless the shape is a scale. A retired label remains a point, unless it was merged into another."""
        if self.shape != Shape.SCALE:
            return None
        return Scale(label.key for label in self.labels if not label.merged_into)

    @cached_property
    def unmerged_labels(self) -> tuple[Label, ...]:
        """The labels under which answers are counted, including the retired ones that have no successor."""
        return tuple(label for label in self.labels if not label.merged_into)

    @cached_property
    def successors(self) -> dict[str, str]:
        """The key of the label that each merged label counts as."""
        return {label.key: label.merged_into for label in self.labels if label.merged_into}

    @cached_property
    def case_item_keys(self) -> list[str]:
        """The keys of the items whose answers the guideline reveals."""
        return [case.item for label in self.active_labels for case in label.cases if case.item]

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {entry.key: entry.name for entry in (*self.categories, *self.labels)}

    @cached_property
    def _keys_by_spelling(self) -> dict[str, str]:
        # Precedence, from lowest to highest: retired labels' names, active labels' names, keys.
        keys_by_name = {normalize_name(label.name): label.key for label in (*self.labels, *self.active_labels)}
        return keys_by_name | {normalize_name(key): key for key in self.labels_by_key}

    @cached_property
    def hotkeys(self) -> dict[str, str]:
        """Label key -> hotkey: the label's explicit `hotkey`, else its initial, else the next unused character."""
        hotkeys = {label.key: label.hotkey for label in self.active_labels if label.hotkey}
        is_scale = self.shape == Shape.SCALE

        def assign_first_unused(label: Label, candidates: str) -> None:
            unused = [character for character in candidates if character not in hotkeys.values()]
            if unused and label.key not in hotkeys:
                hotkeys[label.key] = unused[0]

        if is_scale or len(self.active_labels) <= MAX_LABELS_FOR_INITIAL_HOTKEYS:
            for label in self.active_labels:
                initial = label.key if is_number(label.key) else label.name[0].lower()
                if len(initial) == 1 and initial in HOTKEY_CHARACTERS:
                    assign_first_unused(label, initial)
        # On a scale, a digit must not select a different number.
        fallback_characters = HOTKEY_CHARACTERS.lstrip(digits) if is_scale else HOTKEY_CHARACTERS
        for label in self.active_labels:
            assign_first_unused(label, fallback_characters)
        return hotkeys

    def match_label(self, spelling: str) -> str | None:
        """Return the key of the label whose key or name is `spelling`, ignoring case and spacing, or None."""
        return spelling if spelling in self.labels_by_key else self._keys_by_spelling.get(normalize_name(spelling))

    def format_answer(self, keys: Answer) -> str:
        """Return the display names of the labels or categories `keys`, joined by " + "."""
        return " + ".join(self._names_by_key.get(key, key) for key in keys)

    def get_category(self, key: str) -> str:
        """Return the category key of the label `key`, or `key` itself if the label has no category."""
        return self.labels_by_key[key].category or key

    def validate_answer(self, keys: Sequence[str]) -> Answer:
        """Return `keys` in stored form. Raise `UserError` if they are not a valid answer."""
        for key in keys:
            if key not in self.labels_by_key:
                raise UserError(f"“{key}” is not a label of this guideline.")
            if self.labels_by_key[key].retired:
                raise UserError(f"The label “{self.labels_by_key[key].name}” is retired. Choose another.")
        if not keys:
            raise UserError("Choose a label.")
        if self.shape == Shape.SET:
            return tuple(sorted(set(keys)))
        if self.shape != Shape.RANKED and len(keys) > 1:
            raise UserError(f"This question takes one label, not {len(keys)}.")
        if len(keys) > 2:
            raise UserError(f"This question takes a primary and at most one secondary label, not {len(keys)} labels.")
        if len(set(keys)) < len(keys):
            raise UserError("The secondary label must differ from the primary.")
        return tuple(keys)

    def resolve_merged_labels(self, answer: Answer) -> Answer:
        """Convert `answer` from an earlier version to this one, replacing each merged label by its successor."""
        keys = dict.fromkeys(self.labels_by_key[key].merged_into or key for key in answer)
        return tuple(sorted(keys) if self.shape == Shape.SET else keys)

    def get_primary_labels(self, answer: Answer) -> Answer:
        """Return the labels of `answer` that are compared to detect a conflict: all but a secondary label."""
        return answer[:1] if self.shape == Shape.RANKED else answer


def pack_answer(answer: Answer) -> str:
    return LABEL_SEPARATOR.join(answer)


def unpack_answer(packed_answer: str) -> Answer:
    return tuple(packed_answer.split(LABEL_SEPARATOR)) if packed_answer else ()


def _check_unique(section: str, field: str, values: list[str]) -> None:
    """Raise at the first duplicate in `values`. Empty values are ignored."""
    seen_values = set()
    for index, value in enumerate(values):
        if value and value in seen_values:
            raise _build_reference_error(f"The {field} “{value}” is used twice", section, index, field)
        seen_values.add(value)


def _build_reference_error(message: str, *path: str | int) -> PydanticCustomError:
    return PydanticCustomError("reference", "{message}", {"path": path, "message": message})
