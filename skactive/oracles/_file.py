"""The label store's file: its format, and how values are written in it."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from skactive._labels.log import Entry

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"skal")

# Columns without a type keep what they are given, so 1 and "1" stay apart.
_FORMAT_1 = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE labels (sample_id NOT NULL PRIMARY KEY, label)",
    "CREATE TABLE claims (sample_id NOT NULL PRIMARY KEY, asker INTEGER NOT NULL)",
)
_FORMAT_1_TO_2 = (
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, sample_id NOT NULL, event TEXT NOT NULL, "
    "label, labeler, time TEXT, fingerprint TEXT, purpose TEXT, sitting INTEGER)",
    "INSERT INTO entries (sample_id, event, label) "
    "SELECT sample_id, 'answer', label FROM labels ORDER BY rowid",
    "CREATE INDEX entries_by_id ON entries (sample_id)",
    "CREATE TABLE notes (number INTEGER PRIMARY KEY, job TEXT NOT NULL, note TEXT NOT NULL, "
    "value INTEGER NOT NULL)",
    "CREATE INDEX notes_by_job ON notes (job)",
    "INSERT INTO notes (job, note, value) VALUES ('', 'seed', random() & 0x7FFFFFFF)",
    "DROP TABLE labels",
    "PRAGMA user_version = 2",
)
# A file that cannot be written, such as one in an archive, is read through these.
_FORMAT_1_AS_2 = (
    "CREATE TEMP VIEW entries AS SELECT rowid AS number, sample_id, 'answer' AS event, label, "
    "NULL AS labeler, NULL AS time, NULL AS fingerprint, NULL AS purpose, NULL AS sitting "
    "FROM labels",
    "CREATE TEMP VIEW notes AS SELECT 1 AS number, '' AS job, 'seed' AS note, 0 AS value",
)
_CLAIMS = {"claims": ("sample_id", "asker")}
_COLUMNS: dict[int, dict[str, tuple[str, ...]]] = {
    1: {"labels": ("sample_id", "label"), **_CLAIMS},
    2: {"entries": Entry._fields, "notes": ("number", "job", "note", "value"), **_CLAIMS},
}
# With the default, FULL, a power cut just after a commit can bring back the journal and so undo
# the commit. On macOS a plain sync does not even reach the disk.
_DURABLE = ("PRAGMA synchronous = EXTRA", "PRAGMA fullfsync = ON")
# Our own transactions take milliseconds. This is patience with other programs and slow disks.
_BUSY_SECONDS = 60


def create_or_check(path: Path) -> None:
    """Make a store where there is no file or an empty one. Refuse any file but a sound store."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder for the label store does not exist: {path.parent}")
    if path.is_dir():
        raise IsADirectoryError(f"A label store is a file, and {path} is a folder.")
    with _connect(path, "rwc") as db:
        db.execute("PRAGMA schema_version")  # reading rolls back a creation that was killed
        if not path.stat().st_size:
            db.execute("BEGIN IMMEDIATE")
            if not path.stat().st_size:  # another process may have come first
                _execute(db, _FORMAT_1 + _FORMAT_1_TO_2)
                db.commit()
    with transaction(path) as db:
        version = _check_contents(db, path)
    if version < FORMAT_VERSION and is_writable(path):
        with transaction(path, write=True):
            pass


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)  # the journal goes there


def _execute(db: sqlite3.Connection, statements: tuple[str, ...]) -> None:
    for statement in statements:  # not executescript, which would end the transaction
        db.execute(statement)


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction on a connection of its own, so that a store holds nothing but a path.

    Writing to a file of format 1 migrates it within the same transaction: wholly or not at all.
    """
    if not path.exists():
        raise FileNotFoundError(
            f"The label store {path} is gone. It was moved or deleted, or this process runs on "
            "a machine that does not have it."
        )
    with _connect(path, "rw") as db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if _check_format(db, path) == 1:
            _execute(db, _FORMAT_1_TO_2 if write else _FORMAT_1_AS_2)
        yield db
        db.commit()


@contextmanager
def _connect(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    uri = f"{path.as_uri()}?mode={mode}"
    try:
        db = sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        with closing(db):
            _execute(db, _DURABLE)
            yield db
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from error
        if code == sqlite3.SQLITE_CORRUPT:
            raise _damaged(path, str(error)) from error
        error.args = (f"The label store {path} cannot be used: {error}",)
        raise


def _check_format(db: sqlite3.Connection, path: Path) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _foreign(path)
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The label store {path} has format version {version}, which is newer than this "
            f"skactive can read ({FORMAT_VERSION}). Upgrade skactive. The file was not changed."
        )
    if version < 1:
        raise _damaged(path, "it has no format version")
    return version


def _check_contents(db: sqlite3.Connection, path: Path) -> int:
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise _damaged(path, verdict)
    version = _check_format(db, path)
    for table, expected in _COLUMNS[version].items():
        columns = db.execute("SELECT name FROM pragma_table_info(?)", (table,))
        if not set(expected) <= {name for (name,) in columns}:
            raise _damaged(path, f"the table {table} is missing or altered")
    return version


def _foreign(path: Path) -> ValueError:
    return ValueError(f"{path} is not a skactive label store. The file was not changed.")


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(
        f"The label store {path} is damaged ({cause}). The file was not changed. Restore a "
        "backup, or try the sqlite3 shell's .recover on a copy."
    )


def encode(value: int | float | str | None) -> Any:
    """The value itself where SQLite gives it back unchanged, and a blob of JSON where not."""
    if isinstance(value, str):
        is_native = not any(char == "\0" or "\ud800" <= char <= "\udfff" for char in value)
    elif isinstance(value, int):
        is_native = not isinstance(value, bool) and -(2**63) <= value < 2**63
    else:
        is_native = True
    return value if is_native else json.dumps(value).encode()


def decode(stored: Any) -> Any:
    return json.loads(stored) if isinstance(stored, bytes) else stored
