"""Measure the CPU time and memory of exports, from MD-Agreement to a million judgments.

python -m benchmarks.exporting [--data DIRECTORY] [--steps csv release …] [--copies 1 19]
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.checks import require
from benchmarks.data import DEFAULT_DATA_DIRECTORY
from benchmarks.importing import iterate_rows, read_entries, write_lewidi
from benchmarks.resource_usage import measure_command

# Templates of each command and its expected output. `unarchive`, `erase` and `delete` each need the previous step.
STEPS = {
    "csv": ("export {project} --out {out}/a.csv", "{judgments:,} judgments"),
    "jsonl": ("export {project} --out {out}/a.jsonl", "{judgments:,} judgments"),
    "parquet": ("export {project} --out {out}/a.parquet", "{judgments:,} judgments"),
    "xlsx": ("export {project} --out {out}/a.xlsx", "{judgments:,} judgments"),
    "lewidi": ("export {project} --out {out}/a.json", "{counted:,} judgments"),
    "wide": ("export {project} --wide --out {out}/wide.csv", "{rows:,} rows"),
    "wide-parquet": ("export {project} --wide --out {out}/wide.parquet", "{rows:,} rows"),
    "soft": ("export {project} --soft --out {out}/soft.csv", "{items:,} soft labels"),
    "release": ("release {project} --out {out}/release.zip", "{judgments:,} judgments"),
    "archive": ("archive {project} --out {out}/archive.zip", "{judgments:,} judgments"),
    "unarchive": ("unarchive {out}/archive.zip --name {project}-copy", "{items:,} items"),
    "erase": ("erase {project}-copy dev/1-0", "1 item"),
    "delete": ("delete {project}-copy --confirm {project}-copy", "Deleted"),
}


def measure_steps(data_directory: Path, steps: list[str], copy_count: int) -> None:
    """Print a table row for each of `steps`, with the corpus repeated `copy_count` times."""
    with TemporaryDirectory() as directory:
        home = Path(directory, "home")
        project_slug = f"out-{copy_count}-{os.getpid()}"
        votes_path = Path(directory, "votes.json")
        write_lewidi(votes_path, read_entries(data_directory, copy_count))
        measure_command(home, "import", project_slug, votes_path)
        # `token` does almost no work, so it measures a command's startup cost.
        startup_seconds = measure_command(home, "token", project_slug).cpu_seconds
        item_count = sum(1 for _ in read_entries(data_directory, copy_count))
        judgment_count = sum(1 for _ in iterate_rows(read_entries(data_directory, copy_count)))
        # Each copy has one duplicate vote, which is not counted and has its own row in a wide export.
        expected_counts = {
            "items": item_count,
            "judgments": judgment_count,
            "counted": judgment_count - copy_count,
            "rows": item_count + copy_count,
        }
        for step in steps:
            command_template, output_template = STEPS[step]
            arguments = [argument.format(project=project_slug, out=directory) for argument in command_template.split()]
            expected_output = output_template.format(**expected_counts)
            usage = measure_command(home, *arguments)
            require(expected_output in usage.stdout, f"Expected “{expected_output}” in: {usage.stdout}")
            seconds = usage.cpu_seconds - startup_seconds
            usage_cells = f"{seconds:.2f} | {seconds / judgment_count * 1e6:.1f} | {usage.peak_megabytes}"
            print(f"| {step} | {judgment_count:,} | {usage_cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--steps", nargs="+", choices=list(STEPS), default=list(STEPS))
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 19])
    options = parser.parse_args()
    require(any(options.data.glob("MD-Agreement_*.json")), f"MD-Agreement is not in {options.data}.")
    print("| Step | Judgments | CPU, s | µs a judgment | Peak, MB |\n" + "|---" * 5 + "|")
    for copy_count in options.copies:
        measure_steps(options.data, options.steps, copy_count)


if __name__ == "__main__":
    main()
