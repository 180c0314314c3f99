"""Selective sampling in blocks, for classifiers that have no exact error minimiser."""

import numpy as np
from scipy.stats import norm

from skactive._learn.calibration import Calibration
from skactive._learn.fit import Model
from skactive._run.strategy import Strategy
from skactive._sampler import constants
from skactive._sampler.spot_checks import SpotChecks
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS
from skactive._version_spaces import FittedSpace, Spread
from skactive._version_spaces import constants as shared
from skactive._version_spaces.final_fit import Conclusion, Inference
from skactive._version_spaces.random_sample import LARGEST_SHARE, RandomCheck, RandomSample
from skactive._version_spaces.settings import Settings
from skactive._version_spaces.start import (
    SHORTEST_START,
    TypicalRows,
    is_cold,
    lacks_a_class,
)
from skactive._version_spaces.stop_check import StopCheck

_SMALLEST_ROUND = 15
_LONGEST_BLOCK = 65_536
_HUGE = 500_000
_RUN = 32


class BlockSelectiveSampling(Strategy):
    """Walk through the rows; infer a label where plausible models agree, and ask where not.

    The version space is rebuilt each time the labels have grown by a fixed share, which keeps
    the number of fits logarithmic. An inferred label is provisional: after the last row, the
    inferred rows are tested again with the newer models.
    """

    takes_revisions = True

    def __init__(self, settings: Settings, shuffle: bool) -> None:
        super().__init__(settings)
        self._space = FittedSpace(
            settings.estimator, settings.version_space, settings.seed, settings.n_jobs
        )
        self.shuffle = shuffle
        self.z = max(float(norm.isf(settings.delta)), 0.0)
        self._spot_checks = SpotChecks(self.z)
        self._typical = TypicalRows(settings.estimator)
        self._inference = Inference(settings, self._space)
        self._check = StopCheck(settings, self._space, RandomSample(settings, LARGEST_SHARE))
        self._spread: Spread | None = None
        self._shuffler = self._rng(1, 1)
        self._n_chunks = 0
        self._n_asked = 0
        self._next_rebuild = 0

    def begin(self, pool: Pool) -> None:
        self._n_chunks += 1
        self._is_stream = self.settings.is_stream or self._n_chunks > 1
        if not self._is_stream:
            # The random rows of a pool are one sample at its end. Those of a stream come singly.
            self._check.sample.enlarge(self._spot_checks.n_blind(len(pool)))
        self._spot_checks.asks_blindly = self._is_stream
        self._order = _shuffled(len(pool), self._shuffler) if self.shuffle else np.arange(len(pool))
        if len(pool.preferred):  # what these rows teach costs nothing, and spares later questions
            is_preferred = np.isin(self._order, pool.preferred)
            self._order = np.append(self._order[is_preferred], self._order[~is_preferred])
        self._cursor = 0
        self._n_retests = 0
        self._oldest_spread: int | None = None
        self.rows_seen = 0

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        first = self._first_rows(pool, most)
        if len(first):
            self._n_asked += len(first)
            self._spot_checks.n_typical += len(first)
            return first
        while True:
            doubtful = self._doubtful_rows(pool, most)
            if len(doubtful) or self._n_chunks > 1:  # a stream cannot afford a final fit a chunk
                return doubtful
            if self._is_stream:  # it has no end at which to check
                break
            n_surprises = self._check.sample.n_surprises
            rows = self._check.questions(pool)[:most]
            if len(rows) or self._check.is_under_way:
                pool.reopen(rows)
                return rows
            if self._check.sample.n_surprises == n_surprises:
                break
            self._n_retests = 0
            self._retest(pool)
        disputed = self._inference.disputed(pool, _inferred, min(most, _round_size(pool.n_labels)))
        pool.reopen(disputed)
        return disputed

    def _doubtful_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Go on through the rows, and return the next that are in doubt; none at the end."""
        while pool.n_closed < len(pool) and not self._check.is_under_way:
            if self._cursor == len(self._order):
                if not self._is_retest_due(pool):
                    break
                self._retest(pool)
            if self._n_asked >= self._next_rebuild or self._is_outdated(pool):
                self._rebuild(pool)
            doubtful = self._scan(pool, min(most, self._next_rebuild - self._n_asked))
            if len(doubtful):
                self._n_asked += len(doubtful)
                pool.reopen(doubtful)
                return doubtful
        self.rows_seen = len(pool)
        self._order, self._cursor = NO_ROWS, 0  # the fitted sampler keeps this object
        return NO_ROWS

    def _first_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Where the order is ours to choose, typical rows come first, until the classes are met."""
        if not self.shuffle or self._n_chunks > 1 or self.rows_seen:
            return NO_ROWS
        is_looking = lacks_a_class(pool) and self._n_asked < 2 * np.sqrt(len(pool))
        if not (is_cold(pool) or is_looking):
            return NO_ROWS
        size = max(shared.FIRST_QUESTIONS - pool.n_labels, self._n_asked // 5, SHORTEST_START)
        return self._typical.take(pool, min(size, most), self._rng(2, pool.n_closed))

    @property
    def spread(self) -> Spread | None:
        """The plausible models that judge the rows at present."""
        return self._spread

    def forget_fits(self) -> None:
        self._space.forget_fits()
        self._spread, self._next_rebuild = None, 0

    def _is_outdated(self, pool: Pool) -> bool:
        """Whether a new class, or a chunk's known labels, have overtaken the version space."""
        spread = self._spread
        return spread is not None and (
            len(spread.classes) < len(pool.classes)
            or pool.n_learnt > spread.n_labels + _round_size(spread.n_labels)
        )

    def _rebuild(self, pool: Pool) -> None:
        n_known = max(pool.n_labels - self._n_asked, 0)
        warm_up = max(shared.FIRST_QUESTIONS - n_known, SHORTEST_START)
        if self._n_asked < warm_up:
            self._spread, self._next_rebuild = None, warm_up
        else:
            self._spread = self._space.spread(pool)
            self._next_rebuild = self._n_asked + _round_size(pool.n_labels)
        self._spot_checks.renew()

    def _scan(self, pool: Pool, wanted: int) -> np.ndarray:
        """Move through the stream until `wanted` rows are in doubt, inferring the others."""
        doubtful, length = [], 2 * wanted
        while wanted and self._cursor < len(self._order):
            length = min(max(2 * length, 256), _LONGEST_BLOCK)
            block = self._order[self._cursor : self._cursor + length].astype(np.intp, copy=False)
            offsets = np.flatnonzero(pool.source[block] <= Source.INFERRED)
            codes, in_doubt = self._judge(pool, block[offsets])
            chosen = np.flatnonzero(in_doubt)[:wanted]
            wanted -= len(chosen)
            # Rows after the last one asked for wait for the models that its answer improves.
            decided = len(offsets) if wanted else int(chosen[-1]) + 1
            self._cursor += len(block) if wanted else int(offsets[decided - 1]) + 1
            pool.infer(block[offsets[:decided]], codes[:decided])
            doubtful.append(block[offsets[chosen]])
            self._spot_checks.rows_seen += 0 if self._n_retests else decided
        self.rows_seen = max(self.rows_seen, self._cursor)
        return np.concatenate(doubtful)

    def _judge(self, pool: Pool, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The leading label at each row, and whether it is in doubt."""
        if self._spread is None or not len(positions):
            return np.full(len(positions), -1), np.ones(len(positions), dtype=bool)
        if self._oldest_spread is None:
            self._oldest_spread = self._spread.n_labels - len(pool.drawn)
        best, _, certainty = self._spread.margins_at(pool.X, positions, self.settings.n_jobs)
        n_rows = max(len(pool), self._spot_checks.rows_seen)
        widening = max(constants.SMALL_POOL / n_rows, 1) ** 0.5
        if len(pool.preferred):
            certainty = certainty / np.where(
                np.isin(positions, pool.preferred), 1, constants.UNPAID_BAND
            )
        in_doubt = certainty <= self.z * min(constants.DOUBT * widening, 1)
        if self._n_retests:
            return best, in_doubt
        return best, in_doubt | self._spot_checks.select(certainty)

    def _is_retest_due(self, pool: Pool) -> bool:
        """Whether the models have changed enough since rows were inferred to test those again."""
        if self._oldest_spread is None or self._n_retests == constants.RETESTS:
            return False
        n_labels = pool.n_learnt - len(pool.drawn)  # random rows move a boundary little
        return n_labels >= self._oldest_spread + _round_size(self._oldest_spread) / 2

    def _retest(self, pool: Pool) -> None:
        self._n_retests += 1
        self._cursor, self._oldest_spread = 0, None
        if not len(self._order):  # it had ended, and late answers have come since
            self._order = pool.askable(np.arange(len(pool)))
        elif len(pool) > _HUGE:  # its later rows met models with thousands of labels already
            self._order = self._order[: len(pool) // 4]
        self._rebuild(pool)

    def calibration(self, pool: Pool, model: Model) -> Calibration:
        return self._inference.calibration(pool, model)

    def random_check(self, pool: Pool) -> RandomCheck | None:
        return None if self._is_stream else self._check.report(pool)

    def conclude(self, pool: Pool) -> Conclusion:
        return self._inference.conclude(pool, _inferred)


def _inferred(pool: Pool, spread: Spread) -> np.ndarray:
    return pool.codes


def _shuffled(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """A random order. A huge pool moves in short runs, which memory and disks read faster."""
    if n_rows <= _HUGE:
        return rng.permutation(n_rows)
    starts = _RUN * rng.permutation(n_rows // _RUN).astype(np.min_scalar_type(-n_rows))
    order = np.append(
        starts[:, None] + np.arange(_RUN, dtype=starts.dtype),
        np.arange(_RUN * len(starts), n_rows, dtype=starts.dtype),
    )
    rng.shuffle(order[:_LONGEST_BLOCK])  # the first rounds are too short to hold many runs
    return order


def _round_size(n_labels: int) -> int:
    return max(_SMALLEST_ROUND, int(constants.GROWTH * n_labels))
