"""Selective sampling in blocks, for classifiers that have no exact error minimiser."""

import numpy as np

from skactive._run.strategy import FittedStrategy
from skactive._stages.chooser import FIRST_QUESTIONS, SHORTEST_START, is_cold, lacks_a_class
from skactive._stages.plausible import Plausible
from skactive._stages.settings import Settings
from skactive._stages.stop import LARGEST_SHARE, Stop
from skactive._utils.pool import Pool
from skactive._utils.rows import NO_ROWS

# The models are refitted when the labels have grown by this share.
REFIT_GROWTH = 0.3
# A row is in doubt within this many spreads of the boundary, for each unit of the normal quantile
# of delta. It is below 1 because a row is tested again, by models that have more labels.
DOUBT_BAND = 0.27
# Below this many rows the band widens as 1 / sqrt(rows), like the paper's bound. A band that holds
# only a few rows would end the run before the labels can show that the model is wrong.
SMALL_POOL = 4_000
# How often the inferred rows are tested again. One retest fewer costs a tenth of a point.
RETESTS = 2
# A retest leaves out the rows that lay this many spreads from the boundary of models with this many
# labels, which in a large pool are most. The final model may still contradict them.
CERTAINTY_TO_SKIP_RETEST = 3
LABELS_TO_SKIP_RETEST = 2_000
# Spot checks of the least certain rows, and of any rows, per root of the rows seen and unit of
# delta's normal quantile.
SPOT_CHECK_RATE = 0.75
RANDOM_CHECK_RATE = 0.4
# Beside rows that are paid for already, as in a search, the band for the others is this wide.
UNPAID_BAND = 0.7
_SMALLEST_ROUND = 15
_LONGEST_BLOCK = 65_536
_HUGE = 500_000
_STRETCH = 32
_LARGEST_CHECKED_SHARE = 0.3
_REMEMBERED_ROWS = 16_384


