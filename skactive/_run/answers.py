"""Asking a fitted learner's oracle for more labels, as `score`, scorers and audits do."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from skactive._labels.inputs import read_classes, read_y
from skactive._labels.ledger import Ledger
from skactive._labels.oracle import check_sample_id
from skactive._labels.vetting import Vocabulary
from skactive._run import loop
from skactive._utils.labels import Labels, check_same_kind, gap_markers, read_labels, union
from skactive._utils.rows import Rows, n_rows

# With batch_size="auto": the most answers that one failed call of the oracle can take with it.
_AUTO_BATCH = 100


class Answers:
    """What is known about the rows of X, and the way to learn more. No row is asked for twice.

    `y` means what it does in `fit`: the labels known already or, if the learner has no oracle, all
    labels, revealed only when asked for. `labels` holds None where a row is open or skipped.
    A label store's answers are there from the start, and overrule `y`. `withdrawn` are the rows
    whose answers it has taken back, and `seed` is its seed.
    """

    def __init__(
        self,
        X: Rows,
        y: Any,
        sample_id: Any,
        caller: str,
        *,
        oracle: Callable | None,
        classes: np.ndarray | None = None,
        declared: Any = None,
        missing_label: Any = None,
        batch_size: Any = "auto",
    ) -> None:
        classes, declared = union(classes), read_classes(declared, missing_label)
        self._vocabulary = Vocabulary(union(classes, declared), declared, missing_label)
        ids = check_sample_id(sample_id, X, oracle, caller)
        self.batch_size = _AUTO_BATCH if batch_size == "auto" else batch_size
        self.labels = np.full(n_rows(X), None, dtype=object)
        self.is_labelled = np.zeros(n_rows(X), dtype=bool)
        self.is_skipped = np.zeros(n_rows(X), dtype=bool)
        self.asked: list[int] = []

        values, present = known = read_y(y, X, missing_label, declared)
        check_same_kind(values, classes, "y")
        if oracle is not None:
            _check_gaps(values, classes)
            self.know(np.flatnonzero(present), values)
        elif not present.all():
            raise ValueError(
                f"{caller} needs labels, and the learner has no oracle. Give it one with "
                "set_params(oracle=...), or pass a label for every row as y to simulate one."
            )
        self._answer = loop.answerer(oracle, X, ids, values)
        self._meet(values)
        self._ledger = ledger = Ledger(X, ids, known, oracle, "check")
        self.seed = ledger.seed
        self.withdrawn = np.fromiter(ledger.withdrawn, dtype=np.intp)
        ledger.warn_if_y_differs(self._take_in(ledger.stored))

    @classmethod
    def of(cls, learner: Any, X: Rows, y: Any, sample_id: Any, caller: str) -> Self:
        """With a fitted learner's oracle, classes and settings."""
        same = {name: getattr(learner, name) for name in ("oracle", "missing_label", "batch_size")}
        classes, declared = learner.classes_, learner.classes
        return cls(X, y, sample_id, caller, classes=classes, declared=declared, **same)

    @property
    def is_open(self) -> np.ndarray:
        return ~(self.is_labelled | self.is_skipped)

    def overruled_skips(self) -> list[int]:
        """The rows for which the store once held a skip, which no longer stands."""
        return [row for row in sorted(self._ledger.once_skipped) if not self.is_skipped[row]]

    def know(self, positions: np.ndarray, values: np.ndarray) -> None:
        self.labels[positions] = values
        self.is_labelled[positions] = True

    def batches(self, positions: np.ndarray) -> list[np.ndarray]:
        """Those of `positions` that are still open, in batches."""
        rows = positions[self.is_open[positions]]
        return [rows[at : at + self.batch_size] for at in range(0, len(rows), self.batch_size)]

    def ask(self, positions: np.ndarray) -> None:
        """`StopLabeling` reaches the caller: a sample that was cut short is of no use."""
        with self._ledger.sitting.in_progress():
            loop.ask(self._answer, self.batches(positions), self._record)

    def _record(self, batch: np.ndarray, answer: Any) -> None:
        self._enter(batch, self._ledger.read(batch, answer, self._vocabulary))
        self.asked.extend(batch.tolist())
        # An undo may have corrected an earlier answer.
        changed = [row for row in self._ledger.refresh() if not self._is_open_at(row)]
        self._take_in(changed)
        gone = [row for row in changed if row in self._ledger.withdrawn]
        self.labels[gone], self.is_labelled[gone], self.is_skipped[gone] = None, False, False
        self._ledger.news.clear()

    def _is_open_at(self, row: int) -> bool:
        return not (self.is_labelled[row] or self.is_skipped[row])

    def _take_in(self, rows: Iterable[int]) -> dict[int, Any]:
        stored = self._ledger.read_stored(rows, self._vocabulary)
        self._enter(np.fromiter(stored, dtype=np.intp), read_labels(list(stored.values())))
        return stored

    def _enter(self, rows: np.ndarray, labels: Labels) -> None:
        self.labels[rows] = None
        self.know(rows[labels.present], labels.values)
        self.is_labelled[rows], self.is_skipped[rows] = labels.present, ~labels.present
        self._meet(labels.values)

    def _meet(self, values: np.ndarray) -> None:
        classes = union(self._vocabulary.classes, values)
        self._vocabulary = self._vocabulary._replace(classes=classes)

    @contextmanager
    def kept_on_error(self) -> Iterator[None]:
        """Hand the labels to whoever catches an exception, Ctrl-C included: they were paid for."""
        try:
            yield
        except BaseException as error:
            vars(error)["known_labels"] = self.labels
            error.add_note(
                f"The labels so far ({len(self.asked)} rows newly asked for) are in this "
                "exception's known_labels, one entry a row. Pass that as y to use them again."
            )
            raise


def _check_gaps(known: np.ndarray, classes: np.ndarray) -> None:
    """Taken as known labels, gaps marked -1 or "" would pass any audit unasked."""
    if strays := [marker for marker in gap_markers(known) if marker not in classes.tolist()]:
        raise ValueError(
            f"y holds {strays[0]!r}, which is not among the learner's classes {classes.tolist()}. "
            "If it marks unlabelled rows, use None or NaN, or set missing_label."
        )
