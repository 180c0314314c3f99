"""A run's rounds: the strategy proposes rows within a budget, and their answers enter its pool.

Nothing here knows of the record. `feed` brings the answers from there.
"""

from copy import deepcopy
from typing import Any

import numpy as np

from skactive._input.inputs import Inputs
from skactive._input.vetting import Vocabulary
from skactive._run.repeats import Repeats, pass_over
from skactive._run.strategy import Strategy
from skactive._stages.stop import RandomCheck
from skactive._utils.chunks import one_blas_thread
from skactive._utils.labels import check_same_kind, read_labels, union, without_gaps
from skactive._utils.pool import Pool, Source
from skactive._utils.rows import NO_ROWS


class Queue:
    """The rows that a run has chosen, by their positions in X. There are at most `budget`."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.waiting = NO_ROWS  # to be asked for, in order
        self.postponed = NO_ROWS  # put off, or out with someone else
        self.answered: dict[int, None] = {}  # in the order of their answers
        self.outstanding = NO_ROWS  # the waiting rows that have been handed out

    @property
    def unanswered(self) -> np.ndarray:
        return np.append(self.waiting, self.postponed)

    @property
    def n_spent(self) -> int:
        return len(self.answered) + len(self.waiting) + len(self.postponed)

    @property
    def n_left(self) -> int:
        return max(self.budget - self.n_spent, 0)

    def add(self, rows: np.ndarray) -> None:
        self.waiting = np.append(self.waiting, rows)

    def hand_out(self, rows: np.ndarray) -> None:
        self.outstanding = np.append(self.outstanding, rows[~np.isin(rows, self.outstanding)])

    def remove(self, rows: np.ndarray) -> None:
        self.outstanding = self.outstanding[~np.isin(self.outstanding, rows)]
        self.waiting = self.waiting[~np.isin(self.waiting, rows)]
        self.postponed = self.postponed[~np.isin(self.postponed, rows)]

    def put_first(self, rows: np.ndarray) -> None:
        """Make these rows the next questions, answered or not, as far as the budget goes."""
        self.remove(rows)
        for row in rows.tolist():
            self.answered.pop(row, None)
        self.waiting = np.append(rows[: self.n_left], self.waiting)

    def put_off(self, rows: np.ndarray) -> None:
        self.remove(rows)
        self.postponed = np.append(self.postponed, rows)


class Rounds:
    """A strategy at work on a pool.

    `termination` is why it proposes no more rows, or None while it does. `check` is what the random
    rows had shown at its stop.
    """

    def __init__(self, learner: Any, given: Inputs, pool: Pool, strategy: Strategy) -> None:
        self.pool, self.strategy = pool, strategy
        self.max_queries = learner._budget(len(pool))
        self.queue = Queue(len(pool) if self.max_queries is None else self.max_queries)
        self.termination: str | None = None
        self.check: RandomCheck | None = None
        self._classes = union(given.labels.values, given.prior and given.prior.classes)
        self.missing_label = learner.missing_label
        self._history: dict[str, list] = {
            column: [] for column in ("n_seen", "n_queries", *strategy.history_columns)
        }
        # The papers' algorithms ask as they are written, for repeats too.
        is_screened = strategy.takes_revisions
        self._repeats = Repeats(given.rows, self.queue.answered) if is_screened else None
        self._proposed: set[int] = set()
        self._extended_to = 0  # the number of questions that `extend` calls for, in all
        self._idle_at: tuple | None = None  # the progress at which it only awaited answers
        self._fresh_strategy, self._needs_restart = _copy(strategy), False
        if not given.is_simulation:
            pool.record(np.flatnonzero(given.labels.present), given.labels.values, Source.KNOWN)
        strategy.begin(pool)

    @property
    def vocabulary(self) -> Vocabulary:
        classes = union(self._classes, self.pool.declared, self.pool.classes)
        return Vocabulary(classes, self.pool.declared, self.missing_label)

    @property
    def history(self) -> dict[str, np.ndarray]:
        history = {column: np.array(values) for column, values in self._history.items()}
        # The last round may have been cut short, or joined by answers from the store.
        history["n_queries"] = history["n_queries"].clip(max=len(self.queue.answered))
        history["n_queries"][-1:] = len(self.queue.answered)
        return history | {"n_withdrawn": np.zeros_like(history["n_queries"])}

    @property
    def n_owed(self) -> int:
        """The number of rows that an extension calls for, and that are still to be chosen."""
        return max(self._extended_to - self.queue.n_spent, 0)

    def is_answered(self, row: int) -> bool:
        return row in self.queue.answered or self.pool.source[row] == Source.KNOWN

    def add_class(self, label: Any) -> None:
        classes = self.vocabulary.classes
        values, present = read_labels([label], self.missing_label, origin="label")
        if not present.all():
            raise ValueError(f"{label!r} marks a skip, so it cannot be a class.")
        check_same_kind(values, classes, "label")
        if not np.isin(values, classes).all():
            self._classes = union(self._classes, values)
            if self.pool.declared is not None:
                self.pool.declared = union(self.pool.declared, values)
            self.termination = None

    def extend(self, n: int) -> None:
        """Ask for `n` more rows, whatever the stop and the budget say."""
        queue = self.queue
        self._extended_to = queue.n_spent + n
        queue.budget = max(0 if self.termination else queue.budget, self._extended_to)
        self.termination = None

    # Choosing rows.

    def refill(self, wanted: int, but: np.ndarray) -> bool:
        """Add waiting rows: the next round's or else the postponed ones, `but` for some."""
        queue, n_before = self.queue, len(self.queue.waiting)
        with one_blas_thread():
            while len(queue.waiting) == n_before:
                if self.termination is not None or self._idle_at == self._progress():
                    break
                self._next_round(wanted)
        if len(queue.waiting) == n_before:
            back = queue.postponed[~np.isin(queue.postponed, but)]
            queue.remove(back)
            queue.add(back)
        return len(queue.waiting) > n_before

    def _progress(self) -> tuple:
        return self.pool.revision, len(self.queue.answered), self.queue.n_spent, self.queue.budget

    def _next_round(self, wanted: int) -> None:
        n_left, unanswered = self.queue.n_left, self.queue.unanswered
        self.pool.hold(unanswered)
        # With no budget left, one more proposal tells whether the budget is what ended the run.
        may_propose = n_left or not len(unanswered)
        proposal = self._propose(max(n_left, 1), wanted) if may_propose else NO_ROWS
        if len(proposal) and n_left:
            rows = self._worth_asking(proposal)[:n_left]
            # A pandas answer indexed 0, 1, 2... then reads the same by index as by position.
            is_range = len(rows) and rows.max() < len(rows)
            self.queue.add(np.sort(rows) if is_range else rows)
        elif len(unanswered):  # their answers may yet raise new questions
            self._idle_at = self._progress()
            return
        elif len(proposal):
            self.termination = "max_queries"
        else:
            self.termination = self.strategy.termination
            self.check = self.strategy.random_check(self.pool)
        counts = {"n_seen": self.strategy.rows_seen, "n_queries": self.queue.n_spent}
        entry = counts | self.strategy.progress()
        for column, values in self._history.items():
            values.append(entry[column])

    def _propose(self, most: int, wanted: int) -> np.ndarray:
        self.bring_up_to_date()
        self.strategy.wanted = wanted
        n_free = 0 if self._repeats is None else len(self._repeats.copies)  # they take no budget
        proposal = self.strategy.propose(self.pool, most + n_free)
        self._proposed = set(proposal.tolist())
        if not len(proposal) and self.n_owed:
            return self.strategy.propose_more(self.pool, self.n_owed)
        return proposal

    def _worth_asking(self, rows: np.ndarray) -> np.ndarray:
        if self._repeats is None:
            return rows
        rows = self._repeats.screen(self.pool, rows)
        return pass_over(self.strategy.settings.estimator, self.pool, self.queue.answered, rows)

    def bring_up_to_date(self) -> None:
        """Let the pool and the strategy catch up with answers that were changed."""
        if self._repeats is not None:
            self._repeats.settle(self.pool)
        if self.pool.drop_lost_classes() or self._needs_restart:
            self.pool.reopen(np.flatnonzero(self.pool.source == Source.INFERRED))
            self.strategy, self._needs_restart = _copy(self._fresh_strategy), False
            self.strategy.begin(self.pool)

    def pass_remaining_rows(self) -> None:
        """Let a strategy that walks through the rows reach their end, asking nothing."""
        pool = self.pool
        with one_blas_thread():
            self.bring_up_to_date()
            held = [NO_ROWS]
            while self.strategy.rows_seen < len(pool) and pool.n_labels:
                held.append(self.strategy.propose(pool, len(pool)))
                pool.hold(held[-1])
                if not len(held[-1]):
                    break
            pool.reopen(np.concatenate(held))

    # Taking answers, and giving questions up.

    def enter(self, labels: dict[int, Any], *, is_asked: bool = True) -> None:
        """Put checked answers in the pool, whether they are new or replace others."""
        if not labels:
            return
        rows = np.fromiter(labels, dtype=np.intp)
        values, present = without_gaps(labels.values())
        if not labels.keys() <= self._proposed:
            self._revise()
        self._proposed -= labels.keys()
        self.pool.record(rows[present], values, Source.QUERIED if is_asked else Source.KNOWN)
        self.pool.skip(rows[~present])
        self.queue.remove(rows)
        if is_asked:
            self.queue.answered.update(dict.fromkeys(labels))

    def reopen(self, rows: np.ndarray) -> None:
        """Take answers out of the pool. Their rows come next, as far as the budget goes."""
        if self.pool.is_labelled(rows).any():
            self._revise()
        self.pool.reopen(rows)
        self.queue.put_first(rows)

    def put_off(self, rows: np.ndarray) -> None:
        rows = rows[~np.isin(rows, self.queue.postponed)]
        if not np.isin(rows, self.queue.waiting).all():
            self._revise()
        self.queue.put_off(rows)

    def drop(self, rows: np.ndarray) -> None:
        if len(rows):
            self.pool.reopen(rows)
            self.queue.remove(rows)
            self._revise()

    def _revise(self) -> None:
        """Note that answers have changed. A strategy that cannot take that will start again."""
        self._needs_restart = not self.strategy.takes_revisions
        if not self.strategy.stop_is_lasting:
            self.termination = None


def _copy(strategy: Strategy) -> Strategy:
    """Return a deep copy that shares the settings, since the base may hold a large encoder."""
    shared = strategy.settings, strategy.settings.estimator
    return deepcopy(strategy, {id(each): each for each in shared})
