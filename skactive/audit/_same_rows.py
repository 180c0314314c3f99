"""Telling whether X holds the rows that a learner was fitted on.

The learner keeps the fingerprints of a few of them. Where a step has transformed the rows anew,
those differ, and only the predictions can tell.
"""

from typing import Any

import numpy as np

from skactive._learn.predict import predict_all
from skactive._utils.fingerprints import fingerprints
from skactive._utils.rows import Rows, n_rows, take

# Not 0, because a step such as TargetEncoder transforms the same rows differently in fit.
_MOST_CHANGED_PREDICTIONS = 0.1
_ADVICE = "Pass the rows that it was fitted on, in the same order."


def check_is_pool(learner: Any, X: Rows) -> None:
    """Refuse an X that is not the learner's pool, as far as that shows."""
    if n_rows(X) != len(learner.transduction_):
        raise ValueError(
            f"X has {n_rows(X)} rows, the learner {len(learner.transduction_)}. {_ADVICE}"
        )
    if _has_same_fingerprints(learner, X):
        return
    predicted = predict_all(learner, X, learner.n_jobs)
    n_changed, n_tolerated = _changed_predictions(learner, predicted)
    if n_changed <= n_tolerated:
        return
    # A base that predicts at random says nothing about X.
    if np.array_equal(predicted, predict_all(learner, X, learner.n_jobs)):
        raise ValueError(
            f"The learner's predictions on X differ from its transduction_ in {n_changed} rows. "
            + _ADVICE
        )


def is_pool(learner: Any, X: Rows, predicted: np.ndarray, is_transformed: bool) -> bool:
    """Return whether X is the learner's pool, and not new rows.

    In doubt they are new, since the pool's labels on other rows would falsify the figures.
    """
    if n_rows(X) != len(learner.transduction_) or not learner._marks:
        return False
    if _has_same_fingerprints(learner, X):
        return True
    if not is_transformed:
        return False
    # A step's transform can differ from its fit_transform in the last digits, as PCA's does.
    n_changed, n_tolerated = _changed_predictions(learner, predicted)
    return n_changed == 0 and n_tolerated >= 1


def _has_same_fingerprints(learner: Any, X: Rows) -> bool:
    """Return whether the marked rows are unchanged. Refuse X if they stand elsewhere in it."""
    marks = fingerprints(take(X, np.fromiter(learner._marks, dtype=np.intp)))
    if marks and None not in marks and marks == list(learner._marks.values()):
        return True
    if learner._has_moved_rows(X):
        raise ValueError(f"X holds the learner's rows in other places. {_ADVICE}")
    return False


def _changed_predictions(learner: Any, predicted: np.ndarray) -> tuple[int, float]:
    """Return how many predictions differ from the learner's, and how many may on the same rows.

    With tags, a prediction is a row of a matrix.
    """
    is_predicted = learner.label_source_ == "predicted"
    before, now = learner.transduction_[is_predicted], predicted[is_predicted]
    is_changed = before != now
    if before.ndim == 2:
        before, is_changed = np.unique(before, axis=0, return_inverse=True)[1], is_changed.any(1)
    # When one class dominates, even a shuffle changes few predictions.
    counts = np.unique(before, return_counts=True)[1]
    by_shuffling = 1 - np.sum((counts / counts.sum()) ** 2)
    n_tolerated = min(_MOST_CHANGED_PREDICTIONS, by_shuffling / 2) * counts.sum()
    return int(is_changed.sum()), n_tolerated
