"""Labelling a new file with an experiment's best model."""

from typing import NamedTuple

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.models import Job, Member, Prediction, Role
from annotation.views.access import require_project_role
from annotation.views.experiments.pages import get_experiment_or_404
from annotation.views.experiments.prediction_form import PredictionForm
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.experiments import predicting
from annotation.workflow.experiments.status import NO_WORKER_MESSAGE, get_job_message
from annotation.workflow.file_storage import open_stored_file


class PredictionRow(NamedTuple):
    prediction: Prediction
    message: str
    is_active: bool


@require_project_role(Role.LEAD)
def show_predictions(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = get_experiment_or_404(member, pk)
    form = PredictionForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with add_errors_to_form(form):
            file = form.cleaned_data["file"]
            predicting.start_prediction(
                experiment=experiment, name=file.name, file=file, read_options=form.build_read_options()
            )
            return redirect("predictions", member.project.slug, pk)
    rows = [
        PredictionRow(prediction, get_job_message(prediction.job), prediction.job.state in Job.ACTIVE_STATES)
        for prediction in experiment.predictions.select_related("job").order_by("-pk")
    ]
    context = {
        "experiment": experiment,
        "form": form,
        "rows": rows,
        "is_active": any(row.is_active for row in rows),
        "has_worker": all(row.message != NO_WORKER_MESSAGE for row in rows),
    }
    # The list polls this view while a job is active.
    template = "prediction_list" if request.htmx else "predictions"  # type: ignore[attr-defined]
    return render(request, f"experiments/{template}.html", context)


@require_project_role(Role.LEAD)
def download_labels(request: HttpRequest, member: Member, pk: int, number: int) -> FileResponse:
    prediction = get_object_or_404(get_experiment_or_404(member, pk).predictions, pk=number)
    if not prediction.labels:
        raise Http404
    filename = f"{member.project.slug}-model-labels-{number}.csv"
    return FileResponse(open_stored_file(prediction.labels), as_attachment=True, filename=filename)


@require_POST
@require_project_role(Role.LEAD)
def handle_delete_prediction(request: HttpRequest, member: Member, pk: int, number: int) -> HttpResponse:
    predicting.delete_predictions(get_experiment_or_404(member, pk).predictions.filter(pk=number))
    return redirect("predictions", member.project.slug, pk)
