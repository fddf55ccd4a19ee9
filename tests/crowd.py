"""A three-question study with a link, and simulated participants who use the pages' endpoints."""

import json
import re

from django.apps import apps
from django.test import Client

from annotation.workflow.projects.project_setup import create_layer
from annotation.workflow.rounds import lifecycle
from annotation.workflow.rounds.sampling import Sample
from annotation.workflow.rounds.subrounds import Subquestion
from annotation.workflow.studies import attention_checks, consent, links
from taxonomy.guideline import Guideline

CHECK_TEXT = "To show that you read this, choose 1."
QUESTIONNAIRE = [
    {"attribute": "age", "prompt": "How old are you?", "options": ["18–39", "40 or more"]},
    {"attribute": "language", "prompt": "What is your first language?", "options": []},
]


def create_question_layer(project, name, keys, shape="single"):
    labels = [{"key": key, "name": key.capitalize()} for key in keys]
    guideline = Guideline(title=name.capitalize(), question=f"Which {name}?", shape=shape, labels=labels)
    return create_layer(project=project, name=name, guideline=guideline)


def create_three_questions(project):
    """Return the arguments of `start_round` that ask “offence”, then “target” if it is 1, then “tone”."""
    offence = create_question_layer(project, "offence", ["0", "1"])
    target = create_question_layer(project, "target", ["person", "group"])
    tone = create_question_layer(project, "tone", ["calm", "angry"])
    return {
        "layer": offence,
        "subquestions": [Subquestion(target, {"question": 0, "labels": ["1"]}), Subquestion(tone)],
    }


def open_study_link(round, check_count=1, **settings):
    link = round.study_link
    consent.update_consent_settings(
        project=round.layer.project,
        text="I agree to label texts.",
        questionnaire=QUESTIONNAIRE,
        requires_member_consent=False,
    )
    defaults = {"max_participants": link.max_participants, "completion_code": "C0DE", "completion_url": ""}
    links.update_study_link(link=link, **(defaults | settings))
    for index in range(check_count):
        attention_checks.add_attention_check(link=link, text=f"{CHECK_TEXT} {index}", expected_label="1")
    links.activate_study_link(link=link)
    link.refresh_from_db()
    return link


def parse_screen_state(html):
    return json.loads(re.search(r'<script id="state" type="application/json">(.*?)</script>', html)[1])


class CrowdWorker:
    """One browser. `state` is what the labelling screen knows."""

    def __init__(self, link, platform_id=""):
        self.client = Client(SERVER_NAME="localhost")
        self.link = link
        self.join_url = f"/study/join/{link.key}/?PROLIFIC_PID={platform_id}&STUDY_ID=s1&SESSION_ID=sub-{platform_id}"
        self.cards = {}

    def join(self, **data):
        response = self.client.post(self.join_url, {"version": 1, **data}, follow=True)
        if response.status_code == 200 and response.redirect_chain:
            self._update_state(parse_screen_state(response.text))
        return response

    def reload(self):
        self._update_state(parse_screen_state(self.client.get(f"/study/{self.link.pk}/").text))

    def send_answer(self, assignment_id, labels=("0",), **values):
        answer = {"item": assignment_id, "labels": labels, **values}
        payload = {"annotator": self.state["annotator"], "answer": answer, "holding": list(self.cards)}
        response = self.client.post(self.state["url"], payload, content_type="application/json")
        if response.status_code == 200:
            self._update_state(self.state | response.json())
        return response

    def answer_all(self, **values):
        """Return the ids of the answered assignments."""
        assignment_ids = []
        while self.state["held"]:
            assignment_ids.append(self.state["held"][0])
            assert self.send_answer(assignment_ids[-1], **values).status_code == 200
        return assignment_ids

    def _update_state(self, state):
        self.state = state
        self.cards |= {card["item"]: card for card in state["cards"]}


def start_study(study, item_count=12, item_limit=6, judgments_wanted=2, **settings):
    round = lifecycle.start_round(
        layer=create_question_layer(study.project, "offence", ["0", "1"]),
        name="Crowd",
        kind="main",
        sample=Sample({"any": item_count}),
        members=[],
        judgments_wanted=judgments_wanted,
        item_limit=item_limit,
    )
    return open_study_link(round, **settings)


def join_study(link, platform_id="", **data):
    worker = CrowdWorker(link, platform_id)
    assert worker.join(**data).redirect_chain
    return worker


def count_all_rows():
    return {model: model.objects.count() for model in apps.get_models()}
