"""An oracle that asks people on a web page."""

import sys
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skactive._input.oracle import StopLabeling, check_sample_id
from skactive._page.desk import Desk
from skactive._page.job import Field, Job, Refusal, message_card
from skactive._page.views import Site
from skactive._record.identity import read_ids
from skactive._record.record import Record
from skactive._record.request import BuiltInOracle, Request, labels_for, request_in_memory
from skactive._record.store_file import Entry
from skactive.oracles._display import as_lines, call_display, read_choices, rows_with_ids

# Long enough for every open page to hear that the program has ended.
_FAREWELL_SECONDS = 1.2
_WAITING = message_card(
    "busy", "Waiting for the program", "If it has more questions, they appear here."
)
_FINISHED = message_card(
    "done", "No more questions", "The program has your answers. If it asks again, rows appear here."
)


class BrowserOracle(BuiltInOracle):
    """Ask people for labels on a web page, from a script or a notebook.

    The first call starts a server, prints its link and opens it. Several people can share the
    link. The page's button "Stop" raises :class:`~skactive.StopLabeling`. Inside a
    :class:`LabelStore`, each answer is on disk under its labeler's name before the page moves on,
    and earlier answers can be changed too. It needs the extra ``app``. See :ref:`page`.

    Parameters
    ----------
    classes : array-like
        The possible answers in the order of their keys, all strings or all numbers. To strings,
        people can add more.
    display : callable, default=None
        ``display(row)`` returns what to show for a row: a string, or a dict of named values. It
        is called as for :class:`ConsoleOracle`.
    host : str, default="127.0.0.1"
        The address to listen on. "0.0.0.0" lets other machines in.
    port : int, default=None
        None is 8765, or any free port if that is taken.
    open_browser : bool, default=True
        With False, the link is only printed.
    """

    def __init__(
        self,
        classes: Any,
        *,
        display: Callable | None = None,
        host: str = "127.0.0.1",
        port: int | None = None,
        open_browser: bool = True,
    ) -> None:
        self.classes = sorted(read_choices(classes, display), key=list(classes).index)
        self.display = display
        self.host, self.port, self.open_browser = host, port, open_browser
        self._page: _Page | None = None
        self._starting = threading.Lock()

    @property
    def url(self) -> str:
        """The page's link. Reading it starts the server."""
        return self._started().server.url

    def close(self) -> None:
        """Stop the server, as the end of the program does. A later call starts another."""
        if self._page is not None:
            self._close_page()
            self._page = None

    def __call__(self, X: Any, sample_id: Any = None) -> list:
        request = request_in_memory(X, sample_id)
        try:
            return labels_for(self, request)
        except StopLabeling as stop:
            # Rows that were put off become skips, or the answers after them would be lost.
            given = {at: answer.label for at, answer in request.record.answers.items()}
            stop.labels = [given.get(at) for at in range(max(given, default=-1) + 1)]
            raise

    def _answer(self, request: Request) -> None:
        check_sample_id(request.ids, request.rows, self.display, "fit")
        if request.is_vote:
            request = replace(request, record=_Votes(request), keys=list(range(len(request.keys))))
        self._started().ask(request, self.display)

    def _ended(self, error: BaseException | None) -> None:
        # In a search on threads, one fit may end while another is asking.
        if self._page is not None and not self._page.asking.locked():
            self._page.job.end(error)

    def _started(self) -> "_Page":
        with self._starting:
            if self._page is None:
                self._page = _Page(self.classes, self.host, self.port)
                self._close_page = weakref.finalize(self, self._page.close)
                print(f"Label at {self._page.server.url}", flush=True)
                if self.open_browser:
                    self._page.server.open_browser()
            return self._page

    def __reduce__(self) -> tuple:
        # A copy, such as the one in a saved model, has no server and carries no rows.
        settings = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return type(self), (self.classes,), settings

    def __repr__(self) -> str:
        return f"BrowserOracle({self.classes!r})"


