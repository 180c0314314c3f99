"""The problems that the papers study, with their noise models.

Each function returns ``X`` with ``n_samples`` rows, and their classes ``y``, which are 0 or 1.
``noise`` is the probability that a label is flipped, from 0 to below 0.5. ``random_state`` is an
integer, a RandomState or None, and one seed gives the same ``X`` whatever the noise.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.utils import check_random_state

from skactive._utils.parameters import check_integer, check_option

__all__ = [
    "make_arcs",
    "make_box",
    "make_halfspace",
    "make_interval",
    "make_margin_trap",
    "make_threshold",
]


def make_threshold(
    n_samples: int = 10_000,
    *,
    threshold: float = 0.5,
    noise: float = 0.0,
    noise_model: str = "random",
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw uniform points on [0, 1], which are of class 1 from `threshold` up.

    `noise_model` is "random" or "boundary". The second is Castro and Nowak's model with exponent
    2: the chance of class 1 is ``1/2 + slope * (x - threshold)``, clipped to [0, 1], with the slope
    at which the best threshold has the error `noise`.

    Examples
    --------
    >>> from skactive.datasets import make_threshold
    >>> X, y = make_threshold(noise=0.1, noise_model="boundary", random_state=0)
    >>> print(f"{(y != (X[:, 0] >= 0.5)).mean():.2f}")
    0.10
    """
    check_option(noise_model, "noise_model", ("random", "boundary"))
    _check_sides(threshold, threshold, "threshold")
    rng = _start(n_samples, noise, random_state)
    X = rng.uniform(size=(n_samples, 1))
    flip: Any = noise
    if noise_model == "boundary" and noise > 0:
        flip = 0.5 - np.abs(X[:, 0] - threshold) / (2 * _noisy_width(threshold, noise))
    return X, _flipped(X[:, 0] >= threshold, flip, rng)


def _noisy_width(threshold: float, noise: float) -> float:
    """Return how far from the threshold labels stay noisy, for an error of `noise` in all."""

    def excess(width: float) -> float:
        reach = np.minimum([threshold, 1 - threshold], width)
        return float((reach / 2 - reach * (reach / width) / 4).sum()) - noise

    return brentq(excess, noise, 1 / (0.5 - noise))


def make_interval(
    n_samples: int = 10_000,
    *,
    low: float = 0.4,
    high: float = 0.6,
    noise: float = 0.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw uniform points on [0, 1], which are of class 1 in [`low`, `high`]."""
    return _cube(n_samples, 1, low, high, noise, random_state)


def make_box(
    n_samples: int = 1_000,
    *,
    low: float = 0.15,
    high: float = 0.85,
    noise: float = 0.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw uniform points on the unit square, of class 1 with both features in [`low`, `high`]."""
    return _cube(n_samples, 2, low, high, noise, random_state)


def _cube(
    n_samples: int, n_features: int, low: float, high: float, noise: float, random_state: Any
) -> tuple[np.ndarray, np.ndarray]:
    _check_sides(low, high, "low and high, in this order,")
    rng = _start(n_samples, noise, random_state)
    X = rng.uniform(size=(n_samples, n_features))
    inside = np.asarray(((low <= X) & (high >= X)).all(axis=1))
    return X, _flipped(inside, noise, rng)


def make_halfspace(
    n_samples: int = 10_000, *, n_features: int = 3, noise: float = 0.0, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw uniform points on the unit sphere, of class 1 if the first feature is not negative."""
    check_integer(n_features, "n_features", least=2)
    rng = _start(n_samples, noise, random_state)
    X = rng.standard_normal((n_samples, n_features))
    return X / np.linalg.norm(X, axis=1, keepdims=True), _flipped(X[:, 0] >= 0, noise, rng)


def make_arcs(
    n_samples: int = 10_000, *, n_arcs: int = 50, target: int = 0, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray, list[Callable]]:
    """Draw the hard case for active learning: linear separators that each cut one arc off a circle.

    The points are uniform on the unit circle, which is divided into `n_arcs` equal arcs. The third
    result lists the hypotheses as functions, which suit :mod:`skactive.theory` and
    :class:`~skactive.hypotheses.FiniteClassifier`. Number 0 predicts 1 everywhere, number i
    predicts 0 on arc i, and number `target` gives y. A label of 1 rules out a single hypothesis,
    so finding the target takes about `n_arcs` labels.
    """
    check_integer(n_arcs, "n_arcs", least=2)
    check_integer(target, "target", least=0)
    if target > n_arcs:
        raise ValueError(f"target must be at most n_arcs={n_arcs}; got {target}.")
    angle = _start(n_samples, 0.0, random_state).uniform(0, 2 * np.pi, n_samples)
    X = np.column_stack([np.cos(angle), np.sin(angle)])
    centres = (2 * np.arange(n_arcs) + 1) * np.pi / n_arcs
    hypotheses: list[Callable] = [_Chord(0.0, np.inf)]
    hypotheses += [_Chord(centre, float(np.cos(np.pi / n_arcs))) for centre in centres.tolist()]
    return X, hypotheses[target](X), hypotheses


@dataclass(frozen=True)
class _Chord:
    """A hypothesis that gives class 0 beyond a line at `distance` from the origin.

    Unlike a lambda, it can be pickled.
    """

    angle: float
    distance: float

    def __call__(self, X: Any) -> np.ndarray:
        reach = np.asarray(X) @ [np.cos(self.angle), np.sin(self.angle)]
        return (reach <= self.distance).astype(int)


def make_margin_trap(
    n_samples: int = 100_000, *, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw four groups on a line, on which asking for the least certain row finds a poor threshold.

    From the left: 45% of class 0 on [0, 0.1]; 5% of class 1 on [0.2, 0.25]; 5% on
    [0.475, 0.525], of class 1 from 0.5 up; and 45% of class 1 on [0.9, 1]. The threshold 0.5 errs
    on 5% of the rows and no label near it says so. The best one, 0.15, errs on 2.5%.
    """
    rng = _start(n_samples, 0.0, random_state)
    group = rng.choice(4, size=n_samples, p=[0.45, 0.05, 0.05, 0.45])
    ends = np.array([(0, 0.1), (0.2, 0.25), (0.475, 0.525), (0.9, 1)])
    x = rng.uniform(*ends[group].T)
    return x[:, None], ((group == 1) | (x >= 0.5)).astype(int)


def _start(n_samples: int, noise: float, random_state: Any) -> np.random.RandomState:
    check_integer(n_samples, "n_samples", least=1)
    if not (isinstance(noise, numbers.Real) and 0 <= noise < 0.5):
        raise ValueError(f"noise must be a number from 0 to below 0.5; got {noise!r}.")
    return check_random_state(random_state)


def _check_sides(low: Any, high: Any, name: str) -> None:
    are_numbers = all(isinstance(side, numbers.Real) for side in (low, high))
    if not (are_numbers and 0 <= low <= high <= 1):
        given = repr(low) if low is high else f"{low!r} and {high!r}"
        raise ValueError(f"{name} must be from 0 to 1; got {given}.")


def _flipped(truth: np.ndarray, chance: Any, rng: np.random.RandomState) -> np.ndarray:
    return (truth ^ (rng.uniform(size=len(truth)) < chance)).astype(int)
