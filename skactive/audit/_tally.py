"""The test behind every certificate: an upper bound on the bad rows. Theorem 1 of the proofs.

Whoever drives it may cover, sample and search in any order, and stop at any time, but may choose
only by the rows read so far: never by a clock, or by an answer whose row is unread.
"""

from collections.abc import Callable

import numpy as np

from skactive.audit._reader import Reader
from skactive.audit._stages import Stages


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
        n_inside, most_bad = self._left_in_each_look(is_open)
        if (most_bad < 0).any():
            return int(is_open.sum())
        return int(np.min(most_bad + is_open.sum() - n_inside))

    def is_refuted(self) -> bool:
        """Return whether the answers show more bad rows than a look allows.

        Then the sample has misled, and no look of this tally can be trusted.
        """
        return bool((self._left_in_each_look(self._reader.answers.is_open)[1] < 0).any())

    def unread_in_each_look(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each look's unread rows, and the bound on the bad ones among them."""
        return self._left_in_each_look(~self._reader.is_read)

    def _left_in_each_look(self, is_left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_left = is_left[self.covered]
        is_met = ~is_left
        is_met[~is_left] = self._is_bad(self.covered[~is_left])
        n_left, n_met = (np.append(0, np.cumsum(each))[self.lengths] for each in (is_left, is_met))
        return n_left, np.array(self.bounds) - n_met
