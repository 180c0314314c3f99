"""A label store's SQLite file: its format, its migrations, and how values are written in it."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from secrets import randbits
from typing import Any, NamedTuple

from filelock import FileLock

FORMAT_VERSION = 4
APPLICATION_ID = int.from_bytes(b"skal")


class Entry(NamedTuple):
    """One line of the log. doc/appendix/store_format.rst lists the events and their details."""

    event: str
    sample_id: Any = None
    label: Any = None
    labeler: str | None = None
    fingerprint: str | None = None
    purpose: str | None = None
    run: int | None = None
    details: Any = None
    by_model: bool = False
    is_paid: bool = False
    format: int = FORMAT_VERSION
    time: str | None = None
    number: int = 0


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
    "CREATE TABLE notes (number INTEGER PRIMARY KEY, job TEXT, note TEXT, value INTEGER)",
    "DROP TABLE labels",
)
_FORMAT_2_TO_3 = (
    "ALTER TABLE entries RENAME TO old_entries",
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, sample_id, event TEXT NOT NULL, label, "
    "labeler, time TEXT, fingerprint TEXT, purpose TEXT, run INTEGER, details TEXT)",
    "INSERT INTO entries SELECT number, sample_id, event, label, labeler, time, fingerprint, "
    "purpose, sitting, NULL FROM old_entries",
    "DROP TABLE old_entries",
    "DROP TABLE notes",
)
_FORMAT_3_TO_4 = (
    "ALTER TABLE entries ADD COLUMN by_model INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE entries ADD COLUMN is_paid INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE entries ADD COLUMN format INTEGER NOT NULL DEFAULT 3",
    # Only `update` left both purpose and fingerprint empty. Format 1 noted neither, nor a time.
    "UPDATE entries SET is_paid = 1 WHERE event = 'answer' "
    "AND (purpose IS NOT NULL OR fingerprint IS NOT NULL OR time IS NULL)",
    "PRAGMA user_version = 4",
)
# The preferences of format 3 that make up the plan of format 4.
_PLAN_FIELDS = {
    "task": "task",
    "find": "search",
    "column to check": "column_to_check",
    "more since": "more_since",
    "overlap": "overlap",
    "earlier stop": "earlier_stop",
}
_START = "start of "
_COLUMNS = ", ".join(Entry._fields)
# With the default, FULL, a power cut just after a commit can bring back the journal and so undo
# the commit. On macOS a plain sync does not even reach the disk.
_DURABLE = ("PRAGMA synchronous = EXTRA", "PRAGMA fullfsync = ON")
# Our own transactions take milliseconds. This is patience with other programs and slow disks.
_BUSY_SECONDS = 10


def create_or_check(path: Path) -> None:
    """Make a store where there is no file, migrate an old one, and refuse any other file."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder for the label store does not exist: {path.parent}")
    if path.is_dir():
        raise IsADirectoryError(f"A label store is a file, and {path} is a folder.")
    if not path.exists():
        _create(path)
    with _connect(path) as db:
        db.execute("BEGIN")
        version = _read_version(db, path)
        (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise _damaged(path, verdict)
    if version < FORMAT_VERSION and is_writable(path):
        with transaction(path, write=True):
            pass
        if version <= 2:
            _side_file(path).unlink(missing_ok=True)  # the store now holds all that it held


def _create(path: Path) -> None:
    """Build the file under another name, so that an empty store can only be a damaged one."""
    new, lock = (path.with_name(f"{path.name}-{ending}") for ending in ("new", "lock"))
    try:
        with FileLock(lock):
            if not path.exists():  # another process may have come first
                new.write_bytes(b"")
                with _connect(new) as db:
                    _execute(db, ("PRAGMA journal_mode = MEMORY", "BEGIN", *_FORMAT_1))
                    _migrate(db, 1, None)
                    db.commit()
                new.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise OSError(f"The label store {path} cannot be created: {error}") from error
    lock.unlink(missing_ok=True)  # nobody needs the lock once the store exists


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)  # the journal goes there


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Run one transaction on a connection of its own, so that nothing stays open in between.

    Writing to an older format migrates it in the same transaction: wholly or not at all. Reading
    one, as from an archive that cannot be written, migrates a copy in memory.
    """
    with _connect(path) as db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        version = _read_version(db, path)
        if version < FORMAT_VERSION and not write:
            with closing(sqlite3.connect(":memory:")) as copy:
                db.backup(copy)
                _migrate(copy, version, _side_file(path))
                yield copy
            return
        if version < FORMAT_VERSION:
            _migrate(db, version, _side_file(path))
        yield db
        db.commit()


def read_entries(db: sqlite3.Connection, first: int) -> list[Entry]:
    """Return the entries from the number `first` on."""
    rows = db.execute(f"SELECT {_COLUMNS} FROM entries WHERE number >= ? ORDER BY number", (first,))
    return list(starmap(_decoded, rows))


def _decoded(event: str, key: Any, label: Any, labeler: Any, *others: Any) -> Entry:
    fingerprint, purpose, run, details, by_model, is_paid, *rest = others
    names, details = map(decode, (key, label, labeler)), details and json.loads(details)
    flags = bool(by_model), bool(is_paid)
    return Entry._make((event, *names, fingerprint, purpose, run, details, *flags, *rest))


def write_entries(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    """Append the entries. SQLite gives them the next numbers."""
    insert = f"INSERT INTO entries ({_COLUMNS}) VALUES ({'?, ' * (len(Entry._fields) - 1)}NULL)"
    db.executemany(insert, map(_encoded, entries))


def _encoded(entry: Entry) -> tuple:
    event, *names, fingerprint, purpose, run, details, by_model, is_paid, format, time, _ = entry
    details = json.dumps(details) if details else None
    rest = int(by_model), int(is_paid), format, time
    return event, *map(encode, names), fingerprint, purpose, run, details, *rest


def _migrate(db: sqlite3.Connection, version: int, side_file: Path | None) -> None:
    carried = []
    if version == 1:
        _execute(db, _FORMAT_1_TO_2)
        carried.append(Entry("seed", details={"seed": randbits(31)}))
    if version <= 2:
        notes = db.execute("SELECT job, note, value FROM notes ORDER BY number").fetchall()
        carried += [_note_as_entry(*note) for note in notes]
        if side_file is not None and side_file.exists():
            carried += _side_file_as_entries(side_file)
        _execute(db, _FORMAT_2_TO_3)
    _execute(db, _FORMAT_3_TO_4)
    write_entries(db, carried + _preferences_as_entries(read_entries(db, 0)))


def _preferences_as_entries(log: list[Entry]) -> list[Entry]:
    """Give events of their own to the command's goal and guidelines, once among its preferences."""
    old = {
        key: it for each in log if each.event == "preferences" for key, it in each.details.items()
    }
    plan = {field: old[name] for name, field in _PLAN_FIELDS.items() if old.get(name) is not None}
    starts = {name[len(_START) :]: old[name] for name in old if name.startswith(_START)}
    entries = [Entry("plan", details=plan | {"starts": starts})] if plan or starts else []
    if old.get("guidelines"):
        entries.append(Entry("guidelines", details={"text": old["guidelines"]}))
    return entries


