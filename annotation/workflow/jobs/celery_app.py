"""The Celery application that job senders and workers share. Celery is slow to import, so import this lazily."""

import os

from celery import Celery

# Django's system checks would import every view into each worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
app = Celery("dissensus")
app.config_from_object("django.conf:settings", namespace="CELERY")
