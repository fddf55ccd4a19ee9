"""Fifty annotators label and experiments run, while each service is killed in turn. `make faults` runs it longer."""

import json
import os
import shutil
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.deployment.crowd import SimulatedCrowd
from tests.deployment.services import ComposeDeployment, EmbeddedDeployment, try_get
from tests.factories import build_votes_csv
from tests.installation import Installation, find_training_process, wait_until

ANSWER_COUNT = int(os.environ.get("FAULT_ANSWERS", 1500))
ANNOTATOR_COUNT = 50
JUDGMENTS_PER_ITEM = 5
PRELUDE = """
import hashlib, json
from django.db import transaction
from django.test import Client
from annotation.models import *
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.adjudication.outcomes import refresh_outcomes
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.jobs.job_queue import enqueue_job
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds.lifecycle import start_round
from annotation.workflow.rounds.sampling import Sample
from modeling.plan import ExperimentConfig
project = Project.objects.get(slug="p")
layer = project.layers.get(name="reasons")
judgments = Judgment.objects.filter(round__layer=layer)
"""
START_ROUND = f"""
users = [User.objects.create(username=f"u{{n}}") for n in range({ANNOTATOR_COUNT})]
members = [add_member(project=project, user=user, role=1) for user in users]
sample = Sample({{"A0": {ANSWER_COUNT // JUDGMENTS_PER_ITEM}}})
round = start_round(
    layer=layer, name="r", kind="main", sample=sample, members=members, judgments_wanted={JUDGMENTS_PER_ITEM}
)
round.participants.update(is_briefed=True)
def create_session(member):
    client = Client()
    client.force_login(member.user)
    return member.annotator_id, client.session.session_key
print(json.dumps([f"/p/p/rounds/{{round.pk}}/answers/", list(map(create_session, members))]))
"""
KEEP_TRAINING = """
if not Job.objects.filter(state="queued").exists():
    epochs = 100 - Experiment.objects.count()
    config = ExperimentConfig.from_options(recipe="per-subtype", encoder="tiny", seeds=2, epochs=epochs)
    start_experiment(project=Project.objects.get(slug="small"), config=config)
"""
LIST_JUDGMENTS = """
print(json.dumps(list(judgments.values_list("annotator", "item", "answer", "revision", "surplus"))))
"""
EXPORT_AS_OF = """
with transaction.atomic():
    later = judgments.filter(pk__gt={})
    items = set(later.values_list("item", flat=True))
    later._raw_delete("default")
    refresh_outcomes(layer, items)
    data = export_layer(layer=layer, content="judgments", file_format="csv").file.read()
    print(json.dumps([judgments.count(), judgments.order_by("pk").last().pk, hashlib.sha256(data).hexdigest()]))
    transaction.set_rollback(True)
"""


def build_disputes_csv(item_count, prefix):
    rows = (
        f"{prefix}{n},A disputed text {n},w{voter},{int(voter < 2)}" for n in range(item_count) for voter in range(3)
    )
    return "\n".join(["id,text,annotator,label", *rows])


class FaultInjector:
    def __init__(self, site, crowd):
        self.site = site
        self.crowd = crowd

    def list_faults(self):
        faults = [self.kill_web_server, self.kill_worker]
        if isinstance(self.site, ComposeDeployment):
            faults += [self.crash_postgres, self.restart_redis_empty]
        return [*faults, self.send_duplicate_messages, self.import_large_file, self.create_backup]

    def kill_web_server(self):
        self.site.kill_service("web")

    def kill_worker(self):
        def find_training_worker():
            with suppress(psutil.Error):
                child = find_training_process(self.site.services[self.site.training_service])
                return child and child.parent()

        wait_until(find_training_worker, 300).kill()

    def crash_postgres(self):
        self.site.kill_service("postgres")
        wait_until(lambda: self.site.is_healthy("postgres"))

    def restart_redis_empty(self):
        self.site.kill_service("redis")

    def send_duplicate_messages(self):
        self.site.run_python(PRELUDE + "for job in [*Job.objects.all()] * 2: enqueue_job(job)")

    def import_large_file(self):
        self.site.run_command(
            "import", "p", self.site.write_file("more.csv", build_disputes_csv(max(ANSWER_COUNT, 5000), "more"))
        )

    def create_backup(self):
        before = len(self.crowd.acknowledged)
        self.site.run_command("backup", "backup.zip")
        self.answers_around_backup = range(before, len(self.crowd.acknowledged) + ANNOTATOR_COUNT + 1)