class BlockSelectiveSampling(FittedStrategy):
    """Walk through the rows; put each in S where plausible models agree, and in T where not.

    The plausible models are found anew each time the labels have grown by a fixed share, which
    keeps the number of fits logarithmic. An inferred label is provisional: after the last row, the
    rows of S are tested again with the newer models.
    """

    def __init__(self, settings: Settings, shuffle: bool) -> None:
        super().__init__(settings)
        self.shuffle = shuffle
        self.z = settings.z
        self._stop = Stop(settings, LARGEST_SHARE)
        self._spot_checks = SpotChecks(self.z)
        self._shuffler = self._rng(1, 1)
        self._n_asked = 0
        self._next_refit = 0
        # A pass through the rows: their order, the place in it, and the rows worth another test.
        self._order, self._cursor, self._n_retests = NO_ROWS, 0, 0
        self._close_calls: list[np.ndarray] = []
        # The labels and the classes of the first models that judged a row in this pass.
        self._first_models: tuple[int, int] | None = None

    def begin(self, pool: Pool) -> None:
        # Plausible models also agree on a cluster or a class that has no label yet.
        self._stop.sample.enlarge(int(RANDOM_CHECK_RATE * self.z * len(pool) ** 0.5))
        order = _shuffled(len(pool), self._shuffler) if self.shuffle else np.arange(len(pool))
        if len(pool.preferred):  # what these rows teach costs nothing, and spares later questions
            is_preferred = np.isin(order, pool.preferred)
            order = np.append(order[is_preferred], order[~is_preferred])
        self._begin_pass(order, n_retests=0)
        self._shape = self._final = None
        self.rows_seen = 0

    def _propose(self, pool: Pool, most: int) -> np.ndarray:
        rows = self._first_rows(pool, most)
        while not len(rows):
            if not self._stop.is_under_way:
                rows = self._doubtful_rows(pool, most)
                if len(rows):
                    break
            n_surprises = self._stop.sample.n_surprises
            rows = self._stop.questions(pool, self._test)[:most]
            if self._stop.sample.n_surprises == n_surprises:
                break
            self._begin_pass(np.flatnonzero(pool.is_askable()), n_retests=1)
        pool.reopen(rows)
        return rows

    def _first_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Return typical rows to start with, until the classes are met, if the order is ours."""
        if not self.shuffle or self.rows_seen or pool.n_closed == len(pool):
            return NO_ROWS
        is_looking = lacks_a_class(pool) and self._n_asked < 2 * np.sqrt(len(pool))
        if not (is_cold(pool) or is_looking):
            return NO_ROWS
        size = max(FIRST_QUESTIONS - pool.n_labels, self._n_asked // 5, SHORTEST_START)
        rows = self._typical_rows(pool, min(size, most))
        self._n_asked += len(rows)
        return rows

    def _doubtful_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Go on through the rows, and return the next that are in doubt; none at the end."""
        while pool.n_closed < len(pool):
            if self._cursor == len(self._order):
                if not self._is_retest_due(pool):
                    break
                self._retest(pool)
            if self._n_asked >= self._next_refit or self._is_outdated(pool):
                self._refit(pool)
            doubtful = self._scan(pool, min(most, self._next_refit - self._n_asked))
            if len(doubtful):
                self._n_asked += len(doubtful)
                return doubtful
        self.rows_seen = len(pool)
        self._order, self._cursor, self._close_calls = NO_ROWS, 0, []  # to spare memory
        return NO_ROWS

    def _scan(self, pool: Pool, wanted: int) -> np.ndarray:
        """Move through the rows until `wanted` are in doubt, inferring the others."""
        doubtful, length = [NO_ROWS], 2 * wanted
        while wanted and self._cursor < len(self._order):
            length = min(max(2 * length, 256), _LONGEST_BLOCK)
            block = self._order[self._cursor : self._cursor + length].astype(np.intp, copy=False)
            is_open = pool.is_askable(block)
            rows = block if is_open.all() else block[is_open]
            codes, in_doubt, is_close = self._judge(pool, rows)
            chosen = np.flatnonzero(in_doubt)[:wanted]
            wanted -= len(chosen)
            # Rows after the last one asked for wait for the models that its answer improves.
            decided = len(rows) if wanted else int(chosen[-1]) + 1
            self._cursor += len(block) if wanted else int(np.flatnonzero(is_open)[decided - 1]) + 1
            pool.infer(rows[:decided], codes[:decided])
            doubtful.append(rows[chosen])
            self._close_calls.append(rows[:decided][is_close[:decided]])
            self._spot_checks.rows_seen += 0 if self._n_retests else decided
        self.rows_seen = max(self.rows_seen, self._cursor)
        return np.concatenate(doubtful)

    def _judge(self, pool: Pool, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each row's leading label, whether it is in doubt, and whether it may come to be.

        This stands for steps 1 and 2 of Algorithm 1: where a row's certainty is low, a model that
        gives it another label makes hardly more mistakes on T.
        """
        plausible = self._fits.latest
        if plausible is None or not len(rows):
            return np.full(len(rows), -1), np.ones(len(rows), bool), np.ones(len(rows), bool)
        if self._first_models is None:
            self._first_models = plausible.n_labels - len(pool.drawn), len(plausible.classes)
        best, certainty = plausible.margins(pool.X, rows)
        is_early = plausible.n_labels < LABELS_TO_SKIP_RETEST
        is_close = (certainty < CERTAINTY_TO_SKIP_RETEST) | is_early
        if len(pool.preferred):
            certainty /= np.where(np.isin(rows, pool.preferred), 1, UNPAID_BAND)
        widening = max(SMALL_POOL / len(pool), 1) ** 0.5
        in_doubt = certainty <= self.z * min(DOUBT_BAND * widening, 1)
        if not self._n_retests:
            in_doubt |= self._spot_checks.select(certainty)
        return best, in_doubt, is_close

    def _is_outdated(self, pool: Pool) -> bool:
        """Return whether a new class, or labels that were not asked for, outdate the models."""
        latest = self._fits.latest
        return latest is not None and (
            len(latest.classes) < len(pool.classes)
            or pool.n_learnt > latest.n_labels + _round_size(latest.n_labels)
        )

    def _refit(self, pool: Pool) -> None:
        n_known = max(pool.n_labels - self._n_asked, 0)
        self._next_refit = max(FIRST_QUESTIONS - n_known, SHORTEST_START)
        if self._n_asked >= self._next_refit:
            self._fits.advance(pool)
            self._next_refit = self._n_asked + _round_size(pool.n_labels)
        self._spot_checks.recent = np.empty(0)  # new models' certainties have another scale

    def _begin_pass(self, order: np.ndarray, n_retests: int) -> None:
        self._order, self._cursor, self._n_retests = order, 0, n_retests
        self._close_calls, self._first_models = [], None
        if n_retests:
            self._next_refit = 0

    def _is_retest_due(self, pool: Pool) -> bool:
        """Return whether the models have changed enough to test the rows of S again."""
        if self._first_models is None or self._n_retests >= RETESTS:
            return False
        n_labels = pool.n_learnt - len(pool.drawn)  # random rows move a boundary little
        n_before = self._first_models[0]
        return n_labels >= n_before + _round_size(n_before) / 2

    def _retest(self, pool: Pool) -> None:
        assert self._first_models is not None
        # A row of a new class can have seemed certain.
        if self._close_calls and self._first_models[1] == len(pool.classes):
            self._begin_pass(np.concatenate(self._close_calls), self._n_retests + 1)
        else:
            rows = self._order if len(self._order) else np.flatnonzero(pool.is_askable())
            self._begin_pass(rows, self._n_retests + 1)

    def _settled(self, pool: Pool, plausible: Plausible) -> np.ndarray:
        return pool.codes


class SpotChecks:
    """Resampling sees variance, not bias, so plausible models can be wrong together.

    With a rare class or a strong penalty they all vote for the majority. So the least certain share
    of the rows is asked for anyway. It falls as 1 / sqrt(rows seen), like the paper's beta_n.
    """

    def __init__(self, z: float) -> None:
        self.z, self.rows_seen = z, 0
        self.recent = np.empty(0)

    def select(self, certainty: np.ndarray) -> np.ndarray:
        """Return a mask of the next rows that are to be checked."""
        self.recent = np.append(self.recent, certainty)[-_REMEMBERED_ROWS:]
        share = SPOT_CHECK_RATE * self.z / (self.rows_seen + len(certainty) / 2) ** 0.5
        rank = int(min(share, _LARGEST_CHECKED_SHARE) * len(self.recent))
        return certainty < np.partition(self.recent, rank)[rank]


def _shuffled(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random order. A huge pool moves in short stretches, which are read faster."""
    if size <= _HUGE:
        return rng.permutation(size)
    starts = _STRETCH * rng.permutation(size // _STRETCH).astype(np.min_scalar_type(-size))
    order = np.append(
        starts[:, None] + np.arange(_STRETCH, dtype=starts.dtype),
        np.arange(_STRETCH * len(starts), size, dtype=starts.dtype),
    )
    rng.shuffle(order[:_LONGEST_BLOCK])  # the first rounds are too short to hold many stretches
    return order


def _round_size(n_labels: int) -> int:
    return max(_SMALLEST_ROUND, int(REFIT_GROWTH * n_labels))
