"""The record of a run: what is known about each row."""

from typing import Any, NamedTuple

import numpy as np

from skactive._utils.labels import union
from skactive._utils.rows import NO_ROWS, Rows, concat, n_rows, take


class Source:
    """Where a row's label stands. Not an enum, which NumPy takes microseconds to compare with."""

    OPEN = 0
    INFERRED = 1
    HELD = 2  # its answer is still to come
    SKIPPED = 3
    KNOWN = 4
    QUERIED = 5
    COPIED = 6  # from the answer for an equal row


class Examples(NamedTuple):
    X: Rows
    y: np.ndarray


class Pool:
    """Rows and the labels given (T) or inferred (S) for them. It never holds a hidden label.

    `classes` are those given so far, sorted, and `codes` index them, with -1 for no label.
    `earlier` holds the labelled rows of a stream's past chunks, which are part of T.
    `drawn` are the rows that were drawn at random to test a stop. `passed_over` are those that
    count as skipped although nobody was asked, because they are like skipped ones.
    """

    def __init__(
        self, X: Rows, declared: np.ndarray | None = None, earlier: Examples | None = None
    ) -> None:
        self.X = X
        self.declared = declared
        self.earlier = earlier
        self.classes = union(None if earlier is None else earlier.y)
        self.codes = np.full(n_rows(X), -1, dtype=np.int32)
        self.source = np.zeros(n_rows(X), dtype=np.int8)
        self.labelled = np.empty(0, dtype=np.intp)
        self.preferred = np.empty(0, dtype=np.intp)  # rows whose answers would cost nothing
        self.prior: Any = None  # the user's guesses at the labels
        self.ids: np.ndarray | None = None
        self.drawn = self.passed_over = self._outliers = NO_ROWS
        self.n_spoilt_draws = 0  # earlier draws that lost rows; each calls for a new random order
        self.n_closed = 0
        self._n_revisions = 0
        self._at_risk = np.empty(0)

    @classmethod
    def from_answers(cls, X: Rows, y: np.ndarray) -> "Pool":
        """Return a pool in which every row was asked for, and got its label in y."""
        pool = cls(X)
        pool.record(np.arange(len(y)), y, Source.QUERIED)
        return pool

    def __len__(self) -> int:
        return len(self.source)

    @property
    def n_labels(self) -> int:
        return len(self.labelled) + (0 if self.earlier is None else len(self.earlier.y))

    @property
    def n_seen_once(self) -> int:
        """The number of classes that have a single label."""
        return int(np.count_nonzero(np.bincount(self.codes[self.labelled]) == 1))

    @property
    def learnt(self) -> np.ndarray:
        """The labelled rows that models are fitted to: all but those that were set aside."""
        if not len(self._outliers) or len(self.labelled) == len(self):
            return self.labelled
        return self.labelled[~np.isin(self.labelled, self._outliers)]

    def learnt_except(self, positions: np.ndarray) -> np.ndarray:
        """Return the other learnt rows, sorted."""
        return np.sort(self.learnt[~np.isin(self.learnt, positions)])

    @property
    def n_learnt(self) -> int:
        return self.n_labels - len(self.labelled) + len(self.learnt)

    def set_aside(self, positions: np.ndarray) -> None:
        """Keep these answers out of the fits, unless that would lose a class. They still stand."""
        kept = self.learnt_except(positions)
        positions = positions[np.isin(self.codes[positions], self.codes[kept])]
        if len(positions):
            self._outliers = np.union1d(self._outliers, positions)
            self._n_revisions += 1

    @property
    def revision(self) -> int:
        """A key for whatever is fitted to T: it changes when T does."""
        return self.n_labels + (self._n_revisions << 32)

    def label(self, position: int) -> Any:
        is_labelled = self.source[position] >= Source.KNOWN
        return self.classes.item(self.codes[position]) if is_labelled else None

    def record(self, positions: np.ndarray, labels: np.ndarray, source: int) -> None:
        if not len(positions):
            return
        self._move(positions, source)
        self.add_classes(labels)
        self.codes[positions] = np.searchsorted(self.classes, labels)
        # Sorted, so that the order in which answers arrive has no effect on a fit.
        self.labelled = np.sort(np.concatenate([self.labelled, positions]), kind="stable")

    def _move(self, positions: np.ndarray, source: int) -> None:
        """Give the rows a new source and no label, whatever they had."""
        if not len(positions):
            return
        old = self.source[positions]
        if len(self.passed_over):
            self.passed_over = self.passed_over[~np.isin(self.passed_over, positions)]
        revised = positions[old >= Source.KNOWN]
        if len(revised):
            self._n_revisions += 1
            self._outliers = np.setdiff1d(self._outliers, revised)
            self._at_risk = union(self._at_risk, self.classes[self.codes[revised]])
            self.labelled = self.labelled[~np.isin(self.labelled, revised)]
        n_closed = len(positions) if source > Source.INFERRED else 0
        self.n_closed += n_closed - int(np.count_nonzero(old > Source.INFERRED))
        self.codes[positions], self.source[positions] = -1, source

    def drop_lost_classes(self) -> bool:
        """Forget the classes whose last label was changed. Return whether there were any."""
        at_risk, self._at_risk = self._at_risk, np.empty(0)
        if not len(at_risk):
            return False
        earlier = None if self.earlier is None else self.earlier.y
        left = union(self.classes[self.codes[self.labelled]], earlier)
        lost = {*at_risk.tolist()} - {*left.tolist()}
        is_lost = np.array([each in lost for each in self.classes.tolist()], dtype=bool)
        if is_lost.any():
            self.reopen(np.flatnonzero(np.isin(self.codes, np.flatnonzero(is_lost))))
            self.codes = np.append(np.cumsum(~is_lost) - 1, -1).astype(np.int32)[self.codes]
            self.classes = self.classes[~is_lost]
        return bool(is_lost.any())

    def add_classes(self, labels: np.ndarray) -> None:
        classes = union(self.classes, labels)
        if len(classes) > len(self.classes) > 0:
            new_code = np.append(np.searchsorted(classes, self.classes), -1).astype(np.int32)
            self.codes = new_code[self.codes]
        self.classes = classes

    def skip(self, positions: np.ndarray) -> None:
        self._move(positions, Source.SKIPPED)

    def pass_over(self, positions: np.ndarray) -> None:
        self.skip(positions)
        self.passed_over = np.append(self.passed_over, positions)

    def mark_drawn(self, positions: np.ndarray) -> None:
        """Name the random rows. Any of them that was passed over must be asked for after all."""
        self.drawn = positions
        self.reopen(np.intersect1d(self.passed_over, positions))

    def hold(self, positions: np.ndarray) -> None:
        self._move(positions, Source.HELD)

    def infer(self, positions: np.ndarray, codes: np.ndarray) -> None:
        self.codes[positions] = codes
        self.source[positions] = Source.INFERRED

    def reopen(self, positions: np.ndarray) -> None:
        self._move(positions, Source.OPEN)

    def is_askable(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return a mask of the rows whose label is not known and was never asked for."""
        return self.source[positions] <= Source.INFERRED

    def is_answered(self, positions: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that have a given label or were skipped."""
        return self.source[positions] >= Source.SKIPPED

    def is_labelled(self, positions: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that have a given label, and so belong to T."""
        return self.source[positions] >= Source.KNOWN

    def askable(self, positions: np.ndarray) -> np.ndarray:
        """Return those of `positions` whose label is not known and was never asked for."""
        return positions[self.is_askable(positions)]

    def sample_open(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return up to `size` askable rows in random order, found without a pass over the pool."""
        drawn = rng.choice(len(self), min(size + self.n_closed, len(self)), replace=False)
        return self.askable(drawn)[:size]

    def labelled_examples(self) -> Examples:
        """Return T: the rows with a label from the user, but for those that were set aside."""
        here = self.examples(self.learnt)
        if self.earlier is None:
            return here
        if not len(self.labelled):
            return self.earlier
        return Examples(concat([self.earlier.X, here.X]), np.concatenate([self.earlier.y, here.y]))

    def examples(self, positions: np.ndarray) -> Examples:
        return Examples(take(self.X, positions), self.classes[self.codes[positions]])
