"""Labels for a whole pool with a guarantee, whether they come from a learner or from elsewhere."""

from functools import partial
from typing import Any

import numpy as np

from skactive._input.oracle import check_oracle, check_same_order
from skactive._input.vetting import Vocabulary
from skactive._learn.preflight import adapted, check_base, check_every_row, trial_fit
from skactive._record.pool_record import PoolRecord
from skactive._record.request import Store
from skactive._unwrap import fitted_learner
from skactive._utils.labels import gap_markers, is_text, read_labels
from skactive._utils.parameters import check_fraction, check_integer, check_seed
from skactive._utils.rows import Rows, as_rows, n_rows
from skactive.audit._answers import Answers
from skactive.audit._audited import read_pool
from skactive.audit._few_errors import Certificate, LabelCheck, standing_statement
from skactive.audit._true_class import Suggested, TrueClassModel, rank_scores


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
    """Ask for enough further rows to give the whole pool's labels a :class:`Certificate`.

    With probability at least ``1 - delta``, at most ``max_error`` of the returned labels differ
    from what the oracle would say. This holds for any data and any base estimator: a bad one
    costs more questions, up to nearly the whole pool. Rows that the oracle skips count as wrong.
    Labels known beforehand count as its answers, and are not checked. See :ref:`audit`.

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

    Raises
    ------
    ValueError
        As soon as the skipped rows alone are more than ``max_error`` of all rows.
    """
    check_fraction(max_error, "max_error")
    check_fraction(delta, "delta")
    check_seed(random_state)
    audited = read_pool(fitted_learner(learner, X), y, sample_id, "certify_labels")
    labels, is_given = audited.labels, audited.is_given
    confidence = rank_scores(np.where(is_given, np.nan, audited.leads(labels)))
    start = ("certify_labels", max_error, delta, is_given, labels, confidence)
    rng = audited.answers.generator(random_state, *start)
    suggested = Suggested(labels, np.ones_like(is_given), confidence)
    model = TrueClassModel(
        suggested, audited.base(rng), audited.X, is_given, audited.learner.n_jobs
    )
    return LabelCheck(audited.answers, model, delta).to_bound(max_error, rng, may_stop=False)


def verify_labels(
    suggested: Any,
    y: Any = None,
    *,
    X: Any = None,
    oracle: Any = None,
    confidence: Any = None,
    estimator: Any = None,
    max_error: float | None = None,
    max_queries: int | None = None,
    delta: float = 0.05,
    sample_id: Any = None,
    random_state: Any = None,
) -> Certificate:
    """Have an expert check cheaper labels, and return them corrected in a :class:`Certificate`.

    The guarantee and the handling of skipped rows are those of :func:`certify_labels`, however bad
    the suggestions and their confidences are. See :ref:`model_labels` for an example.

    If the oracle raises ``StopLabeling``, the result has the labels and the bound so far. Any other
    exception reaches the caller with the labels so far in its attribute ``known_labels``.

    Parameters
    ----------
    suggested : array-like of shape (n_samples,)
        The labels to check. None, NaN, ``pd.NA`` or ``""`` mark rows without one.
    y : array-like of shape (n_samples,), default=None
        The expert's labels, as in :func:`certify_labels`.
    X : array, sparse matrix, data frame or list, with n_samples rows, default=None
        The rows, for the oracle and the estimator. Without them the oracle gets the rows' ids or,
        if there are none, their positions.
    oracle : callable, default=None
        The expert: a labeling function as for a learner.
    confidence : array-like of shape (n_samples,), default=None
        Higher where a suggestion is likelier to be right, on any scale; NaN where unknown.
    estimator : classifier, default=None
        Learns from ``X``, the suggestions and the expert's answers where the suggestions go wrong.
        It then picks rows to ask for, and corrects others.
    max_error : float, default=None
        The share of wrong labels to get down to. None means 0.02, unless ``max_queries`` is given.
    max_queries : int, default=None
        The most rows to ask for. Without ``max_error``, nine tenths go to the likeliest mistakes,
        and the rest to a random sample for the bound. The rows that audits have asked for through
        the same label store count too, so running the script again costs nothing.
    delta, sample_id, random_state
        As in :func:`certify_labels`.
    """
    check_integer(max_queries, "max_queries", least=0, also=(None,))
    if max_error is None and max_queries is None:
        max_error = 0.02
    elif max_error is not None:
        check_fraction(max_error, "max_error")
    check_fraction(delta, "delta")
    check_seed(random_state)
    suggestions = _read_suggestions(suggested, confidence)
    labels = suggestions.labels
    if oracle is not None:
        check_oracle(oracle)
    if estimator is not None and X is None:
        raise ValueError("estimator needs rows to learn from. Pass them as X.")
    open_view = partial(PoolRecord.open, has_content=X is not None)
    X = _read_rows(X, sample_id, len(labels))
    check_same_order(suggested, "suggested", X)
    check_same_order(confidence, "confidence", X)
    classes = np.unique(labels)
    vocabulary = Vocabulary(classes, None, None)
    answers = Answers(
        X, y, sample_id, "verify_labels", oracle=oracle, vocabulary=vocabulary, open_view=open_view
    )
    answers.max_queries = max_queries
    rng = answers.generator(random_state, "verify_labels", max_error, delta, *suggestions)
    base = None
    if estimator is not None:
        check_base(estimator)
        base = adapted(estimator, X, int(rng.integers(2**31 - 1)))
        check_every_row(trial_fit(base, X, classes), X, None)
    check = LabelCheck(answers, TrueClassModel(suggestions, base, X), delta)
    if max_error is None:
        return check.within_budget(random_state)
    return check.to_bound(max_error, rng, may_stop=True)


