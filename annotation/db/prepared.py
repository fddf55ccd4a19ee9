"""Queries that are compiled once.

The ORM takes ten times as long to compile a query as the database takes to find a few rows by index, and saving an
answer needs about thirty such queries.
"""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from itertools import count, islice
from operator import itemgetter
from typing import Any, NamedTuple, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Model, QuerySet
from django.db.models import query as query_module
from django.db.models.base import ModelState
from django.db.models.sql import DeleteQuery, UpdateQuery

from annotation.db.bulk import build_id_list_sql, delete_rows

P = ParamSpec("P")
RowT = TypeVar("RowT")

# During compilation, integers from this value up are placeholders for the arguments. They fit a 32-bit column.
FIRST_PLACEHOLDER = 2**30
MAX_PREPARED_LIST_LENGTH = 32


class _Statement(NamedTuple):
    sql: str
    # Constants, and placeholders for the arguments.
    parameters: Any
    # Converts the rows of a SELECT.
    build_results: Callable[[list[Any]], list[Any]] | None = None


class _InstanceFactory(NamedTuple):
    """Stands in for a model class. `Model.__init__` takes longer than the query, to handle defaults and signals."""

    model: Any

    def from_db(self, database_alias: str, field_names: list[str], values: Any) -> Any:
        instance = self.model.__new__(self.model)
        instance._state = ModelState()
        instance._state.adding = False
        instance._state.db = database_alias
        vars(instance).update(zip(field_names, values, strict=True))
        return instance


def prepare_query(build_queryset: Callable[P, QuerySet[Any, RowT]]) -> Callable[P, list[RowT]]:
    """Decorate a function from ids, or lists of ids, to a queryset, so that it returns the queryset's rows.

    `build_queryset` must only pass its arguments to filters, because it runs once per combination of list lengths.
    An argument may also be a string, for an exact comparison.
    """
    return _prepare(build_queryset, _compile_select, list)


def prepare_update(build_update: Callable[P, tuple[QuerySet[Any], dict[str, Any]]]) -> Callable[P, None]:
    """Like `prepare_query`, for a function that returns a queryset without joins and the arguments of its `update`."""
    return _prepare(build_update, _compile_update, lambda update: update[0].update(**update[1]))


def prepare_delete(build_queryset: Callable[P, QuerySet[Any]]) -> Callable[P, None]:
    """Like `prepare_query`, but deletes the rows as `delete_rows` does."""
    return _prepare(build_queryset, _compile_delete, delete_rows)


def _prepare(
    build: Callable[..., Any], compile_statement: Callable[[Any], _Statement], run_unprepared: Callable[[Any], Any]
) -> Callable[..., Any]:
    @lru_cache(maxsize=256)
    def compile_once(list_lengths: tuple[int | None, ...]) -> tuple[_Statement, list[int | None]]:
        """Also return, for each parameter, its index in the flattened arguments, or None for a constant."""
        counter = count(FIRST_PLACEHOLDER)
        placeholders = [next(counter) if length is None else list(islice(counter, length)) for length in list_lengths]
        statement = compile_statement(build(*placeholders))
        # A text field converts its placeholder to a string.
        indexes = {str(value): index for index, value in enumerate(range(FIRST_PLACEHOLDER, next(counter)))}
        argument_indexes = [indexes.get(str(parameter)) for parameter in statement.parameters]
        # Django drops a comparison with an integer that is out of its column's range.
        if not set(indexes.values()) <= set(argument_indexes):
            raise TypeError(f"An argument of {build.__name__} does not reach its query.")
        return statement, argument_indexes

    @wraps(build)
    def run_statement(*arguments: Any) -> Any:
        list_lengths = tuple([len(argument) if isinstance(argument, list) else None for argument in arguments])
        if not all(length is None or 0 < length <= MAX_PREPARED_LIST_LENGTH for length in list_lengths):
            sql_arguments = [
                build_id_list_sql(argument) if length else argument
                for argument, length in zip(arguments, list_lengths, strict=True)
            ]
            return run_unprepared(build(*sql_arguments))
        statement, argument_indexes = compile_once(list_lengths)
        values = []
        for argument in arguments:
            values += argument if isinstance(argument, list) else [argument]
        parameters = [
            constant if index is None else values[index]
            for constant, index in zip(statement.parameters, argument_indexes, strict=True)
        ]
        return _execute_statement(statement, parameters)

    return run_statement


