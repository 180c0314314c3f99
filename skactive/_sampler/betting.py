"""The sampler for ``bound="betting"``, as proven in doc/appendix/betting_proof.rst."""

import numpy as np

from skactive._run.strategy import Conclusion, Strategy
from skactive._stages.settings import Settings
from skactive._utils.pool import Pool, Source
from skactive.hypotheses._base import ExactSpace
from skactive.hypotheses._bets import log_goal
from skactive.version_spaces._choice import uses_exact

# A round takes this many rows, or one for every so many before it. Any size is as safe.
_ROUND = 16


class BettingSampling(Strategy):
    """Algorithm 1 in rounds, with a bet against each hypothesis in the place of Delta_n."""

    def __init__(self, settings: Settings, shuffle: bool, vc_dim: int | None) -> None:
        super().__init__(settings)
        if not uses_exact(settings.version_space, settings.estimator):
            raise ValueError(
                "bound='betting' needs a classifier from skactive.hypotheses as the estimator "
                "itself, with version_space='auto' or 'exact'."
            )
        if vc_dim is not None:
            raise ValueError("vc_dim has no effect with bound='betting'. Leave it at None.")
        self.shuffle = shuffle
        self._space: ExactSpace = settings.estimator._version_space()

    def begin(self, pool: Pool) -> None:
        self._space.begin(pool)
        n_hypotheses = self._space.hypothesis_class.shatter_coefficient(len(pool))
        self._goal = log_goal(n_hypotheses, self.settings.delta)
        # A model fitted to the labels of an earlier run with this seed must not meet those first.
        rng = self._rng(2, self._space.checksum())
        # Rows with a known label wait for their turn too: they may be no random sample.
        self._order = rng.permutation(len(pool)) if self.shuffle else np.arange(len(pool))

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        rows = self._unasked(pool)
        while not len(rows) and self.rows_seen < len(pool):
            self._next_round(pool)
            rows = self._unasked(pool)
        if not (len(rows) or pool.n_labels):  # no two differ, but a fitted model takes a label
            rows = np.flatnonzero(pool.source == Source.INFERRED)[:1]
            pool.reopen(rows)
        return rows[:most]

    def _unasked(self, pool: Pool) -> np.ndarray:
        seen = self._order[: self.rows_seen]
        return seen[pool.source[seen] == Source.OPEN]

    def _next_round(self, pool: Pool) -> None:
        seen, rows = np.split(self._order, [self.rows_seen])
        rows = rows[: max(len(seen) // _ROUND, _ROUND)]
        if self._space.is_ready(pool):
            # 1. Drop hypotheses that the leader has beaten on the rows of earlier rounds.
            seen = seen[~np.isin(pool.source[seen], [Source.INFERRED, Source.SKIPPED])]
            unlabelled = rows[pool.source[rows] == Source.OPEN]
            self._space.drop_beaten(pool, seen, unlabelled, self._goal)
            # 2. Infer the labels on which all that are left agree.
            codes = self._space.settled(pool, unlabelled)
            pool.infer(unlabelled[codes >= 0], codes[codes >= 0])
        # 3. Ask for the rest.
        self.rows_seen += len(rows)

    def conclude(self, pool: Pool) -> Conclusion:
        return Conclusion(self._space.model(pool), pool.source == Source.INFERRED, pool.codes)
