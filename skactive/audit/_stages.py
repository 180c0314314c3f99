"""How much exposure, for the bad rows drawn, is too much to be chance. Lemma 1 of the proofs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainccinv, pdtr
from scipy.stats import poisson

# These share out the risk, which affects the cost only.
_PLANNED_SHARE = 0.8
_GROWTH = 1.4
_STAGES_ABOVE_PLAN = 8
_FEWEST_COUNTS_COVERED = 500
# Far above the root finder's error, so that rounding never adds to the risk.
_MARGIN = 1e-6


class Stages(NamedTuple):
    """Rising counts and limits, which a Poisson process of rate 1 rarely falls behind.

    To fall behind is to have had at most `counts[k]` events by the time `limits[k]`, for some k.
    """

    counts: np.ndarray
    limits: np.ndarray

    def limit(self, count: int | np.ndarray) -> np.ndarray:
        """Return the first limit that this many events fall behind, or infinity if none."""
        return np.append(self.limits, np.inf)[np.searchsorted(self.counts, count)]


def lone_limit(count: int | np.ndarray, risk: float) -> np.ndarray:
    """Return the limit of a stage that has the whole risk to itself."""
    return gammainccinv(count + 1, risk)


@lru_cache(maxsize=64)
def stages(planned: int, optimistic: int, risk: float, share: float = _PLANNED_SHARE) -> Stages:
    """Return stages with this risk in all. The `planned` and `optimistic` counts split `share`."""
    last = max((planned + 1) * _GROWTH**_STAGES_ABOVE_PLAN, _FEWEST_COUNTS_COVERED)
    powers = np.arange(*np.log(np.array([1, last]) / (planned + 1)) // np.log(_GROWTH))
    counts = np.unique(np.ceil((planned + 1) * _GROWTH**powers).astype(int) - 1)
    shares = (_shares(counts, planned, share) + _shares(counts, optimistic, share)) / 2

    events = np.arange(counts[-1] + 1)
    # The chance of each number of events by the latest limit, without having fallen behind.
    ahead, waits = (events == 0).astype(float), []
    unspent = 0.0
    for count, own_share in zip(counts, shares, strict=True):
        unspent += risk * own_share
        waits.append(_wait(ahead[: count + 1], unspent))
        ahead = np.convolve(ahead, poisson.pmf(events, waits[-1]))[: len(events)]
        unspent -= ahead[: count + 1].sum()
        ahead[: count + 1] = 0
    return Stages(counts, np.cumsum(waits))


def _shares(counts: np.ndarray, planned: int, share: float) -> np.ndarray:
    distances = np.abs(np.arange(len(counts)) - np.searchsorted(counts, planned))
    others = (distances > 0) / np.maximum(distances, 1) ** 2
    return np.where(distances, (1 - share) * others / others.sum(), share)


def _wait(ahead: np.ndarray, risk: float) -> float:
    """Return the time after which the chance of under `len(ahead)` events is at most `risk`."""
    room = np.arange(len(ahead))[::-1]

    def excess(wait: float) -> float:
        return ahead @ pdtr(room, wait) / risk - 1

    if excess(0) <= 0:
        return _MARGIN
    return brentq(excess, 0, lone_limit(room[0], risk) + 1) + _MARGIN
