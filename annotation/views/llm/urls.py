from django.urls import path

from annotation.views.llm import pages

routes = [
    path("rounds/llm-jobs/new/", pages.show_new_job_form, name="new-llm-job"),
    path("rounds/llm-jobs/<int:pk>/", pages.show_job, name="llm-job"),
]
