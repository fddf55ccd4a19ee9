from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0022_layer_changes")]

    operations = [
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(condition=models.Q(("highlights__isnull", False)), fields=["round"], name="highlighted"),
        ),
    ]
