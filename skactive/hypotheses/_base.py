"""What the exact classes have in common."""

import numbers
from abc import ABCMeta, abstractmethod
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from skactive._utils.pool import Examples
from skactive._utils.rows import Rows, concat
from skactive.hypotheses._space import ExactSpace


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
    def _version_space(self) -> ExactSpace: ...

    @abstractmethod
    def _n_labelings(self, n: int) -> int: ...

    @abstractmethod
    def _named_classes(self, X: Rows) -> np.ndarray:
        """Return the classes that the parameters tell of, before any label is seen."""
