"""The graph of the splitting algorithm: models are its vertices, and pairs of them its edges.

Here the vertices are too many to list. They are the fitted model with its boundary bent by a
smooth random function, which is small near labelled rows. An edge is as long as its two models
differ at the candidates. With Gaussian bends, the length that an answer cuts has a closed form.
"""

import math

import numpy as np
from scipy import linalg

from skactive._splitting import constants
from skactive._splitting.candidates import Candidates


def split(candidates: Candidates, size: int, n_drawn: int, rng: np.random.Generator) -> np.ndarray:
    """Pick `size` candidates in turn, each the best of `n_drawn` at cutting the edges left."""
    covariance = _bends(candidates)
    weight = np.sqrt(candidates.doubt).astype(np.float32)
    # Where the model is hardly in doubt, an answer tells little.
    noise = (constants.LABEL_NOISE / candidates.doubt).astype(np.float32)
    variance, reach = covariance.diagonal().copy(), covariance**2 @ weight
    cuts = np.zeros((min(size, len(weight)), len(weight)), dtype=np.float32)
    is_free, chosen = np.ones(len(weight), dtype=bool), []
    for turn in range(len(cuts)):
        drawn = np.flatnonzero(is_free)
        if n_drawn < len(drawn):
            drawn = rng.choice(drawn, n_drawn, replace=False)
        row = drawn[np.argmax((reach / (variance + noise))[drawn])]
        chosen.append(row)
        is_free[row] = False
        # The answer takes outer(cut, cut) from the covariance. That is never formed, for speed.
        past = cuts[:turn]
        cut = (covariance[row] - past[:, row] @ past) / np.sqrt(variance[row] + noise[row])
        pull = covariance @ (cut * weight) - (past @ (cut * weight)) @ past
        reach += cut * (cut * (cut**2 @ weight) - 2 * pull)
        variance -= cut**2
        cuts[turn] = cut
    return np.array(chosen, dtype=np.intp)


def share_cut(candidates: Candidates, chosen: np.ndarray) -> float:
    """The share of the candidates at which a bend would reach one of the `chosen` too."""
    reach = candidates.kernel[chosen, : len(candidates.rows)].max(axis=0, initial=0)
    return float(np.mean(reach > 1 / np.e))


def _bends(candidates: Candidates) -> np.ndarray:
    """The covariance of the bends at the candidates, given the labelled rows."""
    n, kernel = len(candidates.rows), candidates.kernel
    labelled = kernel[n:, n:] + constants.LABEL_NOISE * np.eye(len(kernel) - n, dtype=np.float32)
    explained = linalg.solve_triangular(np.linalg.cholesky(labelled), kernel[n:, :n], lower=True)
    return kernel[:n, :n] - explained.T @ explained


def n_candidates(rho: float, tau: float, n_edges: float, delta: float) -> int:
    """Rows to draw per query so that, with probability 1 - delta, each query cuts a share `rho`.

    Lemma 1: m = ln(k / delta) / tau, for the k = ln(n_edges) / rho queries it takes.
    """
    n_queries = max(math.log(max(n_edges, 1)) / rho, 1.0)
    return max(math.ceil(min(math.log(n_queries / delta) / tau, 2.0**62)), 1)
