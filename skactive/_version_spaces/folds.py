"""Cross-validation on the labels, which chooses the smoothing and calibrates the confidence."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.fit import Model, learn
from skactive._utils.pool import Pool
from skactive._version_spaces.settings import Settings

_N_FOLDS = 5
# This many held-out rows give a model's accuracy to within two points.
_ENOUGH_ROWS = 800


class Fold(NamedTuple):
    """Positions of labelled rows, and the base fitted to the other labels."""

    rows: np.ndarray
    model: Model


def testable(pool: Pool, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the labelled `rows` by class, less one of each, so that every model knows them all."""
    rows = rng.permutation(rows)
    is_set_aside = ~np.isin(rows, pool.learnt)
    rows = rows[np.lexsort((is_set_aside, pool.codes[rows]))]
    return rows[1:][np.diff(pool.codes[rows]) == 0]


def divide(rows: np.ndarray) -> list[np.ndarray]:
    """Return a fifth of the rows for each fold. Of many rows, not every fifth is needed."""
    n_folds = min(_N_FOLDS, len(rows), -(-_N_FOLDS * _ENOUGH_ROWS // max(len(rows), 1)))
    return [rows[first::_N_FOLDS] for first in range(n_folds)]


def fit_folds(settings: Settings, pool: Pool, parts: list[np.ndarray]) -> list[Fold]:
    models = Parallel(n_jobs=settings.n_jobs, prefer="threads")(
        delayed(learn)(settings.estimator, pool.examples(pool.learnt_except(part)))
        for part in parts
    )
    return list(map(Fold, parts, models))
