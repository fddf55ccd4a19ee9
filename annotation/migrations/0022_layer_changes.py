import secrets
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def start_change_logs(apps: Any, schema_editor: Any) -> None:
    """A tally is stored only at an entry of its layer's log."""
    for layer in apps.get_model("annotation", "Layer").objects.all():
        layer.changes.create(nonce=secrets.randbits(63))


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0021_pending_imports"),
    ]

    operations = [
        migrations.CreateModel(
            name="LayerChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("nonce", models.BigIntegerField()),
                ("item_ids", models.JSONField(null=True)),
                (
                    "layer",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="annotation.layer",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["layer", "id"], name="changes_in_order")],
            },
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("texts", [])), fields=["project"], name="items_without_text"),
        ),
        migrations.RunPython(start_change_logs, migrations.RunPython.noop),
    ]
