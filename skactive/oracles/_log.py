"""Reading a label store's entries, and adding to them."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from skactive._labels.log import GIVES, Entry, current_sitting, settle
from skactive.oracles._file import decode, encode, is_writable, transaction

_SELECT = f"SELECT {', '.join(Entry._fields)} FROM entries WHERE number > ?"
_INSERT = f"INSERT INTO entries ({', '.join(Entry._fields[1:])}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class FileLog:
    """It holds no connection and no oracle, so it can go wherever a run is pickled to."""

    path: Path
    labeler: str | None = None

    def read_ids(self, sample_id: Any) -> list:
        return read_ids(sample_id)

    def entries(self, after: int = 0, ids: list | None = None) -> list[Entry]:
        with transaction(self.path) as db:
            return _entries(db, after, ids)

    def answers(self, ids: list | None = None) -> dict:
        """The label that stands for each id, in the order first given."""
        with transaction(self.path) as db:
            return answers_in(db, ids)

    def append(
        self,
        event: str,
        labels: dict,
        labeler: str | None = None,
        prints: dict | None = None,
        *,
        keep_old: bool = False,
    ) -> None:
        """A second "answer" for an id is a correction or, with `keep_old`, is left out."""
        if not labels:
            return
        labeler = self.labeler if labeler is None else check_labeler(labeler)
        with transaction(self.path, write=True) as db:
            old, time = answers_in(db, list(labels)), datetime.now(UTC).isoformat()
            for each, label in labels.items():
                # An id with votes or a refused answer alone can be cleared too.
                if event == "removal" and each not in old and not _has_remains(db, each):
                    raise KeyError(f"The store has no answer for id {each!r}. Nothing was removed.")
                if keep_old and each in old:
                    continue
                kind = "correction" if event == "answer" and each in old else event
                said = encode(each), kind, encode(label), encode(labeler)
                db.execute(_INSERT, (*said, time, (prints or {}).get(each), *current_sitting()))

    def seed(self) -> int:
        return self.notes("")[0][1]

    def notes(self, job: str) -> list[tuple[str, int]]:
        with transaction(self.path) as db:
            query = "SELECT note, value FROM notes WHERE job = ? ORDER BY number"
            return db.execute(query, (job,)).fetchall()

    def add_note(self, job: str, note: str, length: int) -> None:
        # Notes only spare later questions, and a store that is read-only can take no answers.
        if is_writable(self.path):
            with transaction(self.path, write=True) as db:
                insert = "INSERT INTO notes (job, note, value) VALUES (?, ?, ?)"
                db.execute(insert, (job, note, length))


def _entries(db: sqlite3.Connection, after: int, ids: list | None) -> list[Entry]:
    if ids is None:
        rows = db.execute(f"{_SELECT} ORDER BY number", (after,)).fetchall()
    else:
        query = f"{_SELECT} AND sample_id = ?"
        rows = sorted(row for each in set(ids) for row in db.execute(query, (after, encode(each))))
    return [Entry(*map(decode, row)) for row in rows]


def answers_in(db: sqlite3.Connection, ids: list | None) -> dict:
    answers: dict[Any, Entry] = {}
    for entry in _entries(db, 0, ids):
        settle(answers, entry)
    return {each: entry.label for each, entry in answers.items()}


def _has_remains(db: sqlite3.Connection, sample_id: int | str) -> bool:
    return any(last.event not in (*GIVES, "removal") for last in _entries(db, 0, [sample_id])[-1:])


def check_labeler(labeler: Any) -> str | None:
    if not isinstance(labeler, str | None):
        raise TypeError(f"labeler must be a name, as a string, or None; got {labeler!r}.")
    return labeler


def read_ids(sample_id: Any) -> list:
    if isinstance(sample_id, np.ndarray) and sample_id.ndim == 1 and sample_id.dtype.kind in "iuU":
        return sample_id.tolist()
    ids = np.asarray(sample_id, dtype=object)
    if ids.ndim != 1:
        found = f"shape {ids.shape}" if ids.ndim else repr(sample_id)
        raise ValueError(f"sample_id must be a list or 1d array of ids; got {found}.")
    # As objects, dates of nanosecond precision would pass for integers.
    is_time = isinstance(sample_id, np.ndarray) and sample_id.dtype.kind in "mM"
    return [read_id(each, row) for row, each in enumerate(sample_id if is_time else ids)]


def read_id(value: Any, row: int) -> int | str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    raise ValueError(
        f"A sample_id must be an integer or a string; got {value!r} ({type(value).__name__}) at "
        f"position {row}."
    )
