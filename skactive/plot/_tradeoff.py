"""The trade between labels and accuracy over delta, from a finished search."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skactive.model_selection._scorers import scores_and_labels
from skactive.plot._common import axes, line_style, literal


@dataclass(kw_only=True, eq=False, repr=False)
class TradeoffDisplay:
    """Each candidate of a search over ``delta``: its test score against the labels it asked for.

    Parameters
    ----------
    deltas, n_queries, scores : array-like of shape (n_candidates,)
        Per candidate: its ``delta``, and its means over the splits.
    groups : array-like of shape (n_candidates,), default=None
        Per candidate, the name of its line. None joins them all.
    best_index : int, default=None
        The candidate to ring.
    score_name : str, default="Score"
        The title of the y axis.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        One for each group.
    """

    deltas: Any
    n_queries: Any
    scores: Any
    groups: Any = None
    best_index: int | None = None
    score_name: str = "Score"

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, metric: str = "accuracy", ax: Any = None, **kwargs: Any
    ) -> Self:
        """Plot a finished search, with a line for each setting of its other parameters.

        Its ``scoring`` must be a dict with the entries ``metric``, which is the score to plot, and
        ``"n_queries"``, as for :func:`~skactive.model_selection.fewest_labels`.
        """
        check_is_fitted(estimator)
        if not hasattr(estimator, "cv_results_"):
            raise TypeError(f"This plot needs a finished search; got {type(estimator).__name__}.")
        results = estimator.cv_results_
        scores, n_queries = scores_and_labels(results, metric)
        candidates = [dict(params) for params in results["params"]]
        shared = set(candidates[0]).intersection(*candidates)
        keys = [key for key in shared if key.rpartition("__")[2] == "delta"]
        if len(keys) != 1:
            raise ValueError("Every candidate of the search must set delta, under one name.")
        display = cls(
            deltas=np.array([params.pop(keys[0]) for params in candidates]),
            n_queries=n_queries,
            scores=scores,
            groups=[", ".join(f"{name}={it[name]}" for name in it) for it in candidates],
            best_index=getattr(estimator, "best_index_", None),
            score_name=metric.replace("_", " ").capitalize(),
        )
        return display.plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the stored values. Candidates that failed are left out."""
        ax = axes(ax)
        deltas, points = np.asarray(self.deltas), np.column_stack([self.n_queries, self.scores])
        groups = np.full(len(deltas), "") if self.groups is None else np.asarray(self.groups)
        order = np.argsort(deltas, kind="stable")
        order = order[np.isfinite(points[order]).all(axis=1)]
        self.lines_ = []
        for group in dict.fromkeys(groups[order]):
            style = line_style(group or "candidates", {"marker": "o"}, kwargs)
            self.lines_ += ax.plot(*points[order[groups[order] == group]].T, **style)
        for delta, point in zip(deltas[order], points[order], strict=True):
            ax.annotate(f"δ={delta:g}", point, (0, 10), textcoords="offset points", ha="center")
        if self.best_index is not None:
            ax.plot(*points[self.best_index], "ko", ms=13, fillstyle="none", label="chosen")
        ax.margins(0.12)
        ax.set(xlabel="Labels asked", ylabel=literal(self.score_name))
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self
