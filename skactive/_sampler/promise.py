"""The bound behind `max_error`, as proven in doc/appendix/promise_proof.rst."""

import math

import numpy as np

from skactive._sampler.drift import Question

# The proof's values of lambda. A small one needs fewer checks, but more rows to pay off.
_LAMBDAS = 0.4 * 0.5 ** np.arange(7)
_LEAST_CHANCE = 0.007  # the smallest lambda allows any above it
# The share of checks, times the root of the number of wrong labels that are allowed so far.
CHECK_RATE = 1.8
# For each this many times that root that the bound has to spare, a factor e fewer rows are doubted.
RESERVE, MOST_DOUBTED = 1.3, 0.6


class Promise:
    """An upper bound on the wrong labels among the `n_rows` that were handed out.

    Rows that are not asked for in any case are checked at random. A check counts as wrong from the
    moment that it is drawn until its answer says otherwise, so a missing answer hides nothing.
    """

    def __init__(self, max_error: float, delta: float) -> None:
        self.max_error, self.n_rows = max_error, 0
        self._charges = np.full(len(_LAMBDAS), math.log(len(_LAMBDAS) / delta))
        self._most_unchecked = 0  # wrong labels that a check could have met, and did not
        self._n_unconfirmed = 0  # other labels that are not known to be right

    @property
    def most_wrong(self) -> int:
        return self._most_unchecked + self._n_unconfirmed

    def slack(self) -> int:
        """Return how many more labels could be wrong without breaking the promise."""
        return int(self.max_error * self.n_rows) - self.most_wrong

    def shares(self) -> tuple[float, float]:
        """Return the share of rows to check, and of the least certain ones to ask for anyway."""
        slack, root = self.slack(), math.sqrt(self.max_error * self.n_rows)
        if slack < 1:
            return 1.0, 1.0
        return min(CHECK_RATE / root, 1.0), MOST_DOUBTED * math.exp(-slack / (RESERVE * root))

    def count(self, chances: np.ndarray, is_drawn: np.ndarray) -> None:
        """Count rows that had these chances of being asked for, before any of their answers."""
        has_coin = chances > _LEAST_CHANCE
        n_unchecked = int(np.count_nonzero(has_coin & ~is_drawn))
        self.n_rows += len(chances)
        self._most_unchecked += n_unchecked
        self._n_unconfirmed += len(chances) - n_unchecked
        self._charges += _charges(chances[has_coin & is_drawn])
        self._charges[(1 - chances[has_coin].min(initial=1)) * np.exp(_LAMBDAS) >= 1] = np.inf

    def confirm(self, questions: list[Question], labels: list, *, is_late: bool = False) -> None:
        """Count drawn rows whose labels are right, and take back the charges for right guesses.

        A row goes out with its answer or, if that is late, with its guess.
        """
        drawn = [(it, label) for it, label in zip(questions, labels, strict=True) if it.chance]
        chances = np.array([it.chance for it, label in drawn if it.guess == label])
        self._n_unconfirmed -= len(chances if is_late else drawn)
        self._charges -= _charges(chances[chances > _LEAST_CHANCE])
        # Newton's method for the proof's largest E. It comes from above, so each step is a bound.
        most = (self._charges / _LAMBDAS).min()
        for _ in range(3):
            terms = np.exp(_LAMBDAS * most - self._charges)
            most -= terms.sum() * math.log(terms.sum()) / (terms @ _LAMBDAS)
        self._most_unchecked = min(self._most_unchecked, int(most))


def _charges(chances: np.ndarray) -> np.ndarray:
    """Return for each lambda that these chances allow what wrong guesses at their rows cost."""
    rest = 1 - np.outer(np.exp(_LAMBDAS), 1 - chances)
    return np.log(np.divide(chances, rest, out=np.ones_like(rest), where=rest > 0)).sum(axis=1)
