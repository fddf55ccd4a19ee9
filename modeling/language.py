"""Detects a corpus whose script the presets' English encoders cannot read."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from modeling.plan import ExperimentConfig
from modeling.presets import MULTILINGUAL_ENCODER, PRESETS

_MAX_SAMPLE_SIZE = 500
_MAX_TEXT_LENGTH = 200
# Below one half, because links and user names are Latin in any language, and one ideograph equals several letters.
_MIN_NON_LATIN_SHARE = 0.3


def suggest_multilingual_encoder(config: ExperimentConfig, item_texts: Iterable[Sequence[str]]) -> str:
    """Return advice if `config` has a preset's encoder and the texts are not in Latin script, and otherwise ""."""
    if all(config.encoder != preset.training.encoder for preset in PRESETS.values()):
        return ""
    all_texts = list(item_texts)
    sampled_texts = all_texts[:: len(all_texts) // _MAX_SAMPLE_SIZE + 1]
    sample = "".join(text[:_MAX_TEXT_LENGTH] for texts in sampled_texts for text in texts)
    # NFKC maps full-width and mathematical letters to Latin ones.
    letter_counts = Counter(filter(str.isalpha, unicodedata.normalize("NFKC", sample)))
    non_latin_count = sum(
        count for letter, count in letter_counts.items() if not unicodedata.name(letter, "").startswith("LATIN")
    )
    if non_latin_count <= _MIN_NON_LATIN_SHARE * letter_counts.total():
        return ""
    return (
        f"Much of the text is not in Latin script, and {config.encoder} was trained on English. "
        f"Choose a multilingual encoder, such as {MULTILINGUAL_ENCODER}."
    )
