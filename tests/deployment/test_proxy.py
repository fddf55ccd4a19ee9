"""Behind nginx, with the manual's own configuration."""

import re
import ssl
import subprocess

import httpx

from tests.deployment.services import ROOT, EmbeddedDeployment, find_free_port, try_get
from tests.installation import wait_until
from tests.programs import find_program

PASSWORD = "a long password"


def test_sign_in_works_behind_an_https_proxy_and_deployment_checks_pass(tmp_path):
    port = find_free_port()
    site = EmbeddedDeployment(tmp_path)
    url = site.env["DISSENSUS_URL"] = f"https://localhost:{port}"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    keys = ["-keyout", tmp_path / "privkey.pem", "-out", tmp_path / "fullchain.pem"]
    subprocess.run(
        [find_program("openssl"), "req", "-x509", "-nodes", *keys, *subject], check=True, capture_output=True
    )
    server = re.search(r"```nginx\n(.+?)```", (ROOT / "docs" / "operations.md").read_text(), re.DOTALL)[1]
    server = server.replace(" 443 ", f" 127.0.0.1:{port} ").replace(":8000", f":{site.port}")
    temp_path_directives = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    http = f"access_log off; {temp_path_directives} {server.replace('/etc/ssl/dissensus', str(tmp_path))}"
    config = site.write_file("nginx.conf", f"daemon off; master_process off; pid pid; events {{}} http {{ {http} }}")
    nginx = find_program("nginx")
    ssl_context = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    with site, httpx.Client(verify=ssl_context, headers={"Origin": url}, follow_redirects=True, timeout=60) as browser:
        site.start_service("nginx", [nginx, "-p", tmp_path, "-c", config, "-e", "stderr"])
        wait_until(lambda: try_get(f"http://127.0.0.1:{port}"))
        assert "no issues" in site.run_command("check", "--deploy", "--fail-level", "WARNING").stdout

        def submit_form(form_url, headers=None, **fields):
            browser.get(form_url)
            return browser.post(
                form_url, data=fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}, headers=headers
            )

        link = wait_until(lambda: re.search(rf"{url}/join/\w+/", site.read_log("web")))[0]
        page = submit_form(link, username="owner", password1=PASSWORD, password2=PASSWORD)
        assert (page.url, page.headers["Strict-Transport-Security"][:8]) == (f"{url}/projects/new/", "max-age=")
        assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
        assert try_get(f"{site.url}/sign-in/").headers["Location"] == f"{url}/sign-in/"
        assert try_get(f"{site.url}/health/").status_code == 200

        # A forged X-Forwarded-For header does not reset the failure count.
        responses = [
            submit_form(f"{url}/sign-in/", {"X-Forwarded-For": f"192.0.2.{index}"}, username="owner", password="wrong")
            for index in range(10)
        ]
        assert [response.status_code for response in responses] == [200] * 9 + [429]