@pytest.mark.parametrize("deployment_class", [EmbeddedDeployment, ComposeDeployment])
def test_no_acknowledged_answer_is_lost_or_duplicated(deployment_class, tmp_path, tiny_encoders):
    with deployment_class(tmp_path) as site:

        def run_json_script(code, installation=site):
            return json.loads(installation.run_python(PRELUDE + code))

        shutil.copytree(tiny_encoders, tmp_path / "home" / "encoders")
        site.run_command(
            "import", "p", site.write_file("disputes.csv", build_disputes_csv(ANSWER_COUNT // JUDGMENTS_PER_ITEM, "t"))
        )
        site.run_command("import", "small", site.write_file("small.csv", build_votes_csv()))
        with SimulatedCrowd(site.port, *run_json_script(START_ROUND)) as crowd:

            def wait_for_answers(count):
                crowd.answer_limit = count
                wait_until(lambda: len(crowd.acknowledged) >= count or crowd.client_errors, 1800)

            faults = FaultInjector(site, crowd)
            answers_per_fault = ANSWER_COUNT // (len(faults.list_faults()) + 1)
            for index, fault in enumerate(faults.list_faults()):
                # Pause the annotators until an experiment is queued, so that the fault hits both.
                wait_for_answers((index + 0.25) * answers_per_fault)
                site.run_python(PRELUDE + KEEP_TRAINING)
                crowd.answer_limit = (index + 1) * answers_per_fault
                fault()
                wait_for_answers(crowd.answer_limit)
            crowd.answer_limit = float("inf")
            wait_until(lambda: crowd.is_done, 1800)

        stored_judgments = run_json_script(LIST_JUDGMENTS)
        assert crowd.client_errors == []
        assert crowd.retries, "No annotator noticed a fault."
        assert len(stored_judgments) == len(crowd.acknowledged) == ANSWER_COUNT
        assert {(annotator, item): rest for annotator, item, *rest in stored_judgments} == {
            key: [label, 1, False] for key, label in crowd.acknowledged.items()
        }
        assert set(map(len, crowd.annotators_by_item.values())) == {JUDGMENTS_PER_ITEM}

        list_jobs_script = 'print(json.dumps(list(Job.objects.values_list("state", "attempts"))))'
        wait_until(
            lambda: all(state not in ("queued", "running") for state, _ in run_json_script(list_jobs_script)),
            600,
            interval=3,
        )
        jobs = run_json_script(list_jobs_script)
        assert {state for state, _ in jobs} == {"finished"}
        # A run is retried only if its worker was killed. The embedded worker is killed twice.
        assert 1 <= sum(attempts - 1 for _, attempts in jobs) <= 2
        assert len(list((tmp_path / "home" / "files").glob("projects/*/predictions/*"))) == len(jobs)
        assert run_json_script('print(Experiment.objects.filter(report="").count())') == 0
        assert wait_until(lambda: try_get(f"{site.url}/health/").json()["status"] == "ok")

        (tmp_path / "restored").mkdir()
        restored = Installation(tmp_path / "restored")
        restored.env["REDIS_URL"] = ""
        restored.env["DATABASE_URL"] = site.create_database("restored") if deployment_class is ComposeDeployment else ""
        restored.run_command("restore", tmp_path / "backup.zip")
        restored_export = run_json_script(EXPORT_AS_OF.format(2**62), restored)
        count, last_judgment_id, _ = restored_export
        assert count in faults.answers_around_backup
        assert restored_export == run_json_script(EXPORT_AS_OF.format(last_judgment_id))
        attempts = dict(Counter(attempts for _, attempts in jobs))
        print(f"\n{deployment_class.__name__}: {ANSWER_COUNT:,} answers")
        print(f"Retries {dict(crowd.retries)}, jobs by attempts {attempts}")
