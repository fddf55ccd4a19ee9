"""Estimates an experiment's data sizes and duration before it starts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from annotation.models import Project, Run, Worker
from annotation.workflow.experiments import runs
from annotation.workflow.experiments.snapshots import build_snapshot
from annotation.workflow.jobs import devices
from annotation.workflow.jobs.devices import CPU, Device
from modeling.config import TFIDF
from modeling.cost import RUN_OVERHEAD_SECONDS, STARTUP_SECONDS, estimate_seconds_per_token
from modeling.data.splits import filter_labelled, find_leaked_examples
from modeling.language import suggest_multilingual_encoder
from modeling.plan import ExperimentConfig, build_trials, exclude_settings


@dataclass(frozen=True)
class ExperimentEstimate:
    config: ExperimentConfig
    # By setting name.
    train_item_counts: dict[str, int]
    dev_item_count: int
    test_item_count: int
    has_generated_split: bool
    leaked_item_count: int
    unvoted_item_count: int
    run_count: int
    reused_run_count: int
    # The number of concurrent runs, by device name.
    device_counts: dict[str, int]
    gpu_problems: list[str]
    seconds: int
    encoder_suggestion: str


def estimate_experiment(
    *, project: Project, config: ExperimentConfig, skipped_settings: Collection[str] = ()
) -> ExperimentEstimate:
    trials = build_trials(build_snapshot(project, config), config)
    config = exclude_settings(config, trials, skipped_settings)
    planned_runs = runs.plan_project_runs(project, trials, config)
    results_by_key = runs.load_run_results(project, [run.key for run in planned_runs], config)
    # Runs with the same key are trained once.
    costs_by_key = {run.key: run.token_cost for run in planned_runs if run.key not in results_by_key}
    worker_devices = _list_worker_devices(config.encoder)
    splits = trials[0].splits
    return ExperimentEstimate(
        config=config,
        train_item_counts={trial.setting.name: trial.setting.train_items for trial in trials},
        dev_item_count=len(filter_labelled(splits.dev)),
        test_item_count=len(filter_labelled(splits.test)),
        has_generated_split=splits.is_generated,
        leaked_item_count=len(find_leaked_examples(splits)),
        unvoted_item_count=len(splits.unvoted),
        run_count=len(planned_runs),
        reused_run_count=len(planned_runs) - len(costs_by_key),
        device_counts=Counter(CPU if config.encoder == TFIDF else str(device) for device in worker_devices),
        gpu_problems=sorted({device.gpu_problem for device in worker_devices} - {""}),
        seconds=_estimate_total_seconds(list(costs_by_key.values()), config.encoder, worker_devices),
        encoder_suggestion=suggest_multilingual_encoder(config, (example.texts for example in splits.train)),
    )


def _list_worker_devices(encoder: str) -> list[Device]:
    """Return the device of each worker that can train `encoder`, or this machine's device if there is none."""
    workers = Worker.objects.list_for_queue(runs.select_job_queue(encoder))
    if encoder == TFIDF:
        return [Device(CPU, worker.cores) for worker in workers] or [Device(CPU, devices.count_cores())]
    if not workers:
        return [devices.get_current_device()]
    return [Device(worker.device, worker.cores, worker.gpu_problem) for worker in workers]


def _estimate_total_seconds(run_costs: Sequence[float], encoder: str, worker_devices: list[Device]) -> int:
    """Assume that the fastest workers, at most one per run, train in parallel."""
    if not run_costs:
        return 0
    throughput_by_device = {
        device: 1 / _estimate_seconds_per_work_unit(encoder, device) for device in set(worker_devices)
    }
    throughputs = sorted((throughput_by_device[device] for device in worker_devices), reverse=True)
    used_throughputs = throughputs[: len(run_costs)]
    training_seconds = sum(run_costs) / sum(used_throughputs)
    overhead_seconds = STARTUP_SECONDS + RUN_OVERHEAD_SECONDS * len(run_costs) / len(used_throughputs)
    return round(training_seconds + overhead_seconds)


def _estimate_seconds_per_work_unit(encoder: str, device: Device) -> float:
    """Use the five latest runs of `encoder` on `device`. Ignore short runs, which measure mostly startup time."""
    long_runs = Run.objects.filter(experiment__encoder=encoder, device=str(device), seconds__gt=3 * STARTUP_SECONDS)
    timings = list(long_runs.order_by("-pk").values_list("seconds", "work")[:5])
    if not timings:
        return estimate_seconds_per_token(encoder, has_gpu=device.device != CPU, cores=device.cores)
    training_seconds = sum((seconds or 0) - RUN_OVERHEAD_SECONDS for seconds, _ in timings)
    return training_seconds / sum(work for _, work in timings)