def _note_as_entry(job: str, note: str, value: int) -> Entry:
    if note == "seed":
        return Entry("seed", details={"seed": value})
    if note == "taken in":
        return Entry("catch-up", details={"job": job, "length": value})
    return Entry("stop", details={"job": job, "reason": note})


def _side_file(path: Path) -> Path:
    """Return the file in which the command kept a job's state beside a store of format 2."""
    return path.with_name(f"{path.name}.json")


def _side_file_as_entries(side_file: Path) -> list[Entry]:
    """Carry the side file over as it is. Only the command knows the rows that it speaks of."""
    try:
        return [Entry("preferences", details={"side file": json.loads(side_file.read_bytes())})]
    except ValueError as error:
        raise ValueError(f"{side_file} is damaged. It holds no answer: delete it.") from error


def _execute(db: sqlite3.Connection, statements: tuple[str, ...]) -> None:
    for statement in statements:  # not executescript, which would end the transaction
        db.execute(statement)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        raise FileNotFoundError(
            f"The label store {path} is gone. It was moved or deleted, or this process runs on "
            "a machine that does not have it."
        )
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
            _execute(db, _DURABLE)
            yield db
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise TimeoutError(
                f"The label store {path} is locked by another program. Close that, and try again."
            ) from None
        if code == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from error
        if code == sqlite3.SQLITE_CORRUPT or str(error).startswith("no such"):
            raise _damaged(path, str(error)) from error
        error.args = (f"The label store {path} cannot be used: {error}",)
        raise


def _read_version(db: sqlite3.Connection, path: Path) -> int:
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


def _foreign(path: Path) -> ValueError:
    if not path.stat().st_size:
        return ValueError(
            f"The label store {path} is empty (0 bytes), so any answers that it held are gone. "
            "Restore a backup, or delete the file to begin anew."
        )
    return ValueError(f"{path} is not a skactive label store. The file was not changed.")


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(
        f"The label store {path} is damaged ({cause}). The file was not changed. Restore a "
        "backup, or try the sqlite3 shell's .recover on a copy."
    )


def encode(value: Any) -> Any:
    """Return the value itself where SQLite gives it back unchanged, else a blob of JSON."""
    if isinstance(value, str):
        is_native = "\0" not in value and value == value.encode(errors="replace").decode()
    elif isinstance(value, int):
        is_native = not isinstance(value, bool) and -(2**63) <= value < 2**63
    else:
        is_native = not isinstance(value, tuple)
    return value if is_native else json.dumps(value).encode()


def decode(stored: Any) -> Any:
    value = json.loads(stored) if isinstance(stored, bytes) else stored
    return tuple(value) if isinstance(value, list) else value
