"""The one record of what has been said about the rows of X, and its link to a label store."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from skactive._labels.ids import check_unmoved, first_positions, warn_if_retyped
from skactive._labels.log import TAKES, Entry, RemembersAnswers, Sitting, settle
from skactive._labels.oracle import answer_column
from skactive._labels.vetting import Doubt, Vocabulary
from skactive._utils.caller import warn
from skactive._utils.fingerprints import fingerprints
from skactive._utils.labels import Labels, plain, with_gaps
from skactive._utils.rows import Rows, take

_MOST_NAMED = 10


class Ledger:
    """Known labels, answers and corrections, by position in X. The store has the last word.

    `known` is from y. `said` holds the answers to this sitting's questions in their order, with
    None for a skip. `stored` holds the store's answers for rows of X, and `withdrawn` the entries
    that once were. `purpose` is "fit", "candidate" (a fit that does not resume) or "check".
    """

    def __init__(
        self,
        X: Rows,
        ids: np.ndarray | None,
        known: Labels,
        oracle: Callable | None,
        purpose: str,
        *,
        is_chunk: bool = False,
    ) -> None:
        self.X, self.ids, self.known = X, ids, known
        self.said: dict[int, Any] = {}
        self.stored: dict[int, Entry] = {}
        self.withdrawn: dict[int, Entry] = {}
        self.news: dict[int, Entry] = {}
        self.once_skipped: set[int] = set()
        self.sitting = Sitting(purpose, secrets.randbits(63))
        self.log = oracle._log if isinstance(oracle, RemembersAnswers) and ids is not None else None
        self.length = 0
        self.seed: int | None = None
        self._answers: dict[Any, Entry] = {}
        self.keys: list = [] if self.log is None else self.log.read_ids(ids)
        self._first, self._twins = first_positions(self.keys, X)
        self._only = self.keys if is_chunk else None  # a chunk's cost must not grow
        if self.log is not None:
            self.seed = self.log.seed()
            self.refresh()
            self.news.clear()
            check_unmoved(X, self.keys, {row: e.fingerprint for row, e in self.stored.items()})
            warn_if_retyped(self._answers, self._first)

    def refresh(self) -> list[int]:
        """Read the store's new entries. Return the `news`: the rows that entries have touched."""
        touched = self.news
        for entry in self._new_entries():
            old = self._answers.get(entry.sample_id)
            settle(self._answers, entry)
            self.length = entry.number
            if entry.event == "vote" or entry.sample_id not in self._first:
                continue
            for row in self.sharing_id(self._first[entry.sample_id]):
                if entry.event not in TAKES:
                    touched[row] = self.stored[row] = self._answers[entry.sample_id]
                    self.withdrawn.pop(row, None)
                    if self.stored[row].label is None:
                        self.once_skipped.add(row)
                elif old is not None:
                    touched[row] = self.withdrawn[row] = self.stored.pop(row)
        return list(touched)

    def _new_entries(self) -> list[Entry]:
        if self.log is not None and not self.log.path.exists():
            # The answers in this process, or in this pickle, may be the only ones left.
            warn(f"The label store {self.log.path} is gone, so this run saves no more answers.")
            self.log = None
        return [] if self.log is None else self.log.entries(self.length, self._only)

    def sharing_id(self, row: int) -> list[int]:
        if not self._twins:
            return [row]
        first = self._first[self.keys[row]]
        return [first, *self._twins.get(first, ())]

    def n_paid_elsewhere(self) -> int:
        """The answers that this job's earlier sittings bought for rows that X no longer has."""
        own = {
            entry.sitting
            for row, entry in self.stored.items()
            if entry.purpose == "fit" and not self.known.present[row]
        }
        return sum(e.sitting in own and key not in self._first for key, e in self._answers.items())

    def read(self, rows: np.ndarray, answer: Any, vocabulary: Vocabulary) -> Labels:
        """Check the answer for these rows. An error quotes it in full, since it was paid for."""
        try:
            column = answer_column(answer, len(rows))
            labels, doubts = vocabulary.read(column, lambda at: self._name(rows[at]))
            if doubts:
                raise self._refusal(rows, labels, doubts)
        except ValueError as error:
            error.add_note(f"Not recorded: positions {plain(rows)}, labels {plain(answer)}")
            raise
        return labels

    def read_stored(self, rows: Iterable[int], vocabulary: Vocabulary) -> dict[int, Any]:
        """The store's labels for these rows, checked as any answer is. A skip gives way to y."""
        rows = [row for row in rows if row in self.stored]
        column = np.array([self.stored[row].label for row in rows], dtype=object)
        labels, doubts = vocabulary.read(column, lambda at: self._name(rows[at]))
        if doubts:
            raise ValueError(self._explain({rows[at]: doubt for at, doubt in doubts.items()}))
        pairs = zip(rows, with_gaps(labels), strict=True)
        return {row: each for row, each in pairs if each is not None or not self.known.present[row]}

    def warn_if_y_differs(self, stored: dict[int, Any]) -> None:
        rows = np.array([row for row in stored if self.known.present[row]], dtype=np.intp)
        if not len(rows):
            return
        given = self.known.values[np.cumsum(self.known.present)[rows] - 1].tolist()
        pairs = zip(rows.tolist(), given, strict=True)
        if differing := [(row, label) for row, label in pairs if label != stored[row]]:
            row, label = differing[0]
            warn(
                f"y and the label store differ on {len(differing)} rows, and the store's labels "
                f"are used. For {self._name(row)}, y has {label!r} and the store "
                f"{stored[row]!r}. Correct y, or the store with update()."
            )

    def save(self, event: str, labels: dict[int, Any], labeler: str | None = None) -> None:
        """Write to the store, if there is one. A store that is asked does that itself."""
        if self.log is not None and labels:
            keys = [self.keys[row] for row in labels]
            marks = fingerprints(take(self.X, np.array(list(labels))))
            by_id, prints = (
                dict(zip(keys, each, strict=True)) for each in (labels.values(), marks)
            )
            with self.sitting.in_progress():
                self.log.append(event, by_id, labeler, prints)

    def _refusal(self, rows: np.ndarray, labels: Labels, doubts: dict[int, Doubt]) -> ValueError:
        by_row = {int(rows[at]): doubt for at, doubt in doubts.items()}
        self.refresh()
        error = ValueError(self._explain(by_row))
        usable = [at for at in range(len(rows)) if at not in doubts]
        # Beside a value such as 0.2, even a 1.0 is more likely a probability than a class.
        if labels.present.any() and all(doubt.is_label for doubt in doubts.values()):
            vars(error)["_usable"] = rows[usable], np.array(with_gaps(labels), object)[usable]
        if slips := self._stored_slips(by_row):
            self.save("refusal", slips)
            error.add_note("Unless you correct it, the next run asks for that row again.")
        return error

    def _stored_slips(self, doubts: dict[int, Doubt]) -> dict[int, Any]:
        """Slips that the oracle has just stored, and that would block every later run.

        A spelling that it keeps to is left in place: correcting those is cheaper than asking.
        """
        own = {
            row: self.stored[row].label
            for row, doubt in doubts.items()
            if doubt.is_slip and row in self.stored and self._lone_rival(doubt) is None
            if self.stored[row].sitting == self.sitting.number and row not in self.said
        }
        counts = Counter(own.values())
        return {row: it for row, it in own.items() if counts[it] == 1 or doubts[row].likely is None}

    def _lone_rival(self, doubt: Doubt) -> int | None:
        """The one row that has the other spelling, which may then be the slip itself."""
        if doubt.likely is None or doubt.is_declared or doubt.likely in self.known.values.tolist():
            return None
        labels = self.said | {row: entry.label for row, entry in self.stored.items()}
        rows = [row for row, label in labels.items() if label == doubt.likely]
        return rows[0] if len(rows) == 1 else None

    def _explain(self, doubts: dict[int, Doubt]) -> str:
        first = next(iter(doubts.values()))
        message = first.message
        if (rival := self._lone_rival(first)) is not None:
            message += f" Only {self._name(rival)} has that one, so it may be the slip instead."
        if len(doubts) > 1:
            message += f" {len(doubts) - 1} more answers cannot be used either."
        if self.log is None:
            return f"{message} Correct the oracle, or give the right label with tell()."
        fixes = [
            f"{self.keys[row]!r}: {'<its class>' if doubt.likely is None else repr(doubt.likely)}"
            for row, doubt in list(doubts.items())[:_MOST_NAMED]
        ]
        return f"{message} To correct it, call store.update({{{', '.join(fixes)}}})."

    def _name(self, row: int) -> str:
        return f"row {row}" if self.ids is None else f"id {self.ids[row : row + 1].tolist()[0]!r}"


def is_paid_by_fit(entry: Entry) -> bool:
    """Whether an answer counts towards `max_queries`. Format 1 did not say, so its answers do."""
    return entry.purpose == "fit" or entry.time is None
