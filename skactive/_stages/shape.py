"""The shape of the pool: which rows are neighbours, and what they tell of each other's class."""

import math
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd, row_norms

from skactive._learn.fit import Model, learn, unlabelled_features
from skactive._learn.scores import class_scores, scaled
from skactive._stages.settings import Settings
from skactive._utils.chunks import map_chunks
from skactive._utils.nearness import Points, as_points, neighbour_graph
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import take

N_NEIGHBOURS = 15
# Each row is moved this many times, by this share of the way to the mean of its neighbours.
N_MOVES, MOVE_SHARE = 6, 0.85
# These bound the time and the memory, however large the pool is.
_MOST_ROWS, _MOST_CELLS = 12_288, 10_000_000
_DENSE_COLUMNS, _SPARSE_COLUMNS, _MOST_TERMS = 128, 300, 10_000
_MOST_STEPS = 12


class Shape:
    """The neighbour graph of `rows`, which are the whole pool or a sorted sample of a large one.

    `points` are those rows after each has moved towards its neighbours, which draws the rows of a
    cluster together, and `unmoved` are the same before that. Both are None for rows that have no
    distances, such as raw text. `graph` is None then too, and with `use_shape=False`. `n_closed` is
    the pool's when the sample was drawn.
    """

    points: np.ndarray | None = None
    unmoved: np.ndarray | None = None
    graph: sparse.csr_matrix | None = None

    def __init__(self, settings: Settings, pool: Pool, rng: np.random.Generator) -> None:
        """Find the shape of the rows as the base, or its Pipeline's last step, sees them."""
        self.rows, self.n_closed = _sample(pool, rng), pool.n_closed
        points = as_points(unlabelled_features(settings.estimator, take(pool.X, self.rows)))
        if points is None:
            return
        moved = reduced = _reduced(points)
        if settings.use_shape and len(self.rows) > N_NEIGHBOURS:
            compared = points if sparse.issparse(points) else reduced
            self.graph = neighbour_graph(compared, N_NEIGHBOURS)
            for _ in range(N_MOVES):
                moved = MOVE_SHARE * (self.graph @ moved) + (1 - MOVE_SHARE) * reduced
        # Averaging pulls odd rows to the centre, where they would seem typical, so each row gets
        # its length back.
        lengths = row_norms(reduced)[:, None]
        median = np.median(lengths)
        unit = median if median > 1e-6 else 1  # most rows may lie at the centre, but for rounding
        self.points, self.unmoved = normalize(moved) * lengths / unit, reduced / unit

    def is_outdated(self, pool: Pool) -> bool:
        """Return whether this is a sample that is being used up, or that lacks many labels."""
        if len(self.rows) == len(pool):
            return False
        n_new = pool.n_closed - self.n_closed
        is_lacking = pool.is_labelled(self.rows).sum() < 0.75 * len(pool.labelled)
        return bool(n_new > len(self.rows) / 8 or (is_lacking and n_new > self.n_closed / 4))

    def given(self, pool: Pool, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return for each of `rows` its label's place in `classes`, or -1 if it is not `known`."""
        given, is_known = np.full(len(self.rows), -1), np.isin(self.rows, known)
        if is_known.any():
            places = np.searchsorted(classes, pool.classes)
            given[is_known] = places[pool.codes[self.rows[is_known]]]
        return given

    def smooth(self, chances: np.ndarray, given: np.ndarray, strength: float) -> np.ndarray:
        """Return each row's `chances` of each class, of which `strength` comes from its neighbours.

        This is label propagation. A row for which `given` is not -1 is held at that class.
        """
        if self.graph is None:
            return chances
        held, beliefs = np.flatnonzero(given >= 0), chances.astype(np.float32)
        labels = np.eye(chances.shape[1], dtype=np.float32)[given[held]]
        if has_two := chances.shape[1] == 2:  # their difference alone takes a quarter of the time
            beliefs, labels = beliefs[:, 1] - beliefs[:, 0], labels[:, 1] - labels[:, 0]
        own, pull = (1 - strength) * beliefs, np.float32(strength) * self.graph
        beliefs[held] = labels
        for _ in range(min(round(2 / (1 - strength)), _MOST_STEPS)):
            beliefs = pull @ beliefs
            beliefs += own
            beliefs[held] = labels
        return np.column_stack([1 - beliefs, 1 + beliefs]).clip(0) / 2 if has_two else beliefs

    def linear_scores(
        self, given: np.ndarray, n_classes: int, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the scaled scores of a linear model on `points`, with every class equally heavy.

        It learns the rows for which `given` is not -1. `weight` has an entry for every row.
        """
        known = np.flatnonzero(given >= 0)
        codes, met = given[known], np.unique(given[known])
        scores = np.zeros((len(self.rows), n_classes), dtype=np.float32)
        if self.points is None or len(met) < 2:
            return scores
        weight = np.ones(len(known)) if weight is None else weight[known]
        weight = weight / np.bincount(codes, weight)[codes] * weight.sum() / len(met)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            linear = LogisticRegression(C=10, max_iter=50)
            model = learn(linear, Examples(self.points[known], codes), weight)
        scores[:, met] = scaled(class_scores(model, self.points, met))
        return scores

    def scores_of(self, model: Model, pool: Pool, classes: np.ndarray) -> np.ndarray:
        """Return a fitted base's scaled scores at `rows`."""
        score = partial(class_scores, model, classes=classes)
        return scaled(np.concatenate(list(map_chunks(score, pool.X, self.rows))))


def _sample(pool: Pool, rng: np.random.Generator) -> np.ndarray:
    """Return all rows, or a sample that favours those which are labelled or cost nothing."""
    n_columns = 1 if sparse.issparse(pool.X) else math.prod(getattr(pool.X, "shape", ())[1:])
    size = int(np.clip(_MOST_CELLS // max(n_columns, 1), 8 * N_NEIGHBOURS, _MOST_ROWS))
    if len(pool) <= size:
        return np.arange(len(pool))
    favoured = np.append(rng.permutation(pool.labelled), pool.askable(pool.preferred))[: size // 3]
    return np.union1d(favoured, pool.sample_open(size - len(favoured), rng))


def _reduced(points: Points) -> np.ndarray:
    """Return dense, centred points with a bounded number of columns."""
    if not sparse.issparse(points):
        if points.shape[1] <= _DENSE_COLUMNS:
            return points
        some = points[:: 1 + len(points) // 3_000]
        return points @ randomized_svd(some, _DENSE_COLUMNS, n_iter=2, random_state=0)[2].T
    # The memory grows with the columns, and of a large vocabulary most say next to nothing.
    used, places = np.unique(np.r_[points.indices, 0], return_inverse=True)
    weight = np.bincount(places, np.r_[points.data, 0] ** 2)
    points = points[:, np.sort(used[np.argsort(-weight, kind="stable")[:_MOST_TERMS]])]
    left, spreads, _ = randomized_svd(points, _SPARSE_COLUMNS, n_iter=2, random_state=0)
    reduced = normalize(left * spreads, copy=False)
    return reduced - reduced.mean(axis=0)
