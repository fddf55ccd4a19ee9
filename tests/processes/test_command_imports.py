import re
import subprocess

import pytest
from django.core.management import get_commands

from tests.factories import build_votes_csv
from tests.installation import wait_until

HEAVY_MODULES = {"torch", "transformers", "matplotlib", "sklearn", "openai"}
# In dependency order. Commands that train do so in a child process.
COMMANDS = [
    "import md votes.csv",
    "agreement md",
    "export md --out out.csv",
    "release md --out release",
    "token md",
    "layer md second --scheme offensiveness",
    "annotate md --model tiny --dry-run",
    "experiment md per-subtype --encoder tfidf",
    "predict md 1 votes.csv --out labels.csv",
    "archive md --out md.zip",
    "unarchive md.zip --name copy",
    "erase copy t1",
    "delete copy --confirm copy",
    "changepassword ana",
    "secrets . --database db:5432 --redis redis:6379",
    "backup lab.zip",
    "resumejobs",
    "doctor",
]
SERVER_COMMANDS = ["serve --port 0 --no-worker", "worker", "demo --port 0 --no-worker"]


def find_heavy_imports(log):
    imported = set(re.findall(r"^import time:.*\| +(\w+)", log, re.MULTILINE))
    assert "django" in imported
    return imported & HEAVY_MODULES


def run_with_import_log(installation, command_line):
    # With start_new_session there is no controlling terminal, so a password is read from standard input.
    result = subprocess.run(
        [installation.command, *command_line.split()],
        env=installation.env | {"PYTHONPROFILEIMPORTTIME": "1"},
        cwd=installation.directory,
        input="a long new password\n" * 2,
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    assert result.returncode == 0 or "PROBLEM" in result.stdout, result.stderr[-2000:]
    return result.stderr


def start_and_stop_server(installation, command_line):
    process = installation.start_process(*command_line.split())
    wait_until(lambda: "Ctrl+C" in process.log.read_text() or process.poll() is not None)
    assert process.poll() is None, process.log.read_text()[-2000:]
    installation.stop_process(process)
    return process.log.read_text()


@pytest.mark.once
def test_no_command_imports_a_training_or_plotting_library(installation, empty_installation):
    installation.env["DISSENSUS_LLM_URL"] = "http://llm.invalid/v1"
    installation.write_file("votes.csv", build_votes_csv())
    logs = {"upgrade": run_with_import_log(installation, "upgrade")}
    installation.run_python("User.objects.create_user('ana')")
    logs |= {command_line: run_with_import_log(installation, command_line) for command_line in COMMANDS}
    logs["restore"] = run_with_import_log(empty_installation, f"restore {installation.directory / 'lab.zip'}")
    installation.env["PYTHONPROFILEIMPORTTIME"] = "1"
    logs |= {command_line: start_and_stop_server(installation, command_line) for command_line in SERVER_COMMANDS}

    assert {command_line.split()[0] for command_line in logs} == {
        name for name, app in get_commands().items() if app == "annotation"
    }
    assert {command_line: modules for command_line, log in logs.items() if (modules := find_heavy_imports(log))} == {}
