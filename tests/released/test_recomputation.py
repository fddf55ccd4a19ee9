"""The recomputation after an upgrade survives a crash, and runs once for each version of the rules."""

import pytest

from annotation.models import Layer
from annotation.models.layer import RULES_VERSION
from annotation.workflow.operations import recomputation, upgrading
from taxonomy import editing
from tests.factories import get_layer, import_content
from tests.released.test_released_data import install_source

CRASH_IN_UPGRADE = """
import os
from annotation.workflow.operations import recomputation, upgrading
remove_stale_cases = recomputation.drafts.remove_stale_cases
def exit_in_reasons_layer(*, layer):
    remove_stale_cases(layer=layer)
    if layer.name == "reasons":
        os._exit(9)
recomputation.drafts.remove_stale_cases = exit_in_reasons_layer
upgrading.upgrade_database()
"""
PRINT_STATE = """
from annotation.models import Layer
layer = Layer.objects.get(name="reasons")
print((layer.rules_version, layer.versions.count(), layer.outcomes.get(item__key="t26").final))
"""


def test_upgrade_killed_after_migrations_resumes_at_next_start(tmp_path):
    with install_source("data-directory", tmp_path) as installation:
        installation.run_command("shell", "-c", CRASH_IN_UPGRADE, exit_code=9)
        assert installation.run_python(PRINT_STATE) == str((0, 3, ""))
        assert "was upgraded" in installation.run_command("token", "p").stderr
        assert installation.run_python(PRINT_STATE) == str((RULES_VERSION, 4, "Noise"))
        assert "was upgraded" not in installation.run_command("token", "p").stderr


@pytest.mark.usefixtures("study")
def test_new_layers_are_current_until_the_rules_version_changes(monkeypatch):
    assert not upgrading.has_pending_migrations()
    for module in (upgrading, recomputation):
        monkeypatch.setattr(module, "RULES_VERSION", RULES_VERSION + 1)
    for layer in Layer.objects.all():
        assert upgrading.has_pending_migrations()
        recomputation.recompute_layer(layer)
    assert not upgrading.has_pending_migrations()


def test_upgrade_recomputes_a_scale_by_distance(db):
    rows = [f"1,w{index},{rating}" for index, rating in enumerate([1, 1, 1, 2, 3, 3, 4, 4, 5, 5])]
    rows += ["2,w0,4", "2,w1,5"]
    import_content("\n".join(["id,annotator,label", *rows]), read_options={"shape": "scale"})
    layer = get_layer()
    # The values under rules version 1, which treated ratings as nominal.
    layer.outcomes.filter(item__key="1").update(final="1")
    layer.outcomes.update(level="A0")
    Layer.objects.update(rules_version=1)
    assert upgrading.has_pending_migrations()
    recomputation.recompute_layer(layer)
    assert set(layer.outcomes.values_list("item__key", "final", "level")) == {("1", "3", "A0"), ("2", "", "A++")}


def test_upgrade_recounts_a_stored_merge(db):
    import_content("id,annotator,label\n1,x,a\n1,y,b\n2,x,c")
    layer = get_layer()
    # Under rules version 1, publishing a merge stored the version and left the outcomes as they were.
    merged_guideline = editing.retire_label(layer.guideline, "a", "b", layer.guideline.labels_by_key)
    layer.versions.create(number=2, document=merged_guideline.model_dump_json())
    Layer.objects.update(rules_version=1)
    outcome_values = layer.outcomes.filter(item__key="1").values_list("final", "level", "queue")
    assert outcome_values.get() == ("", "A0", "conflict")
    assert upgrading.has_pending_migrations()
    recomputation.recompute_layer(layer)
    assert outcome_values.get() == ("b", "A++", "")
