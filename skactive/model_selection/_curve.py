"""Accuracy against labels asked, beside random sampling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from skactive._input.inputs import read_y
from skactive._input.prior import read_prior
from skactive._unwrap import check_one_class_a_row, unwrap
from skactive._utils.rows import Rows, as_rows, take
from skactive.model_selection._scorers import one_scorer

_SMALLEST_BUDGET = 10
_N_BUDGETS = 10


class LabelCurve(NamedTuple):
    """The result of :func:`label_curve`.

    Attributes
    ----------
    budgets : ndarray of shape (n_budgets,)
        The numbers of labels on offer, rising.
    n_queries : ndarray of shape (n_budgets, n_splits)
        How many the learner had asked for: fewer than the budget once it stopped by itself.
    scores : ndarray of shape (n_budgets, n_splits)
        The learner's test score at that point.
    random_scores : ndarray of shape (n_budgets, n_splits)
        The test score of the same base, with the whole budget spent on random rows.
    """

    budgets: np.ndarray
    n_queries: np.ndarray
    scores: np.ndarray
    random_scores: np.ndarray


def label_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    budgets: Any = None,
    prior: Any = None,
    cv: Any = 5,
    scoring: str | Callable = "accuracy",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> LabelCurve:
    """Try a learner on labelled data: its test score as labels come in, beside random sampling.

    Each split gets one run, in which ``y`` answers the questions. An oracle is never called.
    It returns a :class:`LabelCurve`. See :ref:`simulate` for an example.

    Parameters
    ----------
    estimator : estimator
        A learner, or a Pipeline that ends in one. It is cloned. As in a real run, the steps before
        the learner are fitted without labels.
    X : array, sparse matrix, data frame or list, with n_samples rows
    y : array-like of shape (n_samples,)
        A label for every row.
    budgets : array-like of int, default=None
        The numbers of labels at which to score. None is up to ten of them, evenly spaced on a log
        scale from 10 to the size of the training set, or to ``max_queries`` if that is less.
    prior : array-like with n_samples rows, default=None
        As for the learner's ``fit``. Random sampling does without it.
    cv : int, splitter or iterable of splits, default=5
        As for :func:`~sklearn.model_selection.cross_validate`.
    scoring : str or callable, default="accuracy"
        One scikit-learn scorer.
    n_jobs : int, default=None
        The joblib workers that run the splits.
    random_state : int, RandomState or None, default=None
        Seeds the random sampling, and the learner if its own ``random_state`` is None.
    """
    steps, learner = unwrap(estimator)
    check_one_class_a_row(learner)
    X = as_rows(X)
    y, present = read_y(y, X, learner.missing_label, None)
    if not present.all():
        raise ValueError("label_curve simulates labeling, so y must hold a label for every row.")
    scorer = one_scorer(scoring)
    read_prior(prior, X, learner, y)
    splits = list(check_cv(cv, y, classifier=True).split(X, y))
    budgets = _read_budgets(budgets, min(len(y[train]) for train, _ in splits), learner.max_queries)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=len(splits))
    # Workers have no use for the oracle, and it may not be picklable.
    learner = clone(learner).set_params(oracle=None)
    curves = Parallel(n_jobs=n_jobs)(
        delayed(_one_split)(steps, learner, X, y, prior, split, budgets, scorer, int(seed))
        for split, seed in zip(splits, seeds, strict=True)
    )
    return LabelCurve(budgets, *map(np.column_stack, zip(*curves, strict=True)))


def _read_budgets(budgets: Any, n_train: int, max_queries: int | None) -> np.ndarray:
    if max_queries is not None and max_queries < 1:
        raise ValueError(f"There is no curve for a learner with max_queries={max_queries}.")
    if budgets is None:
        most = min(n_train, max_queries or n_train)
        spaced = np.geomspace(min(_SMALLEST_BUDGET, most), most, _N_BUDGETS)
        return np.unique(spaced.round().astype(int))
    given = np.asarray(budgets)
    is_list = given.ndim == 1 and given.size and given.dtype.kind in "iu"
    if not (is_list and given.min() >= 1 and given.max() <= n_train):
        raise ValueError(
            f"budgets must be a list of integers from 1 to {n_train}, the size of the smallest "
            f"training set; got {budgets!r}."
        )
    return np.unique(given).astype(int)


def _one_split(
    steps: list,
    learner: Any,
    X: Rows,
    y: np.ndarray,
    prior: Any,
    split: tuple[np.ndarray, np.ndarray],
    budgets: np.ndarray,
    scorer: Callable,
    seed: int,
) -> list[tuple]:
    """Return the labels asked, the scores and the random scores, with an entry for each budget."""
    train, test = (np.arange(len(y))[part] for part in split)
    X_train, X_test = take(X, train), take(X, test)
    for step in map(clone, steps):
        X_train = step.fit_transform(X_train)
        X_test = step.transform(X_test)
    learner = clone(learner)
    if learner.random_state is None:
        learner.set_params(random_state=seed)

    run = learner.start(X_train, prior=None if prior is None else take(as_rows(prior), train))
    # Random labels are fitted through the learner too, so that both sides cope alike with a single
    # class or very few rows. Naming NaN as the gap keeps a class -1 from being mistaken for one.
    passive = clone(learner).set_params(missing_label=np.nan)
    order = np.random.default_rng(seed).permutation(len(train))
    points, n_asked = [], 0
    for budget in budgets:
        while n_asked < budget and len(rows := run.ask()[: budget - n_asked]):
            run.tell(rows, y[train[rows]])
            n_asked += len(rows)
        rows = np.sort(order[:budget])
        models = run.finish(), passive.start(take(as_rows(X_train), rows), y[train[rows]]).finish()
        points.append((models[0].n_queries_, *(scorer(it, X_test, y[test]) for it in models)))
    return list(zip(*points, strict=True))
