"""An estimate of the splitting index."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from skactive._utils.parameters import check_fraction
from skactive.hypotheses._votes import disagreements, edges_kept, edges_left
from skactive.theory._geometry import read_votes

_MOST_HYPOTHESES = 500
_HARDENING_ROUNDS = 30


def splitting_index(hypotheses: Any, X: Any, epsilon: float, tau: float) -> float:
    """Estimate the greatest rho for which the hypotheses are (rho, `epsilon`, `tau`)-splittable.

    That is, for every set of edges (pairs of hypotheses over `epsilon` apart), a share `tau` of
    the rows must each cut a share rho of them, whatever its label.

    **The estimate errs high.** It is the least rho over the edge sets that it tries: all edges,
    the edges of each one hypothesis, and sets thinned of the edges that are easiest to cut. A low
    value therefore proves the problem hard on this sample, and a high one only suggests it easy.

    Parameters
    ----------
    hypotheses : list
        At most 500 fitted classifiers or functions ``f(X) -> labels``.
    X : array, sparse matrix, data frame or list
        A sample of the distribution.
    epsilon : float
    tau : float

    Returns
    -------
    rho : float
        1 if there is no edge.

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
