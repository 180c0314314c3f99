"""A model of each row's true class, learnt from the answers. No guarantee rests on it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import rankdata

from skactive._learn.fit import Model, unlabelled_features
from skactive._utils.nearness import as_points, neighbour_graph
from skactive._utils.rows import Rows, n_rows
from skactive.audit._scores import Evidence

_N_NEIGHBOURS = 25
# The graph compares all pairs of rows, which takes too long beyond this many.
_MOST_ROWS_IN_GRAPH = 30_000
# The standard deviation of the weights' prior. The classes, which may be many, get a smaller one.
_PRIOR_STD, _CLASS_STD = 2.0, 0.35
# Before any answer, being suggested adds this much to a class's log odds against other evidence.
_SUGGESTION_WEIGHT = 3
# With fewer answers, the base is not fitted to them and no suggestion is overruled.
_FEWEST_ANSWERS = 20


class Suggested(NamedTuple):
    """A label for each row, which is a mere filler where not `present`; and its confidence."""

    labels: np.ndarray
    present: np.ndarray
    confidence: np.ndarray


def rank_scores(confidence: np.ndarray) -> np.ndarray:
    """Return the ranks of confidences, scaled to mean 0 and deviation 1. NaN gives 0."""
    is_given = ~np.isnan(confidence)
    scores = np.zeros(len(confidence))
    scores[is_given] = (rankdata(confidence[is_given]) / (is_given.sum() + 1) - 0.5) * np.sqrt(12)
    return scores


class Beliefs(NamedTuple):
    """A few candidate classes for each row, the chance of each, and the label to go by.

    The first two have a column for each row of X, since NumPy is slow along a short last axis.
    """

    candidates: np.ndarray
    chances: np.ndarray
    labels: np.ndarray

    def chances_of_error(self, labels: np.ndarray) -> np.ndarray:
        return 1 - (self.chances * (self.candidates == labels)).sum(axis=0)


class TrueClassModel:
    """A conditional logit model, which weighs the evidence for each of a row's candidate classes.

    The evidence is the suggestion and its confidence and, if there is a `base`, what the base and
    the neighbours make of the other rows' suggestions and answers. The weights are learnt from the
    answers. For a learner's labels, that leaves out the rows that it was given, `is_given`.
    """

    def __init__(
        self,
        suggested: Suggested,
        base: Model | None,
        X: Rows,
        is_given: np.ndarray | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.suggested = suggested
        self.is_given = np.zeros_like(suggested.present) if is_given is None else is_given
        self._base, self._cross_fit = base, partial(Evidence.cross_fitted, base, X, n_jobs=n_jobs)
        self._own = _own_features(suggested)
        self._graph = None
        self._from_suggestions: list[tuple[Evidence, float]] = []
        if base is None:
            return
        rows = np.flatnonzero(suggested.present)
        # A learner's own labels are what its base has made of them already.
        if len(rows) > 1 and is_given is None:
            self._from_suggestions = [(self._cross_fit(rows, suggested.labels[rows]), 1)]
        if _N_NEIGHBOURS < n_rows(X) <= _MOST_ROWS_IN_GRAPH:
            points = as_points(unlabelled_features(base, X))
            self._graph = None if points is None else neighbour_graph(points, _N_NEIGHBOURS)

    def beliefs(self, rows: np.ndarray, answers: np.ndarray, current: np.ndarray) -> Beliefs:
        """Learn from the `answers` for `rows`. Each row's `current` label is a candidate too."""
        suggested, present, _ = self.suggested
        answers = answers if len(rows) else suggested[:0]
        evidence = self._evidence(rows, answers)
        candidates, is_allowed = _candidates(suggested, current, [each for each, _ in evidence])
        scores = np.ones((1 + len(evidence), *candidates.shape), dtype=np.float32)
        for kind, (each, _) in enumerate(evidence, start=1):
            scores[kind] = [each.of(labels) for labels in candidates]
        logit = _Logit(scores, self._own, is_allowed)

        is_new = ~self.is_given[rows]
        is_true = (candidates[:, rows] == answers) & is_allowed[:, rows]
        prior = self._prior([weight for _, weight in evidence])
        weights = logit.only(rows[is_new]).fit(is_true[:, is_new], *prior)
        chances = logit.chances(weights)[1:]
        labels = candidates[chances.argmax(axis=0), np.arange(len(suggested))]
        if len(rows) < _FEWEST_ANSWERS:
            labels = np.where(present, suggested, labels)
        return Beliefs(candidates, chances, labels)

    def _evidence(self, rows: np.ndarray, answers: np.ndarray) -> list[tuple[Evidence, float]]:
        """Return each kind of evidence, with the weight that it is expected to have."""
        suggested, present, _ = self.suggested
        evidence, graph = list(self._from_suggestions), self._graph
        if graph is not None and evidence:
            others = np.setdiff1d(np.flatnonzero(present), rows)
            labelled = np.append(others, rows), np.append(suggested[others], answers)
            evidence.append((_from_neighbours(graph, *labelled), 0.2))
        if self._base is None or len(rows) < _FEWEST_ANSWERS or self.is_given[rows].all():
            return evidence
        evidence.append((self._cross_fit(rows, answers), 0.5 if evidence else 1))
        evidence.append((_from_corrections(suggested, rows, answers), 0.5))
        if graph is not None:
            evidence.append((_from_neighbours(graph, rows, answers), 0.5))
        return evidence

    def _prior(self, evidence_weights: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and standard deviations of the weights, in the order of `_Logit`."""
        means = [0, *evidence_weights, _SUGGESTION_WEIGHT if self._from_suggestions else 1, 1]
        n_by_class = self._own.shape[1] - 2
        stds = np.repeat([_PRIOR_STD, _CLASS_STD], [len(means), n_by_class])
        return np.pad(means, (0, n_by_class)), stds


def _own_features(suggested: Suggested) -> sparse.csr_matrix:
    """Return the features of each row's suggestion: 1, confidence, overuse and its class."""
    labels, present, confidence = suggested
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    # A class that is suggested more often than the others may be the model's catch-all.
    overuse = np.log(counts / counts.mean())[codes]
    numbers = present[:, None] * np.column_stack([present, confidence, overuse])
    one_hot = sparse.csr_matrix((present * 1.0, codes, np.arange(len(codes) + 1)))
    return sparse.hstack([sparse.csr_matrix(numbers), one_hot], format="csr")


def _from_neighbours(graph: sparse.csr_matrix, rows: np.ndarray, labels: np.ndarray) -> Evidence:
    """Return the logarithm of each class's share among a row's neighbours in `rows`."""
    classes, codes = np.unique(labels, return_inverse=True)
    marks = sparse.csr_matrix(
        (np.ones(len(rows), np.float32), (rows, codes)), (graph.shape[0], len(classes))
    )
    return Evidence(classes, np.log1p(_N_NEIGHBOURS * (graph @ marks).toarray()))


def _from_corrections(suggested: np.ndarray, rows: np.ndarray, answers: np.ndarray) -> Evidence:
    """Return how often other rows with the same suggestion were corrected to each class."""
    classes = np.unique(np.append(suggested, answers))
    own, answered = np.searchsorted(classes, suggested), np.searchsorted(classes, answers)
    table = np.zeros((len(classes), len(classes)), dtype=np.float32)
    np.add.at(table, (own[rows], answered), 1)
    counts, totals = table[own], table.sum(axis=1)[own]
    counts[rows, answered] -= 1
    totals[rows] -= 1
    scores = np.log((5 * counts + 1) / (totals[:, None] + 1))
    scores[np.arange(len(own)), own] = 0
    return Evidence(classes, scores)


def _candidates(
    suggested: np.ndarray, current: np.ndarray, evidence: list[Evidence]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes put up for each row, the suggestion first, and which are no repeats."""
    candidates, is_new = [suggested], [np.ones(len(suggested), dtype=bool)]
    for labels in [current, *(it for each in evidence for it in each.best_two())]:
        differs = np.all([labels != earlier for earlier in candidates], axis=0)
        if differs.any():
            candidates.append(labels)
            is_new.append(differs)
    return np.array(candidates), np.array(is_new)


class _Logit(NamedTuple):
    """`scores` by kind of evidence, candidate and row; and the first candidate's `own` features.

    There is a weight for each kind of evidence, and then one for each column of `own`.
    """

    scores: np.ndarray
    own: sparse.csr_matrix
    is_allowed: np.ndarray

    def only(self, rows: np.ndarray) -> "_Logit":
        scores = self.scores.take(rows, axis=2).astype(float)  # the optimiser needs the precision
        return _Logit(scores, self.own[rows], self.is_allowed.take(rows, axis=1))

    def chances(self, weights: np.ndarray) -> np.ndarray:
        """Return each row's chance of a class that is no candidate, and then of each one."""
        of_evidence, of_own = np.split(weights.astype(self.scores.dtype), [len(self.scores)])
        sums = np.where(self.is_allowed, np.tensordot(of_evidence, self.scores, 1), -np.inf)
        sums[0] += self.own @ of_own
        return softmax(np.vstack([np.zeros(sums.shape[1]), sums]), axis=0)

    def fit(self, is_true: np.ndarray, means: np.ndarray, stds: np.ndarray) -> np.ndarray:
        """Return the likeliest weights under a normal prior. scikit-learn's has the mean 0."""
        outcomes, own = np.flatnonzero(np.vstack([~is_true.any(axis=0), is_true])), self.own.T
        # Steps in proportion to each weight's uncertainty speed up the optimiser.
        squares = np.append(np.sum(self.scores**2, axis=(1, 2)), np.ravel(own.power(2).sum(axis=1)))
        step = (squares / 5 + stds**-2) ** -0.5

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            chances, surprise = self.chances(means + step * steps), step * steps / stds
            excess = chances[1:] - is_true
            slope = np.append(np.tensordot(self.scores, excess), own @ excess[0]) + surprise / stds
            logs = np.log(chances.take(outcomes) + 1e-300)
            return surprise @ surprise / 2 - logs.sum(), step * slope

        return means + step * minimize(loss, 0 * step, jac=True, method="L-BFGS-B", tol=1e-6).x
