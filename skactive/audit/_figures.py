"""Accuracy, shares, precision, recall and F1 from a sample. Theorem 4 of the proofs.

`predicted` and `true` are masks for one class or tag. For all classes they hold numbers, and `true`
is -1 where a row has no label. The intervals are proven, and the estimates a guess within them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from skactive.audit._bounds import Count, Figure, Sample, count_limits, figure_limits

_N_MULTIPLIERS = 200


class Interval(NamedTuple):
    """An estimate, and the confidence interval around it.

    Attributes
    ----------
    estimate : float
        NaN if the figure may be undefined, or the oracle skipped the whole sample.
    low, high : float
        The true figure lies between them with probability at least ``1 - delta``.
    """

    estimate: float
    low: float
    high: float


_UNDEFINED = Interval(np.nan, 0.0, 1.0)


def share_of_hits(count: Count, delta: float) -> Interval:
    """Return the share of a group's rows that are hits, such as the wrong ones among all rows."""
    low, high = count_limits(count, delta)
    n_answered = count.n_drawn - count.drawn_skips
    rate = count.drawn_hits / n_answered if n_answered else np.nan
    hits = count.given_hits + (count.n_unknown + count.given_skips) * rate
    return within(hits / count.size, low / count.size, high / count.size)


class Figures:
    """The figures of one class or tag, from two counts: its true positives and false negatives.

    The number of rows predicted to have it is known exactly, which narrows the intervals. `hits`
    and `size` are the estimates of its true positives and of all its rows.
    """

    def __init__(
        self, sample: Sample, predicted: np.ndarray, true: np.ndarray, hits: float, size: float
    ) -> None:
        self.hits, self.size, self.n_predicted = hits, size, int(predicted.sum())
        self._found, self._missed = sample.count(true, predicted), sample.count(true, ~predicted)
        self.is_met = bool(self.n_predicted or self._missed.least)

    def share(self, delta: float) -> Interval:
        n_rows = self._found.size + self._missed.size
        limits = figure_limits(lambda tp, fn: (tp + fn) / n_rows, self._found, self._missed, delta)
        return within(self.size / n_rows, *limits)

    def precision(self, delta: float) -> Interval:
        if not self.n_predicted:
            return _UNDEFINED
        return within(*np.array([self.hits, *count_limits(self._found, delta)]) / self.n_predicted)

    def recall(self, delta: float) -> Interval:
        if not self.is_met:
            return _UNDEFINED
        limits = self._limits(lambda tp, fn: tp / np.maximum(tp + fn, 1), delta)
        return within(self.hits / self.size if self.size else np.nan, *limits)

    def f1(self, delta: float) -> Interval:
        if not self.n_predicted:
            return Interval(0.0, 0.0, 0.0)
        limits = self._limits(lambda tp, fn: 2 * tp / (self.n_predicted + tp + fn), delta)
        return Interval(2 * self.hits / (self.n_predicted + self.size), *limits)

    def _limits(self, figure: Figure, delta: float) -> tuple[float, float]:
        """Return limits for a figure that rises with true positives and falls with misses."""
        found, rejected = self._found, self._missed.complement()
        return figure_limits(lambda tp, tn: figure(tp, rejected.size - tn), found, rejected, delta)


class ClassFigures:
    """The figures of a model that gives each row one class. `classes` has the `Figures` of each."""

    def __init__(
        self, sample: Sample, predicted: np.ndarray, true: np.ndarray, n_classes: int
    ) -> None:
        self._sample, self._true, self.is_wrong = sample, true, true != predicted
        self.confusion = table = _estimated_confusion(sample, predicted, true, n_classes)
        self.classes = [
            Figures(sample, predicted == k, true == k, table[k, k], table[k].sum())
            for k in range(n_classes)
        ]

    def accuracy(self, delta: float) -> Interval:
        return share_of_hits(self._sample.count(~self.is_wrong), delta)

    def macro_f1(self, delta: float) -> Interval:
        """Return the mean F1 of the classes that are predicted or met. The others have none."""
        n_predicted = np.array([each.n_predicted for each in self.classes])
        scored = np.flatnonzero(n_predicted)  # the others score 0
        # With two classes, the number of errors adds nothing to their own intervals.
        risk = delta / 2 if len(scored) > 2 else delta
        scores, lows, highs = np.transpose([self.classes[k].f1(risk / len(scored)) for k in scored])
        low, high = lows.sum(), highs.sum()
        if risk < delta:
            is_missed = self.is_wrong & np.isin(self._true, scored)
            most_errors = count_limits(self._sample.count(self.is_wrong), delta - risk)[1]
            fewest_errors = count_limits(self._sample.count(is_missed), delta - risk)[0]
            # The bounds cross only if one of the limits has failed, or by rounding.
            low = min(f1_sum_bound(n_predicted[scored], lows, highs, most_errors, -1), high)
            high = max(f1_sum_bound(n_predicted[scored], lows, highs, fewest_errors, 1), low)
        n_classes = sum(each.is_met for each in self.classes)
        return within(*np.array([scores.sum(), low, high]) / n_classes)


