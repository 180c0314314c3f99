"""Limits for the sum of the classes' F1 scores. Lemma 5 of the proofs.

With many classes, each one's own interval is wide, but they cannot all be at their worst at once:
the errors would be more than the sample allows. Lagrange multipliers make that a bound.
"""

import numpy as np

_N_MULTIPLIERS = 200


def least_f1_sum(
    n_predicted: np.ndarray, low: np.ndarray, high: np.ndarray, most_errors: int
) -> float:
    """Return a lower bound on the sum of F1 scores that each lie between `low` and `high`.

    The classes have at most `most_errors` false positives in all, and as many false negatives.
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
