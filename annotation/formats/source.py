"""`SourceFile`, the argument of every reader."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, TextIO

from annotation.formats.corpus import Corpus, FileProblem
from annotation.formats.options import ReadOptions
from annotation.formats.text_encoding import WINDOWS_1252, open_text
from taxonomy.errors import UserError


@dataclass
class SourceFile:
    """A decompressed input file, and the corpora that have been read from it."""

    name: str
    file: IO[bytes]
    options: ReadOptions
    on_progress: Callable[[], None]
    corpora: list[Corpus] = field(default_factory=list)

    @contextmanager
    def open_corpus(self, sheet: str = "") -> Iterator[Corpus]:
        """Yield a new corpus. A `UserError` is recorded as a problem, and the partial content stays for the preview."""
        corpus = Corpus(self.name, sheet, on_progress=self.on_progress)
        self.corpora.append(corpus)
        try:
            yield corpus
            if not (corpus.items or corpus.attributes or corpus.problems or corpus.skipped_counts):
                raise UserError("The file holds no items.")
        except UserError as error:
            corpus.problems.append(FileProblem(corpus.full_name, "", error.message))

    @contextmanager
    def open_text(self, corpus: Corpus) -> Iterator[TextIO]:
        with open_text(self.file, self.options.encoding) as stream:
            corpus.is_encoding_guessed = stream.encoding == WINDOWS_1252 and not self.options.encoding
            yield stream
