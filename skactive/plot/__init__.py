"""Pictures of a run, in the manner of scikit-learn's Displays. They need matplotlib.

``from_estimator`` draws a learner, a Pipeline that ends in one, or a finished search over either,
and ``plot`` draws the stored values again. Both return the Display, whose ``ax_`` and ``figure_``
are the axes drawn on and their figure. They share these parameters:

ax : matplotlib Axes, default=None
    Where to draw. None makes a new figure.
name : str, default=None
    The entry in the legend.
kwargs : dict
    Passed to matplotlib's ``plot``.
"""

from skactive.plot._curves import (
    DiameterDisplay,
    LabelCurveDisplay,
    LabelRateDisplay,
    TradeoffDisplay,
)
from skactive.plot._queries import QueryDisplay

__all__ = [
    "DiameterDisplay",
    "LabelCurveDisplay",
    "LabelRateDisplay",
    "QueryDisplay",
    "TradeoffDisplay",
]
