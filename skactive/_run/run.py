"""The public face of a job that the user drives."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skactive._labels.alignment import told_in_order
from skactive._run.job import Job
from skactive._run.result import Result
from skactive._utils.labels import check_same_kind, read_labels, union, with_gaps
from skactive._utils.parameters import check_integer
from skactive._utils.rows import NO_ROWS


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

    def __init__(self, job: Job, build: Callable[[Result], Any]) -> None:
        self._job, self._build, self.sample_id = job, build, job.ids
        self._handed_out = NO_ROWS

    @property
    def labels(self) -> dict[int, Any]:
        """The answers so far, by position in X, in the order given. None is a skip."""
        return dict(self._job.asked)

    @property
    def outstanding(self) -> np.ndarray:
        """The positions that ``ask`` has returned and that await their answers."""
        return self._handed_out[np.isin(self._handed_out, self._job.waiting)]

    @property
    def termination(self) -> str | None:
        """Why there are no more questions, as in ``termination_condition_``; else None."""
        return None if len(self._job.waiting) + len(self._job.postponed) else self._job.termination

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The rounds so far, as in ``history_``."""
        return self._job.history()

    def ask(self, n: int | None = None) -> np.ndarray:
        """Return the positions in X of the rows to label next.

        Parameters
        ----------
        n : int, default=None
            With None, the next batch: a row is returned again until it has been answered, and
            the result is empty when the run is done. With a number, that many rows besides the
            outstanding ones. There are fewer if the budget or the questions run out, which the
            outstanding answers may still change.

        Returns
        -------
        positions : ndarray of shape (n_rows,)
        """
        check_integer(n, "n", least=0, also=(None,))
        job = self._job
        job.take_news()
        taken = NO_ROWS if n is None else self.outstanding
        while True:
            job.answer_from_store()
            rows = job.waiting[~np.isin(job.waiting, taken)]
            n_short = int(not len(rows)) if n is None else n - len(rows)
            if n_short <= 0 or not job.refill(0 if n is None else n_short):
                break
        rows = rows[: job.batch_size if n is None else n]
        self._handed_out = np.append(self.outstanding, rows[~np.isin(rows, self.outstanding)])
        return rows

    def tell(self, positions: Any, labels: Any, *, labeler: str | None = None) -> None:
        """Record answers for some or all of the rows that ``ask`` returned.

        If the answers are refused, none is recorded, and the call can be made again.

        Parameters
        ----------
        positions : array-like of shape (n_rows,)
            Positions from ``ask``.
        labels : array-like of shape (n_rows,)
            Their labels. None skips a row: it counts as asked and is not asked again.
        labeler : str, default=None
            Who answered, for the store's history.
        """
        self._record(self._awaited(positions), positions, labels, labeler)

    def correct(self, positions: Any, labels: Any, *, labeler: str | None = None) -> None:
        """Set the labels of any rows, whether they have an answer, await one or were never asked.

        Parameters
        ----------
        positions : array-like of shape (n_rows,)
        labels : array-like of shape (n_rows,)
        labeler : str, default=None
            As for ``tell``.
        """
        rows = self._rows(positions, None, "is not in X")
        self._record(rows, positions, labels, labeler)

    def withdraw(self, positions: Any, *, labeler: str | None = None) -> None:
        """Take answers or skips back. ``ask`` offers their rows next.

        Parameters
        ----------
        positions : array-like of shape (n_rows,)
        labeler : str, default=None
            As for ``tell``.
        """
        job = self._job
        job.take_news()
        rows = self._rows(positions, [*job.asked, *job.ledger.stored], "has no answer")
        stored = [row for row in rows.tolist() if row in job.ledger.stored]
        job.ledger.save("removal", dict.fromkeys(stored), labeler)
        self._handed_out = self.outstanding
        job.withdraw(rows)

    def postpone(self, positions: Any) -> None:
        """Put rows off. ``ask`` offers them again when it has nothing else.

        Parameters
        ----------
        positions : array-like of shape (n_rows,)
            Positions from ``ask``.
        """
        self._job.postpone(self._awaited(positions))
        self._handed_out = self.outstanding

    def add_class(self, label: Any) -> None:
        """Allow one more class. A run that had stopped by itself looks again.

        Parameters
        ----------
        label : int or str
            It joins the estimator's ``classes`` for this run only.
        """
        job, vocabulary = self._job, self._job.vocabulary
        values, present = read_labels([label], vocabulary.missing_label, origin="label")
        if not present.all():
            raise ValueError(f"{label!r} marks a skip, so it cannot be a class.")
        check_same_kind(values, vocabulary.classes, "label")
        if not np.isin(values, vocabulary.classes).all():
            job.given_classes = union(job.given_classes, values)
            if job.pool.declared is not None:
                job.pool.declared = union(job.pool.declared, values)
            job.termination = None

    def extend(self, n: int) -> None:
        """Go on for ``n`` more rows, although the learner has stopped or its budget is spent.

        Parameters
        ----------
        n : int
        """
        check_integer(n, "n", least=1)
        job = self._job
        job.fewest = max(job.fewest, job.n_spent) + n
        job.budget = job.fewest if job.termination else max(job.budget, job.fewest)
        job.termination = None

    def finish(self) -> Any:
        """Fit the estimator to the answers so far. The run can go on afterwards.

        Returns
        -------
        model : estimator
            The first time, the estimator that started the run, fitted. After that, and for a run
            that was pickled, a copy of it. No later call changes a model that was returned.
        """
        return self._build(self._job.result())

    def _record(self, rows: np.ndarray, positions: Any, answer: Any, labeler: str | None) -> None:
        job, ledger = self._job, self._job.ledger
        answer = list(answer) if isinstance(answer, Iterator) else answer
        answer = told_in_order(answer, ledger.X, positions, job.ids)
        labels = ledger.read(rows, answer, job.vocabulary)
        said = dict(zip(rows.tolist(), with_gaps(labels), strict=True))
        job.save(said, labeler)
        job.enter(said, labels=labels)

    def _awaited(self, positions: Any) -> np.ndarray:
        problem = "was not asked for, or is answered already, in which case correct() changes it"
        return self._rows(positions, np.append(self._job.waiting, self._job.postponed), problem)

    def _rows(self, positions: Any, allowed: Any, problem: str) -> np.ndarray:
        rows = np.asarray(positions)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise ValueError("positions must be a list of integers, as ask() returns them.")
        is_row = (rows >= 0) & (rows < len(self._job.pool))
        if (unexpected := rows[~(is_row if allowed is None else np.isin(rows, allowed))]).size:
            raise ValueError(f"Row {unexpected[0]} {problem}. A run takes positions in X, not ids.")
        if len(np.unique(rows)) < len(rows):
            raise ValueError("positions names a row more than once.")
        return rows.astype(np.intp)
