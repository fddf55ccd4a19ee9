"""Vote aggregation: a label for each item, and a competence for each annotator.

Dawid–Skene and MACE assume that each item has one true label, so a consistent minority looks incompetent.
"""

from collections.abc import Callable, Sized
from typing import NamedTuple, Protocol

import numpy as np

from modeling.arrays import FloatArray, IntArray

EPSILON = 1e-10
# The parameters of MACE's Beta prior on competence and Dirichlet prior on guessing strategies.
_MACE_COMPETENCE_PRIOR = 0.5
_MACE_STRATEGY_PRIOR = 10
# With more distinct answers, Dawid–Skene takes an item's true answer to be one of those that it received. Weighing
# every answer for every item is quadratic on a set layer, where most answers occur once.
MAX_DAWID_SKENE_ANSWERS = 1000
_BLOCK_CELL_COUNT = 2**19
_TIE_TOLERANCE = 1e-12
_MAX_EXPONENT = 600


class IndexedVotes(Protocol):
    """Parallel arrays with an entry for each vote. Items, annotators and answers are numbered from 0."""

    @property
    def item_index(self) -> IntArray: ...
    @property
    def annotator(self) -> IntArray: ...
    @property
    def answer(self) -> IntArray: ...
    @property
    def answers(self) -> Sized: ...


class AggregationResult(NamedTuple):
    # Each item's answer, or −1 for a tie.
    labels: IntArray
    competence: FloatArray


