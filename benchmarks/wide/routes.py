"""Times every route, and saving an answer, in the current process. Prints one JSON line per result."""

import json
import re
import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.admindocs.views import extract_views_from_urlpatterns
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client, override_settings
from django.urls import get_resolver

from annotation.models import Member, Project
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.projects import credentials
from benchmarks.checks import require
from benchmarks.wide import request_data
from benchmarks.wide.project_setup import prepare_project

MAX_REPEAT_COUNT = 9
TIME_BUDGET_SECONDS = 0.5
# A first request that is faster than this counts as warm-up, outside the time budget.
MAX_WARM_UP_SECONDS = 2
# These routes hide the items that a participating lead has not labelled yet.
BLINDED_ROUTES = ("/", "/items/", "/rounds/<pk>/", "/adjudication/<layer>/", "/adjudication/<layer>/<pk>/")
TALLIED_ROUTES = ("API /agreement/", "/agreement/", "/", "/rounds/new/", "/export/")
ANSWERS_ROUTE = "/rounds/<pk>/answers/"
STUDY_ANSWERS_ROUTE = "study/<pk>/answers/"
PATCH_ROUTES = ("API /layers/<layer>/",)
_SHORT_PREFIXES = {"api/v1/projects/<slug>": "API ", "p/<slug>": ""}
RequestSender = Callable[[], Any]


def time_routes(slug: str, row_pattern: str) -> None:
    """Time the requests whose row name matches `row_pattern`. If it is empty, also list the untimed routes."""
    # Nothing connects to it: every POST is rolled back before its job is sent to a worker.
    settings.LLM_URL = "http://llm.invalid/v1"
    project = Project.objects.get(slug=slug)
    admin, lead, annotator, main_round = prepare_project(project)
    (settings.DISSENSUS_HOME / "one-id.txt").write_text(project.items.earliest("pk").key)
    # Sign in before creating the path parameters, because signing in invalidates a password reset link.
    admin_client = _create_signed_in_client(admin)
    lead_client = _create_signed_in_client(lead)
    annotator_client = _create_signed_in_client(annotator)
    parameters = request_data.prepare_path_parameters(project, annotator, main_round, create_missing=not row_pattern)
    token = credentials.create_token(project=project, name="benchmark", can_write=True)
    paths = dict(_list_route_paths(slug, parameters))
    study_client = Client(SERVER_NAME="localhost")
    clients_by_pattern = {
        "^study/<pk>": study_client,
        "^API|api/v1": Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"}),
        "label/$|history/$|discussion/": annotator_client,
        "^reset/|^join/|^study/": Client(SERVER_NAME="localhost"),
        # The demo's entry link signs this client in, so that it can then switch accounts.
        "^demo/": Client(SERVER_NAME="localhost"),
    }

    def get_client(route_name: str) -> Client:
        for pattern, client in clients_by_pattern.items():
            if re.search(pattern, route_name):
                return client
        return admin_client

    requests: list[tuple[str, str, RequestSender]] = []
    for route_name, path in paths.items():
        follow_redirects = route_name.count("/") == 2 or route_name.startswith("reset/")
        send_get = partial(get_client(route_name).get, follow=follow_redirects)
        default_query = "layer=votes" if "agreement" in route_name else ""
        required_query = request_data.REQUIRED_QUERIES.get(route_name, default_query).format(pilot=parameters["pilot"])
        for query in ["", *request_data.OPTIONAL_QUERIES.get(route_name, ())]:
            row_name = f"GET {route_name}"
            if query:
                row_name += f"?{query}"
            requests.append((route_name, row_name, partial(send_get, f"{path}?{required_query}&{query}")))
        if route_name in BLINDED_ROUTES:
            requests.append((route_name, f"GET {route_name} as a lead who labels", partial(lead_client.get, path)))
    for route_name, body in request_data.build_post_bodies(project, admin, main_round, parameters).items():
        method = "PATCH" if route_name in PATCH_ROUTES else "POST"
        send_body = partial(_send_and_roll_back, get_client(route_name), method, paths[route_name], body)
        requests.append((route_name, f"{method} {route_name}", send_body))
    save_answer = _build_answer_sender(annotator_client, paths[ANSWERS_ROUTE], annotator.annotator_id, "Noise")
    requests.append((ANSWERS_ROUTE, "save and next", save_answer))
    if "study" in parameters:
        # The personal link sets the participant's cookie.
        study_client.post(paths["study/resume/<secret>/"])
        study_path = paths[STUDY_ANSWERS_ROUTE]
        save_answer = _build_answer_sender(
            study_client, study_path, parameters["study annotator"], parameters["study label"]
        )
        requests.append((STUDY_ANSWERS_ROUTE, "save and next in a study", save_answer))

    timed_routes = set()
    for route_name, row_name, send_request in requests:
        if not paths[route_name] or not re.search(row_pattern, row_name):
            continue
        with override_settings(DEMO=route_name.startswith("demo/")):
            if _time_request(row_name, send_request):
                timed_routes.add(route_name)
    _time_reads_after_judgment(project, paths, get_client, row_pattern)
    if not row_pattern:
        for route_name in paths:
            if route_name not in timed_routes:
                print(json.dumps({"name": route_name}))


