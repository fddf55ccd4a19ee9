"""Labels that are spelled as a path through a tree, such as “Victim > Hurt”."""

from collections import Counter
from collections.abc import Iterable

from taxonomy.guideline import Guideline
from taxonomy.normalization import normalize_name

PATH_SEPARATOR = " > "


def match_label_paths(spellings: Iterable[str], guideline: Guideline) -> dict[str, str]:
    """Map each path in `spellings` that is not itself a label to the label that its last component names.

    A path is omitted if its parent is another category of `guideline`, or if another path ends in the same label.
    """
    keys_by_path = {}
    for spelling in spellings:
        *parents, leaf = spelling.split(PATH_SEPARATOR)
        key = guideline.match_label(leaf) if parents and not guideline.match_label(spelling) else None
        if key and not _is_other_category(parents[-1], key, guideline):
            keys_by_path[spelling] = key
    path_counts = Counter(keys_by_path.values())
    return {path: key for path, key in keys_by_path.items() if path_counts[key] == 1}


def _is_other_category(name: str, key: str, guideline: Guideline) -> bool:
    return any(
        normalize_name(name) in (normalize_name(category.key), normalize_name(category.name))
        for category in guideline.categories
        if category.key != guideline.get_category(key)
    )
