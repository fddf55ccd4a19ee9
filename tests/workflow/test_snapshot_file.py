"""The streamed snapshot file has the bytes of the snapshot that an experiment stores."""

from io import BytesIO

import pytest

from annotation.workflow.experiments import snapshot_examples, snapshots
from annotation.workflow.importing.importer import import_files
from tests.factories import get_layer

# Keys whose order differs between the item ids, code points and a locale's collation.
KEYS = ["b", "é", "B", "a-2", "a1", "😀", "10", "9"]


@pytest.mark.usefixtures("db")
@pytest.mark.parametrize("batch_size", [1, 3, 100])
def test_streamed_bytes_equal_the_stored_bytes(monkeypatch, batch_size):
    monkeypatch.setattr(snapshot_examples, "BATCH_SIZE", batch_size)
    monkeypatch.setattr(snapshots, "WRITE_BATCH_SIZE", batch_size)
    rows = [f"{key},Text {key},{name},{label}" for key in KEYS for name, label in (("zoë", "x"), ("ana", "y"))]
    files = {
        "votes.csv": "\n".join(["id,text,annotator,label", *rows]),
        "unvoted.csv": "id,text\nu2,Second\nu1,First",
    }
    for name, content in files.items():
        import_files(project_name="p", files=[(name, content.encode())])
    project = get_layer().project

    file = BytesIO()
    snapshots.write_votes_snapshot(project, file)
    snapshot = snapshots.build_layer_snapshot(project, with_unvoted=True)
    assert file.getvalue() == snapshot.to_bytes()
    assert [(example.key, example.voters) for example in snapshot.examples] == [
        (key, {"ana": "y", "zoë": "x"}) for key in sorted(KEYS)
    ]
    assert [(example.key, example.texts) for example in snapshot.unvoted] == [("u1", ("First",)), ("u2", ("Second",))]
