"""A project's rows and files. The tables come from model introspection, so deletion and archives cover new models."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from graphlib import TopologicalSorter
from operator import or_
from typing import Any

from django.apps import apps
from django.core.files.storage import default_storage
from django.db.models import ForeignKey, Model, Q, QuerySet

from annotation.models import Item, Project, User, Worker

INSTALLATION_MODELS = (User, Worker)


def list_project_models() -> list[type[Model]]:
    """Return the models in topological order: each follows the models that its foreign keys refer to."""
    dependencies = {}
    for model in apps.get_app_config("annotation").get_models():
        if model not in INSTALLATION_MODELS:
            dependencies[model] = [key.related_model for key in list_foreign_keys(model) if key.related_model != model]
    return [model for model in TopologicalSorter(dependencies).static_order() if model in dependencies]


def list_item_models() -> list[type[Model]]:
    """Return `Item` and the models that refer to it, directly or not, in topological order. Their tables are large."""
    item_models: list[type[Model]] = []
    for model in list_project_models():
        if model is Item or any(key.related_model in item_models for key in list_foreign_keys(model)):
            item_models.append(model)
    return item_models


def list_foreign_keys(model: type[Model]) -> list[Any]:
    return [field for field in model._meta.concrete_fields if isinstance(field, ForeignKey)]


def get_project_rows(model: type[Model], project: Project) -> QuerySet[Any]:
    if lookup := find_project_lookup(model):
        return model._base_manager.filter(**{lookup: project.pk})
    # Without a lookup (`Job`, for example), a row belongs to the project of the rows that refer to it.
    reference_filters = []
    for referring_model in list_project_models():
        for key in list_foreign_keys(referring_model):
            if key.related_model == model and referring_model != model:
                referenced_ids = get_project_rows(referring_model, project).values(key.attname)
                reference_filters.append(Q(pk__in=referenced_ids))
    return model._base_manager.filter(reduce(or_, reference_filters))


def find_project_lookup(model: type[Model]) -> str:
    """Return the shortest ORM lookup from `model` to its project's id, or "" if there is none."""
    if model is Project:
        return "pk"
    lookups = []
    for key in list_foreign_keys(model):
        if key.null and key.related_model is not Project:
            continue
        if related_lookup := find_project_lookup(key.related_model):
            lookups.append(f"{key.name}__{related_lookup}")
    return min(lookups, key=lambda lookup: lookup.count("__"), default="")


def get_project_directory(project_id: int) -> str:
    return f"projects/{project_id}"


def delete_directory(directory: str) -> None:
    for path, _ in list(_walk_directory(directory)):
        default_storage.delete(path)


def iter_file_paths(directory: str) -> Iterator[str]:
    return (path for path, is_file in _walk_directory(directory) if is_file)


def _walk_directory(directory: str) -> Iterator[tuple[str, bool]]:
    """Yield `(path, is_file)` in post-order: a directory follows its contents."""
    with suppress(FileNotFoundError):
        subdirectory_names, file_names = default_storage.listdir(directory)
        for name in subdirectory_names:
            yield from _walk_directory(f"{directory}/{name}")
        for name in file_names:
            yield f"{directory}/{name}", True
        yield directory, False
