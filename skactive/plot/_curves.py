"""The Displays that draw a learner's course or score against the labels that it asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.model_selection import LabelCurve, label_curve
from skactive.model_selection._scorers import scores_and_labels
from skactive.plot._common import GREY, axes, learner_to_plot, line_style, literal, pyplot


class _CurveDisplay(ABC):
    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> Self:
        """Draw the stored values. :mod:`skactive.plot` describes the parameters."""
        ax = axes(ax)
        self._draw(ax, name, kwargs)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @abstractmethod
    def _draw(self, ax: Any, name: str | None, kwargs: dict[str, Any]) -> None: ...


@dataclass(kw_only=True, eq=False, repr=False)
class LabelRateDisplay(_CurveDisplay):
    """The labels that a sampler asked for, against the rows that it had gone through.

    A curve that flattens is saving labels. A vertical end is the second look at inferred rows.

    Parameters
    ----------
    n_seen, n_queries : array-like of shape (n_rounds,)
        The rows gone through and the rows asked for, after each round.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    """

    n_seen: Any
    n_queries: Any

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Plot a fitted sampler's ``history_``. After ``partial_fit`` that is the last chunk's."""
        history = learner_to_plot(estimator, AgnosticSelectiveSampler).history_
        display = cls(n_seen=history["n_seen"], n_queries=history["n_queries"])
        return display.plot(ax, name=name, **kwargs)

    def _draw(self, ax: Any, name: str | None, kwargs: dict[str, Any]) -> None:
        style = line_style(name or "asked", {}, kwargs)
        (self.line_,) = ax.plot(np.r_[0, self.n_seen], np.r_[0, self.n_queries], **style)
        if not any(line.get_label() == "every row" for line in ax.lines):
            ax.axline((0, 0), slope=1, color=GREY, linestyle="--", label="every row")
        ax.set(xlabel="Rows seen", ylabel="Labels asked")
        ax.legend(loc="lower right")


@dataclass(kw_only=True, eq=False, repr=False)
class DiameterDisplay(_CurveDisplay):
    """How far apart a splitting learner's plausible models were, against the labels asked.

    The curve ends at the learner's ``diameter_``.

    Parameters
    ----------
    n_queries : array-like of shape (n_readings,)
        The rows that had been asked for at each reading.
    diameter : array-like of shape (n_readings,)
        The readings.
    epsilon : float, default=None
        The diameter to stop at, drawn as a level line.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    """

    n_queries: Any
    diameter: Any
    epsilon: float | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Plot a fitted splitting learner's ``history_``."""
        learner = learner_to_plot(estimator, SplittingIndexLearner)
        # A round's diameter is read before its questions, and its count after them.
        n_queries = np.r_[0, learner.history_["n_queries"]]
        diameter = np.r_[learner.history_["diameter"], learner.diameter_]
        is_latest = np.r_[np.diff(n_queries) > 0, True]
        n_queries, diameter = n_queries[is_latest], diameter[is_latest]
        display = cls(n_queries=n_queries, diameter=diameter, epsilon=learner.epsilon)
        return display.plot(ax, name=name, **kwargs)

    def _draw(self, ax: Any, name: str | None, kwargs: dict[str, Any]) -> None:
        style = line_style(name or "diameter", {"marker": "."}, kwargs)
        (self.line_,) = ax.plot(self.n_queries, self.diameter, **style)
        if self.epsilon is not None:
            label = f"epsilon = {self.epsilon:g}"
            if not any(line.get_label() == label for line in ax.lines):
                ax.axhline(self.epsilon, color=GREY, linestyle="--", label=label)
        ax.set(xlabel="Labels asked", ylabel="Diameter (share of the pool)", yscale="log")
        ax.legend(loc="upper right")


class LabelCurveDisplay(_CurveDisplay):
    """A learner's test score against labels, beside the same base on random labels.

    Lines are means over the splits, and bands one standard deviation either side. The learner's
    line ends where it stopped by itself.

    Parameters
    ----------
    curve : LabelCurve
        The result of :func:`~skactive.model_selection.label_curve`.
    score_name : str, default="Score"
        The title of the y axis.

    Attributes
    ----------
    line_, random_line_ : matplotlib Line2D
        The learner's curve and that of random sampling.
    """

    def __init__(self, curve: LabelCurve, *, score_name: str = "Score") -> None:
        self.curve = curve
        self.score_name = score_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        budgets: Any = None,
        cv: Any = 5,
        scoring: str | Callable = "accuracy",
        n_jobs: int | None = None,
        random_state: Any = None,
        ax: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the :func:`~skactive.model_selection.label_curve` of these arguments."""
        pyplot()  # a missing matplotlib should show before the simulation, not after it
        options = {"budgets": budgets, "cv": cv, "scoring": scoring, "n_jobs": n_jobs}
        curve = label_curve(estimator, X, y, random_state=random_state, **options)
        score_name = scoring.replace("_", " ").capitalize() if isinstance(scoring, str) else "Score"
        return cls(curve, score_name=score_name).plot(ax, name=name, **kwargs)

    def _draw(self, ax: Any, name: str | None, kwargs: dict[str, Any]) -> None:
        curve = self.curve
        style = line_style(name or "active learning", {"marker": "o"}, kwargs)
        self.line_ = _mean_and_band(ax, curve.n_queries.mean(axis=1), curve.scores, style)
        label = literal(f"{name}, random labels" if name else "random labels")
        style = {"label": label, "color": GREY, "linestyle": "--", "marker": "."}
        self.random_line_ = _mean_and_band(ax, curve.budgets, curve.random_scores, style)
        ax.set(xlabel="Labels", ylabel=literal(self.score_name))
        ax.legend(loc="lower right")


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


def _mean_and_band(ax: Any, x: np.ndarray, scores: np.ndarray, style: dict[str, Any]) -> Any:
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)
    return line
