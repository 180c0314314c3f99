"""`skactive label`: the page, with a start screen unless the options say what the job is."""

import re
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from skactive._page.job import Refusal
from skactive._page.server import Server
from skactive._page.views import Site
from skactive.app._files.data import Data
from skactive.app._files.pictures import SUFFIXES, as_jpeg
from skactive.app._job.file_job import ROLES, FileJob
from skactive.app._job.matching import ChangedRows
from skactive.app._job.project import Project
from skactive.app._job.settings import store_path
from skactive.app._terminal import counted, say

# With any of these, the user has said what the job is.
_DECISIVE = ["classes", "label_column", "find", "suggested_column", "vectors", "estimator"]
_READING = ["header_row", "no_header", "separator", "encoding", "sheet"]
# What the start screen calls the options that messages name.
_ON_SCREEN = {
    "--header-row": "“Column names”",
    "--no-header": "“No column names”",
    "--columns": "“Columns to show”",
    "--tags": "“Several tags”",
    "--find": "“The class to find”",
    "--label-column": "“Labels that you trust”",
    "--id-column": "“Identifies a row”",
    "--suggested-column": "“Labels to check”",
} | {f"--{name}": f"“{name.title()}”" for name in ("separator", "encoding", "sheet", "classes")}
_NAMES_LABELS = re.compile("label|class|categor|tag|topic|intent|decision", re.IGNORECASE)
_ROWS_SHOWN = 5
_LONGEST_CELL = 200
_SAMPLE = "sample-tickets.csv"
_SAMPLE_CLASSES = ["Account", "Billing", "Delivery", "Returns", "Technical"]


def label(options: Namespace) -> None:
    if options.sample:
        options.file, options.classes = Path(_SAMPLE), options.classes or _SAMPLE_CLASSES
        if not options.file.exists():  # It is copied, because its store goes beside it.
            options.file.write_bytes((files("skactive.app") / "sample/tickets.csv").read_bytes())
        say(f"{_SAMPLE} holds made-up tickets, from phrases that a language model wrote.")
    # A request waits this long for the learning thread each time it has touched the disk.
    sys.setswitchinterval(0.0005)
    with (
        closing(FileSite(options)) as site,
        closing(Server(site, options.host, options.port)) as server,
    ):
        say(f"Answers are saved in {store_path(options)}. Ctrl-C ends; the same command resumes.")
        if server.is_shared:
            say("Anyone on this network who has the link can read and label, without encryption.")
        say(f"Open {server.url}")
        if not options.no_browser:
            server.open_browser()
        try:
            while True:
                time.sleep(1)  # Windows lets Ctrl-C interrupt this, but not a wait for a lock.
        except KeyboardInterrupt:
            n_answers = len(site.views.desk.record.answers) if site.is_open else 0
            say(f"{counted(n_answers, 'answer')} saved.")