def on_new_rows(in_pool: Interval, n_rows: float, bias: float, delta: float) -> Interval:
    """Widen a share among `n_rows` rows of X to the share among further rows from their source.

    Three errors add in squares: the sample's, that of taking these rows for all such rows, and
    that of cross-validation, whose deviation is `bias` times the share of misses. It is not proven.
    """
    share, low, high = in_pool
    if np.isnan(share) or not n_rows:
        return _UNDEFINED
    # The model has learnt from these rows, so they count as half as many independent ones.
    hits, misses = share * n_rows / 2, (1 - share) * n_rows / 2
    least = betaincinv(hits, misses + 1, delta / 2) if hits else 0
    most = betaincinv(hits + 1, misses, 1 - delta / 2) if misses else 1
    margin = ndtri(1 - delta / 2) * bias * (1 - share)
    low = share - math.hypot(share - low, share - least, margin)
    high = share + math.hypot(high - share, most - share, margin)
    return Interval(share, max(low, 0.0), min(high, 1.0))


def _estimated_confusion(
    sample: Sample, predicted: np.ndarray, true: np.ndarray, n_classes: int
) -> np.ndarray:
    """Return the rows of each true and predicted class, taking the unasked to be like the sample.

    Many classes leave few sampled rows to each. So each predicted class also gets one made-up
    row, which errs as the classes do on average.
    """

    def table(rows: np.ndarray) -> np.ndarray:
        cells = np.bincount(true[rows] * n_classes + predicted[rows], minlength=n_classes**2)
        return cells.reshape(n_classes, n_classes).astype(float)

    is_counted = sample.is_labelled & (sample.is_given | sample.is_drawn)
    n_left = np.bincount(predicted[~is_counted], minlength=n_classes)
    drawn = table(sample.is_labelled & sample.is_drawn)
    if not drawn.any():
        return table(is_counted) + np.where(n_left, np.nan, 0)
    n_drawn, identity = drawn.sum(axis=0), np.eye(n_classes)
    mean_precision = np.mean(drawn.diagonal()[n_drawn > 0] / n_drawn[n_drawn > 0])
    n_missed = drawn.sum(axis=1) - drawn.diagonal()
    errors = (n_missed[:, None] + 1e-9) * (1 - identity)
    errors /= np.maximum(errors.sum(axis=0), 1e-9)
    made_up = mean_precision * identity + (1 - mean_precision) * errors
    return table(is_counted) + n_left * (drawn + made_up) / (n_drawn + 1)


def within(estimate: float, low: float, high: float) -> Interval:
    """Return the interval, with the estimate moved into it."""
    return Interval(
        float(low if low == high else np.clip(estimate, low, high)), *map(float, (low, high))
    )


def f1_sum_bound(
    n_predicted: np.ndarray, low: np.ndarray, high: np.ndarray, n_errors: int, side: int
) -> float:
    """Return a bound on the sum of F1 scores that each lie between `low` and `high`: Lemma 5.

    With `side=-1` it is a lower bound, for classes with at most `n_errors` false positives in all
    and as many false negatives. They cannot all be at their worst at once, which Lagrange
    multipliers make a bound. With `side=1` it is an upper bound, for at least that many.
    """
    # Any price for one error is valid, and about 1 / (2 n) suits a class of n.
    prices = np.geomspace(0.1 / n_predicted.max(), 10 / n_predicted.min(), _N_MULTIPLIERS)
    prices = np.append(0, prices)[:, None]
    cost = 2 * n_predicted * prices
    # An extreme is at an end, or at the stationary point for one of the two kinds of error.
    f1 = np.stack(np.broadcast_arrays(0, 1, 2 - np.sqrt(cost), np.sqrt(cost))).clip(low, high)
    by_false_positives = (side * (f1 + cost * (1 - f1) / (2 - f1))).max(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # an F1 of 0 takes infinitely many
        by_false_negatives = (side * (f1 + np.where(cost, cost * (1 - f1) / f1, 0))).max(axis=0)
    sums = np.array([np.maximum(row, by_false_negatives).sum(1) for row in by_false_positives])
    return side * float(np.min(sums - side * (prices + prices.T) * n_errors))
