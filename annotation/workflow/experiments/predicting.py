"""Creates and deletes the jobs that label a new file with an experiment's best model."""

from typing import IO
from uuid import uuid4

import orjson
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet

from annotation import formats
from annotation.formats.corpus import ItemRecord
from annotation.formats.options import ItemReadOptions, ReadOptions
from annotation.models import Experiment, Job, Prediction, Run
from annotation.workflow.experiments import runs, scoring
from annotation.workflow.jobs import job_queue
from annotation.workflow.projects.project_data import get_project_directory
from modeling.config import TFIDF
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.turns import has_only_turn_fields


def start_prediction(
    *, experiment: Experiment, name: str, file: IO[bytes], read_options: ReadOptions, use_workers: bool = True
) -> Prediction:
    """Parse `file` like an import, and queue the job. Without `use_workers`, the caller runs it."""
    # Fail before parsing if the experiment has no model.
    get_model_runs(experiment)
    texts_by_key: dict[str, list[str]] = {}
    for corpus in formats.read_corpora([(name, file)], ItemReadOptions(**vars(read_options))):
        if corpus.problems:
            raise UserError(corpus.problems[0].build_message())
        for item in corpus.items:
            texts = _order_text_fields(
                item, experiment.project.text_fields, has_explicit_columns=bool(read_options.text)
            )
            if texts_by_key.setdefault(item.key, texts) != texts:
                raise UserError(f"The id {item.key} has two different texts. Give each item an id of its own.")
    if not texts_by_key:
        raise UserError("The file holds no items.")
    texts_name = default_storage.save(
        generate_storage_path(experiment, "json"), ContentFile(orjson.dumps(texts_by_key))
    )
    with transaction.atomic():
        job = Job.objects.create(queue=runs.select_job_queue(experiment.encoder))
        if use_workers:
            job_queue.enqueue_job(job)
        return experiment.predictions.create(job=job, items=len(texts_by_key), texts=texts_name)


def get_model_runs(experiment: Experiment) -> list[Run]:
    scoring.check_snapshot_exists(experiment)
    model_runs = runs.list_model_runs(experiment)
    if not experiment.report or not model_runs:
        raise UserError("The experiment has not finished, so it has no model yet.")
    if not all(run.weights for run in model_runs) and experiment.encoder != TFIDF:
        remedy = "Choose “Train the best model again” on its page, or POST to its retrain/ in the API."
        raise UserError(f"The best run's weights were not kept. {remedy}")
    return model_runs


def generate_storage_path(experiment: Experiment, suffix: str) -> str:
    return f"{get_project_directory(experiment.project_id)}/labelled/{uuid4().hex}.{suffix}"


@transaction.atomic
def delete_predictions(predictions: QuerySet[Prediction]) -> None:
    """A running job stops at its next status report."""
    job_ids = []
    file_names = []
    for job_id, texts_name, labels_name in predictions.values_list("job_id", "texts", "labels"):
        job_ids.append(job_id)
        file_names += [texts_name, labels_name]
    predictions.delete()
    Job.objects.filter(pk__in=job_ids).delete()
    runs.delete_unreferenced_files(file_names)


def _order_text_fields(item: ItemRecord, training_fields: list[str], has_explicit_columns: bool) -> list[str]:
    """Return the item's texts in the order of `training_fields`. Any other order silently gives wrong predictions."""
    texts = dict(item.texts)
    if not texts:
        raise UserError(
            Message(
                "missing_text",
                "At $location: the item has no text. Remove it, or name the column with $text.",
                location=item.location,
                text=OptionName("text"),
            )
        )
    is_dialogue = has_only_turn_fields(texts)
    if texts.keys() <= set(training_fields) and not is_dialogue:
        return [texts[field] for field in training_fields if field in texts]
    if is_dialogue or (len(texts) == len(training_fields) and (has_explicit_columns or len(texts) == 1)):
        return list(texts.values())
    raise UserError(
        Message(
            "text_fields_mismatch",
            "The model reads $expected, and the file has $actual. Name its columns in the model's order, with"
            " $text for each.",
            expected=", ".join(training_fields),
            actual=", ".join(texts),
            text=OptionName("text"),
        )
    )
