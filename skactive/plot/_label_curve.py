"""A test score against labels, beside random sampling."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from skactive.model_selection import LabelCurve, label_curve
from skactive.plot._common import GREY, axes, line_style, literal, pyplot


class LabelCurveDisplay:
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
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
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
        """Simulate a learner on labelled data, and plot the result. No oracle is called.

        Parameters
        ----------
        estimator : estimator
            A learner, or a Pipeline that ends in one. It is cloned.
        X, y, budgets, cv, scoring, n_jobs, random_state : object
            As for :func:`~skactive.model_selection.label_curve`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default=None
            The entry in the legend.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : LabelCurveDisplay
        """
        pyplot()  # a missing matplotlib should show before the simulation, not after it
        curve = label_curve(
            estimator,
            X,
            y,
            budgets=budgets,
            cv=cv,
            scoring=scoring,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        score_name = scoring.replace("_", " ").capitalize() if isinstance(scoring, str) else "Score"
        return cls(curve, score_name=score_name).plot(ax, name=name, **kwargs)

    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> Self:
        """Draw the stored values.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default=None
            The entry in the legend.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : LabelCurveDisplay
        """
        ax, curve = axes(ax), self.curve
        style = line_style(name or "active learning", {"marker": "o"}, kwargs)
        self.line_ = _mean_and_band(ax, curve.n_queries.mean(axis=1), curve.scores, style)
        label = literal(f"{name}, random labels" if name else "random labels")
        style = {"label": label, "color": GREY, "linestyle": "--", "marker": "."}
        self.random_line_ = _mean_and_band(ax, curve.budgets, curve.random_scores, style)
        ax.set(xlabel="Labels", ylabel=literal(self.score_name))
        ax.legend(loc="lower right")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _mean_and_band(ax: Any, x: np.ndarray, scores: np.ndarray, style: dict[str, Any]) -> Any:
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)
    return line
