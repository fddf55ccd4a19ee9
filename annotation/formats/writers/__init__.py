"""Writers for the export file formats."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import IO

from annotation.formats.cells import ExportRow


@dataclass(frozen=True)
class TableWriter:
    title: str
    content_type: str
    # Imported lazily, because pyarrow and XlsxWriter would slow the start of every command.
    module_name: str
    max_rows: int | None = None

    def write_table(self, file: IO[bytes], columns: Sequence[str], batches: Iterable[list[ExportRow]]) -> None:
        import_module(f"{__name__}.{self.module_name}").write_table(file, columns, batches)


XLSX_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# Keyed by file suffix, without the dot.
WRITERS = {
    "csv": TableWriter("CSV", "text/csv; charset=utf-8", "delimited"),
    "jsonl": TableWriter("JSON Lines", "application/jsonl; charset=utf-8", "json_lines"),
    "xlsx": TableWriter("Excel", XLSX_CONTENT_TYPE, "excel", max_rows=2**20 - 1),
    "parquet": TableWriter("Parquet", "application/vnd.apache.parquet", "parquet"),
}