class _Votes(Record):
    """The page's record as a member of a panel, in which it cannot see the others' votes.

    Each of its own goes to the panel's record first, so it is saved before the page moves on.
    """

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request

    def replay(self, entry: Entry) -> None:
        request, at = self._request, entry.sample_id
        if entry.event in ("answer", "correction"):
            request.only([at]).keep([entry.label])
        elif entry.event == "removal":
            request.record.refuse({request.keys[at]: self.answers[at].label}, request.author)
        super().replay(entry)


class _Page(Site):
    """One oracle's server. It shows the record of the latest request, and serves one at a time."""

    def __init__(self, classes: list, host: str, port: int | None) -> None:
        try:
            from skactive._page.server import Server
        except ModuleNotFoundError as error:
            message = 'BrowserOracle needs an extra: pip install "skactive[app]"'
            raise ImportError(message) from error
        self.asking = threading.Lock()
        self._error_before = getattr(sys, "last_value", None)
        self.job = _ProgramJob(Record(), classes)
        self.open(self.job.desk)
        self.server = Server(self, host, port)

    def ask(self, request: Request, display: Callable | None) -> None:
        with self.asking:
            if request.record is not self.job.record:
                with_added = dict.fromkeys([*self.job.given_classes, *self.job.record.classes])
                self.job = _ProgramJob(request.record, list(with_added))
                self.open(self.job.desk)
            self.job.ask(request, display)

    def close(self) -> None:
        error = getattr(sys, "last_value", None)  # at exit, the exception that has caused it
        self.job.close(None if error is self._error_before else error)
        if self.job.desk.last_visit > time.monotonic() - 2 * _FAREWELL_SECONDS:
            time.sleep(_FAREWELL_SECONDS)
        self.server.close()


class _ProgramJob(Job):
    """The requests that go to one record. `ids` holds the rows that they have brought so far."""

    can_rename_classes = False
    ids: dict[Any, list[Field]]
    fingerprints: dict

    def __init__(self, record: Record, classes: list) -> None:
        self.record, self.ids, self.given_classes = record, {}, classes
        self.can_add_classes = isinstance(classes[0], str)
        self._allowed: list | None = None
        self.fingerprints = {}
        self.desk = Desk(self)
        self._asked: list = []  # the rows that the program is waiting for
        self._run: int | None = None  # the run whose earlier rows have been taken
        self._rest, self._is_closed = _WAITING, False

    def classes(self) -> list:
        """A class that the learner does not list would end its fit."""
        return [it for it in super().classes() if self._allowed is None or it in self._allowed]

    def ask(self, request: Request, display: Callable | None) -> None:
        shown = self._with_earlier_rows(request)
        fields = [_fields(row, row_id, display) for row, row_id in rows_with_ids(shown, display)]
        if self.record.is_store:
            marks = self.record.fingerprints(shown.rows, shown.keys)
            self.fingerprints |= zip(shown.keys, marks, strict=True)
        self.ids |= zip(shown.keys, fields, strict=True)
        with self.desk.changed:
            self._asked, self._run, self._rest = request.keys, request.author.run, _WAITING
            self._allowed = None if request.classes is None else request.classes.tolist()
            self.can_add_classes = self._allowed is None and isinstance(self.given_classes[0], str)
            try:
                is_complete = self.desk.ask(request.keys, request.author, self._is_asking)
            except BaseException as error:
                self.end(error)
                raise
            finally:
                self._asked = []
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

    def end(self, error: BaseException | None) -> None:
        """Say that the fit or audit that was asking has ended, and how."""
        if error is None or isinstance(error, StopLabeling):
            self._rest = _FINISHED
        else:
            how = "was interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            cause = f"{type(error).__name__}. {self._kept()}"
            self._rest = message_card("warning", f"The program {how}", cause)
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

    def is_final(self, row_id: Any) -> bool:
        return self._is_closed or not (self.record.is_store or row_id in self._asked)

    def status(self) -> dict[str, Any]:
        offers = ["stop"] if self._asked and self._is_asking() else []
        status: dict[str, Any] = {"title": "Labeling", "stage": "asking", "rest": self._rest}
        return status | {"isClosed": self._is_closed, "offers": offers}

    def act(self, action: str, value: Any) -> None:
        if action != "stop":
            raise Refusal("That is for the program to decide.")
        self.end(None)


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
