"""The record of a job: its log, in a file or in memory, and the ways to add to it."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skactive._record import store_file
from skactive._record.state import State
from skactive._record.store_file import Entry
from skactive._utils.fingerprints import fingerprints
from skactive._utils.rows import Rows


class Author(NamedTuple):
    """Who adds an entry, and what for.

    `purpose` is "fit", "candidate" (a fit that does not resume), "check" (an audit or a score) or
    None. `run` is a random number that the entries of one fit or audit share. `by_model` says that
    the answers come from a model, and not from a person.
    """

    labeler: str | None = None
    purpose: str | None = None
    run: int | None = None
    by_model: bool = False

    def named(self, labeler: Any) -> "Author":
        """Return this author under another name, unless that is None."""
        if not isinstance(labeler, str | None):
            raise TypeError(f"labeler must be a name, as a string, or None; got {labeler!r}.")
        return self if labeler is None else self._replace(labeler=labeler)


NOBODY = Author()
# The events that note the course of a job, a search or an audit. `State.logged` reads them back.
Course = Literal["attempt", "catch-up", "chart", "draw", "extension", "fold", "statement", "stop"]


class Record(State):
    """A log that only grows, and the state that it amounts to.

    With a `path`, the log is a label store's file, which other threads and processes may add to:
    `refresh` reads what they wrote, and every write does so first. Any thread may call a record.
    Hold `lock` while iterating over its state.

    `row_fingerprints` is for a caller whose X holds features that may change while the rows do
    not, as the command's does. It maps each id to the fingerprint of the row itself.
    """

    def __init__(self, path: Path | None = None, *, is_temporary: bool = False) -> None:
        super().__init__()
        self.is_store = path is not None and not is_temporary  # users can open it and correct it
        self.path, self.lock = path, threading.RLock()
        self.row_fingerprints: Mapping[Any, str] | None = None
        self._unsaved: list[Entry] = []
        # While a write is open: the entries that it will save, and its connection to the file.
        self._is_writing = False
        self._pending: list[Entry] = []
        self._db: sqlite3.Connection | None = None

    @classmethod
    def open(cls, path: Path, *, is_temporary: bool = False) -> "Record":
        """Read the file at `path`, having created, migrated or refused it."""
        store_file.create_or_check(path)
        record = cls(path, is_temporary=is_temporary)
        record.refresh()
        return record

    @property
    def is_writable(self) -> bool:
        return self.path is None or store_file.is_writable(self.path)

    @property
    def n_paid(self) -> int:
        """The number of answers ever paid for, withdrawn ones included, and of rows now out."""
        return self._n_paid_answers + len(self._unsaved) + len(self.out)

    def refresh(self) -> None:
        with self.lock:
            if self.path is not None and not self._is_writing:
                with store_file.transaction(self.path) as db:
                    self._read_on(db)

    def _read_on(self, db: sqlite3.Connection) -> None:
        entries = store_file.read_entries(db, self.length)
        if self.entries and (not entries or entries.pop(0).time != self.entries[-1].time):
            raise ValueError(
                f"The label store {self.path} was replaced by another file while it was open. "
                "Nothing was written to it. Open it again."
            )
        for entry in entries:
            self.replay(entry)

    def in_memory(self) -> "Record":
        """Return a copy that has no file."""
        with self.lock:
            twin = self.as_of(self.length)
            twin._add(*self._unsaved)
        twin.row_fingerprints = self.row_fingerprints
        return twin

    def as_of(self, number: int) -> "Record":
        """Return a copy in memory that ends with the entry of this number."""
        twin = Record()
        with self.lock:
            for entry in takewhile(lambda it: it.number <= number, self.entries):
                twin.replay(entry)
        return twin

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """Keep all other writers out, with the state up to date, and yield the file's connection.

        All that the record's methods add inside the block is saved in one transaction, or not at
        all. The state shows it only once the outermost block has ended.
        """
        with self.lock:
            if self._is_writing:
                yield self._db
                return
            path = self.path
            with nullcontext() if path is None else store_file.transaction(path, write=True) as db:
                if db is not None:
                    self._read_on(db)
                self._is_writing, self._pending, self._db = True, list(self._unsaved), db
                try:
                    yield db
                finally:
                    self._is_writing, self._db = False, None
                now = datetime.now(UTC).isoformat()
                entries = [
                    Entry._make((*entry[:-2], now, number))  # much faster than `_replace`
                    for number, entry in enumerate(self._pending, self.length + 1)
                ]
                if db is not None:
                    store_file.write_entries(db, entries)
            self._unsaved.clear()
            for entry in entries:
                self.replay(entry)

    @contextmanager
    def step(self, browser: str, **details: Any) -> Iterator[None]:
        """Save what the block adds, with these details, as one step taken at this browser."""
        with self.writing():
            first, marks = len(self._pending), {"browser": browser, **details}
            yield
            self._pending[first:] = [
                it._replace(details=(it.details or {}) | marks) for it in self._pending[first:]
            ]

    def flush(self) -> None:
        """Save the answers that could not be saved when they were given."""
        self._add()

    def _add(self, *entries: Entry) -> None:
        if entries or self._unsaved:
            with self.writing():
                self._pending.extend(entries)

    def note(self, event: Course, **details: Any) -> None:
        """Log an event of the job, unless the file is read-only and so takes no answers either."""
        if self.is_writable:
            self._add(Entry(event, details=details))

    def answer_for(self, key: Any, author: Author = NOBODY) -> Entry | None:
        """Return the id's answer if it spares this author the question.

        A person's does so for everyone. A model's does so only for a model and, in an audit or a
        score, only for the same model.
        """
        entry = self.answers.get(key)
        if entry is None or not entry.by_model:
            return entry
        is_own = entry.labeler == author.labeler or author.purpose != "check"
        return entry if author.by_model and is_own else None

    def _has_answered(self, key: Any, author: Author) -> bool:
        """Return whether the id has an answer from a person, or from this author's own model."""
        if not author.by_model:
            return self.answer_for(key) is not None
        own = self.model_answers.get(key) if key in self.answers else None
        return own is not None and own.labeler == author.labeler

    def fingerprints(self, X: Rows, ids: list) -> list[str | None]:
        """Return the fingerprints of these rows, which have these ids."""
        known = self.row_fingerprints
        return fingerprints(X) if known is None else [known.get(each) for each in ids]

    def save(
        self,
        labels: Mapping,
        author: Author = NOBODY,
        prints: Mapping | None = None,
        *,
        is_new: bool = False,
    ) -> None:
        """Save a label for each id. A person corrects a person's answer, and a model its own.

        `is_new` is for answers that an oracle has just given. They yield to a correction that was
        made while it was thinking. And if they cannot be saved, they still count in this process,
        and go into the file with the next write.
        """
        prints = prints or self.row_fingerprints or {}
        entries = _entries("answer", labels, author, prints, is_new or author.purpose is not None)
        try:
            with self.writing():
                for entry in entries:
                    if not self._has_answered(entry.sample_id, author):
                        self._pending.append(entry)
                    elif not is_new:
                        self._pending.append(entry._replace(event="correction", is_paid=False))
        except BaseException:
            with self.lock:
                for entry in entries if is_new else ():
                    if not self._has_answered(entry.sample_id, author):
                        self._unsaved.append(entry)
                        self.take_answer(entry._replace(number=self.length))
            raise

    def tie(self, prints: Mapping[Any, str | None]) -> None:
        """Make the answer of each id valid for the row with this fingerprint too."""
        with self.lock:
            entries = [
                Entry("fingerprint", key, fingerprint=mark)
                for key, mark in prints.items()
                if mark and key in self.answers and mark not in self.contents.get(key, ())
            ]
            if entries and self.is_writable:
                self._add(*entries)

    def hand_out(self, prints: Mapping[Any, str | None], author: Author) -> None:
        """Note that these rows go out to be labelled, unless they are answered or out already."""
        with self.writing():
            ids = [key for key in prints if not (self.answer_for(key, author) or key in self.out)]
            self._add(*_entries("hand-out", dict.fromkeys(ids), author, prints))

    def call_back(self, ids: Iterable) -> None:
        """Note that these rows are out no longer, and that no answer is expected."""
        with self.writing():
            self._add(*(Entry("call-back", key) for key in ids if key in self.out))

    def withdraw(self, ids: Iterable, author: Author = NOBODY) -> None:
        """Take back the answers and votes for these ids: all of them or, on an error, none.

        A row that is out is called back.
        """
        ids = list(ids)
        with self.writing():
            answered = [key for key in ids if key not in self.out or key in self.votes]
            for key in answered:
                if key not in self.answers and key not in self.votes:
                    raise KeyError(f"The store has no answer for id {key!r}. Nothing was removed.")
            self.call_back(ids)
            self._add(*_entries("removal", dict.fromkeys(answered), author))

    def refuse(self, labels: Mapping, author: Author = NOBODY) -> None:
        """Set aside these answers as misspelt or miscounted. Their rows are open again."""
        self._add(*_entries("refusal", labels, author))

    def vote(self, labels: Mapping, author: Author) -> None:
        self._add(*_entries("vote", labels, author))

    def second(self, key: Any, label: Any, labeler: str) -> None:
        """Save a second opinion on an answer, as a vote beside one that copies that answer."""
        first = self.answers[key]
        copy = Entry("vote", key, first.label, first.labeler, details={"copies the answer": True})
        self._add(copy, Entry("vote", key, label, labeler))

    def postpone_second(self, key: Any, labeler: str) -> None:
        self._add(Entry("vote postponement", key, labeler=labeler))

    def postpone(self, ids: Iterable, author: Author = NOBODY) -> None:
        self._add(*_entries("postponement", dict.fromkeys(ids), author))

    def set_note(self, key: Any, text: str, labeler: str | None = None) -> None:
        """Leave this person's note on a row, beside those of others. An empty one removes it."""
        self._add(Entry("note", key, labeler=labeler, details={"text": text}))

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        """Change some of the options that statements rest on. Their values must be plain JSON."""
        self._add_changes("settings", self.settings, settings)

    def set_preferences(self, preferences: Mapping[str, Any]) -> None:
        self._add_changes("preferences", self.preferences, preferences)

    def _add_changes(self, event: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        changed = {name: value for name, value in new.items() if old.get(name) != value}
        if changed:
            self._add(Entry(event, details=changed))

    def set_plan(self, plan: dict[str, Any]) -> None:
        if plan != self.plan:
            self._add(Entry("plan", details=plan))

    def set_guidelines(self, text: str, labeler: str | None = None) -> None:
        if text != self.guidelines:
            self._add(Entry("guidelines", labeler=labeler, details={"text": text}))

    def add_class(self, label: Any, labeler: str | None = None) -> None:
        self._add(Entry("class", None, label, labeler, details={"description": "", "is new": True}))

    def describe_classes(self, descriptions: Mapping, labeler: str | None = None) -> None:
        """List these classes, each with its description, which may be empty."""
        changed = {name: new for name, new in descriptions.items() if self.classes.get(name) != new}
        self._add(
            *(
                Entry("class", None, name, labeler, details={"description": description})
                for name, description in changed.items()
            )
        )

    def set_keywords(self, label: Any, words: list[str], labeler: str | None = None) -> None:
        if words != self.keywords.get(label, []):
            self._add(Entry("keywords", None, label, labeler, details={"words": words}))

    def rename_class(self, old: Any, new: Any, labeler: str | None = None) -> None:
        """Rename a class, merge it into one that exists or, with None, drop it and its answers."""
        with self.writing():
            if old not in self.labels_in_use():
                raise KeyError(f"The store has no class {old!r}, only {self.labels_in_use()}.")
            if new != old:
                self._add(Entry("rename", None, old, labeler, details={"to": new}))

    def undo_class_change(self, labeler: str | None = None) -> Any:
        """Undo the last change of a class, and return the name that the class has now.

        That is its old name, unless another class has taken it. The two are never merged.
        """
        with self.writing():
            name, taken = self.class_changes[-1].entry.label, self.labels_in_use()
            if name in taken and not isinstance(name, str):
                raise ValueError(f"Another class is called {name} now. Nothing was undone.")
            if name in taken:
                taken += self.former_names()
                name = next(each for n in count(2) if (each := f"{name} ({n})") not in taken)
            self._add(Entry("undo", None, name, labeler))
        return name

    def reserve(self, ids: list, author: Author) -> None:
        """Book these ids against the limits, until they are answered or called back."""
        self._add(
            Entry("reservation", purpose=author.purpose, run=author.run, details={"ids": ids})
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())


def _entries(
    event: str, labels: Mapping, author: Author, prints: Mapping = {}, is_paid: bool = False
) -> list[Entry]:
    labeler, purpose, run, by_model = author
    return [
        Entry(event, key, label, labeler, prints.get(key), purpose, run, None, by_model, is_paid)
        for key, label in labels.items()
    ]
