"""What an audit examines: a fitted learner's labels, and which of them nobody has checked."""

from typing import Any, NamedTuple

import numpy as np

from skactive._labels.inputs import read_y
from skactive._learn.adapt import adapted
from skactive._learn.fit import Model, seeded
from skactive._learn.predict import predict_all
from skactive._run.answers import Answers
from skactive._unwrap import fitted_learner, unwrap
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
    # The store and y are a later word than what the learner holds, which includes stored answers
    # that it did not learn from.
    has_label = np.isin(learner.label_source_, ("known", "queried"))
    is_standing = (is_given | has_label) & answers.is_open
    is_standing[answers.withdrawn] = False
    held = learner.transduction_
    if learner.oracle is None:  # y has every label, but `answers` hides them until asked
        held, has_label = read_y(y, X, learner.missing_label, None).values, is_standing
    answers.know(np.flatnonzero(is_standing & has_label), held[is_standing & has_label])
    answers.is_skipped[is_standing & ~has_label] = True
    return AuditedPool(learner, X, answers, is_given, labels)


def read_any_rows(estimator: Any, X: Any, y: Any, sample_id: Any, caller: str) -> AuditedPool:
    """Read the learner's pool or, if X is not that, new rows, none of which it was given."""
    is_transformed = bool(unwrap(estimator)[0])
    learner, X = fitted_learner(estimator, X)
    if _is_pool(learner, X, is_transformed):
        return read_audited(learner, X, y, sample_id, caller)
    answers = Answers.of(learner, X, y, sample_id, caller)
    return AuditedPool(learner, X, answers, np.zeros(n_rows(X), dtype=bool), _predict(learner, X))


def is_pool_by_fingerprints(learner: Any, X: Rows) -> bool:
    marks = fingerprints(take(X, np.fromiter(learner._marks, dtype=np.intp)))
    return None not in marks and marks == list(learner._marks.values())


def _is_pool(learner: Any, X: Rows, is_transformed: bool) -> bool:
    """Return False when in doubt: the pool's labels on other rows would falsify the figures."""
    labels, source = learner._unaudited()
    if n_rows(X) != len(labels) or not learner._marks:
        return False
    if is_pool_by_fingerprints(learner, X):
        return True
    if learner._has_moved_rows(X):
        return True  # and refused as such
    if not is_transformed:
        return False
    # A step's transform can differ from its fit_transform in the last digits, as PCA's does.
    n_changed, n_tolerated = _changed_predictions(
        _predict(learner, X), labels, source == "predicted"
    )
    return n_changed == 0 and n_tolerated >= 1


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
