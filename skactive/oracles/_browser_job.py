"""The job behind `BrowserOracle`: a program's requests, as the page shows them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skactive._input.oracle import StopLabeling
from skactive._page.desk import Desk
from skactive._page.job import Field, Job, Refusal, message_card
from skactive._record.identity import read_ids
from skactive._record.record import Record
from skactive._record.request import Request
from skactive.oracles._display import as_lines, call_display, rows_with_ids

_WAITING = message_card(
    "busy", "Waiting for the program", "If it has more questions, they appear here."
)
_STOPPED = message_card(
    "paused", "Stopped", "The program has your answers. If it asks again, the rows appear here."
)
_FINISHED = message_card(
    "done",
    "No more questions",
    "The program has what it asked for. If it asks again, the rows appear here.",
)


class ProgramJob(Job):
    """The requests that go to one record. `ids` holds the rows that they have brought so far."""

    can_rename_classes = False
    ids: dict[Any, list[Field]]

    def __init__(self, record: Record | None, classes: list) -> None:
        self.record, self.ids, self.given_classes = record or Record(), {}, classes
        self.can_add_classes = isinstance(classes[0], str)
        self._allowed: list | None = None
        self._fingerprints: dict[Any, str | None] = {}
        self.desk = Desk(self)
        self._request: Request | None = None
        self._run: int | None = None  # the run whose earlier rows have been taken
        self._rest, self._is_closed = _WAITING, False

    def offered_classes(self) -> list:
        """Return the program's classes, and those that people have added."""
        return list(dict.fromkeys([*self.given_classes, *self.record.classes]))

    def classes(self) -> list:
        """A class that the learner does not list would end its fit."""
        return [
            each for each in super().classes() if self._allowed is None or each in self._allowed
        ]

    def ask(self, request: Request, display: Callable | None) -> None:
        self._take_rows(self._with_earlier_rows(request), display)
        with self.desk.changed:
            self._request, self._run, self._rest = request, request.author.run, _WAITING
            self._allowed = None if request.classes is None else request.classes.tolist()
            self.can_add_classes = self._allowed is None and isinstance(self.given_classes[0], str)
            try:
                is_complete = self.desk.ask(request.keys, request.author, self._is_asking)
            except BaseException as error:
                self.end(error)
                raise
            finally:
                self._request = None
        if not is_complete:
            raise StopLabeling("Stopped on the labeling page.")

    def _is_asking(self) -> bool:
        return self._rest is _WAITING and not self._is_closed

    def _with_earlier_rows(self, request: Request) -> Request:
        """Add the rows of this pool that the store has answers for, so the history shows them."""
        if not self.record.is_store or request.pool_ids is None or request.author.run == self._run:
            return request
        with self.record.lock:
            wanted = self.record.answers.keys() - self.ids.keys()
        places = {key: at for at, key in enumerate(read_ids(request.pool_ids)) if key in wanted}
        places |= zip(request.keys, request.positions.tolist(), strict=True)
        return replace(request, positions=np.array(list(places.values())), keys=list(places))

    def _take_rows(self, request: Request, display: Callable | None) -> None:
        fields = [_fields(row, row_id, display) for row, row_id in rows_with_ids(request, display)]
        if self.record.is_store:
            marks = self.record.fingerprints(request.rows, request.keys)
            self._fingerprints |= zip(request.keys, marks, strict=True)
        self.ids |= zip(request.keys, fields, strict=True)

    def end(self, error: BaseException | None) -> None:
        """Say that the fit or audit that was asking has ended, and how."""
        if isinstance(error, StopLabeling) or (error is None and self._rest is _STOPPED):
            self._rest = _STOPPED
        elif isinstance(error, KeyboardInterrupt):
            self._rest = message_card("warning", "The program was interrupted", self._kept())
        elif error is not None:
            cause = f"{type(error).__name__}. {self._kept()}"
            self._rest = message_card("warning", "The program failed", cause)
        else:
            self._rest = _FINISHED
        self.desk.call_in()

    def close(self, error: BaseException | None) -> None:
        """Python does not tell how a program exits, so nothing here may claim that it succeeded."""
        if error is not None:
            self.end(error)
        if self._rest["mark"] != "warning":
            text = self._kept(), "You can close this tab."
            self._rest = message_card("paused", "The program has ended", *text)
        self._is_closed = True
        self.desk.call_in()

    def _kept(self) -> str:
        if self.record.is_store:
            return "Your answers are saved."
        return "It had no label store, so your answers are kept only if the program saved them."

    def show(self, row_id: Any) -> list[Field]:
        return self.ids[row_id]

    def fingerprint(self, row_id: Any) -> str | None:
        return self._fingerprints.get(row_id)

    def is_final(self, row_id: Any) -> bool:
        is_asked = self._request is not None and row_id in self._request.keys
        return self._is_closed or not (self.record.is_store or is_asked)

    def status(self) -> dict[str, Any]:
        request = self._request if self._is_asking() else None
        status: dict[str, Any] = {"title": "Labeling", "stage": "asking", "rest": self._rest}
        status |= {"isClosed": self._is_closed, "offers": ["stop"] if request else []}
        if request is None or request.progress.get("questions_left") is None:
            return status
        answers = self.record.answers
        n_answered = sum(bool(self.record.answer_for(key)) for key in request.keys)
        check = {
            "heading": "Checking the result",
            "done": sum(answer.run == request.author.run for answer in answers.values()),
            "left": max(request.progress["questions_left"], len(request.keys)) - n_answered,
        }
        return status | {"stage": "checking", "check": check}

    def act(self, action: str, value: Any) -> None:
        if action != "stop":
            raise Refusal("That is for the program to decide.")
        self.end(StopLabeling())


def _fields(row: Any, row_id: Any, display: Callable | None) -> list[Field]:
    if display is not None:
        row = call_display(display, row, row_id)
        if row is None:
            raise TypeError("display must return what the page is to show; it returned None.")
    if hasattr(row, "items"):
        fields = [Field(str(name), str(value)) for name, value in row.items()]
    else:
        fields = [Field("", row if isinstance(row, str) else "\n".join(as_lines(row)))]
    return fields if row_id is None else [Field("id", str(row_id)), *fields]
