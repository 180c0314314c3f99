"""Giving every class a column, also those that the fitted model never saw."""

import numpy as np

from skactive._learn.boundary import scores_of, scores_pairs
from skactive._learn.fit import Model
from skactive._utils.rows import Rows, as_rows, n_rows

# How far below every other class an unseen one is put. Infinity would break scorers.
_UNSEEN_GAP = 1e3


def probabilities(model: Model, X: Rows, classes: np.ndarray) -> np.ndarray:
    return widened_probabilities(model.predict_proba(X), model.classes_, classes)


def widened_probabilities(chances: np.ndarray, seen: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the probabilities of the classes `seen`, with zeros for the other `classes`."""
    if len(seen) == len(classes):
        return chances
    padded = np.zeros((len(chances), len(classes)), dtype=chances.dtype)
    padded[:, np.searchsorted(classes, seen)] = chances
    return padded


def decisions(model: Model, X: Rows, classes: np.ndarray) -> np.ndarray:
    if len(model.classes_) == 1:
        seen = np.ones((n_rows(as_rows(X)), 1))
    elif len(model.classes_) == len(classes):
        return model.decision_function(X)
    else:
        seen = scores_of(model, X) if scores_pairs(model) else model.decision_function(X)
        seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
    padded = widened(seen, model.classes_, classes, _UNSEEN_GAP)
    return padded[:, 1] - padded[:, 0] if len(classes) == 2 else padded


def widened(scores: np.ndarray, seen: np.ndarray, classes: np.ndarray, gap: float) -> np.ndarray:
    """Return the scores of the classes `seen`, with the other `classes` `gap` below the lowest."""
    if len(seen) >= len(classes):
        return scores
    padded = np.repeat(scores.min(axis=1, keepdims=True) - gap, len(classes), axis=1)
    padded[:, np.searchsorted(classes, seen)] = scores
    return padded
