"""Passing over rows that are like those which the oracle skips."""

from itertools import islice

import numpy as np
from sklearn.neighbors import NearestNeighbors

from skactive._learn.fit import Model, unlabelled_features
from skactive._utils.nearness import as_points
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import take

_REMEMBERED = 1_000
_NEIGHBOURS = 3
_FEWEST_PREDICTED_SKIPS = 5
_LEAST_PRECISION = 0.9


def pass_over(estimator: Model, pool: Pool, asked: dict[int, None], rows: np.ndarray) -> np.ndarray:
    """Skip those of `rows` whose nearest asked rows were all skipped, and return the others.

    The rule is first tried on the asked rows themselves, so skips at random teach nothing.
    """
    recent = np.fromiter(islice(reversed(asked), _REMEMBERED), dtype=np.intp)
    is_skip = pool.source[recent] == Source.SKIPPED
    if not len(rows) or min(is_skip.sum(), (~is_skip).sum()) < _FEWEST_PREDICTED_SKIPS:
        return rows
    features = unlabelled_features(estimator, take(pool.X, np.append(recent, rows)))
    points = as_points(features, mark_gaps=True)  # a gap is a common reason for a skip
    if points is None:
        return rows
    index = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points[: len(recent)])
    predicted = is_skip[is_skip[index.kneighbors(return_distance=False)].all(axis=1)]
    if predicted.sum() < max(_FEWEST_PREDICTED_SKIPS, _LEAST_PRECISION * len(predicted)):
        return rows
    is_alike = is_skip[index.kneighbors(points[len(recent) :], return_distance=False)].all(axis=1)
    is_alike &= ~np.isin(rows, pool.drawn)  # a stop rests on every random row being asked for
    pool.pass_over(rows[is_alike])
    return rows[~is_alike]
