"""Runs an experiment in a local directory, on a machine with no access to the server."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from modeling.environment import release_run_memory
from modeling.evaluation.schema import Report
from modeling.plan import (
    ExperimentConfig,
    PlannedRun,
    build_trials,
    format_seed_model_name,
    plan_runs,
    select_best_setting,
)
from modeling.predictions import Predictions
from modeling.progress import RunProgressCallback
from modeling.recipes import build_evaluation
from modeling.report import build_report
from modeling.results.files import get_item_file_builders, get_report_file_builders
from modeling.run import RunPaths, execute_run
from modeling.run_cache import RunCache
from modeling.snapshot import Snapshot, compute_data_hash


class LocalExperiment:
    """Stores each run as runs/KEY.npz under `directory`. Several processes may share that directory."""

    def __init__(self, directory: Path, snapshot: Snapshot, config: ExperimentConfig, paths: RunPaths) -> None:
        self.directory = directory
        self.snapshot = snapshot
        self.config = config
        self.paths = replace(paths, cache_directory=directory / "cache")
        self.planned_runs = plan_runs(build_trials(snapshot, config), config, paths.encoders_directory)
        (directory / "runs").mkdir(parents=True, exist_ok=True)

    def train_runs(
        self, runs: Iterable[PlannedRun], create_progress: Callable[[PlannedRun], RunProgressCallback]
    ) -> None:
        """Train those `runs` that have no predictions file. Models that the results cannot use are deleted."""
        cache = RunCache()
        for run in runs:
            if self._is_finished(run):
                continue
            ranked_runs = [] if self.config.keeps_seed_weights else self._rank_finished_runs()
            best_score = self._load_predictions(ranked_runs[0]).dev_score if ranked_runs else 0
            paths = replace(self.paths, model_path=self._get_model_path(run), min_dev_score=best_score)
            predictions = execute_run(self.snapshot, run.config, create_progress(run), paths, cache)
            release_run_memory()
            write_atomically(self._get_predictions_path(run), predictions.to_bytes())
            if not self.config.keeps_seed_weights:
                for worse_run in self._rank_finished_runs()[1:]:
                    self._get_model_path(worse_run).unlink(missing_ok=True)

    def count_missing_runs(self) -> int:
        return sum(not self._is_finished(run) for run in self.planned_runs)

    def write_results(self) -> Report:
        """Write the tables, the figures and a link to the best model into the subdirectory named after the recipe."""
        runs: dict[str, list[Predictions]] = {}
        for run in self.planned_runs:
            runs.setdefault(run.config.setting, []).append(self._load_predictions(run))
        header = self.config.build_report_header(compute_data_hash(self.snapshot.to_bytes()))
        report = cast(Report, header | build_report(self.snapshot, self.config.recipe, runs, options=self.config))
        evaluation = build_evaluation(self.snapshot, self.config.recipe, runs, options=self.config)
        results_directory = self.directory / self.config.recipe
        results_directory.mkdir(exist_ok=True)
        for name, build_report_file in get_report_file_builders(report).items():
            write_atomically(results_directory / name, build_report_file())
        for name, build_item_file in get_item_file_builders(report).items():
            write_atomically(results_directory / name, build_item_file(evaluation))

        self._link_models(results_directory, runs)
        shutil.rmtree(self.directory / "cache", ignore_errors=True)
        return report

    def _link_models(self, results_directory: Path, predictions_by_setting: dict[str, list[Predictions]]) -> None:
        runs_by_name = {"model.zip": self._rank_finished_runs()[0]}
        if self.config.keeps_seed_weights:
            best_setting = select_best_setting(
                (setting, run.dev_score) for setting, runs in predictions_by_setting.items() for run in runs
            )
            seed_runs = [run for run in self.planned_runs if run.config.setting == best_setting]
            runs_by_name = {format_seed_model_name(run.config.seed): run for run in seed_runs}
            runs_by_name["model.zip"] = max(seed_runs, key=lambda run: self._load_predictions(run).dev_score)
        for path in results_directory.glob("model-seed-*.zip"):
            if path.is_symlink():
                path.unlink()
        for name, run in runs_by_name.items():
            (results_directory / name).unlink(missing_ok=True)
            if self._get_model_path(run).exists():
                (results_directory / name).symlink_to(Path("..", "runs", self._get_model_path(run).name))

    def _is_finished(self, run: PlannedRun) -> bool:
        lacks_model = self.config.keeps_seed_weights and not self._get_model_path(run).exists()
        return self._get_predictions_path(run).exists() and not lacks_model

    def _rank_finished_runs(self) -> list[PlannedRun]:
        """Return one finished run for each key, by descending dev score."""
        runs_by_key = {run.key: run for run in self.planned_runs if self._get_predictions_path(run).exists()}
        return sorted(runs_by_key.values(), key=lambda run: -self._load_predictions(run).dev_score)

    def _load_predictions(self, run: PlannedRun) -> Predictions:
        return Predictions.from_bytes(self._get_predictions_path(run).read_bytes())

    def _get_predictions_path(self, run: PlannedRun) -> Path:
        return self.directory / "runs" / f"{run.key}.npz"

    def _get_model_path(self, run: PlannedRun) -> Path:
        return self.directory / "runs" / f"{run.key}.zip"


def write_atomically(path: Path, data: bytes) -> None:
    with TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        temporary_path.write_bytes(data)
        temporary_path.replace(path)
