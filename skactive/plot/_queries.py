"""Where the queries fell, and the region still in doubt."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import check_array

from skactive.plot._common import axes, learner_to_plot, literal

_NEIGHBOURS = 9
_GRID = 200
# Further than this from every row, as a share of the picture, nothing is known about doubt.
_REACH = 0.04
_MOST_DOTS = 10_000
_MOST_CLASSES_IN_LEGEND = 10
_SHADE = {"color": "gold", "alpha": 0.4, "linewidth": 0}


@dataclass(kw_only=True, eq=False, repr=False)
class QueryDisplay:
    """The pool in one or two dimensions, with the rows asked for and the region still in doubt.

    A place counts as in doubt if the learner could not infer most of the nine rows nearest to it:
    it asked for them, or left them "predicted". In one dimension the height of a query is its
    place in the order of asking, so that you see the queries close in.

    Parameters
    ----------
    points : array-like of shape (n_samples, 1) or (n_samples, 2)
        Where to draw each row.
    labels, label_source : array-like of shape (n_samples,)
        A learner's ``transduction_`` and ``label_source_``.
    queried_indices : array-like of shape (n_queries,)
        The rows asked for, in order.
    feature_names : list of str, default=None
        The titles of the axes.

    Attributes
    ----------
    queries_ : matplotlib PathCollection
        The rings on the rows asked for.
    doubt_ : matplotlib Artist or None
        The shading; None if no place is in doubt.
    """

    points: Any
    labels: Any
    label_source: Any
    queried_indices: Any
    feature_names: list[str] | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None) -> Self:
        """Plot the pool that a learner was fitted on, or its last chunk after ``partial_fit``.

        ``X`` holds those rows in the order fitted. It may be any view of them with one or two
        columns, such as a projection.
        """
        learner = learner_to_plot(estimator)
        display = cls(
            points=X,
            labels=learner.transduction_,
            label_source=learner.label_source_,
            queried_indices=learner.queried_indices_,
            feature_names=list(X.columns) if hasattr(X, "columns") else None,
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored values. Of a large pool, 10,000 rows and all queries are drawn."""
        points, asked = self._checked_points(), np.asarray(self.queried_indices, dtype=int)
        ax = axes(ax)
        names = [literal(name) for name in self.feature_names or ("Feature 0", "Feature 1")]
        self.doubt_ = _shade(ax, points, np.asarray(self.label_source))
        if points.shape[1] == 1:
            points = np.column_stack([points, np.zeros(len(points))])
            points[asked, 1] = np.arange(1, len(asked) + 1)
            names[1:] = ["Order of asking"]
        _scatter_classes(ax, points, np.asarray(self.labels), asked)
        self.queries_ = ax.scatter(
            *points[asked].T, s=24, facecolors="none", edgecolors="k", lw=0.7, label="asked"
        )
        ax.set(xlabel=names[0], ylabel=names[1])
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _checked_points(self) -> np.ndarray:
        advice = "Pass one or two numeric columns, or a projection such as PCA(2).fit_transform(X)."
        try:
            points = check_array(self.points, dtype=float, input_name="X")
        except (ValueError, TypeError) as error:
            raise ValueError(f"X cannot be drawn as points. {advice}") from error
        if points.shape[1] > 2:
            raise ValueError(f"X has {points.shape[1]} columns, too many to draw. {advice}")
        if len(points) != len(self.labels):
            raise ValueError(
                f"X has {len(points)} rows, and the learner was fitted on {len(self.labels)}."
            )
        return points


def _scatter_classes(ax: Any, points: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> None:
    sample = np.random.default_rng(0).choice(len(points), min(len(points), _MOST_DOTS), False)
    shown = np.union1d(sample, asked)
    classes = np.unique(labels[shown])
    for each in classes:
        label = literal(each) if len(classes) <= _MOST_CLASSES_IN_LEGEND else None
        ax.scatter(*points[shown[labels[shown] == each]].T, s=8, alpha=0.6, lw=0, label=label)


def _shade(ax: Any, points: np.ndarray, source: np.ndarray) -> Any:
    judged = source != "known"  # the learner never decided on those
    if not judged.any():
        return None
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    width[width == 0] = 1
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, _GRID)] * points.shape[1]), axis=-1)
    ranks = list(range(1, min(_NEIGHBOURS, judged.sum()) + 1))
    distances, nearest = KDTree((points[judged] - low) / width).query(grid, k=ranks)
    doubt = (source[judged] != "inferred")[nearest].mean(axis=-1) * (distances[..., 0] <= _REACH)
    if not (doubt > 0.5).any():
        return None
    places = np.moveaxis(low + grid * width, -1, 0)
    if points.shape[1] == 1:
        band = {"where": doubt > 0.5, "transform": ax.get_xaxis_transform(), "label": "in doubt"}
        return ax.fill_between(places[0], 0, 1, **band, **_SHADE)
    ax.fill([], [], label="in doubt", **_SHADE)  # contours have no legend entry of their own
    return ax.contourf(*places, doubt, [0.5, 2], colors=[_SHADE["color"]], alpha=_SHADE["alpha"])
