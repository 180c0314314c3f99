"""The version space of a finite class."""

import zlib
from typing import Any

import numpy as np
from sklearn.base import clone

from skactive._utils.labels import check_same_kind
from skactive._utils.pool import Pool
from skactive.hypotheses._base import Cover, ExactSpace
from skactive.hypotheses._bets import log_wealth
from skactive.hypotheses._votes import disagreements, greedy_cover, tabulate

# Every pair of hypotheses is a possible edge.
_MOST_COVERED = 2_000


class FiniteSpace(ExactSpace):
    """The hypotheses of a list that agree with S. Each is called once for a pool."""

    def begin(self, pool: Pool) -> None:
        hypotheses = self.estimator.hypotheses
        self._labels, self._votes = tabulate(hypotheses, pool.X)
        for classes in (pool.classes, pool.declared):
            if classes is not None:
                check_same_kind(self._labels, classes, "The hypotheses' prediction")
        pool.add_classes(self._labels)
        self._distance: np.ndarray | None = None
        self._counted = np.zeros(len(pool), dtype=bool)
        self._mistakes = np.zeros(len(hypotheses))
        if pool.earlier is not None and len(pool.earlier.y):
            labels, votes = tabulate(hypotheses, pool.earlier.X)
            self._mistakes += (labels[votes] != pool.earlier.y[:, None]).sum(axis=0)
        if self.hypothesis_class is None:
            self.hypothesis_class, self._left = self.estimator, np.arange(len(hypotheses))

    def is_ready(self, pool: Pool) -> bool:
        return True

    def _codes(self, pool: Pool, votes: np.ndarray) -> np.ndarray:
        """Return the votes as codes of the pool's classes, which an answer can add to."""
        return np.searchsorted(pool.classes, self._labels)[votes]

    def _count(self, pool: Pool) -> np.ndarray:
        """Return each hypothesis's mistakes on T."""
        new = pool.labelled[~self._counted[pool.labelled]]
        self._counted[new] = True
        self._mistakes += (self._codes(pool, self._votes[new]) != pool.codes[new, None]).sum(axis=0)
        return self._mistakes

    def settled(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        votes = self._votes[np.ix_(rows, self._left)]
        return np.where((votes == votes[:, :1]).all(axis=1), self._codes(pool, votes[:, 0]), -1)

    def mistakes(self, pool: Pool, row: int) -> np.ndarray:
        fewest = np.full(len(pool.classes), np.inf)
        codes = self._codes(pool, self._votes[row, self._left])
        np.minimum.at(fewest, codes, self._count(pool)[self._left])
        return fewest

    def bracket(self, pool: Pool, rows: np.ndarray) -> tuple[float, np.ndarray]:
        mistakes = self._count(pool)[self._left]
        votes = self._votes[np.ix_(rows, self._left)]
        dissents = votes != votes[:, [mistakes.argmin()]]
        return mistakes.min(), np.where(dissents, mistakes, np.inf).min(axis=1)

    def infer(self, pool: Pool, row: int, code: int) -> None:
        self._left = self._left[self._codes(pool, self._votes[row, self._left]) == code]

    def model(self, pool: Pool) -> Any:
        best = self._left[self._count(pool)[self._left].argmin()]
        return clone(self.estimator).fit(*pool.labelled_examples())._choose(int(best))

    def checksum(self) -> int:
        return zlib.crc32(self._votes.T.tobytes())

    def drop_beaten(self, pool: Pool, seen: np.ndarray, rows: np.ndarray, goal: int) -> None:
        votes, labels = self.votes(pool, self._left, seen), pool.codes[seen, None]
        is_right = votes == labels
        leader = [is_right.sum(axis=0).argmax()]
        differs = votes != votes[:, leader]
        wins = (differs & is_right[:, leader]).sum(axis=0)
        losses = (differs & (is_right | (labels < 0))).sum(axis=0)
        self._left = self._left[log_wealth(wins, losses).max(axis=1) < goal]

    def trust_labels(self, pool: Pool) -> int:
        mistakes = self._count(pool)
        self._left = np.flatnonzero(mistakes == mistakes.min())
        return int(mistakes.min())

    def cover(self, pool: Pool, epsilon: float, rng: np.random.Generator) -> Cover:
        if len(self._mistakes) > _MOST_COVERED:
            raise ValueError(
                f"SplittingIndexLearner handles at most {_MOST_COVERED} hypotheses; got "
                f"{len(self._mistakes)}. Use AgnosticSelectiveSampler, which has no limit."
            )
        if self._distance is None:
            self._distance = disagreements(self._votes) / len(pool)
        distance = self._distance[np.ix_(self._left, self._left)]
        kept = greedy_cover(distance <= epsilon / 2)
        rows = rng.permutation(pool.askable(np.arange(len(pool))))
        votes = np.ascontiguousarray(self._votes[np.ix_(rows, self._left[kept])])
        # As strings of bytes, rows sort far faster than they do along an axis.
        _, distinct = np.unique(votes.view(f"V{votes.shape[1] * votes.itemsize}"), True)
        return Cover(self._left[kept], distance[np.ix_(kept, kept)], distance.max(), rows[distinct])

    def votes(self, pool: Pool, members: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._codes(pool, self._votes[np.ix_(rows, members)])
