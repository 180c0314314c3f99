"""One call of a search or a cross-validation, and how its fits recognise a row.

They all get rows of one X, so within the search an id or a frame's index names a row even where the
steps of scikit-learn's Pipeline give it other content in each fold.
"""

import pickle
import secrets
import shutil
import tempfile
import warnings
import weakref
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import BaseFileLock, FileLock
from sklearn import get_config

from skactive._record.identity import content_keys
from skactive._record.pool_record import PoolRecord
from skactive._record.record import Record
from skactive._record.request import Store
from skactive._utils.fingerprints import digest, fingerprints
from skactive._utils.labels import Labels
from skactive._utils.rows import NO_ROWS, Rows, as_rows, library

_PREFIX = "skactive-search-"


class Folder:
    """The temporary folder through which the fits of one search share answers, in any process.

    It lasts as long as this object, and no longer for any copy of it in a worker or a pickle.
    """

    def __init__(self) -> None:
        _remove_abandoned_folders()
        self._path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = FileLock(self._path / "lock", thread_local=False)
        lock.acquire()
        weakref.finalize(self, _remove, self._path, lock)
        self.record()

    def record(self) -> Record:
        """Return the shared record. A worker on another machine gets one of its own."""
        return _open(self._path / "answers.db") if self._path.is_dir() else Record()

    @property
    def failure(self) -> str | None:
        """The error of the oracle that has ended the search, if one has."""
        path = self._path / "failure"
        return path.read_text() if path.exists() else None

    def note_failure(self, error: BaseException | None) -> None:
        if self._path.is_dir():
            (self._path / "failure").write_text("" if error is None else ascii(error))


@lru_cache(maxsize=2)  # a worker gets a new copy of the folder with each task
def _open(path: Path) -> Record:
    return Record.open(path, is_temporary=True)


def _remove(path: Path, lock: BaseFileLock) -> None:
    lock.release()
    shutil.rmtree(path, ignore_errors=True)


def _remove_abandoned_folders() -> None:
    """Remove what killed searches have left. The system frees a lock when its process dies."""
    # A folder gets its record only once it is locked, so one that is just being made is safe.
    for record in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/answers.db"):
        lock = FileLock(record.with_name("lock"), timeout=0)
        with suppress(OSError):  # it is in use, or another user's
            lock.acquire()
            _remove(record.parent, lock)


