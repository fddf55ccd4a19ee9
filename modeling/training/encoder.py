"""Loads a Hugging Face encoder from a directory, and rejects one that would silently fail to learn."""

from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from modeling.config import compute_directory_fingerprint
from taxonomy.errors import UserError


@dataclass(frozen=True)
class Encoder:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    fingerprint: str


def load_encoder(name: str, directory: Path) -> Encoder:
    try:
        tokenizer = AutoTokenizer.from_pretrained(directory, local_files_only=True, trust_remote_code=False)
        # Always fp32: half precision would round small updates away.
        model, loading_info = AutoModel.from_pretrained(
            directory,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            # A pytorch_model.bin is unpickled with an allowlist of tensors and primitive types. Only a Hub id,
            # never a directory, makes transformers request a conversion to safetensors from the Hub.
            weights_only=True,
            output_loading_info=True,
        )
    except MemoryError:
        raise
    except UnpicklingError:
        raise UserError(
            f"The weights of “{name}” are corrupt, or contain objects other than tensors, which are never loaded. "
            "Replace its files, or choose another."
        ) from None
    except Exception as error:  # Each file format's parser raises its own exception types.
        if "trust_remote_code" in str(error):
            raise UserError(f"“{name}” needs code of its own, which is never run. Choose another encoder.") from None
        message = str(error).partition("\n")[0].replace(str(directory), name).rstrip(". ")
        raise UserError(f"“{name}” could not be loaded: {message}. Replace its files, or choose another.") from None

    # transformers silently initializes missing weights and vocabularies. The pooler is unused, so it may be missing.
    if any("pooler" not in key for key in loading_info["missing_keys"]):
        raise UserError(f"The weights of “{name}” do not match its config.json. Replace its files, or choose another.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"“{name}” has no vocabulary. Add its tokenizer files, or choose another encoder.")
    if tokenizer.pad_token_id is None or not _is_bidirectional(model):
        raise UserError(f"“{name}” is not a text encoder. Choose a model like BERT or RoBERTa.")
    position_count = _count_usable_positions(model)
    if position_count:
        # Many tokenizers declare no limit, or one that ignores the position offset.
        tokenizer.model_max_length = min(tokenizer.model_max_length, position_count)
    return Encoder(model, tokenizer, compute_directory_fingerprint(directory))


def _count_usable_positions(model: PreTrainedModel) -> int | None:
    """Return the maximum token count of one input, or None if the model has no limit."""
    position_count: int = getattr(model.config, "max_position_embeddings", None) or 0
    if position_count <= 0:
        return None
    position_embeddings = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding_index: int | None = getattr(position_embeddings, "padding_idx", None)
    # RoBERTa and its derivatives number the positions from `padding_index` + 1.
    return position_count if padding_index is None else position_count - padding_index - 1


def _is_bidirectional(model: PreTrainedModel) -> bool:
    """In a causal model, the first token's vector does not depend on the second token."""
    if model.config.is_encoder_decoder or model.main_input_name != "input_ids" or model.config.sub_configs:
        return False
    with torch.no_grad():
        first_vector, second_vector = model(input_ids=torch.tensor([[5, 6], [5, 7]])).last_hidden_state[:, 0]
    return not torch.allclose(first_vector, second_vector, atol=1e-6)
