# ruff: noqa: E402
"""Tiny encoders of each architecture, with the file formats of their published repositories."""

import csv
import json
import string

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")
transformers = pytest.importorskip("transformers", reason="needs the train extra")

import sentencepiece
from tokenizers.pre_tokenizers import ByteLevel

from modeling.predict import predict_labels_csv
from modeling.run import RunPaths, execute_run
from modeling.training.encoder import load_encoder
from tests.modeling.corpora import build_meals_snapshot, build_test_config, ignore_progress

POSITION_COUNT = 40


def write_wordpiece_files(directory):
    letters = string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    (directory / "vocab.txt").write_text("\n".join(tokens))


def write_byte_pair_files(directory):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet()), "er"]
    (directory / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (directory / "merges.txt").write_text("#version: 0.2\ne r\n")


def write_sentencepiece_model(path, **options):
    texts = (example.texts[0] for example in build_meals_snapshot().examples)
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=file, vocab_size=60, hard_vocab_limit=False, minloglevel=2, **options
        )


def write_xlm_roberta_files(directory):
    write_sentencepiece_model(directory / "sentencepiece.bpe.model")


def write_deberta_files(directory):
    special_ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    special_pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    write_sentencepiece_model(directory / "spm.model", **special_ids, **special_pieces)


def write_bertweet_files(directory):
    pieces = [*string.ascii_lowercase, "er", "ea"]
    (directory / "vocab.txt").write_text("".join(f"{piece} 1\n{piece}@@ 1\n" for piece in pieces))
    (directory / "bpe.codes").write_text("e r 2\ne a 1\n")


def write_tokenizer_json(directory):
    write_byte_pair_files(directory)
    transformers.RobertaTokenizer.from_pretrained(directory).save_pretrained(directory)


DEBERTA_OPTIONS = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
MODERNBERT_OPTIONS = {"pad_token_id": 1, "bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}


@pytest.mark.parametrize(
    ("model_type", "options", "write_tokenizer", "is_pickled", "expected_limit"),
    [
        pytest.param("bert", {}, write_wordpiece_files, False, 40, id="BERT"),
        pytest.param("roberta", {}, write_byte_pair_files, False, 38, id="RoBERTa"),
        pytest.param("xlm-roberta", {}, write_xlm_roberta_files, False, 38, id="XLM-R"),
        pytest.param("deberta-v2", DEBERTA_OPTIONS, write_deberta_files, True, 40, id="DeBERTa-v3"),
        pytest.param(
            "roberta", {"tokenizer_class": "BertweetTokenizer"}, write_bertweet_files, True, 38, id="BERTweet"
        ),
        pytest.param("modernbert", MODERNBERT_OPTIONS, write_tokenizer_json, False, 40, id="ModernBERT"),
    ],
)
def test_saved_model_reproduces_predictions(tmp_path, model_type, options, write_tokenizer, is_pickled, expected_limit):
    directory = tmp_path / "custom"
    directory.mkdir()
    write_tokenizer(directory)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    model_config = transformers.AutoConfig.for_model(
        model_type, vocab_size=300, max_position_embeddings=POSITION_COUNT, initializer_range=0.3, **sizes, **options
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(model_config)
    if is_pickled:
        model_config.save_pretrained(directory)
        torch.save(model.state_dict(), directory / "pytorch_model.bin")
    else:
        model.save_pretrained(directory)
    tokenizer = load_encoder("custom", directory).tokenizer
    assert tokenizer.model_max_length == expected_limit

    snapshot = build_meals_snapshot()
    texts_by_key = {example.key: list(example.texts) for example in snapshot.examples if example.split == "test"}
    assert tokenizer.unk_token_id not in tokenizer(next(iter(texts_by_key.values()))[0].split()[0]).input_ids
    config = build_test_config(encoder="custom", epochs=1, frozen_share=0.5, learning_rate=1e-2)
    model_path = tmp_path / "model.zip"
    predictions = execute_run(snapshot, config, ignore_progress, RunPaths(tmp_path, model_path=model_path))
    texts_by_key["over the limit"] = ["tea " * 200, "meal " * 200]
    output = predict_labels_csv(snapshot, config, [model_path], texts_by_key, ignore_progress)
    _, *rows = csv.reader(output.decode("utf-8-sig").splitlines())
    probabilities_by_key = {row[0]: [float(value) for value in row[3:]] for row in rows}
    assert np.ptp(predictions.test[:, 0]) > 0
    np.testing.assert_allclose(
        [probabilities_by_key[key] for key in predictions.test_keys], predictions.test, atol=0.02
    )
    assert sum(probabilities_by_key["over the limit"]) == pytest.approx(1, abs=1e-4)
