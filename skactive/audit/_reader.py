"""An audit's view of the answers: only those that it has come to by itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skactive._input.oracle import user_call
from skactive.audit._answers import Answers

# The ranking is learnt again when the rows read have grown by this share, and this many.
_GROWTH_PER_ROUND = 0.2
_FEWEST_ROWS_PER_ROUND = 20
# Few, since the oracle hears of the progress once a batch.
_ROWS_PER_BATCH_AHEAD = 20


def questions_left() -> int | None:
    """Tell an oracle about how many more questions the certificate that calls it will need.

    The figure includes the rows of the current call. It is a guess, which rises when the sample
    turns up mistakes or further positives.

    Returns
    -------
    n_questions : int or None
        None unless :func:`certify_labels`, :func:`verify_labels` or :func:`certify_recall` is
        running in this thread.
    """
    return getattr(user_call, "progress", {}).get("questions_left")


class TooManySkips(ValueError):
    """The rows that the oracle skipped leave no room for the claim."""


class Proven(Exception):
    """The claim needs no further answer."""


class Corrected(Exception):
    """An answer has been changed or withdrawn since its row was read."""


class Reader:
    """Reads rows through `answers`, and hides every answer until its row is read.

    Answers from `y` or a store may be those of this very audit, before it was interrupted. They
    save questions and may end it, but steer nothing, so that it takes the same course again.
    `status()` returns the most rows to ask for at once, which is 0 or less once the claim holds,
    and what to tell the oracle of the progress.
    """

    def __init__(
        self,
        answers: Answers,
        rng: np.random.Generator,
        status: Callable[[], tuple[int, dict[str, Any]]],
    ) -> None:
        self.answers, self._status = answers, status
        self.is_read = np.zeros(len(answers.labels), dtype=bool)
        self._as_read = np.empty_like(answers.labels)
        self._places = rng.permutation(len(self.is_read))
        self._in_order = np.argsort(self._places)
        self._is_asked_ahead = np.zeros_like(self.is_read)
        self._n_left = 0

    @property
    def n_skipped(self) -> int:
        return int(np.count_nonzero(self.answers.is_skipped & self.is_read))

    @property
    def round_size(self) -> int:
        return max(_FEWEST_ROWS_PER_ROUND, int(self.is_read.sum() * _GROWTH_PER_ROUND))

    def shuffled(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows in a random order, which is the same for every call."""
        return rows[np.argsort(self._places[rows])]

    def unread(self) -> np.ndarray:
        """Return the unread rows, in the order of `shuffled`."""
        return self._in_order[~self.is_read[self._in_order]]

    def expect(self, n_rows: float) -> None:
        """Note about how many more rows will be read. Some may have their answers already."""
        self._n_left = round(n_rows) - int(np.count_nonzero(self._is_asked_ahead & ~self.is_read))

    def read(self, rows: np.ndarray) -> None:
        # Shuffled, so that whoever answers cannot tell how suspect a row is.
        self._ask(self.shuffled(rows), len(rows))
        self.is_read[rows] = True
        self._as_read[rows] = self.answers.labels[rows]

    def ask_ahead(self, rows: np.ndarray) -> None:
        """Ask for these rows in this order, without reading them."""
        while self.answers.is_open[rows].any():  # an answer may be withdrawn on the way
            self._ask(rows, _ROWS_PER_BATCH_AHEAD)
        self._is_asked_ahead[rows] = True

    def _ask(self, rows: np.ndarray, most_at_once: int) -> None:
        self._n_left = max(self._n_left, int(np.count_nonzero(self.answers.is_open[rows])))
        while len(rows := rows[self.answers.is_open[rows]]):
            n_needed, progress = self.stop_if_proven()
            now, rows = np.split(rows, [min(n_needed, most_at_once, self.answers.batch_size)])
            self.answers.ask(now, {"questions_left": self._n_left, **progress})
            self._n_left -= len(now)

    def stop_if_proven(self) -> tuple[int, dict[str, Any]]:
        """Raise `Proven` if the claim holds, and otherwise return the status."""
        if self.is_corrected():
            raise Corrected
        n_needed, progress = self._status()
        if n_needed <= 0:
            raise Proven
        return n_needed, progress

    def is_corrected(self) -> bool:
        """Return whether an answer has been changed or withdrawn since its row was read."""
        rows = np.flatnonzero(self.is_read)
        is_changed = self.answers.labels[rows] != self._as_read[rows]
        return bool((self.answers.is_open[rows] | is_changed).any())
