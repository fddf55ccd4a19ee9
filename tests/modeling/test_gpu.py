# ruff: noqa: E402
from contextlib import contextmanager

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from modeling.config import RecipeOptions
from modeling.errors import describe_error
from modeling.recipes import RECIPES
from modeling.training.hardware import Hardware
from tests.modeling.corpora import build_voted_snapshot, vote_correctly

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


def build_gpu_hardware(dtype):
    return Hardware(torch.device("cuda"), dtype)


@contextmanager
def forbid_synchronization():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_hardware_detection_selects_the_gpu(build_fine_tuner):
    assert build_fine_tuner(Hardware.detect(), epochs=1).fit().device == torch.cuda.get_device_name()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_training_converges_in_each_precision(build_fine_tuner, dtype):
    logits = build_fine_tuner(build_gpu_hardware(dtype)).fit().test_logits.by_head[0]
    assert logits.argmax(axis=1).tolist() == [0] * 6 + [1] * 6


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_same_seed_gives_identical_logits(build_fine_tuner, dtype):
    def train_and_predict():
        # Only long texts are divided among several CUDA thread blocks.
        tuner = build_fine_tuner(
            build_gpu_hardware(dtype), transform_text=lambda text: f"{text} " * 80, max_tokens=512, epochs=3
        )
        return tuner.fit().test_logits.by_head[0]

    np.testing.assert_array_equal(train_and_predict(), train_and_predict())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("repeat_count", [1, 20])
def test_train_step_does_not_synchronize(build_fine_tuner, dtype, repeat_count):
    tuner = build_fine_tuner(build_gpu_hardware(dtype), transform_text=lambda text: f"{text} " * repeat_count)
    [batch] = tuner.tokens.build_batches(tuner.data.train_indices, 30)
    tuner.network.train()
    tuner.train_step(batch)
    with forbid_synchronization():
        tuner.train_step(batch)
    assert tuner.losses[1] > 0


def test_gpu_out_of_memory_error_is_described():
    with pytest.raises(torch.OutOfMemoryError) as error_info:
        torch.empty(2**42, dtype=torch.uint8, device="cuda")
    assert describe_error(error_info.value).startswith("The GPU ran out of memory")


@pytest.mark.parametrize("overrides", [{"frozen_share": 0.5}, {"optimiser": "machamp"}], ids=str)
def test_training_converges_with_each_presets_options(build_fine_tuner, overrides):
    assert max(build_fine_tuner(Hardware.detect(), epochs=20, **overrides).fit().dev_scores) == 1


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("soft-labels", "Cost-sensitive"),
        ("soft-labels", "Soft head, inverse KL"),
        ("annotator-aware", "Crowd layer"),
        ("annotator-aware", "Per-annotator heads"),
        ("data-map", "Multi truth"),
    ],
)
def test_each_method_converges_and_does_not_synchronize(build_fine_tuner, recipe, setting):
    trial = RECIPES[recipe].build_trial(build_voted_snapshot(*[vote_correctly] * 3), RecipeOptions(), setting)
    assert max(build_fine_tuner(Hardware.detect(), trial=trial).fit().dev_scores) == 1
    tuner = build_fine_tuner(Hardware.detect(), trial=trial)
    batch = tuner.batches_by_epoch[0][0]
    tuner.train_step(batch)
    with forbid_synchronization():
        tuner.train_step(batch)
