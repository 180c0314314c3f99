"""The contract with the user's labeling function: how it is called, and how its answer is read.

An answer in pandas is matched to the rows by its index, since a join, a sort or a database query
gives answers that would be wrong if read by position.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skactive._input.tags import tag_column
from skactive._utils.labels import as_column, plain
from skactive._utils.rows import Rows, library, n_rows, take, take_copy

_ANSWER = "the oracle's answer"
_CLEAN_UP_SECONDS = 10
_ROUTING = "sklearn.set_config(enable_metadata_routing=True)"
# How ids get to each caller from a Pipeline or a search.
ROUTES = {
    "fit": f" Through a Pipeline or a search, call {_ROUTING} first, or leave routing off and "
    "pass <step name>__sample_id=ids.",
    **dict.fromkeys(
        ("score", "the scorer"),
        " Behind scikit-learn's Pipeline, a search passes ids on for scoring only after "
        f"{_ROUTING}. Call that, or build the Pipeline with skactive.pipeline.",
    ),
}

# For `audit.questions_left` alone, which a user's function calls with no argument. It is set only
# while that function runs. Built-in oracles read their request.
user_call = threading.local()
# Reading a signature takes as long as all else that a stream does with a row.
_id_parameters: WeakKeyDictionary = WeakKeyDictionary()


class StopLabeling(Exception):
    """Raised by an oracle to end the run with a usable model.

    Parameters
    ----------
    labels : sequence, default=()
        Answers already given for the first rows of the batch. They are kept.

    Examples
    --------
    >>> from skactive import StopLabeling
    >>> def oracle(rows):
    ...     labels = []
    ...     for row in rows:
    ...         answer = input(f"{row}? ")
    ...         if answer == "quit":
    ...             raise StopLabeling(labels=labels)
    ...         labels.append(answer)
    ...     return labels
    """

    def __init__(self, *args: object, labels: Sequence = ()) -> None:
        super().__init__(*args)
        self.labels = labels


class _Pending(Enum):
    PENDING = "pending"


PENDING = _Pending.PENDING
"""What an oracle returns for a row whose answer will come later. See :ref:`late_answers`."""


class AnswersPending(StopLabeling):
    """Every row of a batch has been put to the oracle, and some answers are still to come."""


def sample_id_parameter(oracle: Callable) -> inspect.Parameter | None:
    with suppress(KeyError, TypeError):  # not every callable can be a weak key
        return _id_parameters[oracle]
    try:
        parameter = inspect.signature(oracle).parameters.get("sample_id")
    except ValueError:  # functions written in C may have no signature
        return None
    with suppress(TypeError):
        _id_parameters[oracle] = parameter
    return parameter


def needs_ids(oracle: Callable | None) -> bool:
    """Return whether an oracle cannot do without ids, or passes rows on to one that cannot."""
    parameter = None if oracle is None else sample_id_parameter(oracle)
    if parameter is None:
        return False
    return parameter.default is parameter.empty or getattr(oracle, "_needs_ids", False)


def check_sample_id(sample_id: Any, X: Rows, oracle: Callable | None, method: str) -> Any:
    """Return the ids as an array. They must fit X, and be there if the oracle needs them."""
    if sample_id is None:
        if needs_ids(oracle):
            raise ValueError(
                f"The oracle needs sample_id, and {method} got none. Pass sample_id=ids, with one "
                f"id per row.{ROUTES.get(method, '')}"
            )
        return None
    is_mixed = isinstance(sample_id, list | tuple) and len(set(map(type, sample_id))) > 1
    ids = np.asarray(sample_id, dtype=object if is_mixed else None)
    if ids.shape != (n_rows(X),):
        raise ValueError(
            f"sample_id must hold one id for each of the {n_rows(X)} rows; got shape {ids.shape}."
        )
    check_same_order(sample_id, "sample_id", X)
    return ids


def check_oracle(oracle: Any) -> None:
    if not callable(oracle):
        raise TypeError(f"oracle must be callable or None; got {type(oracle).__name__}.")
    try:
        # Not the wrapped function's signature: a decorator may supply some of its arguments.
        signature = inspect.signature(oracle, follow_wrapped=False)
        signature.bind(None, **({"sample_id": None} if sample_id_parameter(oracle) else {}))
    except ValueError:  # functions written in C may have no signature
        return
    except TypeError as error:
        raise TypeError(
            "The oracle is called as oracle(rows), or as oracle(rows, sample_id=ids) if it has a "
            f"parameter of that name. This one takes {signature}."
        ) from error


def call_oracle(oracle: Callable, X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> Any:
    """Ask for the labels of the rows at `positions`, and return the answer unchecked."""
    rows = take_copy(X, positions)  # the oracle may edit them
    named = {"sample_id": ids[positions]} if ids is not None and sample_id_parameter(oracle) else {}
    try:
        answer = oracle(rows, **named)
        if inspect.isawaitable(answer):
            answer = wait_for(answer)
        if isinstance(answer, AsyncIterator):
            answer = _wait_for_each(answer)
    except (LookupError, AttributeError, TypeError) as error:  # as for a column that is not there
        shape = f"shape {rows.shape}" if hasattr(rows, "shape") else f"length {len(rows)}"
        error.add_note(
            f"The oracle was given rows as {type(rows).__name__}, of {shape}. Behind the steps of "
            "scikit-learn's Pipeline it gets transformed rows. To give it your own, build the "
            "Pipeline with skactive.pipeline."
        )
        raise
    return in_order(answer, X, positions, ids)


def wait_for(awaitable: Awaitable) -> Any:
    """Return the result of an `async` call. Ctrl-C cancels it, and lets it clean up.

    All such calls run in one background loop. A notebook's own loop is busy running the caller,
    and with a new loop for each batch, an oracle's client would lose its connections.
    """
    has_ended, progress = threading.Event(), getattr(user_call, "progress", {})

    async def outcome() -> tuple[Any, BaseException | None]:
        user_call.progress = progress
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit would end the loop
            return None, error
        finally:
            has_ended.set()

    # A call from within the loop, through a plain function, would wait for itself.
    depth = getattr(threading.current_thread(), "loop_depth", 0)
    future = asyncio.run_coroutine_threadsafe(outcome(), _background_loop(os.getpid(), depth))
    try:
        while not has_ended.wait(0.5):  # Windows delivers Ctrl-C only between waits
            pass
    except BaseException:
        future.cancel()
        has_ended.wait(_CLEAN_UP_SECONDS)
        raise
    result, error = future.result()
    if error is not None:
        raise error
    return result


@cache
def _background_loop(process: int, depth: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.loop_depth = depth + 1  # type: ignore[attr-defined]
    thread.start()
    return loop


def _wait_for_each(labels: AsyncIterator) -> Iterator:
    end = object()
    while (label := wait_for(anext(labels, end))) is not end:
        yield label


def answer_column(answer: Any, n_asked: int, has_tags: bool = False) -> np.ndarray:
    column = tag_column(answer, _ANSWER) if has_tags else as_column(answer, _ANSWER)
    if len(column) != n_asked:
        raise ValueError(
            f"Got {len(column)} labels for {n_asked} rows. The oracle must return one label per "
            "row, with None for a row that it skips."
        )
    return column


def check_same_order(column: Any, name: str, X: Rows) -> None:
    """Refuse a column that has the index of X in another order: it has two readings."""
    if library(X) == library(column) == "pandas" and is_reordered(column.index, X.index):
        raise ValueError(
            f"{name} has the index of X in another order. If that index says which row each value "
            f"is for, pass {name}.loc[X.index]. If the order does, pass {name}.to_numpy()."
        )


def is_reordered(index: Any, other: Any) -> bool:
    return not index.equals(other) and index.isin(other).all() and other.isin(index).all()


def in_order(answer: Any, X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> Any:
    """Return an oracle's answer in the order of its rows. Refuse an index that names other rows."""
    if library(answer) != "pandas" or len(answer) != len(positions):
        return answer
    names, counted = _names(X, positions, ids), _as_text(range(len(answer)))
    matched = _matched(answer, [*names, counted])
    if matched is None:
        matched = _matched(answer, _columns(take(X, positions)))
    if matched is not None:
        return matched
    if not names or _names_nothing(answer.index, X, ids):
        return answer
    raise ValueError(
        "The index of the oracle's answer does not name the rows that were asked for, which are "
        f"{', '.join(names[0])}. If the labels are in their order, return a list. {_quoted(answer)}"
    )


