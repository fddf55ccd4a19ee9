"""Real processes contending for the same rows."""

from tests.factories import build_votes_csv

SETUP_SCRIPT = """
from annotation.models import *
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds.lifecycle import start_round
from annotation.workflow.rounds.sampling import Sample
project = Project.objects.get()
members = [add_member(project=project, user=User.objects.create(username=f"u{n}"), role=1) for n in range(4)]
layer = project.layers.get(name="reasons")
start_round(layer=layer, name="r", kind="main", sample=Sample({"A0": 100}), members=members, judgments_wanted=2)
Participant.objects.update(is_briefed=True)
"""
LABEL_SCRIPT = """
import pathlib, time
from annotation.models import *
from annotation.workflow.labeling import answer_submission, claims
member = Member.objects.get(user__username="u{0}")
directory = pathlib.Path("{1}")
participant = member.annotator.participations.get()
(directory / "ready-{0}").touch()
while len(list(directory.glob("ready-*"))) < 4:
    time.sleep(0.01)
while items := claims.claim_items(participant=participant, claim_count=2).item_ids:
    answer_submission.save_answer(member=member, participant=participant, item_id=items[0], labels=["Noise"])
    time.sleep(0.01)
"""
COUNT_JUDGMENTS_SCRIPT = """
from collections import Counter
from annotation.models import *
round = Round.objects.get(name="r")
per_item = Counter(round.judgments.values_list("item", flat=True))
print(Counter(per_item.values()), round.layer.outcomes.filter(final="Noise").count())
"""


def test_every_item_gets_exactly_its_judgments_while_an_import_runs(installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv(300)))
    installation.run_python(SETUP_SCRIPT)
    processes = [
        installation.start_process("shell", "-c", LABEL_SCRIPT.format(index, installation.directory))
        for index in range(4)
    ]
    processes.append(
        installation.start_process("import", "p", installation.write_file("more.csv", build_votes_csv(3000)))
    )
    assert [process.wait(120) for process in processes] == [0] * 5, [process.log.read_text() for process in processes]
    assert installation.run_python(COUNT_JUDGMENTS_SCRIPT) == "Counter({2: 100}) 100"


EXCLUDE_SCRIPT = """
import time
from annotation.models import *
from annotation.workflow.projects import annotators
annotator = Annotator.objects.get(name="u0")
while not annotator.judgments.exists():
    time.sleep(0.005)
annotators.exclude_annotator(annotator=annotator, reason="Why")
"""
COUNT_CLAIMS_SCRIPT = """
from annotation.models import *
print(Claim.objects.filter(participant__annotator__name="u0").exclude(expires_at=None).count())
"""
COUNT_AGREED_VOTES_SCRIPT = """
from annotation.models import *
print(sorted({sum(votes.values()) for votes in Outcome.objects.filter(final="Noise").values_list("votes", flat=True)}))
"""


def test_an_exclusion_during_saves_leaves_no_claim_and_no_single_answer_final(installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv(300)))
    installation.run_python(SETUP_SCRIPT)
    processes = [installation.start_process("shell", "-c", EXCLUDE_SCRIPT)]
    processes += [
        installation.start_process("shell", "-c", LABEL_SCRIPT.format(index, installation.directory))
        for index in range(4)
    ]
    assert [process.wait(120) for process in processes] == [0] * 5, [process.log.read_text() for process in processes]
    assert installation.run_python(COUNT_CLAIMS_SCRIPT) == "0"
    assert installation.run_python(COUNT_AGREED_VOTES_SCRIPT) == "[2]"
