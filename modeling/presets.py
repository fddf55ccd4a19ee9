"""Presets set the encoder, the epochs and the optimiser, never the loss or the training items."""

from dataclasses import dataclass

from modeling.config import TrainingConfig

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT_BASE = "google-bert/bert-base-uncased"
ROBERTA_LARGE = "FacebookAI/roberta-large"
MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
DEFAULT_PRESET = "quick"


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    seeds: int
    training: TrainingConfig
    average_seeds: bool = False


PRESETS = {
    "quick": Preset(
        "Quick",
        "MiniLM, 1 seed, 2 epochs. Minutes on a laptop.",
        seeds=1,
        training=TrainingConfig(encoder=MINILM, epochs=2, frozen_share=0.5),
    ),
    "standard": Preset(
        "Standard",
        "BERT-base, 5 seeds, 2 epochs. Enough seeds to test significance.",
        seeds=5,
        training=TrainingConfig(encoder=BERT_BASE, epochs=2, frozen_share=0.5),
    ),
    "best": Preset(
        "Best",
        "RoBERTa-large, the average of 2 seeds, 2 epochs. The highest scores. Slow on a CPU.",
        seeds=2,
        training=TrainingConfig(encoder=ROBERTA_LARGE, epochs=2, frozen_share=0.5, learning_rate=4e-5),
        average_seeds=True,
    ),
    "paper": Preset(
        "Paper",
        "BERT-base, 20 seeds, 10 epochs, trained as Sandri et al. did. For a GPU.",
        seeds=20,
        training=TrainingConfig(encoder=BERT_BASE, epochs=10, optimiser="machamp"),
    ),
}
