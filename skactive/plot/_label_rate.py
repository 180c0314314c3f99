"""Labels asked against rows seen."""

from typing import Any, Self

import numpy as np

from skactive import AgnosticSelectiveSampler
from skactive.plot._common import GREY, axes, learner_to_plot, line_style


class LabelRateDisplay:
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
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, *, n_seen: Any, n_queries: Any) -> None:
        self.n_seen = n_seen
        self.n_queries = n_queries

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Plot a sampler's ``history_``. After ``partial_fit`` that is the last chunk's.

        Parameters
        ----------
        estimator : estimator
            A fitted sampler, a Pipeline that ends in one, or a finished search over either.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default=None
            The entry in the legend.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : LabelRateDisplay
        """
        history = learner_to_plot(estimator, AgnosticSelectiveSampler).history_
        display = cls(n_seen=history["n_seen"], n_queries=history["n_queries"])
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
        display : LabelRateDisplay
        """
        ax = axes(ax)
        style = line_style(name or "asked", {}, kwargs)
        (self.line_,) = ax.plot(np.r_[0, self.n_seen], np.r_[0, self.n_queries], **style)
        if not any(line.get_label() == "every row" for line in ax.lines):
            ax.axline((0, 0), slope=1, color=GREY, linestyle="--", label="every row")
        ax.set(xlabel="Rows seen", ylabel="Labels asked")
        ax.legend(loc="lower right")
        self.ax_, self.figure_ = ax, ax.figure
        return self
