"""A CPU forward pass for BERT and RoBERTa that skips padding tokens, because a CPU is compute-bound.

It uses the encoder's weights, and returns the same first-token vectors as the encoder's own forward pass.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from modeling.arrays import IntArray
from modeling.training.batches import Batch, TokenizedTexts
from modeling.training.network import EncoderBackbone

FeatureArray = NDArray[np.float16]
_SUPPORTED_MODEL_TYPES = {"bert", "camembert", "roberta", "xlm-roberta"}


def can_run_unpadded(encoder: PreTrainedModel) -> bool:
    return encoder.config.model_type in _SUPPORTED_MODEL_TYPES


def build_backbone(
    encoder: PreTrainedModel, tokens: TokenizedTexts, frozen_share: float, device: torch.device
) -> EncoderBackbone:
    if device.type == "cpu" and can_run_unpadded(encoder):
        return UnpaddedBackbone(encoder, tokens, frozen_share)
    return EncoderBackbone(encoder, tokens, frozen_share)


class PaddingLayout:
    """Converts between a batch's unpadded layout (a row for each token) and its padded one (a row for each text)."""

    def __init__(self, lengths: torch.Tensor, max_length: int) -> None:
        self.is_token = torch.arange(max_length) < lengths[:, None]
        self.attention_bias = torch.where(self.is_token, 0.0, -torch.inf)
        self._unpadded_indices = self.is_token.flatten().nonzero()[:, 0]
        self._padded_indices = self.is_token.flatten().cumsum(0) - 1

    def remove_padding(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.reshape(self.is_token.numel(), -1).index_select(0, self._unpadded_indices)

    def add_padding(self, unpadded: torch.Tensor, *shape: int) -> torch.Tensor:
        return unpadded.index_select(0, self._padded_indices).view(*self.is_token.shape, *shape, -1)


class UnpaddedBackbone(EncoderBackbone):
    def __init__(self, encoder: PreTrainedModel, tokens: TokenizedTexts, frozen_share: float) -> None:
        super().__init__(encoder, tokens, frozen_share)
        # The frozen layers' output for every token, in text order. If None, each batch runs through those layers.
        self.features: FeatureArray | None = None
        self._lengths = torch.from_numpy(tokens.lengths)
        self._token_offsets = self._lengths.cumsum(0) - self._lengths
        self._attention_head_count = encoder.config.num_attention_heads
        self._attention_scale = (encoder.config.hidden_size // self._attention_head_count) ** -0.5
        self._dropout_masks: dict[float, torch.Tensor] = {}

    def forward(self, batch: Batch) -> torch.Tensor:
        layout = PaddingLayout(self._lengths[batch.text_indices], batch.max_length)
        if self.features is None:
            hidden = self._run_frozen_layers(batch, layout)
        else:
            hidden = torch.from_numpy(self.features[self._get_token_indices(batch, layout)]).float()
        for layer in self.layers[self.frozen_layer_count : -1]:
            hidden = self._run_layer(layer, hidden, layout)
        return self._run_last_layer(self.layers[-1], hidden, layout)

    @torch.no_grad()
    def fill_features(self, features: FeatureArray, batches: list[Batch]) -> Iterator[Batch]:
        """Write the frozen layers' output for `batches` into `features`, and yield each completed batch."""
        self.train(False)
        for batch in batches:
            layout = PaddingLayout(self._lengths[batch.text_indices], batch.max_length)
            features[self._get_token_indices(batch, layout)] = self._run_frozen_layers(batch, layout).half().numpy()
            yield batch

    def _get_token_indices(self, batch: Batch, layout: PaddingLayout) -> IntArray:
        padded_indices = self._token_offsets[batch.text_indices, None] + torch.arange(batch.max_length)
        return padded_indices[layout.is_token].numpy()

    def _run_frozen_layers(self, batch: Batch, layout: PaddingLayout) -> torch.Tensor:
        inputs = self.tokens.get_batch_inputs(batch)
        del inputs["attention_mask"]
        hidden = layout.remove_padding(self.encoder.get_submodule("embeddings")(**inputs))
        for layer in self.layers[: self.frozen_layer_count]:
            hidden = self._run_layer(layer, hidden, layout)
        return hidden

    def _run_layer(self, layer: Any, hidden: torch.Tensor, layout: PaddingLayout) -> torch.Tensor:
        """Pad only for attention. The linear layers, which dominate the cost, run unpadded."""
        attention = layer.attention.self
        query, key, value = (
            layout.add_padding(linear(hidden), self._attention_head_count).transpose(1, 2)
            for linear in (attention.query, attention.key, attention.value)
        )
        scores = torch.add(layout.attention_bias[:, None, None], query @ key.mT, alpha=self._attention_scale)
        context = self._apply_dropout(scores.softmax(-1), attention.dropout) @ value
        return self._run_feed_forward(layer, hidden, layout.remove_padding(context.transpose(1, 2)))

    def _run_last_layer(self, layer: Any, hidden: torch.Tensor, layout: PaddingLayout) -> torch.Tensor:
        """Compute only the first token's output, applying the key and value weights once per text, not per token."""
        attention = layer.attention.self
        padded = layout.add_padding(hidden)
        first_token = padded[:, 0]
        head_shape = (self._attention_head_count, -1)
        query = attention.query(first_token).unflatten(1, head_shape)
        # The key's bias adds a constant to every score of a text, which softmax ignores.
        projected_query = torch.einsum("thd,hdw->thw", query, attention.key.weight.unflatten(0, head_shape))
        scores = torch.add(layout.attention_bias[:, None], projected_query @ padded.mT, alpha=self._attention_scale)
        weights = self._apply_dropout(scores.softmax(-1), attention.dropout)
        context = torch.einsum("thw,hdw->thd", weights @ padded, attention.value.weight.unflatten(0, head_shape))
        context = context + weights.sum(-1, keepdim=True) * attention.value.bias.unflatten(0, head_shape)
        return self._run_feed_forward(layer, first_token, context.flatten(1))

    def _run_feed_forward(self, layer: Any, hidden: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        hidden = self._add_and_norm(layer.attention.output, hidden, context)
        return self._add_and_norm(layer.output, hidden, layer.intermediate(hidden))

    def _add_and_norm(self, block: Any, hidden: torch.Tensor, update: torch.Tensor) -> torch.Tensor:
        normalised: torch.Tensor = block.LayerNorm(hidden + self._apply_dropout(block.dense(update), block.dropout))
        return normalised

    def _apply_dropout(self, values: torch.Tensor, dropout: torch.nn.Dropout) -> torch.Tensor:
        """Slice the mask at a random offset from a long cached one, because random numbers are slow on a CPU."""
        if not (dropout.training and dropout.p):
            return values
        size = values.numel()
        if len(self._dropout_masks.get(dropout.p, ())) < 2 * size:
            self._dropout_masks[dropout.p] = dropout(torch.ones(4 * size))
        mask = self._dropout_masks[dropout.p]
        start = int(torch.randint(len(mask) - size, ()))
        return values * mask[start : start + size].view_as(values)