class Search:
    """What the clones that one search makes of a learner share.

    `arguments` are those of the search's call, `outer` is a search that this one runs inside, and
    `last` is the learner's previous one.

    Its `number` marks its answers in a record. That is a hash of X and the ids, so that the same
    search, run again, knows them as its own. While it `awaits_refit`, they have reached no model.
    """

    def __init__(self, arguments: dict, outer: "Search | None", last: "Search | None") -> None:
        _check_scorer(arguments)
        X: Any = arguments.get("X")
        params = arguments.get("params") or {}
        ids = [np.asarray(it, object) for name, it in params.items() if name.endswith("sample_id")]
        self.has_y = arguments.get("y") is not None
        self.awaits_refit = bool(getattr(arguments.get("self"), "refit", False))
        self.number: int = secrets.randbits(63) if X is None else _hash((X, ids))
        self._has_ids: bool = len(ids) == 1 and len(set(ids[0].ravel())) == ids[0].size
        self._has_index: bool = library(X) == "pandas" and X.index.is_unique
        self._index_of: int = self.number  # the search whose X the index belongs to
        # Without metadata routing, scikit-learn passes ids to the fits and not to the scorer.
        self._unrouted_ids: dict = {}
        if self._has_ids and not get_config()["enable_metadata_routing"]:
            self._unrouted_ids = dict(zip(self._lookup_keys(as_rows(X)), ids[0], strict=False))
        if outer is not None:
            self.folder: Folder = outer.folder
            self.number, self._has_ids = outer.number, outer._has_ids
            if outer._has_index and not is_counting(X):
                self._index_of = outer._index_of
        elif last is not None and (last.awaits_refit or last.folder.failure):
            self.folder = last.folder  # its answers were paid for
            self.folder.note_failure(None)
        else:
            self.folder = Folder()

    def unrouted_ids(self, X: Rows) -> list | None:
        """Return the ids of some of the search's rows, if it has any that it does not route."""
        if not self._unrouted_ids:
            return None
        ids = list(map(self._unrouted_ids.get, self._lookup_keys(X)))
        return None if None in ids else ids

    def _lookup_keys(self, X: Rows) -> list:
        return X.index.tolist() if self._has_index and library(X) == "pandas" else fingerprints(X)

    def check_has_not_failed(self) -> None:
        """Fail the later fits too, since a search hides a failed fit behind a NaN and pays on."""
        if self.folder.failure:
            raise RuntimeError(
                f"Labeling failed earlier in this search ({self.folder.failure}), so its "
                "candidates cannot be compared. Once that is mended, run it again: the answers so "
                "far are kept for as long as the learner lives, or in its label store."
            )

    def check_never_went_by_index(self) -> None:
        """Stop the search, on meeting a candidate that renumbers rows, if others did not."""
        record = self.folder.record()
        with record.lock:
            if any(key.startswith(f"{self._index_of}/index/") for key in record.answers):
                raise ValueError(
                    "The steps of some candidates keep the index of X and others renumber the "
                    "rows, so answers may have landed on other rows. Build the Pipeline with "
                    "skactive.pipeline, and search again with a clone of it."
                )

    def open(
        self,
        X: Rows,
        ids: np.ndarray | None,
        known: Labels,
        oracle: Any,
        purpose: str,
        *,
        is_encoded: bool,
    ) -> PoolRecord:
        """Return the view of these rows. With `is_encoded`, steps have transformed them."""
        if isinstance(oracle, Store):
            trusted = self.number if is_encoded and self._has_ids else None
            view = PoolRecord.open(X, ids, known, oracle, purpose, trusted_run=trusted)
        else:
            record = self.folder.record()
            record.refresh()
            keys = self._keys(X, ids, record, is_encoded)
            # This fit's y is all there is to say about its rows: it may ask another question.
            own = secrets.token_hex(8)
            for row in np.flatnonzero(known.present).tolist():
                keys[row] = f"{own}/y{row}"
            view = PoolRecord(X, ids, known, purpose, record, keys, oracle)
        view.author = view.author._replace(run=self.number)
        return view

    def _keys(self, X: Rows, ids: np.ndarray | None, record: Record, is_encoded: bool) -> list[str]:
        """Return each row's key in the shared record. Its last part is the same in every fold."""
        has_index = library(X) == "pandas"
        if is_encoded and ids is not None and self._has_ids:
            return [f"{self.number}/id/{each!a}" for each in ids.tolist()]
        contents = [key or secrets.token_hex(8) for key in content_keys(X)]
        if is_encoded and has_index and self._has_index:
            return self._keys_by_index(X, record, contents)
        if is_encoded and not record.logged("fold"):
            warnings.warn(
                "The steps of scikit-learn's Pipeline transform the rows anew in each fold, so "
                "they cannot be recognised, and each fold will pay for its own labels. To pay "
                "once, build the Pipeline with skactive.pipeline.",
                stacklevel=2,
            )
        # Equal rows of a table may be different things, if the oracle can tell them apart.
        names = ids if ids is not None else X.index if has_index else None
        if names is None:
            return contents
        return [f"{key} {name!a}" for key, name in zip(contents, names.tolist(), strict=True)]

    def _keys_by_index(self, X: Rows, record: Record, contents: list[str]) -> list[str]:
        """Return the rows' keys. An index that counts from 0 may be a step's, and not that of X.

        So it names rows only once another fold has shown that the steps keep the index.
        """
        kept, counted = f"{self._index_of}/index/", f"{self._index_of}/count "
        with record.lock:
            keys = list(record.answers)
        if is_counting(X) and not any(key.startswith(kept) for key in keys):
            fold = digest("".join(contents).encode())
            return [f"{counted}{fold}/{each!a}" for each in X.index.tolist()]
        earlier = {key.rpartition("/")[2]: key for key in keys if key.startswith(counted)}
        return [earlier.get(name, kept + name) for name in map(ascii, X.index.tolist())]


def is_counting(X: Rows) -> bool:
    return library(X) == "pandas" and X.index.tolist() == list(range(len(X)))


def free_rows(view: PoolRecord) -> np.ndarray:
    """Return the rows that had answers when the first candidate came to this fold.

    All candidates prefer the same rows on one fold, so none gains from running later.
    """
    record = view.record
    if not record.is_writable:
        return NO_ROWS
    fold = digest(ascii(sorted(map(ascii, view.keys))).encode())
    with record.writing():
        visits = [entry for entry in record.logged("fold") if entry.details["rows"] == fold]
        length = visits[0].number if visits else record.length
        if not visits:
            record.note("fold", rows=fold, length=length)
    return np.fromiter(
        (row for row in view.answered() if view.entry(row).number <= length), np.intp
    )


def _check_scorer(arguments: dict) -> None:
    """Refuse a search without y whose scorer needs one: its labels would buy NaN scores."""
    if "y" not in arguments or arguments["y"] is not None:
        return
    scoring: Any = arguments.get("scoring", getattr(arguments.get("self"), "scoring", None))
    several = scoring.values() if isinstance(scoring, dict) else scoring
    for name in several if isinstance(scoring, dict | list | tuple | set) else [scoring]:
        if isinstance(name, str):
            raise ValueError(
                f"scoring={name!r} needs labels, and there is no y. To have the oracle asked for "
                f"them, pass skactive.model_selection.label_cost_scorer(0, scoring={name!r})."
            )


def _hash(value: Any) -> int:
    try:
        return int(joblib.hash(value), 16) >> 65
    except (pickle.PicklingError, TypeError):
        return secrets.randbits(63)
