"""Creating a project from an archive, atomically."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DataError, IntegrityError, models, transaction

from annotation.db.bulk import INSERT_BATCH_SIZE, analyze_tables, dump_json, insert_rows, iter_batches
from annotation.db.search_index import index_items
from annotation.models import Item, Job, Project, User
from annotation.workflow import audit
from annotation.workflow.archives import schema
from annotation.workflow.archives.reader import ArchiveReader, CorruptArchiveError, open_archive
from annotation.workflow.archives.remapping import IdMap, finalize_loaded_project
from annotation.workflow.importing.pending import PendingImport, WriteSteps
from annotation.workflow.importing.recovery import hold_import_lock, open_pending_import
from annotation.workflow.jobs import job_queue
from annotation.workflow.progress import report_progress
from annotation.workflow.projects.project_data import (
    delete_directory,
    find_project_lookup,
    get_project_directory,
    get_project_rows,
)
from annotation.workflow.projects.project_setup import add_first_admin, build_slug
from taxonomy.errors import UserError

PROGRESS_INTERVAL_ROWS = 2000
SAFE_PATH_PATTERN = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*", re.ASCII)

# A column index, and the function that converts that column's non-null values.
ColumnConverter = tuple[int, Callable[[Any], Any]]


class _SelfReference(NamedTuple):
    """A foreign key to a row of the same table. It is set after all rows are inserted. The ids are the archive's."""

    row_id: int
    column: str
    target_id: int


def load_archive(
    *,
    file: IO[bytes],
    name: str = "",
    admin: User | None = None,
    on_project_created: Callable[[Project], None] = lambda project: None,
) -> Project:
    """The project's only member is `admin`, or by default the installation's owner. `name` renames the project.

    `on_project_created` is called before any file is stored.
    """
    with open_archive(file) as archive:
        loader = _ArchiveLoader(archive, name.strip())
        project = loader.read_project()
        row_count = sum(table.rows for table in archive.tables.values())
        try:
            with hold_import_lock(project.slug), open_pending_import(project.slug, row_count) as pending:
                with transaction.atomic():
                    loader.save_project()
                    pending.begin_new_project(project)
                on_project_created(project)
                _load_project_rows(loader, pending)
                with pending.finish(project):
                    add_first_admin(project=project, user=admin)
                    audit.record_action(project.pk, audit.Action.IMPORT, "Brought the project in from an archive")
        except BaseException as error:
            if loader.stored_paths:
                delete_directory(get_project_directory(project.pk))
            if isinstance(error, IntegrityError | DataError):
                raise CorruptArchiveError("its rows contradict each other") from None
            raise
    return project


def _load_project_rows(loader: "_ArchiveLoader", pending: PendingImport) -> None:
    for model in schema.list_archived_models():
        if model is not Project:
            loader.load_table(model, pending)
    analyze_tables(sum(len(id_map.new_ids) for id_map in loader.id_maps.values()))
    pending.write_batches(_index_in_batches(loader.id_maps[Item].new_ids))
    finalize_loaded_project(loader.project, loader.id_maps, pending)


def _index_in_batches(item_ids: Iterable[int]) -> WriteSteps:
    for batch in iter_batches(item_ids, INSERT_BATCH_SIZE):
        index_items(Item.objects.filter(pk__in=batch))
        yield "Indexing items", 0


