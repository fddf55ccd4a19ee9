# ruff: noqa: E402
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")
transformers = pytest.importorskip("transformers", reason="needs the train extra")

from modeling.errors import describe_error
from modeling.progress import LOSS_CURVE_POINT_COUNT
from modeling.setting import HeadConfig
from modeling.training.batches import TokenizedTexts
from modeling.training.hardware import Hardware
from modeling.training.network import EncoderBackbone
from modeling.training.optimisers import MachampOptimiser
from modeling.training.unpadded import UnpaddedBackbone
from taxonomy.errors import UserError
from tests.modeling.corpora import build_test_config

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture
def tokenizer(tiny_encoders):
    return transformers.AutoTokenizer.from_pretrained(tiny_encoders / "tiny")


def test_batches_contain_each_item_once_with_little_padding(tokenizer):
    generator = np.random.default_rng(0)
    word_counts = generator.integers(0, 70, size=1000)
    tokens = TokenizedTexts([("soup " * count,) for count in word_counts], tokenizer, 64, CPU.device)
    indices = np.arange(0, 1000, 2)
    epochs = [tokens.build_batches(indices, 16, generator) for _ in range(2)]
    for batches in epochs:
        batched_indices = torch.cat([batch.text_indices for batch in batches]).numpy()
        lengths = torch.cat([tokens.get_batch_inputs(batch)["attention_mask"].sum(dim=1) for batch in batches])
        assert sorted(batched_indices) == indices.tolist()
        assert indices[torch.cat([batch.subset_indices for batch in batches])].tolist() == batched_indices.tolist()
        assert lengths.tolist() == np.minimum(word_counts[batched_indices] + 2, 64).tolist()
        assert sum(batch.max_length * len(batch.text_indices) for batch in batches) < 1.15 * lengths.sum()
    assert len({frozenset(batch.text_indices.tolist()) for batches in epochs for batch in batches}) > 50


def test_token_limit_splits_batches_without_dropping_items(tokenizer):
    tokens = TokenizedTexts([("soup " * count,) for count in (1, 1, 1, 1, 1, 8, 8, 60)], tokenizer, 64, CPU.device)
    batches = tokens.build_batches(np.arange(8), 4, token_limit=20)
    assert [(len(batch.text_indices), batch.token_count) for batch in batches] == [(4, 12), (2, 13), (1, 10), (1, 62)]


def test_multiple_fields_are_encoded_as_a_text_pair(tokenizer):
    tokens = TokenizedTexts([("tea",), ("soup", "rice", "cake")], tokenizer, 64, CPU.device)
    inputs = tokens.get_batch_inputs(tokens.build_batches(np.arange(2), 2)[0])
    assert tokenizer.decode(inputs["input_ids"][1]) == "[CLS] soup [SEP] rice [SEP] cake [SEP]"
    assert inputs["token_type_ids"][1].tolist() == [0, 0, 0, 0, 0, 1, 1]


def build_random_encoder(model_type, tokenizer):
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
    special_token_ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}
    torch.manual_seed(0)
    encoder = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(model_type, **sizes, **special_token_ids)
    )
    for weights in encoder.parameters():
        weights.data += 0.2 * torch.randn_like(weights)
    return encoder


TEXTS = [("tea",), ("the soup was awful",), ("we all thought that the pie was lovely",)]


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "roberta", "mpnet", "albert", "electra", "modernbert"])
def test_backbone_ignores_padding_and_freezes_lower_layers(model_type, tokenizer):
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    tokens = TokenizedTexts(TEXTS, tokenizer, 64, CPU.device)
    backbone = EncoderBackbone(build_random_encoder(model_type, tokenizer), tokens, frozen_share=0.5).eval()
    batched_vectors = backbone(tokens.build_batches(np.arange(3), 3)[0])
    unbatched_vectors = torch.cat([backbone(batch) for batch in tokens.build_batches(np.arange(3), 1)])
    torch.testing.assert_close(batched_vectors, unbatched_vectors, atol=1e-3, rtol=0)
    batched_vectors[:, 0].sum().backward()
    is_trained = [all(weights.grad is not None for weights in layer.parameters()) for layer in backbone.layers]
    assert is_trained == ([] if model_type == "albert" else [False, False, True, True])


