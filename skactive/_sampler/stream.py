"""What `partial_fit` carries from one chunk to the next, and how a chunk is checked against it."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from skactive._learn.adapt import admit_categories
from skactive._learn.fit import Model
from skactive._learn.predict import predict_all
from skactive._learn.preflight import check_every_row, trial_fit
from skactive._run.result import Result
from skactive._run.strategy import Strategy
from skactive._sampler.blocks import BlockSelectiveSampling
from skactive._sampler.constants import GROWTH
from skactive._utils.pool import Earlier, Examples, Pool, Source
from skactive._utils.rows import NO_ROWS, Rows, concat, library, take
from skactive._version_spaces.final_fit import Conclusion

# Up to this many labels, each new one is fitted at once. From then on they have to grow by a
# share, so that all fits of a stream cost a fixed multiple of the last.
_FEW_LABELS = 1_000


class Stream(NamedTuple):
    """The labelled rows so far, and none of the others. `model` knows the first `n_fitted`."""

    strategy: Strategy
    labelled: Earlier | None
    declared: np.ndarray | None
    classes: np.ndarray
    n_asked: int
    model: Model = None
    n_fitted: int = 0
    predicted: np.ndarray | None = None  # by `model`, for the chunk that is under way

    @classmethod
    def after(cls, result: Result, model: Model = None, n_fitted: int = 0) -> "Stream":
        pool, labelled = result.pool, result.pool.earlier
        if len(pool.labelled):
            new = pool.examples(pool.labelled)
            labelled = Earlier(new) if labelled is None else labelled.followed_by(new)
        n_asked = pool.n_asked_earlier + len(result.asked)
        return cls(
            result.strategy, labelled, pool.declared, result.classes, n_asked, model, n_fitted
        )

    def standing(self, result: Result) -> "Stream | None":
        """With a model that is recent enough to end this chunk, if there is one without a fit."""
        pool, strategy = result.pool, result.strategy
        if self.predicted is None or not isinstance(strategy, BlockSelectiveSampling):
            return None
        if pool.n_labels == self.n_fitted:
            return self
        if pool.n_labels <= _FEW_LABELS or result.termination != "exhausted":  # may be the last
            return None
        stream, spread = self, strategy.spread
        if spread is not None and spread.n_labels > self.n_fitted:
            predicted = predict_all(spread.model, pool.X, strategy.settings.n_jobs)
            stream = self._replace(
                model=spread.model, n_fitted=spread.n_labels, predicted=predicted
            )
        knows_all = len(getattr(stream.model, "classes_", pool.classes)) >= len(pool.classes)
        return stream if knows_all and pool.n_labels <= (1 + GROWTH) * stream.n_fitted else None

    def conclusion(self, pool: Pool) -> Conclusion:
        return Conclusion(self.model, pool.source == Source.INFERRED, pool.codes, self.predicted)

    def meet(self, X: Rows, template: Model) -> "Stream":
        """Predict the next chunk, which finds a row that the base refuses before any query."""
        estimator = self.strategy.settings.estimator
        with suppress(ValueError, LookupError):  # unless new categories explain it, it comes again
            return self._replace(predicted=self._predict(estimator, X))
        widened, rows = self._replace(model=None), X
        if self.labelled is not None:
            no_rows = Examples(take(X, NO_ROWS), self.labelled.classes[:0])  # but a frame's dtypes
            widened = widened._replace(labelled=self.labelled.followed_by(no_rows))
            rows = concat([self.labelled.X, X])
        trial = clone(estimator)
        admit_categories(trial, template, rows)
        widened._predict(trial, X)
        admit_categories(estimator, template, rows)
        self.strategy.forget_fits()
        return widened

    def _predict(self, estimator: Model, X: Rows) -> np.ndarray | None:
        model, labelled = self.model, self.labelled
        if isinstance(model, DummyClassifier | None):  # that would accept any row
            known = None if labelled is None else Examples(labelled.X, labelled.y)
            model = trial_fit(estimator, X, self.classes, known)
        chunks = check_every_row(model, X, self.strategy.settings.n_jobs)
        return np.concatenate(chunks) if model is self.model else None

    def check_container(self, X: Rows) -> None:
        """Labelled rows of all chunks are stacked, so the chunks must be of one kind."""
        if self.labelled is not None and _kind(X) != _kind(self.labelled.latest):
            raise TypeError(
                f"Earlier chunks came as {_kind(self.labelled.latest)}, and this one as "
                f"{_kind(X)}. Pass every chunk in the same kind of container."
            )


def _kind(X: Rows) -> str:
    name = library(X)
    if name:
        return f"a {name} {type(X).__name__}"
    if sparse.issparse(X):
        return "a sparse matrix"
    return "a list" if isinstance(X, list) else "an array"
