"""Template filters and tags for texts, labels and numbers."""

import html
import re
import unicodedata
from collections import Counter
from difflib import SequenceMatcher
from itertools import cycle
from typing import Any, NamedTuple

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from annotation.agreement import descriptions
from annotation.reports.colours import PALETTE_SIZE, get_colour_index
from annotation.workflow import formatting
from taxonomy.guideline import Category, Guideline, Label, Shape, unpack_answer

register = template.Library()
register.filter(formatting.format_duration)
register.filter(formatting.format_time_left)
register.filter(formatting.format_count)
register.filter(formatting.format_capped_count)
register.filter(formatting.is_exact_count)
register.filter(descriptions.format_estimate)

WORD_PATTERN = re.compile(r"\s*(?:\w+|\S)")
# HTML parsing drops a carriage return, which would shift highlight offsets, so it is a token too.
REWRITTEN_TOKEN_PATTERN = re.compile(r"((?:<user>|\[USER\])(?:\s*(?:<user>|\[USER\]))*|<url>|&#?\w{1,8};|\r)")


class LabelGroup(NamedTuple):
    category: Category | None
    colour: str
    labels: list[Label]


@register.filter
def render_text(text: str) -> SafeString:
    """Decode entities, collapse consecutive mentions and show URLs as placeholders.

    Each such token has its stored length in `data-size`, from which the browser computes highlight offsets.
    """
    parts = REWRITTEN_TOKEN_PATTERN.split(text)
    # The pattern has one group, so the matched tokens are at the odd indices.
    for index in range(1, len(parts), 2):
        parts[index] = _render_token(parts[index])
    return format_html_join("", "{}", zip(parts))


def _render_token(token: str) -> SafeString:
    mention_count = token.count("<user>") + token.count("[USER]")
    css_class = "placeholder"
    if mention_count > 1:
        display_text = f"@user ×{mention_count}"
    elif mention_count == 1:
        display_text = "@user"
    elif token == "<url>":
        display_text = "link"
    else:
        css_class = ""
        display_text = html.unescape(token).replace("\r", "")
    return format_html('<span class="{}" data-size="{}">{}</span>', css_class, len(token), display_text)


@register.filter
def detect_direction(text: str) -> str:
    """Return the direction of most letters. dir="auto" uses the first, which in a reply is a Latin username."""
    if text.isascii():
        return "ltr"
    class_counts = Counter(map(unicodedata.bidirectional, re.sub(r"<user>|<url>|\[USER\]|@\w+|https?://\S+", "", text)))
    return "rtl" if class_counts["R"] + class_counts["AL"] > class_counts["L"] else "ltr"


@register.filter
def group_labels(guideline: Guideline) -> list[LabelGroup]:
    """Group the active labels by category. Labels with no category come last."""
    categories = {category.key: category for category in guideline.categories} | {None: None}
    label_groups = []
    for key, category in categories.items():
        labels = [label for label in guideline.active_labels if label.category == key]
        if labels:
            label_groups.append(LabelGroup(category, get_colour_class(guideline, key), labels))
    return label_groups


@register.simple_tag
def render_diff(before: str, after: str) -> SafeString:
    """Render a word-level diff. At a similarity of 0.5 or less, render one deletion and one insertion instead."""
    old_words = WORD_PATTERN.findall(" " + before)
    new_words = WORD_PATTERN.findall(" " + after)
    matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
    opcodes = matcher.get_opcodes() if matcher.ratio() > 0.5 else [("replace", 0, len(old_words), 0, len(new_words))]
    elements = []
    for operation, old_start, old_end, new_start, new_end in opcodes:
        removed = "".join(old_words[old_start:old_end])
        added = "".join(new_words[new_start:new_end])
        if operation == "equal":
            elements.append(("span", added))
        else:
            elements += [("del", removed), ("ins", added)]
    return format_html_join("", "<{0}>{1}</{0}>", [(tag, text) for tag, text in elements if text])


@register.filter
def render_code_spans(message: str) -> SafeString:
    """Render the backtick-quoted parts of `message` as code."""
    return format_html_join("", "<{0}>{1}</{0}>", zip(cycle(["span", "code"]), message.split("`")))


@register.filter
def format_hotkey(hotkey: str) -> str:
    return f"⇧{hotkey.lower()}" if hotkey.isupper() else hotkey


@register.filter
def get_colour_class(guideline: Guideline, key: str | None) -> str:
    """Return the CSS colour class of a label's or category's `key`."""
    index = get_colour_index(guideline, key)
    return "" if index is None else f"c{index}"


@register.filter
def get_palette_class(index: int) -> str:
    return f"c{index % PALETTE_SIZE}"


@register.filter
def format_answer(guideline: Guideline, packed_answer: str) -> str:
    return guideline.format_answer(unpack_answer(packed_answer))


@register.filter
def format_counted_answer(guideline: Guideline, packed_answer: str) -> str:
    """Return the names of the labels or groups that a judgment's answer counts as."""
    return guideline.format_answer(guideline.resolve_merged_labels(unpack_answer(packed_answer)))


@register.simple_tag
def render_chips(guideline: Guideline, packed_answer: str) -> SafeString:
    """Render each label of the answer as a coloured chip."""
    chip_values = []
    for rank, key in enumerate(unpack_answer(packed_answer)):
        css_class = get_colour_class(guideline, key)
        if rank > 0 and guideline.shape == Shape.RANKED:
            css_class += " secondary"
        chip_values.append((css_class, format_answer(guideline, key)))
    return format_html_join(" ", '<span class="chip {}">{}</span>', chip_values)


@register.filter
def get_value(mapping: dict[Any, Any], key: Any) -> Any:
    return mapping.get(key, "")


@register.filter
def list_entries(mapping: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """In a template, `mapping.items` would resolve to a user-supplied key named "items"."""
    return list(mapping.items())


@register.filter
def format_percent(fraction: float, digits: int = 1) -> str:
    return f"{100 * fraction:.{digits}f}"


@register.filter
def format_coefficient(value: float, digits: int = 3) -> str:
    return fix_minus_signs(f"{value:z.{digits}f}")


@register.filter
def format_interval_style(estimate: dict[str, Any]) -> str:
    """Return the CSS custom properties that position an estimate's interval bar."""
    low, high = estimate["ci95"]
    return f"--low: {low:.3f}; --high: {high:.3f}; --value: {estimate['value']:.3f}"


@register.filter
def fix_minus_signs(text: str) -> str:
    """Give negative decimals a true minus sign. The same text keeps its hyphen in LaTeX and on a terminal."""
    return re.sub(r"(?<![^\s(])-(?=\d+\.\d)", "−", text)
