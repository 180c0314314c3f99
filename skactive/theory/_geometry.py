"""Distances between hypotheses, and how well rows split them, measured on a sample of rows."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from skactive._utils.parameters import check_fraction, check_number
from skactive._utils.rows import as_rows, n_rows
from skactive.hypotheses._votes import (
    check_hypotheses,
    disagreements,
    edges_kept,
    edges_left,
    greedy_cover,
    tabulate,
)

_MOST_FOR_ALL_PAIRS = 5_000
_MOST_FOR_SMALLEST_COVER = 500
_MOST_SEARCH_SECONDS = 10
_MOST_HYPOTHESES = 500
_HARDENING_ROUNDS = 30


def disagreement_distance(first: Any, second: Any, X: Any) -> float:
    """Return the share of the rows of X on which two fitted classifiers or functions differ.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive.theory import disagreement_distance
    >>> disagreement_distance(lambda x: x >= 2, lambda x: x >= 5, np.arange(10))
    0.3
    """
    return diameter([first, second], X)


def diameter(hypotheses: Any, X: Any) -> float:
    """Return the greatest distance on X between two of at most 5,000 hypotheses."""
    return float(_distances(hypotheses, X, _MOST_FOR_ALL_PAIRS).max())


def epsilon_cover(hypotheses: Any, X: Any, epsilon: float) -> np.ndarray:
    """Return the positions of hypotheses such that every other is less than `epsilon` from one.

    It takes at most 5,000 hypotheses. The choice is greedy, and no two of the chosen are that near
    each other.
    """
    check_fraction(epsilon, "epsilon", one_allowed=True)
    return greedy_cover(_distances(hypotheses, X, _MOST_FOR_ALL_PAIRS) < epsilon)


def covering_number(hypotheses: Any, X: Any, epsilon: float) -> int:
    """Return the size of the smallest `epsilon`-cover, found by integer programming.

    It takes at most 500 hypotheses. For more, the size of :func:`epsilon_cover` is an upper bound.
    If ten seconds of search do not settle it, a ``RuntimeError`` gives the range that is left.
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

    `best` is the hypothesis with the least error. Theta is the supremum, over radii r of at least
    ``epsilon + noise``, of the share of rows on which some hypothesis nearer than r to `best`
    differs from it, divided by r. A list that only samples a class gives less than the class has.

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


def splitting_index(hypotheses: Any, X: Any, epsilon: float, tau: float) -> float:
    """Estimate the greatest rho for which the hypotheses are (rho, `epsilon`, `tau`)-splittable.

    That is, for every set of edges (pairs of hypotheses over `epsilon` apart), a share `tau` of
    the rows must each cut a share rho of them, whatever its label. It is 1 if there is no edge. It
    takes at most 500 hypotheses.

    **The estimate errs high.** It is the least rho over the edge sets that it tries: all edges,
    the edges of each one hypothesis, and sets thinned of the edges that are easiest to cut. A low
    value therefore proves the problem hard on this sample, and a high one only suggests it easy.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive.theory import splitting_index
    >>> thresholds = [lambda x, w=w: x >= w for w in range(41)]
    >>> splitting_index(thresholds, np.arange(40), epsilon=0.1, tau=0.1)
    0.5
    """
    check_fraction(epsilon, "epsilon")
    check_fraction(tau, "tau", one_allowed=True)
    votes = read_votes(hypotheses, X, _MOST_HYPOTHESES)
    edges = disagreements(votes) / len(votes) > epsilon
    n_needed = max(math.ceil(tau * len(votes) - 1e-9), 1)
    votes, counts = np.unique(votes, axis=0, return_counts=True)
    rho = 1.0
    for cut in (*_stars(votes, edges), *_hardened(votes, edges)):
        best_first = np.argsort(-cut)
        rho = min(rho, cut[best_first[counts[best_first].cumsum().searchsorted(n_needed)]])
    return float(rho)


def _stars(votes: np.ndarray, edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yield for each hypothesis the share of its edges that each row cuts."""
    # Any answer but the hypothesis's own cuts them all.
    kept = reduce(np.add, edges_kept(votes, edges))
    for left, degree in zip(kept.T, edges.sum(axis=0), strict=True):
        if degree:
            yield 1 - left.astype(float) / degree


def _hardened(votes: np.ndarray, edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the share of the edges that each row cuts, for ever harder sets of edges.

    Each set is what the worst answer to the best row leaves of the one before.
    """
    for _ in range(_HARDENING_ROUNDS):
        if not edges.any():
            return
        left = edges_left(votes, edges)
        yield 1 - left / (edges.sum() / 2)
        row = votes[left.argmin()]
        edges = max((edges & np.outer(row == code, row == code) for code in set(row)), key=np.sum)
