"""An experiment's state and progress, aggregated over its runs."""

from contextlib import suppress
from typing import TypedDict

from django.db.models import prefetch_related_objects

from annotation.models import Experiment, Job, Run, Worker
from annotation.workflow.experiments import scoring
from taxonomy.errors import UserError

NO_WORKER_MESSAGE = "No worker is running. Start one on the server with `dissensus worker`."
# An experiment's state is the first of these that any of its runs has.
_STATE_PRIORITY = (Job.State.RUNNING, Job.State.QUEUED, Job.State.FAILED, Job.State.CANCELLED, Job.State.FINISHED)


class ExperimentStatus(TypedDict):
    """The API returns this as `status`. The pages and the command read the same keys."""

    state: str
    is_active: bool
    progress: float
    message: str
    seconds_left: int | None
    runs: int
    finished_runs: int
    reused_runs: int
    failed_runs: int


def refresh_progress(experiment: Experiment) -> Experiment:
    """Read the jobs before the report, so that an experiment whose jobs have all finished always has a report."""
    prefetch_related_objects([experiment], "runs__job")
    experiment.report = Experiment.objects.values_list("report", flat=True).get(pk=experiment.pk)
    if not experiment.report and all(run.job.state == Job.State.FINISHED for run in experiment.runs.all()):
        with suppress(UserError):
            scoring.score_experiment_if_complete(experiment)
    return experiment


def get_experiment_status(experiment: Experiment) -> ExperimentStatus:
    runs = list(experiment.runs.all())
    prefetch_related_objects(runs, "job")
    job = min((run.job for run in runs), key=lambda job: _STATE_PRIORITY.index(Job.State(job.state)))
    finished_runs = [run for run in runs if run.job.state == Job.State.FINISHED]
    return ExperimentStatus(
        state=job.state,
        is_active=job.state in Job.ACTIVE_STATES,
        progress=sum(run.work * run.job.progress for run in runs) / sum(run.work for run in runs),
        message=get_job_message(job),
        seconds_left=_estimate_seconds_left(runs),
        runs=len(runs),
        finished_runs=len(finished_runs),
        reused_runs=sum(run.seconds is None for run in finished_runs),
        failed_runs=sum(run.job.state == Job.State.FAILED for run in runs),
    )


def get_job_message(job: Job) -> str:
    if job.state == Job.State.QUEUED and not Worker.objects.list_for_queue(job.queue):
        return NO_WORKER_MESSAGE
    return job.message


def _estimate_seconds_left(runs: list[Run]) -> int | None:
    """Assume that the workers of the running runs share the queued runs."""
    running_runs = [run for run in runs if run.job.state == Job.State.RUNNING]
    if not running_runs:
        return None
    seconds_per_unit = _measure_seconds_per_work_unit(runs, running_runs)
    if seconds_per_unit is None:
        return None
    running_seconds = [
        run.job.seconds_left or seconds_per_unit * run.work * (1 - run.job.progress) for run in running_runs
    ]
    queued_seconds = seconds_per_unit * sum(run.work for run in runs if run.job.state == Job.State.QUEUED)
    mean_seconds = (sum(running_seconds) + queued_seconds) / len(running_runs)
    return round(max(*running_seconds, mean_seconds))


def _measure_seconds_per_work_unit(runs: list[Run], running_runs: list[Run]) -> float | None:
    """Use the durations of the finished runs or, if there are none, the estimates of the running ones."""
    timed_runs = [run for run in runs if run.seconds]
    if timed_runs:
        return sum(run.seconds or 0 for run in timed_runs) / sum(run.work for run in timed_runs)
    estimated_runs = [run for run in running_runs if run.job.seconds_left]
    if estimated_runs:
        remaining_work = sum(run.work * (1 - run.job.progress) for run in estimated_runs)
        return sum(run.job.seconds_left or 0 for run in estimated_runs) / remaining_work
    return None