class _VoteIndex:
    """Indexes only the combinations that occur, so that memory is linear in the number of votes.

    A cell is an annotator and an answer that they gave. A candidate is an item and an answer that it received.
    """

    def __init__(self, ratings: IndexedVotes) -> None:
        self.answer_count = len(ratings.answers)
        self.annotator_count = int(ratings.annotator.max()) + 1
        self.item_count = int(ratings.item_index.max()) + 1
        self.item_index = ratings.item_index
        self.annotator = ratings.annotator
        self.answer = ratings.answer
        self.cell_annotator, self.cell_answer, self.cell_index = self._index_pairs(self.annotator)
        self.candidate_item, self.candidate_answer, self.candidate_index = self._index_pairs(self.item_index)
        self.candidate_counts = np.bincount(self.candidate_item)
        self.vote_counts = np.bincount(self.cell_index).astype(float)
        self.vote_shares = self.normalize_by_item(np.bincount(self.candidate_index).astype(float))

    def _index_pairs(self, owners: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the owner and the answer of each distinct pair, in ascending order, and each vote's pair."""
        keys, pair_index = np.unique(owners * self.answer_count + self.answer, return_inverse=True)
        return keys // self.answer_count, keys % self.answer_count, pair_index

    def sum_cells_by_annotator(self, weights: FloatArray) -> FloatArray:
        return np.bincount(self.cell_annotator, weights).astype(float, copy=False)

    def normalize_by_item(self, weights: FloatArray) -> FloatArray:
        return weights / np.bincount(self.candidate_item, weights)[self.candidate_item]

    def compute_item_maxima(self, scores: FloatArray) -> FloatArray:
        maxima = np.full(self.item_count, -np.inf)
        np.maximum.at(maxima, self.candidate_item, scores)
        return maxima

    def find_labels(self, posterior: FloatArray) -> IntArray:
        """`posterior` has an entry per candidate."""
        is_max = posterior >= self.compute_item_maxima(posterior)[self.candidate_item] - _TIE_TOLERANCE
        labels = np.full(self.item_count, -1)
        labels[self.candidate_item[is_max]] = self.candidate_answer[is_max]
        return np.where(np.bincount(self.candidate_item, is_max) == 1, labels, -1)

    def compute_expected_accuracy(self, vote_probabilities: FloatArray) -> FloatArray:
        """`vote_probabilities` is the probability that each vote is correct."""
        return np.bincount(self.annotator, vote_probabilities) / np.maximum(np.bincount(self.annotator), 1)


def aggregate_by_majority(ratings: IndexedVotes) -> AggregationResult:
    """Competence is the share of an annotator's votes that match the majority. An n-way tie counts 1/n."""
    votes = _VoteIndex(ratings)
    is_winner = votes.vote_shares == votes.compute_item_maxima(votes.vote_shares)[votes.candidate_item]
    winner_shares = votes.normalize_by_item(is_winner.astype(float))
    competence = votes.compute_expected_accuracy(winner_shares[votes.candidate_index])
    return AggregationResult(votes.find_labels(votes.vote_shares), competence)


def aggregate_by_dawid_skene(
    ratings: IndexedVotes, iterations: int = 100, tolerance: float = 1e-5, pseudo_count: float = 0.1
) -> AggregationResult:
    """Dawid and Skene (1979). Competence is the expected share of an annotator's votes that are correct.

    `pseudo_count` smooths the confusion matrices, so that an annotator with few votes has a nonzero error rate.
    """
    votes = _VoteIndex(ratings)
    model_class = _DawidSkene if votes.answer_count <= MAX_DAWID_SKENE_ANSWERS else _CandidateDawidSkene
    model = model_class(votes, max(pseudo_count, EPSILON))
    previous_log_likelihood = -np.inf
    for _ in range(iterations):
        log_likelihood = model.update_posterior()
        if abs(log_likelihood - previous_log_likelihood) < tolerance * len(votes.item_index):
            break
        previous_log_likelihood = log_likelihood
    return model.build_result()


class _DawidSkene:
    """Computes only the observed cells of the confusion matrices, for a block of true answers at a time."""

    def __init__(self, votes: _VoteIndex, pseudo_count: float) -> None:
        # Imported lazily, because every process imports this module.
        from scipy.sparse import csr_array, hstack

        self.votes = votes
        self.pseudo_count = pseudo_count
        ones = np.ones(len(votes.item_index))
        # A cell with one vote holds its item's posterior, so all such cells of an item are computed as one.
        is_single = votes.vote_counts[votes.cell_index] == 1
        cell_keys = np.where(is_single, votes.item_index, votes.item_count + votes.cell_index)
        item_cells = csr_array((ones, (votes.item_index, np.unique(cell_keys, return_inverse=True)[1])))
        item_annotators = csr_array((ones, (votes.item_index, votes.annotator)))
        self.cell_count: int = item_cells.shape[1]
        # A vote's probability is its cell's count divided by its annotator's total. Cells come first, then annotators.
        self.count_weights = hstack([item_cells.sign(), item_annotators]).T.tocsr()
        self.score_weights = hstack([item_cells, -item_annotators]).tocsr()
        self.posterior = np.zeros((votes.answer_count, votes.item_count))
        self.posterior[votes.candidate_answer, votes.candidate_item] = votes.vote_shares

    def update_posterior(self) -> float:
        """Run one EM iteration, and return the log-likelihood."""
        posterior = self.posterior
        cell_count = self.cell_count
        log_prior = np.log(np.maximum(posterior.mean(axis=1, keepdims=True), EPSILON))
        block_size = max(_BLOCK_CELL_COUNT // cell_count, 1)
        for start in range(0, len(posterior), block_size):
            block = slice(start, start + block_size)
            counts = self.count_weights @ posterior[block].T
            counts[:cell_count] += self.pseudo_count
            counts[cell_count:] += self.pseudo_count * len(posterior)
            # The block's scores depend only on its own rows, so they can replace them.
            np.add((self.score_weights @ np.log(counts, out=counts)).T, log_prior[block], out=posterior[block])
        max_scores = posterior.max(axis=0)
        posterior -= max_scores
        totals = np.exp(posterior, out=posterior).sum(axis=0)
        posterior /= totals
        return float((max_scores + np.log(totals)).sum())

    def build_result(self) -> AggregationResult:
        is_max = self.posterior >= self.posterior.max(axis=0) - _TIE_TOLERANCE
        labels = np.where(is_max.sum(axis=0) == 1, is_max.argmax(axis=0), -1)
        vote_probabilities = self.posterior[self.votes.answer, self.votes.item_index]
        return AggregationResult(labels, self.votes.compute_expected_accuracy(vote_probabilities))


class _CandidateDawidSkene:
    """Dawid–Skene with a posterior over each item's candidates only."""

    def __init__(self, votes: _VoteIndex, pseudo_count: float) -> None:
        self.votes = votes
        self.pseudo_count = pseudo_count
        self.posterior = votes.vote_shares
        # A term is a vote and one of its item's candidates, as the true answer.
        term_counts = votes.candidate_counts[votes.item_index]
        term_votes = np.repeat(np.arange(len(term_counts)), term_counts)
        offsets = votes.candidate_counts.cumsum()[votes.item_index] - term_counts.cumsum()
        self.term_candidates = np.arange(len(term_votes)) + offsets[term_votes]
        true_answers = votes.candidate_answer[self.term_candidates]
        self.term_cells, self.term_annotators = (
            np.unique(owners[term_votes] * votes.answer_count + true_answers, return_inverse=True)[1]
            for owners in (votes.cell_index, votes.annotator)
        )

    def update_posterior(self) -> float:
        votes = self.votes
        weights = self.posterior[self.term_candidates]
        counts = np.bincount(self.term_cells, weights) + self.pseudo_count
        totals = np.bincount(self.term_annotators, weights) + self.pseudo_count * votes.answer_count
        prior = np.maximum(np.bincount(votes.candidate_answer, self.posterior) / votes.item_count, EPSILON)
        scores = np.bincount(self.term_candidates, np.log(counts[self.term_cells] / totals[self.term_annotators]))
        log_scores: FloatArray = np.log(prior[votes.candidate_answer]) + scores
        self.posterior, log_likelihood = _compute_posterior(votes, log_scores, has_other_answers=False)
        return log_likelihood

    def build_result(self) -> AggregationResult:
        competence = self.votes.compute_expected_accuracy(self.posterior[self.votes.candidate_index])
        return AggregationResult(self.votes.find_labels(self.posterior), competence)


def aggregate_by_mace(ratings: IndexedVotes, restarts: int = 10, iterations: int = 50) -> AggregationResult:
    """Hovy et al. (2013), by variational Bayes. Competence is the probability that an annotator does not guess."""
    votes = _VoteIndex(ratings)
    generator = np.random.default_rng(0)
    fits = (_fit_mace(votes, generator, iterations) for _ in range(restarts))
    _, best_result = max(fits, key=lambda fit: fit[0])
    return best_result


def _fit_mace(votes: _VoteIndex, generator: np.random.Generator, iterations: int) -> tuple[float, AggregationResult]:
    """Return the log-likelihood and the result of one random restart."""
    # Imported lazily, because every process imports this module.
    from scipy.special import digamma

    # Each annotator's probabilities of knowing and of guessing, and each cell's probability as a guess.
    mixture = 1 + 0.5 * generator.random((votes.annotator_count, 2))
    mixture /= mixture.sum(axis=1, keepdims=True)
    strategy = _draw_strategies(votes, generator)
    cell_counts = np.bincount(votes.cell_annotator)
    annotator_vote_counts = votes.sum_cells_by_annotator(votes.vote_counts)
    for iteration in range(iterations + 1):
        # A vote has its guess probability under any true answer, plus `mixture[:, 0]` if it is the true answer.
        odds = (mixture[:, 0] / mixture[:, 1]).repeat(cell_counts) / strategy
        scores = np.bincount(votes.candidate_index, np.log(1 + odds).take(votes.cell_index)).astype(float, copy=False)
        posterior, log_likelihood = _compute_posterior(votes, scores, has_other_answers=True)
        if iteration == iterations:
            break
        # The expected number of votes that are not guesses, by cell.
        informed_counts = np.bincount(votes.cell_index, posterior.take(votes.candidate_index)) * odds / (1 + odds)
        informed_totals = votes.sum_cells_by_annotator(informed_counts)
        guess_totals = annotator_vote_counts - informed_totals
        mixture_counts = np.stack([informed_totals, guess_totals], axis=1) + _MACE_COMPETENCE_PRIOR
        mixture = np.exp(digamma(mixture_counts) - digamma(mixture_counts.sum(axis=1, keepdims=True)))
        strategy = _compute_exp_digamma(votes.vote_counts - informed_counts + _MACE_STRATEGY_PRIOR)
        strategy /= _compute_exp_digamma(guess_totals + _MACE_STRATEGY_PRIOR * votes.answer_count).repeat(cell_counts)
    log_likelihood += float(votes.vote_counts @ np.log(mixture[votes.cell_annotator, 1] * strategy))
    return log_likelihood, AggregationResult(votes.find_labels(posterior), mixture[:, 0] / mixture.sum(axis=1))


def _draw_strategies(votes: _VoteIndex, generator: np.random.Generator) -> FloatArray:
    """Draw each annotator's distribution over all answers, and return its value for each cell."""
    strategy = np.empty(len(votes.cell_answer))
    block_size = max(_BLOCK_CELL_COUNT // votes.answer_count, 1)
    for start in range(0, votes.annotator_count, block_size):
        draws = generator.random((min(block_size, votes.annotator_count - start), votes.answer_count))
        cells = slice(*np.searchsorted(votes.cell_annotator, [start, start + block_size]))
        rows = votes.cell_annotator[cells] - start
        totals = votes.answer_count + 0.5 * draws.sum(axis=1)
        strategy[cells] = (1 + 0.5 * draws[rows, votes.cell_answer[cells]]) / totals[rows]
    return strategy


AGGREGATION_METHODS: dict[str, Callable[[IndexedVotes], AggregationResult]] = {
    "majority": aggregate_by_majority,
    "dawid_skene": aggregate_by_dawid_skene,
    "mace": aggregate_by_mace,
}
AGGREGATION_TITLES = {"majority": "Majority vote", "dawid_skene": "Dawid–Skene", "mace": "MACE"}


def _compute_posterior(votes: _VoteIndex, scores: FloatArray, has_other_answers: bool) -> tuple[FloatArray, float]:
    """Return the softmax by item of the candidates' `scores`, and the total log-likelihood.

    With `has_other_answers`, each answer that an item did not receive has the score 0.
    """
    # Subtracting each item's maximum prevents overflow, which only many votes on one item can cause.
    offsets: FloatArray | float = 0.0
    if np.abs(scores).max() > _MAX_EXPONENT:
        offsets = votes.compute_item_maxima(scores)
        scores = scores - offsets[votes.candidate_item]
    weights = np.exp(scores)
    totals = np.bincount(votes.candidate_item, weights).astype(float, copy=False)
    if has_other_answers:
        totals += (votes.answer_count - votes.candidate_counts) * np.exp(-offsets)
    return weights / totals.take(votes.candidate_item), float((offsets + np.log(totals)).sum())


def _compute_exp_digamma(values: FloatArray) -> FloatArray:
    """Return exp(ψ(`values`)) by its asymptotic series, whose relative error is below 1e-11 from 10 on."""
    shifted = values - 0.5
    inverse_squares = 1 / (shifted * shifted)
    series = inverse_squares * (-5509121 / 1393459200)
    for coefficient in (10313 / 2903040, -37 / 5760, 1 / 24):
        series += coefficient
        series *= inverse_squares
    return shifted * (1 + series)
