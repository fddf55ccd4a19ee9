"""Times “save and next” with one question and with three, alternately, in one process.

DISSENSUS_HOME=$(mktemp -d) dissensus shell -v0 -c "from benchmarks.questions import main; main()"
"""

import statistics
import time
from collections.abc import Callable, Iterator

from django.test import Client

from annotation.models import Layer, Member, Project, Role, User
from annotation.workflow.importing.importer import import_files
from annotation.workflow.operations.upgrading import upgrade_database
from annotation.workflow.projects.project_setup import add_member, create_layer
from annotation.workflow.rounds import lifecycle, sampling
from annotation.workflow.rounds.subrounds import Subquestion
from benchmarks.checks import require
from taxonomy import loaders
from taxonomy.guideline import Shape

ITEM_COUNT = 10_000
SAVE_COUNT = 300
CLOCKS: dict[str, Callable[[], float]] = {"wall": time.perf_counter, "CPU": time.process_time}


def main() -> None:
    upgrade_database()
    content = "id,text\n" + "".join(f"{index},The text of item {index}\n" for index in range(ITEM_COUNT))
    import_files(project_name="questions", files=[("items.csv", content.encode())])
    project = Project.objects.get(slug="questions")
    # Two people, so that each meets every item for the first time.
    first_member, second_member = (
        add_member(project=project, user=User.objects.create(username=name), role=Role.ANNOTATOR) for name in "ab"
    )
    guideline = loaders.parse_label_list("Question", "yes\nno", Shape.SINGLE)
    layers = [create_layer(project=project, name=f"question-{index}", guideline=guideline) for index in range(4)]
    samples = list(zip(_time_saves(first_member, layers[:1]), _time_saves(second_member, layers[1:]), strict=True))
    for clock_name in CLOCKS:
        one, three = (statistics.median(pair[index][clock_name] for pair in samples) for index in (0, 1))
        print(f"{clock_name}: one answer {1000 * one:.1f} ms, three {1000 * three:.1f} ms, ratio {three / one:.2f}")


def _time_saves(member: Member, layers: list[Layer]) -> Iterator[dict[str, float]]:
    """Yield each request's seconds, by clock."""
    round = lifecycle.start_round(
        layer=layers[0],
        name="Main",
        kind="main",
        sample=sampling.Sample({sampling.ANY_STRATUM: ITEM_COUNT}),
        members=[member],
        subquestions=[Subquestion(layer) for layer in layers[1:]],
    )
    round.participants.update(is_briefed=True)
    client = Client(SERVER_NAME="localhost")
    client.force_login(member.user)
    url = f"/p/questions/rounds/{round.pk}/answers/"
    item_ids = client.post(url, {"annotator": member.annotator_id}, content_type="application/json").json()["held"]
    for _ in range(SAVE_COUNT):
        answer = {"item": item_ids[0], "labels": ["yes"], "subroundLabels": [["no"]] * (len(layers) - 1)}
        payload = {"annotator": member.annotator_id, "answer": answer, "holding": item_ids}
        start_times = {name: read_clock() for name, read_clock in CLOCKS.items()}
        response = client.post(url, payload, content_type="application/json")
        durations = {name: read_clock() - start_times[name] for name, read_clock in CLOCKS.items()}
        require(response.status_code == 200, response.text)
        item_ids = response.json()["held"]
        yield durations
