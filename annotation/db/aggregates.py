"""SQL aggregates that Django has for PostgreSQL only, or not at all."""

from typing import Any

from django.db.models import Aggregate, TextField


class JsonObjectText(Aggregate):
    """The JSON text of an object, from a key and a value in each row. With no rows, PostgreSQL returns NULL."""

    function = "json_group_object"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> tuple[str, Any]:
        sql, parameters = self.as_sql(compiler, connection, function="json_object_agg", **context)
        return f"({sql})::text", parameters
