"""Exports from one Label Studio installation per person, in which each person is user 1 and task ids are local."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from annotation.formats.corpus import Corpus, FileProblem
from annotation.formats.limits import MAX_NAME_LENGTH
from annotation.formats.options import ColumnRole, ReadOptions
from taxonomy.errors import Message, OptionName

MAX_COMPARED_ITEMS = 2000


class SoleUserTracker:
    """Detects an export in which all annotations are by one user."""

    def __init__(self) -> None:
        self.users: set[str] = set()

    def add_user(self, user: Any) -> None:
        if len(self.users) < 2:
            self.users.add(str(user))

    def resolve_file_annotator(self, corpus: Corpus, options: ReadOptions) -> str:
        """Return the name that replaces the sole user with `annotator_per_file`, or "". Set `corpus.sole_user`."""
        if len(self.users) != 1 or options.annotator:
            return ""
        [corpus.sole_user] = self.users
        return corpus.stem[:MAX_NAME_LENGTH] if options.annotator_per_file else ""


def check_installations(corpora: Sequence[Corpus]) -> None:
    """Record a problem if single-user exports share most of their texts, but merge their users or split their items."""
    first_occurrences: dict[str, tuple[Corpus, str]] = {}
    for corpus in corpora:
        if not corpus.sole_user or corpus.problems or len(corpus.items) < 2:
            continue
        keys_by_text = {str(item.texts or item.key): item.key for item in islice(corpus.items, MAX_COMPARED_ITEMS)}
        shared_texts = [text for text in keys_by_text if text in first_occurrences]
        if len(shared_texts) > min(len(keys_by_text), len(first_occurrences)) / 2:
            other_corpus, _ = first_occurrences[shared_texts[0]]
            renumbered_count = sum(first_occurrences[text][1] != keys_by_text[text] for text in shared_texts)
            if message := _build_message(corpus, other_corpus, renumbered_count > len(shared_texts) / 2):
                corpus.problems.append(FileProblem(corpus.full_name, "", message))
                return
        for text, key in keys_by_text.items():
            first_occurrences.setdefault(text, (corpus, key))


def _build_message(corpus: Corpus, other_corpus: Corpus, has_other_ids: bool) -> str:
    if corpus.sole_user == other_corpus.sole_user and not corpus.file_annotator:
        return Message(
            "one_installation_each",
            "It labels the same tasks as $other_name, under the same Label Studio user."
            " If each person ran their own Label Studio, name each file after its person and use $annotator_per_file.",
            other_name=other_corpus.full_name,
            annotator_per_file=OptionName("annotator_per_file"),
        )
    text_columns = [column for column, role in corpus.column_roles.items() if role == ColumnRole.TEXT]
    if has_other_ids and text_columns:
        return Message(
            "local_task_ids",
            "It has the same texts as $other_name under other task ids. To match items by their text, use $id.",
            other_name=other_corpus.full_name,
            id=OptionName("id", text_columns[0]),
        )
    return ""
