"""The commands that export, erase and delete data, on real database files."""

import sqlite3
from contextlib import closing

import pytest

from tests.factories import build_votes_csv
from tests.installation import Installation


@pytest.fixture
def sqlite_installation(tmp_path):
    """An installation on SQLite, even when DATABASE_URL is set."""
    directory = tmp_path / "sqlite"
    directory.mkdir()
    installation = Installation(directory)
    installation.env |= {"DATABASE_URL": "", "REDIS_URL": ""}
    installation.run_command("import", "p", installation.write_file("votes.csv", build_votes_csv()))
    return installation


def test_project_archived_on_sqlite_gives_an_identical_release(sqlite_installation, installation):
    sqlite_installation.run_command("release", "p", "--out", "release")
    assert (
        "it exists already" in sqlite_installation.run_command("release", "p", "--out", "release", exit_code=1).stderr
    )
    sqlite_installation.run_command("archive", "p", "--out", "p.zip")
    installation.run_command("unarchive", sqlite_installation.directory / "p.zip")
    installation.run_command("release", "p", "--out", "release")
    checksums = [
        (site.directory / "release" / "SHA256SUMS").read_text() for site in (sqlite_installation, installation)
    ]
    assert checksums[0] == checksums[1] != ""


def test_erased_and_deleted_text_is_absent_from_the_data_directory(sqlite_installation):
    home = sqlite_installation.directory / "home"

    def is_on_disk(text):
        return any(text.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())

    # An open connection keeps the WAL, as a server's does.
    with closing(sqlite3.connect(home / "dissensus.sqlite3")) as connection:
        connection.execute("SELECT * FROM annotation_item").fetchall()
        assert is_on_disk("thing number 31")
        sqlite_installation.run_command("erase", "p", "--from", sqlite_installation.write_file("ids.txt", "t31\r\n"))
        assert (is_on_disk("thing number 31"), is_on_disk("thing number 32")) == (False, True)
        assert "type its name" in sqlite_installation.run_command("delete", "p", "--confirm", "q", exit_code=1).stderr
        sqlite_installation.run_command("delete", "p", "--confirm", "p")
        assert not is_on_disk("thing number")


CONCURRENT_WRITE_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from annotation.workflow.exporting.layer_export import export_layer
from annotation.db.transactions import open_read_transaction
with open_read_transaction():
    before = Item.objects.count()
    ThreadPoolExecutor().submit(lambda: Item.objects.create(project=Project.objects.get(), key="new")).result(60)
    print(before, Item.objects.count())
export_layer(layer=Layer.objects.get(name="votes"), content="judgments", file_format="csv")
print(Item.objects.count(), {"pyarrow", "xlsxwriter"} & set(sys.modules))
"""


def test_export_reads_a_snapshot_blocks_no_writer_and_imports_only_its_writer(installation):
    installation.run_command("import", "p", installation.write_file("votes.csv", build_votes_csv()))
    assert installation.run_python(CONCURRENT_WRITE_SCRIPT) == "36 36\n37 set()"
