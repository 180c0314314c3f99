"""The graph of the splitting algorithm: models are its vertices, and pairs of them its edges.

Here the vertices are too many to list. They are the version space's plausible models, each with its
boundary bent by a smooth random function, which is small near labelled rows. An edge is as long as
its two models differ at the candidates. With Gaussian leads, the length that an answer cuts has a
closed form. The edges that a run reports are counted among a sample of the plausible models.
"""

import math

import numpy as np
from scipy import linalg

from skactive._splitting import constants
from skactive._splitting.candidates import Candidates
from skactive.hypotheses._votes import edges_left


def split(candidates: Candidates, size: int, n_drawn: int, rng: np.random.Generator) -> np.ndarray:
    """Pick `size` candidates in turn, each the best of `n_drawn` at cutting the edges left."""
    covariance = _covariance(candidates)
    weight = np.sqrt(candidates.doubt).astype(np.float32)
    # Where the model is hardly in doubt, an answer tells little.
    noise = (constants.LABEL_NOISE / candidates.doubt).astype(np.float32)
    weight /= (covariance**2 @ weight) ** np.float32(constants.CROWD_DISCOUNT)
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


def far_pairs(candidates: Candidates, epsilon: float) -> np.ndarray:
    """Return which pairs of the drawn models differ on more than `epsilon` of the pool."""
    votes = candidates.votes
    differs = votes[:, :, None] != votes[:, None, :]
    return np.einsum("i,ijk->jk", candidates.shares, differs) > epsilon


def share_cut(candidates: Candidates, edges: np.ndarray, chosen: np.ndarray) -> float:
    """Return the share of `edges` that a chosen row cuts with its worst answer, on average."""
    if not (edges.any() and len(chosen)):
        return 0.0
    return float(1 - edges_left(candidates.votes[chosen], edges).mean() / (edges.sum() / 2))


def _covariance(candidates: Candidates) -> np.ndarray:
    """Return the covariance of the vertices' leads at the candidates.

    The version space and the bends, given the labelled rows, each make up half of the variance.
    """
    n, kernel, changes = len(candidates.rows), candidates.kernel, candidates.changes
    labelled = kernel[n:, n:] + constants.LABEL_NOISE * np.eye(len(kernel) - n, dtype=np.float32)
    explained = linalg.solve_triangular(np.linalg.cholesky(labelled), kernel[n:, :n], lower=True)
    bends = kernel[:n, :n] - explained.T @ explained
    return bends + (bends.diagonal().mean() / changes.shape[1] * changes) @ changes.T


def n_candidates(rho: float, tau: float, n_edges: float, delta: float) -> int:
    """Return the rows to draw for each query to cut a share `rho`, with probability 1 - delta.

    Lemma 1: m = ln(k / delta) / tau, for the k = ln(n_edges) / rho queries it takes.
    """
    n_queries = max(math.log(max(n_edges, 1)) / rho, 1.0)
    return max(math.ceil(min(math.log(n_queries / delta) / tau, 2.0**62)), 1)
