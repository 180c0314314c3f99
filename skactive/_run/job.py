"""One labeling job: its questions, kept in step with the label store, and its result."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from skactive._labels.ledger import is_paid_by_fit
from skactive._run.questions import Questions
from skactive._run.result import Result
from skactive._utils.labels import union
from skactive._utils.pool import Source


class Job(Questions):
    """Ask and tell, for `fit` and for `Run` alike."""

    name: str | None = None
    """Its name in the store's notes, if it resumes. If not, the store is only a cache."""

    def ask(self) -> np.ndarray:
        if not len(self.waiting):
            self.take_news()
            self.refill()
        return self.waiting[: self.batch_size].copy()

    def _end(self, termination: str) -> None:
        super()._end(termination)
        log, note = self.ledger.log, (termination, self.ledger.length)
        is_for_good = self.asked and termination != "max_queries" and self.strategy.takes_revisions
        if is_for_good and self.name and log and note not in log.notes(self.name):
            log.add_note(self.name, *note)

    def take_news(self) -> None:
        """Take in what the store has got from others. As a cache it can only correct answers."""
        rows = [row for row in self.ledger.refresh() if self.name or row in self.asked]
        self.take_in(rows)
        gone = [row for row in rows if row in self.ledger.withdrawn and self._has_answer(row)]
        if gone := [row for row in gone if not self._is_in_y(row)]:
            self.withdraw(np.unique(gone))
        self.ledger.news.clear()

    def answer_from_store(self) -> None:
        if rows := [row for row in self.waiting.tolist() if row in self.ledger.stored]:
            self.enter(self.ledger.read_stored(rows, self.vocabulary))

    def save(self, said: dict[int, Any], labeler: str | None) -> None:
        """Write answers to the store, and any earlier ones that it failed to save."""
        if self.ledger.log is not None:
            self.ledger.refresh()
            stored, withdrawn = self.ledger.stored, self.ledger.withdrawn
            unsaved = self.asked.keys() - stored.keys() - withdrawn.keys() - said.keys()
            self.ledger.save("answer", {row: self.asked[row] for row in sorted(unsaved)})
            self.ledger.save("answer", said, labeler)

    def take_in(self, rows: Iterable[int]) -> None:
        """Enter the store's answers for these rows, where the pool lacks them or has others."""
        stored = self.ledger.stored
        rows = [row for row in rows if row in stored and self.lacks(row)]
        if not rows:
            return
        expected = {*self.waiting.tolist(), *self.postponed.tolist(), *self.asked}
        asked: dict[int, Any] = {}
        known: dict[int, Any] = {}
        for row, label in self.ledger.read_stored(rows, self.vocabulary).items():
            is_paid = is_paid_by_fit(stored[row]) and not self.ledger.known.present[row]
            (asked if is_paid or row in expected else known)[row] = label
        self.enter(known, is_asked=False)
        self.enter(asked)

    def lacks(self, row: int) -> bool:
        """Whether the store's answer for a row is news. Rows that share an id need it once."""
        label = self.ledger.stored[row].label
        label = None if label == self._missing_label else label
        if self._has_answer(row):
            return label != self.pool.label(row) and not (label is None and self._is_in_y(row))
        twins = self.ledger.sharing_id(row)
        return row == twins[0] and not any(map(self._has_answer, twins))

    def _has_answer(self, row: int) -> bool:
        return row in self.asked or self.pool.source[row] == Source.KNOWN

    def _is_in_y(self, row: int) -> bool:
        return bool(self.ledger.known.present[row])

    def result(self) -> Result:
        self.take_news()
        was_at = self.strategy
        self._bring_up_to_date()
        if self.strategy is not was_at and self.termination not in (None, "max_queries"):
            self.look_through()
        rows = [row for row in self.ledger.stored if self.name and not self._has_answer(row)]
        stored = self.ledger.read_stored(rows, self.vocabulary) if rows else {}
        unlearnt = {row: label for row, label in stored.items() if label is not None}
        classes = union(self.vocabulary.classes, np.array(list(unlearnt.values())))
        asked = np.fromiter(self.asked, dtype=np.intp)
        termination = self.termination if self.termination and not len(self.waiting) else "stopped"
        return Result(
            self.pool, self.strategy, classes, asked, termination, self.history(), unlearnt
        )
