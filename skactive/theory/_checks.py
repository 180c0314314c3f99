"""Reading the arguments that the theory's functions share."""

import math
import numbers
from typing import Any

import numpy as np

from skactive._rows import as_rows, n_rows
from skactive.hypotheses._votes import check_hypotheses, tabulate


def check_number(value: Any, name: str, least: float, most: float = math.inf) -> None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and math.isfinite(value)):
        wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a finite number {wanted}; got {value!r}.")


def read_votes(hypotheses: Any, X: Any, most: float = math.inf) -> np.ndarray:
    """The hypotheses' predictions as codes, of shape (rows, hypotheses)."""
    check_hypotheses(hypotheses)
    if len(hypotheses) > most:
        raise ValueError(f"This handles at most {most} hypotheses; got {len(hypotheses)}.")
    X = as_rows(X)
    if not n_rows(X):
        raise ValueError("X is empty: at least one row is needed.")
    return tabulate(hypotheses, X)[1]