def told_in_order(answer: Any, X: Rows, positions: Any, ids: np.ndarray | None) -> Any:
    """Return the labels given to `tell` in the order of their positions."""
    if library(answer) != "pandas" or len(answer) != len(positions):
        return answer
    if library(positions) == "pandas" and positions.index.equals(answer.index):
        return answer
    rows = np.asarray(positions)
    matched = _matched(answer, [*_names(X, rows, ids), _as_text(rows.tolist())])
    return answer if matched is None else matched


def _names(X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> list[list[str]]:
    names = [] if ids is None else [ids[positions].tolist()]
    names += [X.index[positions]] if library(X) == "pandas" else []
    return list(map(_as_text, names))


def _columns(rows: Rows) -> list[list[str]]:
    """Return the columns, or the texts, by which an oracle may have looked its labels up."""
    if library(rows) == "pandas" and rows.ndim == 2:
        return [_as_text(column) for _, column in rows.items()]
    return [_as_text(rows)] if len(getattr(rows, "shape", (0,))) == 1 else []


def _matched(answer: Any, orders: list[list[str]]) -> Any | None:
    """Return the answer in the first of the `orders` that holds the same names as its index."""
    index, counted = _as_text(answer.index), _as_text(range(len(answer)))
    order = next((each for each in orders if set(each) == set(index)), None)
    if order == index or (index != counted and index in orders):
        return answer
    if order is None:
        return None
    place = {name: at for at, name in enumerate(index)}
    if len(place) < len(index):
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
    """Return whether an index is all one value, or only counts with numbers that no row has."""
    if len(index) > 1 and index.nunique() == 1:
        return True
    names = [] if ids is None else ids.tolist()
    names += X.index.tolist() if library(X) == "pandas" else []
    counts = index.dtype.kind == "i" and (np.abs(np.diff(index)) == 1).all()
    return counts and set(_as_text(index)).isdisjoint(_as_text(names))


def _as_text(names: Iterable) -> list[str]:
    """Return the names as text, since a file or a join can turn 1 into "1" or 1.0."""
    return [str(int(it) if isinstance(it, float) and it.is_integer() else it) for it in names]


def _quoted(answer: Any) -> str:
    return f"Index {answer.index.tolist()}, labels {plain(answer)}."
