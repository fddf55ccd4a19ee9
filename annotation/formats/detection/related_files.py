"""Refuse files that hold different people's labels for the same texts, but name no annotators and no ids."""

from collections.abc import Sequence
from itertools import islice

from annotation.formats.corpus import Corpus, FileProblem
from annotation.formats.options import ColumnRole
from taxonomy.errors import Message, OptionName

MAX_COMPARED_ITEMS = 500
MIN_SHARED_TEXT_COUNT = 3


def check_shared_texts(corpora: Sequence[Corpus]) -> None:
    """Record a problem if most of a file's texts are in an earlier one. They would be stored as separate items."""
    unnamed_corpora = [corpus for corpus in corpora if _has_only_texts_and_labels(corpus)]
    if len(unnamed_corpora) < 2:
        return
    first_names: dict[int, str] = {}
    for corpus in unnamed_corpora:
        text_hashes = {hash(str([text for _, text in item.texts])) for item in islice(corpus.items, MAX_COMPARED_ITEMS)}
        other_names = [first_names[text_hash] for text_hash in text_hashes if text_hash in first_names]
        if len(other_names) >= max(MIN_SHARED_TEXT_COUNT, len(text_hashes) / 2):
            message = Message(
                "shared_texts",
                "It labels the same texts as $other_name, and neither names an annotator."
                " If each file or sheet is one person's, import with $annotator_per_file. If not, import one of them.",
                other_name=min(other_names),
                annotator_per_file=OptionName("annotator_per_file"),
            )
            corpus.problems.append(FileProblem(corpus.full_name, "", message))
            return
        first_names.update(dict.fromkeys(text_hashes, corpus.full_name))


def _has_only_texts_and_labels(corpus: Corpus) -> bool:
    roles = set(corpus.column_roles.values())
    names_no_keys = roles.isdisjoint((ColumnRole.ID, ColumnRole.ANNOTATOR)) and not corpus.file_annotator
    return names_no_keys and {ColumnRole.TEXT, ColumnRole.LABEL} <= roles
