"""When the labels have shown one hypothesis to be worse than another.

The proof that goes with this is doc/appendix/betting_proof.rst.
"""

import math
from typing import Any

import numpy as np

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
