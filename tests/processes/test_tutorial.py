import re
import subprocess
from pathlib import Path

import pytest

from tests.installation import COMMAND

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


@pytest.mark.once
def test_tutorial_commands_print_the_documented_values(installation, corpora):
    for file in (corpora / "md-agreement").iterdir():
        (installation.directory / file.name.replace("_model_labelled", "")).symlink_to(file)
    script = "\n".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).replace("dissensus ", f"{COMMAND} ")
    output = subprocess.check_output(
        ["bash", "-ec", script], cwd=installation.directory, env=installation.env, text=True
    )
    for expected_value in ("10,753", "0.359", "0.778", "77.7"):
        assert expected_value in TUTORIAL
        assert expected_value in output
    assert (installation.directory / "table-2" / "subtypes.tex").exists()
    assert (installation.directory / "release" / "README.md").exists()
