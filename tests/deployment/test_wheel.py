"""The package installed outside the checkout, in a new virtual environment with no extras."""

import os
import re
import shutil
import subprocess
import sys

import httpx
import pytest

from tests.deployment.services import ROOT
from tests.installation import Installation, wait_until

PASSWORD = "a long password"


@pytest.fixture(scope="module")
def install_package(tmp_path_factory):
    """Return a function that installs from the wheel or from git, and returns the script's path."""
    directory = tmp_path_factory.mktemp("installed")
    source = directory / "source"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    # The working tree as git sees it, so that nothing which is ignored can hide a missing file.
    names = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        subprocess.run(["git", *step], cwd=source, check=True, capture_output=True)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", directory, source], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "venv"], check=True)
    pip += ["--python", directory / "venv" / "bin" / "python"]

    def install_from(origin):
        package = next(directory.glob("*.whl")) if origin == "wheel" else f"git+{source.as_uri()}"
        subprocess.run([*pip, "uninstall", "--yes", "dissensus"], check=True, capture_output=True)
        subprocess.run([*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package], check=True)
        return str(directory / "venv" / "bin" / "dissensus")

    yield install_from
    shutil.rmtree(directory)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_serves_its_templates_and_static_files(install_package, origin, tmp_path):
    site = Installation(tmp_path, install_package(origin))
    site.env = {"PATH": os.environ["PATH"], "DISSENSUS_HOME": str(tmp_path / "home")}
    with site, httpx.Client(follow_redirects=True, timeout=60) as browser:
        demo = site.start_server(command="demo")
        pages = [browser.get(site.link), browser.get(f"{site.url}/p/demo/experiments/1/")]
        assert "Micro-F1 by primary reason" in pages[1].text
        for path in {path for page in pages for path in re.findall(r'"(/static/[^"]+|/p/[^"]+\.svg)"', page.text)}:
            browser.get(site.url + path).raise_for_status()
        assert "pip install" in browser.get(f"{site.url}/p/demo/experiments/new/").text
        site.stop_process(demo)

        site.start_server()
        browser.get(site.link)
        account = {"username": "owner", "password1": PASSWORD, "password2": PASSWORD}
        page = browser.post(site.link, data=account | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        assert "New project" in page.text
        site.run_command(
            "import", "p", site.write_file("v.csv", "id,text,annotator,label\n1,Hi,a,Sarcasm"), "--layer", "reasons"
        )
        assert "Rhetorical question" in browser.get(f"{site.url}/p/p/guideline/reasons/").text
        assert wait_until(lambda: "<code>train</code>" in browser.get(f"{site.url}/status/").text, interval=1)
