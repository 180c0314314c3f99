"""Turning a row into text that is safe to print."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skactive._utils.rows import Rows, library, n_rows
from skactive._utils.terminal import encodable, printable


def show(*lines: str) -> None:
    print(encodable("\n".join(lines)))


def each_row(X: Rows) -> Iterator[Any]:
    """Single rows: a Series from pandas, a dict from polars, else the container's own items."""
    if sparse.issparse(X):
        return (X[[position]] for position in range(n_rows(X)))
    if not library(X) or len(X.shape) == 1:
        return iter(X)
    if library(X) == "polars":
        return X.iter_rows(named=True)
    # As objects, or an integer beside a float would be shown as a float.
    return (row for _, row in X.astype(object).iterrows())


def describe(row: Any) -> list[str]:
    """The lines that show one row."""
    if sparse.issparse(row):
        entries = row.tocoo()
        fields = zip((f"column {col}" for col in entries.col), entries.data, strict=True)
        return _table(fields) or ["(all zeros)"]
    if hasattr(row, "items"):
        return _table(row.items())
    if isinstance(row, np.ndarray) and row.dtype.kind in "biuf":
        return str(row).splitlines()
    if isinstance(row, np.ndarray | list | tuple):
        return _table(enumerate(row))
    return [printable(row)]


def _table(fields: Iterable[tuple[Any, Any]]) -> list[str]:
    cells = [(printable(name), printable(value)) for name, value in fields]
    width = max((len(name) for name, _ in cells), default=0)
    return [f"{name:<{width}}  {value}" for name, value in cells]
