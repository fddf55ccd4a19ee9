from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0010_rules_version"),
    ]

    operations = [
        migrations.RenameField(model_name="slot", old_name="wanted", new_name="required_count"),
        migrations.RenameField(model_name="participant", old_name="right", new_name="correct_count"),
        migrations.RenameField(model_name="auditentry", old_name="who", new_name="actor"),
    ]
