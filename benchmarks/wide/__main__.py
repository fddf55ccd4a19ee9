"""Time every page, API route and command, and print a table of them by project.

    python -m benchmarks.wide demo md                # everything
    python -m benchmarks.wide md 1000000 --core      # a number is a generated project of that many items
    python -m benchmarks.wide sets labels-500 --only agreement       # other shapes

With DATABASE_URL set, it adds its projects to that database. Use an empty database.
"""

import argparse
import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import machine
from benchmarks.data import DEFAULT_DATA_DIRECTORY
from benchmarks.resource_usage import DISSENSUS_EXECUTABLE, measure_command
from benchmarks.wide import commands
from benchmarks.wide.commands import TimingRecord
from benchmarks.wide.corpus import PRESET_DIMENSIONS, CorpusDimensions, write_corpus, write_pilot

CORE_PATTERN = "|".join(
    [
        r"save and next|GET /rounds/<pk>/label/|POST /adjudication/<layer>/<pk>/$",
        r"GET /(history/|questions/|rounds/(<pk>/|new/)?|members/|audit/|import/|export/|agreement/)?($| )",
        r"GET /(items/|adjudication/<layer>/|experiments/snapshot)",
        r"GET API /(items|annotators|judgments|resolutions|final-labels|agreement)/$",
        r"dissensus (export|agreement)",
    ]
)


def benchmark_project(name: str, home: Path, options: argparse.Namespace) -> Iterator[TimingRecord]:
    """`name` is "demo", "md", a key of `PRESET_DIMENSIONS`, or the item count of a generated project."""
    slug = name
    if name.isdigit():
        item_count = int(name)
        # MD-Agreement has one annotator per 13 items.
        annotator_count = max(min(options.annotators, item_count // 13), options.votes)
        dimensions = CorpusDimensions(item_count, options.votes, annotator_count, options.labels, options.words)
        slug = "wide-" + "-".join(map(str, astuple(dimensions)[:-1]))
    elif name in PRESET_DIMENSIONS:
        dimensions = PRESET_DIMENSIONS[name]
    directory = home / slug
    if not directory.exists():
        directory.mkdir(parents=True)
        measure_command(home, "upgrade")
        if name == "demo":
            _run_in_django_shell(home, "from benchmarks.wide.project_setup import create_demo; create_demo()")
        elif name == "md":
            corpus_paths = sorted(options.data.glob("MD-Agreement_*.json"))
            yield commands.time_command(home, "import", slug, *corpus_paths)
            item_keys = _read_item_keys(corpus_paths)
        else:
            yield commands.time_command(
                home, "import", slug, write_corpus(directory, dimensions), "--shape", dimensions.shape
            )
            item_keys = [str(index) for index in range(dimensions.item_count)]
        if name != "demo":
            pilot_path = write_pilot(directory, item_keys)
            measure_command(home, "import", slug, pilot_path, "--layer", "reasons", "--round", "Pilot")
    code = f"from benchmarks.wide.routes import time_routes; time_routes({slug!r}, {options.only!r})"
    for line in _run_in_django_shell(home, code).splitlines():
        yield json.loads(line)
    yield from commands.time_all_commands(home, slug, lambda row_name: bool(re.search(options.only, row_name)))


def _read_item_keys(corpus_paths: list[Path]) -> list[str]:
    item_keys = []
    for path in corpus_paths:
        split = path.stem.partition("_")[2]
        item_keys += [f"{split}/{key}" for key in json.loads(path.read_text())]
    return item_keys


def _run_in_django_shell(home: Path, code: str) -> bytes:
    environment = {"DISSENSUS_HOME": str(home), "DISSENSUS_API_RATE": "1000000", "PYTHONPATH": str(Path.cwd())}
    return subprocess.check_output([DISSENSUS_EXECUTABLE, "shell", "-v0", "-c", code], env=os.environ | environment)


def _format_row(row_name: str, records: dict[str, TimingRecord], options: argparse.Namespace) -> str:
    """`records` is keyed by project. Memory and query count are those of the last project."""
    durations = [records.get(project, {}).get(options.clock) for project in options.projects]
    cells = [f"{1000 * seconds:,.0f} ms" if seconds else "" for seconds in durations]
    ratio = ""
    if durations[0] and durations[-1]:
        ratio = f"{durations[-1] / durations[0]:.1f}×"
    last_record = list(records.values())[-1]
    cells += [ratio, f"{last_record.get('megabytes', 0):,} MB", str(last_record.get("queries", ""))]
    return f"| `{row_name}` | {' | '.join(cells)} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_argument = parser.add_argument
    add_argument(
        "projects", metavar="PROJECT", nargs="+", help=f"demo, md, {', '.join(PRESET_DIMENSIONS)} or an item count"
    )
    add_argument("--data", metavar="DIRECTORY", type=Path, default=DEFAULT_DATA_DIRECTORY, help="MD-Agreement's files")
    for name, default in (("votes", 5), ("annotators", 5000), ("labels", 2), ("words", 25)):
        add_argument(f"--{name}", type=int, default=default, help="in a generated project (default: %(default)s)")
    add_argument("--only", metavar="PATTERN", default="", help="a regular expression for the names of the rows")
    add_argument(
        "--core",
        dest="only",
        action="store_const",
        const=CORE_PATTERN,
        help="labelling, lists, agreement, CSV, snapshots",
    )
    add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu excludes the database server's time")
    add_argument("--keep", metavar="DIRECTORY", type=Path, help="store the projects here, and reuse existing ones")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    rows: dict[str, dict[str, TimingRecord]] = {}
    with TemporaryDirectory() as directory:
        for project in options.projects:
            home = (options.keep or Path(directory)) / project
            for record in benchmark_project(project, home, options):
                rows.setdefault(record["name"], {})[project] = record
    print(", ".join(machine.describe_machine(with_browser=False)), f"{options.clock} time", sep="; ")
    print(f"\n| Work | {' | '.join(options.projects)} | Ratio | Memory | Queries |")
    print("|---" + "|--:" * (len(options.projects) + 3) + "|")
    untimed_names = []
    for row_name, records in rows.items():
        if any("wall" in record for record in records.values()):
            print(_format_row(row_name, records, options))
        else:
            untimed_names.append(row_name)
    if untimed_names:
        print("\nNot timed:", ", ".join(f"`{row_name}`" for row_name in untimed_names))


if __name__ == "__main__":
    main()
