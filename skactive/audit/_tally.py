"""The test behind every certificate: an upper bound on the bad rows.

`stages` is Lemma 1 of the proofs, `Tally` is Theorem 1 and `InterimBound` Theorem 1a. Whoever
drives a tally may cover, sample and search in any order, and stop at any time, but may choose only
by the rows read so far: never by a clock, or by an answer whose row is unread.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainccinv, pdtr
from scipy.stats import poisson

from skactive.audit._reader import Reader

# These share out the risk, which affects the cost only.
_PLANNED_SHARE = 0.8
_GROWTH = 1.4
_STAGES_ABOVE_PLAN = 8
_FEWEST_COUNTS_COVERED = 500
# Far above the root finder's error, so that rounding never adds to the risk.
_MARGIN = 1e-6
# A search leaves few bad rows, so the interim bound is made tightest for none or about this many.
_BAD_ROWS_PLANNED = 3


class Stages(NamedTuple):
    """Rising counts and limits, which a Poisson process of rate 1 rarely falls behind.

    To fall behind is to have had at most `counts[k]` events by the time `limits[k]`, for some k.
    """

    counts: np.ndarray
    limits: np.ndarray

    def limit(self, count: int | np.ndarray) -> np.ndarray:
        """Return the first limit that this many events fall behind, or infinity if none."""
        return np.append(self.limits, np.inf)[np.searchsorted(self.counts, count)]


def lone_limit(count: int | np.ndarray, risk: float) -> np.ndarray:
    """Return the limit of a stage that has the whole risk to itself."""
    return gammainccinv(count + 1, risk)


@lru_cache(maxsize=64)
def stages(planned: int, optimistic: int, risk: float, share: float = _PLANNED_SHARE) -> Stages:
    """Return stages with this risk in all. The `planned` and `optimistic` counts split `share`."""
    last = max((planned + 1) * _GROWTH**_STAGES_ABOVE_PLAN, _FEWEST_COUNTS_COVERED)
    powers = np.arange(*np.log(np.array([1, last]) / (planned + 1)) // np.log(_GROWTH))
    counts = np.unique(np.ceil((planned + 1) * _GROWTH**powers).astype(int) - 1)
    shares = (_shares(counts, planned, share) + _shares(counts, optimistic, share)) / 2

    events = np.arange(counts[-1] + 1)
    # The chance of each number of events by the latest limit, without having fallen behind.
    ahead, waits = (events == 0).astype(float), []
    unspent = 0.0
    for count, own_share in zip(counts, shares, strict=True):
        unspent += risk * own_share
        waits.append(_wait(ahead[: count + 1], unspent))
        ahead = np.convolve(ahead, poisson.pmf(events, waits[-1]))[: len(events)]
        unspent -= ahead[: count + 1].sum()
        ahead[: count + 1] = 0
    return Stages(counts, np.cumsum(waits))


def _shares(counts: np.ndarray, planned: int, share: float) -> np.ndarray:
    distances = np.abs(np.arange(len(counts)) - np.searchsorted(counts, planned))
    others = (distances > 0) / np.maximum(distances, 1) ** 2
    return np.where(distances, (1 - share) * others / others.sum(), share)


def _wait(ahead: np.ndarray, risk: float) -> float:
    """Return the time after which the chance of under `len(ahead)` events is at most `risk`."""
    room = np.arange(len(ahead))[::-1]

    def excess(wait: float) -> float:
        return ahead @ pdtr(room, wait) / risk - 1

    if excess(0) <= 0:
        return _MARGIN
    return brentq(excess, 0, lone_limit(room[0], risk) + 1) + _MARGIN


class Tally:
    """Bounds the bad rows among those `covered`, from how few of them a sample has met.

    Each row has a random clock, and is drawn once it has been exposed for that long. Every covered
    row that is still unread has been exposed for `time`. `is_bad(rows)` is for rows with an answer,
    and must not change for a row once it is covered. `stages` is set once, before any exposure.
    """

    stages: Stages

    def __init__(
        self, reader: Reader, is_bad: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> None:
        self._reader, self._is_bad = reader, is_bad
        self.clocks = rng.exponential(size=len(reader.is_read))
        self.covered = np.empty(0, dtype=np.intp)
        self.time = 0.0
        self.n_drawn = 0  # bad rows that were drawn
        self._n_found = 0  # covered bad rows that were read, drawn or not
        self.exposure = 0.0  # of the latter, in all
        # The first `lengths[i]` covered rows hold at most `bounds[i]` bad ones.
        self.lengths, self.bounds = [0], [0]

    def cover(self, rows: np.ndarray) -> np.ndarray:
        """Expose these unread, uncovered rows for `time`, one after another. Return the drawn."""
        clocks = self.clocks[rows]
        places = np.flatnonzero(clocks < self.time)
        self._reader.read(rows[places])
        for place in places[self._is_bad(rows[places])]:
            self._look(len(self.covered) + place)
            self._count(clocks[place])
        self.covered = np.append(self.covered, rows)
        self._look(len(self.covered))
        return rows[places]

    def up_to_first_bad(self, rows: np.ndarray) -> np.ndarray:
        """Return these rows as far as the first bad one that `cover` would draw.

        To cover those is to cover one row after another, and stop at a bad draw. The rows that
        would be drawn must have their answers.
        """
        places = np.flatnonzero(self.clocks[rows] < self.time)
        bad_places = places[self._is_bad(rows[places])]
        return rows[: bad_places[0] + 1] if len(bad_places) else rows

    def sample(self, wait: float) -> np.ndarray:
        """Expose all unread covered rows at once, for `wait` more. Return the drawn."""
        rows, end = self.covered[~self._reader.is_read[self.covered]], self.time + wait
        clocks = self.clocks[rows]
        places = np.flatnonzero(clocks < end)
        self._reader.read(rows[places])
        for clock in np.sort(clocks[places[self._is_bad(rows[places])]]):
            self.time = clock
            self._look(len(self.covered))
            self._count(clock)
        self.time = end
        self._look(len(self.covered))
        return rows[places]

    def search(self, rows: np.ndarray) -> None:
        """Read these unread rows, covered or not."""
        self._reader.read(rows)
        n_bad = int(self._is_bad(rows[np.isin(rows, self.covered)]).sum())
        self._n_found += n_bad
        self.exposure += n_bad * self.time

    def _count(self, exposure: float) -> None:
        self.n_drawn += 1
        self._n_found += 1
        self.exposure += exposure

    def _look(self, length: int) -> None:
        """Record a bound: more unread bad rows would take the exposure past its limit."""
        room = self.stages.limit(self.n_drawn) - self.exposure
        if self.time and room < np.inf:
            self.lengths.append(length)
            self.bounds.append(self._n_found + int(np.clip(room / self.time, 0, length)))

    def most_open(self) -> int:
        """Return the bound on the bad rows with no answer. It may end an audit, not steer it."""
        is_open = self._reader.answers.is_open
        n_inside, most_bad = self.left_in_each_look(is_open)
        n_open = int(np.count_nonzero(is_open))
        return n_open if (most_bad < 0).any() else int(np.min(most_bad + n_open - n_inside))

    def is_refuted(self) -> bool:
        """Return whether the answers show more bad rows than a look allows.

        Then the sample has misled, and no look of this tally can be trusted.
        """
        return bool((self.left_in_each_look(self._reader.answers.is_open)[1] < 0).any())

    def left_in_each_look(self, is_left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of each look's rows that are left, and a bound on its bad ones."""
        # This runs before every batch, so it works on the few places that are no longer left.
        gone = np.flatnonzero(~is_left[self.covered])
        met = gone[self._is_bad(self.covered[gone])]
        n_left = self.lengths - np.searchsorted(gone, self.lengths)
        return n_left, self.bounds - np.searchsorted(met, self.lengths)


