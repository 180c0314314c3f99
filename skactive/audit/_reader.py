"""An audit's view of the answers: only those that it has come to by itself."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from skactive._labels.request import user_call
from skactive._run.answers import Answers

# The ranking is learnt again when the rows read have grown by this share, and this many.
_GROWTH_PER_ROUND = 0.2
_FEWEST_ROWS_PER_ROUND = 20


class TooManySkips(ValueError):
    """The rows that the oracle skipped leave no room for the claim."""


def questions_left() -> int | None:
    """Tell an oracle about how many more questions the certificate that calls it will need.

    The figure includes the rows of the current call. It is a guess, which rises when the sample
    turns up mistakes.

    Returns
    -------
    n_questions : int or None
        None unless :func:`certify_labels`, :func:`verify_labels` or :func:`certify_recall` is
        running in this thread.

    Examples
    --------
    >>> from skactive.audit import questions_left, verify_labels
    >>> guesses = []
    >>> def expert(rows):
    ...     guesses.append(questions_left())
    ...     return ["ham"] * len(rows)
    >>> certificate = verify_labels(["ham"] * 1000, oracle=expert, random_state=0)
    >>> guesses[0] > guesses[-1] > 0
    True
    """
    return getattr(user_call, "progress", {}).get("questions_left")


class _Proven(Exception):
    """The claim needs no further answer."""


class Corrected(Exception):
    """An answer has been changed or withdrawn since its row was read."""


class Reader:
    """Reads rows through `answers`, and hides every answer until its row is read.

    Answers from `y` or a store may be those of this very audit, before it was interrupted. They
    save questions and may end it, but steer nothing, so that it takes the same course again.
    `n_needed()` is 0 or less once the claim holds, and until then the most to ask for at once.
    """

    def __init__(
        self, answers: Answers, rng: np.random.Generator, n_needed: Callable[[], int]
    ) -> None:
        self.answers, self._n_needed = answers, n_needed
        self.is_read = np.zeros(len(answers.labels), dtype=bool)
        self._as_read = np.empty_like(answers.labels)
        self._places = rng.permutation(len(self.is_read))
        self.n_left = 0

    @property
    def n_skipped(self) -> int:
        return int(np.count_nonzero(self.answers.is_skipped & self.is_read))

    @property
    def round_size(self) -> int:
        return max(_FEWEST_ROWS_PER_ROUND, int(self.is_read.sum() * _GROWTH_PER_ROUND))

    def labelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The read rows that have a label, and those labels."""
        rows = np.flatnonzero(self.is_read & self.answers.is_labelled)
        return rows, np.array(self.answers.labels[rows].tolist())

    def shuffled(self, rows: np.ndarray) -> np.ndarray:
        """In one random order, which is the same for every call."""
        return rows[np.argsort(self._places[rows])]

    def expect(self, n_questions: float) -> None:
        self.n_left = round(n_questions)

    def read(self, rows: np.ndarray) -> None:
        self.n_left = max(self.n_left, int(np.count_nonzero(self.answers.is_open[rows])))
        # Shuffled, so that whoever answers cannot tell how suspect a row is.
        for batch in self.answers.batches(self.shuffled(rows)):
            while len(batch):
                now, batch = np.split(batch, [self.stop_if_proven()])
                self.answers.ask(now, {"questions_left": self.n_left})
                self.n_left -= len(now)
        self.is_read[rows] = True
        self._as_read[rows] = self.answers.labels[rows]

    def stop_if_proven(self) -> int:
        rows = np.flatnonzero(self.is_read)
        if (self.answers.is_open[rows] | (self.answers.labels[rows] != self._as_read[rows])).any():
            raise Corrected
        if (n_needed := self._n_needed()) <= 0:
            raise _Proven
        return n_needed

    def until_proven(self) -> suppress:
        return suppress(_Proven)
