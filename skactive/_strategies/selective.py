"""Selective sampling in blocks, for classifiers that have no exact error minimiser."""

import numpy as np
from scipy.stats import norm

from skactive._pool import Pool, Source
from skactive._strategies.base import NO_ROWS, Conclusion, Settings
from skactive._strategies.plausible import PlausibleModelStrategy
from skactive._version_spaces import Margins, VersionSpace

_WARM_UP = 20
_SMALLEST_ROUND = 10
_GROWTH = 0.2
_RETESTS = 2
_LONGEST_BLOCK = 65_536
_RARE_POWER = 0.0


class BlockSelectiveSampling(PlausibleModelStrategy):
    """Walk through the rows; infer a label where plausible models agree, and ask where not.

    The version space is rebuilt each time the labels have grown by a fixed share, which keeps
    the number of fits logarithmic. An inferred label is provisional: after the last row, the
    inferred rows are tested again with the newer models.
    """

    def __init__(self, settings: Settings, shuffle: bool) -> None:
        super().__init__(settings)
        self.shuffle = shuffle
        self.z = max(float(norm.isf(settings.delta)), 0.0)
        self._space: VersionSpace | None = None
        self._n_chunks = 0
        self._n_random = 0
        self._n_asked = 0
        self._next_rebuild = 0

    def begin(self, pool: Pool) -> None:
        self._n_chunks += 1
        self._order = np.arange(len(pool), dtype=np.int32 if len(pool) < 2**31 else np.intp)
        if self.shuffle:
            self._rng(1, self._n_chunks).shuffle(self._order)
        self._cursor = 0
        self._retests_left = _RETESTS
        self._oldest_space: int | None = None
        self.rows_seen = 0

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        while pool.n_closed < len(pool):
            if self._cursor == len(self._order) and not self._start_retest(pool):
                break
            if self._n_asked >= self._next_rebuild or self._is_outdated(pool):
                self._rebuild(pool)
            doubtful = self._scan(pool, min(most, self._next_rebuild - self._n_asked))
            if len(doubtful):
                self._n_asked += len(doubtful)
                return doubtful
        self.rows_seen = len(pool)
        return NO_ROWS

    def _is_outdated(self, pool: Pool) -> bool:
        """Whether a new class, or a chunk's known labels, have overtaken the version space."""
        space = self._space
        return space is not None and (
            len(space.classes) < len(pool.classes)
            or pool.n_labels > space.n_labels + _round_size(space.n_labels)
        )

    def _rebuild(self, pool: Pool) -> None:
        self._space = self._version_space(pool) if self._n_asked >= _WARM_UP else None
        self._next_rebuild = self._n_asked + _round_size(pool.n_labels)

    def _scan(self, pool: Pool, wanted: int) -> np.ndarray:
        """Move through the stream until `wanted` rows are in doubt, inferring the others."""
        doubtful, length = [], 4 * wanted
        while wanted and self._cursor < len(self._order):
            length = min(max(2 * length, 256), _LONGEST_BLOCK)
            block = self._order[self._cursor : self._cursor + length].astype(np.intp)
            offsets = np.flatnonzero(pool.source[block] <= Source.INFERRED)
            codes = self._settled_codes(pool, block[offsets])
            in_doubt = np.flatnonzero(codes < 0)[:wanted]
            wanted -= len(in_doubt)
            # Rows after the last one asked for wait for the models that its answer improves.
            decided = len(offsets) if wanted else in_doubt[-1] + 1
            self._cursor += len(block) if wanted else int(offsets[decided - 1]) + 1
            pool.infer(block[offsets[:decided]], codes[:decided])
            doubtful.append(block[offsets[in_doubt]])
            pool.reopen(doubtful[-1])
        self.rows_seen = max(self.rows_seen, self._cursor)
        return np.concatenate(doubtful)

    def _settled_codes(self, pool: Pool, positions: np.ndarray) -> np.ndarray:
        """The label on which plausible models agree at each row, or -1."""
        if self._space is None or not len(positions):
            return np.full(len(positions), -1)
        if self._oldest_space is None:
            self._oldest_space = self._space.n_labels
        margins = self._margins(self._space, pool, positions)
        return np.where(margins.certainty > self._threshold(pool, margins), margins.best, -1)

    def _threshold(self, pool: Pool, margins: Margins) -> np.ndarray | float:
        return self.z

    def _start_retest(self, pool: Pool) -> bool:
        """Go through the inferred rows again, if models have changed since they were inferred."""
        if self._oldest_space is None or not self._retests_left:
            return False
        if pool.n_labels < self._oldest_space + _round_size(self._oldest_space) / 2:
            return False
        self._retests_left -= 1
        self._cursor, self._oldest_space = 0, None
        self._rebuild(pool)
        return True

    def conclude(self, pool: Pool) -> Conclusion:
        return Conclusion(self._model(pool), pool.source == Source.INFERRED, pool.codes)


def _round_size(n_labels: int) -> int:
    return max(_SMALLEST_ROUND, int(_GROWTH * n_labels))
