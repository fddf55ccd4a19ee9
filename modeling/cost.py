"""Estimates a run's duration without loading its encoder."""

import numpy as np

from modeling.config import TFIDF, TrainingConfig
from modeling.presets import MINILM, ROBERTA_LARGE
from modeling.training.inputs import TrainingData

# The cost of inference on a token relative to training on it. Inference has no backward pass.
SCORING_COST_RATIO = 0.3
# A training process starts once, and takes run after run.
STARTUP_SECONDS = 8
RUN_OVERHEAD_SECONDS = 1
_CHARACTERS_PER_TOKEN = 4.4
_SPECIAL_TOKEN_COUNT = 2
# Measured on one core of an AMD EPYC without bf16, and on an NVIDIA H200.
_BERT_BASE_CPU_SECONDS_PER_TOKEN = 5.5e-3
_GPU_SECONDS_PER_TOKEN = 4e-5
# RoBERTa-large's layers have 3.6 times as many weights as BERT-base's.
_CPU_SECONDS_PER_TOKEN = {MINILM: 6.5e-4, TFIDF: 1e-5, ROBERTA_LARGE: 3.6 * _BERT_BASE_CPU_SECONDS_PER_TOKEN}


def estimate_token_cost(data: TrainingData, config: TrainingConfig) -> float:
    """Return a run's cost, in units of training on one token with no frozen layers."""
    character_counts = np.array([sum(map(len, fields)) for fields in data.texts])
    token_counts = np.minimum(character_counts / _CHARACTERS_PER_TOKEN + _SPECIAL_TOKEN_COUNT, config.max_tokens)
    train_tokens = float(token_counts[data.train_indices].sum())
    dev_tokens = float(token_counts[data.dev_indices].sum())
    test_tokens = float(token_counts[data.test_indices].sum())
    if config.encoder == TFIDF:
        return train_tokens + dev_tokens + test_tokens
    return (1 - config.frozen_share) * compute_training_cost(config.epochs, train_tokens, dev_tokens, test_tokens)


def compute_training_cost(epochs: int, train_tokens: float, dev_tokens: float, test_tokens: float) -> float:
    """Each epoch trains on the training split and scores the dev split. The test split is scored once."""
    return epochs * (train_tokens + SCORING_COST_RATIO * dev_tokens) + SCORING_COST_RATIO * test_tokens


def estimate_seconds_per_token(encoder: str, has_gpu: bool, cores: int) -> float:
    """Estimate the speed of an `encoder` that has not run on this device. An unknown encoder counts as BERT-base."""
    if encoder == TFIDF:
        return _CPU_SECONDS_PER_TOKEN[TFIDF]
    if has_gpu:
        return _GPU_SECONDS_PER_TOKEN
    return _CPU_SECONDS_PER_TOKEN.get(encoder, _BERT_BASE_CPU_SECONDS_PER_TOKEN) / float(cores**0.8)
