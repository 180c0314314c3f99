"""An oracle that asks people on a web page."""

import threading
import time
import weakref
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from skactive._labels.inputs import read_classes
from skactive._labels.oracle import StopLabeling, check_sample_id, sample_id_parameter
from skactive._page.desk import Answer, Desk, Field, Job, Refusal
from skactive._utils.rows import as_rows, n_rows
from skactive.audit import questions_left
from skactive.oracles._display import describe, each_row

# Long enough for every open page to hear that the program has ended.
_FAREWELL_SECONDS = 1.2


class BrowserOracle:
    """Ask people for labels on a web page, from a script or a notebook.

    The first call starts a server, prints its link and opens it. Several people can share the
    link. The page's button "Stop" raises :class:`~skactive.StopLabeling`. Inside a
    :class:`LabelStore`, each answer is on disk under its labeler's name before the page moves on,
    and answers to earlier batches can be changed too. It needs the extra ``app``. See :ref:`page`.

    Parameters
    ----------
    classes : array-like
        The possible answers, all strings or all numbers. To strings, people can add more.
    display : callable, default=None
        ``display(row)`` returns what to show for a row: a string, or a dict of named values. It
        is called as for :class:`ConsoleOracle`.
    host : str, default="127.0.0.1"
        The address to listen on. "0.0.0.0" lets other machines in.
    port : int, default=None
        None is 8765, or any free port if that is taken.
    open_browser : bool, default=True
        With False, the link is only printed.

    Examples
    --------
    >>> from skactive.oracles import BrowserOracle
    >>> oracle = BrowserOracle(["ham", "spam"])
    >>> oracle(["You have won!"])  # doctest: +SKIP
    Label at http://127.0.0.1:8765/?token=...
    ['spam']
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
        known = read_classes(classes, None)
        if known is None:
            raise ValueError("classes must list the possible answers; got None.")
        if display is not None and not callable(display):
            raise TypeError(f"display must be callable or None; got {type(display).__name__}.")
        self.classes, self.display = known.tolist(), display
        self.host, self.port, self.open_browser = host, port, open_browser
        self._job: _Batches | None = None
        self._starting = threading.Lock()

    @property
    def url(self) -> str:
        """The page's link. Reading it starts the server."""
        return self._started().server.url

    def close(self) -> None:
        """Stop the server, as the end of the program does. A later call starts another."""
        if self._job is not None:
            self._close_job()
            self._job = None

    def __call__(self, X: Any, sample_id: Any = None) -> list:
        """Show the rows, and return once all are answered.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_samples rows
        sample_id : array-like of shape (n_samples,), default=None
            Shown with each row.

        Returns
        -------
        labels : list of length n_samples
            None for a skipped row.
        """
        return self._ask(X, sample_id, None)

    def _behind(self, store: Any) -> Callable:
        """This oracle as `store` asks it: the page writes each answer there."""
        if type(self).__call__ is not BrowserOracle.__call__:  # a subclass must not be gone around
            return self
        return lambda X, sample_id: self._ask(X, sample_id, store)

    def _ask(self, X: Any, sample_id: Any, store: Any) -> list:
        X = as_rows(X)
        ids = check_sample_id(sample_id, X, self.display, "fit")
        ids = [None] * n_rows(X) if ids is None else ids.tolist()
        rows = [
            _Row(self._fields(row, each), each, store)
            for row, each in zip(each_row(X), ids, strict=True)
        ]
        return self._started().ask(rows)

    def _fields(self, row: Any, row_id: Any) -> list[Field]:
        if self.display is not None:
            extra = {"sample_id": row_id} if sample_id_parameter(self.display) else {}
            if (row := self.display(row, **extra)) is None:
                raise TypeError("display must return what the page is to show; it returned None.")
        if hasattr(row, "items"):
            fields = [Field(str(name), str(value)) for name, value in row.items()]
        else:
            fields = [Field("", row if isinstance(row, str) else "\n".join(describe(row)))]
        return fields if row_id is None else [Field("id", str(row_id)), *fields]

    def _started(self) -> "_Batches":
        with self._starting:
            if self._job is None:
                self._job = _Batches(self.classes, self.host, self.port)
                self._close_job = weakref.finalize(self, self._job.close)
                print(f"Label at {self._job.server.url}", flush=True)
                if self.open_browser:
                    self._job.server.open_browser()
            return self._job

    def __reduce__(self) -> tuple:
        # A copy, such as the one in a saved model, has no server and carries no rows.
        settings = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return type(self), (self.classes,), settings

    def __repr__(self) -> str:
        return f"BrowserOracle({self.classes!r})"


