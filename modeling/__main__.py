"""`python -m modeling`: train a run or an experiment, or label texts, without a server or a database."""

import argparse
import gc
import json
import os
import re
import shutil
import sys
from pathlib import Path

from pydantic import ValidationError

from modeling.arguments import add_experiment_arguments, parse_experiment_config
from modeling.config import RunConfig, format_first_error, hash_file
from modeling.environment import configure_environment, release_run_memory
from modeling.errors import describe_error
from modeling.language import suggest_multilingual_encoder
from modeling.local_experiment import LocalExperiment, write_atomically
from modeling.predict import predict_labels_csv
from modeling.progress import JsonProgressWriter, ProgressLogger
from modeling.results.terminal import format_report_text
from modeling.run import RunPaths, execute_run
from modeling.run_cache import RunCache
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError


def main() -> int:
    arguments = _build_parser().parse_args()
    configure_environment()
    if arguments.command == "device":
        _print_device()
        return 0
    progress = JsonProgressWriter() if arguments.command != "experiment" else None
    try:
        if not progress:
            _execute_experiment(arguments)
        elif arguments.command == "serve":
            _serve_commands(progress)
        else:
            _execute_single_run(arguments, progress, RunCache())
    except (Exception, KeyboardInterrupt) as error:
        if progress:
            progress.report_failure(describe_error(error))
        else:
            print(describe_error(error), file=sys.stderr)
        if sys.flags.dev_mode:
            raise
        return 1
    return 0


def _print_device() -> None:
    from modeling.training.hardware import Hardware, describe_unusable_gpu

    hardware = Hardware.detect()
    is_gpu_unused = hardware.device.type == "cpu" and shutil.which("nvidia-smi")
    print(json.dumps({"name": hardware.name, "gpu_problem": describe_unusable_gpu() if is_gpu_unused else ""}))


def _serve_commands(progress: JsonProgressWriter) -> None:
    """Execute each line of standard input as a `run` or `label` command. See `TrainingProcess`."""
    parser = _build_parser()
    cache = RunCache()
    for line in sys.stdin:
        progress.report_start()
        _execute_single_run(parser.parse_args(json.loads(line)), progress, cache)
        progress.report_ready()
        release_run_memory()


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m modeling", description="Train classifiers on a snapshot.")
    commands = parser.add_subparsers(dest="command", required=True)
    experiment = commands.add_parser("experiment", help="train a recipe's runs, and write its tables and figures")
    run = commands.add_parser("run", help="train one run")
    label = commands.add_parser("label", help="label new texts with one run's model")
    commands.add_parser("serve", help="execute the run and label commands on standard input, as a worker's child")
    commands.add_parser("device", help="print the device on which torch trains, and why a GPU is unusable")
    for command in (experiment, run, label):
        command.add_argument("snapshot", type=Path, metavar="SNAPSHOT_FILE")
    for command in (experiment, run):
        command.add_argument("--encoders", type=Path, metavar="DIRECTORY", help="has a subdirectory for each encoder")
        command.add_argument("--start-from", type=Path, metavar="FILE", help="a model.zip with the initial encoder")
    for command in (run, label):
        command.add_argument("--config", required=True, metavar="JSON", help="recipe, setting, encoder, seed, epochs")

    experiment.add_argument("--out", required=True, type=Path, metavar="DIRECTORY", help="existing runs are reused")
    experiment.add_argument("--part", default="1/1", metavar="I/N", help="train only shard I of N")
    add_experiment_arguments(experiment)

    run.add_argument("--out", required=True, type=Path, metavar="FILE", help="where to write the predictions")
    run.add_argument("--model", type=Path, metavar="FILE", help="where to write the trained model, as a zip file")
    run.add_argument("--model-from", type=float, default=0, metavar="SCORE", help="minimum dev score to write --model")
    run.add_argument("--cache", type=Path, metavar="DIRECTORY", help="where runs share the frozen layers' output")

    label.add_argument("--texts", required=True, type=Path, metavar="FILE", help="JSON: each item's key and texts")
    label.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the run's model.zip, unless it is tfidf; repeat it to average several seeds",
    )
    label.add_argument("--out", required=True, type=Path, metavar="FILE", help="where to write the labels, as CSV")
    return parser


def _execute_single_run(arguments: argparse.Namespace, progress: JsonProgressWriter, cache: RunCache) -> None:
    """Execute the `run` or `label` command."""
    try:
        config = RunConfig.model_validate_json(arguments.config)
    except ValidationError as error:
        raise UserError(f"--config is invalid: {format_first_error(error)}.") from None
    snapshot = _read_snapshot(arguments.snapshot)
    # Check the paths first, because training can take an hour.
    _check_writable(arguments.out)
    if arguments.command == "run" and arguments.model:
        _check_writable(arguments.model)
    if arguments.command == "label":
        texts_by_key = json.loads(arguments.texts.read_bytes())
        output = predict_labels_csv(snapshot, config, arguments.model, texts_by_key, progress)
    else:
        paths = RunPaths(
            encoders_directory=arguments.encoders,
            cache_directory=arguments.cache,
            model_path=arguments.model,
            min_dev_score=arguments.model_from,
            initial_model_path=arguments.start_from,
        )
        output = execute_run(snapshot, config, progress, paths, cache).to_bytes()
    write_atomically(arguments.out, output)
    progress.report_success()


def _execute_experiment(arguments: argparse.Namespace) -> None:
    shard_number, shard_count = _parse_shard(arguments.part)
    snapshot = _read_snapshot(arguments.snapshot)
    options = dict(vars(arguments))
    if arguments.start_from:
        if not arguments.start_from.is_file():
            raise UserError(f"--start-from must be an existing file, got {arguments.start_from}.")
        options["earlier_model"] = hash_file(arguments.start_from)
    config = parse_experiment_config(options)
    paths = RunPaths(arguments.encoders, initial_model_path=arguments.start_from)
    experiment = LocalExperiment(arguments.out, snapshot, config, paths)
    suggestion = suggest_multilingual_encoder(config, (example.texts for example in snapshot.examples))
    if suggestion:
        print(suggestion, file=sys.stderr)
    shard_runs = experiment.planned_runs[shard_number - 1 :: shard_count]
    experiment.train_runs(shard_runs, lambda run: ProgressLogger(f"{run.config.setting}, seed {run.config.seed}"))
    missing_count = experiment.count_missing_runs()
    if missing_count:
        print(f"This part is done. The last to end writes the tables; runs to go: {missing_count}.", file=sys.stderr)
        return
    report = experiment.write_results()
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        print(format_report_text(report))
    print(f"The results are in {arguments.out / config.recipe}.", file=sys.stderr)


def _parse_shard(argument: str) -> tuple[int, int]:
    """Parse --part I/N into the 1-based shard number and the shard count."""
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", argument)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"--part must be I/N with I between 1 and N, such as 2/8, got {argument}.")
    return int(match[1]), int(match[2])


def _check_writable(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UserError(f"Nothing can be written to {path}. Name a file in an existing, writable directory.")


def _read_snapshot(path: Path) -> Snapshot:
    try:
        return Snapshot.from_bytes(path.read_bytes())
    except OSError as error:
        raise UserError(f"The snapshot {path} cannot be read: {error.strerror}.") from None


if __name__ == "__main__":
    exit_code = main()
    gc.freeze()  # Skip the interpreter's final collections, which traverse all of torch and transformers.
    sys.exit(exit_code)