def _read_suggestions(suggested: Any, confidence: Any) -> Suggested:
    values, present = read_labels(suggested, origin="suggested")
    if is_text(values):  # an empty cell of a file, or what str() makes of a gap
        is_label = ~np.isin(values, gap_markers(values))
        values, present[present.copy()] = values[is_label], is_label
    if not present.any():
        raise ValueError("suggested holds no label. To label rows from nothing, use a learner.")
    classes, counts = np.unique(values, return_counts=True)
    labels = np.full(len(present), classes[counts.argmax()], dtype=classes.dtype)
    labels[present] = values
    try:
        scores = np.asarray(
            np.full(len(labels), np.nan) if confidence is None else confidence, float
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"confidence must hold numbers, or NaN where unknown: {error}") from error
    if scores.shape != labels.shape:
        raise ValueError(
            f"confidence must hold one number for each of the {len(labels)} rows; got shape "
            f"{scores.shape}. From class probabilities, pass each row's highest."
        )
    return Suggested(labels, present, rank_scores(np.where(present, scores, np.nan)))


def _read_rows(X: Any, sample_id: Any, n_samples: int) -> Rows:
    if X is None and sample_id is None:
        return np.arange(n_samples)
    name = "sample_id" if X is None else "X"
    rows = np.array(sample_id, dtype=object, ndmin=1).tolist() if X is None else as_rows(X)
    if n_rows(rows) != n_samples:
        raise ValueError(f"{name} has {n_rows(rows)} rows and suggested has {n_samples}.")
    return rows


def stored_certificate(
    store: Any, X: Any, y: Any = None, *, sample_id: Any = None
) -> Certificate | None:
    """Return the best :class:`Certificate` for these rows that still holds, or None.

    :func:`certify_labels` and :func:`verify_labels` keep their certificates in the oracle's label
    store. One is withdrawn once a row's content, a label that it rests on or a setting of the
    command has changed, or more labels have proved wrong than it allows. Nobody is asked.

    Parameters
    ----------
    store : LabelStore
    X : array, sparse matrix, data frame or list, with n_samples rows
        The rows as the oracle got them, in any order.
    y : array-like of shape (n_samples,), default=None
        The labels that were known without the store, if there were any.
    sample_id : array-like of shape (n_samples,), default=None
    """
    if not isinstance(store, Store):
        raise TypeError(f"store must be a LabelStore; got {type(store).__name__}.")
    # Changed rows are no error here: they withdraw the certificate.
    rows, caller = as_rows(X), "stored_certificate"
    open_view = partial(PoolRecord.open, checks_content=False)
    answers = Answers(rows, y, sample_id, caller, oracle=store, open_view=open_view)
    if (best := standing_statement(answers, max_error=1, delta=1)) is None:
        return None
    labels = np.array(best.labels.tolist())
    return Certificate(labels, best.values["error_bound"], True, None, **answers.account())
