"""What the exact classes have in common."""

import numbers
from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skactive._rows import Rows


class ExactClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A classifier whose `fit` returns a hypothesis with the least weighted 0/1 error."""

    @abstractmethod
    def vc_dim(self) -> int:
        """Return the VC dimension of the class."""

    def shatter_coefficient(self, n: int) -> int:
        """Return the most ways in which the class can label `n` rows.

        For boxes in the plane and for finite classes this is an upper bound.

        Parameters
        ----------
        n : int
            The number of rows.

        Returns
        -------
        count : int
        """
        if not isinstance(n, numbers.Integral) or n < 0:
            raise ValueError(f"n must be an integer of at least 0; got {n!r}.")
        return self._n_labelings(int(n))

    @abstractmethod
    def _n_labelings(self, n: int) -> int: ...

    @abstractmethod
    def _named_classes(self, X: Rows) -> np.ndarray:
        """The classes that the parameters tell of, before any label is seen."""


def read_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weight.shape}, for {n_samples} rows.")
    if not (np.isfinite(weight).all() and (weight >= 0).all()):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weight.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weight
