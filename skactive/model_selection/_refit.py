"""Picking the cheapest candidate that is nearly as good as the best."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skactive._utils.parameters import check_number

# So that 0.96 is within 0.01 of 0.97, which in floating point it is not.
_ROUNDING = 1e-12


def fewest_labels(tolerance: float = 0.01, *, metric: str = "accuracy") -> Callable[[dict], int]:
    """Make a ``refit`` rule: the fewest labels within ``tolerance`` of the best accuracy.

    The search's ``scoring`` must be a dict with the entries ``metric`` and ``"n_queries"``.
    Candidates that failed are passed over, and a tie in labels goes to the better score.

    Parameters
    ----------
    tolerance : float, default=0.01
        How far a candidate's mean score may be below the best one.
    metric : str, default="accuracy"
        The name of that score in ``scoring``. Greater must be better.

    Returns
    -------
    rule : callable
        Takes ``cv_results_`` and returns the index of the chosen candidate.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skactive import AgnosticSelectiveSampler
    >>> from skactive.model_selection import fewest_labels, n_queries_scorer
    >>> X, y = make_blobs(600, centers=[(-2, 0), (2, 0)], random_state=0)
    >>> search = GridSearchCV(
    ...     AgnosticSelectiveSampler(random_state=0),
    ...     {"delta": [1e-4, 0.2]},
    ...     scoring={"accuracy": "accuracy", "n_queries": n_queries_scorer},
    ...     refit=fewest_labels(0.03),
    ... )
    >>> search.fit(X, y).best_params_
    {'delta': 0.2}
    """
    check_number(tolerance, "tolerance", 0)
    if not isinstance(metric, str):
        raise TypeError(f"metric must be the name of an entry in scoring; got {metric!r}.")
    return partial(_pick, tolerance=tolerance, metric=metric)


def _pick(cv_results: dict, *, tolerance: float, metric: str) -> int:
    keys = f"mean_test_{metric}", "mean_test_n_queries"
    missing = [key for key in keys if key not in cv_results]
    if missing:
        raise ValueError(
            f"cv_results_ has no {missing[0]!r}. Give the search scoring={{{metric!r}: "
            "label_cost_scorer(0), 'n_queries': n_queries_scorer}."
        )
    score, n_queries = (np.asarray(cv_results[key], dtype=float) for key in keys)
    scored = np.flatnonzero(~np.isnan(score) & ~np.isnan(n_queries))
    if not len(scored):
        raise ValueError("No candidate has a score. Set error_score='raise' to see why.")
    close = scored[score[scored] >= score[scored].max() - tolerance - _ROUNDING]
    return int(min(close, key=lambda index: (n_queries[index], -score[index])))
