"""The traffic between a run's rounds and the record, which others may write to at any time."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from skactive._input.oracle import AnswersPending, StopLabeling
from skactive._record.claims import CeilingReached, counts_towards_budget
from skactive._record.pool_record import PoolRecord
from skactive._run.rounds import Rounds
from skactive._utils.rows import NO_ROWS


class Feed:
    """Brings the record's answers to the rounds, and keeps their questions within its limits.

    Here the record is only a cache: the run learns just the rows that it asks for. A `Job` learns
    all that the record has.
    """

    _learns_all = False

    def __init__(self, view: PoolRecord, rounds: Rounds) -> None:
        self.view, self.rounds = view, rounds

    def next_batch(self, size: int) -> np.ndarray:
        """Return the rows to put to the oracle next; none when the run is done.

        Those that the record can answer stay in the batch, so that a rerun keeps its order.
        """
        self.take_news()
        while True:
            away = self._put_off_rows_away()
            if len(self.rounds.queue.waiting) or not self._refill(0, away):
                return self.rounds.queue.waiting[:size].copy()

    def consult(self, oracle: Callable | None, rows: np.ndarray) -> bool:
        """Ask the oracle for these rows and take its answers. Return False if it wants to stop."""
        view, rounds = self.view, self.rounds
        try:
            view.ask(oracle, rows, rounds.vocabulary, rounds.enter)
        except AnswersPending:  # Questions that are chosen without most answers would be wasted.
            return len(self.rows_away()) < rounds.pool.n_labels
        except CeilingReached:
            self._end_at_limit(refused=rows)
        except StopLabeling as stop:
            if isinstance(stop, SystemExit) and not rounds.pool.n_labels:
                stop.add_note("There is no label yet, so no model was fitted.")
                raise  # it ends a script without a traceback
            return False
        return True

    def next_rows(self, n: int | None, batch_size: int) -> np.ndarray:
        """Book and return the next batch or, with a number, that many besides the outstanding."""
        self.take_news()
        rounds, queue = self.rounds, self.rounds.queue
        taken = NO_ROWS if n is None else queue.outstanding
        while True:
            rounds.enter(self.view.read(queue.waiting.tolist(), rounds.vocabulary))
            # `ask()` returns a row until it is answered, even if someone else has it.
            away = NO_ROWS if n is None else self._put_off_rows_away()
            rows = queue.waiting[~np.isin(queue.waiting, taken)]
            n_short = int(not len(rows)) if n is None else n - len(rows)
            if n_short > 0 and self._refill(0 if n is None else n_short, away):
                continue
            rows = rows[: batch_size if n is None else n]
            if self.view.book(rows):
                queue.hand_out(rows)
                return rows
            self._end_at_limit()

    def _refill(self, wanted: int = 0, but: np.ndarray = NO_ROWS) -> bool:
        return self.rounds.refill(wanted, but)

    def rows_away(self) -> np.ndarray:
        """Return the unanswered rows that are pending, or that another run has handed out."""
        view = self.view
        with view.record.lock:
            keys = [key for key, it in view.record.out.items() if it.run != view.author.run]
        rows = np.array(view.rows_of(keys), dtype=np.intp)
        return rows[~self.rounds.pool.is_answered(rows)]

    def _put_off_rows_away(self) -> np.ndarray:
        if len(away := self.rows_away()):
            self.rounds.put_off(away)
        return away

    def _end_at_limit(self, refused: np.ndarray = NO_ROWS) -> None:
        """Give up all questions but those that are booked or out, whichever run chose them."""
        view, rounds, queue = self.view, self.rounds, self.rounds.queue
        with view.record.lock:
            booked = view.first_rows_of(view.record.reserved | view.record.out)
        if np.isin(refused, booked).any():  # The limit has been lowered since they were booked.
            booked = NO_ROWS
        queued = queue.unanswered
        rounds.drop(np.setdiff1d(queued, booked))
        queue.add(rounds.pool.askable(np.setdiff1d(booked, queued)))
        queue.budget = queue.n_spent
        self.take_news()

    def extend(self, n: int) -> None:
        self.rounds.extend(n + self.rounds.n_owed)

    def take_last_answers(self) -> dict[int, Any]:
        """Take in all that a model fitted now should learn, and return the other stored labels."""
        self.take_news()
        return {}

    def take_news(self) -> None:
        """Take in the answers that were given, changed, withdrawn or put off in the record."""
        view, is_answered = self.view, self.rounds.is_answered
        rows = [row for row in view.refresh() if self._learns_all or is_answered(row)]
        answered = view.with_answers(rows)
        # What was bought for something else is not learnt, unless the run asks for it too.
        self._take_in(row for row in answered if is_answered(row) or not view.is_aside(row))
        if len(answered) < len(rows):
            unanswered = [row for row in rows if not view.has_answer(row)]
            gone = [row for row in unanswered if is_answered(row) and not view.known.present[row]]
            self.rounds.reopen(np.unique(np.array(gone, dtype=np.intp)))
            self._follow_postponements(view.keys_of(unanswered))
        view.news.clear()

    def _follow_postponements(self, keys: Iterable) -> None:
        view, rounds = self.view, self.rounds
        rows = view.first_rows_of(keys)
        rows = rows[[not rounds.is_answered(row) for row in rows.tolist()]]
        is_put_off = np.array([key in view.record.postponed for key in view.keys_of(rows)], bool)
        rounds.put_off(rows[is_put_off])
        rounds.queue.put_first(rows[~is_put_off & np.isin(rows, rounds.queue.postponed)])

    def _take_in(self, rows: Iterable[int]) -> None:
        """Enter the record's answers for these rows, where the pool lacks them or has others."""
        view, rounds, rows = self.view, self.rounds, list(filter(self._lacks, rows))
        if not rows:
            return
        expected = {*rounds.queue.unanswered.tolist(), *rounds.queue.answered}
        asked: dict[int, Any] = {}
        known: dict[int, Any] = {}
        for row, label in view.read(rows, rounds.vocabulary).items():
            is_paid = counts_towards_budget(view.entry(row)) and not view.known.present[row]
            (asked if is_paid or row in expected else known)[row] = label
        rounds.enter(known, is_asked=False)
        rounds.enter(asked)

    def _lacks(self, row: int) -> bool:
        """Return whether the pool lacks a row's stored answer. Rows of one id need it once."""
        view, rounds = self.view, self.rounds
        if not rounds.is_answered(row):
            twins = view.rows_of([view.keys[row]])
            return row == twins[0] and not any(map(rounds.is_answered, twins))
        label = view.entry(row).label
        label = None if label == rounds.missing_label else label
        return label != rounds.pool.label(row) and not (label is None and view.known.present[row])
