"""What an audit examines: a fitted learner's labels, and which of them nobody has checked."""

from typing import Any, NamedTuple

import numpy as np

from skactive._learn.adapt import adapted
from skactive._learn.fit import Model, seeded
from skactive._learn.predict import predict_all
from skactive._run.answers import Answers
from skactive._unwrap import fitted_learner
from skactive._utils.rows import Rows, n_rows
from skactive.audit._voters import leads

# Not 0, because a step such as TargetEncoder transforms the same rows differently in fit.
_MOST_CHANGED_PREDICTIONS = 0.1


class AuditedPool(NamedTuple):
    """`is_given` are the rows for which the learner had a label, or asked for one.

    An answer that it did not learn from is in `answers` alone, and not in `labels` either. So an
    audit that is started again starts from the same place.
    """

    learner: Any
    X: Rows
    answers: Answers
    is_given: np.ndarray
    labels: np.ndarray

    def confidence(self) -> np.ndarray:
        """For each row, how far its label's class is ahead of the others."""
        learner, rows = self.learner, np.arange(len(self.labels))
        ahead = leads(learner.estimator_, learner.classes_, self.X, rows, learner.n_jobs)
        return ahead[rows, np.searchsorted(learner.classes_, self.labels)]

    def base(self, rng: np.random.Generator) -> Model:
        """The learner's base, ready to be fitted again."""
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


def _check_same_rows(learner: Any, X: Rows, labels: np.ndarray, is_predicted: np.ndarray) -> None:
    advice = "Pass the rows that it was fitted on, in the same order."
    if n_rows(X) != len(labels):
        raise ValueError(f"X has {n_rows(X)} rows, the learner {len(labels)}. {advice}")
    if learner._has_moved_rows(X):
        raise ValueError(f"X holds the learner's rows in other places. {advice}")
    # Other rows altogether, or rows that a step has transformed anew, show in the predictions only.
    predicted = _predict(learner, X)
    n_changed = np.sum((predicted != labels)[is_predicted])
    # When one class dominates, even a shuffle changes few predictions.
    counts = np.unique(labels[is_predicted], return_counts=True)[1]
    by_shuffling = 1 - np.sum((counts / counts.sum()) ** 2)
    is_suspect = n_changed > min(_MOST_CHANGED_PREDICTIONS, by_shuffling / 2) * counts.sum()
    # A base that predicts at random says nothing about X.
    if is_suspect and np.array_equal(predicted, _predict(learner, X)):
        raise ValueError(
            f"The learner's predictions on X differ from its transduction_ in {n_changed} rows. "
            + advice
        )


def _predict(learner: Any, X: Rows) -> np.ndarray:
    return predict_all(learner, X, learner.n_jobs)
