"""A uniform sample drawn without replacement, and exact confidence limits from it.

Nothing here knows of classes or models: a figure is any function that rises with two counts of
rows. Lemmas 3 and 4 of the proofs.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln, ndtri

from skactive.audit._answers import Answers

# A function of two counts that never falls when either rises. It must take arrays.
Figure = Callable[[Any, Any], Any]

# These two affect only the width. Each of the four sides of the box that is searched takes this
# share of the risk, and the box is cut into this many cells each way.
_RISK_PER_SIDE = 0.005
_N_CELLS = 128
# Far above the rounding error of a figure, so that rounding never breaks a tie.
_TIE = 1e-12


class Count(NamedTuple):
    """What the answers say about how many rows of a group have some property: the hits.

    The group's `size` rows are the given ones, which are counted exactly, and `n_unknown` others,
    of which `n_drawn` are in the sample. A skipped row may or may not be a hit. By all answers,
    random or not, there are between `least` and `most` hits.
    """

    size: int
    given_hits: int
    given_skips: int
    n_unknown: int
    n_drawn: int
    drawn_hits: int
    drawn_skips: int
    least: int
    most: int

    def complement(self) -> Self:
        """Return the count of the group's rows that lack the property."""
        return self._replace(
            given_hits=self.size - self.n_unknown - self.given_hits - self.given_skips,
            drawn_hits=self.n_drawn - self.drawn_hits - self.drawn_skips,
            least=self.size - self.most,
            most=self.size - self.least,
        )


def count_limits(count: Count, delta: float) -> tuple[int, int]:
    """Return limits for the hits. Each is wrong with probability at most `delta / 2`."""

    def upper(count: Count) -> int:
        found = count.drawn_hits + count.drawn_skips
        hits = most_hits(count.n_unknown, count.n_drawn, found, delta / 2)
        return min(max(count.given_hits + count.given_skips + hits, count.least), count.most)

    return count.size - upper(count.complement()), upper(count)


def figure_limits(figure: Figure, first: Count, second: Count, delta: float) -> tuple[float, float]:
    """Return limits for `figure(hits of first, hits of second)`, for two disjoint groups.

    Each is wrong with probability at most `delta / 2`.
    """

    def mirrored(first_misses: Any, second_misses: Any) -> Any:
        return -figure(first.size - first_misses, second.size - second_misses)

    low = -_upper_limit(mirrored, first.complement(), second.complement(), delta / 2)
    high = _upper_limit(figure, first, second, delta / 2)
    return min(low, high), max(low, high)


@lru_cache(maxsize=4096)
def most_hits(total: int, drawn: int, found: int, risk: float) -> int:
    """Return an upper confidence limit for the hits among `total` rows."""
    outcomes = np.arange(found + 1)

    def is_ruled_out(hits: int) -> bool:
        return _hypergeometric(total, drawn, hits, outcomes).sum() <= risk

    return bisect_left(range(total - (drawn - found) + 1), True, lo=found, key=is_ruled_out) - 1


def _upper_limit(figure: Figure, first: Count, second: Count, risk: float) -> float:
    """Return the largest figure under which a sample that looks this low is not too unlikely.

    This is Buehler's limit, searched within a confidence box as Berger and Boos proposed.
    """

    def with_given(first_hits: Any, second_hits: Any) -> Any:
        return figure(
            first.given_hits + first.given_skips + first_hits,
            second.given_hits + second.given_skips + second_hits,
        )

    cutoffs = _outcomes_as_low(with_given, first, second, risk)
    first_starts, first_ends = _cells(first, risk * _RISK_PER_SIDE)
    second_starts, second_ends = _cells(second, risk * _RISK_PER_SIDE)
    first_chances = _hypergeometric(
        first.n_unknown, first.n_drawn, first_starts[:, None], np.arange(len(cutoffs))
    )
    second_chances = _hypergeometric(
        second.n_unknown, second.n_drawn, second_starts[:, None], np.arange(cutoffs[0] + 1)
    )
    chance_as_low = first_chances @ second_chances.cumsum(axis=1)[:, cutoffs].T
    # Within a cell, the chance is largest at its start and the figure at its end.
    is_plausible = chance_as_low > risk * (1 - 4 * _RISK_PER_SIDE)
    figures = with_given(first_ends[:, None], second_ends)
    limit = figures[is_plausible].max(initial=figures[0, 0])
    at_least, at_most = figure(first.least, second.least), figure(first.most, second.most)
    return float(np.clip(limit, at_least, at_most))


