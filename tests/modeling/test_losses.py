"""Each loss and head, compared with an explicit calculation."""

# ruff: noqa: E402
from dataclasses import replace
from math import exp, log

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from torch import tensor

from modeling.data.annotators import NO_ANNOTATOR, AnnotatorIndex
from modeling.recipes.soft_labels import compute_cost_matrix
from modeling.setting import HeadConfig
from modeling.training import losses
from modeling.training.heads import AnnotatorHeads, CrowdLayer, Disco, Head, Sets, load_head
from modeling.training.losses import LossInputs
from tests.modeling.corpora import build_example, build_test_snapshot

LOGITS = tensor([[0.2, 0.8], [0.6, 0.4], [0.9, 0.1]]).log()
SOFT_INPUTS = LossInputs(tensor([[0.25, 0.75], [1, 0], [0, 0]]))


def sigmoid(value):
    return 1 / (1 + exp(-value))


def test_cross_entropy_accepts_soft_targets_and_skips_items_without_targets():
    expected = -(0.25 * log(0.2) + 0.75 * log(0.8) + log(0.6)) / 2
    assert losses.compute_cross_entropy_loss(LOGITS, SOFT_INPUTS).item() == pytest.approx(expected)
    assert losses.compute_cross_entropy_loss(LOGITS, LossInputs(SOFT_INPUTS.targets * 0)).item() == 0


def test_cross_entropy_has_the_gradient_of_kl_divergence():
    actual_logits, reference_logits = (LOGITS[:2].clone().requires_grad_() for _ in range(2))
    losses.compute_cross_entropy_loss(actual_logits, LossInputs(SOFT_INPUTS.targets[:2])).backward()
    torch.nn.functional.kl_div(
        reference_logits.log_softmax(1), SOFT_INPUTS.targets[:2], reduction="batchmean"
    ).backward()
    torch.testing.assert_close(actual_logits.grad, reference_logits.grad)


def test_inverse_kl_smooths_targets_by_one_percent():
    first = 0.2 * log(0.2 / 0.2525) + 0.8 * log(0.8 / 0.7475)
    second = 0.6 * log(0.6 / 0.995) + 0.4 * log(0.4 / 0.005)
    assert losses.compute_inverse_kl_loss(LOGITS, SOFT_INPUTS).item() == pytest.approx((first + second) / 2)


def test_cost_is_one_minus_the_pairwise_confusion_rate():
    # Of 3 + 6 vote pairs, 2 + 4 disagree.
    costs = compute_cost_matrix(
        build_test_snapshot(
            build_example("a", "train", 2, 1), build_example("b", "train", 2, 2), build_example("c", "train", 1)
        )
    )
    np.testing.assert_allclose(costs, [[1, 1 / 3], [1 / 3, 1]])
    inputs = LossInputs(tensor([[1.0, 0], [1, 0], [0, 0]]), tensor(costs).float())
    assert losses.compute_cost_sensitive_loss(LOGITS, inputs).item() == pytest.approx(-(log(0.2) / 3 + log(0.6)) / 2)


def test_class_weights_are_n_over_k_times_the_class_size_and_the_loss_divides_by_their_sum():
    train = [
        build_example("a", "train", no=1),
        build_example("b", "train", yes=1),
        build_example("c", "train", no=1),
        build_example("d", "train", no=1),
    ]
    targets = HeadConfig.from_final_labels(("no", "yes")).apply_class_weights(train).build_targets(train[:2])
    np.testing.assert_allclose(targets, [[2 / 3, 0], [0, 2]])
    expected = -(2 / 3 * log(0.2) + 2 * log(0.4)) / (2 / 3 + 2)
    assert losses.compute_cross_entropy_loss(LOGITS[:2], LossInputs(tensor(targets).float())).item() == pytest.approx(
        expected
    )


def test_multilabel_loss_sums_weighted_binary_losses():
    sets = {"p": ("a", "b"), "q": ("a",), "r": ("b",), "s": ("a",), "unknown": ()}
    train = [build_example(key, "train") for key in sets]
    targets = (
        HeadConfig.from_sets(["a", "b"], lambda example: sets[example.key])
        .apply_class_weights(train)
        .build_targets(train)
    )
    logits = tensor([[1.0, -1], [0, 2], [9, 9]])
    loss_a = -(2 / 3 * log(sigmoid(1)) + 2 * log(0.5)) / (2 / 3 + 2)
    loss_b = -(log(sigmoid(-1)) + log(sigmoid(2))) / 2
    assert losses.compute_multilabel_loss(
        logits, LossInputs(tensor(targets[[0, 2, 4]]).float())
    ).item() == pytest.approx(loss_a + loss_b)


