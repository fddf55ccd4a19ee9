"""Readers and writers of file formats, one module per format. This package does not access the database."""

from collections.abc import Callable, Iterable
from io import SEEK_END, BytesIO
from pathlib import PurePath
from typing import IO

from annotation.formats import compression, delimited, excel, json_document, parquet, tools
from annotation.formats.columns import check_named_columns
from annotation.formats.corpus import Corpus, FileProblem
from annotation.formats.detection.related_files import check_shared_texts
from annotation.formats.file_annotators import assign_file_annotators
from annotation.formats.limits import MAX_BYTES, MAX_FILES, MAX_ROWS, TOO_LARGE_MESSAGE
from annotation.formats.options import ReadOptions
from annotation.formats.source import SourceFile
from annotation.formats.tools import installations, unsupported
from taxonomy.errors import UserError

READERS: dict[str, Callable[[SourceFile], None]] = {
    ".csv": delimited.read_file,
    ".tsv": delimited.read_file,
    ".txt": delimited.read_file,
    ".json": json_document.read_file,
    ".jsonl": json_document.read_file,
    ".ndjson": json_document.read_file,
    ".xlsx": excel.read_file,
    ".xlsm": excel.read_file,
    ".xls": excel.read_file,
    ".parquet": parquet.read_file,
}
SUPPORTED_SUFFIXES = (*READERS, *compression.COMPRESSED_SUFFIXES)

# Pairs of a file name and its content, as bytes or as a seekable file.
InputFiles = Iterable[tuple[str, bytes | IO[bytes]]]
# Called with the title of the current step and the completed fraction of that step.
ImportProgressCallback = Callable[[str, float], None]


def read_corpora(
    files: InputFiles, options: ReadOptions, on_progress: ImportProgressCallback = lambda step, fraction: None
) -> list[Corpus]:
    """Return one corpus per file or sheet. Errors in the input are not raised but listed in `Corpus.problems`."""
    corpora: list[Corpus] = []
    for raw_name, content in files:
        # A file name may contain surrogate escapes and NUL characters, which the database rejects.
        name = raw_name.encode(errors="replace").decode().replace("\0", "")
        file = BytesIO(content) if isinstance(content, bytes) else content
        try:
            size = file.seek(0, SEEK_END)
            if size > MAX_BYTES:
                raise UserError(f"The file is {TOO_LARGE_MESSAGE}")
            for unpacked_file in compression.iterate_unpacked_files(name, file, size, READERS):
                corpora += _read_unpacked_file(unpacked_file, options, on_progress)
                row_count = sum(max(len(corpus.items), len(corpus.judgments)) for corpus in corpora)
                if len(corpora) > MAX_FILES or row_count > MAX_ROWS:
                    message = (
                        f"An import takes at most {MAX_FILES} files or sheets, and {MAX_ROWS:,} rows or judgments."
                        " Import them in parts."
                    )
                    return [Corpus(name, problems=[FileProblem("", "", message)])]
        except UserError as error:
            corpora.append(Corpus(name, problems=[FileProblem(name, "", error.message)]))
    check_named_columns(corpora, options)
    assign_file_annotators(corpora)
    tools.check_questions(corpora)
    installations.check_installations(corpora)
    check_shared_texts(corpora)
    return corpora


def _read_unpacked_file(
    unpacked_file: compression.UnpackedFile, options: ReadOptions, on_progress: ImportProgressCallback
) -> list[Corpus]:
    name, file, size = unpacked_file
    unsupported.check_file_name(name)
    read_file = READERS.get(PurePath(name).suffix.lower())
    if read_file is None:
        raise UserError(f"This kind of file cannot be imported. Save it as one of: {', '.join(SUPPORTED_SUFFIXES)}.")
    file.seek(0)
    source = SourceFile(name, file, options, lambda: on_progress(f"Reading {name}", file.tell() / max(size, 1)))
    read_file(source)
    return source.corpora