def _outcomes_as_low(figure: Figure, first: Count, second: Count, risk: float) -> np.ndarray:
    """Return, for 0, 1, ... drawn hits in `first`, the most in `second` that rank no higher.

    Samples are ranked by a rough upper limit. Any ranking that rises with both counts is valid.
    """
    first_rough, second_rough = _rough_limits(first, risk), _rough_limits(second, risk)
    observed = figure(
        first_rough[first.drawn_hits + first.drawn_skips],
        second_rough[second.drawn_hits + second.drawn_skips],
    )
    cutoffs = np.full(len(first_rough), -1)
    for power in reversed(range(len(second_rough).bit_length())):
        tried = np.minimum(cutoffs + 2**power, second.n_drawn)
        is_as_low = figure(first_rough, second_rough[tried]) <= observed + _TIE
        cutoffs = np.where(is_as_low, tried, cutoffs)
    return cutoffs[cutoffs >= 0]


def _rough_limits(count: Count, risk: float) -> np.ndarray:
    """Return Wilson's upper limit for the hits, for each number that could have been drawn.

    Each of two counts goes 1 / sqrt(2) of the way, as their errors add in squares.
    """
    n, found = count.n_drawn, np.arange(count.n_drawn + 1)
    if not n:
        return np.full(1, float(count.n_unknown))
    z_squared = ndtri(risk) ** 2 / 2 * (1 - n / count.n_unknown)
    spread = np.sqrt(z_squared * (found * (n - found) / n + z_squared / 4))
    return count.n_unknown * np.minimum((found + z_squared / 2 + spread) / (n + z_squared), 1)


def _cells(count: Count, risk: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut the plausible numbers of hits into ranges, and return the first and last of each."""
    total, drawn, found = count.n_unknown, count.n_drawn, count.drawn_hits + count.drawn_skips
    low = total - most_hits(total, drawn, drawn - found, risk)
    high = most_hits(total, drawn, found, risk)
    starts = np.unique(np.linspace(low, high, _N_CELLS).astype(np.intp))
    return starts, np.append(starts[1:] - 1, high)


def _hypergeometric(total: int, drawn: int, hits: Any, found: np.ndarray) -> np.ndarray:
    """Return the chance of `found` hits among the drawn. SciPy's takes many times as long."""

    def log_choose(n: Any, k: Any) -> Any:
        # Infinite where k is impossible, which gives a chance of 0.
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    log_ways = log_choose(hits, found) + log_choose(total - hits, drawn - found)
    return np.exp(log_ways - log_choose(total, drawn))


@dataclass(frozen=True)
class Sample:
    """Masks over all rows. Every given or drawn row is labelled or skipped, and others may be."""

    is_given: np.ndarray
    is_drawn: np.ndarray
    is_labelled: np.ndarray
    is_skipped: np.ndarray

    def count(self, is_hit: np.ndarray, group: np.ndarray | None = None) -> Count:
        """Count the hits in a group of rows, by default all. `is_hit` is read on labelled rows.

        The group must have been chosen without the help of the sample.
        """
        rows = slice(None) if group is None else np.flatnonzero(group)
        is_given, is_drawn = self.is_given[rows], self.is_drawn[rows]
        is_labelled, is_skipped = self.is_labelled[rows], self.is_skipped[rows]
        is_hit = is_hit[rows] & is_labelled
        n_hits = _n(is_hit)
        return Count(
            size=len(is_given),
            given_hits=_n(is_given & is_hit),
            given_skips=_n(is_given & is_skipped),
            n_unknown=_n(~is_given),
            n_drawn=_n(is_drawn),
            drawn_hits=_n(is_drawn & is_hit),
            drawn_skips=_n(is_drawn & is_skipped),
            least=n_hits,
            most=n_hits + _n(~is_labelled),
        )


def ask_for_sample(
    answers: Answers, is_given: np.ndarray, n_samples: int, random_state: Any, *model_outputs: Any
) -> Sample:
    """Draw the sample and have it answered. A larger one from the same seed extends a smaller.

    `model_outputs` are all that the figures take from the model. If they change, it may have
    learnt from the earlier sample, so the same seed then gives a new one.
    """
    rng = answers.generator(random_state, "evaluate", is_given, *model_outputs)
    drawn = rng.permutation(np.flatnonzero(~is_given))[:n_samples]
    rows = np.append(np.flatnonzero(is_given), drawn)
    with answers.kept_on_error():
        # An answer may have been withdrawn since the fit, or be withdrawn on the way.
        while answers.is_open[rows].any():
            answers.ask(rows)
    is_drawn = np.zeros_like(is_given)
    is_drawn[drawn] = True
    return Sample(is_given, is_drawn, answers.is_labelled.copy(), answers.is_skipped.copy())


def _n(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))
