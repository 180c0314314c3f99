"""Distances between hypotheses, measured on a sample of rows."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from skactive._utils.parameters import check_fraction, check_number
from skactive._utils.rows import as_rows, n_rows
from skactive.hypotheses._votes import check_hypotheses, disagreements, greedy_cover, tabulate

_MOST_FOR_ALL_PAIRS = 5_000
_MOST_FOR_SMALLEST_COVER = 500
_MOST_SEARCH_SECONDS = 10


def disagreement_distance(first: Any, second: Any, X: Any) -> float:
    """Return the share of the rows on which two hypotheses differ.

    Parameters
    ----------
    first, second : fitted classifier or function ``f(X) -> labels``
    X : array, sparse matrix, data frame or list
        A sample of the distribution.

    Returns
    -------
    distance : float

    Examples
    --------
    >>> import numpy as np
    >>> from skactive.theory import disagreement_distance
    >>> disagreement_distance(lambda x: x >= 2, lambda x: x >= 5, np.arange(10))
    0.3
    """
    return diameter([first, second], X)


def diameter(hypotheses: Any, X: Any) -> float:
    """Return the greatest distance between two of the hypotheses.

    Parameters
    ----------
    hypotheses : list
        At most 5,000 fitted classifiers or functions ``f(X) -> labels``.
    X : array, sparse matrix, data frame or list
        A sample of the distribution.

    Returns
    -------
    diameter : float
    """
    return float(_distances(hypotheses, X, _MOST_FOR_ALL_PAIRS).max())


def epsilon_cover(hypotheses: Any, X: Any, epsilon: float) -> np.ndarray:
    """Choose hypotheses such that every other is less than `epsilon` from one of them.

    The choice is greedy. No two of the chosen are that near each other.

    Parameters
    ----------
    hypotheses : list
        At most 5,000 fitted classifiers or functions ``f(X) -> labels``.
    X : array, sparse matrix, data frame or list
        A sample of the distribution.
    epsilon : float

    Returns
    -------
    positions : ndarray
        Where the chosen are in `hypotheses`.
    """
    check_fraction(epsilon, "epsilon", one_allowed=True)
    return greedy_cover(_distances(hypotheses, X, _MOST_FOR_ALL_PAIRS) < epsilon)


def covering_number(hypotheses: Any, X: Any, epsilon: float) -> int:
    """Return the size of the smallest `epsilon`-cover, found by integer programming.

    Parameters
    ----------
    hypotheses : list
        At most 500 fitted classifiers or functions ``f(X) -> labels``. For more, the size of
        :func:`epsilon_cover` is an upper bound.
    X : array, sparse matrix, data frame or list
        A sample of the distribution.
    epsilon : float

    Returns
    -------
    size : int

    Raises
    ------
    RuntimeError
        If ten seconds of search do not settle it. The message gives the range that is left.
    """
    check_fraction(epsilon, "epsilon", one_allowed=True)
    is_near = _distances(hypotheses, X, _MOST_FOR_SMALLEST_COVER) < epsilon
    ones = np.ones(len(is_near))
    result = milp(
        ones,
        constraints=LinearConstraint(sparse.csc_matrix(is_near, dtype=float), lb=1),
        integrality=ones,
        bounds=Bounds(0, 1),
        options={"time_limit": _MOST_SEARCH_SECONDS},
    )
    if not result.success:
        least = int(np.ceil((result.get("mip_dual_bound") or 1) - 1e-6))
        most = round(result.fun or len(greedy_cover(is_near)))
        raise RuntimeError(f"The search gave up: the covering number is from {least} to {most}.")
    return round(result.fun)


def read_votes(hypotheses: Any, X: Any, most: float = math.inf) -> np.ndarray:
    """Return the hypotheses' predictions as codes, of shape (rows, hypotheses)."""
    check_hypotheses(hypotheses)
    if len(hypotheses) > most:
        raise ValueError(f"This handles at most {most} hypotheses; got {len(hypotheses)}.")
    X = as_rows(X)
    if not n_rows(X):
        raise ValueError("X is empty: at least one row is needed.")
    return tabulate(hypotheses, X)[1]


def _distances(hypotheses: Any, X: Any, most: int) -> np.ndarray:
    votes = read_votes(hypotheses, X, most)
    return disagreements(votes) / len(votes)


def disagreement_coefficient(
    hypotheses: Any, X: Any, best: Any, epsilon: float, *, noise: float = 0.0
) -> float:
    """Return theta, which sets how many labels the agnostic sampler needs.

    It is the supremum, over radii r of at least ``epsilon + noise``, of the share of rows on
    which some hypothesis nearer than r to `best` differs from it, divided by r. A list that only
    samples a class gives less than the class has.

    Parameters
    ----------
    hypotheses : list
        Fitted classifiers or functions ``f(X) -> labels``.
    X : array, sparse matrix, data frame or list
        A sample of the distribution.
    best : fitted classifier or function
        The hypothesis with the least error.
    epsilon : float
    noise : float, default=0.0
        The error of `best`.

    Returns
    -------
    theta : float

    Examples
    --------
    >>> import numpy as np
    >>> from skactive.theory import disagreement_coefficient
    >>> thresholds = [lambda x, w=w: x >= w for w in range(101)]
    >>> disagreement_coefficient(thresholds, np.arange(100), thresholds[50], epsilon=0.05)
    2.0
    """
    check_fraction(epsilon, "epsilon", one_allowed=True)
    check_number(noise, "noise", 0, 1)
    check_hypotheses(hypotheses)
    votes = read_votes([*hypotheses, best], X)
    differs = votes != votes[:, -1:]
    distance = differs.mean(axis=0)
    # A row is in the region of disagreement once the radius passes that of its nearest dissenter.
    entry = np.full(len(votes), np.inf)
    for column, radius in zip(differs.T, distance, strict=True):
        entry[column] = np.minimum(entry[column], radius)
    radii = np.maximum(distance, epsilon + noise)
    return float((np.sort(entry).searchsorted(radii, side="right") / len(votes) / radii).max())
