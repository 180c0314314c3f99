"""An oracle that asks people on a web page."""

import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from skactive._input.oracle import StopLabeling, check_sample_id
from skactive._page.site import Site
from skactive._record.request import BuiltInOracle, Request, labels_for, request_in_memory
from skactive.oracles._browser_job import ProgramJob
from skactive.oracles._display import read_choices

# Long enough for every open page to hear that the program has ended.
_FAREWELL_SECONDS = 1.2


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


class _Page(Site):
    """One oracle's server. It shows the record of the latest request, and serves one at a time."""

    def __init__(self, classes: list, host: str, port: int | None) -> None:
        try:
            from skactive._page.server import Server
        except ModuleNotFoundError as error:
            raise ImportError(
                'BrowserOracle needs an extra: pip install "skactive[app]"'
            ) from error
        self.asking = threading.Lock()
        self._error_before = _uncaught_error()
        self.job = ProgramJob(None, classes)
        self.open(self.job.desk)
        self.server = Server(self, host, port)

    def ask(self, request: Request, display: Callable | None) -> None:
        with self.asking:
            if request.record is not self.job.record:
                self.job = ProgramJob(request.record, self.job.offered_classes())
                self.open(self.job.desk)
            self.job.ask(request, display)

    def close(self) -> None:
        error = _uncaught_error()
        self.job.close(None if error is self._error_before else error)
        if self.job.desk.last_visit > time.monotonic() - 2 * _FAREWELL_SECONDS:
            time.sleep(_FAREWELL_SECONDS)
        self.server.close()


def _uncaught_error() -> BaseException | None:
    """Return the exception that the interpreter last printed: at exit, the one that caused it."""
    return getattr(sys, "last_value", None)