def _time_reads_after_judgment(
    project: Project, paths: dict[str, str], get_client: Callable[[str], Client], row_pattern: str
) -> None:
    """Each timed request follows the import of one vote. An untimed first request stores the tallies."""
    item_keys = cycle(project.items.order_by("pk").values_list("key", flat=True)[:MAX_REPEAT_COUNT])

    def import_vote() -> None:
        label = project.layers.get(name="votes").guideline.labels[0].key
        content = f"id,annotator,label\n{next(item_keys)},timed-{secrets.token_hex(4)},{label}"
        import_files(project_name=project.slug, files=[("vote.csv", content.encode())], options=ImportOptions())

    for route_name in TALLIED_ROUTES:
        send_get = partial(get_client(route_name).get, paths[route_name])
        if route_name == "/agreement/":
            send_get = partial(send_get, {"layer": "votes"})
        if re.search(row_pattern, row_name := f"GET {route_name} after one new judgment"):
            send_get()
            _time_request(row_name, send_get, prepare=import_vote)
        if route_name.startswith("API") and re.search(row_pattern, row_name := f"GET {route_name} not modified"):
            _time_request(row_name, partial(send_get, headers={"If-None-Match": send_get()["ETag"]}))


def _list_route_paths(slug: str, parameters: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each route's short name and URL path. The path is empty if a path parameter has no value."""
    for _, pattern, _, _ in extract_views_from_urlpatterns(get_resolver().url_patterns):
        route = re.sub(r"<\w+:", "<", str(pattern)).replace("<layer_name>", "<layer>")
        route_name = _shorten_route(route)
        fixed_values = {
            "<slug>": slug,
            "<layer>": "votes" if "export" in route else "reasons",
            "<content>": "judgments",
            "<name>": "trend" if "agreement" in route else "report.json",
            "<file_format>": "svg" if "figure" in route else "csv",
        }
        # The separators are kept, so the previous segment is at index - 2.
        segments = re.split(r"([/.])", route)
        path = "/"
        for index, segment in enumerate(segments):
            if segment in fixed_values:
                path += fixed_values[segment]
            elif not segment.startswith("<"):
                path += segment
            elif route_name in parameters:
                path += str(parameters[route_name])
            else:
                path += str(parameters.get(segments[index - 2], segment))
        if "<" in path:
            path = ""
        yield route_name, path


def _shorten_route(route: str) -> str:
    for prefix, short_prefix in _SHORT_PREFIXES.items():
        if route.startswith(prefix):
            return short_prefix + route.removeprefix(prefix)
    return route or "home"


def _create_signed_in_client(member: Member) -> Client:
    client = Client(SERVER_NAME="localhost")
    client.force_login(member.user)
    return client


@transaction.atomic
def _send_and_roll_back(client: Client, method: str, path: str, body: dict[str, Any]) -> Any:
    """The rollback makes the request repeatable. Its duration therefore excludes the commit's fsync."""
    files = {name: ContentFile(data, "new.csv") for name, data in body.items() if isinstance(data, bytes)}
    original_cookies = deepcopy(client.cookies)
    if path.startswith("/api/") and not files:
        response = client.generic(method, path, json.dumps(body), "application/json")
    else:
        response = client.post(path, body | files)
    transaction.set_rollback(True)
    client.cookies = original_cookies
    return response


def _build_answer_sender(client: Client, url: str, annotator_id: int, label: str) -> RequestSender:
    claimed_item_ids = client.post(url, {"annotator": annotator_id}, "application/json").json()["held"]

    def save_answer() -> Any:
        nonlocal claimed_item_ids
        if not claimed_item_ids:
            return client.get(url)
        answer = {"item": claimed_item_ids[0], "labels": [label]}
        payload = {"annotator": annotator_id, "answer": answer, "holding": claimed_item_ids}
        response = client.post(url, payload, "application/json")
        claimed_item_ids = response.json()["held"]
        return response

    return save_answer


class QueryCounter:
    count = 0

    def __call__(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        self.count += 1
        return execute(*arguments)


def _time_request(row_name: str, send_request: RequestSender, prepare: Callable[[], None] = lambda: None) -> bool:
    """Print the request's median times as JSON. Return whether it was accepted at least once."""
    # Reset the peak RSS (VmHWM) to the current RSS.
    Path("/proc/self/clear_refs").write_text("5")
    initial_megabytes = _read_peak_megabytes()
    wall_durations: list[float] = []
    cpu_durations: list[float] = []
    query_count = 0
    while _should_repeat(wall_durations):
        prepare()
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        query_counter = QueryCounter()
        with connection.execute_wrapper(query_counter):
            response = send_request()
            if response.streaming:
                for _ in response.streaming_content:
                    pass
        wall_seconds = time.perf_counter() - wall_start
        cpu_seconds = time.process_time() - cpu_start
        require(response.status_code < 500, f"{row_name} returned status {response.status_code}.")
        if _is_rejected(response):
            # Render a page to consume the flash message, which would otherwise appear in the next response.
            response.client.get("/projects/new/")
            break
        wall_durations.append(wall_seconds)
        cpu_durations.append(cpu_seconds)
        query_count = query_counter.count
    if not wall_durations:
        return False
    record = {
        "name": row_name,
        "megabytes": _read_peak_megabytes() - initial_megabytes,
        "wall": statistics.median_low(wall_durations),
        "cpu": statistics.median_low(cpu_durations),
        "queries": query_count,
    }
    print(json.dumps(record), flush=True)
    return True


def _should_repeat(durations: list[float]) -> bool:
    if len(durations) >= MAX_REPEAT_COUNT:
        return False
    if durations and durations[0] < MAX_WARM_UP_SECONDS:
        durations = durations[1:]
    return sum(durations) < TIME_BUDGET_SECONDS


def _is_rejected(response: Any) -> bool:
    flash_messages = messages.get_messages(response.wsgi_request)
    has_error_message = any(message.level == messages.ERROR for message in flash_messages)
    has_form_errors = (
        response.request["REQUEST_METHOD"] == "POST"
        and not response.streaming
        and re.search(rb'notice error" role="alert">\s*[^<\s]|class="bad"\s+id=', response.content)
    )
    # 404 is the normal response of the catch-all route /api/.
    has_error_status = response.status_code >= 400 and response.request["PATH_INFO"] != "/api/"
    redirects_to_sign_in = response.get("Location", "").startswith("/sign-in/?next=")
    return bool(has_error_status or has_error_message or has_form_errors or redirects_to_sign_in)


def _read_peak_megabytes() -> int:
    status = Path("/proc/self/status").read_text()
    peak_kilobytes = int(status.partition("VmHWM:")[2].split()[0])
    return peak_kilobytes // 1024
