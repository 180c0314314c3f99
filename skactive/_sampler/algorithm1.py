"""Algorithm 1 of Dasgupta, Hsu and Monteleoni, row by row, and the bounds that it uses."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from skactive._run.strategy import Conclusion, Strategy
from skactive._sampler.refit import BruteForceSpace, RefitSpace
from skactive._stages.settings import Settings
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS
from skactive.hypotheses._base import VersionSpace
from skactive.version_spaces._choice import uses_exact

_SHORTEST_BLOCK, _LONGEST_BLOCK = 64, 16_384
_LARGEST_BATCH = 256


class AgnosticSampling(Strategy):
    """Algorithm 1, in which S is the inferred rows, T the labelled rows, and n counts both."""

    def __init__(
        self,
        settings: Settings,
        shuffle: bool,
        bound: str | Callable[[int, float], float],
        vc_dim: int | None,
    ) -> None:
        super().__init__(settings)
        if vc_dim is not None and (callable(bound) or bound == "realizable"):
            raise ValueError(f"vc_dim has no effect with bound={bound!r}. Leave it at None.")
        self.shuffle, self.vc_dim = shuffle, vc_dim
        self._bound = Bound(bound, settings.delta, vc_dim or 1)
        self._bound.scale(1)  # a function that cannot serve fails before any label is paid for
        base = settings.estimator
        if uses_exact(settings.version_space, base):
            self._space: VersionSpace = base._version_space()
        else:
            kind = BruteForceSpace if uses_exact("auto", base) else RefitSpace
            self._space = kind(base, settings.n_jobs)
        self._n_chunks = 0
        self._n_inferred = 0

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        # For n = 1, 2, ..., m. Rows at which S leaves one label join S on the way.
        rows = self._next_open_rows(pool, most)
        while len(rows):
            # 1. For each label y, h_y = LEARN(S + (x, y), T).
            mistakes = self._space.mistakes(pool, rows[0]) if self._space.is_ready(pool) else None
            # 2. If all but one h_y are worse by more than Delta_n, or missing, (x, y) joins S.
            if mistakes is not None and self._one_label_wins(pool, mistakes):
                self._infer(pool, rows[0], int(mistakes.argmin()))
            # 3. Else request the label, which joins T.
            else:
                return self._request(pool, rows)
            rows = self._next_open_rows(pool, most)
        return self._last_requests(pool, most)

    def _one_label_wins(self, pool: Pool, mistakes: np.ndarray) -> bool:
        fewest, *others = np.sort(mistakes)
        if np.isinf(fewest):  # only an inexact LEARN can fail for every label
            self._retract(pool)
            return False
        return bool(self._bound.rules_out(np.array(others), fewest, self._n(pool)).all())

    def conclude(self, pool: Pool) -> Conclusion:
        # Return LEARN(S, T).
        return Conclusion(self._space.model(pool), pool.source == Source.INFERRED, pool.codes)

    # The rest is bookkeeping: the order of the rows, batches of questions, and retractions.

    def _n(self, pool: Pool) -> int:
        return self._n_inferred + pool.n_labels

    def begin(self, pool: Pool) -> None:
        self._n_chunks += 1
        stream = np.flatnonzero(pool.source == Source.OPEN)
        self._stream = self._rng(1, self._n_chunks).permutation(stream) if self.shuffle else stream
        self._cursor = 0
        self._retracted = NO_ROWS
        self.rows_seen = len(pool) - len(stream)
        self._space.begin(pool)
        known = self._space.hypothesis_class
        if self.vc_dim is None and known is not None:
            self._bound = replace(
                self._bound, vc_dim=known.vc_dim(), shatter=known.shatter_coefficient
            )
        elif self.vc_dim is None and self._bound.kind == "vc":
            raise ValueError(
                "bound='vc' needs vc_dim: only the classes in skactive.hypotheses know their own."
            )

    def _next_open_rows(self, pool: Pool, most: int) -> np.ndarray:
        """Move to the first row at which S leaves a choice. Return it and the next such rows."""
        while self._cursor < len(self._stream):
            length = min(max(self._n(pool) // 16, _SHORTEST_BLOCK), _LONGEST_BLOCK)
            block = self._stream[self._cursor : self._cursor + length]
            is_ready = self._space.is_ready(pool)
            self._settled = (
                self._space.settled(pool, block) if is_ready else np.full(len(block), -1)
            )
            offsets = np.flatnonzero(self._settled < 0)
            self._advance(pool, int(offsets[0]) if len(offsets) else len(block))
            if len(offsets):
                return block[offsets[: min(most, _LARGEST_BATCH)]]
        return NO_ROWS

    def _infer(self, pool: Pool, row: int, code: int) -> None:
        self._space.infer(pool, row, code)
        self._settled[0] = code
        self._advance(pool, 1)

    def _request(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        rows = rows[: 1 + self._count_sure_followers(pool, rows[1:])]
        self._advance(pool, int(np.flatnonzero(self._settled < 0)[len(rows) - 1]) + 1)
        return rows

    def _count_sure_followers(self, pool: Pool, rows: np.ndarray) -> int:
        """Count the next `rows` that reach step 3 whatever the answers before them are.

        Those can share a call of the oracle. An answer adds at most one mistake to any
        hypothesis, takes none away, and leaves S alone.
        """
        may_shrink = callable(self._bound.kind)  # the user's bound may fall as n grows
        if may_shrink or not (len(rows) and self._space.is_ready(pool)):
            return 0
        bracket = self._space.bracket(pool, rows)
        if bracket is None:
            return 0
        fewest, most = bracket
        unsure = self._bound.rules_out(most + 1 + np.arange(len(rows)), fewest, self._n(pool))
        return int(unsure.argmax()) if unsure.any() else len(rows)

    def _advance(self, pool: Pool, count: int) -> None:
        """Pass `count` rows of the stream, inferring those that have a label in `_settled`."""
        rows, codes = self._stream[self._cursor : self._cursor + count], self._settled[:count]
        pool.infer(rows[codes >= 0], codes[codes >= 0])
        self._n_inferred += int((codes >= 0).sum())
        self._settled = self._settled[count:]
        self._cursor += count
        self.rows_seen += count

    def _retract(self, pool: Pool) -> None:
        rows = self._space.retract(pool)
        pool.reopen(rows)
        self._n_inferred -= len(rows)
        self._retracted = np.append(self._retracted, rows)

    def _last_requests(self, pool: Pool, most: int) -> np.ndarray:
        """Ask for the inferred rows that an inexact LEARN could not keep to."""
        if not pool.n_labels:  # hypotheses that never differ; a fitted model still takes a label
            rows = np.flatnonzero(pool.source == Source.INFERRED)[:1]
            self._n_inferred -= len(rows)
            pool.reopen(rows)
            return rows
        self._retract(pool)
        rows, self._retracted = self._retracted[:most], self._retracted[most:]
        return rows


@dataclass(frozen=True)
class Bound:
    """How many more mistakes than the best hypothesis a plausible one may make.

    `shatter` is the class's shatter coefficient; without it, Sauer's lemma gives one.
    """

    kind: str | Callable[[int, float], float]
    delta: float
    vc_dim: int
    shatter: Callable[[int], int] | None = None

    def scale(self, n: int) -> float:
        """Return n * beta_n ** 2: the bound in mistakes, where the paper has error rates."""
        if callable(self.kind):
            beta = self.kind(n, self.delta)
            if not (isinstance(beta, numbers.Real) and 0 <= float(beta) < math.inf):
                raise ValueError(
                    "bound must return beta_n, a finite number of at least 0; "
                    f"got {beta!r} for n={n}."
                )
            return n * float(beta) ** 2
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


def log_sauer(n: int, vc_dim: int) -> float:
    """Return the logarithm of the most labellings of n rows by a class of this VC dimension."""
    if vc_dim >= n:
        return n * math.log(2)
    below = np.arange(vc_dim)
    log_binomials = np.cumsum(np.log(float(n) - below) - np.log(below + 1))
    return float(logsumexp(np.append(log_binomials, 0.0)))
