"""Covers of the thresholds, intervals or boxes that agree with some labels."""

import math

import numpy as np

from skactive._utils.pool import Pool
from skactive.hypotheses._geometry import OPEN, Box, Constraints, stack
from skactive.hypotheses._space import Cover
from skactive.hypotheses._votes import disagreements

# A query costs the square of the members times the candidates.
_MOST_MEMBERS = 256
_MOST_CANDIDATES = 1_000
_LARGEST_GRID = 100_000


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
