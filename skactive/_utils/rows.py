"""Rows of X, in whichever container the user holds them."""

import sys
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

Rows = Any
"""An array, a sparse matrix, a pandas or polars frame or series, or a list."""

NO_ROWS = np.empty(0, dtype=np.intp)


def library(X: Rows) -> str | None:
    """Name the data frame library that X belongs to, without importing any."""
    if type(X) is np.ndarray:
        return None
    for name in ("pandas", "polars"):
        module = sys.modules.get(name)
        if module is not None and isinstance(X, module.DataFrame | module.Series):
            return name
    return None


def as_rows(X: Any) -> Rows:
    """Return X itself wherever rows can be taken from it, and the nearest such thing if not."""
    if sparse.issparse(X):
        return X.tocsr()
    if library(X) or isinstance(X, list):
        return X
    if isinstance(X, tuple):
        return list(X)
    if hasattr(X, "__array__"):
        array = np.asanyarray(X)
        if array.ndim:
            return array
    raise TypeError(
        "X must be an array, a sparse matrix, a pandas or polars frame, or a list of rows; "
        f"got {type(X).__name__}."
    )


def as_dense(X: Rows) -> np.ndarray:
    """Return numbers that need no further check as an array of floats, if possible uncopied."""
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)


def n_rows(X: Rows) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: Rows, positions: np.ndarray | slice) -> Rows:
    """Select rows by position, never by a frame's index."""
    if library(X) == "pandas":
        # Before pandas 3, editing the result of iloc warns that it may be a view.
        return X.iloc[positions] if isinstance(positions, slice) else X.take(positions)
    if isinstance(positions, slice):
        return X[positions]
    if isinstance(X, list):
        return [X[position] for position in positions]
    if type(X) is np.ndarray and X.flags.c_contiguous:
        return X.take(positions, axis=0)  # twice as fast as indexing, but copies other layouts
    return X[positions]


def take_copy(X: Rows, positions: np.ndarray) -> Rows:
    """Select rows that can be kept or edited, because they share no memory with X."""
    rows = take(X, positions)
    if isinstance(rows, list):
        return [copy(row) if isinstance(row, list | dict | np.ndarray) else row for row in rows]
    # Asked for all rows in their order, pandas returns a view.
    return rows.copy() if library(rows) == "pandas" and len(rows) == len(X) else rows


def copy_of(X: Rows) -> Rows:
    """Return the rows for a step that may edit them in place."""
    X = as_rows(X)
    return take_copy(X, np.arange(n_rows(X)))


def preview(X: Rows, position: int) -> str:
    """Return the start of a row's values, for a message."""
    row = take(X, np.array([position]))
    row = as_dense(row) if sparse.issparse(row) else row.to_numpy() if library(row) else row
    text = repr(row[0].tolist() if hasattr(row[0], "tolist") else row[0])
    return text if len(text) <= 70 else f"{text[:67]}..."


def concat(parts: Sequence[Rows]) -> Rows:
    first = parts[0]
    if len(parts) == 1:
        return first
    name = library(first)
    if name:
        # Chunks of one file can be read as integers here and floats there.
        options = {"how": "vertical_relaxed"} if name == "polars" and len(first.shape) > 1 else {}
        module = sys.modules[name]
        return module.concat(_with_shared_categories(parts, module), **options)
    if sparse.issparse(first):
        # SciPy 1.11 stacks sparse arrays into a matrix.
        kind = sparse.csr_array if isinstance(first, sparse.sparray) else sparse.csr_matrix
        return kind(sparse.vstack(parts, format="csr"))
    if isinstance(first, list):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def _with_shared_categories(parts: Sequence[Any], module: Any) -> list:
    """Give each categorical column all categories that it has in any of the frames.

    Stacked as they are, such columns would turn into text in pandas, and fail in polars.
    """
    first = parts[0]
    if len(first.shape) == 1:
        frames = _with_shared_categories([part.to_frame("rows") for part in parts], module)
        return [frame["rows"].rename(first.name) for frame in frames]
    shared = {
        name: _joined(dtypes, module)
        for name, *dtypes in zip(first.columns, *(part.dtypes for part in parts), strict=False)
        if all(hasattr(dtype, "categories") for dtype in dtypes) and len(set(dtypes)) > 1
    }
    if not shared:
        return list(parts)
    return [part.astype(shared) if hasattr(part, "astype") else part.cast(shared) for part in parts]


def _joined(dtypes: list, module: Any) -> Any:
    """Earlier categories keep their codes, and new ones follow."""
    names = list(dict.fromkeys(name for dtype in dtypes for name in dtype.categories))
    if module.__name__ == "polars":
        return module.Enum(names)
    return module.CategoricalDtype(names, dtypes[0].ordered)
