"""Derive each file's annotator from its sheet name, file name or directory (`annotator_per_file`)."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePath

from annotation.formats.corpus import Corpus
from annotation.formats.limits import MAX_NAME_LENGTH
from annotation.formats.values import SPLIT_ALIASES


def assign_file_annotators(corpora: Sequence[Corpus]) -> None:
    """Set `Corpus.file_annotator` to the innermost path component whose values are valid annotator names."""
    per_annotator_corpora = [corpus for corpus in corpora if corpus.file_annotator]
    paths = map(_list_path_components, per_annotator_corpora)
    for names in zip_longest(*paths, fillvalue=""):
        if _are_annotator_names(names, per_annotator_corpora):
            for name, corpus in zip(names, per_annotator_corpora, strict=True):
                corpus.file_annotator = name[:MAX_NAME_LENGTH]
                corpus.annotators = {corpus.file_annotator}
                if corpus.attributes:
                    [attributes] = corpus.attributes.values()
                    corpus.attributes = {corpus.file_annotator: attributes}
            return


def _list_path_components(corpus: Corpus) -> list[str]:
    """Return the sheet name (if any), the file stem and the directories, innermost first."""
    components = [corpus.stem, *reversed(PurePath(corpus.name).parent.parts)]
    return [corpus.sheet, *components] if corpus.sheet else components


def _are_annotator_names(names: Sequence[str], corpora: Sequence[Corpus]) -> bool:
    """`names` has one entry per corpus. They must vary, not all be splits, and give no annotator an item twice."""
    if not all(names) or len(set(names)) < 2 or all(name.lower() in SPLIT_ALIASES for name in names):
        return False
    assignments = [
        (name, key, split)
        for name, corpus in zip(names, corpora, strict=True)
        for key, split in zip(corpus.items.keys, corpus.items.splits, strict=True)
    ]
    return len(set(assignments)) == len(assignments)
