"""Who is asking for which id right now, so that no two processes ask for the same one.

An asker writes its number beside its ids in the `claims` table, and locks an empty file with that
number in its name. The system drops the lock when a process dies, so a claim counts exactly as
long as its file is locked: there is no timeout for a slow person to overrun. Lock files are made,
tested and deleted only inside a write transaction on the store, which rules out races.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, islice
from pathlib import Path

from skactive.oracles._file import encode, transaction

_IS_TAKEN = (
    "SELECT 1 FROM labels WHERE sample_id = ?1 UNION ALL SELECT 1 FROM claims WHERE sample_id = ?1"
)


@contextmanager
def claim(path: Path, ids: list, most: int) -> Iterator[list]:
    """Reserve up to `most` of the ids that have no answer and that nobody else is asking for."""
    with ExitStack() as held:
        with transaction(path, write=True) as db:
            _drop_dead_askers(db, path)
            free = (each for each in ids if not db.execute(_IS_TAKEN, (encode(each),)).fetchone())
            mine = list(islice(free, most))
            if mine:
                asker, lock = _new_asker(db, path)
                held.callback(lock.close)
                rows = [(encode(each), asker) for each in mine]
                db.executemany("INSERT INTO claims (sample_id, asker) VALUES (?, ?)", rows)
        try:
            yield mine
        finally:
            held.close()
            if mine:  # without its lock this asker is dead like any other
                with transaction(path, write=True) as db:
                    _drop_dead_askers(db, path)


def _drop_dead_askers(db: sqlite3.Connection, path: Path) -> None:
    for (asker,) in db.execute("SELECT DISTINCT asker FROM claims").fetchall():
        if lock := _try_lock(_lock_file(path, asker)):
            lock.close()
            _lock_file(path, asker).unlink()
            db.execute("DELETE FROM claims WHERE asker = ?", (asker,))


def _new_asker(db: sqlite3.Connection, path: Path) -> tuple[int, sqlite3.Connection]:
    # A number with claims is not reused even if its owner died just now: they would seem alive.
    in_use = {asker for (asker,) in db.execute("SELECT DISTINCT asker FROM claims")}
    unused = (n for n in count() if n not in in_use)
    return next((n, lock) for n in unused if (lock := _try_lock(_lock_file(path, n))))


def _lock_file(path: Path, asker: int) -> Path:
    return path.with_name(f"{path.name}-asker{asker:d}")


def _try_lock(file: Path) -> sqlite3.Connection | None:
    """Lock through SQLite, whose locks work alike on every system, and between threads too."""
    lock = sqlite3.connect(file, timeout=0, isolation_level=None)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return lock
