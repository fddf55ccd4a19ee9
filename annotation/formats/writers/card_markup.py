"""Markup for dataset cards: YAML front matter for the `datasets` library, Markdown and BibTeX."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

STANDARD_SPLITS = ("train", "dev", "test")


def build_split_names(splits: Sequence[str]) -> dict[str, str]:
    """Map each of `splits` to a unique name that is valid for `datasets`, which reserves `all`, and safe in a path."""
    # `datasets` itself loads data without splits as `train`.
    names = {"": "train" if list(splits) == [""] else "unsplit"}
    for split in sorted(filter(None, splits), key=lambda split: (split not in STANDARD_SPLITS, split)):
        ascii_name = unicodedata.normalize("NFKD", split).encode("ascii", "ignore").decode().lower()
        stem = "_".join(re.findall(r"[a-z0-9]+", ascii_name))[:40] or "split"
        name = stem
        suffix_number = 1
        while name == "all" or name in names.values():
            suffix_number += 1
            name = f"{stem}_{suffix_number}"
        names[split] = name
    ordered_splits = [split for split in STANDARD_SPLITS if split in splits]
    ordered_splits += sorted(split for split in splits if split not in STANDARD_SPLITS)
    return {split: names[split] for split in ordered_splits}


def format_front_matter(title: str, configs: Mapping[str, Mapping[str, str]], **extra_fields: Any) -> str:
    """`configs` maps each config name to its file paths by split. The first config is the default."""
    config_entries: list[dict[str, Any]] = []
    for name, path_by_split in configs.items():
        data_files = [{"split": split, "path": path} for split, path in path_by_split.items()]
        config_entries.append({"config_name": name, "data_files": data_files})
    if config_entries:
        config_entries[0]["default"] = True
    fields = {"pretty_name": _collapse_whitespace(title), **extra_fields, "configs": config_entries}
    return f"---\n{yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10_000)}---"


def escape_markdown(text: str) -> str:
    """Return `text` as one line of Markdown that renders literally."""
    escaped = re.sub(r"([\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _collapse_whitespace(text))
    # A leading list marker or horizontal rule.
    return re.sub(r"^([0-9]*)([-+=.)])(?= |$|[-=])", r"\1\\\2", escaped)


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    lines = [list(map(_format_markdown_cell, row)) for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _format_markdown_cell(cell: str | int) -> str:
    return f"{cell:,}" if isinstance(cell, int) else escape_markdown(cell)


def format_bibtex(key: str, **fields: str) -> str:
    """Return a `@misc` entry as an indented code block, which, unlike a fenced block, user text cannot terminate."""
    lines = [f"@misc{{{key},"]
    for name, text in fields.items():
        if text:
            lines.append(f"  {name} = {{{_escape_bibtex(text)}}},")
    lines.append("}")
    return "\n".join(f"    {line}" for line in lines)


def _escape_bibtex(text: str) -> str:
    text = re.sub(r"[\\{}~^]", "", text)
    return _collapse_whitespace(re.sub(r"([&%$#_])", r"\\\1", text))


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
