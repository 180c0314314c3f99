"""Predicting a whole pool."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from skactive._learn.parts import Model
from skactive._utils.chunks import CHUNK_ROWS, map_chunks
from skactive._utils.rows import Rows


def predict_all(model: Model, X: Rows, n_jobs: int | None) -> np.ndarray:
    if not is_plain_product(model, X):
        return np.concatenate(list(map_chunks(partial(predict, model), X, n_jobs=n_jobs)))
    predicted = np.empty(len(X), dtype=model.classes_.dtype)
    for start in range(0, len(X), CHUNK_ROWS):
        predicted[start : start + CHUNK_ROWS] = predict(model, X[start : start + CHUNK_ROWS])
    return predicted


def predict(model: Model, X: Rows) -> np.ndarray:
    """Return what `model.predict` does, or raise its error."""
    if not is_plain_product(model, X):
        return np.ravel(model.predict(X))
    with np.errstate(all="ignore"):
        scores = np.asarray(X) @ model.coef_.T
        scores += model.intercept_
        is_finite = np.isfinite(scores.sum())  # a gap in X leaves one here
    if not is_finite:
        return model.predict(X)
    return model.classes_.take(scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0)


def is_plain_product(model: Model, X: Rows) -> bool:
    """Return whether predicting is one matrix product, which is faster than the model's checks."""
    return (
        type(model) is LogisticRegression
        and type(X) in (np.ndarray, np.memmap)
        and X.dtype.kind == "f"
        and X.flags.c_contiguous
        and X.shape[1:] == model.coef_.shape[1:]
    )
