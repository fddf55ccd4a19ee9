"""A randomly initialised BERT, and random texts with MD-Agreement's lengths, for timing without a network."""

from pathlib import Path

import numpy as np
from transformers import BertConfig, BertModel, BertTokenizer

from modeling.snapshot import Example, Snapshot
from taxonomy.guideline import Guideline, Label
from taxonomy.levels import compute_agreement_level

ENCODER_NAME = "random-bert"
TINY_DIMENSIONS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
HELD_OUT_SIZES = {"dev": 1104, "test": 3057}
# The minimum, deciles and maximum of the token counts of MD-Agreement's cleaned texts.
LENGTH_DECILES = (3, 11, 15, 20, 25, 30, 37, 46, 56, 65, 107)
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = [f"w{number}" for number in range(BertConfig().vocab_size - len(SPECIAL_TOKENS))]
LABELS = ("no", "yes")
VOTE_COUNT = 5


def write_random_encoder(encoders_directory: Path, is_tiny: bool = False) -> None:
    """Write `ENCODER_NAME`, which has BERT-base's dimensions unless `is_tiny`."""
    config = BertConfig.from_dict(TINY_DIMENSIONS if is_tiny else {})
    BertModel(config).save_pretrained(encoders_directory / ENCODER_NAME)
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(SPECIAL_TOKENS + WORDS)})
    tokenizer.save_pretrained(encoders_directory / ENCODER_NAME)


def generate_examples(train_size: int, item_fraction: float) -> list[Example]:
    """Return `item_fraction` of each split. The votes are unanimous and random."""
    generator = np.random.default_rng(0)
    level = compute_agreement_level(VOTE_COUNT, VOTE_COUNT)
    examples = []
    for split, size in {"train": train_size, **HELD_OUT_SIZES}.items():
        quantiles = generator.uniform(0, 10, max(round(item_fraction * size), len(LABELS)))
        token_counts = np.interp(quantiles, range(11), LENGTH_DECILES).round().astype(int)
        for index, token_count in enumerate(token_counts):
            # The token count includes [CLS] and [SEP].
            text = " ".join(WORDS[word_index] for word_index in generator.integers(len(WORDS), size=token_count - 2))
            label = LABELS[index % len(LABELS)]
            examples.append(Example(f"{split}/{index}", (text,), split, label, {label: VOTE_COUNT}, level, ()))
    return examples


def write_random_snapshot(directory: Path, train_size: int, item_fraction: float) -> Path:
    task = Guideline(title="Random", labels=[Label(key=label, name=label) for label in LABELS])
    path = directory / f"snapshot-{train_size}.json"
    path.write_bytes(Snapshot(task, None, tuple(generate_examples(train_size, item_fraction))).to_bytes())
    return path
