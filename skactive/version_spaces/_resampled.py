"""Plausible models that are fits to resampled labels: our own, or those inside an ensemble."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.parallel import Parallel, delayed

from skactive._learn.fit import Model, features, last_step, learn, seeded
from skactive._learn.scores import class_scores
from skactive._utils.parameters import check_integer
from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, n_rows, take
from skactive.version_spaces._base import VersionSpace

# Resampling misses how far a penalised fit to few labels is from the fit to all of them.
_BOOTSTRAP_SPREAD = 1.5
_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
# One member varies far more between samples than the average of all of them does.
_ENSEMBLE_SPREAD = 0.4


class BootstrapSpace(VersionSpace):
    """Fits of the base to resampled labels: ``version_space="bootstrap"``.

    Parameters
    ----------
    n_members : int, default=8
        The number of fits in each round.
    n_jobs : int, default=None
        The joblib workers that make them.
    """

    def __init__(self, n_members: int = 8, *, n_jobs: int | None = None) -> None:
        self.n_members = n_members
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: np.ndarray, model: Model, rng: np.random.Generator) -> Self:
        check_integer(self.n_members, "n_members", least=2)
        self.model_, self.classes_ = model, np.unique(y)
        # Copies of a row would leak its label between the folds of a step that uses labels. So
        # then each row that is drawn counts once, and the members vary less, by a known factor.
        may_leak = isinstance(model, Pipeline)
        self._spread_factor = _BOOTSTRAP_SPREAD * (np.sqrt(np.e - 1) if may_leak else 1.0)
        fits = []
        for _ in range(self.n_members):
            weight = _resample(y, rng)
            rows = np.flatnonzero(weight)
            member = seeded(model, int(rng.integers(2**31 - 1)), override=True)
            examples = Examples(take(X, rows), y[rows])
            fits.append(delayed(learn)(member, examples, None if may_leak else weight[rows]))
        self.members_ = Parallel(n_jobs=self.n_jobs)(fits)
        return self

    def member_scores(self, X: Rows) -> np.ndarray:
        """Return the base's own scores, plus each fit's difference from the mean of the fits."""
        fits = np.stack([class_scores(member, X, self.classes_) for member in self.members_])
        centre = class_scores(self.model_, X, self.classes_)
        if not hasattr(self.model_, "decision_function"):
            # A tree or a few neighbours give probabilities too coarse to rank rows by.
            centre = (centre + fits.sum(axis=0)) / (1 + len(fits))
        return centre + self._spread_factor * (fits - fits.mean(axis=0))

    def scores(self, X: Rows) -> np.ndarray:
        if hasattr(self.model_, "decision_function"):
            return class_scores(self.model_, X, self.classes_)
        return super().scores(X)


def _resample(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return how often each row is drawn. Every class keeps a row, so each member knows all."""
    weight = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
    for lost in np.setdiff1d(y, y[weight > 0]):
        weight[rng.choice(np.flatnonzero(y == lost))] = 1
    return weight


def is_ensemble(classifier: Model) -> bool:
    return isinstance(classifier, (*_FORESTS, BaggingClassifier)) and classifier.n_estimators != 1


class EnsembleSpace(VersionSpace):
    """The members of a forest or a ``BaggingClassifier``: ``version_space="ensemble"``."""

    def fit(self, X: Rows, y: np.ndarray, model: Model, rng: np.random.Generator) -> Self:
        if not is_ensemble(last_step(model)):
            raise ValueError(
                "version_space='ensemble' needs a forest or a BaggingClassifier with several "
                f"members; got {type(last_step(model)).__name__}. Use 'bootstrap'."
            )
        self.model_ = model
        return self

    def member_scores(self, X: Rows) -> np.ndarray:
        """Return the members' probabilities, drawn towards their mean."""
        ensemble, X = last_step(self.model_), features(self.model_, X)
        scores = (_tree_scores if isinstance(ensemble, _FORESTS) else _bagged_scores)(ensemble, X)
        mean = scores.mean(axis=0)
        scores -= mean
        # The mean of only a few members is in doubt for that reason too.
        scores *= float(np.hypot(_ENSEMBLE_SPREAD, len(scores) ** -0.5))
        scores += mean
        return scores


def _tree_scores(forest: Model, X: Rows) -> np.ndarray:
    # Converted once here, as the forest does, and not again by each tree.
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    if sparse.issparse(X):
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    scores = np.empty((len(forest), n_rows(X), len(forest.classes_)), dtype=np.float32)
    for tree, into in zip(forest, scores, strict=True):
        into[:] = tree.predict_proba(X, check_input=False)
    return scores


def _bagged_scores(bagging: Model, X: Rows) -> np.ndarray:
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    scores = np.zeros((len(bagging), n_rows(X), len(bagging.classes_)))
    for member, used, into in zip(bagging, bagging.estimators_features_, scores, strict=True):
        # Members are fitted on class codes, and a member's sample may have lacked a class.
        if hasattr(member, "predict_proba"):
            into[:, member.classes_] = member.predict_proba(X[:, used])
        else:
            into[np.arange(len(into)), member.predict(X[:, used])] = 1
    return scores
