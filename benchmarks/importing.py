"""Measure the CPU time and memory of an import, from MD-Agreement to a million judgments.

python -m benchmarks.importing [--data DIRECTORY] [--layouts lewidi csv …] [--copies 1 19] [--first-only]
"""

import argparse
import csv
import json
import os
import shutil
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import xlsxwriter
from pyarrow import parquet

from benchmarks.bare_load import measure_bare_load
from benchmarks.checks import require
from benchmarks.data import DEFAULT_DATA_DIRECTORY
from benchmarks.resource_usage import measure_command

HEADER = ("id", "text", "split", "annotator", "label")
CorpusEntries = Iterator[tuple[str, dict[str, Any]]]


def read_entries(directory: Path, copy_count: int) -> CorpusEntries:
    for path in sorted(directory.glob("MD-Agreement_*.json")):
        entries = json.loads(path.read_bytes())
        for copy_index in range(copy_count):
            for key, entry in entries.items():
                yield f"{key}-{copy_index}", entry


def iterate_rows(entries: CorpusEntries) -> Iterator[tuple[str, ...]]:
    for key, entry in entries:
        for vote in zip(entry["annotators"].split(","), entry["annotations"].split(","), strict=True):
            yield key, entry["text"], entry["split"], *vote


def write_lewidi(path: Path, entries: CorpusEntries) -> None:
    with path.open("w") as file:
        for index, (key, entry) in enumerate(entries):
            separator = "," if index else "{"
            file.write(f"{separator}\n{json.dumps(key)}: {json.dumps(entry, indent=4)}")
        file.write("}")


def write_csv(path: Path, entries: CorpusEntries) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(HEADER)
        csv.writer(file).writerows(iterate_rows(entries))


def write_json_lines(path: Path, entries: CorpusEntries) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in iterate_rows(entries))


def write_parquet(path: Path, entries: CorpusEntries) -> None:
    schema = pyarrow.schema(dict.fromkeys(HEADER, pyarrow.string()))
    with parquet.ParquetWriter(path, schema) as writer:
        rows = iterate_rows(entries)
        while batch := list(islice(rows, 50_000)):
            writer.write_table(pyarrow.table(list(zip(*batch, strict=True)), schema=schema))


def write_excel(path: Path, entries: CorpusEntries) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(chain([HEADER], iterate_rows(entries))):
            for column, cell in enumerate(row):
                sheet.write_string(index, column, cell)


LAYOUTS: dict[str, tuple[str, Callable[[Path, CorpusEntries], None]]] = {
    "lewidi": ("votes.json", write_lewidi),
    "csv": ("votes.csv", write_csv),
    "jsonl": ("votes.jsonl", write_json_lines),
    "parquet": ("votes.parquet", write_parquet),
    "excel": ("votes.xlsx", write_excel),
}


def measure_layout(data_directory: Path, layout: str, copy_count: int, *, first_only: bool) -> None:
    """Print a table row for each import step, with the corpus repeated `copy_count` times."""
    with TemporaryDirectory() as directory:
        file_name, write_file = LAYOUTS[layout]
        path = Path(directory, file_name)
        home = Path(directory, "home")
        project_slug = f"{layout}-{copy_count}-{os.getpid()}"
        write_file(path, read_entries(data_directory, copy_count))
        file_megabytes = path.stat().st_size // 2**20
        judgment_count = sum(1 for _ in iterate_rows(read_entries(data_directory, copy_count)))
        # The first dry run creates the database. The second measures the command's startup cost.
        minimal_path = Path(directory, "small.csv")
        minimal_path.write_text("id,text\n1,a")
        measure_command(home, "import", project_slug, minimal_path, "--dry-run")
        startup = measure_command(home, "import", project_slug, minimal_path, "--dry-run")
        # With DATABASE_URL, there is no such file and no bare load.
        database_path = home / "dissensus.sqlite3"
        empty_path = database_path.exists() and shutil.copy(database_path, Path(directory, "empty.sqlite3"))

        def print_row(step: str, wall_seconds: float, cpu_seconds: float, peak_megabytes: int | str) -> None:
            cells = f"{wall_seconds:.2f} | {cpu_seconds:.2f} | {cpu_seconds / judgment_count * 1e6:.1f}"
            print(
                f"| {layout} | {judgment_count:,} | {file_megabytes} | {step} | {cells} | {peak_megabytes} |",
                flush=True,
            )

        steps: list[tuple[str, str | Path, str]] = [("import", path, f"{judgment_count:,} new judgments")]
        if not first_only:
            steps.append(("again", path, f"not doubled: {judgment_count:,}."))
            steps.append(("undo", "--undo", "Undid"))
        for step, argument, expected_output in steps:
            usage = measure_command(home, "import", project_slug, argument)
            require(expected_output in usage.stdout, f"Expected “{expected_output}” in: {usage.stdout}")
            wall_seconds = usage.wall_seconds - startup.wall_seconds
            print_row(step, wall_seconds, usage.cpu_seconds - startup.cpu_seconds, usage.peak_megabytes)
            if step == "import" and empty_path:
                print_row("bare load", *measure_bare_load(database_path, Path(empty_path)), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--layouts", nargs="+", choices=list(LAYOUTS), default=["lewidi", "csv"])
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 19])
    parser.add_argument("--first-only", action="store_true", help="skip the repeated import and the undo")
    options = parser.parse_args()
    require(any(options.data.glob("MD-Agreement_*.json")), f"MD-Agreement is not in {options.data}.")
    print("| Layout | Judgments | File, MB | Step | Wall, s | CPU, s | µs a judgment | Peak, MB |\n" + "|---" * 8 + "|")
    for layout in options.layouts:
        for copy_count in options.copies:
            measure_layout(options.data, layout, copy_count, first_only=options.first_only)


if __name__ == "__main__":
    main()
