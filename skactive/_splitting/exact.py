"""A run of the splitting algorithm for an exact class: its rounds, its checks and its result."""

import warnings

import numpy as np

from skactive._learn.fit import count_wrong, learn
from skactive._run.strategy import Conclusion, Strategy
from skactive._splitting.split import Splitter, halvings
from skactive._stages.settings import Settings
from skactive._stages.stop import LARGEST_SHARE, RandomCheck, RandomSample
from skactive._utils.pool import Pool, Source
from skactive.hypotheses._base import Cover, ExactSpace


class ExactSplitting(Strategy):
    """Halve the diameter of the consistent hypotheses until it is at most `epsilon`."""

    history_columns = ("diameter", "n_edges", "share_cut")

    def __init__(self, settings: Settings, epsilon: float, splitter: Splitter) -> None:
        super().__init__(settings)
        self.epsilon = epsilon
        self._space: ExactSpace = settings.estimator._version_space()
        self._splitter = splitter
        self._diameter = 1.0

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)
        self._space.begin(pool)
        self._sample = RandomSample(self.settings, LARGEST_SHARE)

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        rows = self._space.preliminary(pool)
        if len(rows):
            self._splitter.split = None
            return rows[:1]
        rows = self._splitter.go_on(pool, self._random_rows)
        if len(rows):
            return rows
        # True answers can remove all of a cover, so each round has its own.
        cover = self._new_cover(pool)
        self._diameter = cover.diameter
        if cover.diameter <= self.epsilon:
            # Splitting alone never meets a label that fits no hypothesis. A random sample can.
            rows = self._sample.draw(pool)[:most]
            if not len(rows):
                self.termination = "converged"
            return rows
        splits = halvings(self._space, cover, self.epsilon)
        rows = self._splitter.ask(pool, splits, self._random_rows)
        if len(rows):
            return rows
        # The rows that divide the cover were skipped. Any other row in doubt still helps.
        settled = self._space.settled(pool, np.arange(len(pool)))
        rows = pool.askable(np.flatnonzero(settled < 0))[:1]
        return rows if len(rows) else self._sample.draw(pool)[:most]

    def _new_cover(self, pool: Pool) -> Cover:
        self._space.trust_labels(pool)
        return self._space.cover(pool, self.epsilon, self._rng(0, pool.n_closed))

    def _random_rows(self, pool: Pool) -> np.ndarray:
        return self._rng(1, pool.n_closed).permutation(pool.askable(np.arange(len(pool))))

    def random_check(self, pool: Pool) -> RandomCheck | None:
        if not self._sample.is_answered(pool):
            return None
        tested = np.intersect1d(self._sample.rows(pool), pool.labelled)
        others = np.setdiff1d(pool.labelled, tested)
        if not (len(tested) and len(others)):
            return self._sample.report(pool, 0, 0)
        model = learn(self.settings.estimator, pool.examples(others))
        return self._sample.report(pool, len(tested), count_wrong(model, pool.examples(tested)))

    def progress(self) -> dict[str, float]:
        split = self._splitter.split
        cut = {"n_edges": 0.0, "share_cut": 0.0} if split is None else split.progress
        return {"diameter": self._diameter, **cut}

    def diameter(self, pool: Pool) -> float:
        return float(self._new_cover(pool).diameter)

    def conclude(self, pool: Pool) -> Conclusion:
        model = learn(self.settings.estimator, pool.labelled_examples())
        mistakes = self._space.trust_labels(pool)
        codes = self._space.settled(pool, np.arange(len(pool)))
        inferred = (pool.source == Source.OPEN) & (codes >= 0) & (codes < len(pool.classes))
        if mistakes:
            warnings.warn(
                f"The data is not realizable: no hypothesis of {type(model).__name__} agrees with "
                f"all {pool.n_labels} labels. The one with the fewest mistakes ({mistakes}) is "
                "returned, and epsilon does not bound its error. For noisy labels use "
                "AgnosticSelectiveSampler.",
                UserWarning,
                stacklevel=2,
            )
            inferred[:] = False
        return Conclusion(model, inferred, np.where(inferred, codes, 0))
