# ruff: noqa: E402
import json
import shutil
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")
transformers = pytest.importorskip("transformers", reason="needs the train extra")

from modeling.training.encoder import load_encoder
from modeling.training.hub import find_encoder
from taxonomy.errors import UserError


@pytest.fixture
def encoder_directory(tiny_encoders, tmp_path):
    return shutil.copytree(tiny_encoders / "tiny", tmp_path / "custom")


def find_and_load_encoder(encoder_directory):
    return load_encoder(encoder_directory.name, find_encoder(encoder_directory.name, encoder_directory.parent))


def update_config(encoder_directory, **overrides):
    path = encoder_directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))


def test_half_precision_weights_are_loaded_as_fp32(encoder_directory):
    transformers.AutoModel.from_pretrained(encoder_directory).half().save_pretrained(encoder_directory)
    assert find_and_load_encoder(encoder_directory).model.dtype == torch.float32


@pytest.mark.parametrize(
    ("corrupt_files", "message"),
    [
        (lambda path: (path / "config.json").unlink(), "no config.json"),
        (lambda path: (path / "model.safetensors").rename(path / "tf_model.h5"), "no model.safetensors"),
        (lambda path: (path / "model.safetensors").write_text("cut short"), "could not be loaded"),
        (lambda path: (path / "tokenizer.json").unlink(), "no vocabulary"),
        (lambda path: update_config(path, num_hidden_layers=3), "do not match"),
        (lambda path: update_config(path, is_decoder=True), "not a text encoder"),
    ],
)
def test_invalid_encoder_is_rejected(encoder_directory, corrupt_files, message):
    corrupt_files(encoder_directory)
    with pytest.raises(UserError, match=message):
        find_and_load_encoder(encoder_directory)


def test_pickled_weights_cannot_call_functions(encoder_directory):
    marker_path = encoder_directory / "was run"

    class MarkerWriter:
        def __reduce__(self):
            return Path.touch, (marker_path,)

    (encoder_directory / "model.safetensors").unlink()
    torch.save({"weight": MarkerWriter()}, encoder_directory / "pytorch_model.bin")
    with pytest.raises(UserError, match="other than tensors"):
        find_and_load_encoder(encoder_directory)
    assert not marker_path.exists()


def test_custom_encoder_code_is_not_executed(encoder_directory):
    marker_path = encoder_directory / "was run"
    (encoder_directory / "own.py").write_text(f"open({str(marker_path)!r}, 'w').close()")
    update_config(encoder_directory, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(UserError, match="code of its own"):
        find_and_load_encoder(encoder_directory)
    assert not marker_path.exists()
