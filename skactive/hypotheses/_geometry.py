"""Closed boxes around weighted points, and the boxes that agree with some labelled points."""

import heapq
from typing import NamedTuple

import numpy as np

_CHUNK_CELLS = 2_000_000
INSIDE, OUTSIDE, OPEN = 1, 0, -1


class Box(NamedTuple):
    """The corners of one box, or of one box per row. It is empty where `low` is above `high`."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def empty(cls, n_axes: int) -> "Box":
        return cls(np.full(n_axes, np.inf), np.full(n_axes, -np.inf))

    @classmethod
    def around(cls, points: np.ndarray) -> "Box":
        return cls(points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Return which points are inside, with a row for each box if there are several."""
        inside = np.array(True)
        for axis in range(points.shape[1]):
            low, high = self.low[..., axis, None], self.high[..., axis, None]
            inside = inside & (low <= points[:, axis]) & (points[:, axis] <= high)
        return inside

    def stretched_to(self, points: np.ndarray) -> "Box":
        """Return for each point the smallest box that holds it and this box."""
        return Box(np.minimum(self.low, points), np.maximum(self.high, points))

    def take(self, rows: np.ndarray | slice) -> "Box":
        return Box(self.low[rows], self.high[rows])


def stack(boxes: list[Box]) -> Box:
    return Box(np.vstack([box.low for box in boxes]), np.vstack([box.high for box in boxes]))


