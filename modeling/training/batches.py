"""Tokenizes the texts once, stores them on the device, and batches them by length."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from modeling.arrays import IndexArray
from modeling.data.text import encoder_input
from modeling.training.inputs import ItemTexts

_LENGTH_NOISE = 0.1


@dataclass(frozen=True)
class Batch:
    text_indices: torch.Tensor  # Indices into all the tokenized texts.
    subset_indices: torch.Tensor  # Indices into the `indices` argument of `build_batches`.
    # Host integers, so that trimming the padding and counting tokens need no device synchronization.
    max_length: int
    token_count: int


class TokenizedTexts:
    def __init__(
        self, texts: ItemTexts, tokenizer: PreTrainedTokenizerBase, max_tokens: int, device: torch.device
    ) -> None:
        self.max_tokens = min(max_tokens, tokenizer.model_max_length)
        encoded = tokenizer(
            [encoder_input(fields, tokenizer.sep_token) for fields in texts],
            truncation=True,
            max_length=self.max_tokens,
            padding=True,
            padding_side="right",
            return_attention_mask=True,
        )
        # NumPy converts nested lists several times faster than torch does.
        arrays = {name: np.array(values, dtype=np.int64) for name, values in encoded.items()}
        self.lengths = arrays["attention_mask"].sum(axis=1)
        self.digest = sha256(b"".join(sha256(array.data).digest() for array in arrays.values())).hexdigest()
        self._device = device
        self._inputs = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}

    def count_tokens(self, indices: IndexArray) -> int:
        return int(self.lengths[indices].sum())

    def build_batches(
        self,
        indices: IndexArray,
        batch_size: int,
        generator: np.random.Generator | None = None,
        token_limit: int | None = None,
    ) -> list[Batch]:
        """Batch the texts at `indices` by length. A batch of several texts has at most `token_limit` tokens.

        A `generator` adds noise to the lengths and shuffles the batches, so that each epoch has different batches.
        """
        noise = generator.uniform(-_LENGTH_NOISE, _LENGTH_NOISE, len(indices)) if generator else 0
        order = np.argsort(self.lengths[indices] * (1 + noise), kind="stable")
        sorted_lengths = self.lengths[indices[order]]
        # One transfer to the device for both arrays.
        text_indices, subset_indices = torch.from_numpy(np.stack([indices[order], order])).to(self._device)
        batches = []
        start = 0
        while start < len(indices):
            lengths = sorted_lengths[start : start + batch_size]
            if token_limit:
                count_within_limit = (lengths.cumsum() <= token_limit).sum()
                lengths = lengths[: max(count_within_limit, 1)]
            end = start + len(lengths)
            batches.append(
                Batch(
                    text_indices=text_indices[start:end],
                    subset_indices=subset_indices[start:end],
                    max_length=int(lengths.max()),
                    token_count=int(lengths.sum()),
                )
            )
            start = end
        if generator:
            return [batches[index] for index in generator.permutation(len(batches))]
        return batches

    def get_batch_inputs(self, batch: Batch) -> dict[str, torch.Tensor]:
        return {
            name: values[:, : batch.max_length].index_select(0, batch.text_indices)
            for name, values in self._inputs.items()
        }
