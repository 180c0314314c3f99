"""The version space of thresholds, intervals and boxes."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from skactive._utils.pool import Pool, Source
from skactive._utils.rows import take
from skactive.hypotheses._base import Cover, ExactSpace
from skactive.hypotheses._bets import without_beaten
from skactive.hypotheses._geometry import (
    INSIDE,
    OPEN,
    OUTSIDE,
    Box,
    Constraints,
    centred,
    stack,
    weights_inside,
)
from skactive.hypotheses._votes import disagreements

_PRUNE_EVERY = 16
# A query costs the square of the members times the candidates.
_MOST_MEMBERS = 256
_MOST_CANDIDATES = 1_000
_LARGEST_GRID = 100_000


class _Best(NamedTuple):
    """LEARN(S, T) for `n_labels` labels, and the labelled points on which S leaves a choice.

    A box that agrees with S makes `baseline` mistakes less the weight of those points in it.
    """

    n_labels: int
    points: np.ndarray
    weight: np.ndarray
    baseline: float
    box: Box

    def mistakes(self, box: Box) -> float:
        return self.baseline - self.weight[box.holds(self.points)].sum()


class BoxSpace(ExactSpace):
    """The boxes that agree with S.

    S shrinks to the few points that bound them, and T to the points between those. Most rows of a
    long stream then fall where S leaves no choice, and take no search at all.
    """

    _best: _Best | None = None
    _n_added = 0

    def begin(self, pool: Pool) -> None:
        super().begin(pool)
        self._points = self.estimator._points(pool.X)
        self._earlier = self._points[:0]
        if pool.earlier is not None and len(pool.earlier.y):
            self._earlier = self.estimator._points(pool.earlier.X)
        self._best = None
        if self.hypothesis_class is None:  # a box learns its number of columns by being fitted
            self.hypothesis_class = clone(self.estimator).fit(take(pool.X, slice(1)), [0])
            self._anchors = self.estimator._anchors(self._points.shape[1])
            self._constraints = Constraints.of(self._anchors, self._points[:0])

    def is_ready(self, pool: Pool) -> bool:
        return len(pool.classes) > 1

    def _codes(self, pool: Pool) -> np.ndarray:
        """Return the class codes of OUTSIDE, INSIDE and OPEN. A class not seen yet has code 1.

        After `preliminary`, a lone class can only be learned more about as the outside.
        """
        is_unnamed = len(pool.classes) < 2 and self.estimator.pos_label is None
        positive = 1 if is_unnamed else abs(self.estimator._positive_code(pool.classes))
        return np.array([1 - positive, positive, -1], dtype=np.int8)

    def settled(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        codes = self._codes(pool)[self._constraints.sides(self._points[rows])]
        return np.where(self._doubtful_if_inside(pool, rows), -1, codes)

    def _learn(self, pool: Pool) -> _Best:
        if self._best is None or self._best.n_labels != pool.n_labels:
            codes = pool.codes[pool.labelled]
            if pool.earlier is not None and len(self._earlier):
                codes = np.append(np.searchsorted(pool.classes, pool.earlier.y), codes)
            points = np.vstack([self._earlier, self._points[pool.labelled]])
            weight = np.where(codes == self._codes(pool)[INSIDE], 1.0, -1.0)
            sides = self._constraints.sides(points)
            baseline = (weight > 0).sum() - weight[sides == INSIDE].sum()
            kept = np.flatnonzero(sides == OPEN)
            kept = kept[points[kept, 0].argsort()]  # once, for all the searches that follow
            points, weight = points[kept], weight[kept]
            box = self._constraints.heaviest(points, weight)
            self._best = _Best(pool.n_labels, points, weight, baseline, box)
        return self._best

    def mistakes(self, pool: Pool, row: int) -> np.ndarray:
        best, point = self._learn(pool), self._points[[row]]
        side = int(best.box.holds(point)[0])
        mistakes, codes = np.full(2, np.inf), self._codes(pool)
        mistakes[codes[side]] = best.mistakes(best.box)
        if self._constraints.sides(point)[0] == OPEN:
            contrary = self._constraints.plus(point[0], side == OUTSIDE)
            mistakes[codes[1 - side]] = best.mistakes(contrary.heaviest(best.points, best.weight))
        return mistakes

    def bracket(self, pool: Pool, rows: np.ndarray) -> tuple[float, np.ndarray]:
        best = self._learn(pool)
        boxes, is_rival = self._constraints.near_rivals(best.box, self._points[rows])
        mistakes = best.baseline - weights_inside(boxes, best.points, best.weight)
        mistakes = np.where(is_rival, mistakes.reshape(is_rival.shape), np.inf)
        return best.mistakes(best.box), mistakes.min(axis=0)

    def infer(self, pool: Pool, row: int, code: int) -> None:
        # The best box has the inferred label, so it stays the best.
        is_inside = code == self._codes(pool)[INSIDE]
        self._constraints = self._constraints.plus(self._points[row], is_inside)
        self._n_added += 1
        if self._n_added % _PRUNE_EVERY == 0:
            self._constraints = self._constraints.pruned()

    def model(self, pool: Pool) -> Any:
        model = clone(self.estimator)
        if not self.is_ready(pool):
            return model.fit(*pool.labelled_examples())
        validate_data(model, pool.X, skip_check_array=True)
        # A fresh search, so that the choice among equals does not depend on when this is called.
        cached, self._best = self._best, None
        best, self._best = self._learn(pool), cached
        neighbours = np.vstack([best.points, self._constraints.outside])
        return model._adopt(centred(best.box, neighbours), pool.classes)

    def checksum(self) -> int:
        return zlib.crc32(self._points.argsort(axis=0, kind="stable").tobytes())

    def drop_beaten(self, pool: Pool, seen: np.ndarray, rows: np.ndarray, goal: int) -> None:
        codes, points = pool.codes[seen], self._points
        sign = np.where(codes == self._codes(pool)[INSIDE], 1.0, -1.0) * (codes >= 0)
        self._constraints = without_beaten(
            self._constraints, points[seen], sign, points[rows], goal
        )

    def trust_labels(self, pool: Pool) -> int:
        points = self._points[pool.labelled]
        is_inside = pool.codes[pool.labelled] == self._codes(pool)[INSIDE]
        anchored = Constraints.of(self._anchors, points[:0])
        right = anchored.heaviest(points, 2.0 * is_inside - 1).holds(points) == is_inside
        inside = np.vstack([self._anchors, points[right & is_inside]])
        self._constraints = Constraints.of(inside, points[right & ~is_inside]).pruned()
        return int((~right).sum())

    def cover(self, pool: Pool, epsilon: float, rng: np.random.Generator) -> Cover:
        cover = box_cover(self._constraints, self._points, pool, epsilon, rng)
        doubtful = self._doubtful_if_inside(pool, np.arange(len(pool))).mean()
        return cover._replace(diameter=min(cover.diameter + doubtful, 1.0))

    def votes(self, pool: Pool, members: Box, rows: np.ndarray) -> np.ndarray:
        return self._codes(pool)[members.holds(self._points[rows]).T.astype(np.int8)]

    def preliminary(self, pool: Pool) -> np.ndarray:
        """Return the outermost rows, while the only class seen could be inside or outside.

        If they have that class too and it is the inside, then so has every row.
        """
        if len(pool.classes) != 1 or self.estimator.pos_label is not None:
            return super().preliminary(pool)
        usable = np.flatnonzero(pool.source != Source.SKIPPED)
        points = self._points[usable]
        outermost = points.argmin(axis=0)
        if not len(self._anchors):  # a threshold has no upper side
            outermost = np.append(outermost, points.argmax(axis=0))
        return pool.askable(usable[outermost])

    def _doubtful_if_inside(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """Return which rows could have another class, if the only one seen is the inside."""
        if len(pool.classes) != 1 or self.estimator.pos_label is not None:
            return np.zeros(len(rows), dtype=bool)
        hull = Box.around(np.vstack([self._anchors, self._points[pool.labelled]]))
        return ~hull.holds(self._points[rows])


def box_cover(
    constraints: Constraints,
    points: np.ndarray,
    pool: Pool,
    epsilon: float,
    rng: np.random.Generator,
) -> Cover:
    """Return an (epsilon / 2)-cover of the boxes that agree with the labels.

    Each of them holds the smallest one, and adds no more rows than the largest does. Those two
    bound the diameter and are in every cover, so the guarantee holds even where the rest of the
    cover is a sample.
    """
    rows = np.flatnonzero(constraints.sides(points) == OPEN)
    points = points[rows]
    largest = constraints.heaviest(points, np.ones(len(rows)))
    between = _members(constraints, points, epsilon / 2 * len(pool), rng)
    members = stack([constraints.core, largest, between])
    cell = _cells(members, points)
    _, first, counts = np.unique(cell, return_index=True, return_counts=True)
    distance = disagreements(members.holds(points[first]).T, counts) / len(pool)
    diameter = min(len(rows) / len(pool), 2 * distance[0, 1])
    is_askable = np.isin(rows, pool.askable(rows))
    candidates = rows[is_askable][_middles(cell[is_askable], points[is_askable])]
    return Cover(members, distance, diameter, rng.permutation(candidates)[:_MOST_CANDIDATES])


def _members(
    constraints: Constraints, points: np.ndarray, radius: float, rng: np.random.Generator
) -> Box:
    """Return consistent boxes, such that any other is within `radius` points of one of them.

    Their sides lie on a grid. Moving a side of any box inwards to the grid keeps the box
    consistent, and drops less than one step of points.
    """
    if not len(points):
        return constraints.core
    # Half of the step that the radius allows, which lets a query halve what is left more evenly.
    step = max(int(radius / (4 * points.shape[1])), 1)
    lows, highs = [], []
    for column, low, high in zip(np.sort(points, axis=0).T, *constraints.core, strict=True):
        grid = np.append(column[::step], column[-1])
        lows.append(np.unique(np.append(grid[grid < low], low)))
        highs.append(np.unique(np.append(grid[grid > high], high)))
    if math.prod(map(len, lows + highs)) > _LARGEST_GRID:
        return _grown_at_random(constraints, points, rng)
    corners = np.stack(np.meshgrid(*lows, *highs), axis=-1).reshape(-1, 2 * len(lows))
    boxes = Box(*np.split(corners, 2, axis=1))
    kept = np.flatnonzero((boxes.low <= boxes.high).all(axis=1) & constraints.allows(boxes))
    spread = np.linspace(0, len(kept) - 1, min(len(kept), _MOST_MEMBERS)).round().astype(np.intp)
    return boxes.take(kept[spread])


def _grown_at_random(constraints: Constraints, points: np.ndarray, rng: np.random.Generator) -> Box:
    """Stretch the smallest box to random points, passing over those that would break a label."""
    size = (_MOST_MEMBERS, 1)
    boxes = constraints.core.stretched_to(points[rng.integers(len(points), size=_MOST_MEMBERS)])
    n_tries = 2 ** rng.integers(7, size=size)
    axes = np.arange(points.shape[1])
    for attempt in range(n_tries.max()):
        # Along one axis at a time: far more of those tries succeed.
        targets = points[rng.integers(len(points), size=_MOST_MEMBERS)]
        grown = boxes.stretched_to(np.where(axes == attempt % len(axes), targets, boxes.low))
        keep = constraints.allows(grown)[:, None] & (attempt < n_tries)
        boxes = Box(np.where(keep, grown.low, boxes.low), np.where(keep, grown.high, boxes.high))
    return boxes


def _cells(boxes: Box, points: np.ndarray) -> np.ndarray:
    """Number the points. Two share a number only if no side of a box passes between them."""
    cell = np.zeros(len(points), dtype=np.int64)
    for column, low, high in zip(points.T, boxes.low.T, boxes.high.T, strict=True):
        passed = np.sort(low).searchsorted(column, "right") + np.sort(high).searchsorted(column)
        cell = cell * (2 * len(low) + 1) + passed
    return cell


def _middles(cell: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the position of the middle point of each cell."""
    order = np.lexsort((points[:, 0], cell))
    _, first, counts = np.unique(cell[order], return_index=True, return_counts=True)
    return order[first + counts // 2]
