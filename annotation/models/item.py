import re
from typing import Any, Self

from django.db import models

from annotation.models.project import Project


class MetadataText(models.Func):
    """A metadata field as text. Django's own key lookups treat a field named “2020” as an array index."""

    output_field = models.TextField()

    def __init__(self, field: str, column: str = "metadata") -> None:
        super().__init__(column, models.Value(field))

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        value = "CASE type WHEN 'true' THEN type WHEN 'false' THEN type ELSE CAST(value AS TEXT) END"
        template = f"(SELECT {value} FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") AS entry WHERE entry.key = ", **extra)

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, function="jsonb_extract_path_text", **extra)


def build_contains_filter(query: str, column: str) -> models.Q:
    """Return a case-insensitive substring filter. SQLite's LIKE is faster than a regex, but folds only ASCII."""
    if query.isascii():
        return models.Q(**{f"{column}__icontains": query})
    return models.Q(**{f"{column}__iregex": re.escape(query)})


class ItemQuerySet(models.QuerySet["Item"]):
    def with_metadata(self, field: str, value: str) -> Self:
        """Filter to the items whose metadata `field`, converted to text, equals `value`."""
        return self.alias(field_value=MetadataText(field)).filter(field_value=value)


class Item(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="items", db_index=False)
    key = models.CharField(max_length=250)
    # [field, text] pairs, since PostgreSQL does not keep the order of a JSON object.
    texts = models.JSONField(default=list)
    split = models.CharField(max_length=200, blank=True)
    # The preceding text, such as the parent post.
    context = models.TextField(blank=True)
    # With an empty `document`, `position` is the item's row number in an imported file without ids.
    document = models.CharField(max_length=200, blank=True)
    position = models.IntegerField(null=True)
    metadata = models.JSONField(default=dict)

    objects = ItemQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["project", "document", "position"], condition=~models.Q(document=""), name="documents"
            ),
            models.Index(fields=["project", "id"], name="items_in_order"),
            models.Index(fields=["project", "split", "id"], name="items_by_split"),
            models.Index(fields=["project"], condition=models.Q(texts=[]), name="items_without_text"),
        ]
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_item_per_key")]
