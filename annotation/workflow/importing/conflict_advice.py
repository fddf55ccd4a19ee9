"""The errors for answers that differ from earlier ones. None may suggest overwriting another person's answers."""

from collections.abc import Collection

from annotation.formats.columns import DEFAULT_ACCOUNT_NAMES
from annotation.formats.corpus import Corpus
from annotation.formats.row_reader import DEFAULT_ANNOTATOR_NAME
from annotation.models import Project, Transfer
from annotation.workflow.formatting import format_count
from taxonomy.errors import Message, OptionName, join_messages

PER_FILE_HINT = Message(
    "annotator_per_file_hint",
    "If each file or sheet is one person's, say so with $annotator_per_file.",
    annotator_per_file=OptionName("annotator_per_file"),
)
UPDATE_HINT = Message(
    "changed_answers",
    "If the same people changed their answers, store revisions with $update, or name a new $round.",
    update=OptionName("update"),
    round=OptionName("round"),
)


def describe_file_conflict(corpus: Corpus, annotator_names: Collection[str], *, update: bool) -> str:
    """Return the error for answers that differ from another file's in this import, or "" if they are revisions."""
    # The first three are errors even with `update`, because revisions would merge several annotators into one.
    if corpus.is_wide:
        return Message(
            "conflicting_wide_files",
            "Another of these files has the same items and columns, but other answers."
            " If its annotators are other people, import each file with its own $round.",
            round=OptionName("round"),
        )
    if corpus.file_annotator:
        return (
            f"Another of these files is also taken for “{corpus.file_annotator}”, and gives another"
            " answer. Name each file, sheet or folder after its annotator."
        )
    if _are_placeholder_names(annotator_names):
        [name] = annotator_names
        evidence = (
            "neither names an annotator" if name == DEFAULT_ANNOTATOR_NAME else f"both call the annotator “{name}”"
        )
        return join_messages(" ", f"Another of these files gives another answer, and {evidence}.", PER_FILE_HINT)
    if update:
        return ""
    return join_messages(" ", "Another of these files gives the same annotator another answer.", UPDATE_HINT)


def describe_stored_conflict(project: Project, corpus: Corpus, annotator_names: Collection[str], count: int) -> str:
    """Return the error for `count` answers that differ from stored ones."""
    sentences = [f"The file would change {format_count(count, 'stored answer')}."]
    if corpus.is_wide:
        hint = "If its columns are other people than in the earlier file, name a new $round."
        sentences.append(Message("other_wide_annotators", hint, round=OptionName("round")))
    elif corpus.file_annotator:
        sentences.append(f"It is taken for “{corpus.file_annotator}”. If it is another person's, name it after them.")
    elif _are_placeholder_names(annotator_names):
        sentences += ["Its annotator has no name of their own.", PER_FILE_HINT]
        if not _was_imported(project, corpus):
            return join_messages(" ", *sentences, "If it corrects an earlier file, give it that file's name.")
    return join_messages(" ", *sentences, UPDATE_HINT)


def _are_placeholder_names(annotator_names: Collection[str]) -> bool:
    default_names = {DEFAULT_ANNOTATOR_NAME, *DEFAULT_ACCOUNT_NAMES}
    return len(annotator_names) == 1 and all(name.casefold() in default_names for name in annotator_names)


def _was_imported(project: Project, corpus: Corpus) -> bool:
    results = project.transfers.filter(kind=Transfer.Kind.IMPORT, changes__isnull=False).values_list(
        "result", flat=True
    )
    return any(file["name"] == corpus.full_name for result in results for file in result.get("files", ()))
