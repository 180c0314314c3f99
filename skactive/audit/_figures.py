"""Accuracy, shares, precision, recall and F1 from a sample. Theorem 4 of the proofs.

Classes are numbers here: `predicted` and `true` hold one for each row, and `true` is -1 where a
row has no label. The intervals are proven. The estimates are only the best guess within them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from skactive.audit._bounds import Count, Sample, count_limits, figure_limits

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


class ClassFigures:
    """The figures of each class, from two counts: its true positives and its false negatives.

    The number of rows predicted to be of the class is known exactly, which narrows the intervals.
    """

    def __init__(
        self, sample: Sample, predicted: np.ndarray, true: np.ndarray, n_classes: int, delta: float
    ) -> None:
        self._sample, self._delta = sample, delta
        self.true, self.is_wrong = true, true != predicted
        self.confusion = _estimated_confusion(sample, predicted, true, n_classes)
        self.n_predicted = np.bincount(predicted, minlength=n_classes)
        self.estimated_size = self.confusion.sum(axis=1)
        self._estimated_hits = self.confusion.diagonal()
        self._is_met = np.bincount(true[true >= 0], minlength=n_classes) > 0
        self._counts = [
            (sample.count(true == k, predicted == k), sample.count(true == k, predicted != k))
            for k in range(n_classes)
        ]

    def accuracy(self) -> Interval:
        return share_of_hits(self._sample.count(~self.is_wrong), self._delta)

    def share(self, k: int) -> Interval:
        n_rows = len(self.true)
        limits = figure_limits(lambda tp, fn: (tp + fn) / n_rows, *self._counts[k], self._delta)
        return within(self.estimated_size[k] / n_rows, *limits)

    def precision(self, k: int) -> Interval:
        n_predicted = self.n_predicted[k]
        if not n_predicted:
            return _UNDEFINED
        low, high = count_limits(self._counts[k][0], self._delta)
        return within(*np.array([self._estimated_hits[k], low, high]) / n_predicted)

    def recall(self, k: int) -> Interval:
        if not self.n_predicted[k] and not self._is_met[k]:
            return _UNDEFINED
        true_positives, false_negatives = self._counts[k]

        def recall(tp: Any, tn: Any) -> Any:
            return tp / np.maximum(tp + (false_negatives.size - tn), 1)

        limits = figure_limits(recall, true_positives, false_negatives.complement(), self._delta)
        size = self.estimated_size[k]
        return within(self._estimated_hits[k] / size if size else np.nan, *limits)

    def macro_f1(self) -> Interval:
        """Return the mean F1 of the classes that are predicted or met. The others have none."""
        classes = np.flatnonzero(self.n_predicted).tolist()  # the others score 0
        n_predicted, delta = self.n_predicted[classes], self._delta
        # With two classes, the number of errors adds nothing to their own intervals.
        risk = delta / 2 if len(classes) > 2 else delta
        lows, highs = np.transpose([self.f1_limits(k, risk / len(classes)) for k in classes])
        low, high = lows.sum(), highs.sum()
        if risk < delta:
            is_missed = self.is_wrong & np.isin(self.true, classes)
            most_errors = count_limits(self._sample.count(self.is_wrong), delta - risk)[1]
            fewest_errors = count_limits(self._sample.count(is_missed), delta - risk)[0]
            # The bounds cross only if one of the limits has failed, or by rounding.
            low = min(least_f1_sum(n_predicted, lows, highs, most_errors), high)
            high = max(most_f1_sum(n_predicted, lows, highs, fewest_errors), low)
        scores = 2 * self._estimated_hits[classes] / (n_predicted + self.estimated_size[classes])
        n_classes = np.count_nonzero(self._is_met | (self.n_predicted > 0))
        return within(*np.array([scores.sum(), low, high]) / n_classes)

    def f1_limits(self, k: int, delta: float) -> tuple[float, float]:
        true_positives, false_negatives = self._counts[k]

        def f1(tp: Any, tn: Any) -> Any:
            return 2 * tp / (true_positives.size + tp + (false_negatives.size - tn))

        return figure_limits(f1, true_positives, false_negatives.complement(), delta)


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


def least_f1_sum(
    n_predicted: np.ndarray, low: np.ndarray, high: np.ndarray, most_errors: int
) -> float:
    """Return a lower bound on the sum of F1 scores that each lie between `low` and `high`.

    The classes have at most `most_errors` false positives in all, and as many false negatives.
    So they cannot all be at their worst at once, which Lagrange multipliers make a bound: Lemma 5.
    """
    prices = _multipliers(n_predicted)
    # The first is concave in F1, and so least at an end. The second is convex.
    by_false_positives = np.minimum(
        low + prices * _false_positives(n_predicted, low),
        high + prices * _false_positives(n_predicted, high),
    )
    best = np.sqrt(2 * n_predicted * prices).clip(low, high)
    by_false_negatives = best + _priced_false_negatives(prices, n_predicted, best)
    sums = np.array([np.minimum(row, by_false_negatives).sum(1) for row in by_false_positives])
    return float(np.max(sums - (prices + prices.T) * most_errors))


def most_f1_sum(
    n_predicted: np.ndarray, low: np.ndarray, high: np.ndarray, fewest_errors: int
) -> float:
    """Return an upper bound on the sum of F1 scores that each lie between `low` and `high`.

    The classes have at least `fewest_errors` false positives in all, and as many false negatives.
    """
    prices = _multipliers(n_predicted)
    best = (2 - np.sqrt(2 * n_predicted * prices)).clip(low, high)
    by_false_positives = best + prices * _false_positives(n_predicted, best)
    by_false_negatives = np.maximum(
        low + _priced_false_negatives(prices, n_predicted, low),
        high + _priced_false_negatives(prices, n_predicted, high),
    )
    sums = np.array([np.maximum(row, by_false_negatives).sum(1) for row in by_false_positives])
    return float(np.min(sums - (prices + prices.T) * fewest_errors))


def _multipliers(n_predicted: np.ndarray) -> np.ndarray:
    """Return a column of prices for one error. Any is valid; about 1 / (2 n) suits a class of n."""
    prices = np.geomspace(0.1 / n_predicted.max(), 10 / n_predicted.min(), _N_MULTIPLIERS)
    return np.append(0, prices)[:, None]


def _false_positives(n_predicted: np.ndarray, f1: np.ndarray) -> np.ndarray:
    """Return the false positives that give this F1 if there is no false negative."""
    return 2 * n_predicted * (1 - f1) / (2 - f1)


def _priced_false_negatives(
    prices: np.ndarray, n_predicted: np.ndarray, f1: np.ndarray
) -> np.ndarray:
    """Return the price of the false negatives that give this F1 if there is no false positive."""
    with np.errstate(divide="ignore", invalid="ignore"):  # an F1 of 0 takes infinitely many
        return np.where(prices > 0, prices * 2 * n_predicted * (1 - f1) / f1, 0)
