"""The one asking loop, for fits, audits, scorers and the label store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skactive._labels.oracle import StopLabeling, call_oracle
from skactive._run.job import Job
from skactive._utils.rows import NO_ROWS, Rows

Answer = Callable[[np.ndarray], Any]
Record = Callable[[np.ndarray, Any], None]
UNANSWERED = ...


def answerer(oracle: Callable | None, X: Rows, ids: Any, hidden: Any = None) -> Answer:
    """From positions to their labels: the oracle's or, in a simulation, the `hidden` ones."""
    return hidden.__getitem__ if oracle is None else partial(call_oracle, oracle, X, ids=ids)


def ask(
    answer: Answer, batches: Iterable[np.ndarray], record: Record, each: Record | None = None
) -> None:
    """Fetch each batch's labels and `record` them, also the first few of one that is cut short.

    `each` gets the labels that an oracle yields as they come, before their number is known.
    """
    for positions in batches:
        given: list = []
        try:
            labels = answer(positions)
            if isinstance(labels, Iterator):
                # One too many is enough to refuse it, and an endless one must not hang the run.
                for at, label in enumerate(islice(labels, len(positions) + 1)):
                    given.append(label)
                    if each is not None and at < len(positions):
                        each(positions[at : at + 1], [label])
                labels = given
        except BaseException as error:
            if isinstance(error, StopLabeling):
                given = max(given, list(error.labels), key=len)
            given = vars(error).pop("_answers", given)
            _record_usable(record, positions[: len(given)], given, is_partial=True)
            raise
        _record_usable(record, positions, labels)


def attach(error: BaseException, labels: list) -> None:
    """Hand `ask` the labels of a batch that `error` ends, with `UNANSWERED` for the other rows."""
    vars(error)["_answers"] = labels


def _record_usable(
    record: Record, positions: np.ndarray, labels: Any, *, is_partial: bool = False
) -> None:
    if is_partial and len(labels) == len(positions):
        positions = positions[[label is not UNANSWERED for label in labels]]
        labels = [label for label in labels if label is not UNANSWERED]
    try:
        record(positions, labels)
    except ValueError as error:
        # One misspelt class says nothing against the batch's other answers.
        if usable := vars(error).pop("_usable", None):
            record(*usable)
            error.add_note(f"Of these, the {len(usable[0])} valid answers were then recorded.")
        raise


def drive(job: Job, answer: Answer, *, verbose: bool) -> StopLabeling | None:
    """Answer the job's questions until it is done, or return what the oracle stopped it with."""
    # Even a disabled bar takes long to make, beside a small chunk of a stream.
    bar = tqdm(total=len(job.pool), desc="rows seen", unit="row") if verbose else None

    def tell(positions: np.ndarray, labels: Any) -> None:
        job.tell(positions, labels)
        if bar is not None:
            bar.set_postfix({"labels asked": len(job.asked)}, refresh=False)
            bar.update(job.strategy.rows_seen - bar.n)

    with nullcontext() if bar is None else bar, job.ledger.sitting.in_progress():
        try:
            ask(answer, takewhile(len, (job.ask() for _ in count())), tell)
        except StopLabeling as stop:
            return stop
        if bar is not None:
            tell(NO_ROWS, [])  # the rows after the last question were seen too
    return None
