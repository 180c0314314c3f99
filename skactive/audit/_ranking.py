"""Which rows are likeliest to be of the class that is sought. It affects the cost only."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from skactive._learn.fit import Model, last_step, learn, unlabelled_features
from skactive._utils.chunks import map_chunks
from skactive._utils.nearness import as_points, squared_distances
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, take
from skactive.audit._scores import ascending, leads

# The rows that were read all look like positives, so some unread ones stand for the plain rest.
_PRESUMED_NEGATIVES = 100
# The last positives are unlike the first. A linear model that fits those closely ranks them low.
_LARGEST_C = {LogisticRegression: 0.5, LinearSVC: 0.06}
# With this many positives, the learner's own scores count as much as the refitted base.
_POSITIVES_AT_HALF_WEIGHT = 3
# After this many rows without a positive, half of the rows are picked by chance.
_MISSES_AT_HALF_WEIGHT = 50
# The neighbours' ranks are stretched by a factor within these limits, by how much they have found
# of late. Each refit keeps this share of that record.
_STRETCH_LIMITS = (0.25, 10)
_RECORD_KEPT = 0.7
# With more columns, as for text, the neighbours rank worse than the base does. They are also given
# up after this many multiplications.
_MOST_COLUMNS = 100
_MOST_MULTIPLICATIONS = 1e12
_CELLS_IN_CACHE = 200_000


class Ranking:
    """Ranks rows by the base, refitted to tell positives from the rest, and by their neighbours.

    `start` are the fitted learner's scores for the class, or None if it does not know the class.
    """

    def __init__(
        self,
        base: Model,
        X: Rows,
        positive: Any,
        start: np.ndarray | None,
        n_jobs: int | None,
        seed: int,
    ) -> None:
        self._positive = positive
        self._base, self._X, self._start, self._n_jobs = _regularised(base), X, start, n_jobs
        self._rng = np.random.default_rng(seed)
        self._neighbours = _Neighbours.of(base, X)

    def best_first(self, rows: np.ndarray, labels: np.ndarray, unread: np.ndarray) -> np.ndarray:
        """Learn from the `labels` of `rows`, and return `unread` sorted. Ties keep their order."""
        if not len(unread):
            return unread
        is_positive = labels.astype(object) == self._positive
        if not is_positive.any():
            ranks = self._ranks_without_positives(len(rows), unread)
        else:
            ranks = _ranks(
                self._scores(rows, is_positive, self._negative(labels[~is_positive]), unread)
            )
            if self._neighbours is not None:
                ranks = self._neighbours.interleave(ranks, rows, is_positive, unread)
        return unread[ascending(ranks)]

    def _ranks_without_positives(self, n_read: int, unread: np.ndarray) -> np.ndarray:
        """Pick more and more rows by chance, since the learner's scores may be misleading."""
        by_chance = 1.0 + self._rng.permutation(len(unread))
        if self._start is None:
            return by_chance
        stretch = _MISSES_AT_HALF_WEIGHT / (n_read + 1)
        return np.minimum(_ranks(self._start[unread]), stretch * by_chance)

    def _negative(self, others: np.ndarray) -> Any:
        """Return a label for all other classes: a real one, as the base's settings may name it."""
        if len(others):
            classes, counts = np.unique(others, return_counts=True)
            return classes.tolist()[counts.argmax()]
        return f"not {self._positive}" if isinstance(self._positive, str) else not self._positive

    def _scores(
        self, rows: np.ndarray, is_positive: np.ndarray, negative: Any, unread: np.ndarray
    ) -> np.ndarray:
        presumed = self._rng.permutation(unread)[: min(_PRESUMED_NEGATIVES, len(unread) // 4 + 1)]
        y = np.append(is_positive, np.zeros(len(presumed))).astype(int)
        n_positives = int(y.sum())
        weight = np.where(y, max(round((len(y) - n_positives) / n_positives), 1), 1)
        pair = np.array([negative, self._positive])
        examples = Examples(take(self._X, np.append(rows, presumed)), pair[y])
        ahead = leads(
            learn(self._base, examples, weight), np.sort(pair), self._X, unread, self._n_jobs
        )
        scores = ahead[:, int(pair[1] > pair[0])]
        if self._start is None:
            return scores
        share = 1 / (1 + (n_positives / _POSITIVES_AT_HALF_WEIGHT) ** 2)
        return (1 - share) * _standardised(scores) + share * _standardised(self._start[unread])


class _Neighbours:
    """A second ranking: by how much nearer a row is to a known positive than to a known negative.

    It goes where no negative has been seen, and so finds groups that the base has written off.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._is_seen = np.zeros(len(points), dtype=bool)
        self._distances = np.full((2, len(points)), np.inf)  # to a negative, and to a positive
        self._is_proposed = np.zeros(len(points), dtype=bool)
        self._n_found, self._n_read = np.zeros((2, 2))  # by the base, and by this ranking

    @classmethod
    def of(cls, base: Model, X: Rows) -> Self | None:
        """Return None unless the base sees a few dense columns. The first rows tell cheaply."""
        some = as_points(unlabelled_features(base, take(X, slice(200))))
        if some is None or sparse.issparse(some) or some.shape[1] > _MOST_COLUMNS:
            return None
        points = as_points(unlabelled_features(base, X))
        return None if points is None or sparse.issparse(points) else cls(points)

    def interleave(
        self, base_ranks: np.ndarray, rows: np.ndarray, is_positive: np.ndarray, unread: np.ndarray
    ) -> np.ndarray:
        """Return each unread row's better rank, favouring the ranking that has found more."""
        if len(rows) * self._points.size > _MOST_MULTIPLICATIONS:
            return base_ranks
        is_new = ~self._is_seen[rows]
        self._take_in(rows[is_new], is_positive[is_new])
        to_negative, to_positive = self._distances[:, unread]
        ranks = self._stretch() * _ranks(to_negative.clip(max=1e20) / (to_positive + 1e-9))
        self._is_proposed[unread] = ranks < base_ranks
        return np.minimum(base_ranks, ranks)

    def _take_in(self, rows: np.ndarray, is_positive: np.ndarray) -> None:
        self._is_seen[rows] = True
        for distances, new in zip(self._distances, (~is_positive, is_positive), strict=True):
            if new.any():
                nearest = _distances_to_nearest(self._points, self._points[rows[new]])
                np.minimum(distances, nearest, out=distances)
        proposer = self._is_proposed[rows].astype(int)
        self._n_found = _RECORD_KEPT * self._n_found + np.bincount(proposer, is_positive, 2)
        self._n_read = _RECORD_KEPT * self._n_read + np.bincount(proposer, minlength=2)

    def _stretch(self) -> float:
        """Return the squared ratio of the two yields, each drawn towards their common one."""
        rows_per_find = (self._n_read.sum() + 1) / (self._n_found.sum() + 0.5)
        of_base, own = (self._n_found + 1) / (self._n_read + rows_per_find)
        return float(np.clip((of_base / own) ** 2, *_STRETCH_LIMITS))


def _distances_to_nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    size = max(_CELLS_IN_CACHE // len(others), 64)
    squares = map_chunks(partial(squared_distances, others), points, chunk_rows=size)
    return np.sqrt(np.concatenate([chunk.min(axis=0) for chunk in squares]))


def _regularised(base: Model) -> Model:
    """Return a copy with a stronger penalty, if the base is linear and its penalty is L2."""
    base = clone(base)
    last = last_step(base)
    if type(last) in _LARGEST_C:
        # A stronger L1 penalty could leave no feature at all.
        settings = last.get_params()
        is_l2 = settings.get("penalty") in ("l2", "deprecated") and not settings.get("l1_ratio")
        if is_l2:
            last.set_params(C=min(last.C, _LARGEST_C[type(last)]))
    return base


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Return 1 for the highest score, 2 for the next, and so on."""
    ranks = np.empty(len(scores))
    ranks[ascending(-np.nan_to_num(scores))] = np.arange(1, len(scores) + 1)
    return ranks


def _standardised(scores: np.ndarray) -> np.ndarray:
    scores = np.nan_to_num(scores, posinf=1e6, neginf=-1e6).astype(float)
    return (scores - scores.mean()) / (scores.std() or 1)
