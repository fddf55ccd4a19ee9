"""The full-text index of items: a contentless FTS5 table on SQLite, and arrays with a GIN index on PostgreSQL.

There are no triggers. Call `index_items` after inserting items or filling in their texts, and `unindex_items` before
deleting them or clearing their texts, in the same transaction.
"""

import unicodedata
from collections.abc import Iterator
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import BigIntegerField, QuerySet
from django.db.models.expressions import RawSQL

from annotation.db.bulk import SEARCH_TABLE, build_id_list_sql, iter_raw_batches, parse_json
from annotation.db.search_terms import build_project_term, extract_item_terms, extract_key_terms, extract_text_terms

QuerySetT = TypeVar("QuerySetT", bound=QuerySet[Any])
BATCH_SIZE = 2000
# Pages that one transaction of `compact_search_index` writes.
MERGE_PAGE_COUNT = 100
MAX_PAGES_TO_REBUILD = 10
# Each compaction adds levels, and SQLite 3.40 reports an index with over 2,000 as corrupt.
MAX_LEVEL_COUNT = 1900
MAX_LISTED_IDS = 10_000


def index_items(items: QuerySet[Any]) -> None:
    with connection.cursor() as cursor:
        for rows in _iter_term_batches(items):
            if connection.vendor == "sqlite":
                cursor.executemany(f"INSERT INTO {SEARCH_TABLE} (rowid, terms) VALUES (%s, %s)", rows)
            else:
                cursor.execute(
                    f"INSERT INTO {SEARCH_TABLE} (rowid, terms) SELECT id, string_to_array(terms, ' ')"
                    " FROM unnest(%s::bigint[], %s::text[]) AS batch (id, terms)"
                    " ON CONFLICT (rowid) DO UPDATE SET terms = excluded.terms",
                    [list(column) for column in zip(*rows, strict=True)],
                )


def unindex_items(items: QuerySet[Any]) -> None:
    """Items that are not in the index are ignored."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            is_indexed = f"EXISTS (SELECT 1 FROM {SEARCH_TABLE}_docsize AS entry WHERE entry.id = annotation_item.id)"
            sql = f"INSERT INTO {SEARCH_TABLE} ({SEARCH_TABLE}, rowid, terms) VALUES ('delete', %s, %s)"
            for rows in _iter_term_batches(items.extra(where=[is_indexed])):
                cursor.executemany(sql, rows)
        else:
            for id_rows in iter_raw_batches(items.values_list("pk"), BATCH_SIZE):
                cursor.execute(f"DELETE FROM {SEARCH_TABLE} WHERE rowid = ANY(%s)", [[pk for (pk,) in id_rows]])


def _iter_term_batches(items: QuerySet[Any]) -> Iterator[list[tuple[int, str]]]:
    # FTS5 starts a new segment whenever an id is lower than the previous one.
    values = items.order_by("pk").values_list("pk", "project_id", "key", "texts")
    for rows in iter_raw_batches(values, BATCH_SIZE):
        yield [
            (pk, " ".join(extract_item_terms(project_id, key, parse_json(texts))))
            for pk, project_id, key, texts in rows
        ]


@transaction.atomic
def rebuild_search_index(all_items: QuerySet[Any]) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute(f"INSERT INTO {SEARCH_TABLE} ({SEARCH_TABLE}) VALUES ('delete-all')")
            cursor.execute("UPDATE annotation_unicode_version SET version = %s", [unicodedata.unidata_version])
        index_items(all_items)
        if connection.vendor == "postgresql":
            cursor.execute(f"ANALYZE {SEARCH_TABLE}")


def is_search_index_outdated() -> bool:
    """Return whether SQLite's index was built with other Unicode data, which may yield other terms for one text."""
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT version FROM annotation_unicode_version")
        return bool(cursor.fetchone()[0] != unicodedata.unidata_version)


