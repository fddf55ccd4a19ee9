"""One shared encoder, with a head on its first token for each objective."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import nn
from transformers import PreTrainedModel

from modeling.training.batches import Batch, TokenizedTexts
from modeling.training.heads import Head

# These accept a 4D attention mask. Building it themselves would synchronize with the device on every step.
_FULL_MASK_MODEL_TYPES = {"bert", "distilbert", "roberta", "xlm-roberta"}


class EncoderBackbone(nn.Module):
    """Runs any Hugging Face encoder's own forward pass, and returns each text's first-token vector."""

    def __init__(self, encoder: PreTrainedModel, tokens: TokenizedTexts, frozen_share: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.tokens = tokens
        self.layers = _find_layers(encoder)
        self.frozen_layer_count = int(frozen_share * len(self.layers))
        self._frozen_modules: list[nn.Module] = []
        if self.frozen_layer_count:
            embeddings = getattr(encoder, "embeddings", None) or encoder.get_input_embeddings()
            self._frozen_modules = [embeddings, *self.layers[: self.frozen_layer_count]]
        for module in self._frozen_modules:
            module.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen_modules:
            module.eval()
        return self

    def forward(self, batch: Batch) -> torch.Tensor:
        inputs = self.tokens.get_batch_inputs(batch)
        config = self.encoder.config
        if config.model_type in _FULL_MASK_MODEL_TYPES and config._attn_implementation == "sdpa":
            inputs["attention_mask"] = inputs["attention_mask"].bool()[:, None, None, :]
        hidden: torch.Tensor = self.encoder(**inputs).last_hidden_state
        return hidden[:, 0]


class MultiTaskNetwork(nn.Module):
    def __init__(self, backbone: EncoderBackbone, heads: Sequence[Head], dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = nn.Dropout(dropout)
        self.heads = nn.ModuleList(heads)

    def forward(self, batch: Batch, heads_only: bool = False) -> torch.Tensor:
        """Return the heads' input in fp32, because half precision would round close logits into ties."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and not heads_only):
            vectors: torch.Tensor = self.dropout(self.backbone(batch).float())
        return vectors


def _find_layers(encoder: PreTrainedModel) -> list[nn.Module]:
    """Return the transformer layers. An encoder that reuses one layer, as ALBERT does, has none to freeze."""
    for module in encoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == encoder.config.num_hidden_layers:
            return list(module)
    return []
