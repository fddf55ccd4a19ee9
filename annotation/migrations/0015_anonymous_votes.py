from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0014_label_maps_and_retests"),
    ]

    operations = [
        migrations.AddField(
            model_name="annotator",
            name="is_anonymous",
            field=models.BooleanField(db_default=False),
        ),
    ]
