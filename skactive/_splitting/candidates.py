"""The candidates of one round of splitting: rows that some plausible model labels otherwise."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from skactive._learn.fit import features
from skactive._splitting import constants
from skactive._utils.chunks import map_chunks
from skactive._utils.nearness import as_points, similarities
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import take
from skactive._version_spaces import Spread
from skactive._version_spaces.scores import lead
from skactive._version_spaces.shape import PoolShape

_SAMPLE_ROWS = 8_192
_FEWEST_CANDIDATES = 300
_MOST_LABELLED = 512


class Candidates(NamedTuple):
    """`doubt` is how plausible another label is at each of `rows`, up to 1 at the boundary.

    `kernel` says how alike the rows are, followed by some labelled ones.
    """

    rows: np.ndarray
    doubt: np.ndarray
    kernel: np.ndarray


def draw_candidates(
    spread: Spread,
    shape: PoolShape | None,
    pool: Pool,
    size: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Candidates:
    rows, ranks = _ranked(spread, shape, pool, rng, n_jobs)
    band = max(constants.BAND * len(rows), 2 * size + 40)  # a small pool must leave a choice too
    # The long tail lets a few questions explore far from the boundary.
    doubt = 1 / (1 + (ranks / band) ** 2)
    if len(pool.preferred):  # as in a search, where earlier folds have paid for those
        doubt[~np.isin(rows, pool.preferred)] *= constants.UNPAID_DOUBT
    # Never all of a small pool, or every seed would ask the same questions.
    n_candidates = max(min(_FEWEST_CANDIDATES, 3 * len(rows) // 4), 4 * size)
    drawn = np.argsort(rng.exponential(size=len(rows)) / doubt)[:n_candidates]
    labelled = rng.permutation(pool.labelled)[:_MOST_LABELLED]
    X = take(pool.X, np.concatenate([rows[drawn], labelled]))
    points = as_points(features(spread.model, X))
    if points is None:  # rows with no distances of their own are alike if the model scores them so
        points = as_points(spread.scores(X))
    return Candidates(rows[drawn], doubt[drawn], similarities(points, len(drawn)))


def _ranked(
    spread: Spread,
    shape: PoolShape | None,
    pool: Pool,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the open rows, and for each how many are nearer to a boundary.

    There are two boundaries: the model's, and the one that the shape of the pool pulls it to.
    """
    rows, leads, smoothed = [], [], np.empty(0)
    if shape is not None:
        plain, smoothed, _ = shape.boundaries(spread, pool, n_jobs)
        is_open = pool.source[shape.rows] <= Source.INFERRED
        rows, leads, smoothed = [shape.rows[is_open]], [plain[is_open]], smoothed[is_open]
    if shape is None or len(shape.rows) < len(pool):
        fresh = pool.sample_open(_SAMPLE_ROWS, rng)
        rows.append(fresh if shape is None else np.setdiff1d(fresh, shape.rows))
        leads += map(lead, map_chunks(spread.scores, pool.X, rows[-1], n_jobs=n_jobs))
    ranks = rankdata(np.concatenate(leads))
    smoothed_ranks = rankdata(smoothed) * len(ranks) / max(len(smoothed), 1)
    ranks[: len(smoothed)] = np.minimum(ranks[: len(smoothed)], smoothed_ranks)
    # Rows that tie, as under a tree, are equally near: all as near as the first of them.
    return np.concatenate(rows), rankdata(ranks, method="min") - 1
