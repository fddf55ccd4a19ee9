"""Measures `dissensus` commands from process start to exit."""

from collections.abc import Iterator

from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, summarize_durations
from benchmarks.timing import REPEAT_COUNT, time_call
from benchmarks.tools.dissensus import (
    PROJECT_SLUG,
    DissensusDriver,
    parse_exported_judgments,
    parse_fleiss_kappa,
    parse_import_counts,
)


def measure_commands(installations: InstallationManager) -> Iterator[Measurement]:
    runs = [_time_commands(installations) for _ in range(REPEAT_COUNT)]
    for command in runs[0]:
        yield summarize_durations(f"`dissensus {command}`", [run[command] for run in runs])


def _time_commands(installations: InstallationManager) -> dict[str, float]:
    workload = installations.workloads.votes
    tool = installations.create_empty(workload)
    assert isinstance(tool, DissensusDriver)
    run_command = tool.server.run_command
    corpus_paths = tool.write_corpus_files()
    output_path = tool.home / "votes.csv"
    # Create the tables first, so that the import's duration excludes migrations.
    run_command("migrate")
    import_run = time_call(lambda: run_command("import", PROJECT_SLUG, *corpus_paths))
    workload.check_counts(*parse_import_counts(import_run.result))
    agreement_run = time_call(lambda: run_command("agreement", PROJECT_SLUG, "--json"))
    workload.check_kappa(parse_fleiss_kappa(agreement_run.result))
    export_run = time_call(lambda: run_command("export", PROJECT_SLUG, "--format", "csv", "--out", output_path))
    workload.check_export(parse_exported_judgments(output_path.read_bytes()))
    return {"import": import_run.seconds, "agreement --json": agreement_run.seconds, "export": export_run.seconds}
