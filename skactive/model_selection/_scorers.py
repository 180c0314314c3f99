"""Scorers that know what a learner asked for, and a rule that picks a candidate by them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from skactive._input.inputs import check_scorable, read_y
from skactive._unwrap import fitted_learner, unwrap
from skactive._utils.labels import check_same_kind
from skactive._utils.parameters import check_integer, check_number
from skactive._utils.rows import Rows, n_rows, take

# So that 0.96 is within 0.01 of 0.97, which in floating point it is not.
_ROUNDING = 1e-12


def label_cost_scorer(
    cost: float, n_samples: int = 200, *, scoring: str | Callable = "accuracy"
) -> "_LabelCostScorer":
    """Make a scorer: a test score, minus ``cost`` for each label that the learner asked for.

    With a ``y``, the score is taken on the held-out rows that have a label in it. With none, the
    scorer asks the learner's oracle for a uniform sample of the held-out rows, which is the same
    for every candidate.

    Parameters
    ----------
    cost : float
        The score that one label is worth. With 1e-4, a hundred more labels must gain one point
        of accuracy. With 0 it is the plain score.
    n_samples : int, default=200
        The most rows of each held-out set to ask for when there is no ``y``.
    scoring : str or callable, default="accuracy"
        One scikit-learn scorer, such as "f1" or "balanced_accuracy" for a rare class. A sample
        needs enough rows of that class to tell candidates apart.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y=None, sample_id=None)``, for a learner, a Pipeline that ends in
        one, or a finished search. Under metadata routing it requests ``sample_id``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skactive import AgnosticSelectiveSampler
    >>> from skactive.model_selection import label_cost_scorer
    >>> X, y = make_blobs(600, centers=[(-2, 0), (2, 0)], random_state=0)
    >>> learner = AgnosticSelectiveSampler(random_state=0)
    >>> search = GridSearchCV(learner, {"delta": [1e-4, 0.2]}, scoring=label_cost_scorer(1e-3))
    >>> search.fit(X, y).best_params_
    {'delta': 0.2}
    """
    check_number(cost, "cost", 0)
    check_integer(n_samples, "n_samples", least=1)
    one_scorer(scoring)
    return _LabelCostScorer(cost, n_samples, scoring)


def one_scorer(scoring: Any) -> Callable:
    """Return the scorer. scikit-learn's own check would also take a list of them, or None."""
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name; got {scoring!r}.")
    return check_scoring(scoring=scoring)


def n_queries_scorer(estimator: Any, X: Any, y: Any = None) -> int:
    """Report the number of labels that a learner asked for, as one entry of a ``scoring`` dict.

    It is a count for :func:`fewest_labels` to read, not a score to maximise. ``estimator`` is as
    for :func:`label_cost_scorer`, and ``X`` and ``y`` are ignored.
    """
    _, learner = unwrap(estimator)
    check_is_fitted(learner)
    return learner.n_queries_


@dataclass(frozen=True)
class _LabelCostScorer:
    cost: float
    n_samples: int
    scoring: str | Callable

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_id: Any = None) -> float:
        learner, X, rows = fitted_learner(estimator, X)
        if y is None:
            # Rows that the learner refuses, or a score that does not suit it, must cost nothing.
            with warnings.catch_warnings(action="ignore"):
                self._score(learner, X, np.resize(learner.classes_, n_rows(X)))
            y = learner._ask_for_score(rows, sample_id, self.n_samples, "the scorer")
        return self._score(learner, X, y) - self.cost * learner.n_queries_

    def _score(self, learner: Any, X: Rows, y: Any) -> float:
        if self.scoring == "accuracy":
            return learner.score(X, y)
        truth, present = read_y(y, X, learner.missing_label, None)
        check_same_kind(truth, learner.classes_, "y")
        check_scorable(present)
        return float(get_scorer(self.scoring)(learner, take(X, np.flatnonzero(present)), truth))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_id", alias=True)
        return request

    def __repr__(self) -> str:
        scoring = "" if self.scoring == "accuracy" else f", scoring={self.scoring!r}"
        return f"label_cost_scorer({self.cost!r}, n_samples={self.n_samples!r}{scoring})"


def fewest_labels(tolerance: float = 0.01, *, metric: str = "accuracy") -> Callable[[dict], int]:
    """Make a ``refit`` rule: the fewest labels within ``tolerance`` of the best accuracy.

    The search's ``scoring`` must be a dict with the entries ``metric`` and ``"n_queries"``.
    Candidates that failed are passed over, and a tie in labels goes to the better score.
    See :ref:`tuning` for an example.

    Parameters
    ----------
    tolerance : float, default=0.01
        How far a candidate's mean score may be below the best one.
    metric : str, default="accuracy"
        The name of that score in ``scoring``. Greater must be better.
    """
    check_number(tolerance, "tolerance", 0)
    if not isinstance(metric, str):
        raise TypeError(f"metric must be the name of an entry in scoring; got {metric!r}.")
    return partial(_pick, tolerance=tolerance, metric=metric)


def _pick(cv_results: dict, *, tolerance: float, metric: str) -> int:
    score, n_queries = scores_and_labels(cv_results, metric)
    scored = np.flatnonzero(~np.isnan(score) & ~np.isnan(n_queries))
    if not len(scored):
        raise ValueError("No candidate has a score. Set error_score='raise' to see why.")
    close = scored[score[scored] >= score[scored].max() - tolerance - _ROUNDING]
    return int(min(close, key=lambda index: (n_queries[index], -score[index])))


def scores_and_labels(cv_results: dict, metric: str) -> list[np.ndarray]:
    """Return each candidate's mean score, and the mean number of labels that it asked for."""
    for name in (metric, "n_queries"):
        if f"mean_test_{name}" not in cv_results:
            raise ValueError(
                f"The search has no score named {name!r}, so no mean_test_{name}. Give it "
                f"scoring={{{metric!r}: label_cost_scorer(0), 'n_queries': n_queries_scorer}}."
            )
    return [np.asarray(cv_results[f"mean_test_{it}"], dtype=float) for it in (metric, "n_queries")]
