"""Who is asking for which id right now, so that no id is asked for twice and no limit is passed.

A row that has no answer yet is *claimed* while an oracle is being asked for it, *booked* (the log
says "reserved") once `Run.ask` has returned it under a limit, and *out* once it has been handed to
someone. All three count towards the limits. Only a claim ends with its process.

An asker writes its number beside its ids in the `claims` table, and locks an empty file with that
number in its name. The system drops the lock when a process dies, so a claim counts exactly as
long as its file is locked: there is no timeout for a slow person to overrun. Lock files are made,
tested and deleted only inside a write transaction on the store, which rules out races.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from skactive._input.oracle import StopLabeling
from skactive._record.record import Author, Record
from skactive._record.store_file import Entry, decode, encode


class CeilingReached(StopLabeling):
    """A label store, or a job in it, has paid for as many rows as its `max_queries` allows."""


class Limits(NamedTuple):
    """A store's `ceiling` on all that is paid through it, and a job's `max_queries`.

    `paid` returns the ids that count towards the latter, given those that are claimed.
    """

    ceiling: int | None = None
    max_queries: int | None = None
    paid: Callable[[Collection], Collection] = set

    def affordable(self, record: Record, ids: list, claimed: Collection = ()) -> list:
        """Return as many of these unanswered ids as the limits allow, booked ones by preference."""
        n_left = len(ids)
        if self.max_queries is not None:
            n_left = min(n_left, self.max_queries - len(set(self.paid(claimed)).difference(ids)))
        if self.ceiling is not None:
            promised = {*record.reserved, *claimed}.difference(ids, record.out)
            n_promised = sum(not record.answer_for(key) for key in promised)
            n_left = min(n_left, self.ceiling - record.n_paid - n_promised)
        if n_left == len(ids):
            return ids
        return sorted(ids, key=lambda key: key not in record.reserved)[: max(n_left, 0)]


NO_LIMITS = Limits()


def counts_towards_budget(entry: Entry) -> bool:
    # Format 1 noted neither times nor purposes, so all of its answers count.
    return entry.purpose == "fit" or entry.time is None


@contextmanager
def claim(record: Record, ids: list, most: int, limits: Limits, author: Author) -> Iterator[list]:
    """Claim up to `most` of the ids that have no answer and that nobody else is asking for."""
    path = record.path
    assert path is not None
    with ExitStack() as held:
        with record.writing() as db:
            taken = claimed_ids(db, path)
            free = [it for it in ids if not (it in taken or record.answer_for(it, author))]
            mine = limits.affordable(record, free, taken)[:most]
            # If only the claims of others are in the way, those may yet go unanswered.
            if free and not mine and not limits.affordable(record, free):
                raise CeilingReached(
                    f"The label store {path} has reached its max_queries of {limits.ceiling}. "
                    "Raise that to ask for more."
                )
            if mine:
                (asker,) = db.execute("SELECT coalesce(max(asker) + 1, 0) FROM claims").fetchone()
                lock = held.enter_context(_lock(path, asker, patience=10))
                rows = [(encode(each), asker) for each in mine]
                db.executemany("INSERT INTO claims (sample_id, asker) VALUES (?, ?)", rows)
        try:
            yield mine
        finally:
            if mine:
                # The next asker deletes the claims. Doing so now would be one more disk sync.
                with record.writing():
                    _remove(lock)


def claimed_ids(db: sqlite3.Connection, path: Path | None) -> set:
    """Return the ids that are being asked for, having deleted the claims that have ended."""
    if path is None:
        return set()
    for (asker,) in db.execute("SELECT DISTINCT asker FROM claims").fetchall():
        with suppress(Timeout), _lock(path, asker, patience=0) as lock:
            _remove(lock)
            db.execute("DELETE FROM claims WHERE asker = ?", (asker,))
    return {decode(each) for (each,) in db.execute("SELECT sample_id FROM claims")}


def _lock(path: Path, asker: int, patience: float) -> BaseFileLock:
    return FileLock(path.with_name(f"{path.name}-asker{asker:d}"), timeout=patience)


def _remove(lock: BaseFileLock) -> None:
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
