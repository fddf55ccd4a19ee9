"""Every route and method, requested by every kind of visitor. A route that is not listed here fails."""

import pytest
from django.test import Client

from annotation.models import Role, StudyLink, User
from tests.crowd import join_study, start_study
from tests.factories import Study, build_votes_csv, import_content
from tests.pages.routes import build_route_url, create_token_client, list_routes, populate_route_objects

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
PUBLIC_ROUTES = {"sign-in", "join", "reset-password", "demo-enter", "health", "api-docs", "api-schema", "api-unknown"}
PUBLIC_ROUTES |= {"study-join", "study-resume"}
# They answer 404 unless the request has the cookie of a participant in that study.
PARTICIPANT_ROUTES = {"study-label", "study-answers", "study-participation"}
ACCOUNT_ROUTES = {"home", "sign-out", "password", "demo-switch"}
SITE_ADMIN_ROUTES = {"new-project", "from-archive", "status"}
PROJECT_ROUTES_BY_ROLE = {
    Role.ANNOTATOR: """overview label answers history discussion current-guideline guideline print-guideline
        guideline-yaml guideline-versions own-consent""",
    Role.LEAD: """name-labels edit-guideline act-on-draft preview-draft publish-draft questions reply rounds new-round
        new-llm-job llm-job
        round agreement fixes breakdown groups
        annotators annotator distribution trend report cell table figure current-queue
        study study-roster consent-settings tokens revoke-token
        queue hide-names undo adjudicate act-on-item items item experiments new-experiment experiment-forecast snapshot
        models model-cell predictions delete-prediction prediction-labels
        experiment act-on-experiment experiment-changes mistakes experiment-file experiment-items queue-slips
        new-layer layer-settings new-retest retest-table retest-figure""",
    Role.ADMIN: """settings import import-progress preview-import run-import discard-upload undo-import export release
        archive download job job-file erase delete-project hand-over members member revoke-invitation audit""",
}
ADMIN_API_SEGMENTS = {"imports", "exports", "releases", "archives", "invitations"}
MINIMUM_ROLE_BY_ROUTE = {name: role for role, names in PROJECT_ROUTES_BY_ROLE.items() for name in names.split()}


def classify_response(response):
    if response.status_code == 302 and response.url.startswith("/sign-in/?next="):
        return "sign in"
    return response.status_code if response.status_code in (401, 403, 404) else "allowed"


def get_expected_outcomes(route, method, role, is_admin, token):
    """Return the acceptable outcomes. `is_admin` is whether the user administers any project, or None if signed out."""
    if route.is_api:
        if token in (None, "participant"):
            return {401}
        if token == "lead" and ADMIN_API_SEGMENTS & set(route.pattern.split("/")):
            return {403}
        if token == "another project's" and route.is_in_project:
            return {404}
        return {403, 405} if token in ("read", "lead") and method not in ("GET", "HEAD", "OPTIONS") else {"allowed"}
    if route.name in PARTICIPANT_ROUTES:
        return {"allowed"} if token == "participant" else {404}
    if route.name in PUBLIC_ROUTES:
        return {"allowed", 404}
    if is_admin is None:
        return {"sign in"}
    if route.is_in_project:
        if role is None:
            return {404, 405}
        return {403, 405} if role < MINIMUM_ROLE_BY_ROUTE[route.name] else {"allowed"}
    if route.name in ACCOUNT_ROUTES:
        return {"allowed", 404}
    return {"allowed"} if is_admin else {403}


def test_every_route_is_listed():
    names = [route.name for route in list_routes() if not route.is_api]
    assert sorted(names, key=str) == sorted(
        [*PUBLIC_ROUTES, *PARTICIPANT_ROUTES, *ACCOUNT_ROUTES, *SITE_ADMIN_ROUTES, *MINIMUM_ROLE_BY_ROUTE]
    )


def test_access_matrix(study, rolled_back, settings):
    settings.API_REQUESTS_PER_MINUTE = 10**6
    import_content(build_votes_csv(6), round_name="again")
    ids = populate_route_objects(study)
    other = Study("q", items=6)
    outsider = Client()
    outsider.force_login(User.objects.create(username="outsider"))
    visitors = {
        "signed out": (Client(), None, None, None),
        "participant": (join_study(StudyLink.objects.get(pk=ids["study"])).client, None, None, "participant"),
        "another study's participant": (join_study(start_study(other, item_count=2)).client, None, None, None),
        "a lead's token": (create_token_client(study, made_by=study.lea), None, None, "lead"),
        "outsider": (outsider, None, False, None),
        "another project's admin": (other.create_client(other.adam), None, True, None),
        **{
            m.user.username: (study.create_client(m), m.role, m.is_admin, None)
            for m in (study.ana, study.lea, study.adam)
        },
        "read": (create_token_client(study), None, None, "read"),
        "write": (create_token_client(study, can_write=True), None, None, "write"),
        "another project's token": (create_token_client(other, can_write=True), None, None, "another project's"),
    }
    mismatches = []
    for route in list_routes():
        for visitor_name, (client, *privileges) in visitors.items():
            cookies = dict(client.cookies)
            for method in METHODS:
                expected = get_expected_outcomes(route, method, *privileges)
                # For an authorized visitor, GET and POST suffice.
                if expected == {"allowed"} and method not in ("GET", "POST"):
                    continue
                with rolled_back():
                    response = client.generic(method, build_route_url(route, ids))
                client.cookies.update(cookies)
                if not expected & {classify_response(response), response.status_code}:
                    mismatches.append((route.pattern, visitor_name, method, response.status_code))
    assert mismatches == []


def test_another_projects_object_is_not_found(study):
    populate_route_objects(study)
    other_project_ids = populate_route_objects(Study("q"))
    clients = {False: study.create_client(study.adam), True: create_token_client(study, can_write=True)}
    status_codes = {
        route.pattern: {
            clients[route.is_api].generic(m, build_route_url(route, other_project_ids)).status_code
            for m in ("GET", "POST")
        }
        for route in list_routes()
        if "<int:pk>" in route.pattern
    }
    assert {pattern: codes for pattern, codes in status_codes.items() if codes - {405} != {404}} == {}


def test_every_page_enforces_csrf(study):
    ids = populate_route_objects(study)
    client = Client(enforce_csrf_checks=True)
    client.force_login(study.adam.user)
    pages = [route for route in list_routes() if not route.is_api and route.name != "api-unknown"]
    assert [route for route in pages if client.post(build_route_url(route, ids)).status_code != 403] == []


def test_json_and_htmx_requests_never_receive_the_sign_in_form(study):
    assert Client().post("/p/p/rounds/1/answers/", {}, content_type="application/json").status_code == 401
    response = Client().get("/p/p/experiments/1/", headers={"HX-Request": "true", "HX-Current-URL": "http://h/p/p/"})
    assert (response["HX-Redirect"], response.content) == ("/sign-in/?next=/p/p/", b"")


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true"}])
def test_pages_are_not_cached_and_vary_on_htmx(study, headers):
    response = study.create_client(study.lea).get("/p/p/experiments/", headers=headers)
    assert (response["Cache-Control"], "HX-Request" in response["Vary"]) == ("no-store", True)


def test_demo_routes_return_404_outside_the_demo(study):
    assert Client().get("/demo/enter/anything/").status_code == 404
    assert study.create_client(study.ana).post("/demo/switch/", {"username": "admin"}).status_code == 404
