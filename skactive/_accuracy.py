"""The learners' own `score`: accuracy against given labels, or against the oracle's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from skactive._labels import Labels, check_same_kind, plain
from skactive._oracle import ANSWER, read_answer, relay


def read_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weight.shape}, for {n_samples} rows.")
    if not np.isfinite(weight).all() or not weight.any():
        raise ValueError("sample_weight must be finite, and not all zero.")
    return weight


def accuracy(truth: Labels, predicted: np.ndarray, weight: np.ndarray) -> float:
    """The accuracy on the rows that have a label."""
    values, present = truth
    if not present.any():
        raise ValueError("There is nothing to score on: every label is missing.")
    return float(accuracy_score(values, predicted[present], sample_weight=weight[present]))


def ask_all(
    answer: Callable[[np.ndarray], Any],
    n_samples: int,
    batch_size: int,
    classes: np.ndarray,
    missing_label: Any,
) -> list:
    """A label for every row, with None for those skipped or left when the oracle stopped."""
    labels: list = []

    def keep(positions: np.ndarray, given: Any) -> None:
        try:
            values, present = read_answer(given, len(positions), missing_label)
            check_same_kind(values, classes, ANSWER)
        except ValueError as error:
            error.add_note(f"Refused: positions {plain(positions)}, labels {plain(given)}")
            raise
        batch = np.full(len(positions), None)
        batch[present] = values
        labels.extend(batch.tolist())

    try:
        for batch in np.split(np.arange(n_samples), range(batch_size, n_samples, batch_size)):
            if not relay(answer, batch, keep):
                break
    except BaseException as error:  # Ctrl-C too: the answers were paid for
        if labels:
            error.add_note(f"The oracle's answers for the first {len(labels)} rows: {labels}")
        raise
    return labels + [None] * (n_samples - len(labels))
