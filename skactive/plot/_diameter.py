"""The diameter of the version space, shrinking as labels come in."""

from typing import Any, Self

import numpy as np

from skactive import SplittingIndexLearner
from skactive.plot._common import GREY, axes, learner_to_plot, line_style


class DiameterDisplay:
    """How far apart a splitting learner's plausible models were, against the labels asked.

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
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, *, n_queries: Any, diameter: Any, epsilon: float | None = None) -> None:
        self.n_queries = n_queries
        self.diameter = diameter
        self.epsilon = epsilon

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Plot a splitting learner's ``history_``, ending at its ``diameter_``.

        Parameters
        ----------
        estimator : estimator
            A fitted splitting learner, a Pipeline that ends in one, or a finished search.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default=None
            The entry in the legend.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : DiameterDisplay
        """
        learner = learner_to_plot(estimator, SplittingIndexLearner)
        # A round's diameter is read before its questions, and its count after them.
        n_queries = np.r_[0, learner.history_["n_queries"]]
        diameter = np.r_[learner.history_["diameter"], learner.diameter_]
        is_latest = np.r_[np.diff(n_queries) > 0, True]
        display = cls(
            n_queries=n_queries[is_latest], diameter=diameter[is_latest], epsilon=learner.epsilon
        )
        return display.plot(ax, name=name, **kwargs)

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
        display : DiameterDisplay
        """
        ax = axes(ax)
        style = line_style(name or "diameter", {"marker": "."}, kwargs)
        (self.line_,) = ax.plot(self.n_queries, self.diameter, **style)
        if self.epsilon is not None:
            label = f"epsilon = {self.epsilon:g}"
            if not any(line.get_label() == label for line in ax.lines):
                ax.axhline(self.epsilon, color=GREY, linestyle="--", label=label)
        ax.set(xlabel="Labels asked", ylabel="Diameter (share of the pool)", yscale="log")
        ax.legend(loc="upper right")
        self.ax_, self.figure_ = ax, ax.figure
        return self
