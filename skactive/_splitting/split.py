"""The algorithm of Dasgupta, "Coarse sample complexity bounds for active learning" (2005).

Its lines are numbered as in the lecture notes that doc/appendix/papers.rst names.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from skactive._utils.pool import Pool
from skactive._utils.rows import NO_ROWS
from skactive.hypotheses._base import Cover
from skactive.hypotheses._votes import codes_in, edges_left

_CHUNK_ROWS = 2_048


class Voters(Protocol):
    def votes(self, pool: Pool, members: Any, rows: np.ndarray) -> np.ndarray:
        """Return the predictions of a cover's members as codes, of shape (rows, members)."""


def halvings(space: Voters, cover: Cover, epsilon: float) -> Iterator["Split"]:
    """Algorithm 1. Line 1 is `cover`, and line 5 is the learner's final fit."""
    # 2. For t = 1, ..., T = log(2 / epsilon). Rounds that are done have no edge to cut.
    for t in range(1, math.ceil(math.log2(2 / epsilon)) + 1):
        # 3. split(S, 1 / 2^t).
        yield Split(space, cover, 2.0**-t)


class Split:
    """Algorithm 2, split(S, Delta). Its loop is cut open at the question, where a run may wait."""

    def __init__(self, space: Voters, cover: Cover, distance: float) -> None:
        self._space, self._cover = space, cover
        # 1. The edges join hypotheses that are more than Delta apart.
        self._left, self._edges = np.arange(len(cover.distance)), cover.distance > distance

    def question(self, pool: Pool, draw: Callable[[Pool, float], np.ndarray]) -> int | None:
        # 3. Repeat, 9. until no edge remains.
        n_edges = self._edges.sum() / 2
        if not n_edges:
            return None
        # 4. Draw m unlabelled points. Should none cut an edge, all are tried: no label is wasted.
        for rows in (draw(pool, n_edges), pool.askable(self._cover.candidates)):
            # 5. Find the one which splits the edges best; among equals, the members.
            left, members_left = self._worst_answers(pool, rows)
            if len(rows) and left.min() < n_edges:
                # 6. Ask for its label.
                self.row = int(rows[np.lexsort((members_left, left))[0]])
                self.progress = {"n_edges": n_edges, "share_cut": 1 - left.min() / n_edges}
                return self.row
        return None

    def take_answer(self, pool: Pool) -> None:
        # 7. Keep the edges whose two ends agree with the answer.
        answer = pool.codes[self.row]
        if answer >= 0:
            agrees = self._votes(pool, np.array([self.row]))[0] == answer
            self._left, self._edges = self._left[agrees], self._edges[np.ix_(agrees, agrees)]

    def _worst_answers(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """Return, for each row, the most edges and the most members that an answer would leave."""
        left = np.empty((2, len(rows)))
        for start in range(0, len(rows), _CHUNK_ROWS):
            span = slice(start, start + _CHUNK_ROWS)
            votes = self._votes(pool, rows[span])
            left[0, span] = edges_left(votes, self._edges)
            left[1, span] = np.max([(votes == code).sum(axis=1) for code in codes_in(votes)], 0)
        return left

    def _votes(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        return self._space.votes(pool, self._cover.members, rows)[:, self._left]


Shuffler = Callable[[Pool], np.ndarray]
"""A function that returns the rows which may be drawn, in random order."""


def n_candidates(rho: float, tau: float, n_edges: float, delta: float) -> int:
    """Return the rows to draw for each query to cut a share `rho`, with probability 1 - delta.

    Lemma 1: m = ln(k / delta) / tau, for the k = ln(n_edges) / rho queries it takes.
    """
    n_queries = max(math.log(max(n_edges, 1)) / rho, 1.0)
    return max(math.ceil(min(math.log(n_queries / delta) / tau, 2.0**62)), 1)


class Splitter:
    """Holds the splitting index, if it is given, and the `split` that waits for an answer."""

    def __init__(self, rho: float | None, tau: float | None, delta: float) -> None:
        self._rho, self._tau, self._delta = rho, tau, delta
        self.split: Split | None = None
        self._classes = NO_ROWS

    def n_to_draw(self, n_edges: float) -> int:
        """Return Lemma 1's number of random rows; 0 if the splitting index is not given."""
        if self._rho is None or self._tau is None:
            return 0
        return n_candidates(self._rho, self._tau, n_edges, self._delta)

    def ask(self, pool: Pool, splits: Iterable[Split], shuffled: Shuffler) -> np.ndarray:
        """Return the question of the first of `splits` that has one; no row if none has."""

        def draw(pool: Pool, n_edges: float) -> np.ndarray:
            size = self.n_to_draw(n_edges)
            return shuffled(pool)[:size] if size else NO_ROWS

        self.split, self._classes = None, pool.classes
        for split in splits:
            row = split.question(pool, draw)
            if row is not None:
                self.split = split
                return np.array([row])
        return NO_ROWS

    def go_on(self, pool: Pool, shuffled: Shuffler) -> np.ndarray:
        """Give the waiting split its answer, and return its next question; no row if it is over."""
        split, self.split = self.split, None
        # A class that is new can change which side of a region the labels so far are on.
        if split is None or not np.array_equal(pool.classes, self._classes):
            return NO_ROWS
        split.take_answer(pool)
        return self.ask(pool, [split], shuffled)
