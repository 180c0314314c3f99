"""Showing rows: what the console, the page and the language model share."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skactive._input.inputs import read_classes
from skactive._input.oracle import check_sample_id, sample_id_parameter
from skactive._record.request import Request
from skactive._utils.rows import Rows, library, n_rows
from skactive._utils.terminal import printable


def each_row(X: Rows) -> Iterator[Any]:
    """Yield each row: a Series from pandas, a dict from polars, else the container's items."""
    if sparse.issparse(X):
        return (X[[position]] for position in range(n_rows(X)))
    if not library(X) or len(X.shape) == 1:
        return iter(X)
    if library(X) == "polars":
        return X.iter_rows(named=True)
    # As objects, or an integer beside a float would be shown as a float.
    return (row for _, row in X.astype(object).iterrows())


def rows_with_ids(request: Request, display: Callable | None) -> Iterator[tuple[Any, Any]]:
    """Return each row of a request beside its id, which is None if `display` can do without."""
    rows = request.rows
    ids = check_sample_id(request.ids, rows, display, "fit")
    return zip(each_row(rows), [None] * n_rows(rows) if ids is None else ids.tolist(), strict=True)


def as_lines(row: Any) -> list[str]:
    """Return the lines that show one row."""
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


def read_choices(classes: Any, display: Any) -> list:
    """Check the arguments of an oracle that asks people, and return the classes, sorted."""
    known = read_classes(classes, None)
    if known is None:
        raise ValueError("classes must list the possible answers; got None.")
    if display is not None and not callable(display):
        raise TypeError(f"display must be callable or None; got {type(display).__name__}.")
    return known.tolist()


def call_display(display: Callable, row: Any, row_id: Any) -> Any:
    wants_id = row_id is not None and sample_id_parameter(display) is not None
    return display(row, sample_id=row_id) if wants_id else display(row)
