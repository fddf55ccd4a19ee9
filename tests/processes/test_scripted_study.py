"""The study script in docs/rest-client.md, run unchanged against a real server."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs" / "rest-client.md").read_text()


@pytest.mark.once
def test_documented_script_runs_twice_with_the_same_result(installation):
    script = re.search(r"## One study.+?```python\n(.+?)```", GUIDE, re.DOTALL)[1]
    installation.run_command("import", "p", installation.write_file("first.csv", "id,text\nfirst,A first text"))
    token = installation.run_command("token", "p", "--write").stdout.strip()
    installation.start_server("--no-worker")
    environment = installation.env | {"TOKEN": token, "PROJECT_URL": f"{installation.url}/api/v1/projects/p"}
    for _ in range(2):
        result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "/join/" in result.stdout
        # The two agree on 3 of 4 items, and would agree on half by chance.
        assert result.stdout.endswith("kappa 0.5\n")
        assert re.search(r"p3 +yes +adjudicated", result.stdout)
