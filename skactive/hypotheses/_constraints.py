"""The boxes that agree with some labelled points."""

from typing import NamedTuple

import numpy as np

from skactive.hypotheses._geometry import Box, heaviest_box, stack, weights_inside

INSIDE, OUTSIDE, OPEN = 1, 0, -1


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
