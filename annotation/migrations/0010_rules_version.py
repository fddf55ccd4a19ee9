from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0009_imported_judgments"),
    ]

    operations = [
        migrations.AddField(
            model_name="layer",
            name="rules_version",
            field=models.PositiveSmallIntegerField(db_default=0),
        ),
    ]
