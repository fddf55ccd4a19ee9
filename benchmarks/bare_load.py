"""The limit for an import on SQLite: inserting its rows with `executemany` in one transaction."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from annotation.db.search_terms import extract_item_terms

# Each table follows those that it refers to.
TABLE_NAMES = ("project", "layer", "guidelineversion", "round", "annotator", "item", "judgment", "outcome")
BATCH_SIZE = 50_000
PRAGMAS = "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000"


def measure_bare_load(imported_path: Path, empty_path: Path) -> tuple[float, float]:
    """Copy the rows into the migrated database `empty_path`. Return the wall and CPU seconds of the writes alone."""
    wall_seconds = cpu_seconds = 0.0
    with closing(sqlite3.connect(imported_path)) as source, closing(sqlite3.connect(empty_path)) as target:
        target.executescript(PRAGMAS)
        for sql, rows in _iter_statements(source):
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            if rows:
                target.executemany(sql, rows)
            else:
                target.execute(sql)
            wall_seconds += time.perf_counter() - wall_start
            cpu_seconds += time.process_time() - cpu_start
    return wall_seconds, cpu_seconds


def _iter_statements(source: sqlite3.Connection) -> Iterator[tuple[str, list[Any]]]:
    yield "BEGIN", []
    for table in (f"annotation_{name}" for name in TABLE_NAMES):
        # Binding a column slows the insert, so omit those in which every row has the default value.
        columns = [
            f'"{name}"'
            for _, name, _, _, default, _ in source.execute(f"PRAGMA table_info({table})").fetchall()
            if source.execute(f'SELECT 1 FROM {table} WHERE "{name}" IS NOT {default or "NULL"} LIMIT 1').fetchone()
        ]
        cursor = source.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid")
        while rows := cursor.fetchmany(BATCH_SIZE):
            yield f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows
    cursor = source.execute("SELECT id, project_id, key, texts FROM annotation_item ORDER BY id")
    while rows := cursor.fetchmany(BATCH_SIZE):
        terms = [
            (pk, " ".join(extract_item_terms(project, key, json.loads(texts)))) for pk, project, key, texts in rows
        ]
        yield "INSERT INTO annotation_search (rowid, terms) VALUES (?, ?)", terms
    yield "COMMIT", []
    yield "PRAGMA wal_checkpoint(TRUNCATE)", []
