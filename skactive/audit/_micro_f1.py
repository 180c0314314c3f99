"""Limits for the micro F1 of tags. Theorem 6 of the proofs.

A row's tags are not drawn apart from each other, so each row counts as one bounded number.
"""

from typing import NamedTuple

import numpy as np

from skactive.audit._sample import Sample

_LEVELS = np.linspace(0, 1, 1001)
# The shares of its wealth that a bet stakes on each row. The test averages over these bets.
_STAKES = np.array([0.999, 0.9, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.01])


class _Parts(NamedTuple):
    """F1's numerator and denominator, over `all_rows`, the `given` ones and each `drawn` one."""

    all_rows: np.ndarray
    given: np.ndarray
    drawn: np.ndarray

    @classmethod
    def of(cls, sample: Sample, predicted: np.ndarray, true: np.ndarray) -> "_Parts":
        sizes = predicted.sum(axis=1) + true.sum(axis=1)
        parts = np.column_stack([2 * (predicted & true).sum(axis=1), sizes])
        return cls(parts.sum(axis=0), parts[sample.is_given].sum(axis=0), parts[sample.is_drawn])

    @property
    def f1(self) -> float:
        return float(self.all_rows[0] / max(self.all_rows[1], 1))


def micro_f1_limits(
    sample: Sample, predicted: np.ndarray, true: np.ndarray, is_known: np.ndarray, delta: float
) -> tuple[float, float]:
    """Return limits that are each wrong with probability at most `delta / 2`.

    The masks have a column for each tag. A cell that is not known is taken at its worst.
    """
    worst = _Parts.of(sample, predicted, np.where(is_known, true, ~predicted))
    best = _Parts.of(sample, predicted, np.where(is_known, true, predicted))
    n_unknown, most_predicted = np.count_nonzero(~sample.is_given), predicted.sum(axis=1).max()

    def is_positive(parts: _Parts, weights: list, floor: float) -> bool:
        """Test whether the weighted parts add up to more than 0. No row's is below `floor`."""
        most = -(parts.given @ weights) / n_unknown  # the unknown rows' mean, if they do not
        if most <= floor:
            return bool(most < floor)
        ratios = np.maximum(parts.drawn @ weights - floor, 0) / (most - floor)
        wealth = np.log1p(np.outer(_STAKES, ratios - 1)).sum(axis=1)
        return bool(np.logaddexp.reduce(wealth) >= np.log(2 * len(_STAKES) / delta))

    low, high = 0.0, 1.0
    for level in _LEVELS if n_unknown else ():
        if level >= worst.f1 and not is_positive(worst, [1, -level], -level * predicted.shape[1]):
            break
        low = level
    for level in _LEVELS[::-1] if n_unknown else ():
        floor = -2 * (1 - level) * most_predicted
        if level <= best.f1 and not is_positive(best, [-1, level], floor):
            break
        high = level
    low, high = np.clip([low, high], worst.f1, best.f1)
    return float(min(low, high)), float(high)
