"""The algorithm of Dasgupta, "Coarse sample complexity bounds for active learning" (2005).

Its lines are numbered as in the lecture notes that doc/appendix/papers.rst names.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from skactive._utils.pool import Pool
from skactive.hypotheses._space import Cover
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