class InterimBound:
    """A bound on the bad rows among those that are unread now. No clock may be used yet.

    The tally covers the safest rows first, so until its end it says nothing of the others. But a
    row whose clock is below the tally's time will be read sooner or later. Asking for those rows
    first, in the order of their clocks, thus gives a growing uniform sample of all rows at no cost.
    """

    def __init__(
        self,
        reader: Reader,
        is_bad: Callable[[np.ndarray], np.ndarray],
        clocks: np.ndarray,
        risk: float,
    ) -> None:
        self._reader, self._is_bad = reader, is_bad
        unread = np.flatnonzero(~reader.is_read)
        self._rows = unread[np.argsort(clocks[unread])]
        self._clocks = clocks[self._rows]
        self._stages = stages(_BAD_ROWS_PLANNED, 0, risk)

    def ask_until(self, time: float) -> None:
        """Ask for the rows with earlier clocks. Their answers stay hidden until they are read."""
        self._reader.ask_ahead(self._rows[: np.searchsorted(self._clocks, time)])

    def most_open(self) -> int:
        """Return the bound on the bad rows that have no answer yet."""
        is_open = self._reader.answers.is_open[self._rows]
        if not is_open.any():
            return 0
        is_bad = np.zeros_like(is_open)
        is_bad[~is_open] = self._is_bad(self._rows[~is_open])
        # There is a look just before each bad row's clock, and before the first open row's.
        n_in_order = int(is_open.argmax())
        times = self._clocks[np.append(np.flatnonzero(is_bad[:n_in_order]), n_in_order)]
        n_drawn, exposure = np.arange(len(times)), np.cumsum(times) - times
        n_undrawn = np.floor((self._stages.limit(n_drawn) - exposure) / times)
        most_open = n_drawn + n_undrawn - is_bad.sum()
        bound = most_open.min(initial=is_open.sum())
        # If more bad rows are known than a look allows, the sample has misled.
        return int(bound if bound >= 0 else is_open.sum())
