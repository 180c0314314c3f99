"""Finding most rows of one class, with a guarantee. Theorem 3 of the proofs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skactive._labels.inputs import read_classes
from skactive._learn.fit import Model
from skactive._utils.labels import check_declared, check_same_kind, read_labels
from skactive._utils.parameters import check_fraction, check_seed
from skactive.audit._attempts import generator, share_of_risk
from skactive.audit._audited import AuditedPool, read_audited
from skactive.audit._few_errors import overlaid
from skactive.audit._procedure import Chances, Claim, establish
from skactive.audit._reader import Reader, TooManySkips
from skactive.audit._trust import chances_from_lead
from skactive.audit._voters import Voter

# The audit ends once the skips are this many times what the positives in sight would allow.
_HOPELESS = 1.5


@dataclass(frozen=True, eq=False)
class RecallCertificate:
    """The result of :func:`certify_recall`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        A label for every row. It is ``pos_label`` only where the oracle said so, unless no other
        class is known.
    recall_bound : float
        With probability at least ``1 - delta``, the oracle has confirmed at least this share of
        all positives. It is at least ``min_recall``, and 1 if there seem to be none.
    n_positives : int
        The number of positives confirmed, those known beforehand included.
    n_queries : int
        The number of rows that this call asked for, beyond those of the learner.
    queried_indices : ndarray of shape (n_queries,)
        Their positions in X, in the order asked.
    known_labels : ndarray of shape (n_samples,), dtype object
        Every label known or answered so far, and None elsewhere: a ``y`` for later calls.
    """

    labels: np.ndarray = field(repr=False)
    recall_bound: float
    n_positives: int
    n_queries: int
    queried_indices: np.ndarray = field(repr=False)
    known_labels: np.ndarray = field(repr=False)


def certify_recall(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pos_label: Any,
    min_recall: float = 0.95,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> RecallCertificate:
    """Ask for the likeliest rows of one class, until a test shows that few can be left.

    With probability at least ``1 - delta``, the oracle has confirmed at least ``min_recall`` of
    the rows that it would call ``pos_label``. This holds for any data and any base estimator. The
    fewer positives there are, the more rows it takes, up to nearly the whole pool. Rows that the
    oracle skips count as positives that were missed.

    The learner is not changed: copies of its base are fitted as the answers come. Any exception
    that interrupts the questions, ``StopLabeling`` included, reaches the caller with the labels so
    far in its attribute ``known_labels``.

    Parameters
    ----------
    model : estimator
        A fitted learner, a Pipeline that ends in one, or a finished search over either.
    X : array, sparse matrix, data frame or list, with n_samples rows
        The rows that ``model`` was fitted on, in the same order.
    y : array-like of shape (n_samples,), default=None
        With an oracle, labels known already, which are not asked for again. Without one, all
        labels: they are revealed only when asked for.
    pos_label : int, str or bool
        The class to find. If the learner has met several classes and not this one, list it in
        the learner's ``classes``.
    min_recall : float, default=0.95
        The smallest acceptable share of all positives. At 1, every row is asked for.
    delta : float, default=0.05
        The accepted risk that the guarantee fails.
    sample_id : array-like of shape (n_samples,), default=None
        Ids of the rows, for an oracle that has a parameter named ``sample_id``.
    random_state : int, RandomState or None, default=None
        Seeds the sample. With None, a label store supplies a seed of its own.

    Returns
    -------
    certificate : RecallCertificate

    Raises
    ------
    ValueError
        Once the skipped rows alone are too many for the positives that there seem to be.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from skactive import AgnosticSelectiveSampler
    >>> from skactive.audit import certify_recall
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AgnosticSelectiveSampler(SVC(), max_queries=50, random_state=0).fit(X, y == 6)
    >>> found = certify_recall(model, X, y == 6, pos_label=True, min_recall=0.9, random_state=0)
    >>> found.recall_bound >= 0.9, found.n_queries < len(X) / 2
    (True, True)
    """
    check_fraction(min_recall, "min_recall", one_allowed=True)
    check_fraction(delta, "delta")
    check_seed(random_state)
    audited = read_audited(model, X, y, sample_id, "certify_recall")
    positive = _read_positive(pos_label, audited.learner)
    # Of the fitted learner, only the rows that it was given steer the search.
    start = ("certify_recall", positive, min_recall, delta, audited.is_given)
    rng = generator(random_state, audited.answers, *start)
    delta = share_of_risk(audited.answers, f"recall of {positive.item()!r}", delta, rng)
    return _FewMissed(audited, positive, min_recall, audited.base(rng)).certificate(delta, rng)


def _read_positive(pos_label: Any, learner: Any) -> np.ndarray:
    """A misspelt class would be looked for in the whole pool."""
    if np.ndim(pos_label) or not len(positive := read_labels([pos_label], origin="pos_label")[0]):
        raise ValueError(f"pos_label must be one class; got {pos_label!r}.")
    classes, declared = learner.classes_, read_classes(learner.classes, learner.missing_label)
    check_same_kind(positive, classes, "pos_label")
    check_declared(positive, declared, "pos_label")
    if declared is None and len(classes) > 1 and positive[0] not in classes:
        raise ValueError(
            f"pos_label={pos_label!r} is not among the learner's classes {classes.tolist()}. If it "
            "is one that the learner has yet to meet, list them all with set_params(classes=[...])."
        )
    return positive


class _FewMissed(Claim):
    """The oracle has confirmed `min_recall` of the rows that are positive or that it skips."""

    def __init__(
        self, audited: AuditedPool, positive: np.ndarray, min_recall: float, base: Model
    ) -> None:
        self._audited, self.answers = audited, audited.answers
        self._positive, self._min_recall, self._base = positive, min_recall, base

    def certificate(self, delta: float, rng: np.random.Generator) -> RecallCertificate:
        answers = self.answers
        most_open = establish(self, self._audited.is_given, delta, rng)
        n_positives = self._n_positives(answers.is_labelled)
        bound = _recall(n_positives, int(answers.is_skipped.sum()) + most_open)
        asked = np.array(answers.asked, dtype=np.intp)
        labels = self._labels()
        return RecallCertificate(
            labels, bound, n_positives, len(asked), asked, answers.known_labels()
        )

    def learn(self, reader: Reader, covered: np.ndarray) -> Chances:
        rows, labels = reader.labelled()
        is_positive, n = labels == self._positive, len(reader.is_read)
        if is_positive.all() or not is_positive.any():
            return Chances(*np.full((2, n), (is_positive.sum() + 0.5) / (len(rows) + 1)))
        voter = Voter(self._base, self._audited.X, rows, labels, self._audited.learner.n_jobs)
        chances = chances_from_lead(voter.lead(np.repeat(self._positive, n)), rows, is_positive)
        # To be certain that it is hopeless would take most of the pool.
        if reader.n_skipped > _HOPELESS * (self.budget(reader, chances[~reader.is_read].sum()) + 2):
            self._give_up()
        return Chances(chances, chances)

    def is_wrong(self, rows: np.ndarray) -> np.ndarray:
        return self.answers.labels[rows] == self._positive.item()

    def budget(self, reader: Reader, n_expected: float) -> int:
        n_found = self._n_positives(reader.is_read)
        n_positives = max(n_found + n_expected, n_found / self._min_recall)
        return int(n_positives * (1 - self._min_recall))

    def n_needed(self, most_open: int) -> int:
        n_positives = self._n_positives(self.answers.is_labelled)
        n_skipped = int(self.answers.is_skipped.sum())
        if _recall(n_positives, n_skipped + most_open) >= self._min_recall:
            return 0
        if _recall(n_positives + most_open, n_skipped) < self._min_recall:
            self._give_up()
        return len(self.answers.labels)

    def _give_up(self) -> None:
        raise TooManySkips(
            f"No certificate is possible: the oracle skipped {self.answers.is_skipped.sum()} rows, "
            "each of which may be a positive, and confirmed only "
            f"{self._n_positives(self.answers.is_labelled)}. Lower min_recall, or label them."
        )

    def _n_positives(self, where: np.ndarray) -> int:
        return int(self.is_wrong(np.flatnonzero(where)).sum())

    def _labels(self) -> np.ndarray:
        """Unconfirmed rows that the learner calls positive get the commonest other class."""
        labels, answers = overlaid(self._audited.labels, self.answers), self.answers
        is_positive = labels == self._positive
        others, counts = np.unique(labels[~is_positive], return_counts=True)
        if len(others):
            labels[is_positive & ~answers.is_labelled] = others[counts.argmax()]
        return labels


def _recall(n_found: int, n_missed: int) -> float:
    return n_found / (n_found + n_missed) if n_missed else 1.0
