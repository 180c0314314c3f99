"""Cross-validation on the labels, which picks a teacher and calibrates the confidence."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.preflight import PROBE_ROWS
from skactive._utils.pool import Pool

Outcome = TypeVar("Outcome")

_N_FOLDS = 5
# This many held-out rows give a model's accuracy to within two points.
_ENOUGH_ROWS = 600


def folds(pool: Pool, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return a fifth of the labelled `rows` for each fold. Of many rows, fewer fifths will do.

    One row of each class is never held out, so that every fold's model knows all classes.
    """
    rows = rng.permutation(rows)
    is_set_aside = ~np.isin(rows, pool.learnt)
    rows = rows[np.lexsort((is_set_aside, pool.codes[rows]))]
    rows = rows[1:][np.diff(pool.codes[rows]) == 0]
    return deal(rows)


def deal(rows: np.ndarray) -> list[np.ndarray]:
    """Deal the rows out to the folds in turn."""
    n_folds = min(_N_FOLDS, len(rows), max(round(_N_FOLDS * _ENOUGH_ROWS / max(len(rows), 1)), 1))
    return [rows[first::_N_FOLDS] for first in range(n_folds)]


def cross_validate(
    pool: Pool,
    parts: list[np.ndarray],
    predict: Callable[[np.ndarray, np.ndarray], Outcome],
    n_jobs: int | None,
) -> list[Outcome]:
    """Return `predict(other labelled rows, part)` for each part; none if those rows are too few."""
    calls = (delayed(predict)(pool.learnt_except(part), part) for part in parts)
    try:
        return Parallel(n_jobs=n_jobs, prefer="threads")(calls)
    except Exception:  # LightGBM, for one, has an error class of its own
        if pool.n_labels >= 2 * PROBE_ROWS:  # the base was seen to work with fewer
            raise
        return []  # it takes all of these few labels to fit the base
