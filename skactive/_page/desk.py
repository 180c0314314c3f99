"""Who has which row. Answers go straight to the job's record. Any thread may call a desk."""

import json
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from skactive._page import opinions
from skactive._page.classes import answer_named
from skactive._page.job import Job, Person, Refusal
from skactive._record import steps
from skactive._record.record import Author
from skactive._record.store_file import Entry

# An open page renews its hold on a row every second, for as long as someone is using it.
HOLD_SECONDS = 45.0
# For a row that nobody asked for: the person chose it, so it never counts as drawn at random.
PICKED = Author(purpose="picked")


class Hold(NamedTuple):
    """A row on someone's screen, and on whose behalf it is asked.

    `kind` is "asked", "second" for a second opinion, or "opened" for a row from a list.
    """

    row_id: Any
    kind: str
    author: Author
    until: float = 0


class Desk:
    """Shares a job's questions among people.

    `changed` uses the record's own lock, and is notified with each new `revision`.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.record = job, job.record
        self.changed = threading.Condition(self.record.lock)
        self.revision = 0
        self.last_visit = -math.inf
        self._queue: dict[Any, Author] = {}
        self._reserve: dict[Any, Author] = {}
        self._is_reserve_last = False
        self._holds: dict[Person, Hold] = {}
        self._overlapping: dict[Any, None] = {}
        self._n_changes_seen = 0
        # A server may go on to another desk, where the same id names another row.
        self._key_prefix = f"{secrets.token_hex(4)}:"
        labelers = (entry.labeler for entry in reversed(self.record.entries) if entry.labeler)
        self._spellings = {name.casefold(): name for name in labelers}

    # The job's side.

    def offer(self, ids: Iterable, author: Author) -> None:
        """Queue rows. Each stays until it is answered, so one that is abandoned comes back."""
        with self.changed:
            self._queue |= {each: author for each in ids if not self.record.answer_for(each)}

    def keep_in_reserve(self, ids: Iterable, author: Author, *, after_queue: bool = False) -> None:
        """Set the rows to hand out while no queued one is free, so that nobody waits for a fit.

        With `after_queue` they wait until all queued rows are answered, also those put off.
        """
        with self.changed:
            self._reserve, self._is_reserve_last = dict.fromkeys(ids, author), after_queue

    def clear(self) -> None:
        """Hand out no more rows. People may finish the one that they have."""
        with self.changed:
            self._queue, self._reserve = {}, {}

    def call_in(self) -> None:
        """Drop all questions, also those on a screen. An answer on its way is still saved."""
        with self.changed:
            self.clear()
            self._holds = {who: hold for who, hold in self._holds.items() if hold.kind != "asked"}
            self.wake()

    def ask(self, ids: list, author: Author, is_wanted: Callable[[], bool]) -> bool:
        """Wait until these rows have answers. Return False once `is_wanted` does."""
        with self.changed:
            while is_wanted():
                unanswered = [each for each in ids if not self.record.answer_for(each)]
                if not unanswered:
                    return True
                self.offer(unanswered, author)
                self.changed.wait(timeout=0.5)  # Windows delivers Ctrl-C only between waits.
            return False

    def n_free(self) -> int:
        """Return the number of queued rows that are neither held nor put off."""
        with self.changed:
            taken = self._held().union(self.record.out) | self.record.postponed.keys()
            return sum(not self.record.answer_for(each) for each in self._queue.keys() - taken)

    def people(self) -> list[str]:
        with self.changed:
            return sorted({person.name for person in self._live_holds()})

    def wake(self) -> None:
        with self.changed:
            self.revision += 1
            self.changed.notify_all()

    # The people's side. The caller holds `changed`.

    def key(self, row_id: Any) -> str:
        """Return the text by which the page knows a row. It keeps 5 and "5" apart."""
        return self._key_prefix + json.dumps(row_id)

    def row_id(self, key: str) -> Any:
        with suppress(ValueError, RecursionError):
            row_id = json.loads(key.removeprefix(self._key_prefix))
            if type(row_id) in (int, str) and row_id in self.job.ids and key == self.key(row_id):
                return row_id
        raise Refusal("That row is no longer being asked for.")

    def person(self, name: str, browser: str) -> Person:
        """Return who this is. "ann" and "Ann" are one person, who keeps the first spelling."""
        return Person(self._spellings.setdefault(name.casefold(), name), browser)

    def take(self, person: Person) -> Hold | None:
        """Give this person a row, or renew their hold on the one that they have."""
        self.last_visit = time.monotonic()
        if self._n_changes_seen < len(self.record.changes):
            self._note_changes()
        before = self._holds.pop(person, None)
        hold = before if before and self._may_keep(before) else self._next(person)
        if hold is not None:
            self._hold(person, hold)
            if before is None or before.row_id != hold.row_id:
                self.wake()
        return hold

    def open(self, person: Person, key: str | None) -> None:
        """Put a row from a list on this person's screen or, with None, take it off again."""
        if key is None:
            self._holds.pop(person, None)
            return
        row_id = self.row_id(key)
        self._check_open(row_id)
        for other, hold in self._live_holds().items():
            if hold.row_id == row_id and other != person:
                raise Refusal(f"{other.name} has that row open.")
        self._hold(person, Hold(row_id, "opened", self._queue.get(row_id, PICKED)))

    def answer(
        self,
        person: Person,
        key: str,
        label: str | list | None,
        replacing: str | None,
        since: int | None,
        given_at: int | None,
    ) -> None:
        """Save an answer, which the page may send long after it was given, and perhaps twice.

        `replacing` is the time of the answer that the person means to change. `since` is the
        record's length when they saw the classes, and `given_at` the time by their own clock.
        """
        record, row_id, hold = self.record, self.row_id(key), self._holds.get(person)
        if hold is None or hold.row_id != row_id:
            hold = Hold(row_id, "asked", self._queue.get(row_id, PICKED))
        settles = {"settles": True} if len(opinions.opinions(record, row_id)) > 1 else {}
        with record.step(person.browser, given_at=given_at or 0, **settles):
            new = answer_named(self.job, label, since)
            old, votes = record.answer_for(row_id), record.votes.get(row_id, {})
            has_voted = old and old.labeler != person.name and person.name in votes
            if old and (hold.kind == "second" or (has_voted and replacing is None)):
                if not has_voted or votes[person.name] != new:
                    record.second(row_id, new, person.name)
            elif not old or old.time == replacing or _amends(old, person, new, given_at or 0):
                self._check_open(row_id)
                author = hold.author._replace(labeler=person.name, by_model=False)
                record.save({row_id: new}, author, self.job.fingerprints)
        self._release(person, row_id)

    def note(self, person: Person, key: str, text: str) -> None:
        text = text.strip().encode(errors="replace").decode()
        with self.record.step(person.browser):
            self.record.set_note(self.row_id(key), text, person.name)

    def put_off(self, person: Person, key: str) -> None:
        row_id = self.row_id(key)
        self._check_open(row_id)
        with self.record.step(person.browser):
            if not self.record.answer_for(row_id):
                self.record.postpone([row_id], Author(person.name))
            elif row_id in self._overlapping:
                self._overlapping[row_id] = self._overlapping.pop(row_id)
                self.record.postpone_second(row_id, person.name)
        self._release(person, row_id)

    def last_step(self, person: Person) -> list[Entry]:
        """Return the entries of the step that this person's Undo is about, if there is one."""
        step, job = steps.last_step(self.record, *person), self.job
        rows = [entry.sample_id for entry in step if entry.sample_id is not None]
        return step if all(each in job.ids and not job.is_final(each) for each in rows) else []

    def undo(self, person: Person, number: int) -> list[Entry]:
        """Take back this person's last step, if it has this number, and return it."""
        record = self.record
        with record.writing():
            step = self.last_step(person)
            if not step or step[0].number != number:  # A request may be sent twice.
                return []
            obstacle = steps.obstacle(record, step)
            if obstacle is not None:
                raise Refusal(_why_not_undone(step[0], obstacle))
            steps.undo(record, step, *person)
        entry, row_id = step[0], step[0].sample_id
        is_second = entry.event in ("vote", "vote postponement")
        if is_second or (
            entry.event != "note" and row_id is not None and not record.answer_for(row_id)
        ):
            author = self._queue.get(row_id, Author(None, entry.purpose, entry.run))
            self._holds = {who: hold for who, hold in self._holds.items() if hold.row_id != row_id}
            self._hold(person, Hold(row_id, "second" if is_second else "asked", author))
        self.wake()
        return step

    def _check_open(self, row_id: Any) -> None:
        if self.job.is_final(row_id):
            raise Refusal("The program has moved on from that row, so it cannot be changed.")

    def _note_changes(self) -> None:
        """Follow the record, whoever wrote to it."""
        job, record = self.job, self.record
        for row_id in filter(record.answer_for, record.changes[self._n_changes_seen :]):
            self._queue.pop(row_id, None)
            if row_id in job.ids and opinions.is_drawn(record, job.overlap, row_id):
                self._overlapping[row_id] = None
        self._n_changes_seen = len(record.changes)
        self.wake()

    def _may_keep(self, hold: Hold) -> bool:
        if hold.row_id in self._held():  # It lapsed, and someone else took the row.
            return False
        if hold.kind == "second":
            return opinions.lacks_second(self.record, hold.row_id)
        return hold.kind == "opened" or not self.record.answer_for(hold.row_id)

    def _next(self, person: Person) -> Hold | None:
        """Return a second opinion, a question, a spare row or a row put off, in that order."""
        record, held = self.record, self._held().union(self.record.out)
        seconds = [
            Hold(row_id, "second", PICKED)
            for row_id in self._overlapping
            if row_id not in held
            and opinions.lacks_second(record, row_id)
            and not opinions.has_spoken(record, row_id, person.name)
        ]
        for hold in seconds:
            if hold.row_id not in record.postponed_votes:
                return hold
        reserve = {} if self._is_reserve_last and self._queue else self._reserve
        for row_id, author in chain(self._queue.items(), reserve.items()):
            if not (row_id in held or record.answer_for(row_id) or row_id in record.postponed):
                return Hold(row_id, "asked", author)
        for row_id in record.postponed:
            if row_id in self._queue and row_id not in held:
                return Hold(row_id, "asked", self._queue[row_id])
        return seconds[0] if seconds else None

    def _hold(self, person: Person, hold: Hold) -> None:
        self._holds[person] = hold._replace(until=time.monotonic() + HOLD_SECONDS)

    def _release(self, person: Person, row_id: Any) -> None:
        if person in self._holds and self._holds[person].row_id == row_id:
            del self._holds[person]
        self.wake()

    def _live_holds(self) -> dict[Person, Hold]:
        now = time.monotonic()
        return {person: hold for person, hold in self._holds.items() if hold.until > now}

    def _held(self) -> set:
        return {hold.row_id for hold in self._live_holds().values()}


def _amends(standing: Entry, person: Person, label: Any, given_at: int) -> bool:
    """Return whether an answer replaces one that its sender has not seen. Another's stands.

    Their own may have been saved though the reply never came, and then the later one counts.
    """
    details = standing.details or {}
    if (standing.labeler, details.get("browser")) == person:
        return label != standing.label and given_at >= details.get("given_at", 0)
    raise Refusal(
        f"{standing.labeler or 'Someone'} answered that row in the meantime, and their answer "
        "stands. You can change it in the history."
    )


def _why_not_undone(step: Entry, obstacle: Entry) -> str:
    if step.sample_id is None:
        deed = "used that class" if obstacle.sample_id is not None else "changed it"
        place = "Classes"
    else:
        deeds = {"vote": "given a second opinion on that row", "rename": "removed its class"}
        deed, place = deeds.get(obstacle.event, "changed that row"), "History"
    return f"Not undone: {obstacle.labeler or 'someone'} has {deed} since. See {place}."
