"""What a ledger needs from a label store: a log that only grows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, Protocol

# The events that give an id its answer, and those that take it away. A vote does neither.
GIVES, TAKES = ("answer", "correction"), ("removal", "refusal")


class Entry(NamedTuple):
    number: int
    sample_id: int | str
    event: str
    label: Any
    labeler: str | None
    time: str | None
    fingerprint: str | None
    purpose: str | None
    sitting: int | None


class Log(Protocol):
    @property
    def path(self) -> Path: ...

    def read_ids(self, sample_id: Any) -> list:
        """The ids as the log keeps them. One that it could not keep is refused."""

    def entries(self, after: int = 0, ids: list | None = None) -> list[Entry]: ...

    def append(
        self, event: str, labels: dict, labeler: str | None = None, prints: dict | None = None
    ) -> None:
        """Add an entry for each id, in one transaction. `prints` are the rows' fingerprints."""

    def seed(self) -> int: ...

    def notes(self, job: str) -> list[tuple[str, int]]:
        """What a job has noted about its course, each with the log's length at that time."""

    def add_note(self, job: str, note: str, length: int) -> None: ...


class RemembersAnswers(ABC):
    """An oracle that keeps its answers in a log, and so can be asked again at no cost."""

    @property
    @abstractmethod
    def _log(self) -> Log: ...


class Sitting(NamedTuple):
    """On whose behalf a store is asked. It gets there even through a function around the store."""

    purpose: str | None = None
    number: int | None = None

    @contextmanager
    def in_progress(self) -> Iterator[None]:
        token = _sitting.set(self)
        try:
            yield
        finally:
            _sitting.reset(token)


_sitting: ContextVar[Sitting] = ContextVar("sitting")


def current_sitting() -> Sitting:
    return _sitting.get(Sitting())


def settle(answers: dict[Any, Entry], entry: Entry) -> None:
    """Apply an entry to the `answers` by id. A corrected answer keeps its origin and place."""
    if entry.event in TAKES:
        answers.pop(entry.sample_id, None)
    elif entry.event in GIVES:
        first = answers.get(entry.sample_id, entry)
        answers[entry.sample_id] = first._replace(label=entry.label, fingerprint=entry.fingerprint)
