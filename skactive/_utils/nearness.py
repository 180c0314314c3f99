"""What the features alone say: which rows are alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from skactive._utils.rows import Rows, library

Points = Any
"""A dense or sparse float32 matrix in which distances mean something."""

# Rows with fewer non-zero values than this are taken for counts of words or the like.
_SPARSE_BELOW = 0.1
# In standard deviations. Without it, one rare category or long tail would decide all distances.
FURTHEST = 3
# Beyond this, a k-d tree is several times slower than comparing all pairs.
_MOST_TREE_COLUMNS = 6
# The rows that are compared with all others at a time. More would take memory and save no time.
_BLOCK_ROWS = 64


def as_points(rows: Rows | None, *, mark_gaps: bool = False) -> Points | None:
    """Return the rows as points, whatever their container and units; None for raw text.

    With `mark_gaps`, further columns say which values are missing, or which sparse rows are empty.
    """
    numbers = None if rows is None else _as_numbers(rows)
    if numbers is None:
        return None
    values = numbers.data if sparse.issparse(numbers) else numbers
    if np.count_nonzero(values) >= _SPARSE_BELOW * np.prod(numbers.shape):
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        return _standardised(np.hstack([numbers, ~np.isfinite(numbers)]) if mark_gaps else numbers)
    points = sparse.csr_matrix(numbers, dtype=np.float32, copy=True)
    points.data[~np.isfinite(points.data)] = 0
    if not mark_gaps:
        return points
    is_empty = sparse.csr_matrix(np.diff(points.indptr)[:, None] == 0, dtype=np.float32)
    return sparse.hstack([points, is_empty], format="csr")


def _as_numbers(rows: Rows) -> Any | None:
    try:
        return check_array(rows, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    except (ValueError, TypeError):
        is_frame = library(rows) and len(rows.shape) == 2
        return np.hstack([_column(rows[name]) for name in rows.columns]) if is_frame else None


def _column(values: Rows) -> np.ndarray:
    """Return a column of a frame as a matrix: its numbers, or else its one-hot categories."""
    column = np.asarray(values)[:, None]
    if column.dtype.kind in "biuf":
        return column
    return OneHotEncoder(sparse_output=False, max_categories=32).fit_transform(column.astype(str))


def _standardised(numbers: np.ndarray) -> np.ndarray:
    points = np.empty(numbers.shape, dtype=np.float32)
    for start in range(0, numbers.shape[1], 256):  # a few columns at a time, to spare memory
        block = numbers[:, start : start + 256].astype(float, order="C")
        known = np.isfinite(block)
        counts = np.maximum(known.sum(axis=0), 1)
        mean = np.where(known, block, 0).sum(axis=0) / counts
        block = np.where(known, block - mean, 0)
        spread = np.sqrt(np.einsum("ij,ij->j", block, block) / counts)
        block /= np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)
        points[:, start : start + 256] = block.clip(-FURTHEST, FURTHEST)
    return points


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Not euclidean_distances, which converts float32 to float64 and so takes three times as long.
    squares = first @ (-2 * second.T)
    squares += row_norms(first, squared=True)[:, None]
    squares += row_norms(second, squared=True)
    return np.maximum(squares, 0, out=squares)


def neighbour_graph(points: Points, n_neighbours: int) -> sparse.csr_matrix:
    """Join each point to its nearest and them to it, with weights that sum to 1 for each.

    The k-th nearest weighs 1 / k. A hub, which is near to many points, counts less for each.
    """
    size = points.shape[0]
    rows, columns, ranks = _nearest(points, min(n_neighbours, size - 1))
    graph = sparse.csr_matrix((1 / (1 + ranks), (rows, columns)), (size, size), np.float32)
    return normalize(normalize(graph + graph.T, norm="l1").T.tocsr(), norm="l1")


def _nearest(points: Points, n_neighbours: int) -> tuple[np.ndarray, ...]:
    """Return pairs of a point and one of its nearest, and that one's rank among them."""
    if sparse.issparse(points):
        points = normalize(points)
        transposed = points.T.tocsr()
        # Rows with no column in common are no neighbours, however few others there are.
        return _most_alike(lambda rows: (rows @ transposed).toarray(), points, n_neighbours, 1e-9)
    if points.shape[1] <= _MOST_TREE_COLUMNS:
        found = NearestNeighbors(n_neighbors=n_neighbours).fit(points).kneighbors()[1]
        rows, ranks = np.divmod(np.arange(found.size), n_neighbours)
        return rows, found.ravel(), ranks
    # For a given x, the nearest p has the largest x.p - p.p / 2.
    others = np.vstack([points.T, -row_norms(points, squared=True) / 2])
    points = np.column_stack([points, np.ones(len(points), dtype=points.dtype)])
    return _most_alike(lambda rows: rows @ others, points, n_neighbours, -np.inf)


def _most_alike(
    likeness: Callable[[Points], np.ndarray], points: Points, n_neighbours: int, least: float
) -> tuple[np.ndarray, ...]:
    """Pair each point with the others of highest `likeness`, as far as that is at least `least`."""
    n_points = points.shape[0]
    starts = np.linspace(0, n_points, min(4 * n_neighbours, n_points), endpoint=False).astype(int)
    pairs, ranks = [], []
    for first in range(0, n_points, _BLOCK_ROWS):
        alike = likeness(points[first : first + _BLOCK_ROWS])
        np.fill_diagonal(alike[:, first:], -np.inf)
        # The best of each of k stretches of a row are k values, so its k best are no lower.
        floor = np.sort(np.maximum.reduceat(alike, starts, axis=1))[:, -n_neighbours]
        found = np.flatnonzero(alike >= np.maximum(floor, least)[:, None])
        found = found[np.lexsort((-alike.ravel()[found], found // n_points))]
        rank = np.arange(len(found)) - np.searchsorted(found // n_points, found // n_points)
        pairs.append(first * n_points + found[rank < n_neighbours])
        ranks.append(rank[rank < n_neighbours])
    return *np.divmod(np.concatenate(pairs), n_points), np.concatenate(ranks)
