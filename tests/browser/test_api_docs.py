"""Swagger UI at /api/docs/, under the site's Content-Security-Policy."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import PRELUDE

pytestmark = pytest.mark.once
CREATE_TOKEN_CODE = """
from annotation.workflow.projects.credentials import create_token
print(create_token(project=Study().project, name="t"))
"""
RECORD_VIOLATIONS_SCRIPT = """
window.cspViolations = [];
addEventListener("securitypolicyviolation", event => cspViolations.push([event.violatedDirective, event.blockedURI]));
"""


def test_swagger_ui_calls_the_api_with_no_csp_violation_or_external_request(installation, new_page):
    token = installation.run_python(PRELUDE + CREATE_TOKEN_CODE).strip()
    installation.start_server("--no-worker")
    page = new_page()
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    page.add_init_script(RECORD_VIOLATIONS_SCRIPT)

    response = page.goto(f"{installation.url}/api/docs/")
    assert response.headers["content-security-policy"].startswith("default-src 'self';")
    page.get_by_role("button", name="Authorize").click()
    page.locator("#auth-bearer-value").fill(token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux .btn-done").click()
    operation = page.locator("#operations-agreement-agreement_retrieve")
    operation.get_by_text("The agreement document").click()
    operation.get_by_role("tab", name="Schema").first.click()
    expect(operation).to_contain_text("observed_agreement")
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_placeholder("slug").fill("p")
    operation.get_by_role("button", name="Execute").click()

    expect(operation.locator(".live-responses-table")).to_contain_text('"judgments": 180')
    assert page.evaluate("cspViolations") == []
    assert [url for url in request_urls if not url.startswith(f"{installation.url}/")] == []
