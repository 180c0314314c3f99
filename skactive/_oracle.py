"""The contract with the user's labeling function."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice
from typing import Any

import numpy as np

from skactive._labels import Labels, plain, read_labels
from skactive._rows import Rows, as_rows, library, n_rows, take

ANSWER = "the oracle's answer"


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


def sample_id_parameter(oracle: Callable) -> inspect.Parameter | None:
    try:
        return inspect.signature(oracle).parameters.get("sample_id")
    except ValueError:  # functions written in C may have no signature
        return None


def check_sample_id(sample_id: Any, X: Rows, oracle: Callable | None, method: str) -> Any:
    """Return the ids as an array. They must fit X, and be there if the oracle needs them."""
    if sample_id is None:
        parameter = None if oracle is None else sample_id_parameter(oracle)
        if parameter is not None and parameter.default is parameter.empty:
            raise ValueError(
                f"The oracle needs sample_id, and {method} got none. Call {method}(X, "
                "sample_id=ids) with one id per row. Through a Pipeline or a search, turn on "
                "sklearn.set_config(enable_metadata_routing=True) and pass sample_id=ids, or "
                "leave it off and pass <step name>__sample_id=ids, which reaches fit only."
            )
        return None
    ids = np.asarray(sample_id, dtype=object if _is_mixed_list(sample_id) else None)
    if ids.shape != (n_rows(X),):
        raise ValueError(
            f"sample_id must hold one id for each of the {n_rows(X)} rows; got shape {ids.shape}."
        )
    return ids


def _is_mixed_list(ids: Any) -> bool:
    return isinstance(ids, list | tuple) and len({type(each) for each in ids}) > 1


def call_oracle(oracle: Callable, X: Rows, positions: np.ndarray, ids: np.ndarray | None) -> Any:
    """Ask for the labels of the rows at `positions`, and return the answer unchecked."""
    X = as_rows(X)
    rows = take(X, positions)
    if isinstance(rows, list):  # other containers were copied just now; the oracle may edit rows
        rows = [copy(row) if isinstance(row, list | dict | np.ndarray) else row for row in rows]
    keys = [] if ids is None else [ids[positions]]
    if library(rows) == "pandas":
        keys.append(rows.index)
    if ids is not None and sample_id_parameter(oracle) is not None:
        return _in_order(oracle(rows, sample_id=ids[positions]), keys)
    return _in_order(oracle(rows), keys)


def _in_order(answer: Any, keys: list) -> Any:
    """Put a pandas answer in the order of the rows, if its index is their ids or index reordered.

    A join or a database query gives such answers, and reading them by position would be wrong.
    """
    if library(answer) != "pandas":
        return answer
    index = answer.index.tolist()
    orders = [key.tolist() for key in keys]
    if index in [*orders, list(range(len(index)))]:
        return answer
    for order in orders:
        if len(order) == len(index) and set(order) == set(index):
            if not answer.index.is_unique:
                raise ValueError(
                    "The oracle's answer is in another order than the rows, and cannot be matched "
                    f"because its index has repeats. Index {index}, labels {plain(answer)}."
                )
            return answer.iloc[answer.index.get_indexer(order)]
    return answer


def relay(
    answer: Callable[[np.ndarray], Any],
    positions: np.ndarray,
    tell: Callable[[np.ndarray, Any], None],
) -> bool:
    """Fetch one batch's labels and `tell` them, also the first few if it is cut short.

    Returns False if the oracle raised StopLabeling.
    """
    given: list = []
    try:
        labels = answer(positions)
        if isinstance(labels, Iterator):
            # One too many is enough to refuse it, and an endless one must not hang the run.
            for label in islice(labels, len(positions) + 1):
                given.append(label)
            labels = given
    except StopLabeling as stop:
        given = given or list(stop.labels)
        tell(positions[: len(given)], given)
        return False
    except BaseException:
        tell(positions[: len(given)], given)
        raise
    tell(positions, labels)
    return True


def read_answer(labels: Any, expected: int, missing_label: Any) -> Labels:
    answers = read_labels(labels, missing_label, origin=ANSWER)
    if len(answers.present) != expected:
        raise ValueError(
            f"Got {len(answers.present)} labels for {expected} rows. The oracle must return "
            "one label per row, with None for a row that it skips."
        )
    return answers
