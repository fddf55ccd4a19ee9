"""Loss curves as SVG polylines. They are redrawn every second, which matplotlib is too slow for."""

from typing import NamedTuple

from annotation.models import Experiment, Job
from modeling.progress import LOSS_CURVE_POINT_COUNT


class LossCurve(NamedTuple):
    setting_index: int
    is_running: bool
    # The polyline's `points` attribute, in a viewBox of 100 by 100.
    points: str


class LossPlot(NamedTuple):
    # The loss at the top of the y axis.
    max_loss: float
    curves: list[LossCurve]
    setting_names: list[str]


def build_loss_plot(experiment: Experiment) -> LossPlot | None:
    runs = list(experiment.runs.all())
    started_runs = [run for run in runs if run.losses]
    if not started_runs:
        return None
    setting_names = list(dict.fromkeys(run.setting for run in runs))
    # Round up to the next tenth.
    max_loss = int(10 * max(max(run.losses) for run in started_runs) + 1) / 10
    curves = [
        LossCurve(
            setting_index=setting_names.index(run.setting),
            is_running=run.job.state == Job.State.RUNNING,
            points=_format_points(run.losses, max_loss),
        )
        for run in started_runs
    ]
    return LossPlot(max_loss, curves, setting_names)


def _format_points(losses: list[float], max_loss: float) -> str:
    points = []
    for index, loss in enumerate(losses):
        x = 100 * index / (LOSS_CURVE_POINT_COUNT - 1)
        y = 100 - 100 * loss / max_loss
        points.append(f"{x:.1f},{y:.1f}")
    return " ".join(points)