def weights_inside(boxes: Box, points: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the total weight of the points in each box."""
    if points.shape[1] == 1:
        order = points[:, 0].argsort(kind="stable")
        line, totals = points[order, 0], np.concatenate([[0.0], weight[order].cumsum()])
        start = line.searchsorted(boxes.low[:, 0], side="left")
        stop = line.searchsorted(boxes.high[:, 0], side="right")
        return totals[np.maximum(start, stop)] - totals[start]
    size = max(_CHUNK_CELLS // max(len(points), 1), 1)
    spans = (slice(start, start + size) for start in range(0, max(len(boxes.low), 1), size))
    return np.concatenate([boxes.take(span).holds(points) @ weight for span in spans])


def heaviest_box(points: np.ndarray, weight: np.ndarray) -> Box:
    """Return a box of the greatest total weight, with a point on each of its sides."""
    if not (weight > 0).any():
        return Box.empty(points.shape[1])
    if points.shape[1] == 1:
        return _heaviest_interval(points[:, 0], weight)
    cells = [_cells(column, weight) for column in points.T]
    spans = _Strips(cells[0], cells[1], weight).heaviest()
    chosen = weight > 0
    for cell, (first, last) in zip(cells, spans, strict=True):
        chosen &= (first <= cell) & (cell <= last)
    return Box.around(points[chosen])


def _heaviest_interval(line: np.ndarray, weight: np.ndarray) -> Box:
    order = line.argsort(kind="stable")  # which is quick on points that are nearly in order
    line = line[order]
    starts = np.flatnonzero(np.concatenate([[True], line[1:] != line[:-1]]))
    gain, first, last = _heaviest_run(np.add.reduceat(weight[order], starts))
    return Box(line[starts[[first]]], line[starts[[last]]]) if gain > 0 else Box.empty(1)


def _cells(column: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Number the values in order, merging neighbours of one sign: no best box parts those."""
    _, value = np.unique(column, return_inverse=True)
    sign = (np.bincount(value, weight > 0) > 0).astype(int) - (np.bincount(value, weight < 0) > 0)
    is_new = np.concatenate([[False], (sign[1:] != sign[:-1]) | (sign[1:] == 0)])
    return is_new.cumsum()[value]


def _heaviest_run(weight: np.ndarray) -> tuple[float, int, int]:
    """Return the greatest sum of neighbours, and its first and last position, or 0 and -1."""
    totals = np.zeros(len(weight) + 1)
    weight.cumsum(out=totals[1:])
    gains = totals - np.minimum.accumulate(totals)
    stop = int(gains.argmax())
    return float(gains[stop]), int(totals[: stop + 1].argmin()), stop - 1


class _Strips:
    """Branch and bound over a box's left and right side. Top and bottom are then a run.

    A node is a range for each side. No box in it can beat the heaviest run that counts the
    positive points of its widest strip and only the negative points of its narrowest.
    """

    def __init__(self, column: np.ndarray, row: np.ndarray, weight: np.ndarray) -> None:
        self.n_rows = int(row.max()) + 1
        cells, cell = np.unique(column * self.n_rows + row, return_inverse=True)
        weight = np.bincount(cell, weight)
        column, row = np.divmod(cells, self.n_rows)
        self.sides = np.unique(column[weight > 0])
        self.positive = self._by_side(column[weight > 0], row[weight > 0], weight[weight > 0])
        self.negative = self._by_side(column[weight < 0], row[weight < 0], weight[weight < 0])

    def _by_side(self, column: np.ndarray, row: np.ndarray, weight: np.ndarray) -> tuple:
        starts = column.searchsorted(self.sides, side="left").tolist()
        return starts, column.searchsorted(self.sides, side="right").tolist(), row, weight

    def _profile(self, points: tuple, left: int, right: int) -> np.ndarray:
        starts, stops, row, weight = points
        span = slice(starts[left], stops[right])
        return np.bincount(row[span], weight[span], self.n_rows)

    def _node(self, left: tuple[int, int], right: tuple[int, int]) -> tuple:
        profile = self._profile(self.positive, left[0], right[1])
        if left[1] <= right[0]:
            profile += self._profile(self.negative, left[1], right[0])
        bound, bottom, top = _heaviest_run(profile)
        # Among equal bounds the narrowest node goes first, or ties would all be opened.
        return -bound, left[1] - left[0] + right[1] - right[0], left, right, (bottom, top)

    def heaviest(self) -> list[tuple[int, int]]:
        """Return the first and last cell of the heaviest box on each axis."""
        if not len(self.sides):
            return [(0, -1), (0, -1)]
        every = (0, len(self.sides) - 1)
        nodes = [self._node(every, every)]
        while True:
            _, slack, left, right, rows = heapq.heappop(nodes)
            if not slack:
                return [(self.sides[left[0]], self.sides[right[0]]), rows]
            if left[1] - left[0] >= right[1] - right[0]:
                children = [(half, right) for half in _halves(*left)]
            else:
                children = [(left, half) for half in _halves(*right)]
            for lefts, rights in children:
                if lefts[0] <= rights[1]:
                    heapq.heappush(nodes, self._node(lefts, rights))


def _halves(first: int, last: int) -> list[tuple[int, int]]:
    middle = (first + last) // 2
    return [(first, middle), (middle + 1, last)]


def centred(box: Box, points: np.ndarray) -> Box:
    """Move each side out, halfway to the next value on its axis. It holds the same points."""
    if (box.low > box.high).any():
        return box
    below = np.where(points < box.low, points, -np.inf).max(axis=0, initial=-np.inf)
    above = np.where(points > box.high, points, np.inf).min(axis=0, initial=np.inf)
    return Box(_halfway(box.low, below), _halfway(box.high, above))


def _halfway(side: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    middle = np.where(np.isinf(side), 0.0, beyond / 2) + side / 2
    # Between two neighbouring floats the middle rounds to one of them.
    return np.where(np.isfinite(beyond) & (middle == beyond), side, middle)


class Constraints(NamedTuple):
    """The boxes that hold `core`, the hull of the positive points, and none of `outside`."""

    core: Box
    outside: np.ndarray

    @classmethod
    def of(cls, inside: np.ndarray, outside: np.ndarray) -> "Constraints":
        return cls(Box.around(inside), outside)

    def plus(self, point: np.ndarray, is_inside: bool) -> "Constraints":
        if is_inside:
            return Constraints(self.core.stretched_to(point), self.outside)
        return Constraints(self.core, np.vstack([self.outside, point]))

    def pruned(self) -> "Constraints":
        """Return the same constraints without the outside points that lie behind another."""
        hulls = np.hstack(self.core.stretched_to(self.outside))
        # Points with one hull hide each other, and one of them has to stay.
        distinct = Constraints(self.core, self.outside[np.unique(hulls, True, axis=0)[1]])
        in_front = distinct.violations(self.core.stretched_to(distinct.outside)) == 1
        return Constraints(self.core, distinct.outside[in_front])

    def violations(self, boxes: Box) -> np.ndarray:
        """Return how many outside points each box holds."""
        return weights_inside(boxes, self.outside, np.ones(len(self.outside)))

    def allows(self, boxes: Box) -> np.ndarray:
        holds_core = ((boxes.low <= self.core.low) & (self.core.high <= boxes.high)).all(axis=1)
        return holds_core & (self.violations(boxes) == 0)

    def sides(self, points: np.ndarray) -> np.ndarray:
        """Return INSIDE or OUTSIDE for a point that all agreeing boxes put there, else OPEN."""
        is_shut_out = self.violations(self.core.stretched_to(points)) > 0
        return np.where(self.core.holds(points), INSIDE, np.where(is_shut_out, OUTSIDE, OPEN))

    def near_rivals(self, box: Box, points: np.ndarray) -> tuple[Box, np.ndarray]:
        """Return a few boxes for each point that may differ from `box` there, without a search.

        The mask, of shape (boxes a point, points), tells which do so and agree with the labels.
        """
        holding = [box.stretched_to(points), self.core.stretched_to(points)]
        avoiding = _cut_at(box, points)
        holds = np.repeat([True, False], [len(holding), len(avoiding)])[:, None]
        boxes = stack(holding + avoiding)
        return boxes, self.allows(boxes).reshape(len(holds), -1) & (holds != box.holds(points))

    def heaviest(self, points: np.ndarray, weight: np.ndarray) -> Box:
        """Return the agreeing box of the greatest weight. There must be one that agrees."""
        has_core = (self.core.low <= self.core.high).all()
        corners = np.array(self.core) if has_core else points[:0]
        hard = np.repeat([1, -1], [len(corners), len(self.outside)]) * (np.abs(weight).sum() + 1)
        return heaviest_box(np.vstack([points, corners, self.outside]), np.append(weight, hard))


def _cut_at(box: Box, points: np.ndarray) -> list[Box]:
    """Return, for each side, `box` with that side moved just past each point."""
    low, high = np.broadcast_to(box.low, points.shape), np.broadcast_to(box.high, points.shape)
    with np.errstate(over="ignore"):
        above, below = np.nextafter(points, np.inf), np.nextafter(points, -np.inf)
    cuts = []
    for is_axis in np.eye(points.shape[1], dtype=bool):
        cuts += [Box(np.where(is_axis, above, low), high), Box(low, np.where(is_axis, below, high))]
    return cuts
