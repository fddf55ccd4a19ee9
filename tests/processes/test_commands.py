import json
import os
import subprocess
import sys

import httpx

from tests.factories import build_votes_csv, parse_csv_rows


def test_public_commands_work_on_an_empty_data_directory(empty_installation):
    run_command = empty_installation.run_command
    directory = empty_installation.directory
    assert (
        "36 new items and 180 new judgments"
        in run_command("import", "md", empty_installation.write_file("v.csv", build_votes_csv())).stdout
    )
    reasons = empty_installation.write_file(
        "r.csv", "item,annotator,primary,secondary\nt26,m,Sarcasm,Noise\nt27,m,swearing,"
    )
    run_command("import", "md", reasons, "--layer", "reasons", "--round", "main", "--by-model")

    document = empty_installation.run_json_command("agreement", "md")
    assert document["levels"] == {"A++": 12, "A+": 12, "A0": 12}
    assert "Fleiss’ kappa" in run_command("agreement", "md").stdout

    run_command("export", "md", "--format", "csv", "--out", "votes.csv")
    assert len(parse_csv_rows((directory / "votes.csv").read_bytes())) == 180
    run_command("export", "md", "--layer", "reasons", "--final", "--out", "final.jsonl")
    assert [json.loads(line)["label"] for line in (directory / "final.jsonl").open()] == ["Sarcasm", "Swearing"]

    [setting] = empty_installation.run_json_command("experiment", "md", "per-subtype", "--encoder", "tfidf")["settings"]
    assert (setting["train_items"], setting["overall"]["items"]) == (12, 12)
    assert {name: scores["items"] for name, scores in setting["subtypes"].items()} == {"Sarcasm": 1, "Swearing": 1}

    headers = {"Authorization": f"Bearer {run_command('token', 'md').stdout.strip()}"}
    empty_installation.start_server("--no-worker")
    response = httpx.get(f"{empty_installation.url}/api/v1/projects/md/agreement/", headers=headers, timeout=60)
    assert response.json() == document


def test_user_errors_print_a_message_and_write_nothing(installation):
    installation.run_command("import", "md", installation.write_file("v.csv", build_votes_csv()))
    (installation.directory / "home" / "encoders" / "incomplete").mkdir(parents=True)
    for args, expected_message in [
        (["import", "md", "absent.csv"], "Cannot read absent.csv"),
        (["agreement", "nope", "--json"], "no project “nope”"),
        (["export", "md", "--layer", "nope", "--out", "out.csv"], "no layer “nope”"),
        (["export", "md", "--out", "absent/out.csv"], "Cannot write"),
        (["experiment", "md", "nope"], "not a recipe"),
        (["experiment", "md", "per-subtype", "--encoder", "../x"], "not the name of an encoder"),
        (["experiment", "md", "per-subtype", "--encoder", "incomplete", "--json"], "has no config.json"),
    ]:
        result = installation.run_command(*args, exit_code=1)
        assert expected_message in result.stderr
        assert result.stdout == ""
    assert not (installation.directory / "out.csv").exists()


def test_import_dry_run_options_and_undo(installation):
    run_command = installation.run_command
    file = installation.write_file("v.csv", "n;Satz;r1;r2\n1;Hallo;1;NA\n2;Tag;0;0")
    assert "Name it with --text" in run_command("import", "p", file, "--dry-run", exit_code=1).stderr
    options = ["--text", "Satz", "--column", "n=id", "--wide", "r?", "--match", "NA="]
    dry_run_output = run_command("import", "p", file, *options, "--dry-run").stdout
    assert "Would import 2 new items and 3 new judgments" in dry_run_output
    assert "n = id\n  Satz = text\n  r1 = wide" in dry_run_output
    run_command("import", "p", file, *options)
    assert run_command("import", "p", "--undo").stdout == "Undid the import of v.csv.\n"
    assert "no import to undo" in run_command("import", "p", "--undo", exit_code=1).stderr


def test_serve_rejects_a_port_in_use(installation):
    installation.start_server("--no-worker")
    assert "--port" in installation.run_command("serve", "--port", installation.port, exit_code=1).stderr


def test_the_web_process_imports_no_heavy_library(installation):
    code = "import sys, annotation.site.wsgi, annotation.site.urls; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], env=installation.env, text=True).split()
    assert "annotation.views.experiments" in module_names
    assert not {"torch", "transformers", "sklearn", "celery"} & set(module_names)


def test_one_setting_is_trained_and_its_model_labels_a_file(installation):
    run_command = installation.run_command
    input_path = installation.write_file("new.csv", "Satz;n\nWhat a clown;a\nWhat a calm thing;b")
    run_command("import", "md", installation.write_file("v.csv", build_votes_csv()))
    options = [
        "--setting",
        "With agreement",
        "--auxiliary",
        "agreement=0.5",
        "--no-class-weights",
        "--encoder",
        "tfidf",
    ]
    report = installation.run_json_command("experiment", "md", "multi-view", *options)
    assert [setting["name"] for setting in report["settings"]] == ["With agreement"]
    assert report["choices"]["auxiliary"] == {"agreement": 0.5}
    assert "must be a .csv file" in run_command("predict", "md", 1, input_path, "--out", "out.xlsx", exit_code=1).stderr
    run_command("predict", "md", 1, input_path, "--out", "out.csv", "--id", "n", "--text", "Satz")
    rows = parse_csv_rows((installation.directory / "out.csv").read_bytes())
    assert [(row["item"], row["predicted"]) for row in rows] == [("a", "1"), ("b", "0")]
    assert list((installation.directory / "home").rglob("labelled/*")) == []


def test_closed_stdout_pipe_exits_without_a_traceback(installation):
    installation.run_command("import", "md", installation.write_file("v.csv", build_votes_csv()))
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [installation.command, "agreement", "md", "--json"]
    with os.fdopen(write_descriptor, "wb") as stdout:
        result = subprocess.run(command, env=installation.env, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "")
