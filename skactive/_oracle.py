"""The contract with the user's labeling function."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skactive._rows import Rows, as_rows, n_rows, take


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
    rows = take(as_rows(X), positions)
    if ids is not None and sample_id_parameter(oracle) is not None:
        return oracle(rows, sample_id=ids[positions])
    return oracle(rows)
