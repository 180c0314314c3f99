"""Putting questions to an oracle. Fits, audits, scorers, stores and panels all ask through here."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import filterfalse, islice, takewhile
from typing import Any

import numpy as np

from skactive._input.oracle import (
    PENDING,
    AnswersPending,
    StopLabeling,
    answer_column,
    call_oracle,
    check_sample_id,
    user_call,
)
from skactive._input.tags import holds_tags, read_tags
from skactive._record.claims import NO_LIMITS, Limits, claim
from skactive._record.record import NOBODY, Author, Record
from skactive._utils.labels import plain, read_label
from skactive._utils.rows import Rows, as_rows, n_rows, take

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Request:
    """Some rows to label, why they are wanted, and where their answers are to be recorded.

    The rows are those at `positions` in `pool`, which `pool_ids` name for the oracle, if anything
    does. The record knows them by their `keys`. `progress` is what an audit can say of its course,
    such as "questions_left". With `is_vote`, the answers are one person's say, and settle nothing.
    With `has_tags`, each answer is a collection of tags. If it is None, the first answers tell.
    `classes` are the only ones allowed, if any were declared. Without `has_content`, the rows only
    stand for their ids.
    """

    pool: Rows
    pool_ids: np.ndarray | None
    positions: np.ndarray
    record: Record
    keys: list
    author: Author = NOBODY
    progress: Mapping[str, Any] = field(default_factory=dict)
    is_vote: bool = False
    has_tags: bool | None = False
    limits: Limits = NO_LIMITS
    classes: np.ndarray | None = None
    has_content: bool = True

    @property
    def rows(self) -> Rows:
        return take(self.pool, self.positions)

    @property
    def ids(self) -> np.ndarray | None:
        return None if self.pool_ids is None else self.pool_ids[self.positions]

    def only(self, offsets: Any) -> "Request":
        """Return the request for some of these rows."""
        keys = [self.keys[offset] for offset in offsets]
        return replace(self, positions=self.positions[list(offsets)], keys=keys)

    def by(self, labeler: str | None) -> "Request":
        return replace(self, author=self.author.named(labeler))

    def keep(self, answer: Any) -> None:
        """Record an answer with a label for each row. A bad label does not lose the others."""
        try:
            labels, refusals = self._read(answer)
            late = [key for key, label in labels.items() if label is PENDING]
            labels = {key: label for key, label in labels.items() if label is not PENDING}
            marks = self.record.fingerprints(self.rows, self.keys) if self.has_content else []
            prints = dict(zip(self.keys, marks, strict=False))
            if self.is_vote:
                self.record.vote(labels, self.author)
            else:
                self.record.save(labels, self.author, prints, is_new=True)
            if late:  # They are out with no run, so every run leaves them alone.
                author = self.author._replace(run=None)
                self.record.hand_out({key: prints.get(key) for key in late}, author)
        except BaseException as error:
            error.add_note(f"Not stored: {self._names()}, labels {plain(answer)}")
            raise
        if refusals:
            refusals[0].add_note(
                f"{len(labels)} usable answers were kept: {self._names()}, labels {plain(answer)}"
            )
            raise refusals[0]

    def expects_tags(self, answer: Any) -> bool:
        """Return whether this answer, with an entry for each row, is to be read as tags."""
        if self.has_tags is not None:
            return self.has_tags
        with self.record.lock:
            has_tags = self.record.has_tags
        return holds_tags(answer) if has_tags is None else has_tags

    def _read(self, answer: Any) -> tuple[dict, list[ValueError]]:
        labels, refusals, has_fraction = {}, [], False
        has_tags = self.expects_tags(answer)
        read = read_tags if has_tags else read_label
        column = answer_column(answer, len(self.keys), has_tags)
        if column.dtype.kind in "biuU":  # it can hold nothing but classes
            return dict(zip(self.keys, column.tolist(), strict=True)), []
        said = column.tolist() if column.dtype.kind == "f" else column
        for key, position, label in zip(self.keys, self.positions.tolist(), said, strict=True):
            try:
                where = f"for {row_name(position, self.pool_ids)}"
                labels[key] = label if label is PENDING else read(label, where)
            except ValueError as error:
                refusals.append(error)
                has_fraction |= isinstance(label, float)
        # Beside a value such as 0.2, even a 1.0 is more likely a probability than a class. A
        # store keeps it all the same, since it can be corrected there.
        is_lost = has_fraction and not (self.record.is_store or self.is_vote)
        return {} if is_lost else labels, refusals

    def _names(self) -> str:
        ids = self.ids
        return f"positions {plain(self.positions)}" if ids is None else f"ids {plain(ids)}"


def row_name(position: int, ids: np.ndarray | None) -> str:
    return f"row {position}" if ids is None else f"id {ids[position : position + 1].tolist()[0]!r}"


class BuiltInOracle(ABC):
    """An oracle that takes a whole `Request`, and records each answer as soon as it has it."""

    _one_at_a_time = False  # whether to leave the batch's later rows to others who share the store
    _gives_tags = False  # whether it can answer with several tags for a row
    _is_model = False  # whether its answers are a model's, and not a person's
    _labeler: str | None = None  # the name under which they are recorded

    def __call__(self, X: Any, sample_id: Any = None) -> list:
        """Ask about each row of X, and return a list of the answers, with None for a skip.

        ``X`` and ``sample_id`` are as for a learner's ``fit``.
        """
        request = request_in_memory(X, sample_id)
        return labels_for(self, replace(request, has_tags=None) if self._gives_tags else request)

    @abstractmethod
    def _answer(self, request: Request) -> None:
        """Return once every row has its answer in the record, or raise."""

    def _ended(self, error: BaseException | None) -> None:  # noqa: B027
        """Hear that the fit or audit that was asking has ended, and with which error, if any."""


def is_built_in(oracle: Any) -> bool:
    """Return whether an oracle takes requests. A subclass that overrides `__call__` is called."""
    if not isinstance(oracle, BuiltInOracle):
        return False
    owners = (vars(kind) for kind in type(oracle).__mro__)
    return next("_answer" in own for own in owners if "_answer" in own or "__call__" in own)


class Store(BuiltInOracle):
    """What the layers below `oracles` know of a label store."""

    _record: Record
    oracle: Callable | None
    on_changed_row: str
    max_queries: int | None


@contextmanager
def announcing_the_end(oracle: Any) -> Iterator[None]:
    """Tell a built-in oracle, also one inside a store, how the block has ended."""
    failure = None
    try:
        yield
    except BaseException as error:
        failure = error
        raise
    finally:
        if isinstance(oracle, BuiltInOracle):
            oracle._ended(failure)


def complete(oracle: Callable | None, request: Request) -> None:
    """Get an answer for each row that has none, from the oracle or from whoever is at it now."""
    record, author = request.record, request.author
    offsets: dict[Any, int] = {}
    for offset, key in enumerate(request.keys):
        offsets.setdefault(key, offset)
    most = 1 if getattr(oracle, "_one_at_a_time", False) and record.is_store else len(offsets)
    record.refresh()
    while unanswered := [key for key in offsets if not record.answer_for(key, author)]:
        if not (new := list(filterfalse(record.is_pending, unanswered))):
            raise AnswersPending(
                f"The answers for {len(unanswered)} rows are pending. Give them to the label store "
                "with update(), or else pass them in y, and run this again."
            )
        if oracle is None:
            raise ValueError(
                f"The label store {record.path} has no label for id {new[0]!r}, and no oracle "
                "to ask."
            )
        is_private = record.path is None
        turn = nullcontext(new) if is_private else claim(record, new, most, request.limits, author)
        with turn as mine:
            if mine := list(filterfalse(record.is_pending, mine)):
                ask(oracle, request.only([offsets[key] for key in mine]))
            else:
                time.sleep(_POLL_SECONDS)


def request_in_memory(X: Any, sample_id: Any) -> Request:
    """Return the request for a direct call of a built-in oracle, whose answers only it keeps."""
    X = as_rows(X)
    ids = check_sample_id(sample_id, X, None, "fit")
    return Request(X, ids, np.arange(n_rows(X)), Record(), list(range(n_rows(X))))


def labels_for(oracle: Callable | None, request: Request) -> list:
    """Serve a direct call of a built-in oracle: return the label of each row of the request."""
    answers = request.record.answers
    try:
        if request.record.is_store:
            complete(oracle, request)
        else:
            oracle._answer(request)  # type: ignore[union-attr]
    except AnswersPending:
        is_pending = request.record.is_pending
        return [PENDING if is_pending(key) else answers[key].label for key in request.keys]
    except StopLabeling as stop:
        given_first = takewhile(
            lambda key: request.record.answer_for(key, request.author), request.keys
        )
        stop.labels = [answers[key].label for key in given_first]
        raise
    except BaseException as error:
        given = {at: answers[key].label for at, key in enumerate(request.keys) if key in answers}
        if given and not request.record.is_store:
            error.add_note(f"The batch's rows {list(given)} have the labels {list(given.values())}")
        raise
    return [answers[key].label for key in request.keys]


def ask(oracle: Any, request: Request) -> None:
    """Put the request to the oracle, and record its answers, also those before an exception."""
    if is_built_in(oracle):
        return oracle._answer(request)
    outer = getattr(user_call, "progress", {})
    user_call.progress = request.progress or outer
    yielded: list = []
    try:
        answer = call_oracle(oracle, request.pool, request.positions, request.pool_ids)
        if isinstance(answer, Iterator):
            _keep_as_they_come(answer, request, yielded)
        else:
            request.keep(answer)
    except StopLabeling as stop:
        carried = list(stop.labels)
        offsets = range(len(yielded), min(len(carried), len(request.keys)))
        if len(carried) > len(yielded):
            request.only(offsets).keep(carried[len(yielded) :])
        raise
    finally:
        user_call.progress = outer


def _keep_as_they_come(labels: Iterator, request: Request, yielded: list) -> None:
    n_rows = len(request.keys)
    # One too many is enough to refuse them, and an endless generator must not hang the run.
    for offset, label in enumerate(islice(labels, n_rows + 1)):
        yielded.append(label)
        if offset < n_rows:
            request.only([offset]).keep([label])
    has_tags = request.expects_tags(yielded)
    try:
        answer_column(yielded, n_rows, has_tags)
    except ValueError as error:
        # Any of the labels that were saved as they came may be another row's.
        read = read_tags if has_tags else read_label
        said = zip(request.keys, yielded, strict=False)
        saved = {key: read(label, "") for key, label in said if label is not PENDING}
        request.record.refuse(saved, request.author)
        error.add_note(f"Set aside, as no answers: {request._names()}, labels {plain(yielded)}")
        raise
