"""The TF-IDF baseline: logistic regression on word and character n-grams."""

import warnings
from itertools import takewhile
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from modeling.arrays import FloatArray, IndexArray
from modeling.data.text import clean_text
from modeling.progress import RunProgressCallback
from modeling.training.inputs import FitResult, Logits, Objective, TrainingData
from taxonomy.errors import UserError

# From this size up, n-grams that occur in only one item are dropped: they are most columns but little signal.
_SMALL_CORPUS_SIZE = 1000
_UNSEEN_CLASS_PROBABILITY = 1e-6
_INVERSE_REGULARIZATION = 10
_ITERATIONS_PER_EPOCH = 3


def fit_classifier(data: TrainingData, epochs: int, progress: RunProgressCallback) -> FitResult:
    progress(0.3, "Counting words and character n-grams")
    min_df = 1 if len(data.train_indices) < _SMALL_CORPUS_SIZE else 2
    vectorizer = make_union(
        # Emoji and punctuation marks count as words.
        TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True, min_df=min_df),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=min_df),
    )
    try:
        train_features = vectorizer.fit_transform(_join_texts(data, data.train_indices))
    except ValueError:
        raise UserError("The training texts have no words to learn from. Check which column holds the text.") from None

    progress(0.6, "Fitting the classifier")
    held_out_texts = _join_texts(data, data.dev_indices) + _join_texts(data, data.test_indices)
    held_out_features = vectorizer.transform(held_out_texts)
    main_objective = data.objectives[0]
    # With no shared encoder, an auxiliary task has an effect only if its own score is stored.
    scored_objectives = takewhile(
        lambda objective: objective.head_config.score_weights is not None, data.objectives[1:]
    )
    dynamics = None
    with threadpool_limits(1):  # The matrix products are too small to gain from threads.
        logits_by_head = [
            _predict_logits(train_features, objective, held_out_features, data.class_counts)
            for objective in (main_objective, *scored_objectives)
        ]
        if data.records_dynamics:
            dynamics = _compute_dynamics(train_features, main_objective.train_targets, epochs)
    dev_count = len(data.dev_indices)
    dev_logits = Logits([logits[:dev_count] for logits in logits_by_head])
    return FitResult(
        dev_logits=dev_logits,
        test_logits=Logits([logits[dev_count:] for logits in logits_by_head]),
        dev_scores=[main_objective.compute_dev_score(dev_logits.by_head[0])] if data.has_dev_labels else [],
        best_epoch=1,
        device="CPU",
        precision="fp64",
        versions={"scikit-learn": sklearn.__version__},
        dynamics=dynamics,
    )


def _predict_logits(
    train_features: Any, objective: Objective, held_out_features: Any, class_counts: FloatArray | None
) -> FloatArray:
    """Fit `objective`, and return the logits for `held_out_features` without the prior shift of any class weights."""
    is_rebalanced = class_counts is not None
    logits = _fit_and_predict_logits(train_features, objective.train_targets, held_out_features, is_rebalanced)
    if class_counts is not None:
        # Balanced class weights make the fitted prior uniform.
        log_prior: FloatArray = np.log(class_counts.clip(min=1) / class_counts.sum())
        return logits + log_prior
    if objective.head_config.logit_offsets is not None:
        return logits - objective.head_config.logit_offsets
    return logits


def _fit_and_predict_logits(
    train_features: Any, targets: FloatArray, held_out_features: Any, is_rebalanced: bool
) -> FloatArray:
    if targets.ndim > 2:
        # Label sets: fit a binary classifier for each label.
        log_odds = []
        for label_targets in targets.swapaxes(0, 1):
            binary_logits = _fit_and_predict_logits(train_features, label_targets, held_out_features, is_rebalanced)
            log_odds.append(binary_logits[:, 1] - binary_logits[:, 0])
        return np.column_stack(log_odds)
    # A soft target becomes one weighted sample for each class with a nonzero share.
    rows, classes = targets.nonzero()
    logits = np.full((held_out_features.shape[0], targets.shape[1]), np.log(_UNSEEN_CLASS_PROBABILITY))
    if len(set(classes)) < 2:
        logits[:, classes] = 0
        return logits
    classifier = LogisticRegression(
        C=_INVERSE_REGULARIZATION, class_weight="balanced" if is_rebalanced else None, max_iter=500
    )
    classifier.fit(train_features[rows], classes, sample_weight=targets[rows, classes])
    logits[:, classifier.classes_] = np.log(classifier.predict_proba(held_out_features).clip(min=1e-12))
    return logits


def _compute_dynamics(train_features: Any, targets: FloatArray, epochs: int) -> FloatArray:
    """Return `FitResult.dynamics`, counting `_ITERATIONS_PER_EPOCH` solver iterations as one epoch."""
    classifier = LogisticRegression(C=_INVERSE_REGULARIZATION, max_iter=_ITERATIONS_PER_EPOCH, warm_start=True)
    _, gold_classes = np.unique(targets.argmax(axis=1), return_inverse=True)
    dynamics_by_epoch = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(epochs):
            probabilities = classifier.fit(train_features, gold_classes).predict_proba(train_features)
            gold_probabilities = probabilities[np.arange(len(gold_classes)), gold_classes]
            is_correct = probabilities.argmax(axis=1) == gold_classes
            dynamics_by_epoch.append(np.column_stack([gold_probabilities, is_correct]))
    return np.stack(dynamics_by_epoch)


def _join_texts(data: TrainingData, indices: IndexArray) -> list[str]:
    return [" ".join(map(clean_text, data.texts[index])) for index in indices]