def _execute_statement(statement: _Statement, parameters: list[Any]) -> list[Any] | None:
    database: Any = connections[DEFAULT_DB_ALIAS]
    if statement.build_results is None:
        with transaction.mark_for_rollback_on_error(), database.cursor() as cursor:
            cursor.execute(statement.sql, parameters)
        return None
    if database.vendor == "sqlite" and database.can_bypass_cursor:
        rows = database.fetch_rows(statement.sql, parameters)
    else:
        with database.cursor() as cursor:
            cursor.execute(statement.sql, parameters)
            rows = cursor.fetchall()
    return statement.build_results(rows) if rows else []


def _compile_select(queryset: Any) -> _Statement:
    compiler = queryset.query.get_compiler(using=queryset.db)
    sql, parameters = compiler.as_sql()
    columns = [column for column, *_ in compiler.select[: compiler.col_count]]
    if compiler.has_extra_select or compiler.has_composite_fields(columns) or queryset._prefetch_related_lookups:
        raise TypeError("A prepared query cannot prefetch, select a composite key, or order DISTINCT by other columns.")
    converters = compiler.get_converters(columns)
    build_result = _create_result_builder(queryset, compiler)

    def build_results(rows: list[Any]) -> list[Any]:
        return list(map(build_result, compiler.apply_converters(rows, converters) if converters else rows))

    return _Statement(sql, parameters, build_results)


def _create_result_builder(queryset: Any, compiler: Any) -> Callable[[Any], Any]:
    """Return the function from a converted row to what iterating over `queryset` yields for it."""
    if queryset._iterable_class is query_module.ValuesListIterable:
        return tuple
    if queryset._iterable_class is query_module.FlatValuesListIterable:
        return itemgetter(0)
    if queryset._iterable_class is query_module.ValuesIterable and queryset.query.selected:
        names = list(queryset.query.selected)
        return lambda row: dict(zip(names, row, strict=True))
    if queryset._iterable_class is not query_module.ModelIterable:
        raise TypeError("A prepared query returns models, tuples, single values, or dicts of named fields.")

    factory = _InstanceFactory(queryset.model)
    database_alias = queryset.db
    field_indexes = compiler.klass_info["select_fields"]
    field_slice = slice(field_indexes[0], field_indexes[-1] + 1)
    field_names = [column.target.attname for column, *_ in compiler.select[field_slice]]
    # django-stubs describes a later version of this private function.
    get_populators: Any = query_module.get_related_populators
    populators = get_populators(compiler.klass_info, compiler.select, database_alias)
    _use_instance_factories(populators)

    def build_instance(row: Any) -> Any:
        instance = factory.from_db(database_alias, field_names, row[field_slice])
        for populator in populators:
            populator.populate(row, instance)
        for name, index in compiler.annotation_col_map.items():
            setattr(instance, name, row[index])
        return instance

    return build_instance


def _use_instance_factories(populators: list[Any]) -> None:
    for populator in populators:
        populator.model_cls = _InstanceFactory(populator.model_cls)
        _use_instance_factories(populator.related_populators)


def _compile_update(update: tuple[Any, dict[str, Any]]) -> _Statement:
    queryset, values = update
    query = queryset.query.chain(UpdateQuery)
    query.add_update_values(values)
    return _Statement(*query.get_compiler(queryset.db).as_sql())


def _compile_delete(queryset: Any) -> _Statement:
    return _Statement(*queryset.query.chain(DeleteQuery).get_compiler(queryset.db).as_sql())


def insert_instance(instance: Model) -> None:
    """Like `save` for a new instance that has an automatic primary key and no expression values, without signals."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    sql, fields = _compile_insert(type(instance))
    values = [field.get_db_prep_save(field.pre_save(instance, add=True), database) for field in fields]
    with transaction.mark_for_rollback_on_error(), database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute(sql, values)
            instance.pk = cursor.lastrowid
        else:
            cursor.execute(f"{sql} RETURNING id", values)
            instance.pk = cursor.fetchone()[0]
    instance._state.adding = False
    instance._state.db = DEFAULT_DB_ALIAS


@cache
def _compile_insert(model: Any) -> tuple[str, list[Any]]:
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(quote(field.column) for field in fields)
    return f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})", fields
