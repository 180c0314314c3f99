"""`version_space="refit"`: Algorithm 1's LEARN(S, T), by refitting the base for each label."""

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.fit import Model, count_wrong, is_wrong, learn, learn_consistent
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import concat, take, take_copy
from skactive.hypotheses._base import VersionSpace


class RefitSpace(VersionSpace):
    """The version space of a classifier that can only be fitted, and not searched."""

    def __init__(self, estimator: Model, n_jobs: int | None) -> None:
        super().__init__(estimator)
        self.n_jobs = n_jobs
        self._inferred: Examples | None = None
        self._rows: list[int] = []  # where the rows of S are in this pool; -1 for a past chunk

    def begin(self, pool: Pool) -> None:
        super().begin(pool)
        self._rows = [-1] * len(self._rows)

    def is_ready(self, pool: Pool) -> bool:
        return len(np.unique(pool.labelled_examples().y)) > 1

    def mistakes(self, pool: Pool, row: int) -> np.ndarray:
        labelled = pool.labelled_examples()
        fits = (
            delayed(_mistakes)(self.estimator, self._with(pool, row, code), labelled)
            for code in range(len(pool.classes))
        )
        return np.array(Parallel(n_jobs=self.n_jobs)(fits), dtype=float)

    def _with(self, pool: Pool, row: int, code: int) -> Examples:
        new = Examples(take_copy(pool.X, np.array([row])), pool.classes[[code]])
        if self._inferred is None:
            return new
        return Examples(concat([self._inferred.X, new.X]), np.append(self._inferred.y, new.y))

    def infer(self, pool: Pool, row: int, code: int) -> None:
        self._inferred = self._with(pool, row, code)
        self._rows.append(row)

    def model(self, pool: Pool) -> Model:
        return self._fit(pool)[0]

    def _fit(self, pool: Pool) -> tuple[Model, bool]:
        """Return LEARN(S, T) and True; or LEARN(T) and False, if forcing S fails or hurts on T."""
        labelled = pool.labelled_examples()
        free = learn(self.estimator, labelled)
        if self._inferred is None:
            return free, True
        forced = learn_consistent(self.estimator, self._inferred, labelled)
        if forced is None or count_wrong(forced, labelled) > count_wrong(free, labelled):
            return free, False
        return forced, True

    def retract(self, pool: Pool) -> np.ndarray:
        if self._inferred is None:
            return super().retract(pool)
        model, agrees = self._fit(pool)
        if agrees:
            return super().retract(pool)
        wrong, rows = is_wrong(model, self._inferred), np.array(self._rows)
        kept = np.flatnonzero(~wrong)
        X, y = self._inferred
        self._inferred = Examples(take(X, kept), y[kept]) if len(kept) else None
        self._rows = rows[kept].tolist()
        return rows[wrong & (rows >= 0)]


class BruteForceSpace(RefitSpace):
    """An exact class, searched by its `fit` alone. That never fails to keep to S."""

    def begin(self, pool: Pool) -> None:
        self._own = self.estimator._version_space()
        self._own.begin(pool)
        self.hypothesis_class = self._own.hypothesis_class

    def is_ready(self, pool: Pool) -> bool:
        return self._own.is_ready(pool)

    def _fit(self, pool: Pool) -> tuple[Model, bool]:
        if self._inferred is None:
            return super()._fit(pool)
        return learn_consistent(self.estimator, self._inferred, pool.labelled_examples()), True


def _mistakes(estimator: Model, inferred: Examples, labelled: Examples) -> float:
    model = learn_consistent(estimator, inferred, labelled)
    return np.inf if model is None else count_wrong(model, labelled)
