"""Classification heads, which map an encoder's first-token vector to logits.

This file is copied into model.zip, so it must not import from Dissensus. The names of the classes, and of their
parameters, buffers and submodules, are stored in head.safetensors: renaming one breaks saved models.
"""

from pathlib import Path
from typing import ClassVar

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, softsign


class Head(nn.Module):
    """A linear head. `width` is the input size, and `votes` is the training vote count by annotator index."""

    # Learning rates by attribute name, for parameters that would converge too slowly at the encoder's rate.
    learning_rate_overrides: ClassVar[dict[str, float]] = {}
    temperature: Tensor
    votes: Tensor

    def __init__(self, width: int, classes: int, votes: Tensor) -> None:
        super().__init__()
        self.width = width
        self.classes = classes
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("votes", votes)
        self.build_layers()

    def build_layers(self) -> None:
        self.linear = nn.Linear(self.width, self.classes)

    def forward(self, vectors: Tensor) -> Tensor:
        """Return the logits, from the text alone."""
        return linear(vectors, self.linear.weight, self.linear.bias)

    def compute_voter_logits(self, vectors: Tensor, voters: Tensor) -> Tensor:
        """Return the logits of each voter's answer, indexed by item, voter index and label."""
        raise NotImplementedError

    def probabilities(self, vectors: Tensor) -> Tensor:
        return (self.forward(vectors) / self.temperature).softmax(dim=-1)

    def save(self, path: Path) -> None:
        # A single key, because safetensors writes several in a nondeterministic order.
        metadata = {"head": f"{type(self).__name__} {self.width} {self.classes}"}
        save_file({name: values.cpu() for name, values in self.state_dict().items()}, path, metadata)

    def _average_over_annotators(self, logits: Tensor) -> Tensor:
        """Return the log of the annotators' mean probabilities, weighted by their training vote counts."""
        log_weights = (self.votes / self.votes.sum()).log()
        return (logits.log_softmax(dim=-1) + log_weights[:, None]).logsumexp(dim=1)


class Sets(Head):
    """A multi-label head, with an independent sigmoid for each label."""

    def probabilities(self, vectors: Tensor) -> Tensor:
        return (self.forward(vectors) / self.temperature).sigmoid()


class CrowdLayer(Head):
    """Rodrigues and Pereira (2018): a matrix for each annotator maps the model's probabilities to their logits."""

    learning_rate_overrides = {"matrices": 0.03}
    # An unscaled identity matrix caps every probability at 73%. With skewed labels, the model then only becomes
    # more confident in the most frequent label.
    _INITIAL_SCALE = 4

    def build_layers(self) -> None:
        super().build_layers()
        self.matrices = nn.Parameter(self._INITIAL_SCALE * torch.eye(self.classes).flatten().repeat(len(self.votes), 1))

    def compute_voter_logits(self, vectors: Tensor, voters: Tensor) -> Tensor:
        matrices = embedding(voters, self.matrices).view(*voters.shape, self.classes, self.classes)
        return torch.einsum("isak,ik->isa", matrices, self.forward(vectors).softmax(dim=-1))


class AnnotatorHeads(Head):
    """Davani et al. (2022). A shared head plus a residual for each annotator (`own`), so that few votes suffice."""

    def build_layers(self) -> None:
        super().build_layers()
        self.own = nn.Parameter(torch.zeros(len(self.votes), self.classes * (self.width + 1)))

    def forward(self, vectors: Tensor) -> Tensor:
        weights = self.own.view(len(self.votes), self.classes, -1)
        residual_logits = torch.einsum("akw,iw->iak", weights, _append_bias_feature(vectors))
        return self._average_over_annotators(super().forward(vectors)[:, None] + residual_logits)

    def compute_voter_logits(self, vectors: Tensor, voters: Tensor) -> Tensor:
        weights = embedding(voters, self.own).view(*voters.shape, self.classes, -1)
        return super().forward(vectors)[:, None] + torch.einsum("iskw,iw->isk", weights, _append_bias_feature(vectors))


class Disco(Head):
    """Weerasooriya et al. (2023). It predicts three distributions: the vote, the item's votes and the voter's."""

    learning_rate_overrides = dict.fromkeys(["item", "annotators", "mix", "encode", "decode"], 0.002)
    _ITEM_SIZE = 128
    _ANNOTATOR_SIZE = 64
    _HIDDEN_SIZE = 128

    def build_layers(self) -> None:
        self.item = nn.Linear(self.width, self._ITEM_SIZE, bias=False)
        uniform_noise = 2 * torch.rand(len(self.votes), self._ANNOTATOR_SIZE) - 1
        self.annotators = nn.Parameter(uniform_noise / len(self.votes) ** 0.5)
        self.mix = nn.Linear(self._ITEM_SIZE + self._ANNOTATOR_SIZE, self._HIDDEN_SIZE, bias=False)
        self.encode = nn.Linear(self._HIDDEN_SIZE, self._HIDDEN_SIZE, bias=False)
        self.decode = nn.Linear(self._HIDDEN_SIZE, 3 * self.classes, bias=False)
        self.dropout = nn.Dropout(0.5)

    def forward(self, vectors: Tensor) -> Tensor:
        return self._average_over_annotators(self._compute_logits(vectors, self.annotators[None])[..., : self.classes])

    def compute_voter_logits(self, vectors: Tensor, voters: Tensor) -> Tensor:
        return self._compute_logits(vectors, embedding(voters, self.annotators))

    def _compute_logits(self, vectors: Tensor, annotator_embeddings: Tensor) -> Tensor:
        # Equivalent to applying `mix` to the concatenated embeddings, without a copy for each item-annotator pair.
        item_weights, annotator_weights = self.mix.weight.tensor_split([self._ITEM_SIZE], dim=1)
        item_term = linear(softsign(self.item(vectors)), item_weights)[:, None]
        annotator_term = linear(softsign(annotator_embeddings), annotator_weights)
        hidden = self.dropout(softsign(item_term + annotator_term))
        return linear(self.dropout(softsign(self.encode(hidden) + hidden)), self.decode.weight)


def load_head(path: str | Path) -> Head:
    with safe_open(path, "pt") as file:
        class_name, width, classes = file.metadata()["head"].split()
    weights = load_file(path)
    head_classes: list[type[Head]] = [Head, *Head.__subclasses__()]
    head_class = next(candidate for candidate in head_classes if candidate.__name__ == class_name)
    head = head_class(int(width), int(classes), weights["votes"])
    head.load_state_dict(weights)
    return head.eval()


def _append_bias_feature(vectors: Tensor) -> Tensor:
    return nn.functional.pad(vectors, (0, 1), value=1)
