"""What an audit examines: a fitted learner's labels, and which of them nobody has checked."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skactive._learn.fit import Model
from skactive._learn.preflight import adapted
from skactive._record.pool_record import PoolRecord
from skactive._unwrap import Unwrapped
from skactive._utils.rows import NO_ROWS, Rows, n_rows
from skactive.audit._answers import Answers
from skactive.audit._scores import leads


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

    def leads(self, labels: Any) -> np.ndarray:
        """Return how far the learner has each row's label, or one class, ahead of the others."""
        learner, rows = self.learner, np.arange(len(self.labels))
        ahead = leads(learner.estimator_, learner.classes_, self.X, rows, learner.n_jobs)
        return ahead[rows, np.searchsorted(learner.classes_, labels)]

    def base(self, rng: np.random.Generator) -> Model:
        """Return the learner's base, ready to be fitted again."""
        return adapted(self.learner._base(), self.X, int(rng.integers(2**31 - 1)))


def read_pool(fitted: Unwrapped, y: Any, sample_id: Any, caller: str) -> AuditedPool:
    """Check that the rows are those that the learner was fitted on, and gather their answers."""
    learner, X, rows = fitted
    n_now, n_then = n_rows(rows), len(learner.transduction_)
    if not learner._is_pool(rows):
        found = "other rows than" if n_now == n_then else f"{n_now} rows, not the {n_then} that"
        raise ValueError(
            f"X has {found} the learner was fitted on. Pass those, in the same order. If they "
            "were edited since, fit it again."
        )
    labels, source = learner._unaudited()
    if not learner._has_same_labeler():
        labels = learner.transduction_.copy()
    answers = open_answers(fitted, y, sample_id, caller, is_pool=True)
    is_given, _ = enter_given_rows(learner, answers, source, learner.transduction_.take)
    return AuditedPool(learner, X, answers, is_given, labels)


def open_answers(
    fitted: Unwrapped, y: Any, sample_id: Any, caller: str, *, is_pool: bool, **options: Any
) -> Answers:
    """Return the answers for these rows, with the learner's oracle, classes and batch size."""
    learner, _, rows = fitted
    # The steps of a Pipeline may have rounded the pool's rows otherwise during the fit.
    rounded = learner._signature.rounded_rows if is_pool else ()
    options |= {
        "oracle": learner.oracle,
        "vocabulary": learner._fitted_vocabulary(),
        "batch_size": learner.batch_size,
        "open_view": partial(PoolRecord.open, trusted_rows=rounded),
    }
    return Answers(rows, y, sample_id, caller, **options)


def enter_given_rows(
    learner: Any, answers: Answers, source: np.ndarray, labels_of: Callable[[np.ndarray], Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Add the answers that only the learner still holds, which are `labels_of(rows)`.

    Return a mask of the rows that it was given, and the rows whose labels were taken from it.
    What another labeler than the audit's oracle told it is no answer, but a mere suggestion.
    """
    view, has_label = answers.view, np.isin(learner.label_source_, ("known", "queried"))
    is_given = source == "known"
    is_held = is_given.copy()
    if learner._has_same_labeler():
        is_given[learner.queried_indices_] = True
        is_given |= source == "queried"
        is_held = is_given | has_label
        is_held[view.rows_of(view.record.model_answers)] = False  # the store says whose they are
    # The store and y are a later word than what the learner holds.
    is_held[view.rows_of(view.record.withdrawn)] = False
    is_held &= answers.is_open
    if learner.oracle is None:  # y has every label, but `answers` hides them until asked
        answers.know(np.flatnonzero(is_held), view.known.values[is_held])
        return is_given, NO_ROWS
    rows = np.flatnonzero(is_held & has_label)
    answers.know(rows, labels_of(rows))
    answers.is_skipped[is_held & ~has_label] = True
    return is_given, rows
