"""A model of which labels are wrong, learnt from the answers. It affects the cost only."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from skactive._learn.fit import Model
from skactive._utils.rows import Rows
from skactive.audit._reader import Reader
from skactive.audit._scores import CrossFitted

# Before any answer, each of these adds this much to the log odds that a label is right: being
# suggested, one standard deviation of confidence, and a typical lead in the base's scores.
_PRIOR_WEIGHT = 1.0
# The spread of that prior. The classes, which may be many, are held closer to no effect.
_PRIOR_SPREAD = 2.0
_CLASS_SPREAD = 0.35
_FEWEST_ROWS_TO_FIT = 20


class SuggestedLabels(NamedTuple):
    """A label for each row, which is a mere filler where not `present`; and its confidence."""

    labels: np.ndarray
    present: np.ndarray
    confidence: np.ndarray


def rank_scores(confidence: np.ndarray) -> np.ndarray:
    """Return the ranks of confidences, scaled to mean 0 and deviation 1. NaN gives 0."""
    is_given = ~np.isnan(confidence)
    scores = np.zeros(len(confidence))
    scores[is_given] = (rankdata(confidence[is_given]) / (is_given.sum() + 1) - 0.5) * np.sqrt(12)
    return scores


class ErrorModel:
    """A logistic model of whether a label is right for a row, fitted to `answers` for `rows`."""

    def __init__(
        self,
        suggestions: SuggestedLabels,
        cross_fitted: Sequence[CrossFitted],
        rows: np.ndarray,
        answers: np.ndarray,
    ) -> None:
        self._suggestions, self._cross_fitted = suggestions, cross_fitted
        _, self._codes, self._counts = np.unique(
            suggestions.labels, return_inverse=True, return_counts=True
        )
        self._candidates = np.stack(
            [suggestions.labels, *(each.predicted for each in cross_fitted)]
        )
        features, is_right = [], []
        for at, labels in enumerate(self._candidates):
            is_new = (labels[rows] != self._candidates[:at, rows]).all(axis=0)
            (shared, by_class), taken = self._features(labels), rows[is_new]
            features.append(sparse.hstack([sparse.csr_array(shared[taken]), by_class[taken]]))
            is_right.append((labels[rows] == answers)[is_new])
        sizes = [2, 2 + len(cross_fitted), 1 + len(self._counts)]
        prior = np.repeat([0, _PRIOR_WEIGHT, 0], sizes)
        spread = np.repeat([_PRIOR_SPREAD, _PRIOR_SPREAD, _CLASS_SPREAD], sizes)
        stacked = sparse.csr_array(sparse.vstack(features))  # SciPy 1.11 stacks them into a matrix
        self._weights = _fit(stacked, np.concatenate(is_right), prior, spread)

    def chances_of_error(self, labels: np.ndarray) -> np.ndarray:
        shared, by_class = self._features(labels)
        shared_weights, class_weights = np.split(self._weights, [shared.shape[1]])
        return expit(-shared @ shared_weights - by_class @ class_weights)

    def best_labels(self) -> np.ndarray:
        best = np.argmin([self.chances_of_error(labels) for labels in self._candidates], axis=0)
        return np.choose(best, self._candidates)

    def _features(self, labels: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        suggested, present, confidence = self._suggestions
        side = np.where(labels == suggested, 1.0, -1.0) * present
        leads = [each.lead(labels) for each in self._cross_fitted]
        # A class that is suggested more often than the others may be the model's catch-all.
        overuse = np.log(self._counts / self._counts.mean())[self._codes]
        shared = [present, ~present, side, side * confidence, *leads, side * overuse]
        by_class = sparse.csr_array((side, self._codes, np.arange(len(side) + 1)))
        return np.column_stack(shared), by_class


class ErrorModelTrainer(NamedTuple):
    """Fits an error model to the rows that were read.

    It leaves out the rows in `is_given`, since the suggestions were made knowing their answers.
    """

    suggestions: SuggestedLabels
    is_given: np.ndarray
    base: Model | None
    X: Rows
    cross_fitted: Sequence[CrossFitted] = ()
    n_jobs: int | None = None

    def __call__(self, reader: Reader) -> ErrorModel:
        rows, labels = reader.labelled()
        labels = labels if len(rows) else self.suggestions.labels[:0]
        is_new, cross_fitted = ~self.is_given[rows], list(self.cross_fitted)
        if self.base is not None and is_new.any() and len(rows) >= _FEWEST_ROWS_TO_FIT:
            cross_fitted.append(CrossFitted(self.base, self.X, rows, labels, self.n_jobs))
        return ErrorModel(self.suggestions, cross_fitted, rows[is_new], labels[is_new])


def _fit(
    features: sparse.csr_array, is_right: np.ndarray, prior: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """Return the likeliest weights. LogisticRegression would centre their prior on zero."""
    transposed = features.T
    # Steps in proportion to each weight's uncertainty speed up the optimiser.
    step = (np.ravel(transposed.power(2).sum(axis=1)) / 5 + spread**-2) ** -0.5

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, surprise = features @ (prior + step * steps), step * steps / spread
        value = np.logaddexp(0, log_odds).sum() - log_odds @ is_right + surprise @ surprise / 2
        return value, step * (transposed @ (expit(log_odds) - is_right) + surprise / spread)

    start = np.zeros(len(prior))
    return prior + step * minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x
