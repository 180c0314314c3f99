"""The contract with the user's labeling function."""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skactive._input.alignment import check_same_order, in_order
from skactive._input.tags import tag_column
from skactive._utils.labels import as_column
from skactive._utils.rows import Rows, n_rows, take_copy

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
    *args
        As for any exception.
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
