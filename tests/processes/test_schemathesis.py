import subprocess
import sys
from pathlib import Path

from tests.browser.harness import PRELUDE

SETUP_SCRIPT = """
from annotation.models import Experiment, Referral
from annotation.workflow.jobs.training import run_experiment_locally
from annotation.workflow.projects.credentials import create_token
from tests.factories import Study, import_content
from tests.pages.routes import populate_route_objects
study = Study()
populate_route_objects(study)
study.adjudicate_item(Referral.objects.get().item_id, "Noise")
run_experiment_locally(Experiment.objects.get())
ratings = "item,rater1,rater2,rater3,rater4\\nt1,1,1,5,5\\nt2,2,3,3,3"
import_content(ratings, layer_name="scale", read_options={"shape": "scale"})
print(create_token(project=study.project, name="t", can_write=True))
"""
# Most generated names match nothing, so these make sure that real data is reached too.
CONFIG = """
[parameters]
"path.slug" = "p"

[[operations]]
include-path-regex = "comparison"
parameters = { a = "round:import", b = "round:Pilot 1" }
"""
LAYER_PARAMETERS = """\
"query.layer" = "{layer}"
"query.round" = ""
"query.level" = ""
"query.page" = 1
"query.by" = "annotator"
"query.cursor" = ""
"""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_server_error_and_no_response_outside_the_schema(installation):
    token = installation.run_python(PRELUDE + SETUP_SCRIPT)
    installation.env["DISSENSUS_API_RATE"] = "100000"
    installation.start_server("--no-worker")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "--config-file",
        installation.directory / "st.toml",
        "run",
    ]
    command += [f"{installation.url}/api/v1/schema/", "--header", f"Authorization: Bearer {token}", "--checks", CHECKS]
    command += ["--seed", "1", "--suppress-health-check", "all", "--request-timeout", "60", "--no-color"]
    runs = [(None, ["--max-examples", "15", "--phases", "coverage,fuzzing"])]
    for layer in ("votes", "reasons", "scale"):
        runs.append((layer, ["--max-examples", "2", "--phases", "fuzzing", "--mode", "positive"]))
    for layer, options in runs:
        fixed_parameters = LAYER_PARAMETERS.format(layer=layer) if layer else ""
        installation.write_file("st.toml", CONFIG.replace('"p"\n', f'"p"\n{fixed_parameters}'))
        result = subprocess.run(command + options, cwd=installation.directory, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
