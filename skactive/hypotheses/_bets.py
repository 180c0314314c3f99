"""When the labels have shown one hypothesis to be worse than another.

The proof that goes with this is doc/appendix/betting_proof.rst.
"""

import math
from typing import Any

import numpy as np

from skactive.hypotheses._geometry import OPEN, Box, Constraints, stack, weights_inside

# A small stake tells close rivals apart in the end, and a large one is quick if labels are clean.
STAKES = 0.9 * (2 / 3) ** np.arange(8)
# Logarithms are whole numbers of this fraction, rounded down, so that no sum of them is rounded.
_PARTS = 10_000
WIN, LOSS = np.floor(_PARTS * np.log1p([STAKES, -STAKES]))


def log_wealth(wins: Any, losses: Any) -> np.ndarray:
    """Return the log of (1 + stake)**wins * (1 - stake)**losses, with a last axis of stakes."""
    return np.multiply.outer(wins, WIN) + np.multiply.outer(losses, LOSS)


def log_goal(n_hypotheses: int, delta: float) -> int:
    """Return the `log_wealth` at which a rival is beaten."""
    return math.ceil(_PARTS * (math.log(n_hypotheses * len(STAKES)) - math.log(delta)))


def without_beaten(
    constraints: Constraints, seen: np.ndarray, sign: np.ndarray, points: np.ndarray, goal: int
) -> Constraints:
    """Bind the boxes to the leader at each of `points` where one stake beats all that differ.

    `sign` is 1 where a point of `seen` is of the inner class, -1 where it is not, and 0 where its
    answer is still to come.
    """
    kept = np.flatnonzero(constraints.sides(seen) == OPEN)  # on the others no two boxes differ
    kept = kept[seen[kept, 0].argsort()]  # once, for all the searches that follow
    seen, sign = seen[kept], sign[kept]
    leader = constraints.heaviest(seen, sign)
    side = np.where(leader.holds(seen), 1, -1)
    is_win = sign == side

    def wealth_against(rivals: Box) -> np.ndarray:
        # A rival differs at the leader's points that it lacks, and at the others that it holds.
        wins, losses = (
            (rows & (side > 0)).sum() - weights_inside(rivals, seen, side * rows)
            for rows in (is_win, ~is_win)
        )
        return log_wealth(wins, losses)

    # For each point and stake, the least wealth against any rival found so far that differs there.
    # It only spares searches that would fail.
    points = points[constraints.sides(points) == OPEN]
    rivals, is_rival = constraints.near_rivals(leader, points)
    least = wealth_against(rivals).reshape(*is_rival.shape, len(STAKES))
    least = least.min(axis=0, where=is_rival[..., None], initial=np.inf)
    while True:
        is_left = least.max(axis=1) >= goal
        if not is_left.any():
            return constraints.pruned()
        points, least = points[is_left], least[is_left]
        stake, is_inside = least[0].argmax(), leader.holds(points[:1])[0]
        # Wealth is a sum over the rows on which a rival differs, so the least is a heaviest box.
        weight = side * np.where(is_win, WIN[stake], LOSS[stake])
        rival = constraints.plus(points[0], not is_inside).heaviest(seen, weight)
        wealth = wealth_against(stack([rival]))[0]
        if wealth[stake] >= goal:
            constraints = constraints.plus(points[0], is_inside)
            least[constraints.sides(points) != OPEN] = -np.inf
        else:
            disputed = rival.holds(points) != leader.holds(points)
            least[disputed] = np.minimum(least[disputed], wealth)