class _ArchiveLoader:
    """Assigns new ids in the original order, so an archive cannot reference a row or a file outside itself."""

    project: Project

    def __init__(self, archive: ArchiveReader, name: str) -> None:
        self.archive = archive
        self.project_name = name
        self.id_maps: dict[type[models.Model], IdMap] = {}
        # Storage paths by file name in the archive.
        self.stored_paths: dict[str, str] = {}

    def load_table(self, model: type[models.Model], pending: PendingImport) -> None:
        id_map = IdMap(schema.get_table_name(model))
        self.id_maps[model] = id_map
        # The first field is the id.
        columns = [field.attname for field in schema.list_archived_fields(model)[1:]]
        self_references: list[_SelfReference] = []
        rows = self._iter_remapped_rows(model, id_map, self_references)
        if find_project_lookup(model):
            pending.write_batches(_insert_in_batches(model, columns, rows))
            inserted_rows = get_project_rows(model, self.project).order_by("pk")
            id_map.new_ids.extend(inserted_rows.values_list("pk", flat=True).iterator())
        else:
            # No foreign key leads from these rows to the project, so their ids cannot be queried after a bulk insert.
            with pending.open_transaction():
                for row in rows:
                    instance = model(**dict(zip(columns, row, strict=True)))
                    id_map.new_ids.append(_save_raw(instance).pk)
                if model is Job:
                    # Active jobs belong to the source installation, and an archive must not start work on this one.
                    job_queue.cancel_jobs(Job.objects.filter(pk__in=id_map.new_ids))
                    pending.add_undo_record({"jobs": list(id_map.new_ids)})
        if len(id_map.new_ids) != len(id_map.old_ids):
            raise CorruptArchiveError(f"some rows of {schema.get_table_path(model)} are not the project’s")
        for row_id, column, target_id in self_references:
            model._base_manager.filter(pk=id_map.get_new_id(row_id)).update(**{column: id_map.get_new_id(target_id)})

    def _iter_remapped_rows(
        self, model: type[models.Model], id_map: IdMap, self_references: list[_SelfReference]
    ) -> Iterator[list[Any]]:
        """Yield rows with new foreign keys and file paths, and no id. Fill `id_map` and `self_references`."""
        self_reference_columns: list[tuple[int, str]] = []
        converters: list[ColumnConverter] = []
        for index, field in enumerate(schema.list_archived_fields(model)):
            if field.related_model is model:
                self_reference_columns.append((index, field.attname))
            elif isinstance(field, models.ForeignKey):
                converters.append((index, self.id_maps[field.related_model].get_new_id))
            elif isinstance(field, models.FileField):
                converters.append((index, self._store_file))
        for row_index, row in enumerate(self.archive.iter_rows(model)):
            if row_index % PROGRESS_INTERVAL_ROWS == 0:
                report_progress(f"Loading {model._meta.verbose_name} {row_index + 1:,}")
            id_map.add_old_id(row[0])
            for index, column in self_reference_columns:
                if row[index] is not None:
                    self_references.append(_SelfReference(row[0], column, row[index]))
                    row[index] = None
            for index, convert in converters:
                if row[index] is not None:
                    row[index] = convert(row[index])
            yield row[1:]

    def read_project(self) -> Project:
        """Return the archive's project, unsaved."""
        id_map = self.id_maps[Project] = IdMap(schema.get_table_name(Project))
        columns = [field.attname for field in schema.list_archived_fields(Project)[1:]]
        rows = [dict(zip(columns, row, strict=True)) for row in self._iter_remapped_rows(Project, id_map, [])]
        if len(rows) != 1:
            raise CorruptArchiveError("it does not hold one project")
        project = Project(**rows[0])
        if self.project_name:
            project.name = self.project_name
            project.slug = build_slug(self.project_name, "project")
        project.slug = build_slug(project.slug, "project")
        self.project = project
        return project

    def save_project(self) -> None:
        project = self.project
        if Project.objects.filter(slug=project.slug).exists():
            raise UserError(f"There is already a project named “{project.slug}”. Give this one another name.")
        self.id_maps[Project].new_ids.append(_save_raw(project).pk)

    def _store_file(self, name: str) -> str:
        """Copy the file `name` to storage once, however many rows reference it, and return its storage path."""
        if name and name not in self.stored_paths:
            if not SAFE_PATH_PATTERN.fullmatch(name):
                raise CorruptArchiveError(f"“{name}” is not the name of a project’s file")
            path = f"{get_project_directory(self.project.pk)}/{name}"
            # Recorded before saving, so that `load_archive` also deletes a partially written file.
            self.stored_paths[name] = path
            with self.archive.open_entry(schema.get_file_path(name)) as file:
                try:
                    self.stored_paths[name] = default_storage.save(path, File(file))
                except OSError as error:
                    raise UserError(f"The archive’s file “{name}” cannot be stored: {error.strerror}.") from None
        return self.stored_paths.get(name, "")


def _insert_in_batches(model: type[models.Model], columns: list[str], rows: Iterator[list[Any]]) -> WriteSteps:
    for batch in iter_batches(_iter_database_rows(model, rows), INSERT_BATCH_SIZE):
        insert_rows(model, columns, batch)
        yield "Loading", 0


def _save_raw(instance: Any) -> Any:
    # A raw save, as for fixtures, does not overwrite `auto_now_add` timestamps.
    instance.save_base(raw=True)
    return instance


def _iter_database_rows(model: type[models.Model], rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """Convert JSON, datetime and UUID values to the types that the database driver accepts."""
    connection = transaction.get_connection()
    converters: list[ColumnConverter] = []
    for index, field in enumerate(schema.list_archived_fields(model)[1:]):
        if isinstance(field, models.JSONField):
            converters.append((index, dump_json))
        elif isinstance(field, models.DateTimeField | models.UUIDField):
            converters.append((index, partial(field.get_db_prep_save, connection=connection)))
    for row in rows:
        for index, convert in converters:
            if row[index] is not None:
                row[index] = convert(row[index])
        yield row
