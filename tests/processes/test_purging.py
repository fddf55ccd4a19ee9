"""Erased text must be absent from the bytes of SQLite's files."""

import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from tests.installation import Installation

ITEM_COUNT = 3000
ERASURE_SCRIPT = """
import random, re, subprocess
from django.conf import settings
from django.db import connection, transaction
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.operations.purging import is_purge_pending

def read_files():
    # Another process reads them, because closing the database file would release this one's locks.
    return subprocess.check_output(["cat", *settings.DISSENSUS_HOME.glob("dissensus.sqlite3*")])

project = Project.objects.get()
words = {item.key: item.texts[0][1].split()[0] for item in project.items.all()}
generator = random.Random(0)
# Rows that grow make SQLite rebalance their pages, which leaves copies in the gaps.
with transaction.atomic():
    for key in generator.choices(sorted(words), k=6000):
        project.items.filter(key=key).update(metadata={"n": "x" * generator.randrange(300)})
erased_keys = set()
for keys in (["0"], ["1"], [key for key in words if int(key) > 20], ["2"]):
    erase_items(project=project, keys=keys)
    erased_keys.update(keys)
    content = b" ".join(set(re.findall(rb"[0-9a-f]{12,}", read_files())))
    # The index omits the prefix that a term shares with the previous one.
    stored_keys = {key for key, word in words.items() if word[-12:].encode() in content}
    assert stored_keys == words.keys() - erased_keys, stored_keys & erased_keys
    assert not is_purge_pending()
print(connection.cursor().execute("PRAGMA integrity_check").fetchall())
"""


def build_word(number):
    return sha256(str(number).encode()).hexdigest()[:20]


def is_on_disk(installation, number):
    paths = (installation.directory / "home").glob("dissensus.sqlite3*")
    return any(build_word(number)[-12:].encode() in path.read_bytes() for path in paths)


@pytest.fixture
def sqlite_installation(tmp_path):
    with Installation(tmp_path) as installation:
        installation.env |= {"DATABASE_URL": "", "REDIS_URL": ""}
        rows = [f"{number},{(build_word(number) + ' ') * (1 + number % 9)}\n" for number in range(ITEM_COUNT)]
        installation.run_command("import", "p", installation.write_file("texts.csv", "id,text\n" + "".join(rows)))
        yield installation


def test_erased_words_are_absent_from_pages_gaps_log_and_index(sqlite_installation):
    assert sqlite_installation.run_python(ERASURE_SCRIPT) == "[('ok',)]"


DELAYED_PURGE_SCRIPT = """
import sqlite3, subprocess
from django.db import connection
from annotation.site.embedded_worker import EmbeddedWorker
from annotation.workflow.items.text_erasure import erase_items
from annotation.workflow.operations.purging import is_purge_pending

path = connection.settings_dict["NAME"]
reader = sqlite3.connect(path)
reader.execute("BEGIN")
(texts,) = reader.execute("SELECT texts FROM annotation_item WHERE key = '9'").fetchone()
word = texts.split('"')[3].split()[0]

def print_state():
    print(is_purge_pending(), word[-12:].encode() in subprocess.check_output(["cat", path, f"{path}-wal"]))

erase_items(project=Project.objects.get(), keys=["9"])
print_state()
reader.rollback()
EmbeddedWorker().check_jobs(0)
print_state()
"""


def test_server_finishes_a_purge_that_a_reader_delayed(sqlite_installation):
    assert sqlite_installation.run_python(DELAYED_PURGE_SCRIPT) == "True True\nFalse False"


UPGRADE_SCRIPT = """
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

graph = MigrationLoader(connection).graph
(parent,) = next(node for key, node in graph.node_map.items() if key[1].endswith("_search_index")).parents
call_command("migrate", *parent.key, verbosity=0)
# secure_delete = 0 is the default of most SQLite builds.
connection.connection.executescript(
    "PRAGMA secure_delete = 0; CREATE TABLE a AS SELECT * FROM annotation_item; DROP TABLE a"
)
"""


def test_upgrade_indexes_items_and_removes_copies_from_free_pages(sqlite_installation):
    sqlite_installation.run_python(UPGRADE_SCRIPT)
    sqlite_installation.run_command("erase", "p", "2000")
    assert (is_on_disk(sqlite_installation, 2000), is_on_disk(sqlite_installation, 2001)) == (False, True)
    with closing(sqlite3.connect(sqlite_installation.directory / "home" / "dissensus.sqlite3")) as connection:
        assert len(connection.execute("SELECT rowid FROM annotation_search(?)", [build_word(2001)]).fetchall()) == 1
