"""Getting a strategy's questions round by round, within a budget, and entering their answers."""

from copy import deepcopy
from typing import Any

import numpy as np

from skactive._labels.inputs import Inputs
from skactive._labels.vetting import Vocabulary
from skactive._run.repeats import Cover
from skactive._run.skips import pass_over
from skactive._run.strategy import Strategy
from skactive._utils.labels import read_labels, union, with_gaps
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS
from skactive._utils.threads import one_blas_thread


class Questions:
    """It reads the learner's parameters once.

    `waiting` are the rows that have been chosen and not answered, and `postponed` those put off.
    """

    def __init__(
        self, learner: Any, given: Inputs, pool: Pool, strategy: Strategy, *earlier: np.ndarray
    ) -> None:
        self.pool, self.strategy, self.ids, self.ledger = pool, strategy, given.ids, given.ledger
        self.asked = self.ledger.said
        self.waiting = self.postponed = NO_ROWS
        self.termination: str | None = None
        self.budget, self.fewest = len(pool), 0
        if learner.max_queries is not None:
            self.budget = learner.max_queries - pool.n_asked_earlier
        self.batch_size = len(pool) if learner.batch_size == "auto" else learner.batch_size
        self.given_classes = union(pool.declared, given.labels.values, *earlier)
        self._missing_label = learner.missing_label
        columns = ("n_seen", "n_queries", *strategy.history_columns)
        self._history: dict[str, list] = {column: [] for column in columns}
        self._cover = Cover(self.asked) if strategy.takes_revisions else None
        self._proposed: set[int] = set()
        self._needs_restart = False
        self._idle_at: tuple | None = None
        # Midway through a stream the strategy is costly to copy, and seldom started again.
        self._fresh = _copy(strategy) if pool.earlier is None or self.ledger.stored else None
        if not given.is_simulation:
            pool.record(np.flatnonzero(given.labels.present), given.labels.values, Source.KNOWN)
        strategy.begin(pool)

    @property
    def vocabulary(self) -> Vocabulary:
        classes = union(self.given_classes, self.pool.declared, self.pool.classes)
        return Vocabulary(classes, self.pool.declared, self._missing_label)

    @property
    def n_spent(self) -> int:
        """The rows that count towards the budget, answered or yet to be."""
        return len(self.asked) + len(self.waiting) + len(self.postponed)

    def refill(self, wanted: int = 0) -> bool:
        """Add rows to `waiting`: the next round's or, failing that, those that were put off."""
        n_before = len(self.waiting)
        with one_blas_thread():
            while self._can_propose() and len(self.waiting) == n_before:
                self._next_round(wanted)
        if len(self.waiting) == n_before:
            self.waiting, self.postponed = np.append(self.waiting, self.postponed), NO_ROWS
        return len(self.waiting) > n_before

    def _can_propose(self) -> bool:
        return self.termination is None and self._idle_at != self._state()

    def _state(self) -> tuple:
        return self.pool.revision, len(self.asked), self.n_spent, self.budget

    def _next_round(self, wanted: int) -> None:
        left = max(self.budget - self.n_spent, 0)
        outstanding = np.append(self.waiting, self.postponed)
        self.pool.hold(outstanding)
        # With no budget left, one more proposal tells whether the budget is what ended the run.
        proposal = self._propose(max(left, 1), wanted) if left or not len(outstanding) else NO_ROWS
        if len(proposal) and left:
            self._queue(self._worth_asking(proposal)[:left])
        elif len(outstanding):  # their answers may yet raise new questions
            self._idle_at = self._state()
            return
        else:
            self._end("max_queries" if len(proposal) else self.strategy.termination)
        counts = {"n_seen": self.strategy.rows_seen, "n_queries": self.n_spent}
        entry = {**counts, **self.strategy.progress()}
        for column, values in self._history.items():
            values.append(entry[column])

    def _propose(self, most: int, wanted: int = 0) -> np.ndarray:
        self._bring_up_to_date()
        self.strategy.wanted = wanted
        n_free = 0 if self._cover is None else len(self._cover.copies)  # they take no budget
        proposal = self.strategy.propose(self.pool, most + n_free)
        self._proposed = set(proposal.tolist())
        if not len(proposal) and (n_owed := self.fewest - self.n_spent) > 0:
            return self.strategy.propose_more(self.pool, n_owed)
        return proposal

    def _worth_asking(self, rows: np.ndarray) -> np.ndarray:
        if self._cover is None:  # the papers' algorithms ask as they are written
            return rows
        rows = self._cover.screen(self.pool, rows)
        return pass_over(self.strategy.settings.estimator, self.pool, self.asked, rows)

    def _queue(self, rows: np.ndarray) -> None:
        # A pandas answer indexed 0, 1, 2... then reads the same by index as by position.
        is_range = len(rows) and rows.max() < len(rows)
        self.waiting = np.append(self.waiting, np.sort(rows) if is_range else rows)

    def _end(self, termination: str) -> None:
        self.termination = termination

    def _bring_up_to_date(self) -> None:
        if self._cover is not None:
            self._cover.settle(self.pool)
        is_broken = self.pool.drop_lost_classes() or self._needs_restart
        self._needs_restart = False
        if is_broken and self._fresh is not None:
            self.pool.reopen(np.flatnonzero(self.pool.source == Source.INFERRED))
            self.strategy = _copy(self._fresh)
            self.strategy.begin(self.pool)

    def tell(self, rows: np.ndarray, answer: Any) -> None:
        labels = self.ledger.read(rows, answer, self.vocabulary)
        self.enter(dict(zip(rows.tolist(), with_gaps(labels), strict=True)), labels=labels)

    def enter(self, said: dict[int, Any], *, is_asked: bool = True, labels: Any = None) -> None:
        """Put checked answers in the pool, whether they are new or replace others."""
        if not said:
            return
        rows = np.fromiter(said, dtype=np.intp)
        values, present = labels or read_labels(list(said.values()))
        if not said.keys() <= self._proposed:
            self._revise()
            if self._cover is not None:
                self._cover.notice(self.pool.X, rows)
        self._proposed -= said.keys()
        self.pool.record(rows[present], values, Source.QUERIED if is_asked else Source.KNOWN)
        self.pool.skip(rows[~present])
        self._unqueue(rows)
        if is_asked:
            self.asked.update(said)

    def withdraw(self, rows: np.ndarray) -> None:
        """Take answers back. Their rows are asked for next, as far as the budget goes."""
        if (self.pool.source[rows] >= Source.KNOWN).any():
            self._revise()
        self._unqueue(rows)
        self.pool.reopen(rows)
        for row in rows.tolist():
            self.asked.pop(row, None)
        self.waiting = np.append(rows[: max(self.budget - self.n_spent, 0)], self.waiting)

    def postpone(self, rows: np.ndarray) -> None:
        self._unqueue(rows)
        self.postponed = np.append(self.postponed, rows)

    def _unqueue(self, rows: np.ndarray) -> None:
        is_whole = np.array_equal(rows, self.waiting)
        self.waiting = NO_ROWS if is_whole else self.waiting[~np.isin(self.waiting, rows)]
        if len(self.postponed):
            self.postponed = self.postponed[~np.isin(self.postponed, rows)]

    def drop_questions(self) -> None:
        """Give up the waiting rows, which were chosen with less knowledge than there is now."""
        if len(self.waiting):
            self.pool.reopen(self.waiting)
            self.waiting = NO_ROWS
            self._revise()

    def _revise(self) -> None:
        """A strategy that cannot take a revision starts again, and has to earn its stop anew."""
        if not self.strategy.takes_revisions:
            self._needs_restart, self.termination = True, None

    def look_through(self) -> None:
        """Let a strategy that walks through the rows pass the rest of them, asking nothing."""
        with one_blas_thread():
            self._bring_up_to_date()
            held = [NO_ROWS]
            while self.strategy.rows_seen < len(self.pool) and self.pool.n_labels:
                held.append(self.strategy.propose(self.pool, len(self.pool)))
                self.pool.hold(held[-1])
                if not len(held[-1]):
                    break
            self.pool.reopen(np.concatenate(held))

    def history(self) -> dict[str, np.ndarray]:
        history = {column: np.array(values) for column, values in self._history.items()}
        # The last round may have been cut short, or joined by answers from the store.
        history["n_queries"] = history["n_queries"].clip(max=len(self.asked))
        history["n_queries"][-1:] = len(self.asked)
        return history | {"n_withdrawn": np.zeros_like(history["n_queries"])}


def _copy(strategy: Strategy) -> Strategy:
    """The settings are shared: they never change, and the base may hold a large encoder."""
    shared = strategy.settings, strategy.settings.estimator
    return deepcopy(strategy, {id(each): each for each in shared})
