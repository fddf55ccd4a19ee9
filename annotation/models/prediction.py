from django.db import models

from annotation.models.experiment import Experiment
from annotation.models.job import Job


class Prediction(models.Model):
    """An uploaded file to label with an experiment's best model. Its items are not added to the project."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="predictions")
    job = models.OneToOneField(Job, models.PROTECT, related_name="prediction")
    items = models.PositiveIntegerField()
    # `texts` is deleted once `labels` has been written.
    texts = models.FileField(max_length=200, blank=True)
    labels = models.FileField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
