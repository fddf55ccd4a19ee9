"""A study from import to experiment, on an empty installation with a real worker and a small real encoder."""

import json

import httpx
from playwright.sync_api import expect

from tests.browser.harness import click_and_wait, press_keys, wait_for_htmx
from tests.factories import PASSWORD, build_votes_csv, parse_csv_rows


def click_by_name(page, name):
    link = page.get_by_role("link", name=name, exact=True)
    button = page.get_by_role("button", name=name, exact=True)
    click_and_wait(link.or_(button).first)


def create_account(page, link, name):
    page.goto(link)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    click_by_name(page, "Create account")
    return page


def create_invitation(admin, role):
    click_by_name(admin, "Members")
    admin.get_by_label("Role").select_option(label=role)
    click_by_name(admin, "Create invitation link")
    return admin.get_by_label("Invitation link.").input_value()


def download_file(page, name):
    with page.expect_download() as download_event:
        click_by_name(page, name)
    return download_event.value.path().read_bytes()


def get_summary_value(page, name):
    return page.locator(".figures > div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_study_runs_from_import_to_experiment(empty_installation, new_page):
    empty_installation.start_server()

    admin = create_account(new_page(), empty_installation.link, "owner")
    admin.get_by_label("Name", exact=True).fill("Study")
    click_by_name(admin, "Create project")
    admin.get_by_label("Files").set_input_files(empty_installation.write_file("wrong.csv", "a,b\n1,2"))
    expect(admin.get_by_role("alert")).to_contain_text("No column holds the text")
    click_by_name(admin, "Choose other files")
    admin.get_by_label("Files").set_input_files(empty_installation.write_file("votes.csv", build_votes_csv()))
    expect(admin.get_by_role("button", name="Import")).to_be_visible()
    wait_for_htmx(admin)
    admin.get_by_role("button", name="Import").click()
    admin.get_by_label("Name for 0").fill("Fine")
    admin.get_by_label("Name for 1").fill("Rude")
    admin.get_by_label("1 is positive").check()
    click_by_name(admin, "Save names")
    expect(get_summary_value(admin, "Items")).to_have_text("36")
    expect(admin.locator(".next")).to_contain_text("Invite the team")
    ana = create_account(new_page(), create_invitation(admin, "Annotator"), "ana")
    raj = create_account(new_page(), create_invitation(admin, "Annotator"), "raj")
    lead = create_account(new_page(), create_invitation(admin, "Lead"), "lea")

    click_by_name(ana, "Read the guideline")
    expect(ana.locator("article")).to_have_count(13)

    click_by_name(lead, "Start a pilot")
    expect(lead.get_by_label("A0 items")).to_have_value("12")
    # The order of the items decides which get which reason.
    lead.get_by_text("More options").click()
    lead.get_by_label("Seed", exact=True).fill("1")
    click_by_name(lead, "Start the pilot")
    expect(get_summary_value(lead, "Items")).to_contain_text("12 A0 and 12 A+")

    # ana uses the keys and raj the mouse. They differ on the first two items.
    for page in (ana, raj):
        click_by_name(page, "Overview")
        click_by_name(page, "Start labelling")
        expect(page.locator(".votes")).to_contain_text("of 5 voted “Rude”")
    for index in range(24):
        if index % 2:
            ana_keys = ["s", "a"]
            raj_labels = ["Sarcasm", "Analogy"]
        else:
            ana_keys = ["w"]
            raj_labels = ["Swearing"]
        if index < 2:
            raj_labels = ["Noise"]
        expect(ana.locator(".text")).to_be_visible()
        press_keys(ana, *ana_keys, "Enter")
        for name in raj_labels:
            raj.get_by_role("button", name=name).click()
        raj.get_by_role("button", name="Save").click()
    for page in (ana, raj):
        expect(page.get_by_text("You have finished this round")).to_be_visible()

    click_by_name(lead, "See agreement")
    # Observed 22/24; by chance (12 × 11 + 12 × 11) / 24².
    expect(lead.get_by_role("row", name="ana and raj")).to_contain_text(
        f"{(22 / 24 - 264 / 576) / (1 - 264 / 576):.3f}"
    )
    expect(lead.locator(".matrix")).to_have_count(2)
    click_by_name(admin, "API tokens")
    admin.get_by_label("What is it for?").fill("A script")
    click_by_name(admin, "Create token")
    headers = {"Authorization": f"Bearer {admin.get_by_label('New token.').input_value()}"}
    response = httpx.get(
        f"{empty_installation.url}/api/v1/projects/study/agreement/?layer=reasons", headers=headers, timeout=60
    )
    assert response.json() == empty_installation.run_json_command("agreement", "study", "--layer", "reasons")

    click_by_name(lead, "Adjudication")
    click_by_name(lead, "Start deciding")
    lead.get_by_role("radio", name="raj").check()
    lead.get_by_label("Reason", exact=True).fill("Nothing here could offend.")
    lead.get_by_role("button", name="Save decision").click()
    expect(lead.get_by_text("0 more in the queue")).to_be_visible()
    lead.get_by_label("Write another answer").check()
    lead.get_by_label("Primary").select_option(label="Word play")
    lead.get_by_label("Reason", exact=True).fill("It is a pun.")
    lead.get_by_role("button", name="Save decision").click()
    expect(lead.get_by_text("Nothing to decide")).to_be_visible()

    click_by_name(admin, "Export")
    assert len(parse_csv_rows(download_file(admin, "Every judgment of reasons as CSV"))) == 48
    rows = [json.loads(line) for line in download_file(admin, "Final labels of reasons as JSON Lines").splitlines()]
    assert len(rows) == 24
    assert sorted(row["label"] for row in rows if row["source"] == "adjudication") == ["Noise", "Word_Play"]

    def start_experiment(encoder, epochs):
        click_by_name(lead, "Experiments")
        click_by_name(lead, "New experiment")
        lead.get_by_role("radio", name=encoder).check()
        if epochs:
            lead.get_by_text("Change the labels to learn").click()
            lead.get_by_label("Seeds", exact=True).fill("1")
            lead.get_by_label("Epochs", exact=True).fill(epochs)
        click_by_name(lead, "Start the experiment")

    start_experiment("MiniLM", "100")
    expect(lead.get_by_text("of 100").first).to_be_visible(timeout=300_000)
    click_by_name(lead, "Cancel")
    expect(lead.get_by_role("heading", name="Cancelled")).to_be_visible()
    for encoder, epochs in (("MiniLM", "2"), ("TF-IDF", None)):
        start_experiment(encoder, epochs)
        expect(lead.get_by_role("row", name="All test items").first).to_contain_text("12", timeout=300_000)
        expect(lead.get_by_role("row", name="Swearing").first).to_contain_text("Subjectivity")
