"""A JSON object that maps each annotator to their answers, converted to a record for each judgment."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from annotation.formats.corpus import Corpus
from annotation.formats.layouts.transposed import are_texts
from annotation.formats.options import ReadOptions
from annotation.formats.rows import RowDict


def convert_annotator_members(
    corpus: Corpus, members: Iterator[tuple[str, Any]], options: ReadOptions
) -> tuple[Iterator[tuple[str, RowDict]], ReadOptions]:
    """Return the records, and the options that read them. `members` must not be empty."""
    corpus.layout = "A key for each annotator"
    first_member = next(members)
    _, first_answers = first_member
    options = replace(options, transpose=False, annotator="annotator")
    item_column = "item"
    if isinstance(first_answers, dict) and are_texts(list(first_answers)):
        item_column = "text"
        options = replace(options, id=item_column)
    return _iterate_records(corpus, chain([first_member], members), item_column), options


def _iterate_records(
    corpus: Corpus, members: Iterable[tuple[str, Any]], item_column: str
) -> Iterator[tuple[str, RowDict]]:
    """The answers are an object keyed by item, or a list. An answer is a label, or an object with fields."""
    for annotator, answers in members:
        location = f"“{annotator[:200]}”"
        if isinstance(answers, dict):
            for item, answer in answers.items():
                fields = answer if isinstance(answer, dict) else {"label": answer}
                yield f"{location}, item “{item[:200]}”", fields | {item_column: item, "annotator": annotator}
        elif isinstance(answers, list):
            for number, answer in enumerate(answers, 1):
                fields = answer if isinstance(answer, dict) else {"item": f"{corpus.stem}/{number}", "label": answer}
                yield f"{location}, record {number}", {"annotator": annotator} | fields
        else:
            corpus.add_problem(location, "Expected an object from item to label, or a list of answers.")
