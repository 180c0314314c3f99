"""A learner's labels for a whole pool, with a guarantee."""

from typing import Any

import numpy as np

from skactive._utils.parameters import check_fraction, check_seed
from skactive.audit._attempts import generator
from skactive.audit._audited import read_audited
from skactive.audit._error_model import ErrorModelTrainer, SuggestedLabels, rank_scores
from skactive.audit._few_errors import Certificate, FewErrors


def certify_labels(
    learner: Any,
    X: Any,
    y: Any = None,
    *,
    max_error: float,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> Certificate:
    """Ask for enough further rows to guarantee the labels of the whole pool.

    With probability at least ``1 - delta``, at most ``max_error`` of the returned labels differ
    from what the oracle would say. This holds for any data and any base estimator: a bad one
    costs more questions, up to nearly the whole pool. Rows that the oracle skips count as wrong.
    Labels known beforehand count as its answers, and are not checked.

    The learner is not changed. Any exception that interrupts the questions, ``StopLabeling``
    included, reaches the caller with the labels so far in its attribute ``known_labels``.

    Parameters
    ----------
    learner : estimator
        A fitted learner, a Pipeline that ends in one, or a finished search over either.
    X : array, sparse matrix, data frame or list, with n_samples rows
        The rows that ``learner`` was fitted on, in the same order.
    y : array-like of shape (n_samples,), default=None
        With an oracle, labels known already, which are not asked for again. Without one, all
        labels: they are revealed only when asked for.
    max_error : float
        The largest acceptable share of wrong labels among all rows.
    delta : float, default=0.05
        The accepted risk that the guarantee fails.
    sample_id : array-like of shape (n_samples,), default=None
        Ids of the rows, for an oracle that has a parameter named ``sample_id``.
    random_state : int, RandomState or None, default=None
        Seeds the sample. With None, a label store supplies a seed of its own.

    Returns
    -------
    certificate : Certificate

    Raises
    ------
    ValueError
        As soon as the skipped rows alone are more than ``max_error`` of all rows.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skactive import AgnosticSelectiveSampler
    >>> from skactive.audit import certify_labels
    >>> X, y = make_blobs(5000, centers=[(-2, 0), (2, 0)], random_state=0)
    >>> model = AgnosticSelectiveSampler(random_state=0).fit(X, y)
    >>> certificate = certify_labels(model, X, y, max_error=0.02, random_state=0)
    >>> certificate.error_bound
    0.02
    >>> model.n_queries_ + certificate.n_queries < 2000
    True
    """
    check_fraction(max_error, "max_error")
    check_fraction(delta, "delta")
    check_seed(random_state)
    audited = read_audited(learner, X, y, sample_id, "certify_labels")
    labels, is_given = audited.labels, audited.is_given
    confidence = rank_scores(np.where(is_given, np.nan, audited.confidence()))
    start = ("certify_labels", max_error, delta, is_given, labels, confidence)
    rng = generator(random_state, audited.answers, *start)
    suggestions = SuggestedLabels(labels, np.ones_like(is_given), confidence)
    trainer = ErrorModelTrainer(
        suggestions, is_given, audited.base(rng), audited.X, (), audited.learner.n_jobs
    )
    return FewErrors(audited.answers, trainer, max_error).certificate(delta, rng)
