"""Invariants of every page, fragment and download. Each test crawls all routes."""

import csv
import io
import re
from html import unescape
from html.parser import HTMLParser
from itertools import product
from urllib.parse import urljoin, urlsplit
from zipfile import ZipFile

from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.models import Annotator, Project, Role, Round, User
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.guidelines import publishing
from annotation.workflow.projects import annotators, credentials
from annotation.workflow.projects.project_setup import add_member
from annotation.workflow.rounds import participation
from modeling.plan import ExperimentConfig
from taxonomy.validation import build_guideline
from tests.factories import Study, build_votes_csv, import_content
from tests.pages.routes import build_route_url, create_token_client, list_routes, populate_route_objects

INJECTION_PAYLOAD = "=1+1\"'><planted onplanted=1>\\planted{$_$}[a](javascript:planted)"


def read_response_body(response):
    data = b"".join(response.streaming_content) if response.streaming else response.content
    if data.startswith(b"PK"):
        archive = ZipFile(io.BytesIO(data))
        data = b"\n".join(map(archive.read, archive.namelist()))
    return data.decode(errors="replace")


def crawl_routes(browser, api, ids, queries=("",)):
    """Yield (url, response, body) for every route on both layers, and for one link per URL pattern in the pages."""
    urls = [
        f"{build_route_url(route, ids, layer)}?layer={layer}&{query}"
        for route in list_routes()
        for layer in ("reasons", "votes")
        for query in queries
    ]
    seen_link_patterns = set()
    for url in urls:
        response = (api if url.startswith("/api/") else browser).get(
            url, headers={"HX-Request": "true"} if "fragment" in url else {}
        )
        body = read_response_body(response)
        yield url, response, body
        for link in re.findall(r'(?:href|src)="(/p/[^"#]+|\?[^"#]+)', body):
            link = urljoin(url, unescape(link))
            parts = urlsplit(link)
            link_pattern = (re.sub(r"\d+", "", parts.path), re.sub(r"=[^&]*", "", parts.query))
            if link_pattern not in seen_link_patterns and not parts.path.endswith(".pdf"):
                seen_link_patterns.add(link_pattern)
                urls.append(link)


class ActiveContentParser(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.active_tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        is_inline_script = tag == "script" and "src" not in values and values.get("type") != "application/json"
        is_active = any(
            re.match("on|hx-on", name) or (value or "").startswith("javascript:") for name, value in attributes
        )
        if tag == "planted" or is_inline_script or is_active:
            self.active_tags.append(self.get_starttag_text())


def test_user_text_is_escaped_and_no_page_has_inline_script(db):
    quoted = '"{}"'.format(INJECTION_PAYLOAD.replace('"', '""'))
    rows = [f"{row},{quoted}" for row in build_votes_csv().splitlines()]
    import_content(
        "\n".join(rows).replace("lovely", "<planted>").replace("idiot", "<planted>"),
        name=f"{INJECTION_PAYLOAD}.csv",
        round_name=INJECTION_PAYLOAD[:59],
    )
    study = Study(items=0)
    for layer in (study.reasons, study.votes):
        document = layer.guideline.model_dump(mode="json") | {"title": INJECTION_PAYLOAD, "rules": [INJECTION_PAYLOAD]}
        for index, entry in enumerate([*document["labels"], *document["categories"]]):
            entry["name"] = f"{INJECTION_PAYLOAD[:56]} {index}"
            entry["definition"] = INJECTION_PAYLOAD
        publishing.publish_guideline(layer=layer, guideline=build_guideline(document), note=INJECTION_PAYLOAD)
    import_content("id,annotator,label\nt26,x,Sarcasm\nt27,x,Noise\nt26,y,Sarcasm\nt27,y,Noise", layer_name="reasons")
    Project.objects.update(name=INJECTION_PAYLOAD, content_warning=INJECTION_PAYLOAD)
    for annotator in Annotator.objects.all():
        Annotator.objects.filter(pk=annotator.pk).update(
            name=f"{INJECTION_PAYLOAD}{annotator.pk}", group=INJECTION_PAYLOAD
        )
    annotators.exclude_annotator(annotator=Annotator.objects.get(pk=study.raj.annotator_id), reason=INJECTION_PAYLOAD)
    ids = populate_route_objects(study, user_text=INJECTION_PAYLOAD, is_trained=True)
    formats_with_payload = set()

    for url, response, body in crawl_routes(study.create_client(study.adam), create_token_client(study), ids):
        extension = urlsplit(url).path.rpartition(".")[2]
        policy = response["Content-Security-Policy"]
        assert "unsafe-eval" not in policy
        assert policy.startswith("default-src 'self';")
        assert "script-src" not in policy
        if "html" in response.get("Content-Type", "") or extension == "svg":
            assert ActiveContentParser(body).active_tags == [], url
        elif extension == "tex":
            assert "\\planted" not in body, url
        elif extension == "csv":
            assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(body)) for cell in row), url
        if "planted" in body:
            formats_with_payload.add(extension if len(extension) < 6 else "page")
    assert {"page", "svg", "tex", "csv", "zip"} <= formats_with_payload