class FileSite(Site):
    """The site of `skactive label`. `close` ends the job and frees its store."""

    def __init__(self, options: Namespace) -> None:
        self._options, self._starting = options, threading.Lock()
        self._store_lock = FileLock(f"{store_path(options).resolve()}.lock", thread_local=False)
        self._job: FileJob | None = None
        self._changed: ChangedRows | None = None
        if not (store_path(options).exists() or any(getattr(options, it) for it in _DECISIVE)):
            self._data = Data(options)
            return
        try:
            self._open_job(options)
        except ChangedRows as changed:
            say(f"{changed} The page offers the same choice. Nothing is asked until then.")
            self._changed = changed

    def close(self) -> None:
        if self._job is not None:
            self._job.close()
        self._store_lock.release(force=True)

    def preview(self, reading: dict[str, Any] | None = None) -> dict[str, Any]:
        title = {"title": self._options.file.name}
        if self._changed is not None:
            rows = {"count": self._changed.n_rows, "examples": self._changed.examples}
            return title | {"changed": rows}
        if reading is not None and self._job is None:
            with self._starting, _in_plain_words():
                options = Namespace(**vars(self._options) | _reading_options(reading))
                self._data, self._options = Data(options), options
        preview = title | _first_rows(self._data)
        if self._job is not None:
            return preview | self._job.choices() | {"isChange": True}
        given = {name: getattr(self._options, name) for name in ["tags", *_READING]}
        given["id_column"] = self._data.id_column
        return preview | {"given": given, "partlyLabelled": _partly_labelled(self._data)}

    def thumbnail(self, row: int, column: int) -> bytes | None:
        if self._changed is not None or [row, column] not in _first_rows(self._data)["pictures"]:
            return None
        return as_jpeg(self._data.folders[row], self._data.texts.iat[row, column])

    def start(self, choices: dict[str, Any]) -> None:
        with self._starting:
            if self.is_open != (choices.get("is_change") is True):
                return super().start(choices)
            options = Namespace(**vars(self._options) | self._as_options(choices))
            with _in_plain_words():
                self._open_job(options, about=_text(choices.get("about")))

    def _as_options(self, choices: dict[str, Any]) -> dict[str, Any]:
        if self._changed is not None:
            if choices.get("on_changed_row") not in ("keep", "ask"):
                raise Refusal("Say whether the answers are kept, or asked for again.")
            return {"on_changed_row": choices["on_changed_row"]}
        # An empty option clears what the job remembers.
        chosen: dict[str, Any] = {it: _text(choices.get(it)) or "" for it in [*ROLES, "find"]}
        chosen |= {name: _texts(choices.get(name)) for name in ("columns", "classes")}
        chosen["tags"] = choices.get("tags") is True
        if not chosen["columns"]:
            raise Refusal("Choose at least one column to show.")
        if chosen["columns"] == self._data.columns:  # Left as it was, it is no choice.
            del chosen["columns"]
        if self._job is not None:
            del chosen["classes"]
            if self._job.record.answers:
                del chosen["id_column"], chosen["tags"]
        return chosen

    def _open_job(self, options: Namespace, about: str | None = None) -> None:
        """Open the job. One that is open already is replaced, once the options have passed."""
        project = Project(options)
        try:
            self._store_lock.acquire(timeout=0)
        except Timeout as error:
            raise ValueError(
                f"Another `skactive label` has {project.path} open. Use the link that it printed: "
                "several people can share one page."
            ) from error
        except OSError as error:
            raise OSError(
                f"Answers cannot be saved in {project.path.parent}: {error.strerror}. Pass a "
                "--store in another folder."
            ) from error
        if self._job is not None:
            self._job.close()
        project.open_store()
        self._job = FileJob(project, about)
        # The choice for changed rows was about those that the person has seen.
        self._options = Namespace(**vars(options) | {"on_changed_row": None})
        self._data, self._changed = project.data, None
        self.open(self._job.desk)


@contextmanager
def _in_plain_words() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise Refusal(_without_flags(str(error))) from error


def _without_flags(message: str) -> str:
    for flag, name in _ON_SCREEN.items():
        message = message.replace(f"Pass {flag}", f"Set {name}")
        message = message.replace(f"pass {flag}", f"set {name}").replace(flag, name)
    return message


def _first_rows(data: Data) -> dict[str, Any]:
    # A folder's checksums tell pictures apart, and say nothing to a person.
    texts = data.texts.drop(columns="checksum") if data.path.is_dir() else data.texts
    first = texts.iloc[:_ROWS_SHOWN].to_numpy().tolist()
    size = f"{counted(len(texts), 'row')} and {counted(texts.shape[1], 'column')}"
    size = counted(len(texts), "picture") if data.path.is_dir() else size
    return {
        "reading": _without_flags(" ".join([f"It was read as {size}.", *data.table.notes])),
        "isFolder": data.path.is_dir(),
        "columns": list(texts),
        "rows": [[cell[:_LONGEST_CELL] for cell in row] for row in first],
        "pictures": [
            [row, column]
            for row, cells in enumerate(first)
            for column, cell in enumerate(cells)
            if cell.lower().endswith(tuple(SUFFIXES))
        ],
        "shown": data.columns,
    }


def _partly_labelled(data: Data) -> dict[str, Any] | None:
    """Describe a column that someone seems to have begun to fill with labels."""
    found: list[dict[str, Any]] = []
    for name in data.columns if len(data.columns) > 1 else ():
        filled = data.texts[name][data.texts[name] != ""]
        if 0 < len(filled) < len(data.texts) and filled.nunique() <= (len(filled) + 1) // 2:
            is_named_so = bool(_NAMES_LABELS.search(name))
            found.append({"column": name, "filled": len(filled), "isNamedSo": is_named_so})
    return max(found, key=lambda each: each["isNamedSo"], default=None)


def _reading_options(reading: dict[str, Any]) -> dict[str, Any]:
    """Return the options for these choices. The header's row is 0 where there is none."""
    row = reading.get("header_row")
    if not (row is None or (type(row) is int and row >= 0)):
        raise Refusal("The row with the column names must be a whole number.")
    if reading.get("separator") not in (None, ",", ";", "|", "tab"):
        raise Refusal("That is no known separator.")
    named = {name: _text(reading.get(name)) for name in ("separator", "encoding", "sheet")}
    return named | {"header_row": row or None, "no_header": row == 0 or None}


def _text(value: Any) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def _texts(values: Any) -> list[str] | None:
    return list(filter(None, map(_text, values))) or None if isinstance(values, list) else None