def compact_search_index(all_items: QuerySet[Any]) -> None:
    """Remove the terms of unindexed items from SQLite's index, in short transactions.

    A deletion only adds markers, which repeat the terms. FTS5 drops them when it merges into a new highest level, and
    it adds that level only if the segments are on different levels.
    """
    _merge_segments()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM {SEARCH_TABLE}_data")
        if cursor.fetchone()[0] <= MAX_PAGES_TO_REBUILD or _read_level_count() > MAX_LEVEL_COUNT:
            rebuild_search_index(all_items)
            return
        # This leaves a segment of one page, on a lower level than the merged one. No item has the id 0.
        cursor.execute(f"INSERT INTO {SEARCH_TABLE} (rowid, terms) VALUES (0, ':')")
        cursor.execute(f"INSERT INTO {SEARCH_TABLE} ({SEARCH_TABLE}, rowid, terms) VALUES ('delete', 0, ':')")
    _merge_segments()


def _read_level_count() -> int:
    """FTS5's structure record has the id 10. The count follows its 4-byte cookie, as a varint of up to two bytes."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT block FROM {SEARCH_TABLE}_data WHERE id = 10")
        first_byte, second_byte = cursor.fetchone()[0][4:6]
    return int(first_byte if first_byte < 128 else (first_byte - 128) * 128 + second_byte)


def _merge_segments() -> None:
    # A negative count starts a merge of all segments, and a positive one continues it.
    page_count = -MERGE_PAGE_COUNT
    with connection.cursor() as cursor:
        while True:
            change_count = connection.connection.total_changes
            cursor.execute(f"INSERT INTO {SEARCH_TABLE} ({SEARCH_TABLE}, rank) VALUES ('merge', %s)", [page_count])
            if connection.connection.total_changes - change_count < 2:
                return
            page_count = MERGE_PAGE_COUNT


def join_search_matches(
    items: QuerySetT, project_id: int, query: str, item_ids: QuerySet[Any, int] | None = None
) -> tuple[QuerySetT, RawSQL]:
    """Return the `items` that match `query`, and their id in the index. Ordering by that id needs no sort.

    `item_ids` are the ids of `items`, in ascending order. Pass them if `items` are filtered by an index.
    """
    match_condition, parameters = _build_match_condition(project_id, query)
    if connection.vendor == "sqlite":
        # The unary plus makes the index the outer loop. Probing it for each item is far slower.
        conditions = [match_condition, f"annotation_item.id = +{SEARCH_TABLE}.rowid"]
        if item_ids is not None:
            conditions += _build_id_conditions(item_ids)
    else:
        conditions = [match_condition, f"annotation_item.id = {SEARCH_TABLE}.rowid"]
    matches = items.extra(tables=[SEARCH_TABLE], where=conditions, params=parameters)
    return matches, RawSQL(f"{SEARCH_TABLE}.rowid", (), output_field=BigIntegerField())


def _build_id_conditions(item_ids: QuerySet[Any, int]) -> list[str]:
    """Return conditions that reject most matches outside `item_ids` without reading their items."""
    first_ids = list(item_ids[: MAX_LISTED_IDS + 1])
    if not first_ids:
        return [f"{SEARCH_TABLE}.rowid = 0"]
    conditions = [f"{SEARCH_TABLE}.rowid BETWEEN {first_ids[0]:d} AND {item_ids.last() or 0:d}"]
    if len(first_ids) <= MAX_LISTED_IDS:
        conditions.append(f"+{SEARCH_TABLE}.rowid IN ({build_id_list_sql(first_ids).sql})")
    return conditions


def build_matching_ids_sql(project_id: int, query: str) -> RawSQL:
    """Return the ids of the items that match `query`, for an `__in` filter."""
    condition, parameters = _build_match_condition(project_id, query)
    return RawSQL(f"SELECT rowid FROM {SEARCH_TABLE} WHERE {condition}", parameters)


def _build_match_condition(project_id: int, query: str) -> tuple[str, list[Any]]:
    """An item matches if `query` is its key, or if its texts have all the terms of `query`."""
    alternatives = [sorted(set(terms)) for terms in (extract_key_terms(query), extract_text_terms(query)) if terms]
    project_term = build_project_term(project_id)
    if connection.vendor == "sqlite":
        # No term contains a double quote, so FTS5 reads each as a literal.
        expression = " OR ".join(" ".join(f'"{term}"' for term in [*terms, project_term]) for terms in alternatives)
        return f"{SEARCH_TABLE} MATCH %s", [expression]
    condition = " OR ".join([f"{SEARCH_TABLE}.terms @> %s::text[]"] * len(alternatives))
    return f"({condition})", [[*terms, project_term] for terms in alternatives]
