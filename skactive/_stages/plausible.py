"""The plausible models of a run: the base fitted to the labels, and a version space around it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from skactive._learn.fit import Model, features, learn, supervised_tail
from skactive._learn.preflight import PROBE_ROWS, may_need_more_labels, warn_of_few_labels
from skactive._stages.settings import Settings
from skactive._utils.chunks import CHUNK_CELLS, CHUNK_ROWS, map_chunks
from skactive._utils.labels import union
from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import Rows
from skactive.version_spaces import LinearSpace, Margins
from skactive.version_spaces._base import Contests
from skactive.version_spaces._choice import chosen_space

# A chunk of rows is sized for a version space of this many members.
_USUAL_MEMBERS = 100


class Plausible:
    """`model` is the base fitted to `labelled`. A Pipeline's first steps are the same in all."""

    def __init__(
        self, settings: Settings, labelled: Examples, start: Model = None, model: Model = None
    ) -> None:
        self.model = learn(settings.estimator, labelled, start=start) if model is None else model
        self.classes, self.n_labels = union(labelled.y), len(labelled.y)
        self._n_jobs, self._varied = settings.n_jobs, supervised_tail(self.model)
        self.space = chosen_space(settings.version_space, self._varied, settings.n_jobs)
        rng = np.random.default_rng([settings.seed, 0, self.n_labels])
        self.space.fit(self.features(labelled.X), labelled.y, self._varied, rng)

    def scores(self, X: Rows, positions: np.ndarray | None = None) -> np.ndarray:
        """Return the mean score of each class, for the rows at `positions` or for all."""
        return np.concatenate([*self._map(self.space.scores, X, positions)])

    def margins(self, X: Rows, positions: np.ndarray | None = None) -> Margins:
        chunks = self._map(self.space.margins, X, positions)
        return Margins(*map(np.concatenate, zip(*chunks, strict=True)))

    def contests(self, X: Rows, positions: np.ndarray) -> Contests:
        chunks = self._map(self.space._contests, X, positions)
        return Contests(*map(np.concatenate, zip(*chunks, strict=True)))

    def settled(self, X: Rows, least: float) -> np.ndarray:
        """Return each row's leading code where its certainty is over `least`, and else -1."""
        chunks = self._map(self.space.margins, X, None)
        return np.concatenate([np.where(c > least, b, -1).astype(np.int32) for b, c in chunks])

    def features(self, X: Rows) -> Rows:
        return features(self.model, X, until=self._varied)

    def _map(self, method: Callable, X: Rows, positions: np.ndarray | None) -> Iterator:
        n_members = 1 if isinstance(self.space, LinearSpace) else _USUAL_MEMBERS
        size = min(max(CHUNK_CELLS // (n_members * len(self.classes)), 64), CHUNK_ROWS)
        chunked = partial(map_chunks, chunk_rows=size, n_jobs=self._n_jobs)
        return chunked(lambda rows: method(self.features(rows)), X, positions)


class Fits:
    """Finds the plausible models anew whenever the labels have changed.

    `latest` are those of the last round of questions, from which the next fit sets out.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.latest: Plausible | None = None
        self._cached: tuple[int, Plausible | None] | None = None
        self._has_warned = False

    def current(self, pool: Pool) -> Plausible | None:
        """Return the plausible models for all labels so far; None while they can say nothing."""
        if self._cached is None or self._cached[0] != pool.revision:
            self._cached = None  # before the new fit, since one forest can fill the memory
            self._cached = pool.revision, self._find(pool, pool.labelled_examples())
        return self._cached[1]

    def advance(self, pool: Pool) -> Plausible | None:
        """Return them for a round of questions. Looking at a run must not change its course."""
        self.latest = self.current(pool)
        return self.latest

    def plain_model(self, pool: Pool) -> Model:
        """Return the base fitted to all labels so far, whichever fits came before."""
        base = self._settings.estimator
        # A warm start leaves a trace of the earlier rounds in a logistic regression's last digits.
        can_reuse = type(base) is not LogisticRegression and pool.n_closed < len(pool)
        found = self.current(pool) if can_reuse else None
        return learn(base, pool.labelled_examples()) if found is None else found.model

    def without(self, pool: Pool, rows: np.ndarray) -> Plausible | None:
        """Return the plausible models if `rows` had no labels."""
        return self._find(pool, pool.examples(pool.learnt_except(rows)), is_quiet=True)

    def _find(self, pool: Pool, labelled: Examples, *, is_quiet: bool = False) -> Plausible | None:
        if len(union(labelled.y)) < 2:
            return None
        try:
            found = Plausible(self._settings, labelled, self.latest and self.latest.model)
        except Exception as error:  # LightGBM, for one, has an error class of its own
            if len(labelled.y) >= PROBE_ROWS:  # the base was seen to work with that many
                raise
            if not (self._has_warned or is_quiet):
                if not may_need_more_labels(self._settings.estimator, pool.X, pool.classes):
                    raise
                self._has_warned = True
                warn_of_few_labels(error)
            return None
        if len(labelled.y) < PROBE_ROWS and not np.ptp(found.scores(labelled.X), axis=0).any():
            # Boosting, for one, ignores the features until a leaf can be filled. Models that
            # agree for that reason settle nothing.
            return None
        return found
