import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import boto3
import httpx
import psycopg2
import pytest
import redis

from tests.deployment.services import (
    ROOT,
    ComposeDeployment,
    find_free_port,
    load_compose_config,
    try_get,
)
from tests.factories import build_votes_csv
from tests.installation import wait_until
from tests.programs import find_program

REMOTE_OVERRIDE = ("-f", ROOT / "docker-compose.remote.yml")


def list_published_ports(services):
    return {
        name: [(port["host_ip"], port["target"]) for port in service["ports"]]
        for name, service in services.items()
        if "ports" in service
    }


def test_only_the_web_port_is_published_and_on_loopback_by_default():
    assert list_published_ports(load_compose_config("--profile", "gpu")) == {"web": [("127.0.0.1", 8000)]}
    assert list_published_ports(load_compose_config(DISSENSUS_BIND="192.0.2.1")) == {"web": [("192.0.2.1", 8000)]}


def test_long_running_services_have_health_checks_and_only_the_gpu_profile_reserves_gpus():
    services = load_compose_config("--profile", "gpu")
    long_running = {name for name, service in services.items() if service.get("restart") == "unless-stopped"}
    assert services.keys() - long_running == {"secrets", "migrate"}
    assert all("healthcheck" in services[name] for name in long_running)
    assert services.keys() - load_compose_config().keys() == {"gpu-trainer"}
    assert services["gpu-trainer"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_remote_override_requires_an_explicit_bind_address():
    with pytest.raises(AssertionError, match="DISSENSUS_WORKER_BIND"):
        load_compose_config(*REMOTE_OVERRIDE, DISSENSUS_BUCKET_URL="set")
    ports = list_published_ports(
        load_compose_config(*REMOTE_OVERRIDE, DISSENSUS_WORKER_BIND="192.0.2.1", DISSENSUS_BUCKET_URL="set")
    )
    assert (ports["postgres"], ports["redis"]) == ([("192.0.2.1", 5432)], [("192.0.2.1", 6379)])


@pytest.fixture
def bucket(tmp_path):
    """Yield a SeaweedFS bucket's URL with credentials, and a function that lists its object keys."""
    keys = {"accessKey": "lab", "secretKey": "a/secret"}
    identities = {"identities": [{"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}]}
    directory = tmp_path / "seaweed"
    directory.mkdir()
    (directory / "s3.json").write_text(json.dumps(identities))
    ports = {
        f"{component}.port{kind}": find_free_port()
        for component in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        find_program("weed"),
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=.",
        "-s3",
        "-s3.config=s3.json",
    ]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0", "-s3.port.iceberg=0"]
    command += ["-master.telemetry=false", *(f"-{option}={port}" for option, port in ports.items())]
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as server,
    ):
        try:
            endpoint_url = f"http://127.0.0.1:{ports['s3.port']}"
            wait_until(lambda: try_get(endpoint_url) is not None or server.poll() is not None)
            assert server.poll() is None, (directory / "log").read_text()[-2000:]
            client = boto3.client("s3", "us-east-1", None, False, None, endpoint_url, *keys.values())
            client.create_bucket(Bucket="files")
            yield (
                endpoint_url.replace("//", "//lab:a%2Fsecret@") + "/files",
                lambda: [entry["Key"] for entry in client.list_objects_v2(Bucket="files").get("Contents", ())],
            )
        finally:
            server.kill()


def test_compose_services_start_and_a_remote_worker_uses_the_bucket(tmp_path, bucket, tiny_encoders):
    bucket_url, list_object_keys = bucket
    with ComposeDeployment(tmp_path, DISSENSUS_BUCKET_URL=bucket_url) as deployment:
        assert re.search(rf"{deployment.url}/join/\w+/", deployment.read_log("web"))
        with pytest.raises(psycopg2.OperationalError, match="password"):
            psycopg2.connect(host="127.0.0.1", port=deployment.postgres_port, user="dissensus", password="guess")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", deployment.redis_port).ping()

        # The remote worker shares no directory with the server. It has three URLs and a copy of the encoder.
        service_urls = {
            f"{name.upper()}_URL": (deployment.secrets / f"{name}.url").read_text() for name in ("database", "redis")
        }
        remote_env = {
            name: value for name, value in deployment.env.items() if not name.endswith("_URL_FILE")
        } | service_urls
        remote_env["DISSENSUS_HOME"] = str(tmp_path / "remote")
        for home in ("home", "remote"):
            shutil.copytree(tiny_encoders, tmp_path / home / "encoders")
        deployment.start_service("remote", ["dissensus", "worker", "--queue", "train"], remote_env)
        wait_until(
            lambda: deployment.run_python("from annotation.models import *; print(Worker.objects.count())") == "3"
        )
        assert deployment.is_healthy("worker")
        assert all(component["ok"] for component in deployment.run_json_command("doctor").values())

        deployment.run_command("import", "p", deployment.write_file("votes.csv", build_votes_csv()))
        token = deployment.run_command("token", "p", "--write").stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=f"{deployment.url}/api/v1/projects/p/", headers=headers, timeout=60) as api:

            def start_experiment(**options):
                experiment = api.post("experiments/", json={"recipe": "per-subtype", **options}).json()
                return f"experiments/{experiment['id']}/"

            long_experiment = start_experiment(encoder="tiny", seeds=4, epochs=30)
            short_experiment = start_experiment(encoder="tfidf")
            # Both trainers are busy, and neither a short job nor an export waits for them.
            wait_until(lambda: api.get(short_experiment).json()["report"], interval=0.5)
            assert api.get(api.post("exports/", json={}).json()["download"]).text.count("\n") == 181
            assert api.get(long_experiment).json()["status"]["is_active"]
            report = wait_until(lambda: api.get(long_experiment).json()["report"], 300, interval=1)
            snapshot = deployment.write_file("snapshot.json", api.get(f"{long_experiment}files/snapshot.json").text)
            predictions = api.get(f"{long_experiment}files/predictions.csv").content
            wait_until(lambda: sum("/weights/" in name for name in list_object_keys()) == 1)
            assert api.get(f"{long_experiment}files/model.zip").content.startswith(b"PK")
        assert (tmp_path / "remote" / "scratch").is_dir()
        assert (tmp_path / "home" / "scratch").is_dir()
        assert not list(tmp_path.glob("*/files"))

        standalone_command = [
            sys.executable,
            "-m",
            "modeling",
            "experiment",
            snapshot,
            "per-subtype",
            "--out",
            tmp_path / "standalone",
        ]
        standalone_command += [
            "--encoders",
            tiny_encoders,
            "--encoder",
            "tiny",
            "--seeds",
            "4",
            "--epochs",
            "30",
            "--json",
        ]
        assert (
            json.loads(subprocess.check_output(standalone_command, env=deployment.env))["settings"]
            == report["settings"]
        )
        assert Path(tmp_path, "standalone", "per-subtype", "predictions.csv").read_bytes() == predictions

        deployment.run_command("backup", "backup.zip")
        keys_before = sorted(list_object_keys())
        deployment.run_command("delete", "p", "--confirm", "p")
        assert [name for name in list_object_keys() if not name.endswith("/")] == []
        deployment.run_command("restore", "backup.zip")
        assert sorted(list_object_keys()) == keys_before
