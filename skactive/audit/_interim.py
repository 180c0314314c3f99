"""A bound on the bad rows that is of use long before the tally is done. Theorem 1a of the proofs.

The tally covers the safest rows first, so until its end it says nothing of the others. But a row
whose clock is below the tally's time will be read sooner or later, by the sample or by the search.
Asking for those rows first, in the order of their clocks, thus gives a growing uniform sample of
all rows at no cost.
"""

from collections.abc import Callable

import numpy as np

from skactive.audit._reader import Reader
from skactive.audit._stages import stages

# Its stages are thickest at no bad row and at this many, since a search leaves few.
_BAD_ROWS_PLANNED = 3


class InterimBound:
    """A bound on the bad rows among those that are unread now. No clock may be used yet."""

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