class _Row(NamedTuple):
    fields: list[Field]
    sample_id: Any
    store: Any


class _Batches(Job):
    """The calls of one oracle, one at a time."""

    def __init__(self, classes: list, host: str, port: int | None) -> None:
        try:
            from skactive._page.server import Server
        except ModuleNotFoundError as error:
            raise ImportError(
                'BrowserOracle needs an extra: pip install "skactive[app]"'
            ) from error
        self._values = {str(each): each for each in classes}
        self._takes_new_classes = isinstance(classes[0], str)
        self._rows: dict[str, _Row] = {}
        self._unreturned: list[str] = []
        self._numbers, self._calling = count(), threading.Lock()
        self._stage = "asking"
        self._left: int | None = None
        self.desk = Desk(self, self._values)
        self.server = Server(self.desk, host, port)

    def ask(self, rows: list[_Row]) -> list:
        desk = self.desk
        with self._calling, desk.changed:
            keys = self._unreturned = [self._key(row) for row in rows]
            self._left = questions_left()
            self._stage = "asking" if self._left is None else "checking"
            desk.offer(keys)
            try:
                while desk.unanswered() and self._stage not in ("paused", "closed"):
                    desk.changed.wait(timeout=0.5)  # Windows delivers Ctrl-C only between waits
            except BaseException as error:
                self._pause()
                error.add_note(f"The answers to this batch, None for a gap: {self._labels(keys)}")
                raise
            labels, self._unreturned = self._labels(keys), []
            desk.final |= {key for key in keys if self._rows[key].store is None}
            if unanswered := [key for key in keys if key not in desk.answers]:
                # A store has every answer. Without one, gaps become skips to keep what follows.
                given = [at + 1 for at, key in enumerate(keys) if key not in unanswered]
                n_kept = max(given, default=0) if rows[0].store is None else 0
                raise StopLabeling("Stopped on the labeling page.", labels=labels[:n_kept])
            return labels

    def _key(self, row: _Row) -> str:
        """A new key, unless the desk has this question already, or an answer that went nowhere."""
        earlier = self._unreturned if row.store is None else self.desk.unanswered()
        for key in earlier:
            if self._rows[key] == row:
                earlier.remove(key)
                return key
        key = str(next(self._numbers))
        self._rows[key] = row
        return key

    def _labels(self, keys: list[str]) -> list:
        answers = self.desk.answers
        return [self._value(answers[key]) if key in answers else None for key in keys]

    def _value(self, answer: Answer) -> Any:
        return None if answer.label is None else self._values.get(answer.label, answer.label)

    def _pause(self) -> None:
        self._stage = "paused"
        self.desk.call_in()

    def close(self) -> None:
        self._stage = "closed"
        self.desk.call_in()
        if self.desk.last_visit > time.monotonic() - 2 * _FAREWELL_SECONDS:
            time.sleep(_FAREWELL_SECONDS)
        self.server.close()

    def show(self, key: str) -> list[Field]:
        return self._rows[key].fields

    def save(self, key: str, answer: Answer) -> None:
        if (row := self._rows[key]).store is not None:
            row.store.update({row.sample_id: self._value(answer)}, labeler=answer.labeler)

    def withdraw(self, key: str, labeler: str) -> None:
        if (row := self._rows[key]).store is not None:
            row.store.remove([row.sample_id], labeler=labeler)

    def note(self, **notes: list[str]) -> None:
        if "classes" in notes and not self._takes_new_classes:
            raise Refusal("The classes are numbers that the program has fixed.")

    def status(self) -> dict[str, Any]:
        n_answered = sum(key in self.desk.answers for key in self._unreturned)
        return {
            "title": "Labeling",
            "stage": self._stage,
            "left": self._left and self._left - n_answered,
            "canAddClasses": self._takes_new_classes,
            "canStop": bool(self._unreturned) and self._stage in ("asking", "checking"),
            "isForProgram": True,
        }

    def act(self, action: str, value: Any) -> None:
        if action != "stop":
            raise Refusal("That is for the program to decide.")
        self._pause()
