"""What a list of hypotheses says about some rows, and how far apart that puts them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skactive._utils.labels import check_same_kind, read_labels, union
from skactive._utils.rows import Rows, n_rows

_CHUNK_ROWS = 4_096


def check_hypotheses(hypotheses: Any) -> None:
    if isinstance(hypotheses, str) or not isinstance(hypotheses, Sequence | np.ndarray):
        raise TypeError(
            "hypotheses must be a list of fitted models or functions; "
            f"got {type(hypotheses).__name__}."
        )
    if not len(hypotheses):
        raise ValueError("hypotheses is empty: at least one is needed.")
    for index, hypothesis in enumerate(hypotheses):
        if not (hasattr(hypothesis, "predict") or callable(hypothesis)):
            raise TypeError(
                f"hypotheses[{index}] must be a fitted model or a function; got {hypothesis!r}."
            )


def predict_with(hypothesis: Any, X: Rows, name: str) -> np.ndarray:
    origin = f"the prediction of {name}"
    values, present = read_labels(getattr(hypothesis, "predict", hypothesis)(X), origin=origin)
    if len(present) != n_rows(X) or not present.all():
        raise ValueError(f"{name} gave {len(values)} labels for {n_rows(X)} rows.")
    return values


def tabulate(hypotheses: Any, X: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted labels, and each prediction's code in an array of (rows, hypotheses)."""
    check_hypotheses(hypotheses)
    columns: list[tuple[np.ndarray, np.ndarray]] = []
    for index, hypothesis in enumerate(hypotheses):
        name = f"hypotheses[{index}]"
        labels, codes = np.unique(predict_with(hypothesis, X, name), return_inverse=True)
        check_same_kind(labels, columns[0][0] if columns else labels, f"The prediction of {name}")
        columns.append((labels, codes.astype(np.min_scalar_type(len(labels)))))
    classes = union(*(labels for labels, _ in columns))
    votes = np.empty((len(columns), n_rows(X)), dtype=np.min_scalar_type(len(classes)))
    for into, (labels, codes) in zip(votes, columns, strict=True):
        into[:] = np.searchsorted(classes, labels)[codes]
    return classes, votes.T


def codes_in(votes: np.ndarray) -> range:
    return range(int(votes.min()), int(votes.max()) + 1)


def disagreements(votes: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Return on how many rows each two columns differ. Row i stands for `counts[i]` rows."""
    agreed = np.zeros((votes.shape[1], votes.shape[1]))
    total = len(votes) if counts is None else counts.sum()
    exact = np.float32 if counts is None or total < 2**24 else np.float64
    for start in range(0, len(votes), _CHUNK_ROWS):
        span = slice(start, start + _CHUNK_ROWS)
        for code in codes_in(votes[span]):
            side = (votes[span] == code).astype(exact)
            agreed += side.T @ (side if counts is None else side * counts[span, None].astype(exact))
    return total - agreed


def greedy_cover(is_near: np.ndarray) -> np.ndarray:
    """Return hypotheses such that every other is near one, and no two are near each other."""
    uncovered, gain = np.ones(len(is_near), dtype=bool), is_near.sum(axis=1)
    chosen = []
    while uncovered.any():
        chosen.append(int(np.where(uncovered, gain, -1).argmax()))
        covered = uncovered & is_near[chosen[-1]]
        uncovered &= ~covered
        gain -= is_near[covered].sum(axis=0)
    return np.sort(chosen)


def edges_kept(votes: np.ndarray, edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yield for each answer the weight of the edges that it leaves, by row and hypothesis."""
    for code in codes_in(votes):
        side = (votes == code).astype(np.float32)
        yield side * (side @ edges.astype(np.float32, copy=False))


def edges_left(votes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return for each row the weight of the edges that its worst answer leaves.

    `edges` is a symmetric matrix of weights.
    """
    return np.max([kept.sum(axis=1, dtype=float) for kept in edges_kept(votes, edges)], 0) / 2
