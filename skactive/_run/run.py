"""The run: what users, `fit` and the page drive, to ask for rows and to tell their answers.

Its `Rounds` choose the rows. Every answer goes into the record first, and its `Feed` brings it from
there to the rounds.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np

from skactive._input.oracle import told_in_order
from skactive._record.pool_record import PoolRecord
from skactive._run.feed import Feed
from skactive._run.job import Job
from skactive._run.result import Result
from skactive._run.rounds import Rounds
from skactive._stages.stop import RandomCheck
from skactive._utils.labels import without_gaps
from skactive._utils.parameters import check_integer


class Run:
    """A labeling run that you drive yourself. Get one from an estimator's ``start``.

    If the estimator's oracle is a :class:`~skactive.oracles.LabelStore`, every answer is saved
    there, and what others save there is taken in. A run is for one thread at a time.

    It can be pickled between any two calls, and loaded by the same versions of skactive and
    scikit-learn. The pickle holds the data, the answers and the store's path, but no oracle.

    Attributes
    ----------
    sample_id : ndarray of shape (n_samples,) or None
        The ids that were passed to ``start``.
    """

    def __init__(self, learner: Any, view: PoolRecord, rounds: Rounds, inner: Any = None) -> None:
        # `inner` is the learner inside a MultiLabelLearner, whose settings name the job.
        self.sample_id = view.ids
        self._learner, self._has_finished = learner, False
        self._view, self._rounds = view, rounds
        self._batch_size = len(rounds.pool) if learner.batch_size == "auto" else learner.batch_size
        resumes = view.author.purpose == "fit" and (view.record.path or view.record.answers)
        self._feed = Job(view, rounds, inner or learner) if resumes else Feed(view, rounds)

    def __getstate__(self) -> dict[str, Any]:
        # An oracle is often a lambda or holds a connection, and a run never calls it.
        learner = self._learner._with_oracle(None)
        vars(learner).pop("interrupted_run_", None)
        return vars(self) | {"_learner": learner, "_has_finished": False}

    @property
    def labels(self) -> dict[int, Any]:
        """The answers so far, by position in X, in the order given. None is a skip."""
        return {row: self._rounds.pool.label(row) for row in self._rounds.queue.answered}

    @property
    def outstanding(self) -> np.ndarray:
        """The positions that ``ask`` has returned and that await their answers."""
        return self._rounds.queue.outstanding.copy()

    @property
    def termination(self) -> str | None:
        """Why there are no more questions, as in ``termination_condition_``; else None."""
        return None if len(self._rounds.queue.unanswered) else self._rounds.termination

    @property
    def random_check(self) -> RandomCheck | None:
        """What the random rows showed before the run stopped, as in ``random_check_``."""
        if self.termination in (None, "max_queries", "one_class"):
            return None
        return self._rounds.strategy.random_check(self._rounds.pool) or self._rounds.check

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The rounds so far, as in ``history_``."""
        return self._rounds.history

    def ask(self, n: int | None = None) -> np.ndarray:
        """Return the positions in X of the rows to label next.

        Parameters
        ----------
        n : int, default=None
            With None, the next batch: a row is returned again until it has been answered, and
            the result is empty when the run is done. With a number, that many rows besides the
            outstanding ones. There are fewer if the budget or the questions run out, which the
            outstanding answers may still change. A label store notes that those rows are out, so
            that no other run asks for them.
        """
        check_integer(n, "n", least=0, also=(None,))
        rows, all_lost = self.next_rows(n), set[int]()
        while n is not None and len(lost := self._view.hand_out(rows)):
            self._rounds.put_off(lost)  # another run has just taken them
            rows = rows[~np.isin(rows, lost)]
            if not all_lost.issuperset(lost.tolist()):  # they come again once no others are left
                rows = np.append(rows, self.next_rows(len(lost)))
            all_lost.update(lost.tolist())
        return rows

    def tell(self, positions: Any, labels: Any, *, labeler: str | None = None) -> None:
        """Record answers for some or all of the rows that ``ask`` returned.

        A label of None skips its row: it counts as asked and is not asked again. ``labeler`` says
        who answered, for the store's history. If the answers are refused, none is recorded, and the
        call can be made again.
        """
        self._save(self._awaited(positions), positions, labels, labeler)

    def correct(self, positions: Any, labels: Any, *, labeler: str | None = None) -> None:
        """Do as ``tell`` does for any rows: answered, outstanding or never asked for."""
        self._save(self._read_positions(positions, None, "is not in X"), positions, labels, labeler)

    def withdraw(self, positions: Any, *, labeler: str | None = None) -> None:
        """Take back the answers or skips at these positions. ``ask`` offers their rows next."""
        view = self._view
        view.outlive_file()
        self._feed.take_news()
        rows = self._read_positions(positions, view.answered(), "has no answer")
        view.record.withdraw(view.keys_of(rows), view.author.named(labeler))
        self._rounds.reopen(rows)

    def postpone(self, positions: Any) -> None:
        """Put off some rows that ``ask`` returned. It offers them again when it has no others."""
        rows, view = self._awaited(positions), self._view
        view.record.postpone(view.keys_of(rows), view.author)
        view.refresh()
        for row in rows.tolist():
            view.news.pop(row, None)
        self._rounds.queue.put_off(rows)

    def add_class(self, label: Any) -> None:
        """Allow one more class in this run. A run that had stopped by itself looks again."""
        self._rounds.add_class(label)

    def extend(self, n: int) -> None:
        """Go on for ``n`` more rows, although the learner has stopped or its budget is spent."""
        check_integer(n, "n", least=1)
        self._view.outlive_file()
        self._feed.take_news()
        self._feed.extend(n)

    def finish(self) -> Any:
        """Fit the estimator to the answers so far. The run can go on afterwards.

        The first call returns the estimator that started the run. Later ones, and those of a run
        that was pickled, return a copy of it, so no call changes a model that was returned.
        """
        self._view.outlive_file()
        model = copy(self._learner) if self._has_finished else self._learner
        model._take_result(self.result())._detach()
        self._has_finished = True
        return model

    # For the estimators and the page. The manual does not list these.

    def next_batch(self) -> np.ndarray:
        return self._feed.next_batch(self._batch_size)

    def consult(self, oracle: Callable | None, rows: np.ndarray) -> bool:
        return self._feed.consult(oracle, rows)

    def next_rows(self, n: int | None = None) -> np.ndarray:
        """Do as `ask` does, without telling the store that the rows are out."""
        self._view.outlive_file()
        return self._feed.next_rows(n, self._batch_size)

    def prepare_scores(self) -> None:
        self._rounds.strategy.prepare_scores(self._rounds.pool)

    def class_scores(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        return self._rounds.strategy.class_scores(self._rounds.pool, positions)

    def mark_stopped(self, reason: str) -> None:
        """Take over the stop of an earlier job on these rows, whose classes had other names."""
        if isinstance(self._feed, Job) and self._rounds.pool.n_labels:
            self._feed.note_stop(reason, None)
            self._feed.restore_stop(reason)

    def progress(self) -> tuple[int, int]:
        """Return how many rows the strategy has gone through, and how many have been answered."""
        return self._rounds.strategy.rows_seen, len(self._rounds.queue.answered)

    def n_rows_away(self) -> int:
        return len(self._feed.rows_away())

    def paid_answers(self) -> list:
        """Return the answers that only this run holds, for another to take over."""
        return [] if self._view.record.is_store else self._view.paid_answers()

    def result(self) -> Result:
        """Return what a learner sets its fitted attributes from."""
        rounds = self._rounds
        unlearnt = self._feed.take_last_answers()
        before = rounds.strategy
        rounds.bring_up_to_date()
        if rounds.strategy is not before and rounds.termination not in (None, "max_queries"):
            rounds.pass_remaining_rows()
        return Result(
            rounds.pool,
            rounds.strategy,
            rounds.vocabulary.having_met(without_gaps(unlearnt.values()).values).classes,
            np.fromiter(rounds.queue.answered, dtype=np.intp),
            self.termination or "stopped",
            rounds.history,
            unlearnt,
            self._view,
            self.random_check,
        )

    def _save(self, rows: np.ndarray, positions: Any, answer: Any, labeler: str | None) -> None:
        answer = list(answer) if isinstance(answer, Iterator) else answer
        answer = told_in_order(answer, self._view.X, positions, self.sample_id)
        labels = self._view.check(rows, answer, self._rounds.vocabulary)
        self._view.outlive_file()
        self._view.save(labels, labeler)
        self._rounds.enter(labels)

    def _awaited(self, positions: Any) -> np.ndarray:
        problem = "was not asked for, or is answered already, in which case correct() changes it"
        return self._read_positions(positions, self._rounds.queue.unanswered, problem)

    def _read_positions(self, positions: Any, allowed: Any, problem: str) -> np.ndarray:
        rows = np.asarray(positions)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise ValueError("positions must be a list of integers, as ask() returns them.")
        is_row = (rows >= 0) & (rows < len(self._rounds.pool))
        unexpected = rows[~(is_row if allowed is None else np.isin(rows, allowed))]
        if unexpected.size:
            raise ValueError(f"Row {unexpected[0]} {problem}. A run takes positions in X, not ids.")
        if len(np.unique(rows)) < len(rows):
            raise ValueError("positions names a row more than once.")
        return rows.astype(np.intp)
