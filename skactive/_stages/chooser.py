"""The chooser: from a doubt at each row to a batch of rows that are worth asking for together."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from skactive._stages.shape import Shape
from skactive._utils.nearness import squared_distances
from skactive._utils.pool import Pool, Source

# Fewer questions without a model often leave the first model without a whole cluster.
FIRST_QUESTIONS = 20
# Known labels are often no random sample, and may miss a whole class.
SHORTEST_START = 5
# The start goes on while more than this share of the pool seems to be of classes not yet met.
UNSEEN_SHARE = 0.2
# A round asks for this share of the labels so far.
GROWTH = 0.2
SMALLEST_ROUND, LARGEST_ROUND = 10, 500
# The squared distance at which two rows' likeness is 1/e, as a share of the typical one.
BANDWIDTH = 1.0
# The variance of an answer, against 1 for a row's lead: one answer does not settle its neighbours.
# It and the bandwidth are for two classes, and shrink with more.
LABEL_NOISE = 0.5
# Beside rows that are paid for already, as in a search, the doubt at the others counts this much.
UNPAID_DOUBT = 0.02
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_ASKED = 300, 2_000, 512


def is_cold(pool: Pool) -> bool:
    """Return whether the labels are still too few for a model to say which rows are in doubt."""
    n_asked = np.count_nonzero(pool.source[pool.labelled] != Source.KNOWN)
    if pool.n_labels < FIRST_QUESTIONS or n_asked < SHORTEST_START:
        return True
    # Good and Turing: the classes seen once estimate the share of those not seen at all.
    return pool.n_seen_once > UNSEEN_SHARE * pool.n_labels


def lacks_a_class(pool: Pool) -> bool:
    """Return whether a class that the user declared has no label yet."""
    return pool.declared is not None and not np.isin(pool.declared, pool.classes).all()


def round_size(pool: Pool, wanted: int = 0, largest: int | None = None) -> int:
    """Return how many rows to ask for before the next fit. The caller may have `wanted` more."""
    size = min(max(SMALLEST_ROUND, int(GROWTH * pool.n_labels)), largest or LARGEST_ROUND)
    return min(max(size, wanted), LARGEST_ROUND)


def doubt_by_rank(leads: np.ndarray, band: float) -> np.ndarray:
    """Return a doubt that is 1 at the smallest of `leads`, and a half `band` rows further on.

    Its long tail lets a few questions explore far from the boundary.
    """
    return 1 / (1 + ((rankdata(leads, method="min") - 1) / band) ** 2)


def choose(
    shape: Shape,
    pool: Pool,
    doubt: np.ndarray | None,
    size: int,
    rng: np.random.Generator,
    n_candidates: int | None = None,
) -> np.ndarray:
    """Return up to `size` open rows of the pool, given a positive `doubt` at the shape's rows.

    With None every row is in doubt, and the result is a batch of typical rows.
    """
    if doubt is None:
        doubt, n_candidates = np.ones(len(shape.rows)), 40 * max(pool.n_closed, FIRST_QUESTIONS)
    candidates = draw_candidates(shape, pool, doubt, size, rng, n_candidates)
    return shape.rows[candidates[pick(shape, pool, candidates, doubt[candidates], size)]]


def draw_candidates(
    shape: Shape,
    pool: Pool,
    doubt: np.ndarray,
    size: int,
    rng: np.random.Generator,
    n_candidates: int | None = None,
) -> np.ndarray:
    """Return the places in the shape of some open rows, drawn in proportion to their doubt."""
    places = np.flatnonzero(pool.is_askable(shape.rows))
    wanted = n_candidates or max(_FEWEST_CANDIDATES, 18 * len(pool.classes), 4 * size)
    # Never all of a small pool, or every seed would ask the same questions.
    wanted = max(min(wanted, _MOST_CANDIDATES, len(places) // 2), size)
    odds = np.maximum(doubt[places], 1e-12) * _cheapness(pool, shape.rows[places])
    return places[np.argsort(rng.exponential(size=len(places)) / odds)[:wanted]]


def pick(
    shape: Shape,
    pool: Pool,
    candidates: np.ndarray,
    doubt: np.ndarray,
    size: int,
    changes: np.ndarray | None = None,
) -> np.ndarray:
    """Pick in turn the candidate whose answer cuts the most; return the places of those picked.

    Two plausible models are the further apart, the more their leads differ at the doubtful rows.
    The leads are taken to be Gaussian, so what an answer cuts is the variance that it explains.
    `changes` has a column for each member of a version space: how its leads differ from the mean.
    """
    if shape.points is None or len(candidates) <= size:
        return np.arange(min(size, len(candidates)))
    covariance = _covariance(shape, pool, candidates, changes)
    weight, worth = doubt.astype(np.float32), _cheapness(pool, shape.rows[candidates])
    variance = covariance.diagonal() + _label_noise(pool)
    reach = covariance**2 @ weight
    cuts, chosen = np.zeros((size, len(candidates)), dtype=np.float32), np.empty(size, np.intp)
    for turn in range(size):
        gains = reach / variance * worth
        gains[chosen[:turn]] = -np.inf
        best = chosen[turn] = gains.argmax()
        # The answer takes outer(cut, cut) from the covariance. For speed, that is never formed.
        past = cuts[:turn]
        cut = cuts[turn] = (covariance[best] - past[:, best] @ past) / np.sqrt(variance[best])
        weighted = cut * weight
        overlap = covariance @ weighted - (past @ weighted) @ past
        reach += cut * (cut * (cut @ weighted) - 2 * overlap)
        variance -= cut**2
    return chosen


def _cheapness(pool: Pool, rows: np.ndarray) -> np.ndarray:
    return np.where(np.isin(rows, pool.preferred), 1, UNPAID_DOUBT)


def class_width(pool: Pool) -> np.float32:
    """Return 1 for two classes, and less for more.

    It is the weight of the shape's `unmoved` rows against its `points`. Where classes are many,
    each is about one cluster, which the points draw together. Where they are few, a boundary may
    run through a cluster, so its rows must stay apart.
    """
    return np.float32(2 / max(len(pool.classes), 2))


def _label_noise(pool: Pool) -> np.float32:
    return np.float32(LABEL_NOISE * class_width(pool) ** 0.6)


def _covariance(
    shape: Shape, pool: Pool, candidates: np.ndarray, changes: np.ndarray | None
) -> np.ndarray:
    """Return the covariance of the plausible models' leads at the candidates.

    The members can be wrong together, so each is also bent by a Gaussian process, which the rows
    that were asked for hold in place.
    """
    unmoved = class_width(pool)

    def points_at(places: np.ndarray) -> np.ndarray:
        assert shape.points is not None and shape.unmoved is not None
        return unmoved * shape.unmoved[places] + (1 - unmoved) * shape.points[places]

    # After the start, a skip stands for no other row. Rows like it must be proposed for the run to
    # pass over them, or they would stay in doubt and keep it from stopping.
    is_skipped = pool.source[shape.rows] == Source.SKIPPED
    asked = points_at(~pool.is_askable(shape.rows) & (is_cold(pool) | ~is_skipped))
    points = points_at(candidates)
    squares = squared_distances(points, points)
    apart = squares[:64][squares[:64] > 1e-4]  # equal rows are 0 apart, but for rounding
    width = BANDWIDTH * (np.median(apart) if len(apart) else 1) * unmoved**0.3
    # Rounding blurs the distances among far rows. A finer width would give no valid covariance.
    blur = 1e-4 * row_norms(np.vstack([points, asked]), squared=True).max()
    width = np.float32(max(width, blur))
    covariance = np.exp(np.divide(squares, -width, out=squares), out=squares)
    if len(asked):
        across = squared_distances(asked, points)
        near = np.argsort(across.min(axis=1))[:_MOST_ASKED]
        among = np.exp(squared_distances(asked[near], asked[near]) / -width)
        among[np.diag_indices(len(near))] += _label_noise(pool)
        held = solve_triangular(
            np.linalg.cholesky(among), np.exp(across[near] / -width), lower=True
        )
        covariance -= held.T @ held
    if changes is not None:
        # The members of few classes vary in few ways, so only their correlations are clear.
        changes = normalize(changes).astype(np.float32)
        covariance += (unmoved * covariance.diagonal().mean() * changes) @ changes.T
    return covariance
