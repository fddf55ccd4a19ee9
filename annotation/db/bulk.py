"""Bulk reads and writes that skip the ORM's per-value conversion, which would dominate their running time."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from itertools import chain, islice
from typing import Any, TypeVar

import orjson
from django.core.exceptions import EmptyResultSet
from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL

T = TypeVar("T")
DEFAULT_COUNT_LIMIT = 12_000
MIN_ROWS_TO_ANALYZE = 5000
# The full-text index of items, which has no model.
SEARCH_TABLE = "annotation_search"
INSERT_BATCH_SIZE = 500
COPY_BATCH_SIZE = 5000
# For fewer rows, the extra statements of `_copy_rows` cost more than they save.
MIN_ROWS_TO_COPY = 200


class CappedCount(int):
    """A lower bound: counting stopped at this limit."""


def count_rows_up_to(rows: models.QuerySet[Any], limit: int = DEFAULT_COUNT_LIMIT) -> int:
    row_count = rows.order_by()[: limit + 1].count()
    return CappedCount(limit) if row_count > limit else row_count


class JsonArraySubquery(models.Subquery):
    """A JSON array of a subquery's rows. Its only column must be named `value`."""

    output_field = models.JSONField()
    template = "(SELECT %(function)s(value) FROM (%(subquery)s) AS listed)"

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="json_group_array")

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="jsonb_agg")


def list_distinct_values(rows: models.QuerySet[Any], column: str, limit: int = 2**31) -> list[str]:
    """Return the distinct non-empty values of a text `column`, by an index skip scan. DISTINCT reads every row."""
    next_value = rows.filter(**{f"{column}__gt": RawSQL("steps.value", ())}).order_by(column).values(column)[:1]
    next_value_sql, parameters = next_value.query.sql_with_params()
    steps_sql = (
        f"SELECT CAST('' AS TEXT) UNION ALL SELECT CAST(({next_value_sql}) AS TEXT) FROM steps WHERE value IS NOT NULL"
    )
    with connection.cursor() as cursor:
        sql = f"WITH RECURSIVE steps (value) AS ({steps_sql}) SELECT value FROM steps WHERE value > '' LIMIT %s"
        cursor.execute(sql, [*parameters, limit])
        return [value for (value,) in cursor]


def iter_batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


def dump_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def build_id_list_sql(ids: Iterable[int]) -> RawSQL:
    """Return `ids` as SQL literals for an `__in` filter, without a parameter limit. `ids` must not be empty."""
    return RawSQL(", ".join([f"{row_id:d}" for row_id in ids]), ())


def iter_raw_batches(values: models.QuerySet[Any, Any], size: int) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the unconverted rows of a `values_list`: JSON as text and, on SQLite, booleans as integers."""
    try:
        sql, parameters = values.query.sql_with_params()
    except EmptyResultSet:
        return
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql, parameters)
        while rows := cursor.fetchmany(size):
            yield rows


def parse_json(text: str | None) -> Any:
    return text and orjson.loads(text)


def insert_rows(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    conflict_columns: Sequence[str] = (),
    update_columns: Sequence[str] = (),
) -> None:
    """Insert rows of database-ready values.

    A row that matches a stored one on `conflict_columns` updates its `update_columns`, by default all the others.
    """
    quote = connection.ops.quote_name
    is_sqlite = connection.vendor == "sqlite"
    insert_sql = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))}) VALUES "
    conflict_sql = ""
    if conflict_columns:
        update_columns = update_columns or [name for name in columns if name not in conflict_columns]
        assignments = (f"{quote(name)} = excluded.{quote(name)}" for name in update_columns)
        conflict_sql = (
            f" ON CONFLICT ({', '.join(map(quote, conflict_columns))}) DO UPDATE SET {', '.join(assignments)}"
        )
    placeholder = "?" if is_sqlite else "%s"
    row_sql = f"({', '.join([placeholder] * len(columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        # Django's SQLite cursor would scan each long statement to rewrite its placeholders.
        execute = connection.connection.execute if is_sqlite else cursor.execute
        for batch in iter_batches(rows, INSERT_BATCH_SIZE if is_sqlite else COPY_BATCH_SIZE):
            if is_sqlite or len(batch) < MIN_ROWS_TO_COPY:
                execute(insert_sql + ", ".join([row_sql] * len(batch)) + conflict_sql, list(chain.from_iterable(batch)))
            else:
                _copy_rows(cursor, model, columns, batch, conflict_sql)


def _copy_rows(
    cursor: Any, model: type[models.Model], columns: Sequence[str], rows: list[Sequence[Any]], conflict_sql: str
) -> None:
    """Insert with PostgreSQL's COPY. It has no conflict clause, so an upsert goes through a temporary table."""
    quote = connection.ops.quote_name
    table = quote(model._meta.db_table)
    column_list = ", ".join(map(quote, columns))
    file = StringIO()
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    file.seek(0)
    # The writer quotes None as an empty string, which is not a value of any nullable column.
    nullable_columns = [
        field.attname for field in model._meta.concrete_fields if field.null and field.attname in columns
    ]
    options = (
        f"FORMAT csv, FORCE_NULL ({', '.join(map(quote, nullable_columns))})" if nullable_columns else "FORMAT csv"
    )
    if not conflict_sql:
        cursor.copy_expert(f"COPY {table} ({column_list}) FROM STDIN ({options})", file)
        return
    with transaction.atomic(savepoint=False):
        cursor.execute(f"CREATE TEMPORARY TABLE copied_rows AS SELECT {column_list} FROM {table} WITH NO DATA")
        cursor.copy_expert(f"COPY copied_rows FROM STDIN ({options})", file)
        cursor.execute(f"INSERT INTO {table} ({column_list}) TABLE copied_rows{conflict_sql}; DROP TABLE copied_rows")


@contextmanager
def skip_foreign_key_checks() -> Iterator[None]:
    """On PostgreSQL, skip the query that checks each inserted foreign key. Use it in a transaction.

    Only a superuser may, so for another role the checks stay. Triggers do not fire either.
    """
    if connection.vendor != "postgresql":
        yield
        return
    sql = "SELECT set_config('session_replication_role', %s, true) WHERE current_setting('is_superuser') = 'on'"
    with connection.cursor() as cursor:
        cursor.execute(sql, ["replica"])
        # After an exception, the rollback restores the setting.
        yield
        cursor.execute(sql, ["origin"])


def delete_rows(rows: models.QuerySet[Any]) -> None:
    """Delete `rows` with one DELETE statement, without cascades, `PROTECT` checks or signals.

    `QuerySet.delete()` would load every row to find references to it, which the database checks anyway.
    """
    rows._raw_delete(rows.db)


def analyze_tables(row_count: int, *tables: type[models.Model]) -> None:
    """Update PostgreSQL's planner statistics for `tables` (default: all) after inserting `row_count` rows.

    Until autovacuum does so, the planner estimates a new project or round as empty, and chooses quadratic plans.
    """
    if connection.vendor == "postgresql" and row_count >= MIN_ROWS_TO_ANALYZE:
        names = ", ".join(connection.ops.quote_name(table._meta.db_table) for table in tables)
        if any(table._meta.model_name == "item" for table in tables):
            names += f", {SEARCH_TABLE}"
        with connection.cursor() as cursor:
            # SKIP_LOCKED: the process that holds a table's lock is already analyzing it.
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {names}")
