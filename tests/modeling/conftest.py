import os
from dataclasses import replace

import pytest

from tests.modeling.corpora import build_meals_snapshot, build_test_config, ignore_progress, map_split_examples

# As `configure_environment` does, so that the GPU tests need no C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """An encoders directory with `tiny`: a randomly initialised BERT with the vocabulary of the meals corpus."""
    torch = pytest.importorskip("torch", reason="needs the train extra")
    transformers = pytest.importorskip("transformers", reason="needs the train extra")
    words = sorted({word for example in build_meals_snapshot().examples for word in example.texts[0].split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    bert_config = transformers.BertConfig(
        vocab_size=len(tokens), hidden_size=64, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2
    )
    directory = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    transformers.BertModel(bert_config).save_pretrained(directory / "tiny")
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory / "tiny")
    return directory


@pytest.fixture
def build_fine_tuner(tiny_encoders):
    """A factory of `FineTuner`s for the tiny encoder. `trial` defaults to the meals corpus."""
    from modeling.recipes import RECIPES
    from modeling.training.encoder import load_encoder
    from modeling.training.finetune import FineTuner
    from modeling.training.hardware import Hardware
    from modeling.training.inputs import TrainingData

    def build_meals_trial(auxiliary_heads, transform_text):
        snapshot = map_split_examples(
            build_meals_snapshot(), "train", lambda example: replace(example, texts=(transform_text(example.texts[0]),))
        )
        [trial] = RECIPES["per-subtype"].build_trials(snapshot)
        return replace(trial, setting=replace(trial.setting, heads=(*trial.setting.heads, *auxiliary_heads)))

    def build_tuner(
        hardware=None, auxiliary_heads=(), transform_text=str, cache_directory=None, trial=None, **overrides
    ):
        data = TrainingData.from_trial(trial or build_meals_trial(auxiliary_heads, transform_text), seed=1)
        defaults = {"encoder": "tiny", "epochs": 12, "batch_size": 8, "learning_rate": 3e-3}
        config = build_test_config(**(defaults | overrides))
        encoder = load_encoder("tiny", tiny_encoders / "tiny")
        return FineTuner(data, encoder, config, hardware or Hardware.detect(), ignore_progress, cache_directory)

    return build_tuner
