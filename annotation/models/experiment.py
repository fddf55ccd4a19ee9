from typing import Self

from django.db import models

from annotation.models.job import Job
from annotation.models.project import Project
from modeling.plan import ExperimentConfig


class Experiment(models.Model):
    """A recipe over a frozen snapshot of the data."""

    # The `ExperimentConfig` fields that have a column. The others are in `options`.
    CONFIG_COLUMNS = frozenset({"recipe", "encoder", "seeds", "epochs"})

    project = models.ForeignKey(Project, models.CASCADE, related_name="experiments")
    recipe = models.CharField(max_length=60)
    encoder = models.CharField(max_length=200)
    seeds = models.PositiveSmallIntegerField()
    epochs = models.PositiveSmallIntegerField()
    options = models.JSONField(default=dict)
    # Empty once texts have been erased from the project.
    snapshot = models.FileField(max_length=200, blank=True)
    data_hash = models.CharField(max_length=64)
    # A newer snapshot that provides the reasons for evaluation, if they were added after training.
    later_snapshot = models.FileField(max_length=200, blank=True)
    excluded_annotators = models.JSONField(default=list)
    # JSON stored as text, because its key order is the order of the tables. Empty until every run has finished.
    report = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    @property
    def config(self) -> ExperimentConfig:
        return ExperimentConfig(**self.options, **{name: getattr(self, name) for name in self.CONFIG_COLUMNS})


class RunQuerySet(models.QuerySet["Run"]):
    def finished(self) -> Self:
        return self.exclude(predictions="")

    def best_first(self) -> Self:
        return self.finished().order_by("-dev_score", "pk")


class Run(models.Model):
    """One setting with one seed. Runs with the same key share their files."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="runs")
    job = models.OneToOneField(Job, models.PROTECT, related_name="run")
    setting = models.CharField(max_length=500)
    seed = models.PositiveIntegerField()
    key = models.CharField(max_length=64, db_index=True, default="")
    work = models.FloatField(default=1)
    losses = models.JSONField(default=list)
    predictions = models.FileField(max_length=200, blank=True)
    dev_score = models.FloatField(default=0)
    # Stored only for an experiment's best run or, with `average_seeds`, for its best setting's runs.
    weights = models.FileField(max_length=200, blank=True)
    # True if the run has predictions, but must be trained again because its weights were not stored.
    needs_weights = models.BooleanField(default=False)
    # The training device and duration. Both are empty for a reused run.
    device = models.CharField(max_length=200, blank=True)
    seconds = models.FloatField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
