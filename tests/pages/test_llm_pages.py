"""The pages and the API of a language model's job."""

import pytest

from annotation.models import LlmJob
from annotation.workflow.jobs.llm_job import run_llm_job_locally
from tests.factories import get_visible_text
from tests.llm_jobs import add_rule, create_decided_items, get_text, publish_draft, run_job
from tests.llm_server import build_answer, build_completion
from tests.pages.routes import create_token_client

FORM_URL = "/p/p/rounds/llm-jobs/new/"
PREVIEW_URL = f"{FORM_URL}?layer=reasons&model=tiny&max_tokens=100&concurrency=2"
API_URL = "/api/v1/projects/p/llm-jobs/"


def test_without_a_url_no_page_offers_a_model(study):
    client = study.create_client(study.lea)
    assert FORM_URL not in client.get("/p/p/rounds/").text
    assert "No language model is set up" in client.post(PREVIEW_URL, follow=True).text
    assert not LlmJob.objects.exists()


def test_lead_reads_the_prompt_then_confirms(study, llm_server, settings):
    client = study.create_client(study.lea)
    assert FORM_URL in client.get("/p/p/rounds/").text
    preview = client.get(PREVIEW_URL)
    text = get_visible_text(preview)
    assert f"Send 24 items to {llm_server.host}?" in text
    assert f"About {preview.context['plan'].token_estimate.input_tokens:,} in" in text
    assert "Label one item by following the guideline" in text

    add_rule(study.reasons, "Read twice.")
    publish_draft(study.reasons)
    preview = client.post(PREVIEW_URL, {"confirmation": preview.context["plan"].fingerprint}, follow=True)
    assert "nothing was sent" in preview.text
    assert not LlmJob.objects.exists()
    url = client.post(PREVIEW_URL, {"confirmation": preview.context["plan"].fingerprint}).url
    assert "No worker is running" in client.get(url, headers={"HX-Request": "true"}).text
    assert "Resume sending" in client.post(url, {"action": "cancel"}, follow=True).text
    client.post(url, {"action": "resume"})
    assert llm_server.requests == []

    llm_server.respond_in_turn(build_completion(None, refusal=f"<b>No</b> {settings.LLM_KEY}"))
    run_llm_job_locally(LlmJob.objects.get())
    assert client.get(url, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    page = client.get(url)
    assert "Answered 23 of 24 requests Refused 1" in get_visible_text(page)
    assert "&lt;b&gt;No&lt;/b&gt; [key]" in page.text
    assert "/p/p/agreement/models/?layer=reasons&amp;round=tiny" in page.text
    assert "temperature" not in llm_server.requests[0].body
    assert url in client.get(f"/p/p/rounds/{LlmJob.objects.get().round_id}/").text


def test_lead_sees_no_answer_or_vote_on_items_left_to_label(study, llm_server):
    decisions = create_decided_items(study, "Noise")
    add_rule(study.reasons, "Read twice.")
    llm_server.respond_in_turn(build_answer(rationale="SECRET"), build_completion(None, refusal="SECRET"))
    trial = run_job(study.reasons, draft=True)
    client = study.create_client(study.lea)
    url = f"/p/p/rounds/llm-jobs/{trial.pk}/"
    assert "SECRET" in client.get(url).text
    assert get_text(decisions[0].item_id) in client.get(url).text
    assert "agreement_level" in client.get(PREVIEW_URL).text

    round = study.reasons.rounds.get()
    study.create_client(study.adam).post(f"/p/p/rounds/{round.pk}/", {"action": "add", "member": study.lea.pk})
    study.start_round(study.lea, study.ana, layer=study.votes, items=36)
    llm_server.respond = lambda request: build_answer(rationale="SECRET")
    model_round = run_job(study.reasons, round=round.name).round
    api_client = create_token_client(study, made_by=study.lea)
    assert "SECRET" not in client.get(url).text + client.get(f"/p/p/rounds/{model_round.pk}/").text
    assert api_client.get(f"{API_URL}{trial.pk}/").json()["trial"]["changes"] == []
    assert "agreement_level" not in client.get(PREVIEW_URL).text


def test_api_previews_starts_cancels_and_resumes(study, llm_server):
    client = create_token_client(study, can_write=True)

    def post(path, **body):
        return client.post(API_URL + path, body, content_type="application/json")

    plan = post("preview/", model="tiny", limit=3).json()["plan"]
    assert (plan["host"], plan["items"]) == (llm_server.host, 3)
    assert post("", model="tiny", limit=4, confirmation=plan["confirmation"]).status_code == 400
    assert post("", model="tiny", limit=3, confirmation=plan["confirmation"], url="x").status_code == 400
    job = post("", model="tiny", limit=3, confirmation=plan["confirmation"]).json()
    assert (job["prompt"], job["round"]) == (plan["prompt"], None)
    assert post(f"{job['id']}/cancel/").json()["status"]["state"] == "cancelled"
    assert post(f"{job['id']}/resume/").json()["status"]["state"] == "queued"
    run_llm_job_locally(LlmJob.objects.get())
    [job] = client.get(API_URL).json()["results"]
    assert (job["round"], job["status"]["answered"]) == ("tiny", 3)


@pytest.mark.parametrize("query", ["limit=0", "temperature=nan", "round=none", "model=a%0Ab", "model=lea", "draft=1"])
def test_invalid_option_shows_the_form_again(study, llm_server, query):
    assert study.create_client(study.lea).get(f"{PREVIEW_URL}&{query}").context["form"].errors
