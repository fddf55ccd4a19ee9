"""Creating a guideline from a built-in name, a YAML file, a typed label list or a corpus's labels."""

import re
from collections.abc import Iterable
from math import gcd
from pathlib import Path

from taxonomy import yaml_file
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import LABEL_SEPARATOR, MAX_LABELS, Guideline, Shape
from taxonomy.normalization import clean_spelling, is_number, normalize_name
from taxonomy.validation import build_guideline

BUILTIN_GUIDELINE_PATHS = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.yaml"))}
DEFAULT_QUESTIONS = {
    Shape.SINGLE: "Which label fits this text?",
    Shape.RANKED: "Which label fits this text?",
    Shape.SET: "Which labels fit this text?",
    Shape.SCALE: "How would you rate this text?",
}
MAX_INFERRED_SCALE_POINTS = 101


def load_guideline(name_or_path: str) -> Guideline:
    """Return a built-in guideline by its name, or read one from a YAML file."""
    path = BUILTIN_GUIDELINE_PATHS.get(name_or_path, Path(name_or_path))
    try:
        with path.open("rb") as file:
            return yaml_file.parse_guideline(file.read(yaml_file.MAX_BYTES + 1), path.name)
    except OSError:
        builtin_names = ", ".join(BUILTIN_GUIDELINE_PATHS)
        message = f"“{name_or_path}” is neither a readable file nor a built-in guideline ({builtin_names})."
        raise UserError(message) from None


def parse_label_list(title: str, lines: str, shape: Shape) -> Guideline:
    """Build a guideline without definitions from `lines`, each of which is "Label" or "Category > Label"."""
    categories: dict[str, dict[str, str]] = {}
    labels = []
    for line in filter(str.strip, lines.splitlines()):
        category, _, name = map(clean_spelling, line.rpartition(" > "))
        if category:
            categories.setdefault(category, {"key": derive_label_key(category), "name": category})
        # On a scale, the key is the leading number, as in "1. Strongly agree".
        key = name.split()[0].rstrip(".:)") if shape == Shape.SCALE and name else derive_label_key(name)
        labels.append({"key": key, "name": name, "category": derive_label_key(category) or None})
    return build_guideline(
        {
            "title": title,
            "question": DEFAULT_QUESTIONS[shape],
            "shape": shape,
            "categories": list(categories.values()),
            "labels": labels,
        }
    )


def derive_label_key(name: str) -> str:
    return "_".join(name.replace(LABEL_SEPARATOR, " ").split())


def build_guideline_from_labels(title: str, spellings: Iterable[str], shape: Shape) -> Guideline:
    """Build a guideline without definitions. The first of a label's `spellings` becomes its key and name."""
    first_spellings: dict[str, str] = {}
    for spelling in spellings:
        first_spellings.setdefault(normalize_name(spelling), clean_spelling(spelling))
    if len(first_spellings) > MAX_LABELS:
        raise UserError(
            Message(
                "too_many_labels",
                "There are $count different labels, and the limit is $max_labels. Check $label.",
                count=f"{len(first_spellings):,}",
                max_labels=str(MAX_LABELS),
                label=OptionName("label"),
            )
        )
    if shape == Shape.SCALE and len(first_spellings) > MAX_INFERRED_SCALE_POINTS:
        raise UserError(
            Message(
                "too_many_points",
                "There are $count different ratings, and a scale taken from a file has at most $max_points points."
                " Round the ratings, or list the points with $scheme.",
                count=f"{len(first_spellings):,}",
                max_points=str(MAX_INFERRED_SCALE_POINTS),
                scheme=OptionName("scheme"),
            )
        )
    keys = list(first_spellings.values())
    keys.sort(key=float if all(map(is_number, keys)) else str.casefold)
    return build_guideline({"title": title, "shape": shape, "labels": [{"key": key, "name": key} for key in keys]})


def infer_scale_points(labels: list[str]) -> list[str]:
    """Return all points from the lowest to the highest of `labels`, because a first file need not use every point.

    Return [] if `labels` are not all integers, or if there would be more than `MAX_INFERRED_SCALE_POINTS`.
    """
    if not labels or not all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", label) for label in labels):
        return []
    values = [int(label) for label in labels]
    min_value, max_value = min(values), max(values)
    step = 1
    # A wide scale may have a larger step, as in 0, 25, 50.
    if max_value - min_value > 10:
        step = gcd(*(value - min_value for value in values))
    points = range(min_value, max_value + 1, step)
    return [str(point) for point in points] if len(points) <= MAX_INFERRED_SCALE_POINTS else []
