"""What consecutive runs in one process share. No run modifies it, so no run's result depends on an earlier run."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from modeling.config import compute_directory_fingerprint, find_local_encoder
from modeling.training.inputs import ItemTexts

if TYPE_CHECKING:
    import torch

    from modeling.training.batches import TokenizedTexts
    from modeling.training.encoder import Encoder


class RunCache:
    """Holds the latest pretrained encoder and the latest tokens. The methods import torch on demand."""

    def __init__(self) -> None:
        self._hub_directories: dict[str, Path] = {}
        self._encoder: tuple[object, Encoder] | None = None
        self._tokens: tuple[object, TokenizedTexts] | None = None

    def find_encoder(self, name: str, encoders_directory: Path | None) -> Path:
        """Query Hugging Face only once for each `name`."""
        from modeling.training.hub import find_encoder

        if find_local_encoder(name, encoders_directory):
            return find_encoder(name, encoders_directory)
        if name not in self._hub_directories or not self._hub_directories[name].is_dir():
            self._hub_directories[name] = find_encoder(name, None)
        return self._hub_directories[name]

    def copy_encoder(self, name: str, directory: Path) -> "Encoder":
        """Return the encoder in `directory`, with weights that the caller may train. The tokenizer is shared."""
        from modeling.training.encoder import load_encoder

        key = (directory, compute_directory_fingerprint(directory))
        if self._encoder is None or self._encoder[0] != key:
            self._encoder = self._tokens = None
            self._encoder = (key, load_encoder(name, directory))
        encoder = self._encoder[1]
        return replace(encoder, model=deepcopy(encoder.model))

    def tokenize_texts(
        self, texts: ItemTexts, encoder: "Encoder", max_tokens: int, device: "torch.device"
    ) -> "TokenizedTexts":
        from modeling.training.batches import TokenizedTexts

        key = (encoder.tokenizer, max_tokens, device, texts)
        if self._tokens is None or self._tokens[0] != key:
            self._tokens = (key, TokenizedTexts(texts, encoder.tokenizer, max_tokens, device))
        return self._tokens[1]
