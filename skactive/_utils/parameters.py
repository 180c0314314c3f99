"""Checks of plain arguments. Unlike scikit-learn's public ones, they refuse NaN."""

import math
import numbers
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_number(value: Any, name: str, least: float, most: float = math.inf) -> None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and math.isfinite(value)):
        wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a finite number {wanted}; got {value!r}.")


def check_fraction(value: Any, name: str, *, one_allowed: bool = False) -> None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and (0 < value < 1 or (one_allowed and value == 1))):
        upper = "at most 1" if one_allowed else "below 1"
        raise ValueError(f"{name} must be a number above 0 and {upper}; got {value!r}.")


def check_integer(value: Any, name: str, *, least: int | None, also: tuple = ()) -> None:
    """Accept an integer from `least` up, or one of the special values in `also`."""
    if isinstance(value, str | None) and value in also:
        return
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or (least is not None and value < least):
        wanted = ["an integer" if least is None else f"an integer of at least {least}"]
        wanted += map(repr, also)
        raise ValueError(f"{name} must be {' or '.join(wanted)}; got {value!r}.")


def check_option(value: Any, name: str, options: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_seed(random_state: Any) -> None:
    try:
        check_random_state(random_state)
    except ValueError as error:
        raise ValueError(
            "random_state must be None, a RandomState or an integer from 0 to 2**32 - 1; "
            f"got {random_state!r}."
        ) from error


def read_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weight.shape}, for {n_samples} rows.")
    if not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise ValueError("sample_weight must be finite, not negative and not all zero.")
    return weight
