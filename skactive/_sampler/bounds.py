"""The paper's bounds, in the form that Algorithm 1 uses them."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp


@dataclass(frozen=True)
class Bound:
    """How many more mistakes than the best hypothesis a plausible one may make.

    `shatter` is the class's shatter coefficient; without it, Sauer's lemma gives one.
    """

    kind: str | Callable[[int, float], float]
    delta: float
    vc_dim: int
    shatter: Callable[[int], int] | None = None

    @property
    def never_shrinks(self) -> bool:
        """Whether `scale` is known not to fall as n grows."""
        return not callable(self.kind)

    def scale(self, n: int) -> float:
        """Return n * beta_n ** 2: the bound in mistakes, where the paper has error rates."""
        if callable(self.kind):
            return n * _checked_beta(self.kind(n, self.delta), n) ** 2
        if self.kind == "realizable":
            return 0.0
        if self.kind == "calibrated":
            return (self.vc_dim - math.log(self.delta)) / 2
        log_shatter = (
            math.log(self.shatter(2 * n)) if self.shatter else log_sauer(2 * n, self.vc_dim)
        )
        return 4 * (math.log(8 * (n * n + n)) + 2 * log_shatter - math.log(self.delta))

    def rules_out(self, mistakes: Any, fewest: float, n: int) -> Any:
        """Return whether `mistakes` (inf: no such hypothesis) exceeds `fewest` by over Delta_n."""
        scale = self.scale(max(n, 1))
        missing = np.isinf(mistakes)
        mistakes = np.where(missing, 0.0, mistakes)
        allowed = scale + math.sqrt(scale) * (np.sqrt(mistakes) + math.sqrt(fewest))
        return missing | (mistakes - fewest > allowed)


def _checked_beta(beta: Any, n: int) -> float:
    if not (isinstance(beta, numbers.Real) and 0 <= float(beta) < math.inf):
        raise ValueError(
            f"bound must return beta_n, a finite number of at least 0; got {beta!r} for n={n}."
        )
    return float(beta)


def log_sauer(n: int, vc_dim: int) -> float:
    """Return the logarithm of the most labellings of n rows by a class of this VC dimension."""
    if vc_dim >= n:
        return n * math.log(2)
    below = np.arange(vc_dim)
    log_binomials = np.cumsum(np.log(float(n) - below) - np.log(below + 1))
    return float(logsumexp(np.append(log_binomials, 0.0)))