def build_scalar_head(head_class, votes=(1.0, 3.0)):
    """Return a head of width 1 whose linear layer maps x to the logits (0, x)."""
    head = head_class(1, 2, tensor(votes))
    head.linear.weight.data = tensor([[0.0], [1]])
    head.linear.bias.data = tensor([0.0, 0])
    return head


def test_crowd_layer_multiplies_probabilities_and_is_dropped_for_prediction():
    head = build_scalar_head(CrowdLayer)
    vector = tensor([[log(4)]])
    head.matrices.data[1] = tensor([0.0, 2, 1, 3])
    torch.testing.assert_close(head.compute_voter_logits(vector, tensor([[0, 1]])), tensor([[[0.8, 3.2], [1.6, 2.6]]]))
    torch.testing.assert_close(head.probabilities(vector), tensor([[0.2, 0.8]]))


def test_annotator_heads_are_weighted_by_vote_count():
    head = build_scalar_head(AnnotatorHeads)
    vector = tensor([[2.0]])
    head.own.data[1] = tensor([0.0, 0, -1, -1])
    torch.testing.assert_close(head.compute_voter_logits(vector, tensor([[1, 0]])), tensor([[[0.0, -1], [0, 2]]]))
    assert head.probabilities(vector)[0, 1].item() == pytest.approx(0.25 * sigmoid(2) + 0.75 * sigmoid(-1))


def test_disco_matches_concatenated_item_and_annotator_embeddings():
    torch.manual_seed(0)
    head = Disco(3, 2, tensor([1.0, 1.0])).eval()
    vector = tensor([[0.5, -1, 2]])
    weights = {name: values.detach().numpy() for name, values in head.named_parameters()}

    def softsign(values):
        return values / (1 + abs(values))

    def compute_expected_logits(annotator):
        embeddings = np.concatenate([weights["item.weight"] @ vector[0].numpy(), weights["annotators"][annotator]])
        hidden = softsign(weights["mix.weight"] @ softsign(embeddings))
        return weights["decode.weight"] @ softsign(weights["encode.weight"] @ hidden + hidden)

    expected_logits = [compute_expected_logits(annotator) for annotator in (0, 1)]
    actual_logits = head.compute_voter_logits(vector, tensor([[1, 0]])).detach()[0]
    np.testing.assert_allclose(actual_logits, expected_logits[::-1], atol=1e-6)
    mean = np.mean([sigmoid(logits[1] - logits[0]) for logits in expected_logits])
    assert head.probabilities(vector)[0, 1].item() == pytest.approx(mean)


def test_disco_loss_adds_item_and_annotator_divergences():
    logits = tensor([[[0.2, 0.8, 0.4, 0.6, 0.5, 0.5], [0.3, 0.7, 0.5, 0.5, 0.9, 0.1], [0.5] * 6]]).log()
    inputs = LossInputs(tensor([[[0.0, 1], [1, 0], [0, 0]]]), tensor([[1.0, 3], [5, 0]]), tensor([[0, 1, 0]]))
    first = -log(0.8) + 0.5 * log(0.5 / 0.4) + 0.5 * log(0.5 / 0.6) + 0.25 * log(0.5) + 0.75 * log(1.5)
    second = -log(0.3) + 0 + log(1 / 0.9)
    assert losses.compute_disco_loss(logits, inputs).item() == pytest.approx((first + second) / 2)


def test_rare_annotators_share_an_index_and_unknown_annotators_have_none():
    train = [
        replace(build_example("", "train"), voters={"often": "yes", f"once {number}": "no"}) for number in range(20)
    ]
    annotators = AnnotatorIndex(train, ("no", "yes"))
    test = [
        replace(build_example("", "test"), voters=voters)
        for voters in ({"once 3": "no", "new": "yes"}, {"often": "no"})
    ]
    assert annotators.label_counts.tolist() == [[0, 20], [20, 0]]
    assert annotators.encode_voters(test).tolist() == [[NO_ANNOTATOR, 1], [0, NO_ANNOTATOR]]
    assert annotators.encode_answers(test).tolist() == [[[0, 1], [1, 0]], [[1, 0], [0, 0]]]


@pytest.mark.parametrize("head_class", [Head, Sets, CrowdLayer, AnnotatorHeads, Disco])
def test_saved_head_gives_the_same_probabilities(head_class, tmp_path):
    head = head_class(4, 3, tensor([2.0, 5.0])).eval()
    vectors = torch.randn(2, 4)
    for weights in head.parameters():
        weights.data += torch.randn_like(weights)
    head.temperature.fill_(2)
    head.save(tmp_path / "head")
    assert torch.equal(load_head(tmp_path / "head").probabilities(vectors), head.probabilities(vectors))
