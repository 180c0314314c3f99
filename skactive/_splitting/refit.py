"""`version_space="refit"`: the paper's `split`, on models that the base gives when it is forced."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.fit import Model, is_wrong, learn_consistent, predict
from skactive._splitting.sampled import SampledSplitting, nearness_to_boundary
from skactive._splitting.split import Splitter, halvings
from skactive._stages.chooser import draw_candidates
from skactive._stages.plausible import Plausible
from skactive._stages.settings import Settings
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import take
from skactive.hypotheses._space import Cover
from skactive.hypotheses._votes import disagreements

# A cover takes about this many forced models, and is judged on this many rows.
_N_MODELS, _N_ROWS = 12, 2_000


class VoteTable(NamedTuple):
    """The labels that a cover's members give at `rows`, which are sorted."""

    rows: np.ndarray
    labels: np.ndarray

    def votes(self, pool: Pool, members: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(pool.classes, self.labels[np.searchsorted(self.rows, rows)])


class RefitSplitting(SampledSplitting):
    """Ask one row at a time until no edge of a cover is left, then build the next cover.

    The start, the stop and the final fit are those of `SampledSplitting`.
    """

    _table: VoteTable

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.rho, self.tau, self.settings.delta)

    def _split(
        self, plausible: Plausible, pool: Pool, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        rows = self._splitter.go_on(pool, self._random_rows)
        if not len(rows):
            rows = self._split_new_cover(plausible, pool, rng)
        if self._splitter.split is not None:
            self._progress.update(self._splitter.split.progress)
        return rows

    def _split_new_cover(
        self, plausible: Plausible, pool: Pool, rng: np.random.Generator
    ) -> np.ndarray:
        shape = self._shape_for_round(pool)
        n_forced = max(_N_MODELS // (len(pool.classes) - 1), 1)
        nearness = nearness_to_boundary(plausible, shape, pool, _N_MODELS)
        forced_rows = shape.rows[draw_candidates(shape, pool, nearness, n_forced, rng, n_forced)]
        self._table, cover = forced_cover(self.settings, plausible.model, pool, forced_rows, rng)
        # Edges of any length count, since the gauge decides when the models are near enough.
        splits = halvings(self._table, cover, 1 / len(self._table.rows))
        rows = self._splitter.ask(pool, splits, self._random_rows)
        # If no forced model was plausible, there is no edge to cut.
        return rows if len(rows) else forced_rows[:1]

    def _random_rows(self, pool: Pool) -> np.ndarray:
        return self._rng(3, pool.n_closed).permutation(pool.askable(self._table.rows))


def forced_cover(
    settings: Settings, fitted: Model, pool: Pool, rows: np.ndarray, rng: np.random.Generator
) -> tuple[VoteTable, Cover]:
    """Return the fitted model and its plausible rivals: LEARN({(x, y)}, T) for each row and label.

    A rival is plausible unless its mistakes on T exceed the fitted model's by a standard error.
    """
    labelled, said = pool.labelled_examples(), predict(fitted, take(pool.X, rows))
    forced = [
        Examples(take(pool.X, rows[[at]]), pool.classes[[code]])
        for at, label in enumerate(said)
        for code in np.flatnonzero(pool.classes != label)
    ]
    rivals = Parallel(n_jobs=settings.n_jobs)(
        delayed(learn_consistent)(settings.estimator, example, labelled) for example in forced
    )
    fewest = is_wrong(fitted, labelled).sum()
    models = [fitted] + [
        rival
        for rival in rivals
        if rival is not None and is_wrong(rival, labelled).sum() <= fewest + np.sqrt(fewest)
    ]
    judged = np.union1d(rows, rng.choice(len(pool), min(len(pool), _N_ROWS), replace=False))
    X = take(pool.X, judged)
    labels = np.column_stack([predict(model, X) for model in models]).astype(pool.classes.dtype)
    table, members = VoteTable(judged, labels), np.arange(len(models))
    distance = disagreements(table.votes(pool, members, judged)) / len(judged)
    is_disputed = (labels != labels[:, :1]).any(axis=1)
    return table, Cover(members, distance, float(distance.max()), judged[is_disputed])