def test_responses_to_an_admin_with_a_pending_item_do_not_depend_on_peer_answers(study, rolled_back):
    """Every response is identical for two different peer answers."""
    ids = populate_route_objects(study)
    round = study.start_round(study.ana, study.raj, study.adam, items=2, seed=5)
    [item] = study.label_items(study.raj, round, "Threatening")
    ids |= {"rounds": round.pk, **dict.fromkeys(["adjudication", "discussion", "items"], item)}
    browser = study.create_client(study.adam)
    api = create_token_client(study, made_by=study.adam)
    crawls = []
    for label in ("Threatening", "Word_Play"):
        with rolled_back():
            study.claim_items(study.ana, round, count=2)
            study.save_answer(study.ana, round, item, [label], note=f"secret-{label}", seconds=3)
            responses = crawl_routes(browser, api, ids, ("", "q=secret-Word_Play&fragment"))
            crawls.append(
                {url: (response.status_code, strip_volatile_content(body)) for url, response, body in responses}
            )
    assert len(crawls[0]) > 300
    assert [url for url in crawls[0].keys() | crawls[1].keys() if crawls[0].get(url) != crawls[1].get(url)] == []


def strip_volatile_content(body):
    """Remove what differs between any two requests: tokens, seeds, times and free space."""
    dates = r"\d{4}-\d\d-\d\d|\b\d\d? [A-Z][a-z]+ \d{4}\b"
    times = r"\d\d:\d\d[\d:.]*|\w+.(second|minute)s? ago|(?<=>)now(?=<)"
    return re.sub(rf'value="\w{{64}}"|name="seed" value="\d+"|[\d.,]+.[GT]B|{dates}|{times}', "", body)


def test_query_count_is_independent_of_row_count(db):
    study = Study(items=120)
    ids = populate_route_objects(study, is_trained=True)
    query_counts = []
    browser = study.create_client(study.adam)
    api = create_token_client(study)
    for index in range(3):
        add_rows_to_all_lists(study, index, ids)
        query_counts.append({})
        # The first addition fills the lists that were empty. An exported table is read in batches, by design.
        pages = [route for route in list_routes() if "<slug:content>" not in route.pattern] if index else []
        for route, layer in product(pages, ("reasons", "votes")):
            client = api if route.pattern.startswith("api/") else browser
            with CaptureQueriesContext(connection) as queries:
                read_response_body(client.get(build_route_url(route, ids, layer), {"layer": layer}))
            query_counts[-1][route.pattern, layer] = len(queries)
    assert len(query_counts[1]) > 200
    assert {
        route: (count, query_counts[2][route])
        for route, count in query_counts[1].items()
        if query_counts[2][route] > count
    } == {}


def add_rows_to_all_lists(study, index, ids):
    project = study.project
    import_content(f"id,text,annotator,label\nn{index},New,x{index},1\nn{index},New,y{index},0")
    new_member = add_member(project=project, user=User.objects.create(username=f"new{index}"), role=Role.ANNOTATOR)
    participation.add_participant(round=Round.objects.get(pk=ids["rounds"]), member=new_member)
    round = study.start_round(new_member, study.adam, items=3)
    study.label_items(new_member, round, *["Noise"] * 3)
    first, second, _ = study.label_items(study.adam, round, *["Sarcasm"] * 3)
    study.save_answer(study.adam, round, first, ["Analogy"], note="Hm", question="Why?", revision=1)
    study.adjudicate_item(second, "Noise")
    study.reasons.comments.create(item_id=ids["items"], author=new_member.annotator, text="Well")
    credentials.create_invitation(project=project, role=Role.LEAD)
    credentials.create_token(project=project, name="More", made_by=study.adam)
    start_experiment(
        project=project, config=ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf"), use_workers=False
    )
