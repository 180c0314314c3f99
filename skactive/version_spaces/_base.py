"""The interface of a version space."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from skactive._learn.scores import certainty, leading_pair


class Margins(NamedTuple):
    """How firmly the plausible models agree at each row.

    Attributes
    ----------
    best : ndarray of shape (n_rows,)
        The column of the class with the highest mean score.
    certainty : ndarray of shape (n_rows,)
        Its mean lead over the runner-up, divided by the standard deviation of that lead.
    """

    best: np.ndarray
    certainty: np.ndarray


class Contests(NamedTuple):
    """Each row's two leading classes, the first one's `lead`, and how each member changes that."""

    best: np.ndarray
    runner_up: np.ndarray
    lead: np.ndarray
    changes: np.ndarray

    def votes(self) -> np.ndarray:
        """Return which of the two classes each member prefers, with shape (rows, members)."""
        is_overturned = self.changes < -self.lead[:, None]
        return np.where(is_overturned, self.runner_up[:, None], self.best[:, None])


class VersionSpace(BaseEstimator, ABC):
    """The base class for a sample of plausible models, which are called its members.

    A subclass writes ``fit`` and ``member_scores``. A learner clones it and fits the clone in each
    round, so its constructor only stores its parameters. See :ref:`own_version_space`.
    """

    @abstractmethod
    def fit(self, X: Any, y: np.ndarray, model: Any, rng: np.random.Generator) -> Self:
        """Find the members.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list, with n_labels rows
            The labelled rows, as ``model`` takes them.
        y : ndarray of shape (n_labels,)
            Their labels, of at least two classes.
        model : classifier
            The base, fitted to X and y. Of a Pipeline it is the last step, or all steps from the
            first that uses labels. Do not change it.
        rng : numpy.random.Generator
            The source of all randomness, so that a run can be repeated and resumed.
        """

    @abstractmethod
    def member_scores(self, X: Any) -> np.ndarray:
        """Return each member's score for each row and class, such as a probability or a logit.

        The rows of X come as in ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_members, n_rows, n_classes)
            There are at least two members. The classes are those of ``y``, sorted.
        """

    def scores(self, X: Any) -> np.ndarray:
        """Return the mean over the members of ``member_scores``. Override it only to be faster."""
        return np.mean(self.member_scores(X), axis=0)

    def margins(self, X: Any) -> Margins:
        """Return the :class:`Margins` at the rows of X. Override this only to be faster."""
        best, _, lead, changes = self._contests(X)
        return Margins(best, certainty(lead, spread_of(changes)))

    def _contests(self, X: Any) -> Contests:
        scores = np.asarray(self.member_scores(X))
        best, runner_up = leading_pair(scores.mean(axis=0))
        rows = np.arange(len(best))
        leads = (scores[:, rows, best] - scores[:, rows, runner_up]).T
        lead, n_members = leads.mean(axis=1), len(scores)
        # Members lie nearer to their own mean than to the true one, by a known factor.
        changes = (leads - lead[:, None]) * (n_members / (n_members - 1)) ** 0.5
        return Contests(best, runner_up, lead, changes)


def spread_of(changes: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each row's lead, given the members' `changes` to it."""
    return np.sqrt(np.einsum("ij,ij->i", changes, changes) / changes.shape[1])
