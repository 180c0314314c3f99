"""What an audit examines: a fitted learner's labels, and which of them nobody has checked."""

from typing import Any, NamedTuple

import numpy as np

from skactive._learn.adapt import adapted
from skactive._learn.fit import Model, seeded
from skactive._learn.predict import predict_all
from skactive._run.answers import Answers
from skactive._unwrap import fitted_learner
from skactive._utils.fingerprints import fingerprints
from skactive._utils.rows import Rows, n_rows, take
from skactive.audit._scores import leads

# Not 0, because a step such as TargetEncoder transforms the same rows differently in fit.
_MOST_CHANGED_PREDICTIONS = 0.1


class AuditedPool(NamedTuple):
    """A fitted learner, its rows, its labels for them, and the way to ask for more.

    `is_given` are the rows for which the learner had a label, or asked for one. An answer that it
    did not learn from is in `answers` alone, and not in `labels`. So an audit that is started again
    starts from the same place.
    """

    learner: Any
    X: Rows
    answers: Answers
    is_given: np.ndarray
    labels: np.ndarray

    def confidence(self) -> np.ndarray:
        """Return how far each row's label is ahead of the other classes."""
        learner, rows = self.learner, np.arange(len(self.labels))
        ahead = leads(learner.estimator_, learner.classes_, self.X, rows, learner.n_jobs)
        return ahead[rows, np.searchsorted(learner.classes_, self.labels)]

    def base(self, rng: np.random.Generator) -> Model:
        """Return the learner's base, ready to be fitted again."""
        return adapted(seeded(self.learner._base(), int(rng.integers(2**31 - 1))), self.X)


def read_audited(estimator: Any, X: Any, y: Any, sample_id: Any, caller: str) -> AuditedPool:
    learner, X = fitted_learner(estimator, X)
    labels, source = learner._unaudited()
    was_told = np.isin(source, ("known", "queried"))
    _check_same_rows(learner, X, labels, ~was_told)
    answers = Answers.of(learner, X, y, sample_id, caller)

    is_given = was_told.copy()
    is_given[learner.queried_indices_] = True
    # The store and y are a later word than what the learner was told.
    is_standing = is_given & answers.is_open
    is_standing[answers.withdrawn] = False
    answers.know(np.flatnonzero(is_standing & was_told), labels[is_standing & was_told])
    answers.is_skipped[is_standing & ~was_told] = True
    return AuditedPool(learner, X, answers, is_given, labels)


def read_any_rows(estimator: Any, X: Any, y: Any, sample_id: Any, caller: str) -> AuditedPool:
    """Read the learner's pool or, if X is not that, new rows, none of which it was given."""
    learner, X = fitted_learner(estimator, X)
    if _seems_to_be_pool(learner, X):
        return read_audited(learner, X, y, sample_id, caller)
    answers = Answers.of(learner, X, y, sample_id, caller)
    return AuditedPool(learner, X, answers, np.zeros(n_rows(X), dtype=bool), _predict(learner, X))


def _seems_to_be_pool(learner: Any, X: Rows) -> bool:
    """Return False when in doubt: the pool's labels on other rows would falsify the figures."""
    labels, source = learner._unaudited()
    if n_rows(X) != len(labels):
        return False
    rows = np.fromiter(learner._marks, dtype=np.intp)
    marks = zip(fingerprints(take(X, rows)), learner._marks.values(), strict=True)
    if 2 * sum(now is not None and now == then for now, then in marks) > len(rows):
        return True
    is_predicted = ~np.isin(source, ("known", "queried"))
    n_changed, n_tolerated = _changed_predictions(_predict(learner, X), labels, is_predicted)
    return n_changed < n_tolerated - 1 or learner._has_moved_rows(X)


def _check_same_rows(learner: Any, X: Rows, labels: np.ndarray, is_predicted: np.ndarray) -> None:
    advice = "Pass the rows that it was fitted on, in the same order."
    if n_rows(X) != len(labels):
        raise ValueError(f"X has {n_rows(X)} rows, the learner {len(labels)}. {advice}")
    if learner._has_moved_rows(X):
        raise ValueError(f"X holds the learner's rows in other places. {advice}")
    # Other rows altogether, or rows that a step has transformed anew, show in the predictions only.
    predicted = _predict(learner, X)
    n_changed, n_tolerated = _changed_predictions(predicted, labels, is_predicted)
    # A base that predicts at random says nothing about X.
    if n_changed > n_tolerated and np.array_equal(predicted, _predict(learner, X)):
        raise ValueError(
            f"The learner's predictions on X differ from its transduction_ in {n_changed} rows. "
            + advice
        )


def _changed_predictions(
    predicted: np.ndarray, labels: np.ndarray, is_predicted: np.ndarray
) -> tuple[int, float]:
    """Return how many predictions differ from the learner's, and how many may on the same rows."""
    # When one class dominates, even a shuffle changes few predictions.
    counts = np.unique(labels[is_predicted], return_counts=True)[1]
    by_shuffling = 1 - np.sum((counts / counts.sum()) ** 2)
    n_tolerated = min(_MOST_CHANGED_PREDICTIONS, by_shuffling / 2) * counts.sum()
    return int(np.sum((predicted != labels)[is_predicted])), n_tolerated


def _predict(learner: Any, X: Rows) -> np.ndarray:
    return predict_all(learner, X, learner.n_jobs)
