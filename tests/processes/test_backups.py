"""Backups and upgrades. tests/deployment/test_faults.py takes one under load."""

import fcntl
import json
import os
import shutil
import zipfile

import httpx
import psutil
import pytest

from tests.factories import build_votes_csv
from tests.installation import wait_until

ON_POSTGRES = bool(os.environ.get("DATABASE_URL"))
MIGRATE_TO_FIRST_VERSION = ("migrate", "annotation", "0001", "-v", "0")


def export_votes(installation):
    installation.run_command("export", "p", "--out", "out.csv")
    return (installation.directory / "out.csv").read_bytes()


def test_restore_recovers_rows_and_files_and_requires_an_empty_installation(installation, empty_installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv()))
    report = installation.run_json_command("experiment", "p", "per-subtype", "--encoder", "tfidf")
    backup = installation.directory / "backup.zip"
    installation.run_command("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "not written over" in installation.run_command("backup", "v.csv", exit_code=1).stderr
    assert "only into an empty one" in installation.run_command("restore", backup, exit_code=1).stderr

    data = bytearray(backup.read_bytes())
    data[200] ^= 255
    damaged_backup = empty_installation.directory / "damaged.zip"
    damaged_backup.write_bytes(data)
    assert "damaged" in empty_installation.run_command("restore", damaged_backup, exit_code=1).stderr
    empty_installation.run_command("upgrade")
    assert "Restored 1 project" in empty_installation.run_command("restore", backup).stdout
    assert export_votes(empty_installation) == export_votes(installation)
    # It reuses the restored predictions, and its new rows take new ids.
    assert empty_installation.run_json_command("experiment", "p", "per-subtype", "--encoder", "tfidf") == report
    assert (
        empty_installation.run_python(
            "from annotation.models import *; print(Run.objects.filter(seconds=None).count())"
        )
        == "1"
    )
    shutil.rmtree(empty_installation.directory / "home" / "files")
    assert "Stored files are missing" in empty_installation.run_command("backup", "again.zip", exit_code=1).stderr


def test_upgrade_writes_a_restorable_backup_before_migrating(installation, empty_installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv()))
    export_before = export_votes(installation)
    report = installation.run_json_command("experiment", "p", "per-subtype", "--encoder", "tfidf")
    installation.run_command(*MIGRATE_TO_FIRST_VERSION)
    if ON_POSTGRES:
        assert "dissensus upgrade" in installation.run_command("worker", exit_code=1).stderr
        backup = installation.directory / "backup.zip"
        installation.run_command("backup", backup)
    server = installation.start_server("--no-worker")
    if not ON_POSTGRES:
        [backup] = (installation.directory / "home" / "backups").iterdir()
        assert str(backup) in server.log.read_text()
    migrations = json.loads(zipfile.ZipFile(backup).read("dissensus-backup.json"))["migrations"]
    assert [name for app, name in migrations if app == "annotation"] == ["0001_initial"]
    empty_installation.run_command("restore", backup)
    assert export_votes(installation) == export_votes(empty_installation) == export_before
    assert (
        installation.run_python("from annotation.models import *; print(Round.objects.get().imported_judgments)")
        == "180"
    )
    headers = {"Authorization": f"Bearer {installation.run_command('token', 'p').stdout.strip()}"}
    experiment = httpx.get(f"{installation.url}/api/v1/projects/p/experiments/1/", headers=headers, timeout=60).json()
    assert experiment["report"]["settings"] == report["settings"]


def test_newer_database_is_rejected_and_doctor_reports_each_problem(installation):
    assert "does not exist" in installation.run_command("changepassword", "nobody", exit_code=1).stderr
    assert "No worker takes" in installation.run_command("doctor", exit_code=1).stdout
    assert "ok" in installation.run_command("doctor", "--only", "database", "--only", "broker").stdout
    record_migration_code = "from django.db.migrations.recorder import *; MigrationRecorder.Migration.objects.create"
    worker = installation.start_process("worker")
    wait_until(lambda: installation.run_python("from annotation.models import *; print(Worker.objects.count())") == "1")
    installation.run_python(f"{record_migration_code}(app='annotation', name='9999_future')")
    worker.wait(60)
    assert "has been upgraded" in worker.log.read_text()
    assert "newer version" in installation.run_command("token", "p", exit_code=1).stderr
    assert "newer version" in installation.run_command("doctor", exit_code=1).stdout


def test_concurrent_commands_migrate_an_empty_database_once(empty_installation):
    processes = [empty_installation.start_process("upgrade") for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0] * 3, [process.log.read_text() for process in processes]


@pytest.mark.once
def test_command_acquires_the_migration_lock_before_opening_sqlite(empty_installation):
    home = empty_installation.directory / "home"
    home.mkdir()
    with (home / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        blocked_process = empty_installation.start_process("upgrade")
        wait_until(lambda: lock.name in [file.path for file in psutil.Process(blocked_process.pid).open_files()])
        assert not (home / "dissensus.sqlite3").exists()
    assert blocked_process.wait(120) == 0
