"""Putting a pandas answer in the order of its rows, where its index says how.

A join, a sort or a database query gives answers that would be wrong if read by position.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from skactive._utils.labels import plain
from skactive._utils.rows import Rows, library, take


def in_order(answer: Any, X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> Any:
    """For an oracle's answer. It is refused if its index seems to name other rows."""
    if library(answer) != "pandas" or len(answer) != len(positions):
        return answer
    names, counted = _names(X, positions, ids), _spelt(range(len(answer)))
    if (matched := _matched(answer, [*names, counted])) is not None:
        return matched
    if (matched := _matched(answer, _columns(take(X, positions)))) is not None:
        return matched
    if not names or _names_nothing(answer.index, X, ids):
        return answer
    raise ValueError(
        "The index of the oracle's answer does not name the rows that were asked for, which are "
        f"{', '.join(names[0])}. If the labels are in their order, return a list. {_quoted(answer)}"
    )


def told_in_order(answer: Any, X: Rows, positions: Any, ids: np.ndarray | None) -> Any:
    """For labels that come beside their positions, such as two columns of one sheet."""
    if library(answer) != "pandas" or len(answer) != len(positions):
        return answer
    if library(positions) == "pandas" and positions.index.equals(answer.index):
        return answer
    rows = np.asarray(positions)
    matched = _matched(answer, [*_names(X, rows, ids), _spelt(rows.tolist())])
    return answer if matched is None else matched


def _names(X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> list[list[str]]:
    names = [] if ids is None else [ids[positions].tolist()]
    names += [X.index[positions]] if library(X) == "pandas" else []
    return list(map(_spelt, names))


def _columns(rows: Rows) -> list[list[str]]:
    """What else an oracle may have looked its labels up by: a column, or the texts themselves."""
    if library(rows) == "pandas" and rows.ndim == 2:
        return [_spelt(column) for _, column in rows.items()]
    return [_spelt(rows)] if len(getattr(rows, "shape", (0,))) == 1 else []


def _matched(answer: Any, orders: list[list[str]]) -> Any | None:
    """The answer in the first of the `orders` that holds the same names as its index."""
    index, counted = _spelt(answer.index), _spelt(range(len(answer)))
    order = next((each for each in orders if set(each) == set(index)), None)
    if order == index or (index != counted and index in orders):
        return answer
    if order is None:
        return None
    if len(place := {name: at for at, name in enumerate(index)}) < len(index):
        raise ValueError(
            "The oracle's answer is in another order than the rows, and cannot be matched "
            f"because its index has repeats. {_quoted(answer)}"
        )
    matched = answer.iloc[[place[name] for name in order]]
    if index == counted and index not in orders[:-1] and plain(matched) != plain(answer):
        raise ValueError(
            "The oracle's answer has the index 0, 1, 2..., which could count the rows or name "
            f"them. Return a list in the order of the rows. {_quoted(answer)}"
        )
    return answer if index == counted else matched


def _names_nothing(index: Any, X: Rows, ids: np.ndarray | None) -> bool:
    """Whether an index is all one value, or only counts with numbers that no row has."""
    if len(index) > 1 and index.nunique() == 1:
        return True
    names = [] if ids is None else ids.tolist()
    names += X.index.tolist() if library(X) == "pandas" else []
    counts = index.dtype.kind == "i" and (np.abs(np.diff(index)) == 1).all()
    return counts and set(_spelt(index)).isdisjoint(_spelt(names))


def _spelt(names: Iterable) -> list[str]:
    """As text, since a trip through a file or a join can turn 1 into "1" or 1.0."""
    return [str(int(it) if isinstance(it, float) and it.is_integer() else it) for it in names]


def _quoted(answer: Any) -> str:
    return f"Index {answer.index.tolist()}, labels {plain(answer)}."
