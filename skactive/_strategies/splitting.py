"""The splitting algorithm, with sampled plausible models standing in for the cover."""

from functools import partial

import numpy as np
from scipy.stats import norm

from skactive._pool import Pool, Source
from skactive._rows import map_chunks
from skactive._strategies.base import NO_ROWS, Conclusion, Settings
from skactive._strategies.plausible import PlausibleModelStrategy
from skactive._version_spaces import VersionSpace

_N_MODELS = 128
_SCALE = 0.4
_SAMPLE_ROWS = 6_000
_CANDIDATES = 400
_WARM_UP = 10
_FEWEST_BEFORE_STOPPING = 40


class SampledSplitting(PlausibleModelStrategy):
    history_columns = ("diameter", "n_edges", "share_cut")

    def __init__(
        self, settings: Settings, epsilon: float, rho: float | None, tau: float | None
    ) -> None:
        super().__init__(settings)
        self.epsilon = epsilon
        self.rho = rho
        self.tau = tau
        self._progress = {"diameter": 1.0, "n_edges": 0.0, "share_cut": 0.0}

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        if pool.n_closed == len(pool):
            return NO_ROWS
        rng = self._rng(1, pool.n_closed)
        size = min(most, max(10, pool.n_labels // 5))
        rows = pool.askable(rng.permutation(len(pool)))[:_SAMPLE_ROWS]
        space = self._version_space(pool) if pool.n_labels >= _WARM_UP else None
        if space is None:
            return rows[:size]
        votes = self._draw(space, pool, rows, _SCALE)
        distance = _distances(votes)
        self._progress["diameter"] = float(np.quantile(distance, 1 - self.settings.delta))
        if self._progress["diameter"] <= self.epsilon and pool.n_labels >= _FEWEST_BEFORE_STOPPING:
            self.termination = "converged"
            return NO_ROWS
        contested = np.argsort(-(votes != votes[:, :1]).sum(axis=1), kind="stable")[:_CANDIDATES]
        return rows[contested[:size]]

    def _draw(self, space: VersionSpace, pool: Pool, rows: np.ndarray, scale: float) -> np.ndarray:
        draw = partial(
            space.draw, n_models=_N_MODELS, scale=scale, seed=self.settings.seed + pool.n_labels
        )
        chunks = map_chunks(
            draw, pool.X, rows, chunk_rows=space.chunk_rows(_N_MODELS), n_jobs=self.settings.n_jobs
        )
        return np.concatenate(list(chunks))

    def progress(self) -> dict[str, float]:
        return dict(self._progress)

    def diameter(self, pool: Pool) -> float:
        return self._progress["diameter"]

    def conclude(self, pool: Pool) -> Conclusion:
        inferred, codes = np.zeros(len(pool), dtype=bool), pool.codes.copy()
        rows = np.flatnonzero(pool.source == Source.OPEN)
        if len(rows) and (space := self._version_space(pool)) is not None:
            margins = self._margins(space, pool, rows)
            inferred[rows] = margins.certainty > norm.isf(self.settings.delta)
            codes[rows] = margins.best
        return Conclusion(self._model(pool), inferred, codes)


def _distances(votes: np.ndarray) -> np.ndarray:
    sides = [(votes == code).astype(np.float32) for code in np.unique(votes)]
    return 1 - sum(side.T @ side for side in sides) / len(votes)
