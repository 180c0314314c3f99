"""A model's scores for each row and class, by which the audits choose what to ask for."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from skactive._learn.fit import Model, learn
from skactive._learn.scores import class_scores, lead, leading_pair
from skactive._utils.chunks import map_chunks
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, n_rows, take


def ascending(scores: np.ndarray) -> np.ndarray:
    """Return a stable `argsort` at single precision, several times as fast as NumPy's own."""
    bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    # Read as integers, floats keep their order once the negative ones are mirrored.
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) << 32 | np.arange(len(scores))
    return np.sort(keys) & 0xFFFFFFFF


def leads(
    model: Model, classes: np.ndarray, X: Rows, rows: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """Return, for these rows, how far each of `classes` is ahead of the best other class."""
    return np.concatenate(list(map_chunks(partial(_leads, model, classes), X, rows, n_jobs=n_jobs)))


def _leads(model: Model, classes: np.ndarray, X: Rows) -> np.ndarray:
    scores = class_scores(model, X, classes).astype(np.float32)
    rows, (best, second) = np.arange(len(scores)), leading_pair(scores)
    ahead = scores - scores[rows, best][:, None]
    ahead[rows, best] = -ahead[rows, second]
    return ahead


class Evidence(NamedTuple):
    """How much speaks for each of the sorted `classes` at each row."""

    classes: np.ndarray
    scores: np.ndarray

    @classmethod
    def cross_fitted(
        cls,
        base: Model,
        X: Rows,
        rows: np.ndarray,
        labels: np.ndarray,
        n_jobs: int | None = None,
        n_folds: int = 4,
    ) -> Self:
        """Return the base's leads after learning `labels` for `rows`, each without its own row."""
        classes = np.unique(labels)
        # Rows without a label make a fold of their own, and so get a model of all `rows`.
        folds = np.full(n_rows(X), n_folds)
        folds[rows[np.argsort(labels, kind="stable")]] = np.arange(len(rows)) % n_folds
        ahead = np.empty((len(folds), len(classes)), dtype=np.float32)
        for fold in np.unique(folds):
            is_training, scored = folds[rows] != fold, np.flatnonzero(folds == fold)
            model = learn(base, Examples(take(X, rows[is_training]), labels[is_training]))
            ahead[scored] = leads(model, classes, X, scored, n_jobs)
        # Bases score on scales of their own, and a few wild scores must not set it.
        return cls(classes, np.arcsinh(ahead / (np.median(lead(ahead)) / 2 or 1)))

    def best(self) -> np.ndarray:
        """Return each row's likeliest class."""
        return self.classes[self.scores.argmax(axis=1)]

    def best_two(self) -> list[np.ndarray]:
        return [self.classes[columns] for columns in leading_pair(self.scores)]

    def of(self, labels: np.ndarray) -> np.ndarray:
        """Return each row's score for its entry of `labels`, and 0 for a class never seen."""
        columns = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
        scores = self.scores[np.arange(len(labels)), columns]
        return np.where(self.classes[columns] == labels, scores, 0)
