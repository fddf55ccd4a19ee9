"""Read Parquet."""

from annotation.formats import object_records
from annotation.formats.sandbox import decode_in_subprocess
from annotation.formats.source import SourceFile


def read_file(source: SourceFile) -> None:
    with source.open_corpus() as corpus, decode_in_subprocess(source.file, "Parquet") as stream:
        object_records.read_json_lines(corpus, stream, source.options, location_prefix="row")
