"""Simulated annotators, which retry each answer until it is acknowledged, as the labeling page does."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from http.client import HTTPConnection, HTTPException

LABELS = ["Sarcasm", "Swearing", "Noise", "Personal_Bias"]
CSRF_TOKEN = "c" * 32


class SimulatedCrowd:
    def __init__(self, port, path, sessions):
        self.port = port
        self.path = path
        # The acknowledged label for each (annotator, item), and the annotators that claimed each item.
        self.acknowledged = {}
        self.annotators_by_item = defaultdict(set)
        self.retries = Counter()
        self.client_errors = []
        # Threads pause at this many acknowledged answers, so that work remains for each fault.
        self.answer_limit = 0
        self.stop_event = threading.Event()
        self.threads = [threading.Thread(target=self._run_annotator, args=session) for session in sessions]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop_event.set()
        for thread in self.threads:
            thread.join()

    @property
    def is_done(self):
        return not any(thread.is_alive() for thread in self.threads)

    def _run_annotator(self, annotator, session):
        generator = random.Random(annotator)
        claimed_items = []
        connection = HTTPConnection("127.0.0.1", self.port, timeout=20)
        while not self.stop_event.is_set():
            if len(self.acknowledged) >= self.answer_limit:
                time.sleep(0.1)
                continue
            answer = {"item": claimed_items.pop(0), "labels": [generator.choice(LABELS)]} if claimed_items else None
            # Submit 2% of the requests twice.
            submit_count = 2 if generator.random() < 0.02 else 1
            for _ in range(submit_count):
                payload = {"annotator": annotator, "answer": answer, "holding": claimed_items}
                response_body = self._post_with_retries(connection, session, payload)
                if response_body is None:
                    return
                if answer:
                    self.acknowledged[annotator, answer["item"]] = answer["labels"][0]
                for card in response_body["cards"]:
                    self.annotators_by_item[card["item"]].add(annotator)
                    claimed_items.append(card["item"])
            if not claimed_items and response_body["supply"] == "done":
                break
            time.sleep(0 if claimed_items else 0.5)
        connection.close()

    def _post_with_retries(self, connection, session, payload):
        headers = {"Content-Type": "application/json", "X-CSRFToken": CSRF_TOKEN}
        headers["Cookie"] = f"sessionid={session}; csrftoken={CSRF_TOKEN}"
        while not self.stop_event.is_set():
            try:
                connection.request("POST", self.path, json.dumps(payload).encode(), headers)
                response = connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                connection.close()
                self.retries[type(error).__name__] += 1
            else:
                if response.status == 200:
                    return json.loads(body)
                if response.status < 500:
                    self.client_errors.append((response.status, body))
                    return None
                self.retries[response.status] += 1
            time.sleep(1)
        return None
