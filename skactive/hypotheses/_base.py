"""What the exact classes, and their version spaces, have in common."""

import numbers
from abc import ABC, ABCMeta, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from skactive._utils.pool import Examples, Pool
from skactive._utils.rows import Rows, concat


class ExactClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A classifier whose `fit` returns a hypothesis with the least weighted 0/1 error."""

    _fits_one_class = True

    @abstractmethod
    def vc_dim(self) -> int:
        """Return the VC dimension of the class."""

    def shatter_coefficient(self, n: int) -> int:
        """Return the most ways in which the class can label `n` rows.

        For boxes in the plane and for finite classes this is an upper bound.
        """
        if not isinstance(n, numbers.Integral) or n < 0:
            raise ValueError(f"n must be an integer of at least 0; got {n!r}.")
        return self._n_labelings(int(n))

    def _learn_forcing(self, inferred: Examples, labelled: Examples) -> Self:
        """Return LEARN(S, T) from one fit, in which each row of S outweighs all of T."""
        parts = [part for part in (labelled, inferred) if len(part.y)]
        weight = np.repeat([1, len(labelled.y) + 1], [len(labelled.y), len(inferred.y)])
        X, y = concat([part.X for part in parts]), np.concatenate([part.y for part in parts])
        return clone(self).fit(X, y, sample_weight=weight)

    @abstractmethod
    def _version_space(self) -> "ExactSpace": ...

    @abstractmethod
    def _n_labelings(self, n: int) -> int: ...

    @abstractmethod
    def _named_classes(self, X: Rows) -> np.ndarray:
        """Return the classes that the parameters tell of, before any label is seen."""


class VersionSpace(ABC):
    """The hypotheses that agree with S, and their mistakes on the labelled rows, T.

    T is read from the pool. S is held here, because it outlives a chunk of a stream.
    """

    hypothesis_class: Any = None
    """After `begin`, what knows the VC dimension and shatter coefficient, if anything does."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def begin(self, pool: Pool) -> None:
        """Take up a pool, the whole data or the next chunk, and name the classes to weigh."""
        if pool.declared is not None:
            pool.add_classes(pool.declared)

    @abstractmethod
    def is_ready(self, pool: Pool) -> bool:
        """Return whether there is a second class to weigh the first against."""

    def settled(self, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """Return for each row the only class that S is known to leave, or -1."""
        return np.full(len(rows), -1)

    @abstractmethod
    def mistakes(self, pool: Pool, row: int) -> np.ndarray:
        """Return for each class the mistakes on T of LEARN(S + (row, class), T), or infinity."""

    def bracket(self, pool: Pool, rows: np.ndarray) -> tuple[float, np.ndarray] | None:
        """Return the fewest mistakes on T, and for each row a limit on those of a second class.

        The limit is an upper one. Return None if that cannot be found quickly.
        """
        return None

    @abstractmethod
    def infer(self, pool: Pool, row: int, code: int) -> None:
        """Add a row to S."""

    def retract(self, pool: Pool) -> np.ndarray:
        """Take the rows that have proved doubtful out of S, and return those of this pool."""
        return np.empty(0, dtype=np.intp)

    @abstractmethod
    def model(self, pool: Pool) -> Any:
        """Return LEARN(S, T)."""


class Cover(NamedTuple):
    """Hypotheses that stand for all those that agree with S.

    Distances are shares of the pool. `diameter` is no less than that of all those hypotheses, in
    the cover or not. `candidates` are rows that can be asked for, one for each way to divide the
    members.
    """

    members: Any
    distance: np.ndarray
    diameter: float
    candidates: np.ndarray


class ExactSpace(VersionSpace):
    """A version space that is known in full, so that it can also be bet against and covered."""

    @abstractmethod
    def checksum(self) -> int:
        """Return a number that changes with what the hypotheses say about the pool."""

    @abstractmethod
    def drop_beaten(self, pool: Pool, seen: np.ndarray, rows: np.ndarray, goal: int) -> None:
        """Drop hypotheses against which the leader's `log_wealth` on `seen` has reached `goal`.

        A row of `seen` that has no label yet counts against the leader. A beaten hypothesis may
        stay, if dropping it would settle none of `rows`, or if that is too costly to find out.
        """

    @abstractmethod
    def trust_labels(self, pool: Pool) -> int:
        """Make S the labels that a best hypothesis gets right. Return how many it gets wrong."""

    @abstractmethod
    def cover(self, pool: Pool, epsilon: float, rng: np.random.Generator) -> Cover:
        """Return an (epsilon / 2)-cover, or a sample of one that is too large."""

    @abstractmethod
    def votes(self, pool: Pool, members: Any, rows: np.ndarray) -> np.ndarray:
        """Return the predictions of a cover's members as codes, of shape (rows, members)."""

    def preliminary(self, pool: Pool) -> np.ndarray:
        """Return the rows to ask for before a cover makes sense."""
        return np.empty(0, dtype=np.intp)
