import pytest

from annotation.templatetags.display import render_text


@pytest.fixture
def post_answer(study):
    round = study.start_round(items=6)
    client = study.create_client(study.ana)
    item = client.get(f"/p/p/rounds/{round.pk}/label/").context["state"]["held"][0]

    def post_answer(annotator=study.ana.annotator_id, **answer):
        body = {"annotator": annotator, "answer": {"item": item, "labels": ["Noise"]} | answer}
        return client.post(f"/p/p/rounds/{round.pk}/answers/", body, content_type="application/json")

    post_answer.round = round
    post_answer.item = item
    return post_answer


def test_duplicate_submission_is_idempotent(post_answer):
    first = post_answer().json()
    second = post_answer().json()
    assert (first, first["done"], post_answer.round.judgments.get().item_id) == (second, 1, post_answer.item)
    assert post_answer.item not in first["held"]


@pytest.mark.parametrize(
    "answer",
    [
        {"labels": []},
        {"labels": ["Noise", "Noise"]},
        {"labels": ["Ambiguity"]},
        {"labels": "Noise"},
        {"item": 10**30},
        {"item": 10**9},
        {"note": "x" * 2001},
        {"note": "\0"},
    ],
)
def test_invalid_answer_returns_400(post_answer, answer):
    assert (post_answer(**answer).status_code, post_answer.round.judgments.count()) == (400, 0)


def test_stale_revision_returns_409(post_answer):
    post_answer()
    response = post_answer(labels=["Sarcasm"])
    assert (response.status_code, response.json()["revision"], post_answer.round.judgments.get().answer) == (
        409,
        1,
        "Noise",
    )


def test_answer_for_another_annotator_returns_401(study, post_answer):
    assert (post_answer(annotator=study.raj.annotator_id).status_code, post_answer.round.judgments.count()) == (401, 0)


def test_render_text_decodes_entities_and_escapes_html():
    assert render_text("<user> <user> Q&amp;A &lt;b <script>x</script> a&copy=1") == (
        '<span class="placeholder" data-size="13">@user ×2</span> Q<span class="" data-size="5">&amp;</span>A '
        '<span class="" data-size="4">&lt;</span>b &lt;script&gt;x&lt;/script&gt; a&amp;copy=1'
    )
