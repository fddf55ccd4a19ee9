"""300 people join one study link at once, on a real server. One in ten abandons the study."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from tests.browser.harness import PRELUDE
from tests.crowd import parse_screen_state

PARTICIPANT_COUNT = 300
ITEM_LIMIT = 4
JUDGMENTS_WANTED = 5
# The 300 people can supply exactly the judgments that this many items want.
ITEM_COUNT = PARTICIPANT_COUNT * ITEM_LIMIT // JUDGMENTS_WANTED
SETUP_CODE = f"""
from tests.crowd import *
link = start_study(Study(items={ITEM_COUNT}), {ITEM_COUNT}, {ITEM_LIMIT}, {JUDGMENTS_WANTED}, max_participants=310)
print(link.key)
"""
EXPIRE_CODE = """
from datetime import timedelta
from django.db.models import F
Enrollment.objects.update(last_seen_at=F("last_seen_at") - timedelta(hours=1))
Claim.objects.update(expires_at=F("expires_at") - timedelta(hours=1))
"""
READ_ANSWERS_CODE = """
print(json.dumps(list(Judgment.objects.filter(round__name="Crowd").values_list("annotator", "item", "note"))))
"""


def run_participant(url, key, transport, index):
    """Return the notes of the acknowledged answers, or None if the person is not admitted."""
    client = httpx.Client(base_url=url, transport=transport, follow_redirects=True, timeout=120)
    join_path = f"/study/join/{key}/?PROLIFIC_PID=p{index}"
    page = client.get(join_path)
    if page.status_code == 409:
        return None
    form_values = dict(re.findall(r'name="(\w+)" value="(\w+)"', page.text))
    state = parse_screen_state(client.post(join_path, data=form_values).raise_for_status().text)
    htmls = {}
    notes = []
    while state["held"] and not (index < PARTICIPANT_COUNT and index % 10 == 0 and notes):
        htmls |= {card["item"]: card["html"] for card in state["cards"]}
        assignment_id = state["held"][0]
        answer = {"item": assignment_id, "labels": ["1"], "note": str(assignment_id)}
        payload = {"annotator": state["annotator"], "answer": answer, "holding": list(htmls)}
        response = client.post(state["url"], json=payload, headers={"X-CSRFToken": client.cookies["csrftoken"]})
        state |= response.raise_for_status().json()
        if "thing number" in htmls[assignment_id]:
            notes.append(answer["note"])
    return notes


def test_each_item_gets_exactly_its_judgments(installation):
    key = installation.run_python(PRELUDE + SETUP_CODE)
    installation.start_server("--no-worker")
    with httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0)) as transport:
        simulate = partial(run_participant, installation.url, key, transport)
        with ThreadPoolExecutor(32) as executor:
            notes_by_person = list(executor.map(simulate, range(PARTICIPANT_COUNT)))
        assert None not in notes_by_person
        installation.run_python(PRELUDE + EXPIRE_CODE)
        while (notes := simulate(len(notes_by_person))) is not None:
            notes_by_person.append(notes)

    annotator_ids, item_ids, notes = zip(*json.loads(installation.run_python(PRELUDE + READ_ANSWERS_CODE)), strict=True)
    assert sorted(notes) == sorted(note for person_notes in notes_by_person for note in person_notes)
    assert Counter(Counter(item_ids).values()) == {JUDGMENTS_WANTED: ITEM_COUNT}
    assert max(Counter(annotator_ids).values()) == ITEM_LIMIT
