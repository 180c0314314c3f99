"""A run of the splitting algorithm for an exact class: its rounds, its checks and its result."""

import warnings

import numpy as np

from skactive._learn.fit import is_wrong, learn
from skactive._run.strategy import Strategy
from skactive._splitting.edges import n_candidates
from skactive._splitting.split import Split, halvings
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS
from skactive._version_spaces.final_fit import Conclusion
from skactive._version_spaces.random_sample import LARGEST_SHARE, RandomCheck, RandomSample
from skactive._version_spaces.settings import Settings
from skactive.hypotheses._space import Cover, ExactSpace


class ExactSplitting(Strategy):
    """Halve the diameter of the consistent hypotheses until it is at most `epsilon`."""

    history_columns = ("diameter", "n_edges", "share_cut")

    def __init__(
        self, settings: Settings, epsilon: float, rho: float | None, tau: float | None
    ) -> None:
        super().__init__(settings)
        self.epsilon = epsilon
        self.rho = rho
        self.tau = tau
        self._space: ExactSpace = settings.estimator._version_space()
        self._split: Split | None = None
        self._diameter = 1.0
        self._n_classes = 0

    def begin(self, pool: Pool) -> None:
        self.rows_seen = len(pool)
        self._space.begin(pool)
        self._sample = RandomSample(self.settings, LARGEST_SHARE)

    def propose(self, pool: Pool, most: int) -> np.ndarray:
        split, self._split = self._split, None
        rows = self._space.preliminary(pool)
        if len(rows):
            return rows[:1]
        # A class that is new can change which side of a region the labels so far are on.
        if split is not None and len(pool.classes) == self._n_classes:
            split.take_answer(pool)
            rows = self._ask(pool, split)
            if len(rows):
                return rows
        # True answers can remove all of a cover, so each round has its own.
        cover = self._new_cover(pool)
        self._diameter, self._n_classes = cover.diameter, len(pool.classes)
        if cover.diameter <= self.epsilon:
            return self._check(pool, most)
        for split in halvings(self._space, cover, self.epsilon):
            rows = self._ask(pool, split)
            if len(rows):
                return rows
        # The rows that divide the cover were skipped. Any other row in doubt still helps.
        settled = self._space.settled(pool, np.arange(len(pool)))
        rows = pool.askable(np.flatnonzero(settled < 0))[:1]
        return rows if len(rows) else self._sample.draw(pool)[:most]

    def _ask(self, pool: Pool, split: Split) -> np.ndarray:
        row = split.question(pool, self._draw)
        if row is None:
            return NO_ROWS
        self._split = split
        return np.array([row])

    def _new_cover(self, pool: Pool) -> Cover:
        self._space.trust_labels(pool)
        return self._space.cover(pool, self.epsilon, self._rng(0, pool.n_closed))

    def _draw(self, pool: Pool, n_edges: float) -> np.ndarray:
        """Return Lemma 1's number of random rows; none if the splitting index is not given."""
        if self.rho is None or self.tau is None:
            return NO_ROWS
        size = n_candidates(self.rho, self.tau, n_edges, self.settings.delta)
        return self._random_rows(pool)[:size]

    def _random_rows(self, pool: Pool) -> np.ndarray:
        return self._rng(1, pool.n_closed).permutation(pool.askable(np.arange(len(pool))))

    def _check(self, pool: Pool, most: int) -> np.ndarray:
        """Ask for the random sample. Splitting alone never meets a label that fits nothing."""
        rows = self._sample.draw(pool)[:most]
        if not len(rows):
            self.termination = "converged"
        return rows

    def random_check(self, pool: Pool) -> RandomCheck | None:
        if not self._sample.is_answered(pool):
            return None
        tested = np.intersect1d(self._sample.rows(pool), pool.labelled)
        others = np.setdiff1d(pool.labelled, tested)
        if not (len(tested) and len(others)):
            return self._sample.report(pool, 0, 0)
        model = learn(self.settings.estimator, pool.examples(others))
        n_wrong = int(is_wrong(model, pool.examples(tested)).sum())
        return self._sample.report(pool, len(tested), n_wrong)

    def progress(self) -> dict[str, float]:
        cut = {"n_edges": 0.0, "share_cut": 0.0} if self._split is None else self._split.progress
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