@pytest.mark.parametrize("model_type", ["bert", "camembert", "roberta", "xlm-roberta"])
def test_unpadded_backbone_matches_the_encoders_vectors_and_gradients(model_type, tokenizer):
    tokens = TokenizedTexts([*TEXTS, ("soup", "rice")], tokenizer, 64, CPU.device)
    [batch] = tokens.build_batches(np.arange(4), 4)
    results = []
    for backbone_class in (EncoderBackbone, UnpaddedBackbone):
        backbone = backbone_class(build_random_encoder(model_type, tokenizer).double(), tokens, frozen_share=0).eval()
        vectors = backbone(batch)
        (vectors * torch.arange(16)).sum().backward()
        gradients = [
            torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for parameter in backbone.parameters()
        ]
        results.append([vectors, *gradients])
    torch.testing.assert_close(*results)


def test_unpadded_dropout_draws_independent_masks_at_the_configured_rate(tokenizer):
    backbone = UnpaddedBackbone(
        build_random_encoder("bert", tokenizer), TokenizedTexts(TEXTS, tokenizer, 64, CPU.device), 0
    )
    first, second = (backbone._apply_dropout(torch.ones(100, 200), torch.nn.Dropout(0.25)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.25**2, abs=0.01)


def test_feature_cache_skips_frozen_layers_and_preserves_logits(build_fine_tuner, tmp_path, monkeypatch):
    def train_and_predict(**options):
        return build_fine_tuner(CPU, epochs=2, frozen_share=0.5, **options).fit().test_logits.by_head[0]

    uncached_logits = train_and_predict()
    np.testing.assert_array_equal(train_and_predict(cache_directory=tmp_path), uncached_logits)
    with monkeypatch.context() as patch:
        patch.delattr(UnpaddedBackbone, "_run_frozen_layers")
        np.testing.assert_array_equal(train_and_predict(cache_directory=tmp_path), uncached_logits)
    train_and_predict(cache_directory=tmp_path, transform_text=lambda text: f"tea {text}")
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.setattr("modeling.training.feature_cache._MAX_CACHE_BYTES", 0)
    np.testing.assert_allclose(train_and_predict(), uncached_logits, atol=0.01)


def test_auxiliary_and_main_heads_both_converge(build_fine_tuner):
    tuner = build_fine_tuner(CPU, auxiliary_heads=[HeadConfig.from_classes("abc", lambda example: "c")])
    fit = tuner.fit()
    assert max(fit.dev_scores) == 1
    assert len(fit.losses) == LOSS_CURVE_POINT_COUNT
    assert fit.losses[-1] < fit.losses[0] / 2
    auxiliary_logits = tuner.network.heads[1](tuner.network(tuner.batches_by_epoch[0][0]))
    assert auxiliary_logits.softmax(dim=1)[:, 2].min() > 0.9


@pytest.mark.parametrize(("optimiser", "expected_epoch"), [("adamw", 1), ("machamp", 2)])
def test_auxiliary_scores_select_the_epoch_only_with_machamp(build_fine_tuner, monkeypatch, optimiser, expected_epoch):
    scores = iter([0.9, 0.1, 0.8, 0.5])
    monkeypatch.setattr("modeling.training.inputs.compute_micro_f1", lambda gold, logits, _: next(scores))
    auxiliary_heads = [HeadConfig.from_classes("ab", lambda example: "a")]
    assert build_fine_tuner(CPU, auxiliary_heads, epochs=2, optimiser=optimiser).fit().best_epoch == expected_epoch


@pytest.mark.parametrize(
    ("optimiser", "epochs", "is_updated"), [("machamp", 1, False), ("machamp", 2, True), ("adamw", 1, True)]
)
def test_only_machamp_freezes_the_encoder_in_the_first_epoch(
    build_fine_tuner, monkeypatch, optimiser, epochs, is_updated
):
    monkeypatch.setattr("modeling.training.inputs.compute_micro_f1", lambda gold, logits, _: 0)
    tuner = build_fine_tuner(CPU, epochs=epochs, optimiser=optimiser)
    initial_weights = tuner.encoder.model.get_input_embeddings().weight.clone()
    tuner.fit()
    assert torch.equal(tuner.encoder.model.get_input_embeddings().weight, initial_weights) != is_updated


def test_machamp_is_adamw_without_bias_correction_with_two_triangular_cycles(build_fine_tuner):
    network = build_fine_tuner(CPU).network.double()
    optimiser = MachampOptimiser(network, build_test_config(), [5, 5, 5])
    head_bias = network.heads[0].linear.bias
    encoder_weight = network.backbone.encoder.embeddings.LayerNorm.weight
    schedule = [0, 1, 0.75, 0.5, 0.25, 0, 0.5, 1, *(1 - np.arange(1, 8) / 8)]
    # The expected value, first moment and second moment of each parameter's first element.
    expected_states = {parameter: (parameter[0].item(), 0, 0) for parameter in (head_bias, encoder_weight)}
    for step, fraction in enumerate(schedule):
        gradient = 1e-7 * math.cos(step)
        peak_rates = {head_bias: 1e-4}
        if step >= 5:
            peak_rates[encoder_weight] = 3.8e-5
        for parameter, peak_rate in peak_rates.items():
            parameter.grad = torch.full_like(parameter, gradient)
            value, first_moment, second_moment = expected_states[parameter]
            rate = peak_rate * (1 + 31 * fraction) / 32
            first_moment = 0.9 * first_moment + 0.1 * gradient
            second_moment = 0.99 * second_moment + 0.01 * gradient**2
            value = value * (1 - 0.01 * rate) - rate * first_moment / (second_moment**0.5 + 1e-8)
            expected_states[parameter] = (value, first_moment, second_moment)
        optimiser.set_learning_rates(step)
        optimiser.torch_optimiser.step()
    for parameter, (expected_value, _, _) in expected_states.items():
        assert parameter[0].item() == pytest.approx(expected_value, abs=1e-10)


@pytest.mark.parametrize("frozen_share", [0, 0.5])
def test_training_converges_in_bf16(build_fine_tuner, frozen_share):
    fit = build_fine_tuner(Hardware(CPU.device, torch.bfloat16), frozen_share=frozen_share, epochs=20).fit()
    assert (fit.precision, max(fit.dev_scores)) == ("bf16", 1)


def test_different_seeds_give_different_logits(build_fine_tuner):
    first, second = (build_fine_tuner(CPU, epochs=1, seed=seed).fit().test_logits.by_head[0] for seed in (1, 2))
    assert not np.allclose(first, second)


def test_predictions_use_the_last_of_the_best_epochs(build_fine_tuner, monkeypatch):
    scores = iter([0.9, 0.5, 0.9, 0.7])
    logits_by_epoch = []

    def record_and_score(gold, logits, threshold):
        logits_by_epoch.append(logits)
        return next(scores)

    monkeypatch.setattr("modeling.training.inputs.compute_micro_f1", record_and_score)
    tuner = build_fine_tuner(CPU, epochs=4)
    tuner.data = replace(tuner.data, test_indices=tuner.data.dev_indices)
    fit = tuner.fit()
    assert (fit.best_epoch, fit.dev_scores) == (3, [0.9, 0.5, 0.9, 0.7])
    np.testing.assert_array_equal(fit.dev_logits.by_head[0], logits_by_epoch[2])
    np.testing.assert_array_equal(fit.test_logits.by_head[0], logits_by_epoch[2])
    assert not np.array_equal(logits_by_epoch[2], logits_by_epoch[3])


def test_non_finite_loss_stops_the_run(build_fine_tuner):
    tuner = build_fine_tuner(CPU)
    tuner.optimiser.peak_learning_rate = 1e30
    with pytest.raises(UserError, match="diverged"):
        tuner.fit()


def test_out_of_memory_error_is_described():
    with pytest.raises(RuntimeError) as error_info:
        torch.empty(2**60, dtype=torch.uint8)
    assert describe_error(error_info.value).startswith("The machine ran out of memory")


def test_disk_full_error_is_described():
    with pytest.raises(OSError, match="space") as error_info:
        Path("/dev/full").write_bytes(b"weights")
    assert describe_error(error_info.value).startswith("The disk is full")


def test_training_converges_with_the_padded_backbone(build_fine_tuner, monkeypatch):
    monkeypatch.setattr("modeling.training.unpadded.can_run_unpadded", lambda encoder: False)
    assert max(build_fine_tuner(CPU, frozen_share=0.5, epochs=20).fit().dev_scores) == 1
