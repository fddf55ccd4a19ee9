"""The dimensions by which a project's annotators can be grouped: `group`, and each imported attribute."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import QuerySet

from annotation.agreement.groups.assignment import assign_groups, sort_group_names
from annotation.models import Annotator, Project

GROUP_DIMENSION = "group"
ATTRIBUTE_PREFIX = "annotator."


def load_described_annotator_ids(project: Project) -> set[int]:
    """Return the ids of the annotators who have a group or an attribute."""
    return set(_get_described_annotators(project).values_list("pk", flat=True))


def load_annotator_groups(project: Project) -> dict[str, dict[int, str]]:
    """Return each dimension's group names by annotator id.

    Bins are computed over the whole project, so that a group has the same members in every round and experiment.
    """
    values_by_dimension: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for pk, group, attributes in _get_described_annotators(project).values_list("pk", "group", "attributes"):
        values_by_dimension[GROUP_DIMENSION][pk] = group
        for name, value in attributes.items():
            values_by_dimension[ATTRIBUTE_PREFIX + name][pk] = value
    groups_by_dimension = {}
    for dimension in sorted(values_by_dimension, key=lambda dimension: (dimension != GROUP_DIMENSION, dimension)):
        if groups := assign_groups(values_by_dimension[dimension], bins_numbers=dimension != GROUP_DIMENSION):
            groups_by_dimension[dimension] = groups
    return groups_by_dimension


def load_groups_by_annotator_name(project: Project) -> dict[str, dict[str, str]]:
    """Return `load_annotator_groups` with names in place of ids. Entries are in the display order of their groups."""
    groups_by_dimension = load_annotator_groups(project)
    name_by_id = dict(project.annotators.values_list("pk", "name")) if groups_by_dimension else {}
    return {
        dimension: {
            name_by_id[pk]: group
            for group in sort_group_names(Counter(groups.values()))
            for pk in groups
            if groups[pk] == group
        }
        for dimension, groups in groups_by_dimension.items()
    }


def get_dimension_name(dimension: str) -> str:
    return dimension.removeprefix(ATTRIBUTE_PREFIX)


def _get_described_annotators(project: Project) -> QuerySet[Annotator]:
    return project.annotators.filter(is_anonymous=False).exclude(group="", attributes={})
