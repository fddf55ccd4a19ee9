"""The outbox stores every answer exactly once, and reports those that the server rejects."""

from playwright.sync_api import expect

from tests.browser.harness import LABELING_PATH, get_displayed_text, press_keys, sign_in, wait_until_saved
from tests.installation import kill_process_tree, wait_until

LABEL_BY_HOTKEY = {
    "s": "Sarcasm",
    "w": "Swearing",
    "n": "Noise",
    "b": "Personal_Bias",
    "c": "No_context",
    "a": "Analogy",
    "t": "Threatening",
}


def test_200_answers_are_stored_exactly_once_despite_network_server_and_session_failures(harness):
    harness.run_setup_code("study = Study(items=600); study.start_round(items=200)")
    page = harness.open_page("ana", LABELING_PATH)
    expected_answers = {}
    status = page.locator("#saving")

    def submit_answers(count):
        for _ in range(count):
            key = list(LABEL_BY_HOTKEY)[len(expected_answers) % len(LABEL_BY_HOTKEY)]
            expected_answers[get_displayed_text(page)] = LABEL_BY_HOTKEY[key]
            press_keys(page, key, "Enter")

    submit_answers(30)
    wait_until_saved(page)

    # The connection stays down until the prefetched items run out.
    page.context.set_offline(True)
    submit_answers(10)
    expect(status).to_have_text("10 not saved · offline")
    expect(page.get_by_text("You are offline, and out of items")).to_be_visible()
    press_keys(page, "s", "Enter")
    page.context.set_offline(False)
    submit_answers(30)
    wait_until_saved(page)

    # The server stores an answer, but its response is lost.
    page.route("**/answers/", lambda route: (route.fetch(), route.abort()), times=2)
    submit_answers(25)

    # The server is killed while answers are being sent.
    wait_until_saved(page)
    submit_answers(3)
    kill_process_tree(harness.server)
    harness.server.wait()
    submit_answers(4)
    expect(status).to_contain_text("not saved")
    harness.restart_server()
    submit_answers(23)
    wait_until_saved(page)

    # A reload with answers unsent.
    page.route("**/answers/", lambda route: route.abort())
    submit_answers(5)
    page.reload()
    expect(status).to_contain_text("5 not saved")
    page.unroute("**/answers/")
    submit_answers(25)
    wait_until_saved(page)

    # The session expires, and another user signs in on the same browser before the author does.
    harness.installation.run_python(
        "from django.contrib.sessions.models import Session; Session.objects.all().delete()"
    )
    submit_answers(5)
    expect(status).to_have_text("5 not saved · signed out")
    other_page = page.context.new_page()
    other_page.goto(page.url)
    sign_in(other_page, "raj")
    wait_until_saved(other_page)
    page.wait_for_event("response", lambda response: response.status == 401)
    other_page.close()
    page.get_by_role("link", name="Sign in").click()
    sign_in(page, "ana")
    submit_answers(40)

    expect(page.get_by_text("You have finished this round")).to_be_visible()
    judgments = harness.read_judgments("item__texts", "answer", "annotator__name", "revision")
    assert len(expected_answers) == len(judgments) == 200
    assert {texts[0][1]: answer for texts, answer, _, _ in judgments} == expected_answers
    assert {(name, revision) for _, _, name, revision in judgments} == {("ana", 1)}


def test_next_item_is_shown_before_the_server_responds(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=6)")
    page = harness.open_page("ana", LABELING_PATH)
    pending_routes = []
    page.route("**/answers/", lambda route: pending_routes.append(route), times=1)
    texts = set()
    for _ in range(3):
        texts.add(get_displayed_text(page))
        press_keys(page, "s", "Enter")
    # Revise the first answer while its request is still pending.
    press_keys(page, "ArrowLeft", "ArrowLeft", "ArrowLeft", "w", "Enter")
    expect(page.locator("#saving")).to_have_text("Saving…")
    assert len(texts) == 3
    assert harness.read_judgments("answer") == []
    # Playwright runs route handlers only during a call to its API, hence page.title().
    wait_until(lambda: page.title() and pending_routes)[0].continue_()
    wait_until_saved(page)
    assert harness.read_judgments("answer") == [["Sarcasm|Swearing"], ["Sarcasm"], ["Sarcasm"]]


def test_rejected_answer_is_shown_again_with_its_error(harness):
    harness.run_setup_code("study = Study(); study.start_round(items=6)")
    page = harness.open_page("ana", LABELING_PATH)
    first_text = get_displayed_text(page)
    stale_page = page.context.new_page()
    stale_page.goto(page.url)
    press_keys(page, "s", "Enter")
    wait_until_saved(page)
    press_keys(stale_page, "n", "Enter")
    expect(stale_page.locator("#saving")).to_have_text("1 not saved")
    stale_page.get_by_role("link", name="← p").click()
    stale_page.get_by_role("link", name="Send them").click()
    expect(stale_page.get_by_role("alert")).to_contain_text("another tab")
    assert get_displayed_text(stale_page) == first_text
    assert harness.read_judgments("answer") == [["Sarcasm"]]
    press_keys(stale_page, "Enter")
    wait_until_saved(stale_page)
    assert harness.read_judgments("answer") == [["Noise"]]

    harness.installation.run_python("from annotation.models import Round; Round.objects.update(is_open=False)")
    press_keys(stale_page, "ArrowLeft", "w", "Enter")
    expect(stale_page.get_by_role("alert")).to_contain_text("Not saved. The lead has closed this round")
    press_keys(stale_page, "ArrowRight")
    expect(stale_page.get_by_text("This round is closed")).to_be_visible()
    wait_until_saved(stale_page)
